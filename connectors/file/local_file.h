#pragma once

#include "engine/plugin/registry.h"

namespace etl {

Plugin<Source> LocalFileSourcePlugin();
Plugin<Sink> LocalFileSinkPlugin();

// The same source and sink, with SeaTunnel's options for a store.
Plugin<Source> HdfsFileSourcePlugin();
Plugin<Sink> HdfsFileSinkPlugin();
Plugin<Source> S3FileSourcePlugin();
Plugin<Sink> S3FileSinkPlugin();

}  // namespace etl

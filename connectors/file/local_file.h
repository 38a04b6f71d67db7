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

/// Whether the block is a source of files in a store, which is asked when the source is constructed.
bool ReadsFromStore(const StepSpec& step);

}  // namespace etl

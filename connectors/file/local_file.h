#pragma once

#include "engine/plugin/registry.h"

namespace etl {

Plugin<Source> LocalFileSourcePlugin();
Plugin<Sink> LocalFileSinkPlugin();

}  // namespace etl

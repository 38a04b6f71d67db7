#pragma once

#include "engine/plugin/registry.h"

namespace etl {

Plugin<Sink> ConsoleSinkPlugin();
Plugin<Sink> BlackholeSinkPlugin();

}  // namespace etl

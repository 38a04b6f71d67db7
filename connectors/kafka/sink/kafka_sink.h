#pragma once

#include "engine/plugin/registry.h"

namespace etl {

Plugin<Sink> KafkaSinkPlugin();

}  // namespace etl

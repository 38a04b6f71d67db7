#pragma once

#include "engine/plugin/registry.h"

namespace etl {

Plugin<Source> KafkaSourcePlugin();

}  // namespace etl

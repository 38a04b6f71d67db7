#pragma once

#include "engine/plugin/registry.h"

namespace etl {

Plugin<Source> MySqlCdcPlugin();

}  // namespace etl

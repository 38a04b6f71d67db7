#pragma once

#include "engine/plugin/registry.h"

namespace etl {

Plugin<Sink> JdbcSinkPlugin();

}  // namespace etl

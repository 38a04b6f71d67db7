#pragma once

#include "engine/plugin/registry.h"

namespace etl {

/// Every source, transform and sink of this binary.
Registry BuiltinPlugins();

}  // namespace etl

#pragma once

#include <string>

#include "engine/plugin/registry.h"

namespace etl {

Plugin<Transform> ReplacePlugin();
Plugin<Transform> SplitPlugin();
Plugin<Transform> SqlPlugin();

/// The built-in SQL functions as a Markdown table.
std::string RenderFunctionReference();

}  // namespace etl

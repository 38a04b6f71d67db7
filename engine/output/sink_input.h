#pragma once

#include "engine/plugin/registry.h"

namespace etl::output {

/// Whether the input of a sink has changes that Rules answers for. A sink with a key then gets upserts and deletes and
/// no -U, and one without need not refuse them itself. Otherwise changes are a source's own, and come as they were
/// read.
inline bool RulesGovernChanges(const PluginContext& context) {
  return context.changes && context.step.output_mode != OutputMode::kChanges;
}

}  // namespace etl::output

#pragma once

#include "engine/plugin/registry.h"

namespace etl::output {

/// Whether the input of a sink has changes that Rules answers for. A sink with a key then gets upserts and deletes and
/// no -U, and one without need not refuse them itself. Otherwise changes are a source's own, and come as they were
/// read.
inline bool RulesGovernChanges(const PluginContext& context) {
  return context.changes && context.step.output_mode != OutputMode::kChanges;
}

/// A base of the options of each sink that can keep a log of results. Rules acts on it, and the sink gets only inserts.
struct ResultLogOptions {
  bool appends_results = false;
};

template <class Options>
void DeclareResultLogOptions(OptionSpec<Options>& spec) {
  spec.Add(
      "append_results", &ResultLogOptions::appends_results,
      "With output_mode `update` or `complete`: append the rows of each checkpoint as inserts, and take none back.");
}

}  // namespace etl::output

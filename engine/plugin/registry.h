#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "config/job_error.h"
#include "config/job_spec.h"
#include "config/option_spec.h"
#include "engine/plugin/composite.h"
#include "engine/plugin/function.h"
#include "engine/plugin/sink.h"
#include "engine/plugin/source.h"
#include "engine/plugin/transform.h"

namespace etl {

/// What a plugin may consult while it is constructed. Only `functions` may be kept.
struct PluginContext {
  const JobSpec& job;
  const StepSpec& step;
  TablePtr input;  // Null for a source.
  const FunctionCatalog& functions;
  Warnings& warnings;
  bool dead_letters = false;  // The sink takes the dead letters, so it is exactly once whatever its options say.
  bool changes = false;       // Whether the input may hold updates and deletes.
  std::span<const TablePtr> all_inputs;  // The tables of the whole block, of which `input` is one.
  std::function<Recollection()> recall;  // For a source, if the plan is to resume. It reads the checkpoint.
  std::string lesson;                    // For a transform with a Learner. Empty if no rows have been studied.
};

/// One kind of block in a job file. `create` throws JobError when the block is wrong.
template <class Contract>
struct Plugin {
  OptionsDoc doc;  // Holds the plugin's name too.
  std::function<std::unique_ptr<Contract>(const PluginContext&)> create;
  /// Only a transform may have it. It is asked first, without an input, and gives null if the block is one for
  /// `create`.
  std::function<std::unique_ptr<Composite>(const PluginContext&)> compose;
};

/// The plugin that parses its block by `spec` and constructs Implementation(options, context).
template <class Contract, class Implementation, class Options>
Plugin<Contract> MakePlugin(OptionSpec<Options> spec) {
  auto shared = std::make_shared<const OptionSpec<Options>>(std::move(spec));
  return {shared->Doc(), [shared](const PluginContext& context) -> std::unique_ptr<Contract> {
            return std::make_unique<Implementation>(shared->Parse(context.step.options, context.warnings), context);
          }};
}

/// Plugins that SeaTunnel has and we lack.
struct MissingPlugins {
  StepKind kind;
  std::vector<std::string> names;
  std::string instead;  // The nearest way to do it here.
};

/// The plugins that a job can name.
struct Registry {
  std::vector<Plugin<Source>> sources;
  std::vector<Plugin<Transform>> transforms;
  std::vector<Plugin<Sink>> sinks;
  std::vector<MissingPlugins> missing;
};

}  // namespace etl

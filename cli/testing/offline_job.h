#pragma once

// A production job, made to do without its servers and their secrets.

#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "cli/loaded_job.h"

namespace etl::testing {

/// Loads a job whose variables may lack values. Each of those gets a stand-in, which may only say where a server or a
/// target is, or how to log in there.
class OfflineJob {
 public:
  /// Throws JobError, also if a stand-in could change a row.
  explicit OfflineJob(JobArguments arguments);

  const JobSpec& spec() const { return job_->spec(); }
  /// As LoadedJob's.
  Plan NewPlan(const Registry& plugins, FileSystem& files);

 private:
  struct Unset {
    std::string name;
    Location where;
  };

  void CheckStandIns(const StepSpec& step, const std::vector<std::string>& given) const;
  void RefuseStandIn(const Node& value) const;
  /// Throws a clearer error if a stand-in is the cause of this one.
  void BlameStandIn(const JobError& error) const;

  std::vector<Unset> unset_;
  std::unique_ptr<LoadedJob> job_;
};

/// The options of a source or a sink without those that need a secret, a key file or a true address to be accepted.
Node WithoutConnection(const StepSpec& step);

/// Without the options of those keys, and those below them: "a" takes "a.b" along.
Node Without(const Node& options, std::initializer_list<std::string_view> keys);
/// With that option, in place of any that it had.
Node With(const Node& options, const std::string& key, Node value);

/// The plugin, given other options than its block has.
template <class Contract>
std::unique_ptr<Contract> CreateWith(const Plugin<Contract>& plugin, const PluginContext& context, Node options,
                                     Warnings& warnings) {
  StepSpec step = context.step;
  step.options = std::move(options);
  return plugin.create({context.job, step, context.input, context.functions, warnings, context.dead_letters,
                        context.changes, context.all_inputs});
}

}  // namespace etl::testing

#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "engine/plan/plan.h"
#include "engine/runtime/study.h"

namespace etl {

namespace kafka {
class EmbeddedCluster;
}

/// The options of the command line that say which job is meant. Every command takes them.
struct JobArguments {
  std::string job_file;
  std::vector<std::string> variables;
  std::optional<std::string> name;
  std::vector<std::string> udf_folders;
  std::vector<std::string> embedded_topics;  // Each is TOPIC=FILE.
  std::vector<std::string> secret_folders;
  std::vector<std::string> secret_env;  // Names.
  bool strict = false;
  VariableLookup last_resort;  // For a command that can do without the true values.
};

/// Where UDF libraries are looked for, in order.
std::vector<std::string> UdfFolders(const JobArguments& arguments);

/// The job file, with its variables filled. Throws JobError.
Node LoadJobTree(const JobArguments& arguments, Warnings& warnings, Mistakes& mistakes);

/// A job file, read once, with all that its plans refer to. It must outlive them.
class LoadedJob {
 public:
  enum class Use {
    kRun,
    kInspect,  // The sources will not be read, so no embedded cluster is started.
  };

  /// Throws WrongJob, with all the mistakes that can be found without a server.
  LoadedJob(const JobArguments& arguments, Use use);
  ~LoadedJob();

  const JobSpec& spec() const { return spec_; }
  const Node& tree() const { return tree_; }
  const FunctionCatalog& functions() const { return functions_; }

  /// Plans the job anew, since a plan serves one run. The first call logs the warnings, and applies --strict.
  /// Throws JobError.
  /// With `of_replay`, it has the checkpoint of the job's replays, and is not to be run.
  Plan NewPlan(bool of_replay = false);
  /// Likewise, with other plugins than the built-in ones, and as if the job had no checkpoint.
  Plan NewPlan(const Registry& plugins);

  /// These first read the input if some step has yet to learn its columns. If stopped, the plan is still unlearnt.
  Plan NewPlanToRun(const std::stop_token& stop);
  Plan NewPlanToRun(const Registry& plugins, FileSystem& files, std::optional<int64_t> most_records);

 private:
  using Planner = std::function<Plan(const JobSpec&, const Lessons&, Warnings&)>;

  Planner Resuming() const;
  Planner Afresh(const Registry& plugins) const;
  Plan PlanBy(const Planner& make, const StudySettings* study = nullptr);

  bool strict_;
  bool planned_ = false;
  Warnings warnings_;
  Node tree_;
  JobSpec spec_;
  Lessons lessons_;
  FunctionCatalog functions_;
  std::unique_ptr<kafka::EmbeddedCluster> embedded_kafka_;
};

}  // namespace etl

#include "cli/loaded_job.h"

#include <filesystem>
#include <utility>

#include "cli/builtin_plugins.h"
#include "cli/diagnostics.h"
#include "config/job_text.h"
#include "config/secret_sources.h"
#include "connectors/file/local_file.h"
#include "connectors/kafka/embedded_cluster.h"
#include "engine/checkpoint/remote/mounts.h"
#include "engine/log.h"
#include "engine/plan/rest_of_job.h"
#include "engine/plan/resumed_plan.h"
#include "engine/replay/replay_checkpoint.h"
#include "interop/job_tree.h"
#include "udf/loader.h"

namespace etl {

std::vector<std::string> UdfFolders(const JobArguments& arguments) {
  namespace fs = std::filesystem;
  const fs::path program_folder = fs::read_symlink("/proc/self/exe").parent_path();
  std::vector<std::string> folders = arguments.udf_folders;
  folders.insert(folders.end(), {fs::path(arguments.job_file).parent_path() / "lib", "lib", program_folder / "lib",
                                 program_folder / ETL_UDF_FOLDER_FROM_PROGRAM});
  return folders;
}

Node LoadJobTree(const JobArguments& arguments, Warnings& warnings, Mistakes& mistakes) {
  Variables variables(arguments.variables);
  variables.FallBackTo(SecretSources(arguments.secret_folders, arguments.secret_env, warnings));
  if (arguments.last_resort) variables.FallBackTo(arguments.last_resort);
  return JobTreeOf(ReadJobText(arguments.job_file), arguments.job_file, variables, warnings, mistakes);
}

LoadedJob::LoadedJob(const JobArguments& arguments, Use use) : strict_(arguments.strict) {
  Mistakes mistakes;
  const bool is_read = mistakes.Try([&] {
    const Node& tree = tree_ = LoadJobTree(arguments, warnings_, mistakes);
    spec_ = ReadJob(tree, arguments.job_file, warnings_, mistakes);
    if (const Node* const env = tree.Find("env"); env != nullptr && mistakes.empty()) {
      mistakes.Try([&] {
        if (const auto folder = checkpoint::MountFolderOfJob(*env, warnings_)) spec_.env.checkpoint_path = folder;
      });
    }
    if (arguments.name) spec_.name = *arguments.name;
    LoadUdfs(UdfFolders(arguments), functions_);
    if (!arguments.embedded_topics.empty()) {
      embedded_kafka_ = std::make_unique<kafka::EmbeddedCluster>(arguments.embedded_topics);
      const bool runs = use == Use::kRun && mistakes.empty();
      runs ? embedded_kafka_->Redirect(spec_) : embedded_kafka_->RedirectForCheck(spec_);
    }
  });
  if (mistakes.empty()) return;
  for (StepSpec& step : spec_.steps) step.broken |= ReadsFromStore(step);  // A wrong job asks no server.
  if (is_read) CheckRestOfJob(spec_, BuiltinPlugins(), functions_, warnings_, mistakes);
  try {
    mistakes.ThrowIfAny();
  } catch (const JobError& error) {
    throw WrongJob(error, warnings_);
  }
}

LoadedJob::~LoadedJob() = default;

LoadedJob::Planner LoadedJob::Resuming() const {
  return [this](const JobSpec& job, const Lessons& lessons, Warnings& warnings) {
    return MakeResumedPlan(job, BuiltinPlugins(), functions_, warnings, checkpoint::MountedFiles(), lessons);
  };
}

LoadedJob::Planner LoadedJob::Afresh(const Registry& plugins) const {
  return [this, &plugins](const JobSpec& job, const Lessons& lessons, Warnings& warnings) {
    return MakePlan(job, plugins, functions_, warnings, /*recall=*/nullptr, lessons);
  };
}

Plan LoadedJob::NewPlan(bool of_replay) {
  Plan plan = PlanBy(Resuming());
  return of_replay ? replay::WithReplayCheckpoint(std::move(plan)) : std::move(plan);
}

Plan LoadedJob::NewPlan(const Registry& plugins) { return PlanBy(Afresh(plugins)); }

Plan LoadedJob::NewPlanToRun(const std::stop_token& stop) {
  const StudySettings study{.files = checkpoint::MountedFiles(),
                            .precedes_stream = spec_.env.mode == JobMode::kStreaming,
                            .stop = stop,
                            .is_logged = true};
  return PlanBy(Resuming(), &study);
}

Plan LoadedJob::NewPlanToRun(const Registry& plugins, FileSystem& files, std::optional<int64_t> most_records) {
  const StudySettings study{.files = files, .most_records = most_records};
  return PlanBy(Afresh(plugins), &study);
}

Plan LoadedJob::PlanBy(const Planner& make, const StudySettings* study) {
  const auto quietly = [&](const JobSpec& job, const Lessons& lessons) {
    Warnings unheard;
    return make(job, lessons, unheard);
  };
  const bool is_first = !std::exchange(planned_, true);
  Plan plan;
  Warnings warnings;
  try {
    do {
      warnings = warnings_;
      plan = make(spec_, lessons_, warnings);
    } while (study != nullptr && !plan.unlearnt.empty() && StudyInput(spec_, plan, quietly, *study, lessons_));
  } catch (const JobError& error) {
    if (!is_first) throw;
    throw WrongJob(error, warnings);
  }
  if (!is_first) return plan;
  LogWarnings(warnings);
  if (strict_ && !warnings.all().empty()) throw JobError("--strict makes each warning above an error");
  if (study == nullptr) {
    for (const size_t step : plan.unlearnt) {
      LogInfo(
          "{} learns its columns from the data, so of the steps after it only the options are checked; `etl-engine "
          "preview` reads some rows, and checks them all",
          plan.steps[step].label);
    }
  }
  return plan;
}

}  // namespace etl

#include "cli/replay_command.h"

#include <absl/strings/str_join.h>
#include <fmt/core.h>

#include <set>

#include "cli/report.h"
#include "cli/run_command.h"
#include "engine/data/text.h"
#include "engine/log.h"
#include "engine/replay/replay_plan.h"
#include "engine/run_error.h"

namespace etl {
namespace {

replay::Renames ParseRenames(const std::vector<std::string>& arguments) {
  replay::Renames renames;
  for (const std::string& argument : arguments) {
    const size_t equals = argument.find('=');
    if (equals == std::string::npos) throw JobError(fmt::format("--rename takes OLD=NEW, not {}", Excerpt(argument)));
    renames[argument.substr(0, equals)] = argument.substr(equals + 1);
  }
  return renames;
}

std::string ListExcerpts(const std::set<std::string>& names) {
  return absl::StrJoin(names, ", ", [](std::string* out, const std::string& name) { *out += Excerpt(name); });
}

void PrintWaiting(const replay::Survey& survey) {
  for (const std::string& line : survey.DescribeWaiting()) PrintLinesSafely(line);
  if (!survey.other_stages.empty()) LogInfo("--stage leaves out the letters of {}", ListExcerpts(survey.other_stages));
  if (!survey.other_jobs.empty()) {
    LogInfo("the letters of other jobs are left alone: {}; --name chooses the job", ListExcerpts(survey.other_jobs));
  }
}

ExitStatus Replay(const JobArguments& job_arguments, const ReplayArguments& arguments, FileSystem& files,
                  Watch& watch) {
  const replay::Renames renames = ParseRenames(arguments.renames);
  LoadedJob job(job_arguments, LoadedJob::Use::kInspect);
  watch.monitor()->SetJob(job.spec().name, JobMode::kBatch);
  if (!job.NewPlanToRun(watch.stop()).unlearnt.empty()) throw RunError("stopped before any letter was replayed");
  const auto take_survey = [&] { return replay::TakeSurvey(job.NewPlan(), arguments.stages, files, watch.stop()); };
  const replay::Survey before = take_survey();
  const auto new_plan = [&] { return replay::MakeReplayPlan(job.NewPlan(), before, renames); };

  if (before.folder_is_missing && !before.waiting.empty() && !arguments.afresh) {
    const std::string doubt = fmt::format(
        "the job has dead letters, but no checkpoint in {}, where it records which were replayed. Use the job's own "
        "working directory and checkpoint.path; or add --afresh to replay them all, which repeats any that were",
        CheckpointFolder(job.NewPlan()));
    if (!arguments.dry_run) throw RunError("nothing was replayed: " + doubt);
    Log(LogLevel::kWarning, doubt);
  }
  if (arguments.dry_run || (before.waiting.empty() && !before.uncommitted)) {
    PrintWaiting(before);
    new_plan();  // Refuses letters that have no way.
    if (before.uncommitted) LogWarning("the last replay was cut off before its commit; the next one completes that");
    LogInfo("dead letters: {} waiting, {} replayed earlier", before.CountWaiting(), before.done.size());
    return kSuccess;
  }

  LogInfo("replaying the dead letters of job \"{}\": {} waiting", job.spec().name, before.CountWaiting());
  const ExitStatus status = RunJob(job.spec().env, new_plan, files, watch);
  if (status != kSuccess || watch.stop().stop_requested()) return status;
  const replay::Survey after = take_survey();
  PrintWaiting(after);
  LogInfo("dead letters: {} replayed, {} waiting now", after.done.size() - before.done.size(), after.CountWaiting());
  return kSuccess;
}

}  // namespace

ExitStatus ReplayCommand(const JobArguments& job_arguments, const ReplayArguments& arguments,
                         const WatchArguments& watch_arguments, FileSystem& files) {
  Watch watch(watch_arguments);
  return watch.Run([&] { return Replay(job_arguments, arguments, files, watch); });
}

}  // namespace etl

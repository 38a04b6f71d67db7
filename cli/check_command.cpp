#include "cli/check_command.h"

#include <absl/strings/str_join.h>

#include <algorithm>

#include "cli/connect_check.h"
#include "cli/report.h"
#include "engine/checkpoint/resume.h"
#include "engine/log.h"
#include "engine/plan/sharing_rules.h"
#include "engine/plugin/probing.h"
#include "engine/run_error.h"

namespace etl {
namespace {

void PrintGuarantees(const Plan& plan) {
  for (const PlanStep& step : plan.steps) {
    if (!step.sink) continue;
    const Guarantee guarantee = step.sink->guarantee();
    const std::string target = step.sink->target();
    PrintSafely("sink {}{}: {}", step.label, target.empty() ? "" : ", " + target, guarantee.promise);
    if (!guarantee.strengthen.empty()) PrintSafely("  to strengthen it: {}", guarantee.strengthen);
    if (HasPeriodicCheckpoints(plan)) continue;
    if (IsExactlyOnce(guarantee) && !TakesCheckpoints(plan)) {
      PrintLine("  nothing shows until the renames at the end; after a crash among those, the next run repeats rows");
    } else if (IsAtLeastOnce(guarantee)) {
      PrintLine("  after a crash, the next run sends it every row again");
    }
  }
}

void PrintResumption(const checkpoint::Saved& saved, const std::string& folder) {
  const checkpoint::Manifest& manifest = saved.manifest;
  if (manifest.epoch == 0) {
    PrintSafely("start: resumes from where the job first started, since {} holds no checkpoint yet", folder);
    return;
  }
  PrintSafely("start: resumes from checkpoint {} in {}, {} {}", manifest.epoch, folder,
              manifest.rewound ? "rewound" : "taken", WhenText(manifest.time_ms));
  if (const std::vector<std::string> pending = checkpoint::PendingSinks(manifest); !pending.empty()) {
    PrintSafely("  it first commits what is left for {}", absl::StrJoin(pending, ", "));
  }
}

struct CheckedStart {
  bool possible = true;                         // Nothing is in the way.
  std::optional<checkpoint::Manifest> resumed;  // Absent if the job would start afresh.
};

CheckedStart PrintStart(Plan& plan, FileSystem& files) {
  if (plan.env.joins_group) {
    const auto keeper = std::ranges::find_if(plan.steps, IsTransactional);
    PrintSafely("start: joins its consumer group, and resumes from the offsets that {} has committed",
                keeper == plan.steps.end() ? "the group" : keeper->label);
    return {};
  }
  const checkpoint::Folder folder(files, CheckpointFolder(plan));
  if (!TakesCheckpoints(plan)) {
    PrintLine("start: always afresh, since the job takes no checkpoints; checkpoint.interval would let it resume");
    if (folder.LastEpoch() > 0) PrintSafely("  note: it ignores the checkpoint in {}", folder.folder());
    return {};
  }
  std::optional<checkpoint::Saved> saved;
  checkpoint::Verdict verdict;
  bool held = false;
  try {
    held = folder.IsHeld();
    saved = folder.Peek();
  } catch (const RunError& damage) {
    verdict.obstacles.emplace_back(damage.what());
  }
  const bool finished = saved && saved->metadata.finished;
  const bool resumes = saved && !finished && !checkpoint::StartsOver(*saved, plan);
  if (resumes) {
    checkpoint::KeepSinkNames(*saved, plan);
    verdict = checkpoint::JudgeEdits(*saved, plan);
    checkpoint::JudgePositions(saved->manifest, plan, verdict);
    // A running job prunes them.
    if (!held) checkpoint::JudgeStateFiles(saved->manifest, files, folder, verdict);
  }

  if (!verdict.obstacles.empty()) {
    PrintSafely("start: cannot resume from {}{}",
                resumes ? fmt::format("checkpoint {} in ", saved->manifest.epoch) : "", folder.folder());
  } else if (resumes) {
    PrintResumption(*saved, folder.folder());
  } else {
    PrintSafely("start: afresh{}, with checkpoints in {}", finished ? ", since the last run finished" : "",
                folder.folder());
  }
  for (const std::string& obstacle : verdict.obstacles) PrintSafely("  in the way: {}", obstacle);
  for (const std::string& warning : verdict.warnings) PrintSafely("  note: {}", warning);
  if (held) PrintLine("  note: a process holds the folder now, and must end before this job starts");
  return {verdict.obstacles.empty(), resumes ? std::optional(saved->manifest) : std::nullopt};
}

ExitStatus LogProbeOutcome(const JobArguments& arguments, const ProbeTally& tally) {
  const std::string& job = arguments.job_file;
  const std::string doubts = Counted(tally.doubts, "doubt");
  if (tally.faults > 0) {
    Log(LogLevel::kError, fmt::format("{}: the job is well formed, but a run would fail: {}{}", job,
                                      Counted(tally.faults, "fault"), tally.doubts > 0 ? " and " + doubts : ""));
    return kRunFailed;
  }
  if (tally.doubts > 0 && arguments.strict) {
    Log(LogLevel::kError, fmt::format("{}: {}, and --strict makes each a fault", job, doubts));
    return kRunFailed;
  }
  LogInfo("{}: the job is valid, and ready to run{}", job, tally.doubts > 0 ? ", with " + doubts : "");
  return kSuccess;
}

}  // namespace

ExitStatus CheckCommand(const JobArguments& arguments, bool connect, FileSystem& files) {
  LoadedJob job(arguments, LoadedJob::Use::kInspect);
  Plan plan = job.NewPlan();
  CheckSharingRules(plan);
  if (!plan.halt.empty()) throw JobError(plan.halt);
  PrintGuarantees(plan);
  const CheckedStart start = PrintStart(plan, files);
  const ProbeTally tally = connect ? PrintProbes(plan, start.resumed ? &*start.resumed : nullptr) : ProbeTally();
  if (!start.possible) {
    Log(LogLevel::kError, arguments.job_file + ": the job is well formed, but cannot resume from its checkpoint");
    return kRunFailed;
  }
  if (connect) return LogProbeOutcome(arguments, tally);
  LogInfo("{}: the job is valid", arguments.job_file);
  return kSuccess;
}

}  // namespace etl

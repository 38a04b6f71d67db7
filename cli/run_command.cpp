#include "cli/run_command.h"

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <exception>
#include <mutex>
#include <utility>

#include "cli/report.h"
#include "cli/restart.h"
#include "engine/checkpoint/remote/mounts.h"
#include "engine/io/remote/patience.h"
#include "engine/log.h"
#include "engine/plan/sharing_rules.h"
#include "engine/plugin/sharing.h"
#include "engine/run_error.h"
#include "engine/runtime/job.h"

namespace etl {
namespace {

constexpr int kDefaultRetries = 3;

/// Checkpoints complete while a source waits for a topic that never comes, so an empty one shows no health by itself.
constexpr std::chrono::hours kHealthyWhenIdleFor(1);

/// A job of one epoch starts over, and would send every row again to a sink that stores them as they come.
bool ResumesSafely(const Plan& plan) {
  const auto repeats = [](const PlanStep& step) { return step.sink && IsAtLeastOnce(step.sink->guarantee()); };
  return HasPeriodicCheckpoints(plan) || (TakesCheckpoints(plan) && std::ranges::none_of(plan.steps, repeats));
}

struct Outcome {
  ExitStatus status = kSuccess;
  bool finished = false;  // It came to the end of its input.
  bool outdated = false;  // It has ended for the sake of a new plan.
  bool may_pass = false;  // It failed in a way that may pass by itself.
  bool stuck = false;     // A thread has not ended, so the job must not be destroyed.
  bool made_progress = false;
};

Outcome RunOnce(Job& job, bool replays, bool is_shared, const std::stop_token& stop) {
  const Clock::time_point start = Clock::now();
  Outcome outcome;
  std::string_view ending = "failed";
  try {
    const Job::Ending how = job.Run(stop);
    outcome.finished = how == Job::Ending::kFinished;
    outcome.outdated = how == Job::Ending::kOutdated;
    const std::string_view paused = is_shared ? "paused for a rebalance" : "paused, to be planned anew";
    ending = outcome.finished ? "finished" : outcome.outdated ? paused : "stopped, ready to resume";
  } catch (const ShareLost& loss) {
    LogWarning("{}; what it has not committed will be read again", loss.what());
    outcome.outdated = true;
    ending = "interrupted by a rebalance";
  } catch (const std::exception& failure) {
    Log(LogLevel::kError, FailureText(failure, replays));
    outcome.status = dynamic_cast<const JobError*>(&failure) != nullptr ? kJobIsWrong : kRunFailed;
    outcome.may_pass = dynamic_cast<const PassingError*>(&failure) != nullptr;
  }
  const std::chrono::duration<double> elapsed = Clock::now() - start;
  outcome.stuck = !job.Close(Clock::now() + kClosingGrace);
  const Summary summary = job.summary();
  const bool wrote = std::ranges::any_of(summary.written, [](const Summary::Written& sink) { return sink.rows > 0; });
  outcome.made_progress = job.checkpoints_completed() > 0 && (wrote || elapsed >= kHealthyWhenIdleFor);
  LogInfo("{}: {}, in {:.3f} s ({:.0f} rows/s)", ending, summary.ToString(), elapsed.count(),
          static_cast<double>(summary.read) / elapsed.count());
  return outcome;
}

/// As after an edit from STREAMING to BATCH. Such a job needs no folder, so one that it cannot read is no obstacle.
bool IgnoresCheckpoint(const Plan& plan, FileSystem& files) {
  if (TakesCheckpoints(plan)) return false;
  try {
    const std::optional<checkpoint::Metadata> metadata =
        checkpoint::Folder(files, CheckpointFolder(plan)).ReadMetadata();
    return metadata && !metadata->finished;
  } catch (const RunError&) {
    return false;
  }
}

void MeetTableChanges(const Plan& plan) {
  if (plan.table_changes.empty() || plan.replays) return;
  if (!plan.halt.empty()) throw JobError(plan.halt);  // No restart mends it.
  LogInfo("going on after a change of {}", plan.table_changes);
}

/// Returns false if a stop was requested.
bool Wait(std::chrono::seconds duration, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, duration, [] { return false; });
  return !stop.stop_requested();
}

}  // namespace

ExitStatus RunJob(const EnvOptions& env, const std::function<Plan()>& new_plan, FileSystem& files, Watch& watch) {
  const std::stop_token stop = watch.stop();
  const remote::InterruptibleBy signals(stop);
  const int limit = env.retry_times.value_or(kDefaultRetries);
  const auto announce = [&](int retry) {
    watch.monitor()->NoteRestart();
    LogWarning("restarting from the checkpoint in {} s (retry {} of {})", env.retry_interval_seconds, retry + 1, limit);
  };
  std::unique_ptr<Membership> membership;
  bool outdated = false;
  for (int retry = RetryOfThisProcess();; ++retry) {
    if (retry > 0 && !Wait(std::chrono::seconds(env.retry_interval_seconds), stop)) {
      Log(LogLevel::kError, "stopped while waiting to retry; the next run resumes from the last checkpoint");
      return kRunFailed;
    }
    // A server that cannot be reached at the very start is more often a wrong address than an outage.
    const bool retries_start = retry > 0 || outdated || env.retry_times.has_value();
    Plan plan;
    try {
      plan = new_plan();
    } catch (const PassingError& failure) {  // A source may ask a server for its columns.
      if (!retries_start || retry >= limit || stop.stop_requested()) throw;
      Log(LogLevel::kError, failure.what());
      announce(retry);
      continue;
    }
    CheckSharingRules(plan);
    if (!plan.unlearnt.empty()) {
      LogInfo("stopped while it was learning the columns of its input, before it wrote any row");
      return HasPeriodicCheckpoints(plan) ? kSuccess : kRunFailed;
    }
    MeetTableChanges(plan);
    const bool replays = plan.replays;
    const bool resumes_safely = ResumesSafely(plan);
    const std::string folder = CheckpointFolder(plan);
    checkpoint::RecallLeaseTerm(folder, LeaseTermOfEarlierProcess());

    if (env.joins_group) {
      if (!membership && IgnoresCheckpoint(plan, files)) {
        LogWarning("with share_partitions, the job ignores the checkpoint in {}", folder);
      }
    } else if (IgnoresCheckpoint(plan, files)) {
      LogWarning("the job takes no checkpoints now, so it starts afresh and ignores the one in {}", folder);
    }
    Job job(std::move(plan), files, watch.monitor());
    if (env.joins_group) job.ShareThrough(membership);
    const Outcome outcome = RunOnce(job, replays, env.joins_group, stop);
    outdated = outcome.outdated && !(env.joins_group && stop.stop_requested());
    if (outdated && !outcome.stuck) {
      retry = -1;  // It has not failed.
      continue;
    }
    if (outcome.finished) watch.monitor()->SetPhase(JobStatus::Phase::kFinished);
    const bool is_done = job.has_finished_its_work();
    if (is_done && outcome.status != kSuccess) {
      LogWarning("all rows are committed; the next run may start afresh, and write them again");
    }
    const bool allowed = job.started() ? resumes_safely && !is_done : retries_start;
    if (outcome.made_progress) retry = 0;
    const bool again = outcome.may_pass && allowed && !stop.stop_requested() && retry < limit;
    if (again) {
      announce(retry);
    } else if (outcome.may_pass && retry > 0 && retry >= limit) {
      Log(LogLevel::kError, fmt::format("giving up after {} {} without progress (job.retry.times)", retry,
                                        retry == 1 ? "retry" : "retries"));
    }
    if (outcome.stuck) {
      if (again || outdated) RestartProcess(retry + 1, watch.monitor()->Save(), checkpoint::LeaseTerm(folder));
      std::_Exit(watch.End(outdated ? kRunFailed : outcome.status));
    }
    if (!again) return outcome.status;
  }
}

ExitStatus RunCommand(const JobArguments& arguments, const WatchArguments& watch_arguments, FileSystem& files) {
  Watch watch(watch_arguments);
  return watch.Run([&] {
    LoadedJob job(arguments, LoadedJob::Use::kRun);
    watch.monitor()->SetJob(job.spec().name, job.spec().env.mode);
    // A job that is refused for learning its columns must not study its input first.
    const auto new_plan = [&] { return job.spec().env.joins_group ? job.NewPlan() : job.NewPlanToRun(watch.stop()); };
    return RunJob(job.spec().env, new_plan, files, watch);
  });
}

}  // namespace etl

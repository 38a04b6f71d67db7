#include "engine/runtime/coordinator.h"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <utility>

#include "engine/crash_point.h"
#include "engine/log.h"
#include "engine/run_error.h"
#include "engine/runtime/group_run.h"
#include "engine/runtime/waiting_room.h"
#include "engine/stamps.h"

namespace etl {
namespace {

/// A split whose position is forgotten loses its time too.
void MoveEventTimes(EventTimes& times, const EventTimes& moved, const Positions& positions) {
  for (const auto& [split, time] : moved) {
    int64_t& known = times.try_emplace(split, time).first->second;
    known = split.empty() ? std::max(known, time) : time;
  }
  for (const auto& [split, position] : positions) {
    if (position.empty()) times.erase(split);
  }
}

}  // namespace

Coordinator::Coordinator(RunState& run, Dataflow& dataflow, DeadLetters* dead_letters, GroupRun* group)
    : run_(run),
      dataflow_(dataflow),
      dead_letters_(dead_letters),
      group_(group),
      first_epoch_(run.manifest.epoch + 1) {}

Coordinator::Ending Coordinator::Run(const std::stop_token& stop) {
  deadline_ = Clock::now() + run_.timeout();
  if (run_.spools && !run_.spools->Epochs().empty()) TakeLateRefusals();
  run_.monitor->SetPhase(JobStatus::Phase::kRunning);
  LogInfo("job \"{}\" is running on {} {}", run_.plan.name, dataflow_.lanes(),
          dataflow_.lanes() == 1 ? "lane" : "lanes");
  dataflow_.Start();  // Only now, so that no row is printed before that line.

  const std::optional<std::chrono::milliseconds> interval = run_.interval();
  bool finished = false;
  while (!workers_ended_) {
    // The interval runs from the end of one checkpoint, so slow ones cannot crowd out the work.
    finished = run_.control.WaitForFinish(dataflow_.heads(), stop, interval ? Clock::now() + *interval : kNever);
    const bool stopped = !finished && stop.stop_requested();
    if (stopped && !interval) {
      throw RunError(
          "interrupted before the end of the input. Set checkpoint.interval to let a batch job stop and resume");
    }
    CloseEpoch(finished || stopped || run_.control.outdated(), finished);
  }
  if (has_late_refusals_) CloseEpoch(true, false);  // An epoch of nothing but their dead letters.
  if (run_.control.outdated()) return Ending::kOutdated;
  return finished ? Ending::kFinished : Ending::kStopped;
}

void Coordinator::CloseEpoch(bool last, bool input_ended) {
  const Epoch epoch = run_.manifest.epoch + 1;
  const Clock::time_point start = Clock::now();
  deadline_ = start + run_.timeout();
  Collect({epoch, last});
  const int64_t read = Balance(epoch, input_ended);
  Pass(CrashPoint::kEpochPrepared);
  Decide(epoch);
  Pass(CrashPoint::kEpochDecided);
  Commit(epoch, last);
  Pass(CrashPoint::kSinksCommitted);
  if (run_.store) {
    run_.store->MarkCommitted(epoch);
    Pass(CrashPoint::kCommitRecorded);
  }
  ++completed_;
  const std::chrono::duration<double> taken = Clock::now() - start;
  run_.monitor->NoteCheckpoint({.epoch = epoch, .time_ms = UnixMillis(), .seconds = taken.count(), .rows = read});
  if (run_.spools && run_.spools->RemoveSpools(epoch)) TakeLateRefusals();
  run_.MeterStored();

  // Rows that wait lie before the positions, and no sink has them yet.
  const bool rows_wait =
      std::ranges::any_of(run_.manifest.learning, [](const auto& step) { return !step.second.waiting.empty(); });
  for (const PlanStep& step : run_.plan.steps) {
    if (step.source && !step.only_looked_up && !step.is_reference && !rows_wait)
      step.source->OnCheckpoint(run_.manifest.positions[step.name], last);
  }
  if (std::string progress = run_.summary().ToString(); !last && progress != logged_progress_) {
    LogInfo("checkpoint {} is complete: {}", epoch, progress);
    logged_progress_ = std::move(progress);
  }
}

void Coordinator::Collect(Barrier barrier) {
  report_ = {};
  if (!workers_ended_) {
    run_.control.Inject(barrier);
    dataflow_.WakeLanes();
    std::optional<EpochReport> report = run_.control.WaitForReports(dataflow_.workers(), deadline_);
    while (!report && run_.replays->Extend(deadline_, run_.timeout())) {
      report = run_.control.WaitForReports(dataflow_.workers(), deadline_);
    }
    if (!report) FailOnTimeout(barrier.epoch, dataflow_.DescribeHoldUp(barrier.epoch));
    report_ = std::move(*report);
    workers_ended_ = barrier.last;
    MakeStateDurable(barrier.epoch);
  }
  if (dead_letters_ == nullptr) return;
  run_.errands.Start("the dead letters", [this] { dead_letters_->Prepare(report_); });
  AwaitErrands(barrier.epoch);
}

void Coordinator::MakeStateDurable(Epoch epoch) {
  if (!run_.state) return;
  run_.state->StartSaving(run_.errands);
  AwaitErrands(epoch);
}

int64_t Coordinator::Balance(Epoch epoch, bool input_ended) {
  const std::vector<PlanStep>& steps = run_.plan.steps;
  int64_t read = 0;
  for (const auto& [step, counts, in_transit] : report_.counts) {
    ledger_[steps[step].name] += counts;
    if (steps[step].source) read += counts.in;
  }
  for (const auto& [sink, prepared] : report_.writes) ledger_[steps[sink].name].out += prepared.rows;
  CheckBalance(run_.plan, epoch, ledger_, report_);

  int64_t rejected = 0;
  for (const auto& [name, counts] : ledger_) rejected += counts.rejected;
  run_.policy.Judge(read, rejected, input_ended);
  return read;
}

void Coordinator::Decide(Epoch epoch) {
  checkpoint::Manifest& manifest = run_.manifest;
  const std::vector<PlanStep>& steps = run_.plan.steps;
  manifest.epoch = epoch;
  manifest.time_ms = UnixMillis();
  manifest.rewound = false;
  manifest.staged.clear();
  for (const auto& [source, positions, times] : report_.reads) {
    if (!positions.empty()) checkpoint::MovePositions(manifest.positions[steps[source].name], positions);
    if (steps[source].watermark) MoveEventTimes(manifest.event_times[steps[source].name], times, positions);
  }
  for (auto& [source, times] : manifest.event_times) {
    const Positions& known = manifest.positions[source];
    std::erase_if(times, [&](const auto& split) { return !split.first.empty() && !known.contains(split.first); });
  }
  if (run_.state) run_.state->Describe(manifest);
  if (!report_.studies.empty()) manifest.learning = DescribeLearning(run_.plan, report_);
  for (auto& [sink, prepared] : report_.writes) {
    std::ranges::move(prepared.staged, std::back_inserter(manifest.staged[steps[sink].name]));
    for (const auto& [writer, marker] : prepared.markers) manifest.sinks[steps[sink].name].markers[writer] = marker;
  }
  for (const auto& [name, counts] : std::exchange(ledger_, {})) manifest.ledger[name] += counts;
  if (run_.store) run_.store->Decide(manifest);
  // Before the commit, so that no committed epoch leaves refusals behind that it has made dead letters of.
  if (std::exchange(has_late_refusals_, false)) run_.spools->RemoveEpochs([&](Epoch old) { return old < epoch; });
}

void Coordinator::Commit(Epoch epoch, bool last) {
  for (const StepLedger& ledger : run_.ledgers) {
    const PlanStep& step = ledger.step();
    if (!step.sink) continue;
    run_.errands.Start("the commit of " + step.label, [&ledger, epoch, staged = run_.manifest.staged[step.name]] {
      const TimedScope busy(&ledger.meter().busy);
      ledger.step().sink->Commit(epoch, staged);
    });
  }
  AwaitErrands(epoch);
  if (group_ != nullptr) {
    run_.errands.Start("the commit of the offsets", [this, last] { group_->Commit(last); });
    AwaitErrands(epoch);
  }
  for (const auto& [sink, prepared] : report_.writes) run_.ledgers[sink].CountStored(prepared.rows);
}

/// Their own epoch counted them as stored. The open one corrects that, and holds their dead letters.
void Coordinator::TakeLateRefusals() {
  const Epoch open = run_.manifest.epoch + 1;
  run_.errands.Start("the dead letters", [this, open] {
    run_.spools->ForEachRefusal([&](const std::string& sink, const Origin& origin, std::string_view cause) {
      run_.policy.RejectLate(sink, open, origin, cause);
      ledger_[sink] += {.out = -1, .rejected = 1};
      has_late_refusals_ = true;
      for (StepLedger& ledger : run_.ledgers) {
        if (ledger.step().name != sink) continue;
        ledger.CountRejected(origin);
        if (open > first_epoch_) ledger.CountStored(-1);
      }
    });
  });
  AwaitErrands(open - 1);
}

void Coordinator::AwaitErrands(Epoch epoch) {
  if (const std::string stuck = run_.AwaitErrands(deadline_); !stuck.empty()) FailOnTimeout(epoch, stuck);
}

void Coordinator::FailOnTimeout(Epoch epoch, const std::string& stuck_in) const {
  throw PassingError(
      fmt::format("checkpoint {} did not complete within the checkpoint.timeout of {} ms: it is stuck in {}", epoch,
                  run_.timeout().count(), stuck_in));
}

}  // namespace etl

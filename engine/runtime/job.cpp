#include "engine/runtime/job.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "engine/checkpoint/remote/mounts.h"
#include "engine/checkpoint/resume.h"
#include "engine/crash_point.h"
#include "engine/io/remote/patience.h"
#include "engine/log.h"
#include "engine/run_error.h"
#include "engine/runtime/group_run.h"
#include "engine/runtime/waiting_room.h"
#include "engine/stamps.h"

namespace etl {
namespace {

/// Queues only smooth the flow, while a sink's buffers set the size of its transactions.
size_t QueueBytes(const Plan& plan) { return static_cast<size_t>(plan.env.buffer_bytes) / 4; }

}  // namespace

Job::Job(Plan plan, FileSystem& files, std::shared_ptr<Monitor> monitor)
    : run_(std::move(plan), files, std::move(monitor)) {}

Job::~Job() {
  if (closing_.valid()) {
    closing_.wait();
  } else {
    TearDown();
  }
  run_.monitor->EndRun();
  // A source's own threads may use its ledger until the source is destroyed.
  for (PlanStep& step : run_.plan.steps) step.source.reset();
}

Job::Ending Job::Run(const std::stop_token& stop) {
  Ending ending = Ending::kStopped;
  FailOnError([&] {
    if (!LoadCheckpoint() && run_.store) LogInfo("starting afresh, with checkpoints in {}", run_.store->folder());
    if (membership_ != nullptr) {
      OpenSinks();  // First, since one may have the offsets, and a process that cannot write should upset no group.
      TakeShare(stop);
      StartSources();
    } else {
      StartSources();
      OpenSinks();
    }
    RestoreState();
    StartWorkers();
    const remote::InterruptibleBy nothing({});  // A stop must store the rows that are read from here on.
    ending = coordinator_->Run(stop);
    succeeded_ = true;
    if (ending == Ending::kFinished && !run_.plan.replays) TellEndOfInput();
    if (ending == Ending::kFinished && run_.store && !metadata_.streaming) Finish();
  });
  return ending;
}

void Job::Settle(const checkpoint::Store& store, checkpoint::Saved saved, const std::string& sink) {
  FailOnError([&] {
    // The epoch holds the dead letters of all earlier late refusals. After a rewind they would be made once more.
    SpoolFolder(run_.files, store.spool_folder()).RemoveEpochs([&](Epoch old) { return old < saved.manifest.epoch; });
    std::erase_if(saved.manifest.staged, [&](const auto& staged) { return staged.first != sink; });
    checkpoint::KeepSinkNames(saved, run_.plan);
    saved.manifest.operators = checkpoint::DescribeOperators(run_.plan);  // None of them runs.
    const std::vector<std::string> obstacles = checkpoint::JudgeEdits(saved, run_.plan).obstacles;
    if (!obstacles.empty()) throw RunError(obstacles.front());
    run_.manifest = std::move(saved.manifest);
    spool_folder_ = store.spool_folder();
    DescribeRun(&saved.metadata);
    OpenSink(std::ranges::find(run_.plan.steps, sink, &PlanStep::name) - run_.plan.steps.begin());
    succeeded_ = true;
  });
}

bool Job::Close(Deadline deadline) {
  if (!closing_.valid()) closing_ = std::async(std::launch::async, &Job::TearDown, this);
  return closing_.wait_until(deadline) == std::future_status::ready;
}

/// Throws the first failure, which may be another thread's.
void Job::FailOnError(const std::function<void()>& work) {
  try {
    work();
  } catch (...) {
    run_.control.Fail(std::current_exception());
    if (dataflow_) dataflow_->WakeLanes();
    run_.MeterStored();
    run_.control.ThrowIfFailed();
  }
}

/// Says whether the job resumes.
bool Job::LoadCheckpoint() {
  std::optional<checkpoint::Saved> saved;
  if (TakesCheckpoints(run_.plan)) {
    checkpoint::Store& store = run_.store.emplace(run_.files, CheckpointFolder(run_.plan));
    checkpoint::OnLossOfLease(store.folder(), [&control = run_.control](const auto& cause) { control.Fail(cause); });
    spool_folder_ = store.spool_folder();
    run_.spools.emplace(run_.files, spool_folder_);
    saved = store.Load();
    // A job of one epoch that was never decided has changed nothing. It keeps its id, to end what it left open.
    starts_over_ = saved && checkpoint::StartsOver(*saved, run_.plan);
    if (saved && !starts_over_) {
      checkpoint::KeepSinkNames(*saved, run_.plan);
      for (const std::string& warning : checkpoint::CheckResumable(*saved, run_.plan, store.folder())) {
        Log(LogLevel::kWarning, warning);
      }
      RequireRoomForWaitingRows(run_.plan, saved->manifest);
      run_.manifest = std::move(saved->manifest);
      if (run_.manifest.epoch == 0) {
        LogInfo("resuming from where the job first started, since {} holds no checkpoint yet", store.folder());
      } else {
        LogInfo("resuming from checkpoint {} in {}", run_.manifest.epoch, store.folder());
      }
    }
  }
  DescribeRun(saved ? &saved->metadata : nullptr);
  return saved && !starts_over_;
}

/// Brings the metadata and the manifest's sinks up to date with the plan. `earlier` is null for a new job.
void Job::DescribeRun(const checkpoint::Metadata* earlier) {
  metadata_ = checkpoint::DescribeJob(run_.plan);
  metadata_.job_id = earlier ? earlier->job_id : NewId();
  if (earlier) metadata_.writers = earlier_writers_ = earlier->writers;
  for (auto& [name, sink] : checkpoint::DescribeSinks(run_.plan)) {
    checkpoint::SinkState& known = run_.manifest.sinks[name];
    if (known.target == sink.target) sink.markers = std::move(known.markers);
    known = std::move(sink);
  }
}

void Job::StartSources() {
  for (StepLedger& ledger : run_.ledgers) {
    const PlanStep& step = ledger.step();
    if (!step.source || step.only_looked_up) continue;
    if (!step.watermark) run_.manifest.event_times.erase(step.name);
    if (step.is_reference) run_.manifest.positions.erase(step.name);
    SourceRun source_run{.lanes = step.parallelism,
                         .checkpointed = run_.store && !step.is_reference,
                         .keep_records = run_.plan.dead_letters.has_value(),
                         .context = ledger};
    if (run_.manifest.positions.contains(step.name)) source_run.saved = run_.manifest.positions[step.name];
    Positions start = step.source->Start(source_run);
    run_.monitor->FollowSource(ledger.index(), *step.source);
    if (step.is_reference) continue;
    checkpoint::MovePositions(run_.manifest.positions[step.name], start);
    std::erase_if(start, [](const auto& split) { return split.second.empty(); });
    if (run_.store)
      starts_over_ ? run_.store->ReplaceStart(step.name, start) : run_.store->RecordStart(step.name, start);
  }
}

void Job::TakeShare(const std::stop_token& stop) {
  group_ = std::make_unique<GroupRun>(run_, *membership_);
  run_.errands.Start("the share", [this, stop] { group_->Begin(stop); });
  if (!run_.errands.Await(Clock::now() + run_.timeout()).empty()) {
    throw PassingError(fmt::format("taking over the partitions took longer than the checkpoint.timeout of {} ms",
                                   run_.timeout().count()));
  }
}

void Job::OpenSinks() {
  RecordWriters();
  Pass(CrashPoint::kStartRecorded);
  for (size_t step = 0; step < run_.plan.steps.size(); ++step) {
    if (run_.plan.steps[step].sink) OpenSink(step);
  }
  Pass(CrashPoint::kSinksRecovered);
  RecordRecovery();
  RecordWriters();
}

void Job::OpenSink(size_t step) {
  const PlanStep& sink = run_.plan.steps[step];
  const checkpoint::Manifest& manifest = run_.manifest;
  const SinkRun sink_run{
      .job_id = metadata_.job_id,
      .sink_id = checkpoint::StepId(sink.name),
      .name = sink.name,
      .first_epoch = manifest.epoch + 1,
      .resumes = manifest.epoch > 0 || run_.plan.replays,
      .parallelism = sink.parallelism,
      .earlier_writers = static_cast<int>(std::clamp<int64_t>(earlier_writers_[sink.name], 0, kMaxParallelism)),
      .buffer_bytes =
          (static_cast<size_t>(run_.plan.env.buffer_bytes) - QueueBytes(run_.plan)) / metadata_.sinks.size(),
      .diverts = run_.plan.dead_letters && step != run_.plan.dead_letters,
      .spool = spool_folder_,
      .files = run_.files,
      .shared = run_.shared,
      .context = run_.ledgers[step],
      .failed = run_.control.failed(),
      .earlier_input = sink.earlier_input};
  const Decided decided{run_.manifest.staged[sink.name], manifest.sinks.at(sink.name).markers, manifest.rewound};
  checkpoint::ConfirmLease(spool_folder_);  // Opening applies save modes, and fences other writers.
  run_.errands.Start(sink.label,
                     [this, step, &sink, sink_run, decided] { routings_[step] = sink.sink->Open(sink_run, decided); });
  // A first run's save modes may take any time.
  Deadline deadline = manifest.epoch > 0 ? Clock::now() + run_.timeout() : kNever;
  if (!run_.AwaitErrands(deadline).empty()) {
    throw PassingError(
        fmt::format("resuming from checkpoint {} took longer than the checkpoint.timeout of {} ms: it is stuck in {}",
                    manifest.epoch, run_.timeout().count(), sink.label));
  }
}

/// Stores the metadata, with how many writers the next run must fence: until a sink is open, the last run's too.
void Job::RecordWriters() {
  if (!run_.store) return;
  const std::map<std::string, int64_t> recorded = metadata_.writers;
  for (size_t index = 0; index < run_.plan.steps.size(); ++index) {
    const PlanStep& step = run_.plan.steps[index];
    if (!IsTransactional(step)) continue;
    int64_t& writers = metadata_.writers[step.name];
    if (routings_.contains(index)) {
      writers = routings_[index].single_writer ? 1 : step.parallelism;
    } else {
      writers = std::max<int64_t>(writers, step.parallelism);
      run_.files.CreateFolders(run_.store->spool_folder());
    }
  }
  if (routings_.empty() || metadata_.writers != recorded) run_.store->WriteMetadata(metadata_);
}

/// Leaves in the spool folder only those late refusals that no decided epoch has made dead letters of.
void Job::RecordRecovery() {
  if (!run_.store || !run_.spools) return;
  const Epoch last = run_.manifest.epoch;
  run_.spools->RemoveEpochs([&](Epoch epoch) { return epoch > last || (epoch < last && !run_.manifest.rewound); });
  if (last > 0) run_.store->MarkCommitted(last);
  for (const Epoch epoch : run_.spools->Epochs()) run_.spools->RemoveSpools(epoch);
}

void Job::RestoreState() {
  const auto is_operator = [](const PlanStep& step) { return step.keyed != nullptr; };
  if (run_.plan.replays || std::ranges::none_of(run_.plan.steps, is_operator)) return;
  run_.manifest.operators.merge(checkpoint::DescribeOperators(run_.plan));
  JobState& state = run_.state.emplace(run_.plan, run_.files, run_.store ? &*run_.store : nullptr, run_.manifest);
  state.StartRestoring(run_.errands, run_.control.failed());
  run_.errands.Await(kNever);
}

void Job::StartWorkers() {
  const Epoch first_epoch = run_.manifest.epoch + 1;
  if (const std::optional<size_t> step = run_.plan.dead_letters) {
    dead_letters_ = std::make_unique<DeadLetters>(run_.plan, run_.ledgers[*step], first_epoch, run_.control.failed());
    run_.policy.DivertTo(*dead_letters_);
  }
  dataflow_ = std::make_unique<Dataflow>(run_, routings_, QueueBytes(run_.plan));
  coordinator_ = std::make_unique<Coordinator>(run_, *dataflow_, dead_letters_.get(), group_.get());
}

void Job::TellEndOfInput() {
  for (const PlanStep& step : run_.plan.steps) {
    if (step.sink) step.sink->OnEndOfInput(run_.manifest.ledger[step.name].out);
  }
}

/// Voids the checkpoint of a batch job. That comes last, since from then on the same command writes all rows again.
void Job::Finish() {
  if (std::ranges::any_of(run_.plan.steps, IsTransactional)) RemoveMarkers();
  metadata_.finished = true;
  run_.store->WriteMetadata(metadata_);
  try {
    if (run_.state) run_.store->ClearState();
  } catch (const RunError& error) {
    LogWarning("all rows are committed, but state that is no longer needed remains: {}", error.what());
  }
}

void Job::RemoveMarkers() {
  // An empty epoch that knows no markers, so that a run which resumes from here does not miss them.
  checkpoint::Manifest& manifest = run_.manifest;
  ++manifest.epoch;
  manifest.staged.clear();
  for (auto& [name, sink] : manifest.sinks) sink.markers.clear();
  run_.store->Decide(manifest);
  run_.store->MarkCommitted(manifest.epoch);

  run_.errands.Start("markers", [this] {
    for (const PlanStep& step : run_.plan.steps) {
      try {
        if (IsTransactional(step)) step.sink->Retire();
      } catch (const RunError& error) {
        LogWarning("all rows are committed, but markers that are no longer needed remain: {}", error.what());
      }
    }
  });
  constexpr std::chrono::seconds kPatience(10);
  if (!run_.errands.Await(Clock::now() + kPatience).empty()) {
    LogWarning("all rows are committed, but markers that are no longer needed may remain: a target does not answer");
    run_.control.Fail(std::make_exception_ptr(RunError("the job has ended")));
  }
}

void Job::TearDown() {
  run_.errands.Join();
  dataflow_.reset();
  dead_letters_.reset();
  // What a failed job of one epoch has staged is of no use, unless that epoch may have been decided.
  const bool abandons = !succeeded_ && !run_.interval() && !(run_.store && run_.manifest.epoch > 0);
  for (size_t index = 0; index < run_.plan.steps.size(); ++index) {
    PlanStep& step = run_.plan.steps[index];
    try {
      if (abandons && routings_.contains(index) && !IsTransactional(step)) step.sink->Retire();
    } catch (const RunError& error) {
      Log(LogLevel::kWarning, error.what());
    }
    step.sink.reset();
  }
  run_.shared.clear();
  group_.reset();
  run_.state.reset();
}

}  // namespace etl

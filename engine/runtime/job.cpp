#include "engine/runtime/job.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <iterator>
#include <random>
#include <utility>

#include "engine/checkpoint/resume.h"
#include "engine/log.h"
#include "engine/run_error.h"

namespace etl {
namespace {

constexpr int64_t kStreamingIntervalMs = 10'000;

std::optional<std::chrono::milliseconds> CheckpointInterval(const EnvOptions& env) {
  if (!env.checkpoint_interval_ms && env.mode == JobMode::kBatch) return std::nullopt;
  return std::chrono::milliseconds(env.checkpoint_interval_ms.value_or(kStreamingIntervalMs));
}

checkpoint::Metadata NewMetadata(const Plan& plan) {
  std::random_device random;
  checkpoint::Metadata metadata = checkpoint::DescribeJob(plan);
  metadata.job_id = fmt::format("{:08x}{:08x}", random(), random());
  return metadata;
}

/// FNV-1a. Sinks store it in their ids, so it must never change.
uint32_t StableHash(std::string_view name) {
  uint32_t hash = 2166136261U;
  for (const char letter : name) hash = (hash ^ static_cast<unsigned char>(letter)) * 16777619U;
  return hash;
}

void Overlay(Positions& positions, const Positions& newer) {
  for (const auto& [split, position] : newer) positions[split] = position;
}

}  // namespace

Job::Job(Plan plan, FileSystem& files) : plan_(std::move(plan)), files_(files), metadata_(NewMetadata(plan_)) {
  for (const PlanStep& step : plan_.steps) ledgers_.emplace_back(step, control_);
}

Job::~Job() {
  dataflow_.reset();
  // A plugin's own threads may use its ledger until the plugin is destroyed.
  for (PlanStep& step : plan_.steps) {
    step.sink.reset();
    step.source.reset();
  }
}

Job::Ending Job::Run(const std::stop_token& stop) {
  try {
    if (CheckpointInterval(plan_.env)) LoadCheckpoint();
    StartSources();
    // Queues only smooth the flow, while a sink's buffers set the size of its transactions.
    const auto budget = static_cast<size_t>(plan_.env.buffer_bytes);
    const size_t queue_bytes = budget / 4;
    std::map<size_t, Routing> routings = OpenSinks(budget - queue_bytes);
    dataflow_ =
        std::make_unique<Dataflow>(plan_, ledgers_, std::move(routings), control_, manifest_.epoch + 1, queue_bytes);
    dataflow_->Start();
    LogInfo("job \"{}\" is running on {} {}", plan_.name, dataflow_->lanes(),
            dataflow_->lanes() == 1 ? "lane" : "lanes");
    return Coordinate(stop);
  } catch (...) {
    control_.Fail(std::current_exception());
    if (dataflow_) dataflow_->WakeLanes();
  }
  control_.ThrowIfFailed();
  return Ending::kStopped;
}

bool Job::Close(Deadline deadline) {
  if (dataflow_ && !dataflow_->WaitForThreads(deadline)) return false;
  dataflow_.reset();
  for (Sink* sink : std::exchange(sinks_to_abandon_, {})) sink->Retire();
  return true;
}

Summary Job::summary() const {
  Summary summary;
  for (const StepLedger& ledger : ledgers_) summary.Add(ledger);
  return summary;
}

void Job::LoadCheckpoint() {
  store_.emplace(files_, CheckpointFolder(plan_));
  std::optional<checkpoint::Saved> saved = store_->Load();
  if (!saved) {
    LogInfo("starting afresh, with checkpoints in {}", store_->folder());
    return;
  }
  for (const std::string& warning : checkpoint::CheckResumable(*saved, plan_, store_->folder())) {
    Log(LogLevel::kWarning, warning);
  }
  metadata_.job_id = saved->metadata.job_id;
  manifest_ = std::move(saved->manifest);
  if (manifest_.epoch == 0) {
    LogInfo("resuming from where the job first started, since {} holds no checkpoint yet", store_->folder());
  } else {
    LogInfo("resuming from checkpoint {} in {}", manifest_.epoch, store_->folder());
  }
}

void Job::StartSources() {
  for (StepLedger& ledger : ledgers_) {
    const PlanStep& step = ledger.step();
    if (!step.source) continue;
    std::optional<Positions> saved;
    if (manifest_.positions.contains(step.name)) saved = manifest_.positions[step.name];
    const Positions start = step.source->Start({saved, step.parallelism, store_.has_value(), false, ledger});
    Overlay(manifest_.positions[step.name], start);
    if (store_) store_->RecordStart(step.name, start);
  }
  if (store_) store_->WriteMetadata(metadata_);
}

std::map<size_t, Routing> Job::OpenSinks(size_t buffer_bytes) {
  std::map<size_t, Routing> routings;
  for (size_t index = 0; index < plan_.steps.size(); ++index) {
    const PlanStep& step = plan_.steps[index];
    if (!step.sink) continue;
    const SinkRun run{.job_id = metadata_.job_id,
                      .sink_id = fmt::format("{:08x}", StableHash(step.name)),
                      .name = step.name,
                      .first_epoch = manifest_.epoch + 1,
                      .resumes = manifest_.epoch > 0,
                      .parallelism = step.parallelism,
                      .buffer_bytes = buffer_bytes / metadata_.sinks.size(),
                      .files = files_,
                      .shared = shared_,
                      .context = ledgers_[index]};
    routings[index] = step.sink->Open(run, {manifest_.staged[step.name]});
    if (!store_) sinks_to_abandon_.push_back(step.sink.get());
  }
  if (manifest_.epoch > 0) store_->MarkCommitted(manifest_.epoch);
  return routings;
}

Job::Ending Job::Coordinate(const std::stop_token& stop) {
  const std::optional<std::chrono::milliseconds> interval = CheckpointInterval(plan_.env);
  while (true) {
    // The interval runs from the end of one checkpoint, so slow ones cannot crowd out the work.
    const Deadline due = interval ? Clock::now() + *interval : kNever;
    const bool finished = control_.WaitForLanes(dataflow_->lanes(), stop, due);
    const bool stopped = !finished && stop.stop_requested();
    if (stopped && !store_) {
      throw RunError(
          "interrupted before the end of the input. Set checkpoint.interval to let a batch job stop and resume");
    }
    CloseEpoch(finished || stopped);
    if (stopped) return Ending::kStopped;
    if (finished) break;
  }
  sinks_to_abandon_.clear();
  if (store_ && !metadata_.streaming) {
    metadata_.finished = true;
    store_->WriteMetadata(metadata_);
  }
  return Ending::kFinished;
}

void Job::CloseEpoch(bool last) {
  const Epoch epoch = manifest_.epoch + 1;
  EpochReport report = AwaitBarrier({epoch, last});

  manifest_.epoch = epoch;
  manifest_.staged.clear();
  for (const EpochReport::Read& read : report.reads) {
    Overlay(manifest_.positions[plan_.steps[read.source].name], read.positions);
  }
  for (EpochReport::Prepared& write : report.writes) {
    std::ranges::move(write.staged, std::back_inserter(manifest_.staged[plan_.steps[write.sink].name]));
  }
  if (store_) store_->Decide(manifest_);

  for (const PlanStep& step : plan_.steps) {
    if (step.sink) step.sink->Commit(epoch, manifest_.staged[step.name]);
  }
  for (const EpochReport::Prepared& write : report.writes) ledgers_[write.sink].CountRows(write.rows);
  if (store_) store_->MarkCommitted(epoch);

  for (const PlanStep& step : plan_.steps) {
    if (step.source) step.source->OnCheckpoint(manifest_.positions[step.name], last);
  }
  if (std::string progress = summary().ToString(); store_ && !last && progress != logged_progress_) {
    LogInfo("checkpoint {} is complete: {}", epoch, progress);
    logged_progress_ = std::move(progress);
  }
}

EpochReport Job::AwaitBarrier(Barrier barrier) {
  const std::chrono::milliseconds timeout(plan_.env.checkpoint_timeout_ms);
  control_.Inject(barrier);
  dataflow_->WakeLanes();
  std::optional<EpochReport> report = control_.WaitForReports(dataflow_->workers(), Clock::now() + timeout);
  if (!report) {
    throw RunError(
        fmt::format("checkpoint {} did not complete within the checkpoint.timeout of {} ms: it is stuck in {}",
                    barrier.epoch, timeout.count(), dataflow_->DescribeHoldUp(barrier.epoch)));
  }
  return std::move(*report);
}

}  // namespace etl

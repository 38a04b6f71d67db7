#include "engine/runtime/job_state.h"

#include <algorithm>
#include <filesystem>
#include <optional>
#include <system_error>
#include <utility>

#include "engine/io/remote/url.h"
#include "engine/state/spill_folder.h"

namespace etl {
namespace {

std::string TemporaryFolder() {
  std::error_code missing;
  const std::string temporary = std::filesystem::temp_directory_path(missing).string();
  return missing ? "/tmp" : temporary;
}

/// Always one of the run's own, since the backend empties it. First frees the disk that killed runs have taken there.
std::string PrepareSpillPath(const Plan& plan, const checkpoint::Folder* folder) {
  if (folder != nullptr && !remote::IsRemote(folder->folder()) && !plan.env.state_spill_path)
    return folder->spill_folder();
  const std::string parent = plan.env.state_spill_path.value_or(TemporaryFolder());
  state::RemoveAbandonedSpills(parent);
  return state::NewSpillPath(parent);
}

}  // namespace

JobState::JobState(const Plan& plan, FileSystem& files, const checkpoint::Folder* folder,
                   const checkpoint::Manifest& saved)
    : plan_(plan), first_epoch_(saved.epoch + 1), takes_cuts_(HasPeriodicCheckpoints(plan)) {
  int stores = 0;
  for (size_t index = 0; index < plan.steps.size(); ++index) {
    const PlanStep& step = plan.steps[index];
    if (!step.keyed) continue;
    Held& held = operators_[index];
    held.emitted = std::make_unique<EmittedRows>(step);
    held.workers.resize(step.parallelism);
    stores += step.parallelism;
    if (step.keyed->traits().transient) continue;
    const checkpoint::OperatorState& before = saved.operators.at(step.name);
    held.saved = before.segments;
    for (WorkerState& worker : held.workers) worker.watermark = before.watermark;
    takes_cuts_ = takes_cuts_ || !held.saved.empty();  // The job may have lost its interval since.
  }
  takes_cuts_ = takes_cuts_ && !saved.operators.empty();
  const std::string state_folder = takes_cuts_ && folder != nullptr ? folder->state_folder() : "";
  if (!state_folder.empty()) files.CreateFolders(state_folder);
  backend_ = state::MakeBackend(files, {.memory_bytes = plan.env.state_memory_bytes,
                                        .stores = stores,
                                        .folder = state_folder,
                                        .spill_folder = PrepareSpillPath(plan, folder)});
}

void JobState::StartRestoring(Errands& errands, const std::stop_token& failed) {
  for (auto& [index, held] : operators_) {
    const PlanStep& step = plan_.steps[index];
    for (int worker = 0; worker < step.parallelism; ++worker) {
      state::StoreOptions options{.id = checkpoint::StepId(step.name),
                                  .groups = state::GroupsOf(worker, step.parallelism),
                                  .first_epoch = first_epoch_,
                                  .saved = held.saved,
                                  .ttl_ms = step.keyed->traits().ttl_ms,
                                  .failed = failed,
                                  .transient = step.keyed->traits().transient};
      errands.Start("the state of " + step.label, [this, &own = held.workers[worker], asked = std::move(options)] {
        own.store = backend_->Open(asked);
      });
    }
  }
}

void JobState::StartSaving(Errands& errands) {
  for (auto& [index, held] : operators_) {
    for (WorkerState& worker : held.workers) {
      if (!worker.cut.make_durable) continue;
      errands.Start("the state of " + plan_.steps[index].label, std::exchange(worker.cut.make_durable, nullptr));
    }
  }
}

void JobState::Describe(checkpoint::Manifest& manifest) const {
  for (const auto& [index, held] : operators_) {
    if (plan_.steps[index].keyed->traits().transient) continue;
    checkpoint::OperatorState& described = manifest.operators.at(plan_.steps[index].name);
    described.segments.clear();
    std::optional<int64_t> highest;  // Of the workers that have rows yet to give.
    for (const WorkerState& worker : held.workers) {
      described.segments.insert(described.segments.end(), worker.cut.segments.begin(), worker.cut.segments.end());
      if (worker.watermark != kEndOfTime) highest = std::max(highest.value_or(kBeginningOfTime), worker.watermark);
    }
    described.watermark = highest.value_or(kEndOfTime);
  }
}

}  // namespace etl

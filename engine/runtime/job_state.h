#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <stop_token>
#include <string>
#include <vector>

#include "engine/checkpoint/folder.h"
#include "engine/plan/plan.h"
#include "engine/runtime/errands.h"
#include "engine/state/store.h"

namespace etl {

/// What one worker of an operator keeps. Its thread sets all but the store at each barrier, before it reports that.
struct WorkerState {
  std::unique_ptr<state::Store> store;
  state::Cut cut;
  int64_t watermark = kBeginningOfTime;  // As in checkpoint::OperatorState.
};

/// The rows that an operator makes itself. They are numbered in each run.
class EmittedRows final : public Split {
 public:
  explicit EmittedRows(const PlanStep& step) : step_(step) {}

  std::string Name() const override { return step_.name; }
  std::string Describe(int64_t position) const override {
    return "row " + std::to_string(position) + " from " + step_.label;
  }

  /// Returns the position of the first of so many. Safe on any thread.
  int64_t Number(size_t rows) { return next_.fetch_add(static_cast<int64_t>(rows)); }

 private:
  const PlanStep& step_;
  std::atomic<int64_t> next_ = 1;
};

/// The state of all the operators of a run, from one checkpoint to the next. It outlives the workers and the sinks.
class JobState {
 public:
  /// `folder` is null if the job has none. `saved` has an entry for each operator that is not transient.
  JobState(const Plan& plan, FileSystem& files, const checkpoint::Folder* folder, const checkpoint::Manifest& saved);

  /// Opens the stores, side by side.
  void StartRestoring(Errands& errands, const std::stop_token& failed);

  /// Otherwise no later run needs the state.
  bool takes_cuts() const { return takes_cuts_; }
  WorkerState& worker(size_t step, int index) { return operators_.at(step).workers[index]; }
  EmittedRows& emitted(size_t step) { return *operators_.at(step).emitted; }

  // These two go between the workers' reports of one barrier and the start of the next.

  /// Makes the cuts durable, side by side.
  void StartSaving(Errands& errands);
  void Describe(checkpoint::Manifest& manifest) const;

 private:
  struct Held {
    std::vector<state::Segment> saved;
    std::vector<WorkerState> workers;
    std::unique_ptr<EmittedRows> emitted;
  };

  const Plan& plan_;
  const Epoch first_epoch_;
  bool takes_cuts_;
  std::unique_ptr<state::Backend> backend_;
  std::map<size_t, Held> operators_;  // By step.
};

}  // namespace etl

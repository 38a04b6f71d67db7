#pragma once

#include <cstddef>
#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "engine/plan/plan.h"
#include "engine/runtime/control.h"
#include "engine/spool/batch_codec.h"

namespace etl {

/// Stands, on one thread, before a transform whose columns come from the data. Rows that those columns cannot hold wait
/// here, and so do all after them. The run's last checkpoint keeps them for the next run, which has a wider plan.
class WaitingRoom {
 public:
  /// The thread is that one of the threads of `head`. It takes its share of the rows that `saved` has kept.
  WaitingRoom(const Plan& plan, size_t step, const PlanStep& head, int index, const checkpoint::Manifest& saved);

  /// Whether the rows may go on now; otherwise they are kept. Throws RunError if no later run could take them.
  bool Admits(const Batch& rows);
  /// Whether the plan is outdated.
  bool outgrown() const { return step_.lesson && learner_ && learner_->outgrown(); }
  bool empty() const { return waiting_.empty(); }
  /// The rows that an earlier run left. They live as long as the room.
  std::vector<Batch> TakeRows() { return std::exchange(waiting_, {}); }

  void AddTo(EpochReport& report) const;

 private:
  void Restore(const std::string& encoded);

  const size_t index_;
  const PlanStep& step_;
  const bool can_resume_;
  checkpoint::WaitingRows thread_;    // Without the rows.
  std::unique_ptr<Learner> learner_;  // Null if the job has been edited to fix the columns while rows waited.
  bool has_studied_ = false;
  std::deque<spool_format::BatchDecoder> decoders_;
  std::vector<Batch> waiting_;
};

/// Throws RunError unless each of the rows that wait in the checkpoint has its room in the plan.
void RequireRoomForWaitingRows(const Plan& plan, const checkpoint::Manifest& saved);

/// What a checkpoint must hold, given the report of its epoch.
std::map<std::string, checkpoint::Learning> DescribeLearning(const Plan& plan, const EpochReport& report);

}  // namespace etl

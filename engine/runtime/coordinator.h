#pragma once

#include <cstdint>
#include <stop_token>
#include <string>

#include "engine/runtime/dataflow.h"
#include "engine/runtime/dead_letters.h"
#include "engine/runtime/run_state.h"

namespace etl {

class GroupRun;

/// Takes a run through its epochs: barrier, ledger, decision, commit.
class Coordinator {
 public:
  enum class Ending { kFinished, kStopped, kOutdated };

  /// `dead_letters` and `group` may be null. All must outlive the coordinator, and it the run's errands.
  Coordinator(RunState& run, Dataflow& dataflow, DeadLetters* dead_letters, GroupRun* group);

  /// Starts the dataflow, and closes epochs until its input ends or `stop` is requested. Throws the job's failure.
  Ending Run(const std::stop_token& stop);

  int64_t checkpoints_completed() const { return completed_; }

 private:
  void CloseEpoch(bool last, bool input_ended);
  void Collect(Barrier barrier);
  void MakeStateDurable(Epoch epoch);
  /// Returns how many records the epoch has read.
  int64_t Balance(Epoch epoch, bool input_ended);
  void Decide(Epoch epoch);
  void Commit(Epoch epoch, bool last);
  void TakeLateRefusals();
  void AwaitErrands(Epoch epoch);
  [[noreturn]] void FailOnTimeout(Epoch epoch, const std::string& stuck_in) const;

  RunState& run_;
  Dataflow& dataflow_;
  DeadLetters* const dead_letters_;
  GroupRun* const group_;
  const Epoch first_epoch_;
  bool workers_ended_ = false;
  int64_t completed_ = 0;
  std::string logged_progress_;

  // Of the open epoch.
  Deadline deadline_ = kNever;
  EpochReport report_;
  EpochLedger ledger_;
  bool has_late_refusals_ = false;
};

}  // namespace etl

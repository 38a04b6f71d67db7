#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <future>
#include <map>
#include <memory>
#include <stop_token>
#include <string>

#include "engine/runtime/coordinator.h"

namespace etl {

class Membership;

/// One run of a plan: it resumes from the checkpoint, recovers the sinks, runs the epochs, and cleans up.
class Job {
 public:
  using Ending = Coordinator::Ending;

  /// The monitor serves one job at a time.
  Job(Plan plan, FileSystem& files, std::shared_ptr<Monitor> monitor = std::make_shared<Monitor>());
  /// Waits for the threads however long they take; see Close.
  ~Job();

  /// Has Run read only this process's share of the input, until that changes. It joins the group if `membership` is
  /// null, which must outlive the job. The plan must have passed CheckSharingRules.
  void ShareThrough(std::unique_ptr<Membership>& membership) { membership_ = &membership; }

  /// Runs until the input ends or `stop` is requested; either way all rows read are committed. Call it once.
  /// Throws the first failure of any thread.
  Ending Run(const std::stop_token& stop);

  /// In place of Run: commits the rows that `saved`, the store's last epoch, has left to commit for that sink. It reads
  /// nothing and decides nothing, so it may be repeated.
  void Settle(const checkpoint::Store& store, checkpoint::Saved saved, const std::string& sink);

  /// Waits for the threads to end, and cleans up. Returns false if one is still stuck at the deadline, in a call that
  /// cannot be interrupted; the process should then exit without destroying the job.
  [[nodiscard]] bool Close(Deadline deadline);

  /// Safe on any thread.
  Summary summary() const { return run_.summary(); }
  /// In this run. Call it after Run.
  int64_t checkpoints_completed() const { return coordinator_ ? coordinator_->checkpoints_completed() : 0; }
  /// Whether all sources and sinks were opened. Call it after Run.
  bool started() const { return coordinator_ != nullptr; }
  /// Whether it has begun to void its checkpoint, so that another run may start afresh. Call it after Run.
  bool has_finished_its_work() const { return metadata_.finished; }

 private:
  void FailOnError(const std::function<void()>& work);
  bool LoadCheckpoint();
  void DescribeRun(const checkpoint::Metadata* earlier);
  void StartSources();
  void TakeShare(const std::stop_token& stop);
  void OpenSinks();
  void OpenSink(size_t step);
  void RecordWriters();
  void RecordRecovery();
  void RestoreState();
  void StartWorkers();
  void TellEndOfInput();
  void Finish();
  void RemoveMarkers();
  void TearDown();

  RunState run_;
  checkpoint::Metadata metadata_;
  std::map<std::string, int64_t> earlier_writers_;
  std::string spool_folder_;  // Empty without checkpoints.
  bool starts_over_ = false;
  std::map<size_t, Routing> routings_;  // Of the sinks that are open, by step.
  std::unique_ptr<Membership>* membership_ = nullptr;
  std::unique_ptr<GroupRun> group_;
  std::unique_ptr<DeadLetters> dead_letters_;
  std::unique_ptr<Dataflow> dataflow_;
  std::unique_ptr<Coordinator> coordinator_;
  bool succeeded_ = false;
  std::future<void> closing_;
};

}  // namespace etl

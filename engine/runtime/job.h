#pragma once

#include <cstddef>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "engine/checkpoint/store.h"
#include "engine/plan/plan.h"
#include "engine/runtime/dataflow.h"

namespace etl {

/// One run of a plan: it resumes from the checkpoint, starts the threads, and coordinates their epochs.
class Job {
 public:
  enum class Ending { kFinished, kStopped };

  Job(Plan plan, FileSystem& files);
  /// Waits for the threads however long they take; see Close.
  ~Job();

  /// Runs until the input ends or `stop` is requested; either way all rows read are committed. Call it once.
  /// Throws the first failure of any thread.
  Ending Run(const std::stop_token& stop);

  /// Waits for the threads to end after Run, and cleans up. Returns false if one is still stuck at the deadline, in a
  /// call that cannot be interrupted; the process should then exit without destroying the job.
  [[nodiscard]] bool Close(Deadline deadline);

  /// Safe on any thread.
  Summary summary() const;

 private:
  void LoadCheckpoint();
  void StartSources();
  std::map<size_t, Routing> OpenSinks(size_t buffer_bytes);
  Ending Coordinate(const std::stop_token& stop);
  void CloseEpoch(bool last);
  EpochReport AwaitBarrier(Barrier barrier);

  Plan plan_;
  FileSystem& files_;
  Control control_;
  SharedBySinks shared_;
  std::deque<StepLedger> ledgers_;          // By step.
  std::optional<checkpoint::Store> store_;  // Absent in a batch job without checkpoints.
  checkpoint::Metadata metadata_;
  checkpoint::Manifest manifest_;  // Of the last decided epoch.
  std::vector<Sink*> sinks_to_abandon_;
  std::string logged_progress_;
  std::unique_ptr<Dataflow> dataflow_;
};

}  // namespace etl

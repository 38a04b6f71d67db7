#pragma once

#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <mutex>
#include <optional>
#include <stop_token>
#include <utility>
#include <vector>

#include "engine/checkpoint/format.h"
#include "engine/plugin/sink.h"
#include "engine/plugin/source.h"
#include "engine/runtime/watermark_tracker.h"

namespace etl {

/// Closes an epoch. It follows the epoch's rows from the sources to the sinks.
struct Barrier {
  Epoch epoch = 0;
  bool last = false;  // No row follows, and each worker ends once it has passed the barrier on.
};

/// What workers did when a barrier reached them. Steps are named by their place in the plan.
struct EpochReport {
  struct Read {
    size_t source;
    Positions positions;
    EventTimes event_times;
  };
  struct Write {
    size_t sink;
    Prepared prepared;
  };
  struct Count {
    size_t step;
    checkpoint::RowCounts counts;
    int64_t in_transit = 0;  // Rows that were sent to an operator, less those that it took.
  };

  struct Study {
    size_t step;
    std::string lesson;  // Empty unless the thread has met more than the plan knows.
    checkpoint::WaitingRows waiting;
  };

  std::vector<Read> reads;
  std::vector<Write> writes;
  std::vector<Count> counts;
  std::vector<Study> studies;
};

/// Where the coordinator and the workers of a run meet. Safe on any thread; every wait ends when the job fails.
class Control {
 public:
  /// Keeps the first failure.
  void Fail(std::exception_ptr failure);
  void ThrowIfFailed() const;
  /// Is stopped once the job has failed.
  std::stop_token failed() const { return failed_.get_token(); }
  /// Returns false if the job has failed.
  bool Pause(Clock::duration duration);

  // For workers.

  /// The barrier that closes `epoch`, if it is due. Takes no lock when it is not.
  std::optional<Barrier> DueBarrier(Epoch epoch) const;
  void WaitForBarrier(Epoch epoch, Deadline deadline);
  /// A lane has read all its input, or an operator's worker has given all its rows.
  void NoteFinished();
  /// Each worker of a reference calls the first before any runs, and the second once it has given all its rows.
  void AddReferenceWorker();
  void NoteReferenceRead();
  bool has_references() const { return has_references_; }
  /// Whether the other sources may begin: the references are read, and the plan has held for them.
  bool may_stream() const { return reference_workers_ == 0; }
  /// As WaitForBarrier, but no longer than until then.
  void WaitForReferences(Epoch epoch, Deadline deadline);
  /// A source's reader or a transform needs a new plan.
  void NoteOutdated();
  void Report(EpochReport report);

  // For the coordinator.

  /// Waits until that many workers have finished, the plan is outdated, `stop` is requested, or the deadline. Says if
  /// they have.
  bool WaitForFinish(size_t workers, const std::stop_token& stop, Deadline deadline);
  bool outdated() const { return outdated_; }
  /// Only one barrier is under way at a time.
  void Inject(Barrier barrier);
  /// All that so many workers reported for the barrier, or nothing if the deadline came first.
  std::optional<EpochReport> WaitForReports(size_t workers, Deadline deadline);

 private:
  mutable std::mutex mutex_;  // Guards all that is not atomic.
  std::condition_variable_any changed_;
  std::stop_source failed_;
  std::exception_ptr failure_;
  std::atomic<Epoch> due_epoch_ = 0;
  std::atomic<bool> outdated_ = false;
  std::atomic<int> reference_workers_ = 0;
  std::atomic<bool> has_references_ = false;
  bool due_is_last_ = false;
  size_t finished_workers_ = 0;
  size_t reported_workers_ = 0;
  EpochReport report_;
};

}  // namespace etl

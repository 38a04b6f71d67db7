#pragma once

#include <chrono>
#include <condition_variable>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "engine/checkpoint/remote/index_log.h"

namespace etl::checkpoint {

using LossHandler = std::function<void(const std::exception_ptr& cause)>;

/// The right to write a folder's next index. A thread renews it, and removes what no index names any more.
///
/// Time only tells when to try a takeover. Safety rests on the numbers of the indexes: a takeover uses up the one that
/// the old holder would write next, so whatever that does after a pause, it publishes nothing. After any failure to
/// publish, every call throws that failure. Safe on any thread.
class Lease {
 public:
  /// Waits while a holder may be alive. Null if one is. `holder` must be unique to the caller, who may then take over
  /// from itself at once. Throws PassingError if the process is interrupted meanwhile.
  ///
  /// `last_term` is that of the caller's last lease, or 0. Throws RunError if another has held the folder since: that
  /// one may have finished the job, which a retry must not run again.
  static std::unique_ptr<Lease> Take(const IndexLog& log, const std::string& holder, std::chrono::milliseconds length,
                                     int64_t last_term);

  Lease(IndexLog log, FolderIndex taken, const std::vector<std::string>& garbage);

  int64_t term() const { return term_; }
  BlobsByPath published();

  /// Makes these the folder's files, at once and durably, and later removes the blobs at the paths in `dropped`.
  void Publish(BlobsByPath files, const std::vector<std::string>& dropped);
  /// Throws unless all that happened before the call happened while this was the holder.
  void Confirm();
  /// The handler is called once, on any thread, and must not call back.
  void OnLoss(LossHandler handler);
  /// As Publish, and lets go, so that the next process need not wait. A failure is only logged. No other call may run
  /// beside it or follow it.
  void Release(BlobsByPath files, const std::vector<std::string>& dropped);

 private:
  using Clock = std::chrono::steady_clock;

  void AsHolder(const std::function<bool()>& work);
  bool AppendNext();
  void Keep(const std::stop_token& stop);
  bool RemoveSomeGarbage();

  const IndexLog log_;
  const int64_t term_;

  std::mutex publishing_;  // Guards these three. It is held across requests, and taken before mutex_.
  FolderIndex index_;
  std::exception_ptr failure_;
  LossHandler on_loss_;

  std::mutex mutex_;  // Guards these two.
  std::set<std::string> garbage_;
  Clock::time_point renewal_due_;
  std::condition_variable_any changed_;

  bool warned_of_garbage_ = false;
  std::jthread keeper_;
};

}  // namespace etl::checkpoint

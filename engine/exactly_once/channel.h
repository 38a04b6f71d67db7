#pragma once

#include <condition_variable>
#include <cstddef>
#include <deque>
#include <exception>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <thread>
#include <vector>

#include "engine/exactly_once/committer.h"

namespace etl {

/// Runs a Committer on a thread of its own, so that writers encode and spool while their earlier rows are on the wire.
/// Rows of an epoch wait until the epoch before is committed. Safe on any thread; a failure of its own fails the job.
class Channel {
 public:
  using Member = Committer::Member;

  Channel(std::unique_ptr<Committer> committer, Epoch first_epoch, StepContext& context, std::stop_token failed);
  ~Channel();

  /// Only before the first Send, or after Stop.
  Committer& committer() { return *committer_; }

  // For writers. Their waits end in a RunError when the job fails.

  /// Waits until fewer than `limit` bytes of the member's are queued.
  void Send(Member member, Parcel parcel, size_t limit);
  void BeginClose(Member member, Epoch epoch);
  Receipt AwaitClose(Member member);
  /// Refusals go back to their writer's thread, since the dead letters may themselves come through this channel.
  std::vector<Refusals> TakeRefusals(Member member);

  // For sinks, each of which may call these for the same epoch. A commit goes on when the job fails elsewhere.

  void BeginCommit(Epoch epoch);
  void AwaitCommit(Epoch epoch);

  /// Waits for the thread, which may be in a call that cannot be interrupted. The job bounds that wait.
  void Stop();

 private:
  struct Task {
    Member member;
    Epoch epoch;
    std::optional<Parcel> parcel;  // Without one, the member's epoch is to be closed.
  };

  struct Mailbox {
    size_t queued_bytes = 0;
    std::vector<Refusals> refusals;
    std::optional<Receipt> receipt;
  };

  void Run();
  void Perform(Task task, std::unique_lock<std::mutex>& lock);
  void ThrowFailure() const;

  const std::unique_ptr<Committer> committer_;
  StepContext& context_;
  const std::stop_token failed_;

  std::mutex mutex_;  // Guards all below but the thread.
  std::condition_variable_any changed_;
  std::deque<Task> tasks_;
  std::map<Member, Mailbox> mailboxes_;
  Epoch decided_;
  Epoch committed_;
  bool stopping_ = false;
  std::exception_ptr failure_;
  std::thread thread_;
};

}  // namespace etl

#include "engine/exactly_once/channel.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "engine/run_error.h"

namespace etl {

Channel::Channel(std::unique_ptr<Committer> committer, Epoch first_epoch, StepContext& context, std::stop_token failed)
    : committer_(std::move(committer)),
      context_(context),
      failed_(std::move(failed)),
      decided_(first_epoch - 1),
      committed_(first_epoch - 1),
      thread_(&Channel::Run, this) {}

Channel::~Channel() { Stop(); }

void Channel::Send(Member member, Parcel parcel, size_t limit) {
  std::unique_lock lock(mutex_);
  Mailbox& mailbox = mailboxes_[member];
  const auto has_room = [&] { return mailbox.queued_bytes == 0 || mailbox.queued_bytes < limit; };
  if (!changed_.wait(lock, failed_, has_room)) ThrowFailure();
  mailbox.queued_bytes += parcel.rows.MemoryUsed();
  const Epoch epoch = parcel.epoch;
  tasks_.push_back({member, epoch, std::move(parcel)});
  changed_.notify_all();
}

void Channel::BeginClose(Member member, Epoch epoch) {
  const std::lock_guard lock(mutex_);
  tasks_.push_back({member, epoch});
  changed_.notify_all();
}

Receipt Channel::AwaitClose(Member member) {
  std::unique_lock lock(mutex_);
  Mailbox& mailbox = mailboxes_[member];
  changed_.wait(lock, failed_, [&] { return mailbox.receipt.has_value(); });
  std::optional<Receipt> receipt = std::exchange(mailbox.receipt, {});
  if (!receipt) ThrowFailure();
  return std::move(*receipt);
}

std::vector<Refusals> Channel::TakeRefusals(Member member) {
  const std::lock_guard lock(mutex_);
  return std::exchange(mailboxes_[member].refusals, {});
}

void Channel::BeginCommit(Epoch epoch) {
  const std::lock_guard lock(mutex_);
  decided_ = epoch;
  changed_.notify_all();
}

void Channel::AwaitCommit(Epoch epoch) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return committed_ >= epoch || failure_; });
  if (committed_ < epoch) ThrowFailure();
}

void Channel::Stop() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_all();
  if (thread_.joinable()) thread_.join();
}

void Channel::Run() {
  std::unique_lock lock(mutex_);
  try {
    while (!stopping_) {
      if (decided_ > committed_) {
        lock.unlock();
        committer_->Commit();
        lock.lock();
        ++committed_;
      } else if (const auto next = std::ranges::find(tasks_, committed_ + 1, &Task::epoch); next != tasks_.end()) {
        Task task = std::move(*next);
        tasks_.erase(next);
        Perform(std::move(task), lock);
      } else {
        changed_.wait(lock);
        continue;
      }
      changed_.notify_all();
    }
  } catch (...) {
    if (lock) lock.unlock();
    context_.Fail(std::current_exception());
    lock.lock();
    failure_ = std::current_exception();
    changed_.notify_all();
  }
}

void Channel::Perform(Task task, std::unique_lock<std::mutex>& lock) {
  std::optional<Receipt> receipt;
  lock.unlock();
  if (task.parcel) {
    committer_->Send(task.member, *task.parcel);
  } else {
    receipt = committer_->Close(task.member);
  }
  lock.lock();
  // If the session was lost, the rows of all members have been sent again.
  for (auto& [member, mailbox] : mailboxes_) {
    std::ranges::move(committer_->TakeRefusals(member), std::back_inserter(mailbox.refusals));
  }
  Mailbox& mailbox = mailboxes_[task.member];
  if (task.parcel) mailbox.queued_bytes -= task.parcel->rows.MemoryUsed();
  mailbox.receipt = std::move(receipt);
}

void Channel::ThrowFailure() const {
  if (failure_) std::rethrow_exception(failure_);
  throw RunError("rows were dropped, since the job has failed");
}

}  // namespace etl

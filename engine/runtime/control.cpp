#include "engine/runtime/control.h"

#include <algorithm>
#include <iterator>

namespace etl {

void Control::Fail(std::exception_ptr failure) {
  {
    const std::lock_guard lock(mutex_);
    if (!failure_) failure_ = std::move(failure);
  }
  changed_.notify_all();
  failed_.request_stop();
}

void Control::ThrowIfFailed() const {
  const std::lock_guard lock(mutex_);
  if (failure_) std::rethrow_exception(failure_);
}

bool Control::Pause(Clock::duration duration) {
  std::unique_lock lock(mutex_);
  return !changed_.wait_for(lock, duration, [&] { return failure_ != nullptr; });
}

std::optional<Barrier> Control::DueBarrier(Epoch epoch) const {
  if (due_epoch_ != epoch) return std::nullopt;
  const std::lock_guard lock(mutex_);
  return Barrier{epoch, due_is_last_};
}

void Control::WaitForBarrier(Epoch epoch, Deadline deadline) {
  std::unique_lock lock(mutex_);
  changed_.wait_until(lock, failed(), deadline, [&] { return due_epoch_ == epoch; });
}

void Control::NoteFinished() {
  const std::lock_guard lock(mutex_);
  ++finished_workers_;
  changed_.notify_all();
}

void Control::AddReferenceWorker() {
  has_references_ = true;
  ++reference_workers_;
}

void Control::NoteReferenceRead() {
  const std::lock_guard lock(mutex_);
  if (!outdated_) --reference_workers_;
  changed_.notify_all();
}

void Control::WaitForReferences(Epoch epoch, Deadline deadline) {
  std::unique_lock lock(mutex_);
  changed_.wait_until(lock, failed(), deadline, [&] { return due_epoch_ == epoch || may_stream(); });
}

void Control::NoteOutdated() {
  const std::lock_guard lock(mutex_);
  outdated_ = true;
  changed_.notify_all();
}

void Control::Report(EpochReport report) {
  const std::lock_guard lock(mutex_);
  std::ranges::move(report.reads, std::back_inserter(report_.reads));
  std::ranges::move(report.writes, std::back_inserter(report_.writes));
  std::ranges::move(report.counts, std::back_inserter(report_.counts));
  std::ranges::move(report.studies, std::back_inserter(report_.studies));
  ++reported_workers_;
  changed_.notify_all();
}

bool Control::WaitForFinish(size_t workers, const std::stop_token& stop, Deadline deadline) {
  std::unique_lock lock(mutex_);
  changed_.wait_until(lock, stop, deadline, [&] { return failure_ || outdated_ || finished_workers_ == workers; });
  if (failure_) std::rethrow_exception(failure_);
  return finished_workers_ == workers;
}

void Control::Inject(Barrier barrier) {
  const std::lock_guard lock(mutex_);
  reported_workers_ = 0;
  due_is_last_ = barrier.last;
  due_epoch_ = barrier.epoch;
  changed_.notify_all();
}

std::optional<EpochReport> Control::WaitForReports(size_t workers, Deadline deadline) {
  std::unique_lock lock(mutex_);
  const bool in_time = changed_.wait_until(lock, deadline, [&] { return failure_ || reported_workers_ == workers; });
  if (failure_) std::rethrow_exception(failure_);
  if (!in_time) return std::nullopt;
  return std::exchange(report_, {});
}

}  // namespace etl

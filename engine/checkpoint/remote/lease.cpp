#include "engine/checkpoint/remote/lease.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "engine/io/remote/patience.h"
#include "engine/log.h"
#include "engine/run_error.h"
#include "engine/stamps.h"

namespace etl::checkpoint {
namespace {

constexpr int kRenewalsPerLease = 4;

/// Whether no later index appears for a whole lease. That is measured here, so the machines' clocks need not agree.
bool Lapses(const IndexLog& log, const FolderIndex& held) {
  const std::chrono::milliseconds length(held.lease_ms);
  LogInfo("{} was last held by {}; waiting up to {:.1f} s to see whether that process has ended", log.folder(),
          held.holder, std::chrono::duration<double>(length).count());
  const auto deadline = std::chrono::steady_clock::now() + length;
  while (std::chrono::steady_clock::now() < deadline) {
    if (!remote::Pause(std::min(length / 10, std::chrono::milliseconds(1000)))) {
      throw PassingError(
          fmt::format("stopped while waiting for the lease on {}, before any row was read", log.folder()));
    }
    if (log.LatestSequence() != held.sequence) return false;
  }
  return true;
}

}  // namespace

std::unique_ptr<Lease> Lease::Take(const IndexLog& log, const std::string& holder, std::chrono::milliseconds length,
                                   int64_t last_term) {
  const auto is_foreign = [&](const FolderIndex& index) { return !index.holder.empty() && index.holder != holder; };
  FolderIndex index = log.Latest();
  while (true) {
    if (last_term > 0 && index.term > last_term && index.holder != holder) {
      throw RunError(
          fmt::format("another process has taken over the checkpoint folder {} since this one held it", log.folder()));
    }
    if (!is_foreign(index) || Lapses(log, index)) {
      const int64_t term = index.sequence + 1;
      FolderIndex claim{term, term, holder, length.count(), UnixMillis(), index.files};
      if (std::optional<std::vector<std::string>> garbage = log.Append(claim)) {
        log.RequireExclusiveWrites(claim);
        std::ranges::move(log.Orphans(claim), std::back_inserter(*garbage));
        return std::make_unique<Lease>(log, std::move(claim), *garbage);
      }
    }
    const int64_t before = index.sequence;
    index = log.Latest();
    if (is_foreign(index) || index.sequence == before) return nullptr;
  }
}

Lease::Lease(IndexLog log, FolderIndex taken, const std::vector<std::string>& garbage)
    : log_(std::move(log)),
      term_(taken.term),
      index_(std::move(taken)),
      garbage_(garbage.begin(), garbage.end()),
      renewal_due_(Clock::now() + std::chrono::milliseconds(index_.lease_ms) / kRenewalsPerLease),
      keeper_([this](const std::stop_token& stop) { Keep(stop); }) {}

void Lease::Release(BlobsByPath files, const std::vector<std::string>& dropped) {
  keeper_.request_stop();
  keeper_.join();
  if (failure_) return;
  try {
    index_.holder.clear();
    index_.files = std::move(files);
    if (!AppendNext()) return;
    garbage_.insert(dropped.begin(), dropped.end());
    while (RemoveSomeGarbage()) {
    }
  } catch (const std::exception& failure) {
    LogWarning("the next process will have to wait for the lease: {}", failure.what());
  }
}

BlobsByPath Lease::published() {
  const std::scoped_lock lock(publishing_);
  return index_.files;
}

void Lease::Publish(BlobsByPath files, const std::vector<std::string>& dropped) {
  AsHolder([&] {
    index_.files = std::move(files);
    return AppendNext();
  });
  const std::scoped_lock lock(mutex_);
  garbage_.insert(dropped.begin(), dropped.end());
  changed_.notify_one();
}

void Lease::Confirm() {
  AsHolder([&] { return log_.LatestSequence() == index_.sequence; });
}

void Lease::OnLoss(LossHandler handler) {
  const std::scoped_lock lock(publishing_);
  on_loss_ = std::move(handler);
  if (failure_) on_loss_(failure_);
}

/// `work` says whether this is still the holder.
void Lease::AsHolder(const std::function<bool()>& work) {
  const std::scoped_lock lock(publishing_);
  if (failure_) std::rethrow_exception(failure_);
  try {
    if (work()) return;
    throw RunError(
        fmt::format("another process has taken over the checkpoint folder {}, since this one was paused or cut off "
                    "for longer than its lease; that process goes on with the job",
                    log_.folder()));
  } catch (...) {
    failure_ = std::current_exception();
    if (on_loss_) on_loss_(failure_);
    throw;
  }
}

bool Lease::AppendNext() {
  const Clock::time_point start = Clock::now();
  ++index_.sequence;
  index_.time_ms = UnixMillis();
  const std::optional<std::vector<std::string>> outdated = log_.Append(index_);
  if (!outdated) return false;
  const std::scoped_lock lock(mutex_);
  garbage_.insert(outdated->begin(), outdated->end());
  renewal_due_ = start + std::chrono::milliseconds(index_.lease_ms) / kRenewalsPerLease;
  return true;
}

void Lease::Keep(const std::stop_token& stop) {
  while (true) {
    std::unique_lock lock(mutex_);
    changed_.wait_until(lock, stop, Clock::time_point(renewal_due_), [&] { return !garbage_.empty(); });
    if (stop.stop_requested()) return;
    const bool is_due = Clock::now() >= renewal_due_;
    lock.unlock();
    try {
      if (is_due) AsHolder([&] { return AppendNext(); });
    } catch (const std::exception&) {
      return;  // The handler has it, and so will the next call.
    }
    RemoveSomeGarbage();
  }
}

/// False if there is none, or it cannot be removed. The next holder finds what stays.
bool Lease::RemoveSomeGarbage() {
  std::unique_lock lock(mutex_);
  if (garbage_.empty()) return false;
  const std::string path = std::move(garbage_.extract(garbage_.begin()).value());
  lock.unlock();
  try {
    log_.store()->Remove(path);
    return true;
  } catch (const RunError& failure) {
    if (!std::exchange(warned_of_garbage_, true)) LogWarning("old checkpoint files remain: {}", failure.what());
    return false;
  }
}

}  // namespace etl::checkpoint

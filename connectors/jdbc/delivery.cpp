#include "connectors/jdbc/delivery.h"

#include <fmt/core.h>

#include <algorithm>
#include <random>

#include "engine/log.h"
#include "engine/run_error.h"

namespace etl::jdbc {
namespace {

/// Nothing at first, since an idle connection may just have been closed. Then it doubles, with some chance in it so
/// that the parties to a deadlock do not meet again.
std::chrono::milliseconds Backoff(int retry) {
  if (retry == 0) return {};
  const unsigned longest = std::min(5000U, 50U << std::min(retry, 10));
  return std::chrono::milliseconds(longest / 2 + std::random_device()() % (longest / 2));
}

}  // namespace

int64_t Courier::Deliver(const EncodedRows& rows) {
  rejected_.clear();
  commit_in_doubt_ = false;
  try {
    DeliverWithRetries(rows);
    return static_cast<int64_t>(rows.size()) - std::ranges::count(rejected_, true);
  } catch (...) {
    connection_.reset();
    throw;
  }
}

void Courier::DeliverWithRetries(const EncodedRows& rows) {
  Deadline give_up = kNever;
  for (int retry = 0;; ++retry) {
    try {
      Transact(rows);
      if (retry > 0) LogInfo("{}: the batch is stored", destination_.name);
      return;
    } catch (const DatabaseError& error) {
      connection_.reset();
      if (error.fault() != Fault::kPassing) throw RunError(fmt::format("{}: {}", destination_.name, error.what()));
      if (retry == 0) give_up = Clock::now() + destination_.retry_timeout;
      if (retry >= destination_.retries && Clock::now() >= give_up) {
        throw RunError(fmt::format("{}: {}; gave up after {} retries (see retry_timeout_sec)", destination_.name,
                                   error.what(), retry));
      }
      PauseUnlessFailed({});
      LogWarning("{}: {}; retrying a batch of {} rows", destination_.name, error.what(), rows.size());
    }
    PauseUnlessFailed(Backoff(retry));
  }
}

void Courier::Transact(const EncodedRows& rows) {
  if (!connection_) connection_ = destination_.connect();
  connection_->Begin();
  if (rejected_.empty()) {
    try {
      SendAll(rows, 0, rows.size());
    } catch (const DatabaseError& error) {
      if (error.fault() != Fault::kRow) throw;
      rejected_.resize(rows.size());
      Undo("ROLLBACK", error);
      connection_->Begin();
    }
  }
  if (!rejected_.empty()) SendAroundBadRows(rows);
  PauseUnlessFailed({});
  commit_in_doubt_ = true;
  connection_->Execute("COMMIT");
}

void Courier::SendAll(const EncodedRows& rows, size_t begin, size_t end) {
  while (begin < end) {
    PauseUnlessFailed({});
    begin = connection_->Send(rows, begin, end);
  }
}

/// Sends runs of rows, each under a savepoint. A run that is refused is halved, down to the one bad row, and after a
/// run that is accepted the next is twice as long. So each row meets the table as all rows before it left it.
void Courier::SendAroundBadRows(const EncodedRows& rows) {
  size_t run = std::max<size_t>(rows.size() / 2, 1);
  for (size_t begin = 0; begin < rows.size();) {
    if (rejected_[begin]) {
      ++begin;
      continue;
    }
    size_t end = begin + 1;
    while (end < std::min(begin + run, rows.size()) && !rejected_[end]) ++end;
    connection_->Execute("SAVEPOINT etl_run");
    try {
      SendAll(rows, begin, end);
      begin = end;
      run = std::min(2 * run, rows.size());
    } catch (const DatabaseError& error) {
      if (error.fault() != Fault::kRow) throw;
      Undo("ROLLBACK TO SAVEPOINT etl_run", error);
      if (end - begin == 1) {
        rejected_[begin] = true;
        context_.Reject(
            rows.origins[begin],
            fmt::format("{}: {}{}", destination_.name, error.what(),
                        commit_in_doubt_ ? "; an earlier commit whose answer was lost may have stored it" : ""));
      }
      run = std::max<size_t>((end - begin) / 2, 1);
    }
    connection_->Execute("RELEASE SAVEPOINT etl_run");
  }
}

/// A trigger may have ended the transaction. The rollback's error would then hide the cause.
void Courier::Undo(const std::string& rollback, const DatabaseError& refusal) {
  try {
    connection_->Execute(rollback);
  } catch (const DatabaseError& error) {
    if (error.fault() == Fault::kPassing) throw;
    throw DatabaseError(Fault::kLasting, refusal.what());
  }
}

void Courier::PauseUnlessFailed(Clock::duration duration) {
  if (!context_.Pause(duration))
    throw RunError(fmt::format("{}: a batch was dropped, since the job has failed", destination_.name));
}

}  // namespace etl::jdbc

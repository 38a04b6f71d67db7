#pragma once

#include <condition_variable>
#include <cstddef>
#include <memory>
#include <mutex>
#include <stop_token>
#include <string>

#include "engine/exactly_once/target.h"
#include "engine/plugin/sharing.h"
#include "engine/plugin/sink.h"

namespace etl {

/// One connection to a target that stores offsets in the transaction of its rows. It connects when it is first used,
/// and destroying it aborts what is open. A call that throws is the last.
class SharedSession : public OffsetStore {
 public:
  /// As in Session, but begins a transaction if none is open. Commit ends it.
  virtual void Send(const EncodedRows& rows, RowErrors& refused) = 0;
  virtual void Flush() = 0;
};

/// Makes a sink exactly once without a spool: an epoch that is not committed is read again, by whoever then has its
/// splits. So nothing is retried here, and any failure ends the run.
class SharedTransactions final : public OffsetStore {
 public:
  /// `name` is for messages, and so free of secrets.
  SharedTransactions(std::string name, std::unique_ptr<SharedSession> session, const SinkRun& run);

  /// The sink's only writer. It waits with the rows of an epoch until the one before is committed.
  std::unique_ptr<SinkWriter> CreateWriter(std::unique_ptr<BatchEncoder> encoder, RowContext& context);

  bool HasBegun(const Share& share) override;
  Offsets Claim(const Share& share) override;
  void Commit(const Offsets& offsets) override;

 private:
  class Writer;

  /// Waits until the last epoch is committed. The session is the caller's for as long as it has the lock.
  std::unique_lock<std::mutex> AwaitTurn();

  const std::string name_;
  const std::unique_ptr<SharedSession> session_;
  const size_t parcel_bytes_;
  const std::stop_token failed_;

  std::mutex mutex_;
  std::condition_variable_any committed_;
  bool awaits_commit_ = false;  // Guarded by mutex_.
};

}  // namespace etl

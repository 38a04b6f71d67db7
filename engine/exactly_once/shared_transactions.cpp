#include "engine/exactly_once/shared_transactions.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "engine/crash_point.h"

namespace etl {
namespace {

constexpr size_t kLargestSendBytes = size_t{1} << 20;

/// Puts the sink's name before a failure, and keeps its kind.
template <class Call>
auto Naming(const std::string& name, const Call& call) {
  try {
    return call();
  } catch (const ShareLost&) {
    throw;
  } catch (const PassingError& error) {
    throw PassingError(fmt::format("{}: {}", name, error.what()));
  } catch (const RunError& error) {
    throw RunError(fmt::format("{}: {}", name, error.what()));
  }
}

}  // namespace

class SharedTransactions::Writer final : public SinkWriter {
 public:
  Writer(SharedTransactions& owner, std::unique_ptr<BatchEncoder> encoder, RowContext& context)
      : owner_(owner), encoder_(std::move(encoder)), context_(context) {}

  void Write(const Batch& batch) override {
    RowErrors refused;
    encoder_->Encode(batch, rows_, refused);
    for (const RowErrors::Error& error : refused.errors()) context_.Reject(batch.origin(error.row), error.cause);
    if (rows_.MemoryUsed() >= owner_.parcel_bytes_) SendParcel();
  }

  Prepared Prepare(Epoch /*epoch*/) override {
    if (rows_.size() > 0) SendParcel();
    const std::unique_lock turn = owner_.AwaitTurn();
    if (accepted_ > 0) Naming(owner_.name_, [&] { owner_.session_->Flush(); });
    owner_.awaits_commit_ = true;
    return {.rows = std::exchange(accepted_, 0)};
  }

 private:
  void SendParcel() {
    RowErrors refused;
    const std::unique_lock turn = owner_.AwaitTurn();
    Naming(owner_.name_, [&] { owner_.session_->Send(rows_, refused); });
    Pass(CrashPoint::kRowsSent);
    for (const RowErrors::Error& error : refused.errors()) {
      context_.Reject(rows_.origins[error.row], fmt::format("{}: {}", owner_.name_, error.cause));
    }
    accepted_ += static_cast<int64_t>(rows_.size() - refused.errors().size());
    rows_.Clear();
  }

  SharedTransactions& owner_;
  const std::unique_ptr<BatchEncoder> encoder_;
  RowContext& context_;
  EncodedRows rows_;
  int64_t accepted_ = 0;  // In the open epoch.
};

SharedTransactions::SharedTransactions(std::string name, std::unique_ptr<SharedSession> session, const SinkRun& run)
    : name_(std::move(name)),
      session_(std::move(session)),
      parcel_bytes_(std::min(kLargestSendBytes, run.buffer_bytes / 2)),
      failed_(run.failed) {}

std::unique_ptr<SinkWriter> SharedTransactions::CreateWriter(std::unique_ptr<BatchEncoder> encoder,
                                                             RowContext& context) {
  return std::make_unique<Writer>(*this, std::move(encoder), context);
}

bool SharedTransactions::HasBegun(const Share& share) {
  const std::unique_lock turn = AwaitTurn();
  return Naming(name_, [&] { return session_->HasBegun(share); });
}

Offsets SharedTransactions::Claim(const Share& share) {
  const std::unique_lock turn = AwaitTurn();
  return Naming(name_, [&] { return session_->Claim(share); });
}

void SharedTransactions::Commit(const Offsets& offsets) {
  const std::scoped_lock lock(mutex_);
  if (!offsets.empty()) {  // Every row has moved an offset.
    Naming(name_, [&] { session_->Commit(offsets); });
    Pass(CrashPoint::kWriterCommitted);
  }
  awaits_commit_ = false;
  committed_.notify_all();
}

std::unique_lock<std::mutex> SharedTransactions::AwaitTurn() {
  std::unique_lock lock(mutex_);
  committed_.wait(lock, failed_, [&] { return !awaits_commit_; });
  if (failed_.stop_requested()) throw RunError(name_ + ": gave up, since the job has failed");
  return lock;
}

}  // namespace etl

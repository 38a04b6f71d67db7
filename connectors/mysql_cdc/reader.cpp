#include "connectors/mysql_cdc/reader.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <utility>

#include "connectors/mysql_cdc/capture.h"
#include "engine/log.h"
#include "engine/plugin/retry.h"
#include "engine/run_error.h"

namespace etl::cdc {
namespace {

constexpr std::chrono::seconds kLagInterval(5);

class ChangeReader final : public SourceReader {
 public:
  ChangeReader(const Setup& setup, Positions start, bool outdated, Gauge& gauge, RowContext& context)
      : setup_(setup),
        gauge_(gauge),
        context_(context),
        positions_(std::move(start)),
        ending_(outdated ? Capture::Ending::kTablesChanged : Capture::Ending::kNone) {}

  std::optional<Batch> Read(Deadline deadline) override {
    if (ready_.empty() && ending_ != Capture::Ending::kNone) return std::nullopt;
    if (ready_.empty() && !Advance())
      doorbell_.Wait(std::min({deadline, capture_ ? capture_->due() : kNever, next_try_}));
    if (ready_.empty()) return Batch();
    Batch batch = std::move(ready_.front());
    ready_.pop_front();
    context_.CountRead(std::ssize(batch));
    return batch;
  }

  void LimitBatch(size_t rows) override { batch_rows_ = rows; }
  void Wake() override { doorbell_.Ring(); }
  bool AtPosition() const override { return ready_.empty(); }
  bool NeedsNewPlan() const override { return ending_ == Capture::Ending::kTablesChanged; }
  Positions Snapshot() override { return positions_; }

 private:
  /// Says whether there is news. What a lost capture had not made a parcel of, the next one reads again.
  bool Advance() {
    if (!capture_ && Clock::now() < next_try_) return false;
    try {
      if (!capture_) capture_.emplace(setup_, positions_, cut_, doorbell_);
      if (Clock::now() >= next_try_) {
        const std::optional<int64_t> lag = capture_->MeasureLag();
        gauge_.left = lag && !capture_->is_in_snapshot() ? *lag : Gauge::kUnknown;
        next_try_ = Clock::now() + kLagInterval;
      }
      const int64_t bytes = capture_->bytes_read();
      std::optional<Parcel> parcel = capture_->Poll(batch_rows_);
      gauge_.done += capture_->bytes_read() - bytes;
      if (!parcel) return false;
      Accept(*std::move(parcel));
    } catch (const jdbc::DatabaseError& error) {
      Reconnect(error);
    } catch (const Impasse& impasse) {
      StopBefore(impasse);
    }
    return true;
  }

  void Accept(Parcel parcel) {
    // The binlog moves on even if a chunk fails again and again.
    if (!capture_->is_in_snapshot() || parcel.positions.size() > 1) retries_.reset();
    ending_ = capture_->ending();
    if (ending_ != Capture::Ending::kNone) capture_.reset();
    has_sent_rows_ |= !parcel.batches.empty() || !parcel.bad_rows.empty();
    context_.CountRead(std::ssize(parcel.bad_rows));
    for (Parcel::BadRow& row : parcel.bad_rows) {
      row.origin.record = row.record;
      context_.Reject(row.origin, row.cause);
    }
    ready_ = std::move(parcel.batches);
    for (auto& [split, position] : parcel.positions) positions_[split] = std::move(position);
  }

  void Reconnect(const jdbc::DatabaseError& error) {
    const std::string message =
        fmt::format("cannot capture changes from {}: {}", setup_.endpoint.Describe(), error.what());
    const bool is_first = !retries_;
    if (is_first) retries_.emplace(std::chrono::seconds(setup_.options.retry_timeout_sec), setup_.options.max_retries);
    if (error.fault() != jdbc::Fault::kPassing || retries_->exhausted()) error.Escalate(message);
    if (is_first) LogWarning("{}; trying again", message);
    capture_.reset();
    next_try_ = Clock::now() + retries_->Next();
  }

  /// The job fails only once all rows before that transaction are committed: it ends, and its next run comes here
  /// first.
  void StopBefore(const Impasse& impasse) {
    capture_.reset();
    next_try_ = Deadline();
    if (impasse.unsent_before && impasse.unsent_before != cut_) {
      cut_ = impasse.unsent_before;
    } else if (has_sent_rows_) {
      ending_ = Capture::Ending::kTablesChanged;
    } else {
      throw RunError(impasse.what());
    }
  }

  const Setup& setup_;
  Gauge& gauge_;
  RowContext& context_;
  Doorbell doorbell_;
  std::optional<Capture> capture_;
  Deadline next_try_;  // To connect, or else to measure the lag.
  std::optional<Retries> retries_;
  std::optional<Coordinates> cut_;
  size_t batch_rows_ = SIZE_MAX;
  bool has_sent_rows_ = false;

  std::deque<Batch> ready_;
  Positions positions_;  // After those batches.
  Capture::Ending ending_;
};

class EmptyReader final : public SourceReader {
 public:
  std::optional<Batch> Read(Deadline /*deadline*/) override { return std::nullopt; }
  std::optional<std::vector<OpenSplit>> OpenSplits() override { return std::vector<OpenSplit>(); }
  Positions Snapshot() override { return {}; }
};

}  // namespace

std::unique_ptr<SourceReader> CreateChangeReader(const Setup& setup, Positions start, bool outdated, Gauge& gauge,
                                                 RowContext& context) {
  return std::make_unique<ChangeReader>(setup, std::move(start), outdated, gauge, context);
}

std::unique_ptr<SourceReader> CreateEmptyReader() { return std::make_unique<EmptyReader>(); }

}  // namespace etl::cdc

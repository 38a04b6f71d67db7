#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/data/batch.h"
#include "engine/data/event_time.h"
#include "engine/state/tables.h"

namespace etl {

/// Rows that reach an operator. Those of one sender come in its order.
struct Arrival {
  size_t port = 0;
  const Batch& rows;                     // Not empty.
  bool combined = false;                 // They are what a Combiner made.
  int64_t watermark = kBeginningOfTime;  // The last that the operator was told.
  int64_t others = kEndOfTime;           // The lowest watermark of all other senders that are not idle.

  /// The watermark that the row is judged against, which rows before it in the same batch may have raised. The operator
  /// may Advance itself to it.
  int64_t WatermarkBefore(size_t row) const {
    return std::max(watermark, std::min(others, rows.origin(row).watermark_ms));
  }
};

/// What one worker of an operator may ask of the running job, from its own thread.
class OperatorContext {
 public:
  virtual ~OperatorContext() = default;

  virtual state::Tables& state() = 0;

  /// Passes new rows on, about kBatchRows at most, and blocks while the steps after it are slow. With no `kinds` all
  /// are inserts. A -U and its +U go in one call, side by side.
  virtual void Emit(std::vector<ColumnPtr> columns, size_t rows, std::vector<RowKind> kinds) = 0;
  /// Passes on rows of the current arrival, which so keep their origins.
  virtual void Forward(const Batch& rows) = 0;

  /// As RowContext::Reject.
  virtual void Reject(const Origin& origin, std::string_view cause) = 0;
  /// A row came after all of its windows had closed. A combined one stands for several.
  virtual void DropLate(const Origin& origin, int64_t time_ms, int64_t watermark, int64_t rows) = 0;
};

/// One worker of an operator, which gets all rows of some keys. Between calls, all that it must remember is in the
/// context's state, so it needs no code to save or restore. Any call may throw RunError.
class OperatorWorker {
 public:
  virtual ~OperatorWorker() = default;

  virtual void Process(const Arrival& arrival) = 0;

  /// Time has come that far. A restored worker is first told the watermark of its checkpoint; then each call has a
  /// higher one. kEndOfTime follows the last row, and in a batch job is the only one. It comes again in a run that
  /// resumes after that, so what is emitted for it must leave the state.
  virtual void Advance(int64_t /*watermark*/) {}

  /// A checkpoint is about to be taken. What is emitted now still belongs to it.
  virtual void OnCheckpoint() {}

  /// The lowest watermark at which it has something to emit. Only asked of an operator that goes by the clock.
  virtual std::optional<int64_t> NextTimer() { return std::nullopt; }

  /// The last millisecond of the latest window that it has closed in this run. A streaming job whose input has ended
  /// resumes from there, and not from kEndOfTime.
  virtual int64_t closed_until() const { return kBeginningOfTime; }
};

/// Shrinks batches on the sender's thread, before the exchange. It keeps no row from one call to the next.
class Combiner {
 public:
  virtual ~Combiner() = default;

  /// Rows in a form of the operator's own, whose first columns are the key; or nothing, to send the batch as it is.
  virtual std::optional<Batch> Combine(const Batch& rows) = 0;
};

struct OperatorTraits {
  std::string summary;  // For `explain`: "count(*) by city, in tumbling windows of 1 minute".
  /// All that gives its state a meaning, with the version of its layout. Saved state is refused under another.
  std::string signature;
  TablePtr output;
  bool yields_changes = false;
  /// For each port, the columns whose encoded key picks a row's key group. With none, one worker gets all rows.
  std::vector<std::vector<size_t>> keys;
  /// What its state grows with for as long as the job runs, as "each distinct city"; empty if time frees it.
  std::string grows_with;
  std::optional<int64_t> ttl_ms;
  int64_t watermark_lag_ms = 0;  // How far the watermark that it passes on stays behind.
  /// Its watermark is the machine's clock, and a row's time is the millisecond after Arrival::watermark.
  bool goes_by_clock = false;
  bool can_drop_late = false;
  /// A checkpoint holds nothing of it, so a run may resume with another such operator, or without it.
  bool transient = false;
};

/// A step that keeps state by key, behind an exchange and on threads of its own.
class Operator {
 public:
  virtual ~Operator() = default;

  virtual const OperatorTraits& traits() const = 0;
  /// The context outlives the worker, and the operator both.
  virtual std::unique_ptr<OperatorWorker> CreateWorker(OperatorContext& context) const = 0;
  /// Null if it has none. The runtime may also do without.
  virtual std::unique_ptr<Combiner> CreateCombiner() const { return nullptr; }
};

}  // namespace etl

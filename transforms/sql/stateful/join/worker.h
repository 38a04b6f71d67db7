#pragma once

// Each side of a join is a sorted table with one entry for each distinct row. The entry's key is a head, which holds
// the join key and perhaps a time, and then the row. So a row's candidates are one range of the other side's table.

#include <absl/container/flat_hash_map.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/state/codec.h"
#include "transforms/sql/stateful/join.h"
#include "transforms/sql/stateful/join/condition.h"
#include "transforms/sql/stateful/join/pairs.h"
#include "transforms/sql/stateful/stored_rows.h"

namespace etl::sql::joins {

/// A row with its entry.
struct KeptRow {
  static KeptRow Parse(state::Key key, std::string_view value);

  std::string_view head() const { return key.bytes.substr(0, head_size); }
  std::string_view row() const { return key.bytes.substr(head_size); }

  state::Key key;
  size_t head_size = 0;
  int64_t copies = 0;
  int64_t matches = 0;  // Only of an outer side. Each kind of worker says what it counts.
};

/// What all joins share: keeping rows, finding their pairs, and putting out the result.
class JoinWorker : public OperatorWorker {
 protected:
  JoinWorker(const JoinSpec& spec, const Table& output, OperatorContext& context);

  /// Where the head of a row has its time.
  enum class TimePlace { kNowhere, kBeforeKey, kAfterKey };

  struct Prober : KeptRow {
    int64_t time = 0;
    bool matchable = true;  // Neither its key nor its time is null.
    bool retracts = false;
  };

  /// Makes `probers_` of the rows, and `port_` theirs.
  void Encode(const Arrival& arrival, TimePlace time_place);

  /// Queues the pairs of one of `probers_` with a range of the other side. In time that leads to one call of OnBegin,
  /// one of OnMatch for each pair that meets the condition, and one of OnEnd, with rows in the order of their probes.
  void Probe(size_t prober, SortedRange range);
  /// Likewise, for a row that matches nothing.
  void ProbeNothing(size_t prober);
  /// Makes the calls for all that is queued. They may change the other side's counts of matches, but not its rows.
  void Settle();

  virtual void OnBegin(const Prober& /*prober*/) {}
  /// `other` is as it was when it was queued.
  virtual void OnMatch(const Prober& prober, const KeptRow& other) = 0;
  virtual void OnEnd(const Prober& prober) = 0;

  /// The present entry of a row, which has no copies if there is none.
  KeptRow Load(size_t port, const KeptRow& row);
  /// Erases the entry if it has no copies.
  void Save(size_t port, const KeptRow& row);

  // These two are for the calls that Settle makes, and emit the rows that such a call is about.
  /// Does nothing in a mark join.
  void EmitPair(RowKind kind, int64_t copies);
  /// The row of an outer side by itself: with its mark, or else padded unless it has matched.
  void EmitAlone(RowKind kind, size_t port, bool matched, int64_t copies);

  /// As EmitAlone, for a row that leaves the state. The caller flushes `released_` before it returns to the engine.
  void EmitReleased(size_t port, const KeptRow& row, bool matched, int64_t copies);

  bool outer(size_t port) const { return IsOuter(spec_.kind, port); }
  bool marks() const { return spec_.kind == JoinKind::kMark; }
  size_t other_port() const { return 1 - port_; }
  state::SortedMap& side(size_t port) { return *sides_[port]; }

  static constexpr state::TableId kFirstFreeTable = 2;

  const JoinSpec& spec_;
  OperatorContext& context_;
  StoredRowOutput released_;
  std::vector<Prober> probers_;
  size_t port_ = kLeftPort;
  const Batch* arrived_ = nullptr;  // The rows of `probers_`, or null if those come from the state.

 private:
  /// A row of the other side that some queued prober may match.
  struct Candidate {
    size_t offset = 0;  // Of its key in `candidate_bytes_`.
    size_t size = 0;
    KeptRow row;
  };

  /// A pair; or without a candidate, the end of a prober's pairs.
  struct Queued {
    RowIndex prober = 0;
    RowIndex candidate = kNullRow;
  };

  bool IsQueueFull() const;
  void QueuePairs(size_t prober, Range candidates);
  /// Adds candidates until the queue is full, and then returns the key of the next.
  std::optional<std::string> FindCandidates(SortedRange range);
  /// The values of the probers or the candidates, whichever are of that side. Decoded once for each Settle.
  const std::vector<ColumnPtr>& ColumnsOf(size_t port);
  /// Of both sides. Those outside `use` hold nulls.
  std::vector<ColumnPtr> GatherPairs(const Pairs& pairs, const FieldUse& use);
  std::vector<bool> TestQueued(RowErrors& errors);
  /// Rejects the row that has arrived, once; or else the pair itself.
  void Report(std::string_view cause);
  void Emit(RowKind kind, Queued rows, bool mark, int64_t copies);
  void FlushPairs();

  std::array<state::SortedMap*, 2> sides_;
  std::array<size_t, 2> widths_;
  std::optional<Condition> condition_;
  FieldUse condition_use_;
  state::ByteRows keys_;
  state::ByteRows rows_;
  state::ByteRows entry_keys_;
  std::string value_;

  // Of the next Settle.
  std::vector<Queued> queue_;
  std::vector<Candidate> candidates_;
  std::string candidate_bytes_;
  absl::flat_hash_map<std::string_view, Range> scanned_;  // The candidates of each prefix that was read whole.
  std::array<std::optional<std::vector<ColumnPtr>>, 2> columns_;

  Queued settling_;
  bool begun_ = false;     // OnBegin has been called for the prober whose pairs are being settled.
  bool reported_ = false;  // And one of them has failed.

  // The rows that Settle has yet to pass on.
  Pairs emitted_;
  ColumnBuilder emitted_marks_{TypeId::kBoolean};
  std::vector<RowKind> emitted_kinds_;
  size_t emitted_bytes_ = 0;
};

/// A streaming join whose rows are kept until they are retracted or expire.
std::unique_ptr<OperatorWorker> MakeRegularWorker(const JoinSpec& spec, const Table& output, OperatorContext& context);
/// An interval join, or a batch job's join of inserts, whose interval has no bounds.
std::unique_ptr<OperatorWorker> MakeIntervalWorker(const JoinSpec& spec, const Table& output, OperatorContext& context);
/// A window join, or a batch job's join of changes, whose one window closes at the end.
std::unique_ptr<OperatorWorker> MakeWindowWorker(const JoinSpec& spec, const Table& output, OperatorContext& context);

}  // namespace etl::sql::joins

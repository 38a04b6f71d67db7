#include "transforms/sql/stateful/join/worker.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "engine/formats/json_encoder.h"

namespace etl::sql::joins {
namespace {

/// Stands for the origin of a pair of which both rows come from the state.
class KeptPairs final : public Split {
 public:
  std::string Name() const override { return "join"; }
  std::string Describe(int64_t /*position*/) const override { return "a pair of rows that the join had kept"; }
};

}  // namespace

KeptRow KeptRow::Parse(state::Key key, std::string_view value) {
  KeptRow row{.key = key};
  row.head_size = static_cast<size_t>(state::TakeSortable(value));
  row.copies = value.empty() ? 1 : state::TakeSortable(value);
  row.matches = value.empty() ? 0 : state::TakeSortable(value);
  return row;
}

JoinWorker::JoinWorker(const JoinSpec& spec, const Table& output, OperatorContext& context)
    : spec_(spec),
      context_(context),
      released_(context, output),
      sides_{&context.state().Sorted(kLeftPort), &context.state().Sorted(kRightPort)},
      widths_{spec.sides[kLeftPort].input.table->columns.size(), spec.sides[kRightPort].input.table->columns.size()} {
  if (!spec.condition) return;
  std::vector<Field> fields;
  for (const JoinSide& one : spec.sides) {
    fields.insert(fields.end(), one.input.table->columns.begin(), one.input.table->columns.end());
  }
  condition_use_ = condition_.emplace(*spec.condition, std::move(fields)).InputUse();
}

void JoinWorker::Encode(const Arrival& arrival, TimePlace time_place) {
  const Batch& batch = arrival.rows;
  port_ = arrival.port;
  arrived_ = &batch;
  const JoinSide& own = spec_.sides[port_];
  const std::vector<ColumnPtr> key_columns = state::PickColumns(batch.columns(), own.keys);
  state::EncodeKeys(key_columns, batch.size(), keys_);
  // Where only the key is ever read, all its rows are one entry.
  const bool keeps_values = !marks() || port_ == kLeftPort || condition_.has_value();
  if (keeps_values) state::EncodeRows(batch.columns(), batch.size(), rows_);

  probers_.assign(batch.size(), Prober());
  std::string& bytes = entry_keys_.bytes;
  bytes.clear();
  entry_keys_.offsets.assign(1, 0);
  for (size_t row = 0; row < batch.size(); ++row) {
    Prober& prober = probers_[row];
    prober.copies = 1;
    prober.retracts = TakesRowAway(batch.kind(row));
    prober.matchable = std::ranges::none_of(key_columns, [row](const ColumnPtr& key) { return key->IsNull(row); });
    prober.key.group = state::GroupOf(keys_[row]);
    if (time_place != TimePlace::kNowhere) {
      const std::optional<int64_t> time = EventTimeAt(batch.column(own.time_column), row);
      prober.time = time.value_or(kEndOfTime);
      prober.matchable = prober.matchable && time.has_value();
    }
    if (time_place == TimePlace::kBeforeKey) state::AppendSortable(bytes, prober.time);
    bytes += keys_[row];
    if (!prober.matchable) bytes += static_cast<char>(port_);  // No head of the other side is the same.
    if (time_place == TimePlace::kAfterKey) state::AppendSortable(bytes, prober.time);
    prober.head_size = bytes.size() - entry_keys_.offsets.back();
    if (keeps_values) bytes += rows_[row];
    entry_keys_.offsets.push_back(bytes.size());
  }
  for (size_t row = 0; row < batch.size(); ++row) probers_[row].key.bytes = entry_keys_[row];
}

void JoinWorker::Probe(size_t prober, SortedRange range) {
  if (IsQueueFull()) Settle();
  bool whole = range.from.empty() && range.until.empty();
  if (const auto known = whole ? scanned_.find(range.prefix) : scanned_.end(); known != scanned_.end()) {
    QueuePairs(prober, known->second);
    return ProbeNothing(prober);
  }
  std::string resume;
  for (;;) {
    const auto first = static_cast<RowIndex>(candidates_.size());
    std::optional<std::string> next = FindCandidates(range);
    const Range found{first, static_cast<RowIndex>(candidates_.size())};
    QueuePairs(prober, found);
    if (!next) {
      if (whole) scanned_.emplace(range.prefix, found);
      return ProbeNothing(prober);
    }
    Settle();
    range.from = resume = std::move(*next);
    whole = false;
  }
}

void JoinWorker::ProbeNothing(size_t prober) { queue_.push_back({.prober = static_cast<RowIndex>(prober)}); }

bool JoinWorker::IsQueueFull() const {
  return std::max(queue_.size(), candidates_.size()) >= 2 * kBatchRows || candidate_bytes_.size() >= kBatchBytes;
}

void JoinWorker::QueuePairs(size_t prober, Range candidates) {
  for (RowIndex candidate = candidates.begin; candidate < candidates.end; ++candidate) {
    queue_.push_back({static_cast<RowIndex>(prober), candidate});
  }
}

std::optional<std::string> JoinWorker::FindCandidates(SortedRange range) {
  std::optional<std::string> next;
  side(other_port()).Scan(range.prefix, range.from, [&](state::Key key, std::string_view value) {
    if (!range.until.empty() && key.bytes >= range.until) return false;
    if (IsQueueFull()) {
      next.emplace(key.bytes);
      return false;
    }
    candidates_.push_back({candidate_bytes_.size(), key.bytes.size(), KeptRow::Parse(key, value)});
    candidate_bytes_ += key.bytes;
    return true;
  });
  return next;
}

const std::vector<ColumnPtr>& JoinWorker::ColumnsOf(size_t port) {
  if (port == port_ && arrived_ != nullptr) return arrived_->columns();
  std::optional<std::vector<ColumnPtr>>& columns = columns_[port];
  if (columns) return *columns;
  std::vector<ColumnBuilder> builders;
  builders.reserve(widths_[port]);
  for (const Field& field : spec_.sides[port].input.table->columns)
    builders.emplace_back(field.type, candidates_.size());
  if (port == port_) {
    for (const Prober& prober : probers_) state::DecodeRow(prober.row(), builders);
  } else {
    for (const Candidate& candidate : candidates_) state::DecodeRow(candidate.row.row(), builders);
  }
  return columns.emplace(FinishAll(builders));
}

std::vector<ColumnPtr> JoinWorker::GatherPairs(const Pairs& pairs, const FieldUse& use) {
  std::vector<ColumnPtr> columns;
  for (const size_t port : {kLeftPort, kRightPort}) {
    for (const ColumnPtr& column : ColumnsOf(port)) {
      const bool unused = use.member(columns.size()).unused();
      columns.push_back(unused ? NullColumn(column->type(), pairs.size()) : pairs.Gather(port, *column));
    }
  }
  return columns;
}

std::vector<bool> JoinWorker::TestQueued(RowErrors& errors) {
  Pairs pairs;
  for (const Queued& queued : queue_) {
    if (queued.candidate != kNullRow) pairs.Add(port_, queued.prober, queued.candidate);
  }
  if (!condition_ || pairs.size() == 0) return {};
  return condition_->Test(GatherPairs(pairs, condition_use_), pairs.size(), errors);
}

void JoinWorker::Settle() {
  if (queue_.empty()) return;
  released_.Flush();
  for (Candidate& candidate : candidates_) {
    candidate.row.key.bytes = std::string_view(candidate_bytes_).substr(candidate.offset, candidate.size);
  }
  RowErrors errors;
  const std::vector<bool> holds = condition_ ? TestQueued(errors) : std::vector<bool>();
  auto error = errors.errors().begin();
  size_t pair = 0;
  for (const Queued& queued : queue_) {
    settling_ = queued;
    const Prober& prober = probers_[queued.prober];
    if (!std::exchange(begun_, true)) OnBegin(prober);
    if (queued.candidate == kNullRow) {
      OnEnd(prober);
      begun_ = reported_ = false;
      continue;
    }
    if (!condition_ || holds[pair]) OnMatch(prober, candidates_[queued.candidate].row);
    if (error != errors.errors().end() && error->row == pair) Report((error++)->cause);
    ++pair;
  }
  FlushPairs();
  queue_.clear();
  candidates_.clear();
  candidate_bytes_.clear();
  scanned_.erase(scanned_.begin(), scanned_.end());  // Unlike clear(), keeps its memory.
  columns_ = {};
}

void JoinWorker::Report(std::string_view cause) {
  // A pair that a retraction meets was reported when it formed.
  if (probers_[settling_.prober].retracts) return;
  const std::string message = "the condition of the join fails for a pair of rows: " + std::string(cause);
  if (arrived_ != nullptr) {
    if (!std::exchange(reported_, true)) context_.Reject(arrived_->origin(settling_.prober), message);
    return;
  }
  Pairs pair;
  pair.Add(port_, settling_.prober, settling_.candidate);
  const Batch rows(condition_->table(), GatherPairs(pair, FieldUse::Whole()), Origins::Numbered(nullptr, 0, 1));
  std::vector<size_t> columns(rows.columns().size());
  std::iota(columns.begin(), columns.end(), size_t{0});
  std::string record;
  JsonEncoder(*rows.table(), columns).AppendRow(record, rows, 0);
  static const KeptPairs kept_pairs;
  context_.Reject({.split = &kept_pairs, .record = record}, message);
}

KeptRow JoinWorker::Load(size_t port, const KeptRow& row) {
  const std::optional<std::string_view> value = side(port).Find(row.key.bytes);
  return value ? KeptRow::Parse(row.key, *value) : KeptRow{.key = row.key, .head_size = row.head_size};
}

void JoinWorker::Save(size_t port, const KeptRow& row) {
  if (row.copies == 0) {
    side(port).Erase(row.key);
    return;
  }
  value_.clear();
  state::AppendSortable(value_, static_cast<int64_t>(row.head_size));
  if (row.copies != 1 || row.matches != 0) state::AppendSortable(value_, row.copies);
  if (row.matches != 0) state::AppendSortable(value_, row.matches);
  side(port).Put(row.key, value_);
}

void JoinWorker::EmitPair(RowKind kind, int64_t copies) {
  if (!marks()) Emit(kind, settling_, false, copies);
}

void JoinWorker::EmitAlone(RowKind kind, size_t port, bool matched, int64_t copies) {
  if (matched && !marks()) return;
  Emit(kind, port == port_ ? Queued{settling_.prober, kNullRow} : Queued{kNullRow, settling_.candidate}, matched,
       copies);
}

void JoinWorker::Emit(RowKind kind, Queued rows, bool mark, int64_t copies) {
  const size_t bytes = (rows.prober != kNullRow ? probers_[rows.prober].key.bytes.size() : 0) +
                       (rows.candidate != kNullRow ? candidates_[rows.candidate].size : 0);
  for (int64_t copy = 0; copy < copies; ++copy) {
    emitted_.Add(port_, rows.prober, rows.candidate);
    if (marks()) emitted_marks_.Append(mark);
    emitted_kinds_.push_back(kind);
    emitted_bytes_ += bytes;
    if (emitted_.size() >= kBatchRows || emitted_bytes_ >= kBatchBytes) FlushPairs();
  }
}

void JoinWorker::FlushPairs() {
  const size_t rows = emitted_.size();
  if (rows == 0) return;
  std::vector<ColumnPtr> columns;
  if (marks()) {
    for (const ColumnPtr& column : ColumnsOf(kLeftPort)) columns.push_back(emitted_.Gather(kLeftPort, *column));
    columns.push_back(emitted_marks_.Finish());
  } else {
    columns = GatherPairs(emitted_, FieldUse::Whole());
  }
  emitted_.Clear();
  emitted_bytes_ = 0;
  context_.Emit(std::move(columns), rows, TakeKinds(emitted_kinds_));
}

void JoinWorker::EmitReleased(size_t port, const KeptRow& row, bool matched, int64_t copies) {
  if (matched && !marks()) return;
  const std::array<size_t, 2> firsts = {0, widths_[kLeftPort]};
  for (int64_t copy = 0; copy < copies; ++copy) {
    released_.Decode(row.row(), firsts[port], widths_[port]);
    if (marks()) {
      released_.last_column().Append(matched);
    } else {
      released_.Pad(firsts[1 - port], widths_[1 - port]);
    }
    released_.EndRow(RowKind::kInsert);
  }
}

}  // namespace etl::sql::joins

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "transforms/sql/stateful/join/worker.h"

namespace etl::sql {
namespace joins {
namespace {

/// Whether a row of the other side matches one row of this side at most.
bool UniqueByKeys(const JoinSide& side) {
  const Table& table = *side.input.table;
  const std::vector<std::string> keys = NamesOfColumns(table, side.keys);
  return !table.primary_key.empty() && std::ranges::all_of(table.primary_key, [&](const std::string& name) {
    return std::ranges::find(keys, name) != keys.end();
  });
}

std::vector<std::string> KeyOfResult(const JoinSpec& spec) {
  for (const size_t port : {kLeftPort, kRightPort}) {
    const Table& table = *spec.sides[port].input.table;
    if (IsOuter(spec.kind, 1 - port) || !PrimaryKeyHolds(table, spec.sides[port].keys)) continue;
    const JoinSide& other = spec.sides[1 - port];
    if (spec.kind == JoinKind::kMark || UniqueByKeys(other)) return table.primary_key;
  }
  const auto& [left, right] = spec.sides;
  std::vector<std::string> both = left.input.table->primary_key;
  const std::vector<std::string>& more = right.input.table->primary_key;
  if (spec.kind != JoinKind::kInner || both.empty() || more.empty()) return {};
  if (!PrimaryKeyHolds(*left.input.table, left.keys) && !PrimaryKeyHolds(*right.input.table, right.keys)) return {};
  both.insert(both.end(), more.begin(), more.end());
  return both;
}

TablePtr JoinedTable(const JoinSpec& spec, bool changes) {
  Table table{.id = spec.sides[kLeftPort].input.table->id};
  for (const size_t port : {kLeftPort, kRightPort}) {
    if (port == kRightPort && spec.kind == JoinKind::kMark) {
      table.columns.push_back({.name = "matched", .type = TypeId::kBoolean, .nullable = false});
      break;
    }
    const JoinSide& side = spec.sides[port];
    for (size_t column = 0; column < side.input.table->columns.size(); ++column) {
      Field& field = table.columns.emplace_back(side.input.table->columns[column]);
      field.nullable = field.nullable || IsOuter(spec.kind, 1 - port);
      // The watermark waits for the rows of its micro-batch, so a stream's time holds unless it is padded.
      const bool meets_reference = spec.reference_port == 1 - port && !IsOuter(spec.kind, 1 - port);
      const bool timely = spec.by_window || (spec.interval && column == side.time_column) || meets_reference;
      if (!timely || field.time != TimeRole::kEvent) field.time = TimeRole::kNone;
    }
  }
  if (changes) table.primary_key = KeyOfResult(spec);
  return std::make_shared<const Table>(std::move(table));
}

std::string SummaryOf(const JoinSpec& spec) {
  constexpr std::string_view kKinds[] = {"inner", "left", "right", "full", "mark"};
  std::string text = fmt::format("{} join", kKinds[static_cast<size_t>(spec.kind)]);
  const auto& [left, right] = spec.sides;
  std::vector<std::string> terms;
  terms.reserve(left.keys.size() + spec.condition_texts.size());
  for (size_t i = 0; i < left.keys.size(); ++i) {
    terms.push_back(fmt::format("{} = {}", left.input.table->columns[left.keys[i]].name,
                                right.input.table->columns[right.keys[i]].name));
  }
  terms.insert(terms.end(), spec.condition_texts.begin(), spec.condition_texts.end());
  if (!terms.empty()) text += fmt::format(" on {}", fmt::join(terms, " and "));
  if (spec.interval) {
    text += fmt::format(", with {} from {} ms to {} ms after {}", right.input.table->columns[right.time_column].name,
                        spec.interval->lowest_ms, spec.interval->highest_ms,
                        left.input.table->columns[left.time_column].name);
  }
  if (spec.by_window) text += ", as each window closes";
  return text;
}

class JoinOperator final : public Operator {
 public:
  explicit JoinOperator(JoinSpec spec) : spec_(std::move(spec)) {
    const auto& [left, right] = spec_.sides;
    const bool takes_changes = left.input.changes || right.input.changes;
    if (spec_.by_window || (!spec_.execution.streaming && takes_changes)) {
      make_worker_ = MakeWindowWorker;
    } else if (spec_.interval || !spec_.execution.streaming) {
      make_worker_ = MakeIntervalWorker;
    } else {
      make_worker_ = MakeRegularWorker;
      traits_.yields_changes = takes_changes || spec_.kind != JoinKind::kInner;
      traits_.grows_with = "each row of both sides";
      traits_.ttl_ms = spec_.execution.ttl_ms;
    }
    traits_.summary = SummaryOf(spec_);
    traits_.signature = fmt::format("join 1; {}; {}; {}; {}", spec_.execution.streaming ? "streaming" : "batch",
                                    traits_.summary, StoredLayout(*left.input.table, left.input.changes),
                                    StoredLayout(*right.input.table, right.input.changes));
    traits_.output = JoinedTable(spec_, traits_.yields_changes);
    traits_.keys = {left.keys, right.keys};
    traits_.can_drop_late = spec_.by_window && spec_.execution.streaming;
    if (spec_.interval) {
      // A row is kept while the watermark equals its last matching time, hence the one millisecond more.
      traits_.watermark_lag_ms = std::max({spec_.interval->highest_ms, -spec_.interval->lowest_ms, int64_t{0}}) + 1;
    }
  }

  const OperatorTraits& traits() const override { return traits_; }

  std::unique_ptr<OperatorWorker> CreateWorker(OperatorContext& context) const override {
    return make_worker_(spec_, *traits_.output, context);
  }

 private:
  JoinSpec spec_;
  OperatorTraits traits_;
  decltype(&MakeRegularWorker) make_worker_ = nullptr;
};

}  // namespace
}  // namespace joins

bool IsOuter(JoinKind kind, size_t port) {
  if (kind == JoinKind::kFull) return true;
  return port == joins::kLeftPort ? kind == JoinKind::kLeft || kind == JoinKind::kMark : kind == JoinKind::kRight;
}

std::unique_ptr<Operator> MakeJoin(JoinSpec spec) { return std::make_unique<joins::JoinOperator>(std::move(spec)); }

}  // namespace etl::sql

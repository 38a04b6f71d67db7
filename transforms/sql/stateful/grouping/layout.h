#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "transforms/sql/stateful/accumulators/call.h"

namespace etl::sql::grouping {

/// Raised whenever the meaning of any stored byte changes.
inline constexpr int kLayoutVersion = 1;

// The tables of an operator that groups. A record is what Aggregator::Save writes.
inline constexpr state::TableId kRecordsTable = 0;   // By key, in a table for each slice.
inline constexpr state::TableId kMembersTable = 1;   // By a slice or session, the key, the call and a name.
inline constexpr state::TableId kNumbersTable = 2;   // How far the rows of each key group have been numbered.
inline constexpr state::TableId kFiredTable = 3;     // How far the windows of each key group have fired.
inline constexpr state::TableId kChangedTable = 4;   // What has changed since open windows were last shown.
inline constexpr state::TableId kShownTable = 5;     // The results that were shown of open windows.
inline constexpr state::TableId kSessionsTable = 6;  // By key and end.
inline constexpr state::TableId kTimersTable = 7;    // By a session's last millisecond and key.
inline constexpr state::TableId kRowsTable = 8;      // By key, time and row.
inline constexpr state::TableId kSeenTable = 9;      // By the key, the call and a value that it has seen.

struct Window {
  int64_t start = 0;
  int64_t end = 0;

  friend bool operator==(const Window&, const Window&) = default;
};

/// What all workers of one operator go by.
struct Layout {
  bool HasMembers() const { return std::ranges::any_of(calls, &Call::HasMembers); }
  bool GoesByArrival() const { return std::ranges::any_of(calls, &Call::GoesByArrival); }
  bool GoesByClock() const { return window && input.table->columns[window->time_column].time == TimeRole::kProcessing; }
  bool CanBeLate() const { return window && streaming && !GoesByClock(); }
  bool AddsWindowColumns() const { return window && window->kind != WindowSpec::Kind::kAssigned; }

  Stream input;
  std::vector<size_t> keys;
  std::vector<Call> calls;
  std::optional<WindowSpec> window;
  bool streaming = false;
  bool shows_open_windows = false;
  TablePtr output;
};

inline bool Retracts(RowKind kind) { return kind == RowKind::kUpdateBefore || kind == RowKind::kDelete; }

// The layout outlives each of these.
std::unique_ptr<OperatorWorker> MakeGroupWorker(const Layout& layout, OperatorContext& context);
std::unique_ptr<OperatorWorker> MakeSliceWorker(const Layout& layout, OperatorContext& context);
/// Over inserts.
std::unique_ptr<OperatorWorker> MakeSessionAggregator(const Layout& layout, OperatorContext& context);
/// Over changes, where a retraction may split a session.
std::unique_ptr<OperatorWorker> MakeSessionReplayer(const Layout& layout, OperatorContext& context);
std::unique_ptr<OperatorWorker> MakeSessionRowsWorker(const Layout& layout, OperatorContext& context);
/// Null if the groups of this layout cannot be combined.
std::unique_ptr<Combiner> MakeCombiner(const Layout& layout);

}  // namespace etl::sql::grouping

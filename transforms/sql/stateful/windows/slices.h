#pragma once

#include <absl/functional/function_ref.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "transforms/sql/stateful/grouping/aggregator.h"
#include "transforms/sql/stateful/grouping/grouper.h"

namespace etl::sql::grouping {

/// The windows of a table id that have entries, from `first` to `last`.
std::vector<int64_t> WindowsBetween(state::Tables& tables, state::TableId id, int64_t first, int64_t last);

/// The records of one worker's groups, in a table for each slice of time.
class Slices {
 public:
  using Visitor = absl::FunctionRef<void(state::Key key, Aggregator& aggregator, Slot slot)>;

  Slices(const Layout& layout, state::Tables& tables);

  std::optional<int64_t> First() { return tables_.FirstWindow(kRecordsTable); }
  std::vector<int64_t> In(Window window) {
    return WindowsBetween(tables_, kRecordsTable, window.start + 1, window.end);
  }

  /// Adds the rows that were grouped.
  void Add(const Arrival& arrival, const Grouper& grouper);
  /// Gives each key's total over those slices.
  void Read(std::span<const int64_t> slices, Visitor visit);
  /// The total of one key, as the only slot.
  Aggregator& ReadKey(std::span<const int64_t> slices, state::Key key);
  /// Moves all of a slice into an earlier one.
  void Fold(int64_t slice, int64_t into);
  void Drop(int64_t slice);

 private:
  state::HashMap& TableOf(int64_t slice);
  void ReadMerged(std::span<const int64_t> slices, Visitor visit);

  const Layout& layout_;
  state::Tables& tables_;
  Aggregator aggregator_;
  Aggregator merged_;
  state::HashMap* recent_table_ = nullptr;
  int64_t recent_slice_ = 0;
};

}  // namespace etl::sql::grouping

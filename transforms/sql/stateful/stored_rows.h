#pragma once

// For operators that keep whole rows in their state.

#include <absl/functional/function_ref.h>

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "engine/data/column_builder.h"
#include "engine/plugin/operator.h"

namespace etl::sql {

inline bool TakesRowAway(RowKind kind) { return kind == RowKind::kUpdateBefore || kind == RowKind::kDelete; }

std::vector<ColumnPtr> FinishAll(std::span<ColumnBuilder> builders);

/// Empties the kinds of some rows, and returns them as a batch takes them: none, if all are inserts.
std::vector<RowKind> TakeKinds(std::vector<RowKind>& kinds);

/// Puts rows together from their encoded parts, and emits them in batches of bounded size.
class StoredRowOutput {
 public:
  StoredRowOutput(OperatorContext& context, const Table& table);

  /// Gives values to `count` columns from the `first`.
  void Decode(std::string_view row, size_t first, size_t count);
  void Pad(size_t first, size_t count);
  ColumnBuilder& last_column() { return columns_.back(); }
  /// Every column has been given its value. Never parts a -U from the next row.
  void EndRow(RowKind kind);
  void Flush();

 private:
  OperatorContext& context_;
  std::vector<ColumnBuilder> columns_;
  std::vector<RowKind> kinds_;
  size_t bytes_ = 0;
};

/// The keys that begin with `prefix`, are not below `from`, and are below `until` unless that is empty.
struct SortedRange {
  std::string_view prefix;
  std::string_view from;
  std::string_view until;
};

struct DrainedEntry {
  std::string key;
  state::KeyGroup group = 0;
  std::string value;
};

/// Erases a range, and shows what it held in order, a batch at a time. The visitor may use every table.
void DrainSorted(state::SortedMap& table, SortedRange range,
                 absl::FunctionRef<void(std::span<const DrainedEntry>)> visit);
void EraseSorted(state::SortedMap& table, SortedRange range);

/// As state::AppendSortable.
std::string SortableBytes(int64_t number);

std::vector<std::string> NamesOfColumns(const Table& table, std::span<const size_t> columns);
/// Whether the table has a primary key, and each of those columns is part of it.
bool PrimaryKeyHolds(const Table& table, std::span<const size_t> columns);
/// For a signature: the names and types of the columns, and whether rows change.
std::string StoredLayout(const Table& table, bool changes);

}  // namespace etl::sql

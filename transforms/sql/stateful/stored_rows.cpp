#include "transforms/sql/stateful/stored_rows.h"

#include <algorithm>
#include <utility>

#include "engine/state/codec.h"

namespace etl::sql {

std::vector<ColumnPtr> FinishAll(std::span<ColumnBuilder> builders) {
  std::vector<ColumnPtr> columns;
  columns.reserve(builders.size());
  for (ColumnBuilder& builder : builders) columns.push_back(builder.Finish());
  return columns;
}

std::vector<RowKind> TakeKinds(std::vector<RowKind>& kinds) {
  std::vector<RowKind> taken;
  if (std::ranges::any_of(kinds, [](RowKind kind) { return kind != RowKind::kInsert; })) taken = kinds;
  kinds.clear();
  return taken;
}

StoredRowOutput::StoredRowOutput(OperatorContext& context, const Table& table) : context_(context) {
  columns_.reserve(table.columns.size());
  for (const Field& field : table.columns) columns_.emplace_back(field.type);
}

void StoredRowOutput::Decode(std::string_view row, size_t first, size_t count) {
  state::DecodeRow(row, std::span(columns_).subspan(first, count));
  bytes_ += row.size();
}

void StoredRowOutput::Pad(size_t first, size_t count) {
  for (ColumnBuilder& column : std::span(columns_).subspan(first, count)) column.AppendNull();
}

void StoredRowOutput::EndRow(RowKind kind) {
  kinds_.push_back(kind);
  if (kind != RowKind::kUpdateBefore && (kinds_.size() >= kBatchRows || bytes_ >= kBatchBytes)) Flush();
}

void StoredRowOutput::Flush() {
  const size_t rows = kinds_.size();
  if (rows == 0) return;
  bytes_ = 0;
  context_.Emit(FinishAll(columns_), rows, TakeKinds(kinds_));
}

void DrainSorted(state::SortedMap& table, SortedRange range,
                 absl::FunctionRef<void(std::span<const DrainedEntry>)> visit) {
  std::vector<DrainedEntry> entries;  // Never shrinks, so that its strings keep their memory.
  std::string from(std::max(range.from, range.prefix));
  for (bool more = true; more;) {
    more = false;
    size_t count = 0;
    size_t bytes = 0;
    table.Scan(range.prefix, from, [&](state::Key key, std::string_view value) {
      if (!range.until.empty() && key.bytes >= range.until) return false;
      if (count == entries.size()) entries.emplace_back();
      DrainedEntry& entry = entries[count++];
      entry.key = key.bytes;
      entry.group = key.group;
      entry.value = value;
      bytes += key.bytes.size() + value.size();
      more = count == kBatchRows || bytes >= kBatchBytes;
      return !more;
    });
    if (count == 0) return;
    const std::span<const DrainedEntry> drained(entries.data(), count);
    for (const DrainedEntry& entry : drained) table.Erase({entry.key, entry.group});
    visit(drained);
    if (more) from = drained.back().key;
  }
}

void EraseSorted(state::SortedMap& table, SortedRange range) {
  DrainSorted(table, range, [](std::span<const DrainedEntry>) {});
}

std::string SortableBytes(int64_t number) {
  std::string bytes;
  state::AppendSortable(bytes, number);
  return bytes;
}

std::vector<std::string> NamesOfColumns(const Table& table, std::span<const size_t> columns) {
  std::vector<std::string> names;
  names.reserve(columns.size());
  for (const size_t column : columns) names.push_back(table.columns[column].name);
  return names;
}

bool PrimaryKeyHolds(const Table& table, std::span<const size_t> columns) {
  return !table.primary_key.empty() && std::ranges::all_of(columns, [&](size_t column) {
    return std::ranges::find(table.primary_key, table.columns[column].name) != table.primary_key.end();
  });
}

std::string StoredLayout(const Table& table, bool changes) {
  return (changes ? "changes of " : "inserts of ") + Type::Row(table.columns).ToString();
}

}  // namespace etl::sql

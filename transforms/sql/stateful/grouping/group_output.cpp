#include "transforms/sql/stateful/grouping/group_output.h"

#include <utility>

#include "transforms/sql/stateful/accumulators/members.h"
#include "transforms/sql/stateful/stored_rows.h"

namespace etl::sql::grouping {

GroupOutput::GroupOutput(const Layout& layout, OperatorContext& context)
    : layout_(layout), context_(context), columns_(BuildersOf(*layout.output)) {}

void GroupOutput::Insert(std::string_view key, Window window, Aggregator& aggregator, Slot slot) {
  aggregator.AppendResults(slot, BeginRow(RowKind::kInsert, key, window));
  FlushIfFull();
}

void GroupOutput::Change(std::string_view key, Window window, std::optional<std::string_view> before,
                         std::optional<std::string_view> after) {
  if (before == after) return;
  const auto add = [&](RowKind kind, std::string_view results) {
    state::DecodeRow(results, BeginRow(kind, key, window));
    bytes_ += results.size();
  };
  if (before) add(after ? RowKind::kUpdateBefore : RowKind::kDelete, *before);
  if (after) add(before ? RowKind::kUpdateAfter : RowKind::kInsert, *after);
  FlushIfFull();
}

void GroupOutput::Flush() {
  const size_t rows = kinds_.size();
  if (rows == 0) return;
  context_.Emit(FinishAll(columns_), rows, TakeKinds(kinds_));
  bytes_ = 0;
}

std::span<ColumnBuilder> GroupOutput::BeginRow(RowKind kind, std::string_view key, Window window) {
  const std::span<ColumnBuilder> columns = columns_;
  kinds_.push_back(kind);
  bytes_ += key.size();
  state::DecodeKey(key, columns.first(layout_.keys.size()));
  if (layout_.AddsWindowColumns()) AppendWindow(window, columns.subspan(layout_.keys.size()));
  return columns.last(layout_.calls.size());
}

void GroupOutput::FlushIfFull() {
  if (kinds_.size() + 1 >= kBatchRows || bytes_ >= kBatchBytes) Flush();
}

std::vector<ColumnBuilder> BuildersOf(const Table& table) {
  std::vector<ColumnBuilder> builders;
  builders.reserve(table.columns.size());
  for (const Field& field : table.columns) builders.emplace_back(field.type);
  return builders;
}

void AppendWindow(Window window, std::span<ColumnBuilder> columns) {
  columns[0].Append(FromMillis(window.start));
  columns[1].Append(FromMillis(window.end));
  columns[2].Append(FromMillis(window.end - 1));
}

}  // namespace etl::sql::grouping

#include "engine/output/worker_parts.h"

#include <fmt/core.h>

#include <algorithm>

namespace etl::output {

void KeysAndRows::Encode(const Batch& batch, const std::vector<size_t>& key) {
  state::EncodeKeys(state::PickColumns(batch.columns(), key), batch.size(), keys);
  state::EncodeRows(batch.columns(), batch.size(), rows);
}

int64_t CountIn(std::string_view value) { return state::TakeSortable(value); }

void AddToCount(state::Map& counts, state::Key key, int64_t change, bool may_owe) {
  const auto found = counts.Find(key.bytes);
  const int64_t count = (found ? CountIn(*found) : 0) + change;
  if (count > 0 || (count < 0 && may_owe)) {
    std::string value;
    state::AppendSortable(value, count);
    counts.Put(key, value);
  } else if (found) {
    counts.Erase(key);
  }
}

RowEmitter::RowEmitter(const Table& table, OperatorContext& context) : context_(context) {
  columns_.reserve(table.columns.size());
  for (const Field& field : table.columns) columns_.emplace_back(field.type);
}

void RowEmitter::Add(RowKind kind, std::string_view row) {
  state::DecodeRow(row, columns_);
  kinds_.push_back(kind);
  bytes_ += row.size();
  if (kind != RowKind::kUpdateBefore && (kinds_.size() >= kBatchRows || bytes_ >= kBatchBytes)) Flush();
}

void RowEmitter::Flush() {
  const size_t rows = kinds_.size();
  if (rows == 0) return;
  std::vector<ColumnPtr> columns;
  columns.reserve(columns_.size());
  for (ColumnBuilder& column : columns_) columns.push_back(column.Finish());
  if (std::ranges::all_of(kinds_, [](RowKind kind) { return kind == RowKind::kInsert; })) kinds_.clear();
  bytes_ = 0;
  context_.Emit(std::move(columns), rows, std::exchange(kinds_, {}));
}

std::string KeyText(const Keyed& input) {
  std::string text;
  for (const size_t place : input.key) text.append(text.empty() ? "" : ", ") += input.table->columns[place].name;
  return input.key.empty() ? "row" : text;
}

OperatorTraits TraitsOf(const Keyed& input, std::string_view layout, std::string summary) {
  std::string signature = fmt::format("{} by {} of", layout, KeyText(input));
  for (const Field& field : input.table->columns) signature += fmt::format(" {}:{}", field.name, field.type.ToString());
  return {.summary = std::move(summary),
          .signature = std::move(signature),
          .output = input.table,
          .yields_changes = true,
          .keys = {input.key}};
}

void HoldingWorker::Process(const Arrival& arrival) {
  const Batch& batch = arrival.rows;
  encoded_.Encode(batch, input_.key);
  for (size_t row = 0; row < batch.size(); ++row) {
    state::Key key = encoded_.KeyAt(row);
    if (!has_key()) key.bytes = encoded_.rows[row];
    Hold(batch.kind(row), key, encoded_.rows[row]);
  }
  changed_ = true;
}

void HoldingWorker::Advance(int64_t watermark) {
  if (watermark == kEndOfTime) ReleaseIfChanged();
}

void HoldingWorker::OnCheckpoint() { ReleaseIfChanged(); }

void HoldingWorker::ReleaseIfChanged() {
  if (!std::exchange(changed_, false)) return;
  Release(emitter_);
  emitter_.Flush();
}

}  // namespace etl::output

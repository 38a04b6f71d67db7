#include "connectors/mysql_cdc/parcel.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "engine/data/number_text.h"
#include "engine/data/temporal.h"
#include "engine/data/text.h"

namespace etl::cdc {
namespace {

constexpr int kOffsetBits = 40;  // Of a position. The file's number is above them.

std::string WithKeyText(const std::string& cause, const TableDefinition& table, std::span<const jdbc::Cell> row) {
  std::string key;
  for (const size_t place : table.KeyPlaces()) {
    const ColumnDefinition& column = table.columns[place];
    const std::string_view value = row[place].text;
    key += fmt::format("{}{} = {}", key.empty() ? "" : ", ", column.name,
                       column.family <= Family::kYear ? value : Excerpt(value));
  }
  return key.empty() ? cause : fmt::format("{} (the row has {})", cause, key);
}

class ChangeDecoder final : public RecordDecoder {
 public:
  explicit ChangeDecoder(const CapturedTable& table) : rows_(jdbc::CreateRecordDecoder(table.table, table.columns)) {}

  std::optional<std::string> Add(std::string_view record, const Origin& origin) override {
    constexpr size_t kHeadBytes = 6;
    const bool is_framed = record.size() > kHeadBytes && record.starts_with("[\"") && record.ends_with(']');
    const std::optional<RowKind> kind = is_framed ? ParseRowKind(record.substr(2, 2)) : std::nullopt;
    if (!kind) return R"(the record is not like ["+I",{...}])";
    std::optional<std::string> cause = rows_->Add(record.substr(kHeadBytes, record.size() - kHeadBytes - 1), origin);
    if (!cause) kinds_.push_back(*kind);
    return cause;
  }

  size_t rows() const override { return rows_->rows(); }
  bool full() const override { return rows_->full(); }
  Batch Finish() override { return rows_->Finish().WithKinds(std::exchange(kinds_, {})); }

 private:
  std::unique_ptr<RecordDecoder> rows_;
  std::vector<RowKind> kinds_;
};

}  // namespace

TableSplit::TableSplit(std::string table, std::string_view binlog)
    : table_(std::move(table)), file_stem_(binlog.substr(0, binlog.rfind('.'))) {}

int64_t TableSplit::FirstPositionOf(std::string_view file) {
  const int64_t number = ParseInteger(file.substr(file.rfind('.') + 1)).value_or(0);
  return (number & (INT64_MAX >> kOffsetBits)) << kOffsetBits;
}

std::string TableSplit::Describe(int64_t position) const {
  if (position < 0) return fmt::format("table {}, row {} of the snapshot", table_, -position);
  const int64_t offset = position & ((int64_t{1} << kOffsetBits) - 1);
  return fmt::format("table {}, event at {}.{:06}:{}", table_, file_stem_, position >> kOffsetBits, offset);
}

void ParcelBuilder::Add(size_t table, const Change& change) {
  auto open = open_.find(table);
  if (open == open_.end()) {
    open = open_.emplace(table, OpenBatch{{layout_.tables[table].table, layout_.tables[table].columns}}).first;
  }
  OpenBatch& batch = open->second;
  const bool has_after = !change.after.empty();
  const bool retracts =
      !change.before.empty() &&
      AddRow(table, batch, has_after ? RowKind::kUpdateBefore : RowKind::kDelete, change.before, change);
  if (has_after && !AddRow(table, batch, retracts ? RowKind::kUpdateAfter : RowKind::kInsert, change.after, change) &&
      retracts) {
    batch.kinds.back() = RowKind::kDelete;
  }
  // The two rows of an update stay in one batch.
  if (batch.rows.full() || batch.rows.rows() + 2 > kBatchRows) Close(batch);
}

bool ParcelBuilder::AddRow(size_t table, OpenBatch& batch, RowKind kind, std::span<const jdbc::Cell> row,
                           const Change& change) {
  const CapturedTable& captured = layout_.tables[table];
  row = InJobsZone(captured.definition(), row);
  if (layout_.keeps_records) {
    record_ = fmt::format(R"(["{}",)", ShortName(kind));
    jdbc::AppendRecord(record_, captured.columns, row);
    record_ += ']';
  }
  Origin origin{
      .split = &layout_.splits[table], .position = change.position, .record = record_, .time_ms = change.time_ms};
  if (const std::optional<std::string> cause = batch.rows.Add(row, origin)) [[unlikely]] {
    origin.record = {};
    parcel_.bad_rows.push_back({origin, record_, WithKeyText(*cause, captured.definition(), row)});
    return false;
  }
  batch.kinds.push_back(kind);
  return true;
}

std::span<const jdbc::Cell> ParcelBuilder::InJobsZone(const TableDefinition& table, std::span<const jdbc::Cell> row) {
  if (layout_.zone == absl::UTCTimeZone()) return row;
  shifted_.assign(row.begin(), row.end());
  shifted_texts_.resize(std::max(row.size(), shifted_texts_.size()));
  for (size_t place = 0; place < row.size(); ++place) {
    if (table.columns[place].family != Family::kTimestamp) continue;
    std::optional<Timestamp> time = ParseTimestamp(row[place].text);
    if (!time) continue;  // A null, or the zero date.
    time->seconds += layout_.zone.At(absl::FromUnixSeconds(time->seconds)).offset;
    shifted_texts_[place].clear();
    AppendTimestamp(shifted_texts_[place], *time, TimeStyle::kSql);
    shifted_[place].text = shifted_texts_[place];
  }
  return shifted_;
}

void ParcelBuilder::Close(OpenBatch& batch) {
  if (batch.rows.rows() == 0) return;
  std::vector<RowKind> kinds = std::exchange(batch.kinds, {});
  const bool only_inserts = std::ranges::count(kinds, RowKind::kInsert) == std::ssize(kinds);
  parcel_.batches.push_back(only_inserts ? batch.rows.Finish() : batch.rows.Finish().WithKinds(std::move(kinds)));
}

Parcel ParcelBuilder::Finish() {
  for (auto& [table, batch] : open_) Close(batch);
  open_.clear();
  return std::exchange(parcel_, {});
}

std::unique_ptr<RecordDecoder> CreateChangeDecoder(const CapturedTable& table) {
  return std::make_unique<ChangeDecoder>(table);
}

}  // namespace etl::cdc

#include "connectors/kafka/message_decoder.h"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "engine/data/text.h"
#include "engine/formats/json_decoder.h"

namespace etl::kafka {
namespace {

/// The end of the year 9999.
constexpr int64_t kLastTimestampMs = 253'402'300'799'999;

Type AttributeRow(const SourceTable& source) {
  const std::vector<Field>& columns = source.table->columns;
  return Type::Row({columns.end() - std::ssize(source.message_columns), columns.end()});
}

std::unique_ptr<RecordDecoder> MakeMemberDecoder(const SourceTable& source) {
  Table members;
  for (const MessageColumn& column : source.message_columns) {
    if (column.attribute == Attribute::kMember && !FindField(members.columns, column.member))
      members.columns.push_back({column.member, Type::Json()});
  }
  if (members.columns.empty()) return nullptr;
  return std::make_unique<JsonDecoder>(std::make_shared<const Table>(std::move(members)), FieldUse::Whole());
}

void AppendBytes(ColumnBuilder& builder, std::optional<std::string_view> bytes) {
  if (bytes) {
    builder.Append(*bytes);
  } else {
    builder.AppendNull();
  }
}

std::string HeaderIsNotText(const Header& header) {
  return fmt::format("the header {} is not UTF-8 text: {}", Excerpt(header.name), Excerpt(header.value.value_or("")));
}

}  // namespace

MessageDecoder::MessageDecoder(const SourceTable& table)
    : table_(table),
      values_(table.format ? table.format->CreateDecoder(table.use) : nullptr),
      members_(MakeMemberDecoder(table)),
      reads_envelope_(std::ranges::any_of(
          table.message_columns, [](const MessageColumn& column) { return column.attribute > Attribute::kOffset; })),
      shows_tombstones_(std::ranges::count(table.message_columns, Attribute::kTombstone, &MessageColumn::attribute) >
                        0),
      attributes_(AttributeRow(table)) {}

std::optional<std::string> MessageDecoder::Add(std::string_view record, const Origin& origin) {
  if (table_.message_columns.empty()) return values_->Add(record, origin);

  const size_t message = attributes_.size();
  std::optional<std::string> cause = members_ ? DecodeMembers(record) : std::nullopt;
  for (size_t i = 0; i < table_.message_columns.size() && !cause; ++i) {
    cause = AppendAttribute(table_.message_columns[i], origin.position, attributes_.child(i));
  }
  const bool decodes = values_ && !(shows_tombstones_ && IsTombstone(message_.value));
  if (!cause && decodes) cause = values_->Add(record, origin);
  // What is taken back stays in the builder's text, so it counts too.
  bytes_ += message_.key.value_or("").size() + (values_ ? 0 : record.size());
  for (const Header& header : message_.headers) bytes_ += header.name.size() + header.value.value_or("").size();
  if (cause) {
    attributes_.Truncate(message);
    return cause;
  }
  attributes_.EndRow();
  if (values_ && !decodes) tombstones_.push_back(rows());
  if (!decodes) origins_.Add(origin);
  message_of_row_.resize(rows(), static_cast<RowIndex>(message));
  return std::nullopt;
}

/// Once for each message, however many rows it gives.
std::optional<std::string> MessageDecoder::DecodeMembers(std::string_view value) {
  std::optional<std::string> cause = value.empty() ? std::nullopt : members_->Add(value, {});
  message_members_ = members_->Finish();
  bytes_ += value.size();
  return cause;
}

std::optional<std::string> MessageDecoder::AppendAttribute(const MessageColumn& column, int64_t offset,
                                                           ColumnBuilder& builder) {
  const int64_t millis = message_.timestamp_ms;
  switch (column.attribute) {
    case Attribute::kTopic:
      builder.Append(std::string_view(message_.partition->topic));
      break;
    case Attribute::kPartition:
      builder.Append(int64_t{message_.partition->index});
      break;
    case Attribute::kOffset:
      builder.Append(offset);
      break;
    case Attribute::kTimestamp:
      millis < 0 ? builder.AppendNull() : builder.Append(millis);
      break;
    case Attribute::kTime:
      if (millis > kLastTimestampMs) return fmt::format("the timestamp {} ms lies beyond the year 9999", millis);
      millis < 0 ? builder.AppendNull() : builder.Append(Timestamp{millis / 1000, millis % 1000 * 1'000'000});
      break;
    case Attribute::kTimestampType:
      builder.Append(millis < 0 ? "NO_TIMESTAMP_TYPE" : message_.log_append_time ? "LOG_APPEND_TIME" : "CREATE_TIME");
      break;
    case Attribute::kKey:
      if (const std::string_view key = message_.key.value_or(""); !IsValidUtf8(key)) {
        return fmt::format("the key {} is not UTF-8 text; read it as key_bytes", Excerpt(key));
      }
      [[fallthrough]];
    case Attribute::kKeyBytes:
      AppendBytes(builder, message_.key);
      break;
    case Attribute::kHeaders:
      return AppendHeaders(builder);
    case Attribute::kHeader: {
      Header last;
      for (const Header& header : message_.headers) {
        if (header.name == column.name) last = header;
      }
      if (!IsValidUtf8(last.value.value_or(""))) return HeaderIsNotText(last);
      AppendBytes(builder, last.value);
      break;
    }
    case Attribute::kValue:
      AppendBytes(builder, message_.value);
      break;
    case Attribute::kMember:
      if (message_members_.empty()) {
        builder.AppendNull();
      } else {
        builder.AppendFrom(message_members_.column(*FindField(message_members_.table()->columns, column.member)), 0);
      }
      break;
    case Attribute::kTombstone:
      builder.Append(IsTombstone(message_.value));
      break;
  }
  return std::nullopt;
}

/// Of headers with one name, the last counts.
std::optional<std::string> MessageDecoder::AppendHeaders(ColumnBuilder& map) {
  std::unordered_map<std::string_view, const Header*> last;
  for (const Header& header : message_.headers) last[header.name] = &header;
  for (const Header& header : message_.headers) {
    if (last[header.name] != &header) continue;
    if (!IsValidUtf8(header.name) || !IsValidUtf8(header.value.value_or(""))) return HeaderIsNotText(header);
    map.child(0).Append(header.name);
    AppendBytes(map.child(1), header.value);
  }
  map.EndList();
  return std::nullopt;
}

bool MessageDecoder::full() const {
  return bytes_ >= kBatchBytes || rows() >= kBatchRows || (values_ && values_->full());
}

Batch MessageDecoder::WithTombstones(const Batch& values) {
  if (tombstones_.empty()) return values;
  std::vector<ColumnBuilder> builders;
  for (const Field& field : table_.format->table()->columns) builders.emplace_back(field.type);
  Origins origins;
  std::vector<RowKind> kinds;
  size_t removed = 0;
  for (size_t row = 0; row < values.size() + tombstones_.size(); ++row) {
    const bool is_tombstone = removed < tombstones_.size() && tombstones_[removed] == row;
    const size_t value = row - removed;
    origins.Add(is_tombstone ? origins_[removed++] : values.origin(value));
    if (values.has_kinds()) kinds.push_back(is_tombstone ? RowKind::kInsert : values.kind(value));
    for (size_t column = 0; column < builders.size(); ++column) {
      is_tombstone ? builders[column].AppendNull() : builders[column].AppendFrom(values.column(column), value);
    }
  }
  tombstones_.clear();
  origins_ = {};
  std::vector<ColumnPtr> columns;
  columns.reserve(builders.size());
  for (ColumnBuilder& builder : builders) columns.push_back(builder.Finish());
  return {table_.format->table(), std::move(columns), std::move(origins), std::move(kinds)};
}

Batch MessageDecoder::Finish() {
  if (table_.message_columns.empty()) return values_->Finish();
  const Batch values =
      values_ ? WithTombstones(values_->Finish()) : Batch(table_.table, {}, std::exchange(origins_, {}));
  const ColumnPtr attributes = Gather(*attributes_.Finish(), message_of_row_);
  message_of_row_.clear();
  bytes_ = 0;
  std::vector<ColumnPtr> columns = values.columns();
  columns.insert(columns.end(), attributes->parts().children.begin(), attributes->parts().children.end());
  return values.WithColumns(table_.table, std::move(columns));
}

}  // namespace etl::kafka

#include "connectors/kafka/message_columns.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "engine/data/text.h"

namespace etl::kafka {
namespace {

constexpr std::pair<std::string_view, Attribute> kAttributeNames[] = {
    {"topic", Attribute::kTopic},
    {"partition", Attribute::kPartition},
    {"offset", Attribute::kOffset},
    {"timestamp", Attribute::kTimestamp},
    {"time", Attribute::kTime},
    {"timestamp_type", Attribute::kTimestampType},
    {"key", Attribute::kKey},
    {"key_bytes", Attribute::kKeyBytes},
    {"headers", Attribute::kHeaders},
    {"value", Attribute::kValue},
    {"tombstone", Attribute::kTombstone},
};

MessageColumn ReadColumn(const Property& entry) {
  constexpr std::string_view kMemberPrefix = "value.";
  if (entry.value.starts_with(kMemberPrefix))
    return {entry.key, Attribute::kMember, entry.where, entry.value.substr(kMemberPrefix.size())};
  std::string names;
  for (const auto& [name, attribute] : kAttributeNames) {
    if (EqualsIgnoringCase(entry.value, name)) return {entry.key, attribute, entry.where};
    names += fmt::format("{}{}", names.empty() ? "" : ", ", name);
  }
  throw JobError(entry.where,
                 fmt::format("message_columns: each entry is COLUMN = PART, and {} is not one of the parts {}",
                             Excerpt(entry.value), names));
}

}  // namespace

std::vector<MessageColumn> ReadMessageColumns(const Properties& option,
                                              const Located<std::vector<std::string>>& header_fields) {
  std::vector<MessageColumn> columns;
  columns.reserve(header_fields.value.size() + option.size());
  for (const std::string& name : header_fields.value)
    columns.push_back({name, Attribute::kHeader, header_fields.where});
  for (const Property& entry : option) columns.push_back(ReadColumn(entry));
  return columns;
}

std::vector<MessageColumn> NativeColumns(const Location& where) {
  return {{"headers", Attribute::kHeaders, where},     {"key", Attribute::kKeyBytes, where},
          {"offset", Attribute::kOffset, where},       {"partition", Attribute::kPartition, where},
          {"timestamp", Attribute::kTimestamp, where}, {"timestampType", Attribute::kTimestampType, where},
          {"value", Attribute::kValue, where}};
}

Type TypeOf(Attribute attribute) {
  switch (attribute) {
    case Attribute::kMember:
      return Type::Json();
    case Attribute::kTombstone:
      return TypeId::kBoolean;
    case Attribute::kPartition:
      return TypeId::kInt;
    case Attribute::kOffset:
    case Attribute::kTimestamp:
      return TypeId::kBigInt;
    case Attribute::kTime:
      return TypeId::kTimestamp;
    case Attribute::kKeyBytes:
    case Attribute::kValue:
      return TypeId::kBytes;
    case Attribute::kHeaders:
      return Type::Map(TypeId::kString, TypeId::kString);
    default:
      return TypeId::kString;
  }
}

void ReadHeaders(const rd_kafka_message_t& message, std::vector<Header>& headers) {
  headers.clear();
  rd_kafka_headers_t* list = nullptr;
  if (rd_kafka_message_headers(&message, &list)) return;
  const char* name = nullptr;
  const void* value = nullptr;
  size_t size = 0;
  while (!rd_kafka_header_get_all(list, headers.size(), &name, &value, &size)) {
    headers.push_back({name, BytesOf(value, size)});
  }
}

}  // namespace etl::kafka

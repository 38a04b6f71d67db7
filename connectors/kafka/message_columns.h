#pragma once

// What a message has beside its value, as columns. Sources and sinks name these alike.

#include <librdkafka/rdkafka.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/option_spec.h"
#include "engine/data/origin.h"

namespace etl::kafka {

enum class Attribute {
  kTopic,
  kPartition,
  kOffset,
  kTimestamp,  // From here on, the place of a message does not tell.
  kTime,
  kTimestampType,
  kKey,
  kKeyBytes,
  kHeaders,
  kHeader,  // The one that has the column's name.
  kValue,
  kMember,     // Of a value that is a JSON object.
  kTombstone,  // With it, a message without a value gives a row of nulls.
};

struct MessageColumn {
  std::string name;
  Attribute attribute;
  Location where;
  std::string member;  // Its name, for kMember.
};

/// Reads the option `message_columns`, and adds a column for each of `kafka_headers_fields`. Throws JobError.
std::vector<MessageColumn> ReadMessageColumns(const Properties& option,
                                              const Located<std::vector<std::string>>& header_fields);

/// The columns of the format `native`, as SeaTunnel has them.
std::vector<MessageColumn> NativeColumns(const Location& where);

/// The type of the column that a source makes.
Type TypeOf(Attribute attribute);

/// Bytes as librdkafka gives them, where a null pointer is a null.
inline std::optional<std::string_view> BytesOf(const void* bytes, size_t size) {
  if (bytes == nullptr) return std::nullopt;
  return std::string_view(static_cast<const char*>(bytes), size);
}

struct Header {
  std::string_view name;
  std::optional<std::string_view> value;
};

/// Replaces `headers` with those of the message, which they point into.
void ReadHeaders(const rd_kafka_message_t& message, std::vector<Header>& headers);

}  // namespace etl::kafka

// The metadata columns of Flink's change formats, and those that InLong adds to Canal's.

#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>

#include <algorithm>

#include "interop/sql_file/connectors.h"

namespace etl::sql_file {
namespace {

struct EnvelopeMember {
  std::string_view format;
  std::string_view key;
  std::string_view path;
  int millis = 0;  // In each unit of a time.
};

constexpr EnvelopeMember kEnvelopeMembers[] = {
    {"canal_json", "value.database", "database"},
    {"canal_json", "value.table", "table"},
    {"canal_json", "value.sql-type", "sqlType"},
    {"canal_json", "value.pk-names", "pkNames"},
    {"canal_json", "value.ingestion-timestamp", "ts", 1},
    {"canal_json", "value.event-timestamp", "es", 1},
    {"canal_json", "value.type", "type"},
    {"canal_json", "value.op-type", "type"},
    {"canal_json", "value.is-ddl", "isDdl"},
    {"canal_json", "value.mysql-type", "mysqlType"},
    {"canal_json", "value.batch-id", "id"},
    {"canal_json", "value.update-before", "old"},
    {"debezium_json", "value.ingestion-timestamp", "ts_ms", 1},
    {"debezium_json", "value.source.timestamp", "source.ts_ms", 1},
    {"debezium_json", "value.source.database", "source.db"},
    {"debezium_json", "value.source.schema", "source.schema"},
    {"debezium_json", "value.source.table", "source.table"},
    {"debezium_json", "value.source.properties", "source"},
    {"maxwell_json", "value.database", "database"},
    {"maxwell_json", "value.table", "table"},
    {"maxwell_json", "value.primary-key-columns", "primary_key_columns"},
    {"maxwell_json", "value.ingestion-timestamp", "ts", 1000},
    {"ogg_json", "value.table", "table"},
    {"ogg_json", "value.primary-keys", "primary_keys"},
};

const EnvelopeMember& EnvelopeMemberOf(const DeclaredColumn& column, std::string_view format) {
  std::vector<std::string> keys;
  for (const EnvelopeMember& member : kEnvelopeMembers) {
    if (member.format != format) continue;
    if (member.key == column.metadata->value) return member;
    keys.emplace_back(member.key);
  }
  RefuseMetadata(column, absl::StrJoin(keys, ", "));
}

}  // namespace

std::string ValueInEnvelope(const DeclaredColumn& column, std::string_view format, std::string_view record) {
  const EnvelopeMember& member = EnvelopeMemberOf(column, format);
  std::string value = fmt::format("CAST(CAST({} AS STRING) AS JSON)", record);
  if (format == "debezium_json") value = fmt::format("COALESCE({0}['payload'], {0})", value);
  for (const auto& name : absl::StrSplit(std::string(member.path), '.')) {
    value += fmt::format("['{}']", std::string(name));
  }
  if (member.millis == 0) return SqlCast(value, column.type);
  return FromMillis(fmt::format("CAST({} AS BIGINT) * {}", value, member.millis), column.type);
}

std::optional<std::string> PlaceInEnvelope(const DeclaredColumn& column, std::string_view format) {
  if (format != "canal_json") RefuseMetadata(column, "timestamp and headers to write; make others VIRTUAL");
  const std::string_view member = EnvelopeMemberOf(column, format).path;
  return member == "type" || member == "old" ? std::nullopt : std::optional<std::string>(member);
}

}  // namespace etl::sql_file

// The metadata columns of Flink's change formats, and those that InLong adds to Canal's.

#include <absl/strings/str_join.h>
#include <fmt/core.h>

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

std::string ValueInEnvelope(const DeclaredColumn& column, std::string_view format, Block& parts) {
  const auto read = [&](std::string_view name) {
    const std::string hidden = fmt::format("{}$value", name);
    parts.Set(hidden, fmt::format("value.{}", name));
    return SqlName(hidden);
  };
  const EnvelopeMember& member = EnvelopeMemberOf(column, format);
  const size_t dot = member.path.find('.');
  const std::string_view outer = member.path.substr(0, dot);
  std::string value = read(outer);
  // With a schema, Debezium's record lies in the payload.
  if (format == "debezium_json") value = fmt::format("COALESCE({}['{}'], {})", read("payload"), outer, value);
  if (dot != std::string_view::npos) value += fmt::format("['{}']", member.path.substr(dot + 1));
  if (member.millis == 0) return SqlCast(value, column.type);
  return FromMillis(fmt::format("CAST({} AS BIGINT) * {}", value, member.millis), column.type);
}

std::optional<std::string> PlaceInEnvelope(const DeclaredColumn& column, std::string_view format) {
  if (format != "canal_json") RefuseMetadata(column, "timestamp and headers to write; make others VIRTUAL");
  const std::string_view member = EnvelopeMemberOf(column, format).path;
  return member == "type" || member == "old" ? std::nullopt : std::optional<std::string>(member);
}

}  // namespace etl::sql_file

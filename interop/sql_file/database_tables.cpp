#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>

#include <algorithm>

#include "interop/sql_file/connectors.h"

namespace etl::sql_file {
namespace {

Block LoginBlock(std::string plugin, const DeclaredTable& table, TableOptions& options) {
  Block block(std::move(plugin), table.name.where);
  return block.SetIfGiven("username", options.Take("username")).SetIfGiven("password", options.Take("password"));
}

/// The source has the server's columns and types, and the job has the declared ones.
void ConvertColumns(const DeclaredTable& table, Reading& reading) {
  for (const DeclaredColumn& column : table.columns) {
    if (column.is_physical()) reading.values[column.name.value] = SqlCast(SqlName(column.name.value), column.type);
  }
}

bool IsPlainName(std::string_view name) {
  return std::ranges::all_of(
      name, [](char byte) { return absl::ascii_isalnum(byte) || byte == '_' || byte == '-' || (byte & 0x80) != 0; });
}

/// Both options are regular expressions. Returns whether several tables may match.
bool ChooseTables(TableOptions& options, Block& source) {
  const std::string database = options.Require("database-name").text();
  const Node table = options.Require("table-name");
  std::string_view name = table.text();
  for (const std::string& prefix : {database + ".", database + "\\."}) {  // As InLong writes it.
    if (name.starts_with(prefix) && !name.substr(prefix.size()).starts_with('*')) name.remove_prefix(prefix.size());
  }
  const bool is_one = IsPlainName(database) && IsPlainName(name);
  const std::string chosen =
      is_one ? fmt::format("{}.{}", database, name) : fmt::format(R"((?:{})\.(?:{}))", database, name);
  const Node value = Node::String(chosen, table.where());
  source.Set(is_one ? "table-names" : "table-pattern", is_one ? Node::List({value}, table.where()) : value);
  return !is_one;
}

void ChooseStartup(TableOptions& options, Block& source) {
  source.Set("startup.mode", options.TakeChoice("scan.startup.mode", {{"initial", "initial"},
                                                                      {"earliest-offset", "earliest"},
                                                                      {"latest-offset", "latest"},
                                                                      {"specific-offset", "specific"},
                                                                      {"timestamp", "timestamp"}}));
  source.SetIfGiven("startup.specific-offset.file", options.Take("scan.startup.specific-offset.file"));
  source.SetIfGiven("startup.specific-offset.pos", options.Take("scan.startup.specific-offset.pos"));
  source.SetIfGiven("startup.timestamp", options.Take("scan.startup.timestamp-millis"));
}

/// Adds to `facts` what a Metadata transform has to give for it.
std::string CaptureMetadata(const DeclaredTable& table, const DeclaredColumn& column, Block& facts) {
  std::string_view key = column.metadata->value;
  if (key.starts_with("meta.")) key.remove_prefix(5);  // As InLong writes it.
  const auto fact = [&](const std::string& name) {
    facts.Set(name, name + "$");
    return SqlName(name + "$");
  };
  if (key == "database_name") return fact("Database");
  if (key == "table_name") return fact("Table");
  if (key == "row_kind") return fact("RowKind");
  if (key == "op_ts") return FromMillis(fact("EventTime"), column.type);
  if (key == "op_type")
    return fmt::format("CASE {} WHEN '+I' THEN 'INSERT' WHEN '-D' THEN 'DELETE' ELSE 'UPDATE' END", fact("RowKind"));
  if (key == "ts") return "NOW()";
  if (key == "is_ddl") return "FALSE";
  if (key != "pk_names" || table.key.empty()) {
    RefuseMetadata(column,
                   "database_name, table_name, row_kind, op_type, op_ts, ts and is_ddl, and with a key pk_names");
  }
  std::string names;
  for (const std::string& name : table.key) names += (names.empty() ? "" : ", ") + SqlText(name);
  return fmt::format("ARRAY[{}]", names);
}

void AddCaptureMetadata(const DeclaredTable& table, Reading& reading) {
  Block facts(table.name.where);
  for (const DeclaredColumn& column : table.columns) {
    if (column.metadata)
      reading.values[column.name.value] = SqlCast(CaptureMetadata(table, column, facts), column.type);
  }
  if (!facts.empty()) reading.steps.emplace_back("Metadata", table.name.where).Set("metadata_fields", facts);
}

}  // namespace

Reading ReadJdbc(const DeclaredTable& table, TableOptions& options) {
  Block source = LoginBlock("Jdbc", table, options);
  source.Set("url", options.Require("url")).Set("table_path", options.Require("table-name"));
  source.SetIfGiven("partition_column", options.Take("scan.partition.column"));
  source.SetIfGiven("partition_num", options.Take("scan.partition.num"));
  source.SetNumber("lookup.cache.max_rows", 0);
  for (const char* cache : {"lookup.cache.max-rows", "lookup.partial-cache.max-rows"}) {
    source.SetIfGiven("lookup.cache.max_rows", options.Take(cache));
  }
  for (const char* cache : {"lookup.cache.ttl", "lookup.partial-cache.expire-after-write"}) {
    source.SetIfGiven("lookup.cache.ttl", options.Take(cache));
  }
  options.Ignore(
      {"driver", "connection.max-retry-timeout", "scan.fetch-size", "scan.auto-commit", "lookup.*", "sink.*"});

  Reading reading{.steps = {source}, .is_bounded = true};
  // Flink leaves out the rows beyond these bounds, which our source would read.
  const std::optional<int64_t> least = options.TakeNumber("scan.partition.lower-bound");
  const std::optional<int64_t> most = options.TakeNumber("scan.partition.upper-bound");
  if (const Node* column = table.options.Find("scan.partition.column"); column != nullptr && least && most) {
    const std::string query =
        fmt::format("SELECT * FROM dual WHERE {} BETWEEN {} AND {}", SqlName(column->text()), *least, *most);
    reading.steps.emplace_back("Sql", column->where()).Set("query", query);
  }
  ConvertColumns(table, reading);
  return reading;
}

Reading ReadMySqlCdc(const DeclaredTable& table, TableOptions& options) {
  Block source = LoginBlock("MySQL-CDC", table, options);
  const Node host = options.Require("hostname");
  if (host.text().find_first_of("/?@&") != std::string::npos) throw JobError(host.where(), "this is no host's name");
  source.Set("url",
             Node::String(fmt::format("jdbc:mysql://{}:{}", host.text(), options.TakeNumber("port").value_or(3306)),
                          host.where()));
  const bool has_many = ChooseTables(options, source);
  ChooseStartup(options, source);
  for (const char* same : {"server-id", "server-time-zone", "connect.max-retries", "connection.pool.size",
                           "schema-changes.accepted", "table-removals"}) {
    source.SetIfGiven(same, options.Take(same));
  }
  source.SetIfGiven("snapshot.split.size", options.Take("scan.incremental.snapshot.chunk.size"));
  if (const auto timeout = options.TakeMillis("connect.timeout")) source.SetNumber("connect.timeout.ms", *timeout);
  if (const Block properties = options.TakeAll("jdbc.properties."); !properties.empty())
    source.Set("properties", properties);
  if (const Block debezium = options.TakeAll("debezium."); !debezium.empty()) source.Set("debezium", debezium);
  options.Ignore({"scan.incremental.*", "scan.snapshot.fetch.size", "scan.newly-added-table.enabled",
                  "heartbeat.interval", "chunk-*"});

  Reading reading{.steps = {source}};
  if (const std::optional<Node> kept = options.Take("row-kinds-filtered")) {  // InLong's.
    const std::vector<std::string> kinds = absl::StrSplit(
        absl::StrReplaceAll(kept->text(),
                            {{"+I", "INSERT"}, {"-U", "UPDATE_BEFORE"}, {"+U", "UPDATE_AFTER"}, {"-D", "DELETE"}}),
        '&');
    reading.steps.emplace_back("FilterRowKind", kept->where()).Set("include_kinds", kinds);
  }
  AddCaptureMetadata(table, reading);
  if (has_many) reading.steps.emplace_back("TableMerge", table.name.where).Set("table", table.name.value);
  ConvertColumns(table, reading);
  return reading;
}

Block WriteJdbc(const DeclaredTable& table, TableOptions& options, const Writing& writing) {
  Block sink = LoginBlock("Jdbc", table, options);
  sink.Set("url", options.Require("url"))
      .Set("table", options.Require("table-name"))
      .SetFlag("generate_sink_sql", true);
  if (table.key.empty()) sink.SetFlag("enable_upsert", false);
  if (!table.key.empty()) sink.Set("primary_keys", table.key);
  if (writing.follows_state) sink.SetFlag("is_exactly_once", true);
  sink.SetIfGiven("batch_size", options.Take("sink.buffer-flush.max-rows"))
      .SetIfGiven("max_retries", options.Take("sink.max-retries"));
  if (const auto interval = options.TakeMillis("sink.buffer-flush.interval"))
    sink.SetNumber("batch_interval_ms", *interval);
  options.Ignore({"driver", "connection.max-retry-timeout", "scan.*", "lookup.*"});
  return sink;
}

}  // namespace etl::sql_file

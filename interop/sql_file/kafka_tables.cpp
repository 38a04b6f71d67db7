#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>

#include <algorithm>

#include "interop/sql_file/connectors.h"

namespace etl::sql_file {
namespace {

Block KafkaBlock(const DeclaredTable& table, TableOptions& options) {
  return Block("Kafka", table.name.where).Set("bootstrap.servers", options.Require("properties.bootstrap.servers"));
}

/// Where a partition begins that its start mode says nothing of: Flink fails, unless offsets were given for others.
void TakeConsumerProperties(const DeclaredTable& table, TableOptions& options, Block& source) {
  Block config = options.TakeAll("properties.");
  if (table.options.Find("properties.auto.offset.reset") == nullptr) {
    config.Set("auto.offset.reset",
               table.options.Find("scan.startup.specific-offsets") == nullptr ? "none" : "earliest");
  }
  source.Set("kafka.config", config);
}

std::string_view ValueFormatKey(const DeclaredTable& table) {
  return table.options.Find("value.format") != nullptr ? "value.format" : "format";
}

/// The columns of a record's key.
struct MessageKey {
  std::vector<std::string> columns;
  std::string format;
  bool is_in_value = true;
};

MessageKey TakeKey(const DeclaredTable& table, TableOptions& options, std::vector<std::string> columns) {
  MessageKey key{std::move(columns)};
  for (const std::string& column : key.columns) table.RequirePhysical(column, table.name.where);
  key.format = options.TakeChoice(
      "key.format", {{"json", "json"}, {"json-inlong", "json"}, {"raw", "raw"}, {"csv", "csv"}, {"avro", "avro"}});
  key.is_in_value = options.TakeChoice("value.fields-include", {{"ALL", "all"}, {"EXCEPT_KEY", ""}}) == "all";
  const TypeId type = key.columns.size() == 1 ? table.Find(key.columns[0])->type.id() : TypeId::kNull;
  if (key.format == "raw" && type != TypeId::kString && type != TypeId::kBytes) {
    throw JobError(table.name.where, "a raw key is one column, of STRING or BYTES");
  }
  options.Ignore({"key.json.*", "key.json-inlong.*", "key.csv.*"});
  return key;
}

/// The sink spells a key as JSON, or else as it does the value.
void RequireWritableKey(const DeclaredTable& table, const MessageKey& key) {
  if (key.format == "json" || key.format == "raw") return;
  const std::string_view format_key = ValueFormatKey(table);
  bool is_alike = key.format == "csv" && table.options.Find(format_key)->text() == "csv";
  const std::string prefixes[] = {"key.csv.", format_key == "format" ? "csv." : "value.csv."};
  for (const Node::Member& option : table.options.members()) {
    for (const size_t side : {0, 1}) {
      if (!option.key.starts_with(prefixes[side]) || option.key.ends_with("ignore-parse-errors")) continue;
      const Node* twin = table.options.Find(prefixes[1 - side] + option.key.substr(prefixes[side].size()));
      is_alike = is_alike && twin != nullptr && twin->text() == option.value.text();
    }
  }
  if (is_alike) return;
  throw JobError(table.options.Find("key.format")->where(),
                 "a key is written as json or raw, or as csv with the same options as a value of csv");
}

MessageKey TakeUpsertKey(const DeclaredTable& table, TableOptions& options) {
  if (table.key.empty()) throw JobError(table.name.where, "upsert-kafka needs a PRIMARY KEY");
  const Node* format = table.options.Find(ValueFormatKey(table));
  if (format != nullptr && WithoutInLong(format->text()).ends_with("-json")) {
    throw JobError(format->where(), "upsert-kafka takes a format of plain rows; for changes use the connector kafka");
  }
  return TakeKey(table, options, table.key);
}

std::string ValueInKey(const MessageKey& key, std::string_view bytes, const DeclaredColumn& column) {
  if (key.format == "raw") return SqlCast(bytes, column.type);
  if (key.format != "json") throw JobError(column.name.where, "a column is read only from a key of json or raw");
  return SqlCast(fmt::format("CAST(CAST({} AS STRING) AS JSON)[{}]", bytes, SqlText(column.name.value)), column.type);
}

Block KafkaSource(const DeclaredTable& table, TableOptions& options) {
  Block source = KafkaBlock(table, options);
  if (const std::optional<Node> pattern = options.Take("topic-pattern")) {
    source.Set("topic", *pattern).SetFlag("pattern", true);
  } else {
    const Node topics = options.Require("topic");
    source.Set("topic", Node::String(absl::StrReplaceAll(topics.text(), {{";", ","}}), topics.where()));
  }
  source.SetIfGiven("consumer.group", options.Take("properties.group.id"));
  source.SetNumber("partition-discovery.interval-millis",
                   options.TakeMillis("scan.topic-partition-discovery.interval").value_or(300'000));
  TakeConsumerProperties(table, options, source);
  options.Ignore({"sink.*"});
  return source;
}

void ChooseStart(const DeclaredTable& table, TableOptions& options, Block& source) {
  const std::string mode = options.TakeChoice("scan.startup.mode", {{"group-offsets", "group_offsets"},
                                                                    {"earliest-offset", "earliest"},
                                                                    {"latest-offset", "latest"},
                                                                    {"timestamp", "timestamp"},
                                                                    {"specific-offsets", "specific_offsets"}});
  source.Set("start_mode", mode);
  if (mode == "group_offsets" && table.options.Find("properties.group.id") == nullptr) {
    throw JobError(table.name.where, "the table needs 'properties.group.id', or another 'scan.startup.mode'");
  }
  source.SetIfGiven("start_mode.timestamp", options.Take("scan.startup.timestamp-millis"));
  Block offsets(table.name.where);
  for (const std::string& item : options.TakeList("scan.startup.specific-offsets")) {
    const std::vector<std::string> words = absl::StrSplit(item, absl::ByAnyChar(":, "), absl::SkipEmpty());
    const Node* topic = table.options.Find("topic");
    if (words.size() != 4 || words[0] != "partition" || words[2] != "offset" || topic == nullptr) {
      throw JobError(table.name.where,
                     "the offsets are of one topic, and are written 'partition:0,offset:7;partition:1,offset:9'");
    }
    offsets.Set(fmt::format("{}-{}", topic->text(), words[1]), words[3]);
  }
  if (!offsets.empty()) source.Set("start_mode.offsets", offsets);
}

/// Adds one of the source's `message_columns`, and returns SQL for it.
std::string AddPart(Block& parts, const std::string& part) {
  parts.Set(part + "$", part);
  return SqlName(part + "$");
}

std::string MessageMetadata(const DeclaredColumn& column, const Format& format, Block& parts) {
  const std::string& key = column.metadata->value;
  if (key.starts_with("value.")) return ValueInEnvelope(column, format.name, parts);
  if (key == "timestamp") return FromMillis(AddPart(parts, key), column.type);
  if (key == "timestamp-type") return SqlCast(AddPart(parts, "timestamp_type"), column.type);
  if (key == "headers_to_json_str")
    return SqlCast(fmt::format("CAST({} AS JSON)", AddPart(parts, "headers")), column.type);
  constexpr std::string_view kParts[] = {"topic", "partition", "offset", "headers", "key", "value"};
  if (std::ranges::count(kParts, key) == 0)
    RefuseMetadata(column, "topic, partition, offset, timestamp, timestamp-type, headers, key and value");
  return SqlCast(AddPart(parts, key), column.type);
}

/// Gives the source its format and its columns. `parts` are those of a message that the caller needs too.
Reading ReadMessages(const DeclaredTable& table, TableOptions& options, Block source, const MessageKey& key,
                     Block parts) {
  const std::vector<std::string> only_in_key = key.is_in_value ? std::vector<std::string>() : key.columns;
  const Format format = TakeInputFormat(table, options, ValueFormatKey(table), source);
  source.Set("format", format.name).Set("schema", SchemaOf(table, only_in_key));
  if (format.skips_bad_records) source.Set("format_error_handle_way", "skip");

  const bool ends = !options.TakeChoice("scan.bounded.mode", {{"unbounded", ""}, {"latest-offset", "bounded"}}).empty();
  Reading reading{.is_bounded = ends, .ends_only_in_batch = ends};
  for (const std::string& name : only_in_key) {
    reading.values[name] = ValueInKey(key, AddPart(parts, "key_bytes"), *table.Find(name));
  }
  for (const DeclaredColumn& column : table.columns) {
    if (column.metadata) reading.values[column.name.value] = MessageMetadata(column, format, parts);
  }
  if (!parts.empty()) source.Set("message_columns", parts);
  reading.steps = {source};
  return reading;
}

void PlaceColumns(const DeclaredTable& table, const MessageKey& key, const Format& format, Block& sink) {
  Block parts(table.name.where);
  Block envelope(table.name.where);
  std::vector<std::string> in_value;
  bool has_metadata = false;
  for (const DeclaredColumn& column : table.columns) {
    const std::string& name = column.name.value;
    if (column.is_physical() && (key.is_in_value || std::ranges::count(key.columns, name) == 0))
      in_value.push_back(name);
    if (!column.metadata || column.is_virtual) continue;
    has_metadata = true;
    if (const std::string& part = column.metadata->value; part == "timestamp" || part == "headers") {
      parts.Set(name, part);
    } else if (std::optional<std::string> member = PlaceInEnvelope(column, format.name)) {
      envelope.Set(name, *std::move(member));
    }
  }
  if (key.format == "raw") {
    parts.Set(key.columns.front(), "key");
  } else if (!key.columns.empty()) {
    sink.Set("partition_key_fields", key.columns).SetFlag("json_key", key.format == "json");
  }
  if (!parts.empty()) sink.Set("message_columns", parts);
  if (!envelope.empty()) sink.Set("canal_json.envelope_columns", envelope);
  if (has_metadata || !parts.empty() || !key.is_in_value) sink.Set("kafka_message_value_fields", in_value);
}

Block KafkaSink(const DeclaredTable& table, TableOptions& options, const Writing& writing, const MessageKey& key) {
  Block sink = KafkaBlock(table, options).Set("topic", options.Require("topic")).Set("json_timestamp_standard", "SQL");
  const Format format = TakeOutputFormat(table, options, ValueFormatKey(table), sink);
  sink.Set("format", format.name);
  RequireWritableKey(table, key);
  const char* asked = table.options.Find("sink.semantic") != nullptr ? "sink.semantic" : "sink.delivery-guarantee";
  const std::string semantics = options.TakeChoice(
      asked, {{"at-least-once", "AT_LEAST_ONCE"}, {"none", "AT_LEAST_ONCE"}, {"exactly-once", "EXACTLY_ONCE"}});
  sink.Set("semantics", writing.follows_state ? "EXACTLY_ONCE" : semantics);
  sink.SetIfGiven("transaction_prefix", options.Take("sink.transactional-id-prefix"));
  options.TakeChoice("sink.partitioner", {{"default", ""}, {"round-robin", ""}});
  options.Ignore({"scan.*", "properties.group.id", "properties.auto.offset.reset", "sink.buffer-flush.*",
                  "sink.transaction-naming-strategy"});
  if (const Block config = options.TakeAll("properties."); !config.empty()) sink.Set("kafka.config", config);
  PlaceColumns(table, key, format, sink);
  return sink;
}

}  // namespace

Reading ReadKafka(const DeclaredTable& table, TableOptions& options) {
  Block source = KafkaSource(table, options);
  ChooseStart(table, options, source);
  const MessageKey key = TakeKey(table, options, options.TakeList("key.fields"));
  return ReadMessages(table, options, std::move(source), key, Block(table.name.where));
}

/// The table is the last record of each key, unless that is a tombstone. A query over the records says so.
Reading ReadUpsertKafka(const DeclaredTable& table, TableOptions& options) {
  Block source = KafkaSource(table, options).Set("start_mode", "earliest");
  const MessageKey key = TakeUpsertKey(table, options);
  Block parts(table.name.where);
  const std::string bytes = AddPart(parts, "key_bytes");
  const std::string offset = AddPart(parts, "offset");
  const std::string tombstone = AddPart(parts, "tombstone");
  Reading reading = ReadMessages(table, options, std::move(source), key, std::move(parts));
  reading.steps.emplace_back("Sql", table.name.where)
      .Set("engine", "FLINK")
      .Set("query", fmt::format("SELECT * FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY {} ORDER BY {} DESC) AS "
                                "`place$` FROM dual) WHERE `place$` = 1 AND NOT {}",
                                bytes, offset, tombstone));
  reading.has_state = true;
  for (const DeclaredColumn& column : table.columns) {
    if (column.is_physical()) reading.values.emplace(column.name.value, SqlName(column.name.value));
  }
  return reading;
}

Block WriteKafka(const DeclaredTable& table, TableOptions& options, const Writing& writing) {
  const std::vector<std::string> given = options.TakeList("key.fields");
  // The changes of a key must keep their order.
  return KafkaSink(table, options, writing, TakeKey(table, options, given.empty() ? table.key : given));
}

Block WriteUpsertKafka(const DeclaredTable& table, TableOptions& options, const Writing& writing) {
  return KafkaSink(table, options, writing, TakeUpsertKey(table, options)).SetFlag("upsert", true);
}

}  // namespace etl::sql_file

#include "interop/inlong/tables.h"

#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include <utility>

#include "config/duration.h"
#include "interop/block.h"
#include "interop/inlong/fields.h"

namespace etl::inlong {
namespace {

using Names = std::initializer_list<std::pair<std::string_view, std::string_view>>;

/// Each pair is a property and its option.
void Copy(const Node& object, Names names, Block& options, const std::string& prefix = "") {
  for (const auto& [property, option] : names) {
    if (const Node* value = Given(object, property)) options.Set(prefix + std::string(option), *value);
  }
}

std::string Joined(const std::vector<Node>& items, std::string_view separator) {
  std::string joined;
  for (const Node& item : items) joined.append(joined.empty() ? "" : separator) += item.text();
  return joined;
}

/// Of a Kafka node's meta fields, these are in the envelope of a change.
void NameEnvelopeMetadata(std::string& key) {
  constexpr std::pair<std::string_view, std::string_view> kKeys[] = {{"table_name", "table"},
                                                                     {"database_name", "database"},
                                                                     {"sql_type", "sql-type"},
                                                                     {"pk_names", "pk-names"},
                                                                     {"ts", "ingestion-timestamp"},
                                                                     {"op_ts", "event-timestamp"},
                                                                     {"op_type", "type"},
                                                                     {"is_ddl", "is-ddl"},
                                                                     {"mysql_type", "mysql-type"},
                                                                     {"batch_id", "batch-id"},
                                                                     {"update_before", "update-before"}};
  for (const auto& [field, member] : kKeys) {
    if (key == field) key = "value." + std::string(member);
  }
}

/// Gives Flink's name for it. `scope` is "key." for the format of a record's key.
std::string AddFormat(const Node& format, Block& options, const std::string& scope = "") {
  if (TagOf(format) == "kvFormat") {
    Copy(format,
         {{"entryDelimiter", "entry-delimiter"},
          {"kvDelimiter", "kv-delimiter"},
          {"ignoreParseErrors", "ignore-errors"},
          {"escapeChar", "escape-character"},
          {"quoteCharacter", "quote-character"},
          {"charset", "charset"},
          {"nullLiteral", "null-literal"}},
         options.Set("format", "inlong-kv"), "format.");
    return "inlong-kv";
  }
  constexpr std::pair<std::string_view, std::string_view> kFormats[] = {{"jsonFormat", "json"},
                                                                        {"canalJsonFormat", "canal-json"},
                                                                        {"debeziumJsonFormat", "debezium-json"},
                                                                        {"csvFormat", "csv"},
                                                                        {"rawFormat", "raw"},
                                                                        {"avroFormat", "avro"}};
  for (const auto& [tag, known] : kFormats) {
    if (TagOf(format) != tag) continue;
    std::string name(known);
    options.Set(scope + "format", name);
    Copy(format,
         {{"ignoreParseErrors", "ignore-parse-errors"},
          {"timestampFormatStandard", "timestamp-format.standard"},
          {"failOnMissingField", "fail-on-missing-field"},
          {"fieldDelimiter", "field-delimiter"},
          {"disableQuoteCharacter", "disable-quote-character"},
          {"quoteCharacter", "quote-character"},
          {"allowComments", "allow-comments"},
          {"escapeCharacter", "escape-character"},
          {"nullLiteral", "null-literal"},
          {"rawCharset", "charset"}},
         options, scope + name + ".");
    return name;
  }
  RefuseTag(format, "format");
}

void AddKafka(const Node& node, bool has_key, Block& options) {
  const std::string format = AddFormat(Required(node, "format"), options);
  const bool is_plain = format == "json" || format == "csv" || format == "avro";
  options.Set("connector", has_key && is_plain ? "upsert-kafka" : "kafka");
  options.Set("topic", Required(node, "topic")).Set("properties.bootstrap.servers", Required(node, "bootstrapServers"));
  if (TagOf(node) == "kafkaLoad" && is_plain && !has_key) options.Set("sink.ignore.changelog", "true");
  if (has_key && format == "csv") AddFormat(Required(node, "format"), options, "key.");
  Copy(node, {{"groupId", "properties.group.id"}}, options);
  if (has_key && is_plain) return;  // Such a topic is read from its start.
  Copy(node,
       {{"scanSpecificOffsets", "scan.startup.specific-offsets"},
        {"scanTimestampMillis", "scan.startup.timestamp-millis"}},
       options);
  if (const Node* mode = Given(node, "scanStartupMode")) {
    options.Set("scan.startup.mode",
                Node::String(absl::StrReplaceAll(mode->text(), {{"_MILLIS", ""}, {"_", "-"}}), mode->where()));
  }
}

void AddMySqlExtract(const Node& node, Block& options) {
  const std::vector<Node>& tables = ItemsOf(node, "tableNames");
  const Node* mode = Given(node, "extractMode");
  const bool scans = mode != nullptr && mode->text() == "SCAN";
  if (tables.empty() || (scans && tables.size() > 1))
    throw JobError(node.where(), "tableNames needs a table; for SCAN, just one");
  options.Set("connector", scans ? "jdbc" : "mysql-cdc").Set("table-name", Joined(tables, "|"));
  if (scans) {
    options.Set("url", Required(node, "url"));
    return;
  }
  const Node& database = Required(node, "database");
  options.Set("table-name", absl::StrReplaceAll(Joined(tables, "|"), {{"|" + database.text() + ".", "|"}}));
  options.Set("hostname", Required(node, "hostname")).Set("database-name", database);
  Copy(node, {{"port", "port"}, {"serverId", "server-id"}, {"serverTimeZone", "server-time-zone"}}, options);
  if (const std::string kinds = Joined(ItemsOf(node, "rowKindsFiltered"), "&"); !kinds.empty())
    options.Set("row-kinds-filtered", kinds);
}

Node OptionsOf(const Node& node, bool has_key) {
  const std::string& tag = TagOf(node);
  Block options(node.where());
  if (tag == "kafkaExtract" || tag == "kafkaLoad") {
    AddKafka(node, has_key, options);
  } else if (tag == "mysqlExtract") {
    AddMySqlExtract(node, options);
  } else if (tag == "mysqlLoad" || tag == "postgresLoad") {
    options.Set("connector", "jdbc").Set("url", Required(node, "url")).Set("table-name", Required(node, "tableName"));
  } else if (tag == "fileSystemExtract" || tag == "fileSystemLoad") {
    options.Set("connector", "filesystem").Set("path", Required(node, "path")).Set("format", Required(node, "format"));
  } else {
    RefuseTag(node, "node");
  }
  Copy(node, {{"username", "username"}, {"password", "password"}, {"sinkParallelism", "sink.parallelism"}}, options);
  if (const Node* properties = Given(node, "properties")) {
    for (const Node::Member& member : properties->members()) options.Set(member.key, member.value);
  }
  return options.ToNode();
}

sql_file::DeclaredWatermark WatermarkOf(const Node& watermark) {
  const Node& time = Required(watermark, "timeAttr");
  const Node* interval = Given(watermark, "interval");
  const Node* unit = Given(watermark, "timeUnit");
  const std::string amount = interval == nullptr ? "0" : absl::StrReplaceAll(TextOf(*interval, "value"), {{"'", ""}});
  const std::optional<int64_t> delay =
      ParseDuration(amount + " " + (unit == nullptr ? "SECOND" : TextOf(*unit, "timeUnit")));
  if (!delay) throw JobError(watermark.where(), "a watermark's interval is a number of seconds, minutes or hours");
  return {{TextOf(time, "name"), time.where()}, *delay};
}

}  // namespace

sql_file::DeclaredTable TableOf(const Node& node, std::string name) {
  sql_file::DeclaredTable table{{std::move(name), node.where()}};
  const Node* key = Given(node, "primaryKey");
  if (key != nullptr) table.key = absl::StrSplit(key->text(), absl::ByAnyChar(", "), absl::SkipEmpty());
  table.options = OptionsOf(node, !table.key.empty());
  for (const Node& field : ItemsOf(node, "fields")) {
    sql_file::DeclaredColumn column = ColumnOf(field);
    if (column.metadata && TagOf(node).starts_with("kafka")) NameEnvelopeMetadata(column.metadata->value);
    if (table.Find(column.name.value) != nullptr)
      throw JobError(column.name.where, "the node has two fields of this name");
    table.columns.push_back(std::move(column));
  }
  if (table.columns.empty()) throw JobError(node.where(), "this node needs its fields");
  for (const std::string& column : table.key) table.RequirePhysical(column, key->where());
  for (const char* property : {"partitionFields", "parFields"}) {
    for (const Node& field : table.partition_keys.empty() ? ItemsOf(node, property) : std::vector<Node>()) {
      table.partition_keys.push_back(table.RequirePhysical(TextOf(field, "name"), field.where()).name.value);
    }
  }
  if (const Node* watermark = Given(node, "watermarkField")) table.watermark = WatermarkOf(*watermark);
  return table;
}

}  // namespace etl::inlong

#include <absl/strings/str_replace.h>
#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "engine/data/column_builder.h"
#include "engine/data/text.h"
#include "engine/data/value_text.h"
#include "engine/run_error.h"
#include "interop/flink/blocks.h"
#include "interop/flink/casts.h"
#include "interop/flink/input_formats.h"
#include "interop/flink/patterns.h"

namespace etl::flink {
namespace {

/// On Flink, a reader that has no partition holds the watermark back for good.
void LimitReaders(const BlockContext& block, Properties& properties) {
  if (block.job.env.parallelism == 1 || !block.may_connect) return;
  const Progress progress = block.step.source->Measure({});
  if (progress.splits.empty()) {
    throw RunError(fmt::format("cannot count the partitions of {}, and no window would close with more readers: {}",
                               block.step.label, progress.failure));
  }
  // The partitions of one topic go to different readers, but those of two may not.
  std::map<std::string, int> counts;
  int most = 1;
  for (const auto& [name, split] : progress.splits) most = std::max(most, ++counts[name.substr(0, name.rfind('-'))]);
  if (most < block.job.env.parallelism) properties.emplace_back("scan.parallelism", std::to_string(most));
}

/// Declares the table, with the watermark if the job goes by one.
Rows Declare(BlockContext& block, Reading reading, Properties properties) {
  const std::optional<WatermarkSpec>& watermark = block.spec.watermark;
  if (watermark && block.has_state) {
    const auto time = std::ranges::find(reading.rows.columns, watermark->field, &NamedValue::name);
    if (time == reading.rows.columns.end() || time->value.type != TypeId::kTimestamp) {
      throw Unsupported("a watermark on anything but a column of type timestamp");
    }
    reading.declared.push_back("`time$$` AS " + AsWindowTime(time->value));
    reading.declared.push_back("WATERMARK FOR `time$$` AS `time$$` - " + Duration(watermark->delay_ms));
    time->value.sql = "`time$$`";
    if (block.step.plugin == "Kafka") {
      properties.emplace_back("scan.watermark.emit.strategy", "on-event");  // So no timer decides which row is late.
      if (watermark->idle_timeout_ms) {
        properties.emplace_back("scan.watermark.idle-timeout", fmt::format("{} ms", *watermark->idle_timeout_ms));
      }
      LimitReaders(block, properties);
    } else if (watermark->idle_timeout_ms) {
      throw Unsupported("idle_timeout on this source");
    }
  }
  properties.insert(properties.end(), reading.properties.begin(), reading.properties.end());
  reading.rows.from = block.script.AddTable("_source", reading.declared, properties);
  return std::move(reading.rows);
}

/// Flink passes over a file or a folder whose name begins with an underscore or a dot, even the one that it is given.
void RefuseHiddenFiles(const Source& source, std::string_view uri) {
  while (uri.ends_with('/')) uri.remove_suffix(1);
  const auto refuse = [](std::string_view name) {
    throw Unsupported(fmt::format("reading {}, which Flink takes for hidden by its name,", Excerpt(name)));
  };
  const std::string_view own_name = uri.substr(uri.rfind('/') + 1);
  if (own_name.starts_with('_') || own_name.starts_with('.')) refuse(own_name);
  for (const auto& [name, split] : source.Measure({}).splits) {
    if (name.starts_with('_') || name.find("/_") != std::string::npos) refuse(name);
  }
}

Rows ReadFiles(BlockContext& block, const Table& table) {
  BlockOptions& options = block.options;
  const std::string uri = FileUri(options);
  RefuseHiddenFiles(*block.step.source, uri);
  Properties properties{{"connector", "filesystem"}, {"path", uri}};
  const Node* schema = options.Take("schema");
  const Node* fields = schema != nullptr ? schema->Find("fields") : nullptr;
  const Node* listed = schema != nullptr ? schema->Find("columns") : nullptr;
  const size_t declared = fields != nullptr ? fields->members().size() : listed != nullptr ? listed->items().size() : 1;
  if (table.columns.size() > declared) throw Unsupported("a column from a name=value folder");
  std::error_code unknown;
  const bool waits = block.script.streaming() && !std::filesystem::is_regular_file(options.TakeText("path"), unknown);
  if (options.TakeWord("discovery_mode", waits ? "continuous" : "once") == "continuous") {
    // Flink reads a file once, and not what is appended to it later.
    throw Unsupported("watching a folder, without discovery_mode = once,");
  }
  options.TakeOneOf("compress_codec", {"none"});
  options.TakeOneOf("skip_header_row_number", {"0"});
  options.Ignore({"parse_partition_from_path", "enable_file_split", "file_split_size"});
  const std::string format = options.TakeWord("file_format_type", "json");
  return Declare(block, ReadFormat(format, table, schema != nullptr, Carrier::kFile, options), std::move(properties));
}

Rows ReadKafka(BlockContext& block, const Table& table) {
  BlockOptions& options = block.options;
  const std::string topic = options.TakeText("topic");
  Properties properties{{"connector", "kafka"}};
  if (options.TakeFlag("pattern")) {
    properties.emplace_back("topic-pattern", topic);
  } else {
    properties.emplace_back("topic", absl::StrReplaceAll(topic, {{",", ";"}, {" ", ""}}));
  }
  std::ranges::move(KafkaClientProperties(options), std::back_inserter(properties));
  const Properties defaults{{"properties.group.id", options.TakeText("consumer.group", "SeaTunnel-Consumer-Group")},
                            {"properties.auto.offset.reset", "latest"},
                            {"properties.isolation.level", "read_committed"}};
  for (const auto& property : defaults) {
    if (std::ranges::count(properties, property.first, &Properties::value_type::first) == 0) {
      properties.push_back(property);
    }
  }
  const std::string start = options.TakeOneOf("start_mode", {"group_offsets", "earliest", "latest", "timestamp"});
  properties.emplace_back("scan.startup.mode", start == "group_offsets" ? "group-offsets"
                                               : start == "timestamp"   ? start
                                                                        : start + "-offset");
  if (start == "timestamp") {
    properties.emplace_back("scan.startup.timestamp-millis", options.TakeText("start_mode.timestamp"));
  }
  if (!block.script.streaming()) properties.emplace_back("scan.bounded.mode", "latest-offset");
  const std::string discovery = options.TakeText("partition-discovery.interval-millis", "0");
  properties.emplace_back("scan.topic-partition-discovery.interval",
                          (discovery.starts_with('-') ? "0" : discovery) + " ms");
  if (!options.TakeFlag("commit_on_checkpoint", true)) {
    properties.emplace_back("properties.commit.offsets.on.checkpoint", "false");
  }
  options.TakeOneOf("format_error_handle_way", {"fail"});
  options.Ignore({"poll.timeout", "reader_cache_queue_size", "fail_on_data_loss"});
  const std::string format = options.TakeWord("format", "json");
  const bool has_schema = options.Take("schema") != nullptr;
  return Declare(block, ReadFormat(format, table, has_schema, Carrier::kMessage, options), std::move(properties));
}

Reading ReadColumns(const Table& table) {
  Reading reading;
  for (const Field& field : table.columns) {
    reading.declared.push_back(Quoted(field.name) + ' ' + JdbcTypeName(field.type));
    reading.rows.columns.push_back(Stored(field.name, field.type));
  }
  return reading;
}

Rows ReadDatabase(BlockContext& block, const Table& table) {
  Properties properties = JdbcLoginProperties(block.options);
  std::string path = block.options.TakeText("table_path");
  if (path.empty()) throw Unsupported("a Jdbc source without table_path");
  if (properties[1].second.starts_with("jdbc:mysql:")) {
    // Flink quotes the name as a whole.
    const size_t dot = path.find('.');
    const std::string_view address = std::string_view(properties[1].second).substr(0, properties[1].second.find('?'));
    if (dot != std::string::npos && !address.ends_with('/' + path.substr(0, dot))) {
      throw Unsupported("a table in another database than the URL's");
    }
    path.erase(0, dot + 1);
  }
  properties.emplace_back("table-name", path);
  block.options.Ignore({"partition_*", "split.*", "fetch_size", "enable_concurrent_read"});
  return Declare(block, ReadColumns(table), std::move(properties));
}

/// For the connector of Flink CDC.
Rows ReadBinlog(BlockContext& block, const Table& table) {
  BlockOptions& options = block.options;
  constexpr std::string_view kScheme = "jdbc:mysql://";
  const std::string url = options.TakeText("url", options.TakeText("base-url"));
  if (!url.starts_with(kScheme) || url.find_first_of("?@,[") != std::string::npos) {
    throw Unsupported("a URL that is more than jdbc:mysql://HOST:PORT/DATABASE");
  }
  const std::string address = url.substr(kScheme.size(), url.find('/', kScheme.size()) - kScheme.size());
  const size_t colon = address.find(':');
  const std::vector<std::string> names = options.TakeList("table-names");
  if (names.size() != 1) throw Unsupported("a capture without one name in table-names");
  if (table.primary_key.empty()) throw Unsupported("a captured table without a primary key");
  const size_t dot = names[0].find('.');
  if (!IsPlainText(names[0].substr(0, dot)) || !IsPlainText(names[0].substr(dot + 1))) {
    throw Unsupported("the name " + Excerpt(names[0]) + ", which Flink CDC takes for a pattern,");
  }
  const std::string start = options.TakeOneOf("startup.mode", {"initial", "earliest", "latest"});
  Properties properties{{"connector", "mysql-cdc"},
                        {"hostname", address.substr(0, colon)},
                        {"port", colon == std::string::npos ? "3306" : address.substr(colon + 1)},
                        {"username", options.TakeText("username", options.TakeText("user"))},
                        {"password", options.TakeText("password")},
                        {"database-name", names[0].substr(0, dot)},
                        {"table-name", names[0].substr(dot + 1)},
                        {"scan.startup.mode", start == "initial" ? start : start + "-offset"}};
  for (const char* same : {"server-id", "server-time-zone", "connect.max-retries", "connection.pool.size"}) {
    if (const Node* value = options.Take(same)) properties.emplace_back(same, value->text());
  }
  options.Ignore({"driver", "exactly_once", "snapshot.*", "connect.timeout.ms", "retry_timeout_sec"});
  Reading reading = ReadColumns(table);
  reading.declared.push_back(PrimaryKey(table.primary_key));
  reading.rows.changes = true;
  return Declare(block, std::move(reading), std::move(properties));
}

std::string ListedValue(const Node& value, const Type& type) {
  if (value.is_null()) return Literal(NullColumn(type, 1)).sql;
  ColumnBuilder builder(type, 1);
  // A number in a string column is respelt.
  const bool is_respelt = type == TypeId::kString && value.kind() == Node::Kind::kNumber &&
                          value.text().find_first_of(".eE") != std::string::npos;
  if (type.IsNested() || !value.is_scalar() || is_respelt || !AppendParsed(builder, value.text())) {
    throw Unsupported("this listed value of type " + type.ToString());
  }
  const Value literal = Literal(builder.Finish());
  return type == TypeId::kString || type == TypeId::kTimestamp ? PlainCast(literal.sql, type).sql : literal.sql;
}

Rows ReadListedRows(BlockContext& block, const Table& table) {
  const Node* listed = block.options.Take("rows");
  if (listed == nullptr || listed->items().empty()) throw Unsupported("a FakeSource of random rows");
  if (block.step.parallelism > 1) throw Unsupported("a FakeSource with several readers");
  if (block.spec.watermark && block.has_state) throw Unsupported("a watermark on a FakeSource");
  block.options.TakeOneOf("split.num", {"1"});
  block.options.Ignore({"schema.*", "row.num", "split.read-interval"});
  Rows rows;
  std::vector<std::string> lines;
  for (const Node& row : listed->items()) {
    const Node* kind = row.Find("kind");
    const std::string short_name = ShortKind(kind != nullptr ? kind->text() : "INSERT");
    rows.kinds.insert(short_name);
    std::vector<std::string> values{Text(short_name)};
    const Node& fields = *row.Find("fields");
    for (size_t i = 0; i < table.columns.size(); ++i) {
      const Node* value = i < fields.items().size() ? &fields.items()[i] : fields.Find(table.columns[i].name);
      values.push_back(ListedValue(value != nullptr ? *value : Node(), table.columns[i].type));
    }
    lines.push_back('(' + Joined(values) + ')');
  }
  std::vector<std::string> names{"`kind$$`"};
  for (const Field& field : table.columns) {
    rows.columns.push_back(Stored(field.name, field.type));
    names.push_back(Quoted(field.name));
  }
  if (rows.kinds != std::set<std::string>{"+I"}) rows.kind = names[0];
  rows.from = fmt::format("(VALUES\n  {}\n) AS listed ({})", Joined(lines, ",\n  "), Joined(names));
  return rows;
}

}  // namespace

std::string ShortKind(std::string_view name) {
  const std::string upper = AsciiUpper(name);
  return upper == "INSERT" ? "+I" : upper == "UPDATE_BEFORE" ? "-U" : upper == "UPDATE_AFTER" ? "+U" : "-D";
}

Rows WriteSource(BlockContext& block) {
  const std::string& plugin = block.step.plugin;
  const auto read = plugin == "LocalFile"    ? ReadFiles
                    : plugin == "Kafka"      ? ReadKafka
                    : plugin == "Jdbc"       ? ReadDatabase
                    : plugin == "MySQL-CDC"  ? ReadBinlog
                    : plugin == "FakeSource" ? ReadListedRows
                                             : nullptr;
  if (read == nullptr) throw Unsupported("this source");
  const std::vector<TablePtr> tables = block.step.source->tables();
  if (tables.size() != 1) throw Unsupported("a source of several tables");
  if (block.spec.is_reference && block.script.streaming()) throw Unsupported("reference = true");
  return read(block, *tables[0]);
}

}  // namespace etl::flink

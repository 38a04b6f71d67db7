#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include <algorithm>

#include "engine/data/text.h"
#include "interop/flink/blocks.h"
#include "interop/flink/casts.h"
#include "interop/flink/input_formats.h"

namespace etl::flink {
namespace {

struct Target {
  Properties properties;
  std::vector<std::string> key;  // The table's primary key, by which Flink upserts.
  std::string (*type_name)(const Type&) = TypeName;
};

/// JSON has only text for the keys of a map.
Type WithTextKeys(const Type& type) {
  const std::span<const Field> children = type.children();
  if (type.id() == TypeId::kArray) return Type::Array(WithTextKeys(children[0].type));
  if (type.id() == TypeId::kMap) {
    if (children[0].type != TypeId::kString && !children[0].type.IsInteger()) {
      throw Unsupported("a map with keys of type " + children[0].type.ToString());
    }
    return Type::Map(TypeId::kString, WithTextKeys(children[1].type));
  }
  if (type.id() != TypeId::kRow) return type;
  std::vector<Field> members(children.begin(), children.end());
  for (Field& member : members) member.type = WithTextKeys(member.type);
  return Type::Row(std::move(members));
}

/// `role` is what comes before the names of the properties.
void AddJson(const std::string& role, const std::string& format, BlockOptions& options, Rows& rows,
             Properties& properties) {
  const std::string standard = options.TakeOneOf("json_timestamp_standard", {"ISO-8601", "SQL"});
  properties.insert(properties.end(), {{role + "format", format},
                                       {role + format + ".timestamp-format.standard", standard},
                                       {role + format + ".encode.decimal-as-plain-number", "true"}});
  if (options.TakeFlag("json_omit_nulls") && role != "key.") {
    properties.emplace_back(role + format + ".encode.ignore-null-fields", "true");
  }
  for (NamedValue& column : rows.columns) {
    if (const Type type = WithTextKeys(column.value.type); type != column.value.type) {
      column.value = PlainCast(column.value.sql, type);
    }
  }
}

std::string QuotedForCsv(const std::string& text, const std::string& delimiter, bool is_first) {
  return Fill(R"(CASE WHEN NOT @2 OR POSITION(@1 IN @0) > 0 OR REGEXP(@0, '["\r\n]@3') )"
              R"(THEN '"' || REPLACE(@0, '"', '""') || '"' ELSE @0 END)",
              {text, Text(delimiter), IsNotBlank(text), is_first ? R"(|^\x{FEFF})" : ""});
}

/// Fails the job on a value that holds one of the separators, as the job does here.
std::string FreeOf(const std::string& text, std::span<const std::string> separators) {
  if (separators.empty()) return text;
  std::vector<std::string> tests;
  for (const std::string& separator : separators)
    tests.push_back(Fill("POSITION(@0 IN @1) > 0", {Text(separator), text}));
  return Fill("CASE WHEN @0 THEN @1 ELSE @2 END",
              {Joined(tests, " OR "), Failure("this text holds a delimiter", text, TypeId::kString), text});
}

/// Flink's csv quotes other values than ours, so each line is put together in SQL.
void AddDelimited(bool is_csv, Carrier carrier, BlockOptions& options, Rows& rows) {
  const std::string delimiter = TakeDelimiter(is_csv, carrier, options);
  const auto is_in_numbers = [](unsigned char byte) { return absl::ascii_isalnum(byte) || byte == '.' || byte == '-'; };
  std::vector<std::string> separators;
  if (rows.columns.size() > 1) separators.push_back(delimiter);
  if (carrier == Carrier::kFile) separators.insert(separators.end(), {"\n", "\r"});
  std::vector<std::string> fields;
  for (const NamedValue& column : rows.columns) {
    const Type& type = column.value.type;
    if (type != TypeId::kString && !type.IsNumeric() && type != TypeId::kBoolean && type != TypeId::kDate) {
      throw Unsupported("a column of type " + type.ToString() + " in text or csv");
    }
    std::string text = Convert(column.value, TypeId::kString).sql;
    if (type.id() == TypeId::kDecimal && type.scale() > 0) text = Fill("REGEXP_REPLACE(@0, '[.]?0+$', '')", {text});
    if (type == TypeId::kString || std::ranges::all_of(delimiter, is_in_numbers)) {
      text = is_csv ? QuotedForCsv(text, delimiter, fields.empty()) : FreeOf(text, separators);
    }
    fields.push_back("COALESCE(" + text + (is_csv && rows.columns.size() == 1 ? R"(, '""'))" : ", '')"));
  }
  rows.columns = {{"line", {fmt::format("CONCAT_WS({}, {})", Text(delimiter), Joined(fields)), TypeId::kString}}};
}

void KeepColumns(const std::vector<std::string>& names, Rows& rows) {
  if (names.empty()) return;
  std::vector<NamedValue> kept;
  kept.reserve(names.size());
  for (const std::string& name : names) {
    const auto any_case = [&](const NamedValue& column) { return EqualsIgnoringCase(column.name, name); };
    const auto alike = std::ranges::find_if(rows.columns, any_case);
    const std::string& own = rows.Find(name) != nullptr || alike == rows.columns.end() ? name : alike->name;
    kept.push_back({own, rows.at(own)});
  }
  rows.columns = std::move(kept);
}

Target WriteFiles(BlockContext& block, Rows& rows) {
  BlockOptions& options = block.options;
  if (rows.changes) throw Unsupported("writing updates and deletes to files");
  Target target{{{"connector", "filesystem"}, {"path", FileUri(options)}}};
  KeepColumns(options.TakeList("sink_columns"), rows);
  const std::string format = options.TakeWord("file_format_type", "csv");
  if (format == "json") {
    AddJson("", format, options, rows, target.properties);
  } else if (format == "csv" || format == "text") {
    AddDelimited(format == "csv", Carrier::kFile, options, rows);
    target.properties.emplace_back("format", "raw");
  } else {
    throw Unsupported("the format " + format);
  }
  if (block.script.streaming()) {
    // Only with this does each checkpoint, and so a stop, end the open files.
    target.properties.emplace_back("auto-compaction", "true");
  }
  if (!rows.order.empty()) target.properties.emplace_back("sink.parallelism", "1");
  options.TakeOneOf("data_save_mode", {"APPEND_DATA"});
  options.TakeOneOf("schema_save_mode", {"CREATE_SCHEMA_WHEN_NOT_EXIST"});
  options.TakeOneOf("compress_codec", {"none"});
  options.TakeOneOf("encoding", {"UTF-8", "UTF8"});
  options.Ignore({"batch_size", "tmp_path", "is_enable_transaction"});
  return target;
}

Target WriteKafka(BlockContext& block, Rows& rows) {
  BlockOptions& options = block.options;
  const std::string topic = options.TakeText("topic");
  if (topic.empty() || topic.find("${") != std::string::npos) throw Unsupported("a topic that is not fixed");
  std::vector<std::string> key = options.TakeList("partition_key_fields");
  if (key.empty() && rows.changes) key = block.step.input->primary_key;
  const std::string format = options.TakeOneOf("format", {"json", "text", "csv", "canal_json"});
  const bool upserts = rows.changes && format != "canal_json";
  const bool may_upsert = options.TakeFlag("upsert") || block.has_state;
  if (upserts && (key.empty() || !may_upsert)) throw Unsupported("writing changes that are no upserts by a key");
  Target target{{{"connector", upserts ? "upsert-kafka" : "kafka"}, {"topic", topic}}};
  std::ranges::move(KafkaClientProperties(options), std::back_inserter(target.properties));
  if (format.ends_with("json")) {
    AddJson("value.", format == "json" ? format : "canal-json", options, rows, target.properties);
  } else if (key.empty()) {
    AddDelimited(format == "csv", Carrier::kMessage, options, rows);
    target.properties.emplace_back("value.format", "raw");
  } else {
    throw Unsupported("a key beside text or csv");
  }
  if (!key.empty()) AddJson("key.", "json", options, rows, target.properties);
  if (upserts) {
    target.key = key;
  } else if (!key.empty()) {
    target.properties.emplace_back("key.fields", Joined(key, ";"));
  }
  const std::string prefix = options.TakeText("transaction_prefix", "etl-engine");
  if (options.TakeWord("semantics") == "exactly_once") {
    target.properties.emplace_back("sink.delivery-guarantee", "exactly-once");
    target.properties.emplace_back("sink.transactional-id-prefix",
                                   fmt::format("{}-{}-{}", prefix, block.job.name, block.step.name));
    // Flink's default is above the most that a broker allows by default.
    const std::string timeout = "properties.transaction.timeout.ms";
    if (std::ranges::count(target.properties, timeout, &Properties::value_type::first) == 0) {
      target.properties.emplace_back(timeout, "900000");
    }
  }
  options.Ignore({"marker_topic", "json_key"});
  return target;
}

Target WriteDatabase(BlockContext& block, Rows& rows) {
  BlockOptions& options = block.options;
  Target target{JdbcLoginProperties(options), options.TakeList("primary_keys"), JdbcTypeName};
  if (options.Take("query") != nullptr) throw Unsupported("a Jdbc sink with a query, in place of generate_sink_sql,");
  const std::string table = options.TakeText("table");
  if (table.empty() || table.find("${") != std::string::npos) throw Unsupported("a table whose name is not fixed");
  const std::string_view url = target.properties[1].second;
  const std::string database = options.TakeText("database");
  if (!database.empty() && !url.substr(0, url.find('?')).ends_with('/' + database)) {
    throw Unsupported("a table in another database than the URL's");
  }
  target.properties.emplace_back("table-name", table);
  const Table& input = *block.step.input;
  if (options.TakeFlag("use_input_keys", true) && target.key.empty()) {
    target.key = input.primary_key.empty() && !input.unique_keys.empty() ? input.unique_keys[0] : input.primary_key;
  }
  // Flink writes at least once, which only an upsert hides.
  if ((options.TakeFlag("is_exactly_once") || rows.changes) && target.key.empty()) {
    throw Unsupported("exactly once into a table without primary_keys");
  }
  target.properties.emplace_back("sink.buffer-flush.max-rows", options.TakeText("batch_size", "1000"));
  options.TakeOneOf("enable_upsert", {"true"});
  options.TakeOneOf("data_save_mode", {"APPEND_DATA"});
  options.TakeOneOf("schema_save_mode", {"CREATE_SCHEMA_WHEN_NOT_EXIST", "ERROR_WHEN_SCHEMA_NOT_EXIST", "IGNORE"});
  options.Ignore({"generate_sink_sql", "batch_interval_ms", "retry_timeout_sec", "max_retries", "marker_table",
                  "xa_data_source_class_name", "max_commit_attempts", "transaction_timeout_sec"});
  return target;
}

Target WriteConsole(BlockContext& block, Rows& /*rows*/) {
  const bool prints = block.step.plugin == "Console" && block.options.TakeFlag("log.print.data", true);
  block.options.Ignore({"layout", "table_width"});
  return {{{"connector", prints ? "print" : "blackhole"}}};
}

}  // namespace

void WriteSink(BlockContext& block, Rows rows) {
  const std::string& plugin = block.step.plugin;
  const auto write = plugin == "LocalFile"                          ? WriteFiles
                     : plugin == "Kafka"                            ? WriteKafka
                     : plugin == "Jdbc"                             ? WriteDatabase
                     : plugin == "Console" || plugin == "Blackhole" ? WriteConsole
                                                                    : nullptr;
  if (write == nullptr) throw Unsupported("this sink");
  if (block.script.streaming() && block.spec.output_mode > OutputMode::kAppend) {
    throw Unsupported("output_mode update or complete");
  }
  // A file has no kinds, and takes the row of an update as it takes an insert.
  if (!rows.kind.empty() && (plugin != "LocalFile" || rows.kinds.contains("-U") || rows.kinds.contains("-D"))) {
    throw Unsupported("writing listed rows with updates or deletes");
  }
  const Target target = write(block, rows);
  std::vector<std::string> columns;
  columns.reserve(rows.columns.size());
  for (const NamedValue& column : rows.columns) {
    columns.push_back(Quoted(column.name) + ' ' + target.type_name(column.value.type));
  }
  if (!target.key.empty()) columns.push_back(PrimaryKey(target.key));
  std::vector<std::string> order;
  order.reserve(rows.order.size());
  for (const Rows::SortKey& key : rows.order) order.push_back(key.sql + ' ' + key.direction);
  block.script.AddInsert(fmt::format("INSERT INTO {}\n{}{}", block.script.AddTable("_sink", columns, target.properties),
                                     rows.Select(), order.empty() ? "" : "\nORDER BY " + Joined(order)));
}

}  // namespace etl::flink

#include "connectors/kafka/sink/message_layout.h"

#include <absl/strings/str_join.h>
#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "config/spelling.h"
#include "connectors/kafka/message_columns.h"
#include "connectors/kafka/sink/settings.h"
#include "engine/data/text.h"
#include "engine/output/sink_input.h"

namespace etl::kafka {
namespace {

std::vector<size_t> ColumnsNamed(const Located<std::vector<std::string>>& names, const Table& input,
                                 std::string_view option) {
  std::vector<size_t> columns;
  columns.reserve(names.value.size());
  for (const std::string& name : names.value) columns.push_back(ColumnNamed(name, input, names.where, option));
  return columns;
}

/// The columns that a format of whole messages takes, by the names that SeaTunnel gives them.
std::vector<MessageColumn> ColumnsOfFormat(const Located<FormatId>& format) {
  if (format.value == FormatId::kCompatibleDebeziumJson) {
    return {{"key", Attribute::kKey, format.where}, {"value", Attribute::kValue, format.where}};
  }
  if (format.value != FormatId::kNative) return {};
  std::vector<MessageColumn> columns = NativeColumns(format.where);
  std::erase_if(columns, [](const MessageColumn& column) {
    return column.attribute == Attribute::kOffset || column.attribute == Attribute::kTimestampType;
  });
  return columns;
}

void PlaceColumn(const MessageColumn& column, const Table& input, MessageLayout& layout) {
  const size_t index = ColumnNamed(column.name, input, column.where, "a part of the message");
  const Type& type = input.columns[index].type;
  const auto place = [&](std::optional<size_t>& part, std::string_view name, bool fits, std::string_view needed) {
    if (part) throw JobError(column.where, fmt::format("two columns give the message's {}", name));
    if (!fits) {
      throw JobError(column.where, fmt::format("the column {} is {}, and the message's {} needs {}",
                                               Excerpt(column.name), type.ToString(), name, needed));
    }
    part = index;
  };
  switch (column.attribute) {
    case Attribute::kKey:
    case Attribute::kKeyBytes:
      return place(layout.key_column, "key", !type.IsNested(), "a scalar");
    case Attribute::kValue:
      return place(layout.value_column, "value", !type.IsNested(), "a scalar");
    case Attribute::kPartition:
      return place(layout.partition_column, "partition", type.IsInteger(), "an integer");
    case Attribute::kTimestamp:
    case Attribute::kTime:
      return place(layout.time_column, "timestamp", type.IsInteger() || type.id() == TypeId::kTimestamp,
                   "a timestamp, or epoch milliseconds");
    case Attribute::kHeaders:
      return place(layout.headers_column, "headers", type.id() == TypeId::kMap, "a map");
    case Attribute::kHeader:
      return layout.header_columns.push_back(index);
    case Attribute::kMember:
      throw JobError(column.where, "only a source takes a member of the value; leave this column out");
    case Attribute::kTombstone:
      throw JobError(column.where, "a sink writes tombstones for deletes, with upsert = true; leave this column out");
    case Attribute::kTopic:
      throw JobError(column.where,
                     fmt::format("to take the topic from a column, write topic = \"${{{}}}\"", column.name));
    default:
      throw JobError(column.where, "the broker sets the offset and the timestamp's type; leave this column out");
  }
}

std::vector<size_t> ValueColumns(const SinkOptions& options, const Table& input, const MessageLayout& layout) {
  if (!options.value_fields.value.empty())
    return ColumnsNamed(options.value_fields, input, "kafka_message_value_fields");
  std::vector<size_t> columns(input.columns.size());
  std::iota(columns.begin(), columns.end(), 0);
  std::erase_if(columns, [&](size_t column) { return std::ranges::count(layout.header_columns, column) > 0; });
  return columns;
}

/// A key must not depend on the row's kind or on a schema that describes the value, so most formats have JSON keys.
FormatOptions KeyFormat(const SinkOptions& value) {
  const FormatId format = value.format.value;
  const bool is_kept = format == FormatId::kText || format == FormatId::kCsv ||
                       (format == FormatId::kAvro && !value.registry_url && !value.avro_schema);
  if (is_kept && !value.json_key) return static_cast<const FormatOptions&>(value);
  FormatOptions json;
  json.json_timestamps = value.json_timestamps;
  return json;
}

/// Changes to one row stay in order only within one partition.
Located<std::vector<std::string>> KeyFields(const SinkOptions& options, const MessageLayout& layout,
                                            const PluginContext& context) {
  const bool is_placed = options.partition || layout.key_column || layout.partition_column;
  if (!options.key_fields.value.empty() || !context.changes || is_placed) return options.key_fields;
  if (context.input->primary_key.empty() || !options.assign_partitions.value.empty()) {
    context.warnings.Add(context.step.where,
                         "the input holds updates and deletes, which may overtake each other on "
                         "different partitions; set partition_key_fields");
    return {};
  }
  return {context.input->primary_key, context.step.where};
}

void CheckPlacement(const SinkOptions& options, const MessageLayout& layout) {
  if (layout.key_column && !options.key_fields.value.empty()) {
    throw JobError(options.key_fields.where, "a column gives the message's key already; remove partition_key_fields");
  }
  if (layout.partition_column && (options.partition || !options.assign_partitions.value.empty())) {
    throw JobError(options.format.where,
                   "a column gives the message's partition already; remove partition and assign_partitions");
  }
  if (layout.value_column && !options.value_fields.value.empty()) {
    throw JobError(options.value_fields.where,
                   "this format takes the column value as it is; remove kafka_message_value_fields");
  }
}

}  // namespace

size_t ColumnNamed(const std::string& name, const Table& input, const Location& where, std::string_view option) {
  if (const auto column = FindField(input.columns, name)) return *column;
  throw JobError(PlaceOfItem(where, name), fmt::format("{}: the input has no column {}; its columns are {}", option,
                                                       Excerpt(name), absl::StrJoin(FieldNames(input.columns), ", ")));
}

MessageLayout ResolveLayout(const SinkOptions& options, const std::string& topic, const PluginContext& context) {
  const Table& input = *context.input;
  MessageLayout layout;
  for (const MessageColumn& column : ColumnsOfFormat(options.format)) PlaceColumn(column, input, layout);
  for (const MessageColumn& column : ReadMessageColumns(options.message_columns, options.header_fields)) {
    PlaceColumn(column, input, layout);
  }
  CheckPlacement(options, layout);

  const bool upserts = options.upserts || output::RulesGovernChanges(context);
  const FormatContext format_context{Medium::kMessages, topic, context.warnings};
  if (!layout.value_column) {
    layout.value_format =
        MakeOutputFormat(options, context.input, ValueColumns(options, input, layout), format_context);
    if (context.changes && !layout.value_format->writes_changes() && !upserts) {
      context.warnings.Add(options.format.where,
                           "the input holds updates and deletes, which this format writes like inserts; use "
                           "debezium_json or canal_json, or a RowKindExtractor transform");
    }
  }
  layout.key_fields = ColumnsNamed(KeyFields(options, layout, context), input, "partition_key_fields");
  if (!layout.key_fields.empty()) {
    layout.key_format = MakeOutputFormat(KeyFormat(options), context.input, layout.key_fields, format_context);
  }
  // assign_partitions goes by the value, so it would scatter the records of one key.
  layout.tombstones =
      upserts && layout.has_key() && !layout.writes_changes() && options.assign_partitions.value.empty();
  return layout;
}

}  // namespace etl::kafka

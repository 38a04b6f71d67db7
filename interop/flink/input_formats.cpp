#include "interop/flink/input_formats.h"

#include <fmt/core.h>

#include <algorithm>

#include "engine/data/text.h"
#include "interop/flink/casts.h"
#include "transforms/sql/functions/builtin.h"

namespace etl::flink {
namespace {

/// Flink's JSON reader takes 1 for false, knows one spelling of a date, and needs text for the keys of a map. Inside an
/// array or a map only a CAST can convert, so a date or time is left to the reader there, which fails on another
/// spelling.
Type JsonType(const Type& type, bool is_element = false) {
  const std::span<const Field> children = type.children();
  if (type == TypeId::kTime && is_element) throw Unsupported("a time inside an array or a map");
  if (type == TypeId::kBoolean || (sql::IsMoment(type) && !is_element)) return TypeId::kString;
  if (type.id() == TypeId::kArray) return Type::Array(JsonType(children[0].type, true));
  if (type.id() == TypeId::kMap) return Type::Map(TypeId::kString, JsonType(children[1].type, true));
  if (type.id() != TypeId::kRow) return type;
  std::vector<Field> members(children.begin(), children.end());
  for (Field& member : members) member.type = JsonType(member.type, is_element);
  return Type::Row(std::move(members));
}

Value FromJson(const std::string& sql, const Type& type) {
  const Type read = JsonType(type);
  if (!type.IsNested() || read == type) return Convert({sql, read}, type);
  if (type.id() != TypeId::kRow) return PlainCast(sql, type);
  std::vector<std::string> members;
  for (const Field& member : type.children()) {
    members.push_back(FromJson(sql + '.' + Quoted(member.name), member.type).sql);
  }
  return {fmt::format("CASE WHEN {} IS NOT NULL THEN {} END", sql, PlainCast("ROW(" + Joined(members) + ')', type).sql),
          type};
}

Reading ReadJson(const Table& table, const std::string& format) {
  Reading reading{.properties = {{"format", format}, {format + ".timestamp-format.standard", "ISO-8601"}}};
  // The other decoder gives 1.50 for a string column, and not 1.5.
  if (format == "json") reading.properties.emplace_back("json.decode.json-parser.enabled", "false");
  for (const Field& field : table.columns) {
    reading.declared.push_back(Quoted(field.name) + ' ' + TypeName(JsonType(field.type)));
    reading.rows.Put(field.name, FromJson(Quoted(field.name), field.type));
  }
  return reading;
}

Reading ReadCanal(const Table& table) {
  Reading reading = ReadJson(table, "canal-json");
  reading.rows.changes = true;
  return reading;
}

Value FromField(const std::string& field, const Type& type, const std::optional<std::string>& null_text) {
  if (type == TypeId::kBytes || type.IsNested()) throw Unsupported("a column of type " + type.ToString() + " in text");
  std::string text = null_text ? fmt::format("NULLIF({}, {})", field, Text(*null_text)) : field;
  if (!null_text || type != TypeId::kString) text = Fill("CASE WHEN @0 THEN @1 END", {IsNotBlank(text), text});
  return Convert({text, TypeId::kString}, type);
}

/// Without its byte order mark.
constexpr const char* kUnmarkedLine = R"(TRIM(LEADING U&'\FEFF' FROM `line`))";

Reading ReadLines(const Table& table, Carrier carrier) {
  Reading reading{.declared = {"`line` STRING"}, .properties = {{"format", "raw"}}};
  if (carrier == Carrier::kMessage) {
    reading.rows.conditions = {"`line` <> ''"};
    reading.rows.Put(table.columns[0].name, {"`line`", TypeId::kString});
    return reading;
  }
  const std::string failure = Failure("Flink does not end a record at a carriage return", "`line`", TypeId::kBoolean);
  reading.rows.conditions = {Fill("CASE WHEN POSITION(@0 IN `line`) > 0\n  THEN @1\n  ELSE @2 END",
                                  {Text("\r"), failure, IsNotBlank(kUnmarkedLine)})};
  reading.rows.Put(table.columns[0].name, {kUnmarkedLine, TypeId::kString});
  return reading;
}

Reading ReadDelimited(bool is_csv, const Table& table, Carrier carrier, BlockOptions& options) {
  const std::string delimiter = TakeDelimiter(is_csv, carrier, options);
  if (delimiter.find_first_of("\\[") != std::string::npos || (is_csv && delimiter.size() != 1)) {
    throw Unsupported("field_delimiter = " + Excerpt(delimiter));
  }
  const Node* null_format = options.Take("null_format");
  const std::optional<std::string> null_text =
      null_format != nullptr ? std::optional(null_format->text()) : std::nullopt;
  const auto is_string = [](const Field& field) { return field.type == TypeId::kString; };
  if (is_csv && null_text && std::ranges::any_of(table.columns, is_string)) {
    throw Unsupported("null_format with a string in csv, where Flink cannot tell if it was in quotes,");
  }
  options.Ignore({"field_count"});  // It only makes bad records.
  Reading reading = is_csv ? Reading{.properties = {{"format", "csv"}, {"csv.field-delimiter", delimiter}}}
                           : ReadLines(table, carrier);
  if (is_csv) reading.properties.emplace_back("csv.quote-character", options.TakeText("quote_char", "\""));
  for (size_t index = 0; const Field& field : table.columns) {
    if (is_csv) reading.declared.push_back(Quoted(field.name) + " STRING");
    const std::string_view line = index == 0 ? kUnmarkedLine : "`line`";
    const std::string text =
        is_csv ? Quoted(field.name) : fmt::format("SPLIT_INDEX({}, {}, {})", line, Text(delimiter), index++);
    reading.rows.Put(field.name, FromField(text, field.type, null_text));
  }
  // To Flink a blank line is a row of one field.
  if (is_csv && table.columns.size() == 1 && carrier == Carrier::kFile) {
    reading.rows.conditions = {IsNotBlank(Quoted(table.columns[0].name))};
  }
  return reading;
}

}  // namespace

std::string TakeDelimiter(bool is_csv, Carrier carrier, BlockOptions& options) {
  return options.TakeText("field_delimiter", is_csv || carrier == Carrier::kMessage ? "," : "\x01");
}

Reading ReadFormat(const std::string& format, const Table& table, bool has_schema, Carrier carrier,
                   BlockOptions& options) {
  options.TakeOneOf("encoding", {"UTF-8", "UTF8"});
  const bool is_text = format == "text" || format == "csv";
  if (!has_schema && table.columns[0].type.IsNested())
    throw Unsupported("a topic without a schema, unless its format is raw,");
  if (!has_schema && (is_text || format == "json")) return ReadLines(table, carrier);
  if (format == "raw" && table.columns.size() == 1 && table.columns[0].type == TypeId::kString) {
    Reading reading = ReadLines(table, carrier);
    if (carrier == Carrier::kMessage) reading.rows.conditions = {"`line` IS NOT NULL"};
    return reading;
  }
  if (format == "json") return ReadJson(table, format);
  if (format == "canal_json") return ReadCanal(table);
  if (is_text) return ReadDelimited(format == "csv", table, carrier, options);
  throw Unsupported("the format " + format);
}

}  // namespace etl::flink

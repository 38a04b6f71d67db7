#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>

#include <array>
#include <filesystem>
#include <utility>

#include "engine/io/file_system.h"
#include "engine/run_error.h"
#include "interop/seatunnel1/field_names.h"
#include "interop/seatunnel1/filters.h"

namespace etl::seatunnel1 {
namespace {

using sql::SparkString;

Block Compute(const PluginBlock& filter) { return Block("Compute", filter.where()).Set("engine", "SPARK"); }

/// Mistakes in the expression are told at `source`, since a wrong name there is their usual cause.
Block SetField(const PluginBlock& filter, const Node& target, const Node& source, const std::string& expression) {
  return Compute(filter).Set("columns",
                             Block(filter.where()).Set(target.text(), Node::String(expression, source.where())));
}

/// Of a filter that makes one field of one: `call` is its SQL around the source field.
Block MapField(PluginBlock& filter, const std::string& default_target, std::string_view before,
               std::string_view after = ")") {
  const Node source = TakeSourceField(filter);
  const bool in_place = default_target.empty();
  const Node target = filter.Take("target_field", in_place ? source.text() : default_target);
  return SetField(filter, RequireNewName(target), source, fmt::format("{}{}{}", before, FieldSql(source), after));
}

Block Add(PluginBlock& filter) {
  const Node value = filter.Require("value");
  return SetField(filter, RequireNewName(filter.Require("target_field")), value, SparkString(value.text()));
}

Block Remove(PluginBlock& filter) {
  return Compute(filter).Set("remove", Node::List(filter.RequireList("source_field"), filter.where()));
}

Block Rename(PluginBlock& filter) {
  const Node source = TakeSourceField(filter);
  return Compute(filter).Set(
      "rename", Block(source.where()).Set(source.text(), RequireNewName(filter.Take("target_field", "renamed"))));
}

Block Convert(PluginBlock& filter) {
  const Node source = filter.Require("source_field");
  if (filter.Peek("new_type") == nullptr) filter.Require("new_type");
  const std::string type = filter.TakeChoice("new_type", {{"string", "string"},
                                                          {"integer", "int"},
                                                          {"long", "bigint"},
                                                          {"float", "float"},
                                                          {"double", "double"},
                                                          {"boolean", "boolean"}});
  if (source.text().find('.') != std::string::npos) RequireNewName(source);
  return SetField(filter, source, source, fmt::format("try_cast({} as {})", FieldSql(source), type));
}

Block Replace(PluginBlock& filter) {
  const std::string pattern = SparkString(filter.Require("pattern").text());
  const std::string replacement = SparkString(filter.Require("replacement").text());
  return MapField(filter, "replaced", "regexp_replace(", fmt::format(", {}, {})", pattern, replacement));
}

Block Truncate(PluginBlock& filter) {
  constexpr int64_t kDefaultLength = 256;
  return MapField(filter, "truncated", "substring(",
                  fmt::format(", 1, {})", filter.TakeNumber("max_length").value_or(kDefaultLength)));
}

Block Checksum(PluginBlock& filter) {
  return MapField(filter, "checksum",
                  filter.TakeChoice("method", {{"SHA1", "sha1("}, {"MD5", "md5("}, {"CRC32", "crc32("}}));
}

Block Uuid(PluginBlock& filter) {
  const Node target = filter.Take("target_field", "uuid");
  return SetField(filter, RequireNewName(target), target, "monotonically_increasing_id()");
}

Block Repartition(PluginBlock& filter) {
  filter.TakeNumber("num_partitions");
  return Compute(filter);
}

/// The text, with the clock in that pattern for each `${now}`.
std::string TemplateSql(const std::string& text, const std::string& pattern) {
  std::vector<std::string> pieces = absl::StrSplit(text, "${now}");
  for (std::string& piece : pieces) piece = SparkString(piece);
  return fmt::format("concat({})",
                     absl::StrJoin(pieces, fmt::format(", date_format(current_timestamp(), {}), ", pattern)));
}

Block Date(PluginBlock& filter) {
  const Node source = filter.Take("source_field", std::string(kRoot));
  const Node target = RequireNewName(filter.Take("target_field", "datetime"));
  const std::string from = filter.Take("source_time_format", "UNIX_MS").text();
  const std::string to = SparkString(filter.Take("target_time_format", "yyyy/MM/dd HH:mm:ss").text());
  const std::string fallback = TemplateSql(filter.Take("default_value", "${now}").text(), to);
  filter.Take("time_zone");  // The release reads neither.
  filter.Take("locale");

  const std::string text = fmt::format("cast({} as string)", FieldSql(source));
  const std::string number = fmt::format("if({0} rlike '^[-+]?[0-9]{{1,15}}$', cast({0} as bigint), null)", text);
  std::string time = fmt::format("parse_timestamp({}, {})", text, SparkString(from));
  if (from == "UNIX" || from == "UNIX_MS")
    time = fmt::format("timestamp_millis({}{})", number, from == "UNIX" ? " * 1000" : "");
  if (source.text() == kRoot) time = "current_timestamp()";
  return SetField(filter, target, source, fmt::format("coalesce(date_format({}, {}), {})", time, to, fallback));
}

Block Watermark(PluginBlock& filter) {
  const Node source = filter.Require("time_field");
  const Node target = RequireNewName(filter.Require("watermark_field"));
  const std::string unit = filter.TakeChoice("time_type", {{"UNIX", "1"}, {"UNIX_MS", "1000"}, {"string", ""}});
  const std::string pattern = SparkString(filter.Take("time_pattern", "yyyy-MM-dd HH:mm:ss").text());
  const std::string time = unit.empty()
                               ? fmt::format("to_timestamp({}, {})", FieldSql(source), pattern)
                               : fmt::format("cast(cast({} as bigint) div {} as timestamp)", FieldSql(source), unit);
  // Spark waits for no partition. One that is silent must not hold the windows open for good.
  const Block watermark = Block(filter.where())
                              .Set("field", target)
                              .Set("delay", filter.Require("delay_threshold"))
                              .Set("idle_timeout", "10 s");
  return SetField(filter, target, source, time).Set("watermark", watermark);
}

Block Split(PluginBlock& filter) {
  const Node source = TakeSourceField(filter);
  const std::optional<Node> target = TakeNestingTarget(filter);
  const std::vector<Node> names = filter.RequireList(filter.Peek("keys") != nullptr ? "keys" : "fields");
  const Node delimiter = filter.Take("delimiter", " ");
  const std::string field = FieldSql(source);

  Block columns(filter.where());
  std::vector<std::string> members;
  for (size_t index = 0; index < names.size(); ++index) {
    const std::string name = RequireNewName(names[index]).text();
    const std::string part = fmt::format(R"(coalesce(trim(both ' \t\n\r' from split({}, {})[{}]), ''))", field,
                                         SparkString(delimiter.text()), index);
    members.push_back(fmt::format("{}, {}", SparkString(name), part));
    if (!target)
      columns.Set(name, Node::String(fmt::format("if({} is null, null, {})", field, part), delimiter.where()));
  }
  if (target) {
    columns.Set(target->text(),
                Node::String(fmt::format("if({} is null, null, named_struct({}))", field, absl::StrJoin(members, ", ")),
                             delimiter.where()));
  }
  Block split = Compute(filter).Set("if_present", source).Set("columns", columns);
  // Watching for a null costs a batch job a pass over its input, and a message is never one.
  const std::optional<Node> tag = filter.Take("tag_on_failure");
  if (!tag && source.text() == kMessageField) return split;
  const std::string name = tag ? RequireNewName(*tag).text() : "_tag";
  return split.Set("tags", Block(filter.where()).Set(name, fmt::format("if({} is null, 'split', null)", field)));
}

Node ReadSample(const Node& file, const std::string& folder) {
  const std::string path = std::filesystem::path(folder) / file.text();
  try {
    if (std::optional<std::string> text = LocalFileSystem().Read(path))
      return Node::String(*std::move(text), file.where());
  } catch (const RunError& error) {
    throw JobError(file.where(), error.what());
  }
  throw JobError(file.where(), fmt::format("there is no file {}; schema_dir names its folder", Excerpt(path)));
}

Block Json(PluginBlock& filter) {
  const Node source = TakeSourceField(filter);
  const std::optional<Node> target = TakeNestingTarget(filter);
  Block json("Json", filter.where());
  json.Set("source_field", source).SetIfGiven("target_field", target).Set("bad_json", "keep");
  if (!target && source.text() == kMessageField) json.SetFlag("replace_row", true);
  const std::string folder = filter.Take("schema_dir", "plugins/json/files/schemas").text();
  const Node file = filter.Take("schema_file", "");
  return TrimBlanks(file.text()).empty() ? json : json.Set("sample", ReadSample(file, folder));
}

Block KeyValue(PluginBlock& filter) {
  Block pairs("KeyValue", filter.where());
  pairs.Set("source_field", TakeSourceField(filter)).SetIfGiven("target_field", TakeNestingTarget(filter));
  for (const char* key : {"field_split", "value_split"}) pairs.SetIfGiven(key, filter.Take(key));
  if (const Node prefix = filter.Take("field_prefix", ""); !prefix.text().empty())
    pairs.Set("field_prefix", RequireNewName(prefix));
  for (const char* key : {"include_fields", "exclude_fields"}) pairs.SetIfGiven(key, filter.TakeAny(key));
  Block defaults(filter.where());
  for (const Node& pair : filter.TakeList("default_values")) {
    const std::string_view text = pair.text();
    const size_t equals = text.find('=');
    if (equals == std::string_view::npos) throw JobError(pair.where(), R"(a default value is written "key=value")");
    const Node key = Node::String(std::string(TrimBlanks(text.substr(0, equals))), pair.where());
    defaults.Set(RequireNewName(key).text(), std::string(TrimBlanks(text.substr(equals + 1))));
  }
  return defaults.empty() ? pairs : pairs.Set("default_values", defaults);
}

Block Grok(PluginBlock& filter) {
  Block grok("Grok", filter.where());
  grok.Set("source_field", TakeSourceField(filter)).Set("pattern", filter.Require("pattern"));
  filter.Take("named_captures_only");  // The release reads neither.
  filter.Take("tag_on_failure");
  return grok.SetIfGiven("patterns_dir", filter.Take("patterns_dir"))
      .SetIfGiven("target_field", TakeNestingTarget(filter));
}

struct RowFilter {
  std::string_view name;
  Block (*translate)(PluginBlock&);
};

constexpr std::array<RowFilter, 19> kRowFilters = {{
    {"add", Add},
    {"checksum", Checksum},
    {"convert", Convert},
    {"date", Date},
    {"grok", Grok},
    {"json", Json},
    {"kv", KeyValue},
    {"lowercase", [](PluginBlock& filter) { return MapField(filter, "lowercased", "lower("); }},
    {"remove", Remove},
    {"rename", Rename},
    {"repartition", Repartition},
    {"replace", Replace},
    {"split", Split},
    {"truncate", Truncate},
    {"uppercase", [](PluginBlock& filter) { return MapField(filter, "uppercased", "upper("); }},
    {"urldecode", [](PluginBlock& filter) { return MapField(filter, "", "urldecode("); }},
    {"urlencode", [](PluginBlock& filter) { return MapField(filter, "", "urlencode("); }},
    {"uuid", Uuid},
    {"watermark", Watermark},
}};

}  // namespace

std::optional<Block> TranslateRowFilter(PluginBlock& filter) {
  for (const auto& [name, translate] : kRowFilters) {
    if (filter.Is(name)) return translate(filter);
  }
  return std::nullopt;
}

std::vector<std::string> RowFilterNames() {
  std::vector<std::string> names;
  names.reserve(kRowFilters.size());
  for (const RowFilter& filter : kRowFilters) names.emplace_back(filter.name);
  return names;
}

}  // namespace etl::seatunnel1

#include <fmt/core.h>

#include "engine/data/number_text.h"
#include "engine/data/text.h"
#include "interop/flink/blocks.h"
#include "interop/flink/casts.h"
#include "interop/flink/expressions.h"
#include "transforms/text/regex.h"

namespace etl::flink {
namespace {

/// Members and indexes mean the same to Flink, which uses the same library as SeaTunnel. Throws Unsupported for any
/// other path.
std::string LastStep(const std::string& path) {
  Regex definite(R"(\$(\.[\p{L}\p{N}_-]+|\['[^'\\]+'\]|\[\d+\])*)", {.whole = true});
  if (!definite.Find(path))
    throw Unsupported("the path " + Excerpt(path) + ", which is more than members and indexes,");
  return std::string(definite.Group(1).value_or(""));
}

/// Flink's functions take a null for a missing value. But a list of members or indexes gives just those that exist.
std::string HoldsNull(const std::string& document, const std::string& path) {
  const std::string step = LastStep(path);
  if (step.empty()) return Fill("TRIM(@0) = 'null'", {document});
  const std::string key = step[0] == '.' ? '\'' + step.substr(1) + '\'' : step.substr(1, step.size() - 2);
  const std::string twice = fmt::format("strict {0}[{1},{1}]", path.substr(0, path.size() - step.size()), key);
  return Fill(R"(REGEXP(JSON_QUERY(@0, @1), 'null[\]}]$'))", {document, Text(twice)});
}

Value ValueAt(const std::string& document, const std::string& path, const Type& type, bool or_null) {
  const std::vector arguments{document, Text("lax " + path)};
  if (type.id() == TypeId::kArray && type.children()[0].type.IsNumeric() && !or_null) {
    return PlainCast(Fill("JSON_QUERY(@0, @1 RETURNING ARRAY<STRING>)", arguments), type);
  }
  if (type.IsNested() || type == TypeId::kBytes) throw Unsupported("dest_type = " + type.ToString());
  const std::string scalar = Fill("JSON_VALUE(@0, @1)", arguments);
  if (type != TypeId::kString) return Convert({scalar, TypeId::kString}, type, sql::Dialect::kZeta, or_null);
  // Flink would sort an object's keys.
  const std::string whole = Fill("JSON_QUERY(@0, @1)", arguments);
  // A fraction is respelt as a double, unless it has more digits than one holds.
  const std::string is_fraction = Fill(
      R"(REGEXP(JSON_QUERY(@0, @1 WITH UNCONDITIONAL ARRAY WRAPPER), '^\[-?(?=[\d.]{1,16}[E\]])\d+[.E]'))", arguments);
  return {Fill("CASE WHEN @0 IS NOT NULL THEN @1\n    WHEN @2\n    THEN CAST(CAST(@3 AS DOUBLE) AS STRING) ELSE @3 END",
               {whole, Failure("an object or array has another text on Flink", whole, type), is_fraction, scalar}),
          type};
}

/// Flink gives null for broken JSON, and for the bare keys and words that pass here.
std::string OnlyOfJson(const std::string& document, const std::string& value) {
  return Fill("CASE WHEN CASE WHEN @0 IS NULL OR @0 IS JSON THEN TRUE ELSE @1 END\n    THEN @2 END",
              {document, Failure("this is not strict JSON", document, TypeId::kBoolean), value});
}

/// In a map, or in a row, which is the array of its fields. Only a value that needs no conversion is carried over.
Value TypedValueAt(Value value, const std::string& path, const Type& type) {
  LastStep(path);  // Refuses all but members and indexes.
  Regex step(R"(\.([^.\[]+)|\['([^']+)'\]|\[(\d+)\])");
  for (step.Start(path); step.Next();) {
    const std::span<const Field> children = value.type.children();
    const std::optional<std::string_view> key = step.Group(1) ? step.Group(1) : step.Group(2);
    const int64_t index = ParseInteger(step.Group(3).value_or("")).value_or(INT64_MAX);
    if (value.type.id() == TypeId::kRow && index < std::ssize(children)) {
      value = Member(value, children[index].name);
    } else if (value.type.id() == TypeId::kMap && key && children[0].type == TypeId::kString) {
      value = Member(value, std::string(*key));
    } else {
      throw Unsupported(fmt::format("the path {} in a value of type {}", Excerpt(path), value.type.ToString()));
    }
  }
  if (value.type == type && !type.IsNested()) return value;
  if (value.type.IsInteger() && type == TypeId::kString) return Convert(value, type);
  throw Unsupported(fmt::format("a path to a {} with dest_type = {}", value.type.ToString(), type.ToString()));
}

}  // namespace

Rows WriteJsonPath(BlockContext& block, Rows rows) {
  const bool skips_rows = block.options.TakeOneOf("row_error_handle_way", {"FAIL", "SKIP"}) == "SKIP";
  const Rows input = rows;
  const std::vector<Field>& outputs = block.step.output->columns;
  for (const Node& column : block.options.Take("columns")->items()) {
    BlockOptions entry(column);
    const Value& source = input.at(entry.TakeText("src_field"));
    const std::string way = entry.TakeWord("column_error_handle_way", skips_rows ? "skip_row" : "fail");
    const std::vector<std::string> paths = entry.TakeList("path");
    const std::vector<std::string> names = entry.TakeList("dest_field");
    entry.Ignore({"dest_type*"});
    entry.RefuseRest();
    for (size_t i = 0; i < paths.size(); ++i) {
      const Type& type = outputs.at(FindField(outputs, names.at(i)).value_or(outputs.size())).type;
      if (source.type.IsNested() && way != "skip_row") {
        rows.Put(names[i], TypedValueAt(source, paths[i], type));
        continue;
      }
      if (source.type != TypeId::kString) throw Unsupported("a src_field of type " + source.type.ToString());
      const std::string holds_null = HoldsNull(source.sql, paths[i]);
      Value value = ValueAt(source.sql, paths[i], type, way != "fail");
      if (way == "fail") value.sql = OnlyOfJson(source.sql, value.sql);
      rows.Put(names[i], value);
      if (way != "skip_row") continue;
      rows.conditions.push_back(Fill("(@0 IS NULL OR @1 IS NOT NULL\n    OR @2)", {source.sql, value.sql, holds_null}));
    }
  }
  return rows;
}

}  // namespace etl::flink

#include <fmt/core.h>

#include "engine/data/text.h"
#include "interop/flink/blocks.h"
#include "interop/flink/casts.h"
#include "transforms/text/regex.h"

namespace etl::flink {
namespace {

/// Members and indexes mean the same to Flink, which uses the same library as SeaTunnel.
void RequireOneMatch(const std::string& path) {
  Regex definite(R"(\$(\.[\p{L}\p{N}_-]+|\['[^'\\]+'\]|\[\d+\])*)", {.whole = true});
  definite.Start(path);
  if (!definite.Next()) throw Unsupported("the path " + Excerpt(path) + ", which is more than members and indexes,");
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
  return {Fill("CASE WHEN @0 IS NULL THEN @1 ELSE @2 END",
               {whole, scalar, Failure("an object or array has another text on Flink", whole, type)}),
          type};
}

}  // namespace

Rows WriteJsonPath(BlockContext& block, Rows rows) {
  const bool skips_rows = block.options.TakeOneOf("row_error_handle_way", {"FAIL", "SKIP"}) == "SKIP";
  const Rows input = rows;
  const std::vector<Field>& outputs = block.step.output->columns;
  for (const Node& column : block.options.Take("columns")->items()) {
    BlockOptions entry(column);
    const Value& source = input.at(entry.TakeText("src_field"));
    if (source.type != TypeId::kString) throw Unsupported("a src_field of type " + source.type.ToString());
    const std::string way = entry.TakeWord("column_error_handle_way", skips_rows ? "skip_row" : "fail");
    const std::vector<std::string> paths = entry.TakeList("path");
    const std::vector<std::string> names = entry.TakeList("dest_field");
    entry.Ignore({"dest_type*"});
    entry.RefuseRest();
    for (size_t i = 0; i < paths.size(); ++i) {
      RequireOneMatch(paths[i]);
      const Type& type = outputs.at(FindField(outputs, names.at(i)).value_or(outputs.size())).type;
      const Value value = ValueAt(source.sql, paths[i], type, way != "fail");
      rows.Put(names[i], value);
      if (way != "skip_row") continue;
      // A null at the path is no error.
      rows.conditions.push_back(
          Fill("(@0 IS NULL OR @1 IS NOT NULL\n    OR JSON_EXISTS(@0, @2) AND JSON_VALUE(@0, @3) IS NULL AND "
               "JSON_QUERY(@0, @3) IS NULL)",
               {source.sql, value.sql, Text("strict " + paths[i]), Text("lax " + paths[i])}));
    }
  }
  return rows;
}

}  // namespace etl::flink

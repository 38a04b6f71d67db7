#include "transforms/sql/functions/builtin.h"

#include <algorithm>

#include "engine/data/text.h"

namespace etl::sql {
namespace {

void AddNullFunctions(std::vector<BuiltinFunction>& functions) {
  using enum BuiltinFunction::Form;
  using enum ParameterKind;
  functions.push_back({{.syntax = "COALESCE(x[, ...])",
                        .summary = "The first argument that is not null. Those after it are not evaluated.",
                        .example = "COALESCE(NULL, 2, 3)",
                        .example_result = "2"},
                       {kAny},
                       nullptr,
                       kCoalesce});
  functions.push_back({{.syntax = "IFNULL(x, y)",
                        .summary = "`x`, or `y` if `x` is null.",
                        .example = "IFNULL(NULL, 'none')",
                        .example_result = "'none'"},
                       {kAny, kAny},
                       nullptr,
                       kCoalesce});
  functions.push_back({{.syntax = "NULLIF(x, y)",
                        .summary = "Null if `x` equals `y`, else `x`.",
                        .example = "NULLIF('n/a', 'n/a')",
                        .example_result = "NULL"},
                       {kAny, kAny},
                       nullptr,
                       kNullIf});
}

}  // namespace

bool BuiltinFunction::TakesCount(size_t arguments) const {
  const std::string_view required = doc.syntax.substr(0, doc.syntax.find('['));
  if (parameters.empty()) return arguments == 0;
  if (arguments <= static_cast<size_t>(std::ranges::count(required, ','))) return false;
  return arguments <= parameters.size() || doc.syntax.find("...") != std::string_view::npos;
}

const std::vector<BuiltinFunction>& BuiltinFunctions() {
  static const std::vector<BuiltinFunction> all = [] {
    std::vector<BuiltinFunction> functions;
    AddStringFunctions(functions);
    AddRegexFunctions(functions);
    AddEncodingFunctions(functions);
    AddNullFunctions(functions);
    return functions;
  }();
  return all;
}

const BuiltinFunction* FindBuiltin(std::string_view name) {
  for (const BuiltinFunction& function : BuiltinFunctions()) {
    if (EqualsIgnoringCase(name, function.name()) || EqualsIgnoringCase(name, function.doc.alias)) return &function;
  }
  return nullptr;
}

std::vector<std::string> BuiltinNames() {
  std::vector<std::string> names;
  for (const BuiltinFunction& function : BuiltinFunctions()) {
    names.emplace_back(function.name());
    if (!function.doc.alias.empty()) names.emplace_back(function.doc.alias);
  }
  return names;
}

}  // namespace etl::sql

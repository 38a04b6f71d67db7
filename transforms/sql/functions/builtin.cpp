#include "transforms/sql/functions/builtin.h"

#include <fmt/core.h>

#include <algorithm>

#include "engine/data/text.h"
#include "transforms/sql/functions/operators.h"
#include "transforms/sql/functions/stateful_docs.h"
#include "transforms/sql/query_error.h"

namespace etl::sql {
namespace {

// Each name stands between spaces.
constexpr std::string_view kUnsupportedFunctions = " VECTOR_REDUCE ";
constexpr std::string_view kNotAsSparks = " COT SOUNDEX ";  // Ours would give other results.

bool IsAmong(std::string_view name, std::string_view names) {
  return names.find(" " + AsciiUpper(name) + " ") != std::string_view::npos;
}

void AddConditionalFunctions(std::vector<BuiltinFunction>& functions) {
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
  functions.push_back({{.syntax = "IF(condition, x, y)",
                        .summary = "`x` if the condition is true, else `y`. The other is not evaluated.",
                        .example = "IF(2 > 1, 'yes', 'no')",
                        .example_result = "'yes'"},
                       {kAny, kAny, kAny},
                       nullptr,
                       kIf});
  functions.push_back({{.syntax = "MULTI_IF(condition, x, [condition, x, ...] y)",
                        .summary = "As `CASE`: the value after the first true condition, or else the last.",
                        .example = "MULTI_IF(5 < 3, 'low', 5 < 8, 'middle', 'high')",
                        .example_result = "'middle'"},
                       {kAny, kAny, kAny},
                       nullptr,
                       kIf});
  functions.push_back({{.syntax = "GREATEST(x, y[, ...])",
                        .summary = "The greatest of the values, in their widest type. Null if any is null.",
                        .example = "GREATEST(2, 7, 3)",
                        .example_result = "7"},
                       {kAlike},
                       [](std::span<const Argument> given) { return BindGreatest(given[0].type, true, false); },
                       kCollection});
  functions.push_back({{.syntax = "LEAST(x, y[, ...])",
                        .summary = "As `GREATEST`, for the least.",
                        .example = "LEAST('b', 'a')",
                        .example_result = "'a'"},
                       {kAlike},
                       [](std::span<const Argument> given) { return BindGreatest(given[0].type, false, false); },
                       kCollection});
}

const std::vector<BuiltinFunction>& OwnFunctions(Dialect dialect) {
  if (dialect == Dialect::kSpark) return SparkFunctions();
  return IsFlinks(dialect) ? FlinkFunctions() : BuiltinFunctions();
}

}  // namespace

std::optional<Type> ArgumentType(ParameterKind kind, const Type& type) {
  const TypeId id = type.id();
  const bool is_untyped = id == TypeId::kNull || id == TypeId::kString;
  const auto keep_or_cast = [&](bool keep, bool cast, TypeId target) -> std::optional<Type> {
    if (keep) return type;
    return cast ? std::optional<Type>(target) : std::nullopt;
  };
  switch (kind) {
    case ParameterKind::kText:
      return keep_or_cast(false, !type.IsNested() && id != TypeId::kBytes, TypeId::kString);
    case ParameterKind::kOctets:
      return keep_or_cast(id == TypeId::kBytes, !type.IsNested(), TypeId::kString);
    case ParameterKind::kInteger:
      return keep_or_cast(type.IsInteger(), type.IsNumeric() || is_untyped, TypeId::kBigInt);
    case ParameterKind::kNumber:
      return type.IsJson() ? TypeId::kDouble : keep_or_cast(type.IsNumeric(), id == TypeId::kNull, TypeId::kInt);
    case ParameterKind::kDouble:
      return keep_or_cast(type.IsFloating(), type.IsNumeric() || is_untyped, TypeId::kDouble);
    case ParameterKind::kMoment:
      return keep_or_cast(IsMoment(type), is_untyped, TypeId::kTimestamp);
    case ParameterKind::kDate:
      return keep_or_cast(false, is_untyped || id == TypeId::kDate || id == TypeId::kTimestamp, TypeId::kDate);
    case ParameterKind::kTexts:
      return TypeId::kString;
    case ParameterKind::kPieces:
      return id == TypeId::kArray ? Type::Array(TypeId::kString) : TypeId::kString;
    case ParameterKind::kDocument:
      return type;
    default:
      return type.IsJson() ? TypeId::kString : type;
  }
}

std::optional<Type> SparkArgumentType(ParameterKind kind, const Type& type) {
  if (kind == ParameterKind::kNumber && !type.IsNumeric()) kind = ParameterKind::kDouble;
  return kind == ParameterKind::kText && type.id() == TypeId::kBytes ? TypeId::kString : ArgumentType(kind, type);
}

std::string_view DescribeKind(ParameterKind kind) {
  if (kind == ParameterKind::kDate) return "a date";
  if (kind == ParameterKind::kInteger) return "an integer";
  if (kind == ParameterKind::kNumber || kind == ParameterKind::kDouble) return "a number";
  return kind == ParameterKind::kMoment ? "a date, time or timestamp" : "text";
}

bool BuiltinFunction::TakesCount(size_t arguments) const {
  const std::string_view required = doc.syntax.substr(0, doc.syntax.find('['));
  if (arguments == 0) return parameters.empty() || required.ends_with('(');
  if (arguments <= static_cast<size_t>(std::ranges::count(required, ','))) return false;
  return arguments <= parameters.size() || doc.syntax.find("...") != std::string_view::npos;
}

const std::vector<BuiltinFunction>& BuiltinFunctions() {
  static const std::vector<BuiltinFunction> all = [] {
    std::vector<BuiltinFunction> functions;
    AddStringFunctions(functions);
    AddRegexFunctions(functions);
    AddEncodingFunctions(functions);
    AddHashFunctions(functions);
    AddCipherFunctions(functions);
    AddNumericFunctions(functions);
    AddDateFunctions(functions);
    AddDateTextFunctions(functions);
    AddSystemFunctions(functions);
    AddCollectionFunctions(functions);
    AddJsonFunctions(functions);
    AddVectorFunctions(functions);
    AddConditionalFunctions(functions);
    return functions;
  }();
  return all;
}

bool OutranksUserFunction(std::string_view name) {
  constexpr std::string_view kNames =
      " ABS ACOS ASCII ASIN ATAN ATAN2 BIT_LENGTH CEIL CEILING CHAR CHAR_LENGTH CHR COALESCE CONCAT CONCAT_WS COS COSH "
      "COT CURRENT_DATE CURRENT_TIME CURRENT_TIMESTAMP DATEADD DATEDIFF DATE_TRUNC DAYNAME DAY_OF_MONTH DAY_OF_WEEK "
      "DAY_OF_YEAR DES_DECRYPT DES_ENCRYPT EXP EXTRACT FLOOR FORMATDATETIME FROM_UNIXTIME HEXTORAW HOUR IFNULL INSERT "
      "INSTR IS_DATE LCASE LEFT LENGTH LN LOCATE LOG LOG10 LOWER LPAD LTRIM MINUTE MOD MONTH MONTHNAME NOW NULLIF "
      "OCTET_LENGTH PARSEDATETIME PI POSITION POWER QUARTER RADIANS RAND RANDOM RAWTOHEX REGEXP_LIKE REGEXP_REPLACE "
      "REGEXP_SUBSTR REPEAT REPLACE RIGHT ROUND RPAD RTRIM SECOND SIGN SIN SINH SOUNDEX SPACE SQRT SUBSTR SUBSTRING "
      "TAN TANH TIMESTAMPADD TO_CHAR TO_DATE TRANSLATE TRIM TRUNC TRUNCATE UCASE UPPER UUID WEEK YEAR ";
  return IsAmong(name, kNames);
}

const std::vector<BuiltinFunction>& FlinkFunctions() {
  static const std::vector<BuiltinFunction> all = [] {
    std::vector<BuiltinFunction> functions;
    AddFlinkTextFunctions(functions);
    AddFlinkRegexFunctions(functions);
    AddFlinkValueFunctions(functions);
    AddFlinkDateTextFunctions(functions);
    return functions;
  }();
  return all;
}

const std::vector<BuiltinFunction>& SparkFunctions() {
  static const std::vector<BuiltinFunction> all = [] {
    std::vector<BuiltinFunction> functions;
    AddSparkTextFunctions(functions);
    AddSparkRegexFunctions(functions);
    AddSparkUrlFunctions(functions);
    AddSparkNumericFunctions(functions);
    AddSparkDateFunctions(functions);
    AddSparkValueFunctions(functions);
    return functions;
  }();
  return all;
}

const BuiltinFunction* FindBuiltin(std::string_view name, Dialect dialect) {
  if (dialect == Dialect::kSpark && IsAmong(name, kNotAsSparks)) return nullptr;
  if (dialect == Dialect::kInLong && EqualsIgnoringCase(name, "REGEXP_REPLACE")) dialect = Dialect::kZeta;
  for (const BuiltinFunction& function : OwnFunctions(dialect)) {
    if (EqualsIgnoringCase(name, function.name()) || EqualsIgnoringCase(name, function.doc.alias)) return &function;
  }
  return dialect == Dialect::kZeta ? nullptr : FindBuiltin(name);
}

BuiltinFunction Renamed(std::string_view name, FunctionDoc doc, Dialect dialect) {
  BuiltinFunction function = *FindBuiltin(name, dialect);
  function.doc = doc;
  return function;
}

std::vector<std::string> BuiltinNames(Dialect dialect) {
  std::vector<std::string> names = dialect == Dialect::kZeta ? std::vector<std::string>() : BuiltinNames();
  for (const BuiltinFunction& function : OwnFunctions(dialect)) {
    names.emplace_back(function.name());
    if (!function.doc.alias.empty()) names.emplace_back(function.doc.alias);
  }
  return names;
}

void RefuseUnsupportedFunction(std::string_view name, size_t offset, Dialect dialect) {
  const std::string upper = AsciiUpper(name);
  if (dialect == Dialect::kSpark && IsAmong(name, kNotAsSparks)) {
    throw QueryError(
        offset, fmt::format("Spark's function {} is not supported; a UDF of another name can take its place", upper));
  }
  if (dialect == Dialect::kSpark && upper == "WINDOW") {
    throw QueryError(offset, "WINDOW belongs in GROUP BY, as in GROUP BY window(ts, '10 minutes')");
  }
  if (const StatefulFunctionDoc* doc = FindStatefulFunction(name)) {
    throw QueryError(offset, fmt::format("{} cannot stand here; write it as in {}", upper, doc->example));
  }
  if (IsAmong(name, kUnsupportedFunctions)) {
    throw QueryError(offset, fmt::format("SeaTunnel's function {} is not supported; a UDF can take its place", upper));
  }
}

}  // namespace etl::sql

#include "transforms/sql/binder/type_rules.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "config/suggest.h"
#include "engine/data/number_text.h"
#include "engine/data/text.h"
#include "transforms/sql/query_error.h"

namespace etl::sql {
namespace {

using enum TypeId;

/// The places that a double or text is given when it must become a decimal, and the whole digits that a product keeps.
constexpr int kUsualDigits = 18;

bool IsExactNumber(const Type& type) { return type.IsInteger() || type.id() == kDecimal; }
bool IsDateOrTimestamp(const Type& type) { return type.id() == kDate || type.id() == kTimestamp; }
int WholeDigits(const Type& decimal) { return decimal.precision() - decimal.scale(); }

Type DecimalWith(int whole_digits, int scale) {
  return Type::Decimal(std::clamp(whole_digits + scale, 1, kMaxDecimalPrecision), scale);
}

Type AsDecimal(const OperandType& number) {
  if (number.exact) return *number.exact;
  switch (number.type.id()) {
    case kDecimal:
      return number.type;
    case kTinyInt:
      return DecimalWith(3, 0);
    case kSmallInt:
      return DecimalWith(5, 0);
    case kInt:
      return DecimalWith(10, 0);
    case kBigInt:
      return DecimalWith(19, 0);
    default:
      return Type::Decimal(kMaxDecimalPrecision, kUsualDigits);
  }
}

Type ProductType(const Type& left, const Type& right) {
  const int whole = WholeDigits(left) + WholeDigits(right);
  // All digits are kept, unless that would leave little room before the point.
  const int room = std::max({kMaxDecimalPrecision - std::min(whole, kUsualDigits), left.scale(), right.scale()});
  return DecimalWith(whole, std::min(left.scale() + right.scale(), room));
}

BinaryTypes DecimalArithmeticTypes(char symbol, const OperandType& left, const OperandType& right) {
  const Type a = AsDecimal(left);
  const Type b = AsDecimal(right);
  if (symbol == '*') return {a, b, ProductType(a, b)};
  // Only the operands that were decimals to begin with decide where a quotient is rounded.
  if (symbol == '/') {
    return {a, b, DecimalWith(WholeDigits(a) + b.scale() + 1, std::max(left.type.scale(), right.type.scale()))};
  }
  return {a, b, DecimalWith(std::max(WholeDigits(a), WholeDigits(b)) + 1, std::max(a.scale(), b.scale()))};
}

/// The type that text is read as, to be compared with `other`.
Type TypeForText(const OperandType& text, const Type& other) {
  if (IsDateOrTimestamp(other)) return kTimestamp;
  if (!IsExactNumber(other)) return other;
  if (text.exact) return *text.exact;
  const int room = kMaxDecimalPrecision - WholeDigits(AsDecimal({other}));
  return Type::Decimal(kMaxDecimalPrecision, std::max(other.scale(), std::min(room, kUsualDigits)));
}

Type TypeToCompare(const OperandType& operand, const OperandType& other) {
  if (operand.type.id() == kNull) return other.type.id() == kNull ? kBoolean : other.type;
  if (operand.type.id() == kString && other.type.id() != kNull) return TypeForText(operand, other.type);
  if (operand.exact && IsExactNumber(other.type)) return *operand.exact;
  return operand.type;
}

Type CommonNumberType(std::span<const OperandType> values) {
  const auto any = [&](TypeId id) {
    return std::ranges::any_of(values, [id](const OperandType& value) { return value.type.id() == id; });
  };
  TypeId widest = kTinyInt;
  int whole = 0;
  int scale = 0;
  for (const OperandType& value : values) {
    widest = std::max(widest, value.type.id());
    whole = std::max(whole, WholeDigits(AsDecimal(value)));
    scale = std::max(scale, AsDecimal(value).scale());
  }
  if (widest == kDecimal) return DecimalWith(whole, scale);
  return widest == kFloat && (any(kInt) || any(kBigInt)) ? kDouble : widest;
}

/// For values that are all arrays, or all maps.
std::optional<Type> CommonListType(std::span<const OperandType> values) {
  std::vector<Type> children;
  while (children.size() < values[0].type.children().size()) {
    std::vector<OperandType> types;
    for (const OperandType& value : values) types.push_back({value.type.children()[children.size()].type});
    const std::optional<Type> common = CommonType(types);
    if (!common) return std::nullopt;
    children.push_back(*common);
  }
  return children.size() == 1 ? Type::Array(children[0]) : Type::Map(children[0], children[1]);
}

/// Where 38 digits are too few, the places give way, down to six.
Type SparkDecimal(int whole, int scale) {
  constexpr int kLeastScale = 6;
  return DecimalWith(whole, std::clamp(kMaxDecimalPrecision - whole, std::min(scale, kLeastScale), scale));
}

Type SparkDecimalResult(char symbol, const Type& a, const Type& b) {
  const int scale = std::max(a.scale(), b.scale());
  switch (symbol) {
    case '*':
      return SparkDecimal(WholeDigits(a) + WholeDigits(b) + 1, a.scale() + b.scale());
    case '/':
      return SparkDecimal(WholeDigits(a) + b.scale(), std::max(a.scale() + b.precision() + 1, 6));
    case '%':
      return SparkDecimal(std::min(WholeDigits(a), WholeDigits(b)), scale);
    default:
      return SparkDecimal(std::max(WholeDigits(a), WholeDigits(b)) + 1, scale);
  }
}

/// The type that two numbers are converted to, if one is a float or a double.
std::optional<Type> SparkFloatingType(const Type& left, const Type& right) {
  if (!left.IsFloating() && !right.IsFloating()) return std::nullopt;
  return std::min(std::max(left.id(), right.id()), kDouble);
}

Type NestedCastTarget(TypeId id, const Expr& spelling) {
  std::vector<Field> children;
  for (const Expr& child : spelling.operands) {
    const std::string name = id == kRow ? spelling.names[children.size()].text : "";
    if (id == kRow && FindField(children, name)) {
      throw QueryError(child.offset, fmt::format("this row has two members named \"{}\"", name));
    }
    children.push_back({.name = name, .type = CastTarget(child)});
  }
  if (id == kArray && children.size() == 1) return Type::Array(children[0].type);
  if (id == kMap && children.size() == 2 && !children[0].type.IsNested() && !children[0].type.IsJson()) {
    return Type::Map(children[0].type, children[1].type);
  }
  if (id == kRow && !children.empty()) return Type::Row(std::move(children));
  throw QueryError(
      spelling.offset,
      "write a nested type as ARRAY<INT>, as ROW<id INT, name STRING> or, with a scalar key, as MAP<STRING, INT>");
}

int TypeParameter(const Name& parameter, int least, int most, std::string_view what) {
  const std::optional<int64_t> value = ParseInteger(parameter.text);
  if (!value || *value < least || *value > most) {
    throw QueryError(parameter.offset, fmt::format("this decimal's {} must be from {} to {}", what, least, most));
  }
  return static_cast<int>(*value);
}

}  // namespace

std::optional<Type> ExactTypeOf(std::string_view number) {
  const std::optional<NumberDigits> digits = ParseDigits(number);
  if (!digits) return std::nullopt;
  const int64_t whole = std::max<int64_t>(digits->point, 0);
  const int64_t scale = std::max<int64_t>(digits->size() - digits->point, 0);
  if (whole + scale > kMaxDecimalPrecision) return std::nullopt;
  return DecimalWith(static_cast<int>(whole), static_cast<int>(scale));
}

std::optional<Type> FlinkExactTypeOf(std::string_view number) {
  const std::optional<Type> exact =
      number.find_first_of("eE") == std::string_view::npos ? ExactTypeOf(number) : std::nullopt;
  if (!exact) return std::nullopt;
  const size_t places = number.size() - std::min(number.find('.'), number.size() - 1) - 1;
  return DecimalWith(WholeDigits(*exact),
                     static_cast<int>(std::min<size_t>(places, kMaxDecimalPrecision - WholeDigits(*exact))));
}

std::optional<BinaryTypes> ArithmeticTypes(char symbol, const OperandType& left, const OperandType& right) {
  if (left.type.id() == kNull) return ArithmeticTypes(symbol, {kInt}, right);
  if (right.type.id() == kNull) return ArithmeticTypes(symbol, left, {kInt});
  if (left.type.IsJson()) return ArithmeticTypes(symbol, {kDouble}, right);
  if (right.type.IsJson()) return ArithmeticTypes(symbol, left, {kDouble});
  if (!left.type.IsNumeric() || !right.type.IsNumeric()) return std::nullopt;
  const TypeId widest = std::max({left.type.id(), right.type.id(), kInt});
  if (widest == kDecimal) return DecimalArithmeticTypes(symbol, left, right);
  if (widest <= kBigInt) return BinaryTypes{left.type, right.type, widest};
  // A float is stored as the double that it widens to.
  const auto floating = [](const Type& type) { return type.IsFloating() ? type : kDouble; };
  return BinaryTypes{floating(left.type), floating(right.type), kDouble};
}

/// A literal such as 0.1 is a decimal, a double outranks a decimal, and a quotient has six places or more.
std::optional<BinaryTypes> FlinkArithmeticTypes(char symbol, const OperandType& left, const OperandType& right) {
  constexpr int kLeastScale = 6;
  if (!left.type.IsNumeric() || !right.type.IsNumeric() || (left.type.IsInteger() && right.type.IsInteger())) {
    return ArithmeticTypes(symbol, left, right);
  }
  const auto is_approximate = [](const OperandType& number) { return number.type.IsFloating() && !number.exact; };
  if (is_approximate(left) || is_approximate(right)) {
    return ArithmeticTypes(symbol, {left.type == kFloat ? kFloat : kDouble}, {right.type == kFloat ? kFloat : kDouble});
  }
  const Type a = AsDecimal(left);
  const Type b = AsDecimal(right);
  if (symbol != '/') return DecimalArithmeticTypes(symbol, {a}, {b});
  const int whole = WholeDigits(a) + b.scale();
  const int scale = std::min(a.scale() + b.precision() + 1, kMaxDecimalPrecision - whole);
  return BinaryTypes{a, b, DecimalWith(whole, std::max(scale, kLeastScale))};
}

/// Text is a double, a double outranks a decimal, and so is the quotient of integers.
std::optional<BinaryTypes> SparkArithmeticTypes(char symbol, const OperandType& left, const OperandType& right) {
  const auto number = [](const Type& own, const Type& other) -> Type {
    if (own.id() == kNull && other.IsNumeric()) return other;
    return own.id() == kNull || own.id() == kString ? kDouble : own;
  };
  const Type a = number(left.type, right.type);
  const Type b = number(right.type, left.type);
  if (!a.IsNumeric() || !b.IsNumeric()) return std::nullopt;
  std::optional<Type> floating = SparkFloatingType(a, b);
  if (!floating && (a.id() == kDecimal || b.id() == kDecimal)) {
    const auto decimal = [](const OperandType& given) {
      return given.type == kBigInt && !given.exact ? DecimalWith(20, 0) : AsDecimal(given);
    };
    const Type x = decimal({a, left.exact});
    const Type y = decimal({b, right.exact});
    return BinaryTypes{x, y, SparkDecimalResult(symbol, x, y)};
  }
  if (symbol == '/') floating = kDouble;
  return floating ? BinaryTypes{*floating, *floating, *floating} : ArithmeticTypes(symbol, {a}, {b});
}

/// Text becomes the type of a number or a boolean, but a date or a timestamp mostly becomes text.
std::optional<BinaryTypes> SparkComparisonTypes(std::string_view symbol, const Type& left, const Type& right) {
  const bool equates = symbol == "=" || symbol == "<>" || symbol == "!=";
  const auto common = [&](const Type& one, const Type& other) -> std::optional<Type> {
    if (one.IsNumeric() && other.IsNumeric()) return SparkFloatingType(one, other);
    if (one.id() == kBoolean && other.IsNumeric() && equates) return other;
    if (one != kString || other.IsNested() || other.id() == kNull) return std::nullopt;
    if (other.id() == kDate || (other.id() == kTimestamp && !equates)) return kString;
    return other.id() == kDecimal ? kDouble : other;
  };
  std::optional<Type> type = common(left, right);
  if (!type) type = common(right, left);
  return type ? ComparisonTypes({*type}, {*type}) : ComparisonTypes({left}, {right});
}

std::optional<BinaryTypes> ComparisonTypes(const OperandType& left, const OperandType& right) {
  if (left.type.IsJson()) return ComparisonTypes({kString}, right);
  if (right.type.IsJson()) return ComparisonTypes(left, {kString});
  Type a = TypeToCompare(left, right);
  Type b = TypeToCompare(right, left);
  if (a.IsNested() || b.IsNested()) return std::nullopt;
  if (a.IsNumeric() && b.IsNumeric()) {
    if (a.IsInteger() && b.id() == kDecimal) a = AsDecimal({a});
    if (b.IsInteger() && a.id() == kDecimal) b = AsDecimal({b});
  } else if (a != b) {
    if (!IsDateOrTimestamp(a) || !IsDateOrTimestamp(b)) return std::nullopt;
    a = b = kTimestamp;
  }
  return BinaryTypes{a, b, kBoolean};
}

std::optional<Type> CommonType(std::span<const OperandType> values) {
  std::vector<OperandType> known;
  for (const OperandType& value : values) {
    if (value.type.id() != kNull) known.push_back(value);
  }
  if (known.empty()) return kNull;
  const auto all = [&](auto test) { return std::ranges::all_of(known, test); };
  if (all([&](const OperandType& value) { return value.type == known[0].type; })) return known[0].type;
  if (all([](const OperandType& value) { return value.type.IsNumeric(); })) return CommonNumberType(known);
  if (all([](const OperandType& value) { return IsDateOrTimestamp(value.type); })) return kTimestamp;
  const auto all_like_first = [&](const OperandType& value) { return value.type.id() == known[0].type.id(); };
  if ((known[0].type.id() == kArray || known[0].type.id() == kMap) && all(all_like_first)) return CommonListType(known);
  const bool has_text = !all([](const OperandType& value) { return value.type != kString; });
  if (!has_text && !all([](const OperandType& value) { return !value.type.IsJson(); })) return Type::Json();
  if (has_text && all([](const OperandType& value) { return !value.type.IsNested() && value.type.id() != kBytes; })) {
    return kString;
  }
  return std::nullopt;
}

std::optional<Type> SparkCommonType(std::span<const OperandType> values) {
  const std::optional<Type> common = CommonType(values);
  const bool has_floating =
      std::ranges::any_of(values, [](const OperandType& value) { return value.type.IsFloating(); });
  return common && common->id() == kDecimal && has_floating ? kDouble : common;
}

Type CastTarget(const Expr& spelling) {
  constexpr std::pair<std::string_view, TypeId> kTargets[] = {
      {"STRING", kString},      {"VARCHAR", kString},  {"BOOLEAN", kBoolean},
      {"TINYINT", kTinyInt},    {"BYTE", kTinyInt},    {"SMALLINT", kSmallInt},
      {"SHORT", kSmallInt},     {"INT", kInt},         {"INTEGER", kInt},
      {"BIGINT", kBigInt},      {"LONG", kBigInt},     {"FLOAT", kFloat},
      {"DOUBLE", kDouble},      {"DECIMAL", kDecimal}, {"BYTES", kBytes},
      {"DATE", kDate},          {"TIME", kTime},       {"TIMESTAMP", kTimestamp},
      {"DATETIME", kTimestamp}, {"BINARY", kBytes},    {"JSON", kString},
      {"ARRAY", kArray},        {"MAP", kMap},         {"ROW", kRow}};
  const std::string upper = AsciiUpper(spelling.text);
  if (upper == "TIMESTAMP_TZ") {
    throw QueryError(spelling.offset, "there is no type with a time zone; use TIMESTAMP, or keep the text as a STRING");
  }
  const auto* target = std::ranges::find(kTargets, upper, [](const auto& pair) { return pair.first; });
  if (target == std::end(kTargets)) {
    std::vector<std::string> names;
    for (const auto& [known, id] : kTargets) names.emplace_back(known);
    throw QueryError(spelling.offset,
                     fmt::format("there is no type {}{}", spelling.text, DidYouMean(spelling.text, names)));
  }
  if (Type(target->second).IsNested() || !spelling.operands.empty()) return NestedCastTarget(target->second, spelling);
  if (upper == "JSON") return Type::Json();
  // As in SeaTunnel, the length in VARCHAR(20) or TIMESTAMP(3) cuts nothing off.
  if (target->second != kDecimal) return target->second;
  const std::vector<Name>& digits = spelling.names;
  if (digits.empty() || digits.size() > 2) {
    throw QueryError(spelling.offset, "a decimal needs its precision and scale, as in DECIMAL(10, 2)");
  }
  const int precision = TypeParameter(digits[0], 1, kMaxDecimalPrecision, "precision");
  return Type::Decimal(precision, digits.size() == 2 ? TypeParameter(digits[1], 0, precision, "scale") : 0);
}

}  // namespace etl::sql

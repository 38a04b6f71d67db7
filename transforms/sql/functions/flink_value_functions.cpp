// Flink's casts, and its functions of numbers and times, where they are not SeaTunnel's.

#include <fmt/core.h>

#include <cmath>
#include <cstdint>
#include <numbers>
#include <string>

#include "engine/data/number_text.h"
#include "engine/data/text.h"
#include "engine/data/value_text.h"
#include "transforms/sql/functions/calendar.h"
#include "transforms/sql/functions/operators.h"

namespace etl::sql {
namespace {

struct AnyLogarithm {
  static constexpr FunctionDoc kDoc{
      .syntax = "LOG(x[, y])",
      .summary = "The natural logarithm of `x`, or that of `y` to the base `x`. No logarithm fails.",
      .example = "LOG(1)",
      .example_result = "0.0"};
  void operator()(Result& out, double first, Omittable<double> second) const {
    out.Set(second ? std::log(*second) / std::log(first) : std::log(first));
  }
};

struct NaturalLogarithm {
  static constexpr FunctionDoc kDoc{.syntax = "LN(x)",
                                    .summary = "The natural logarithm; NaN below 0.",
                                    .example = "LN(0)",
                                    .example_result = "CAST('-Infinity' AS DOUBLE)"};
  void operator()(Result& out, double number) const { out.Set(std::log(number)); }
};

struct BinaryLogarithm {
  static constexpr FunctionDoc kDoc{
      .syntax = "LOG2(x)", .summary = "The logarithm to base 2.", .example = "LOG2(8)", .example_result = "3.0"};
  void operator()(Result& out, double number) const { out.Set(std::log(number) / std::numbers::ln2); }
};

struct DecimalLogarithm {
  static constexpr FunctionDoc kDoc{
      .syntax = "LOG10(x)", .summary = "The logarithm to base 10.", .example = "LOG10(100)", .example_result = "2.0"};
  void operator()(Result& out, double number) const { out.Set(std::log10(number)); }
};

struct WeekdayFromSunday {
  static constexpr FunctionDoc kDoc{.syntax = "DAYOFWEEK(x)",
                                    .summary = "1 for Sunday to 7 for Saturday. So is `EXTRACT(DOW FROM x)`.",
                                    .example = "DAYOFWEEK(DATE '2024-05-17')",
                                    .example_result = "6"};
  static void Prepare(std::span<const Argument> arguments) { RequireDate(arguments[0]); }
  void operator()(Result& out, Moment moment) const { out.Set(WeekdayOf(DateOf(moment.value)) % 7 + 1); }
};

/// Flink shows as many digits as the type declares. Ours declares none, and three are usual.
void SetTimestampText(Result& out, Timestamp value) {
  std::string text;
  AppendTimestamp(text, {value.seconds, 0}, TimeStyle::kSql);
  text += fmt::format(".{:09}", value.nanos);
  for (int group = 0; group < 2 && text.ends_with("000"); ++group) text.resize(text.size() - 3);
  out.Set(text);
}

FunctionPtr CastToFlinkText(TypeId from) {
  const Type text = TypeId::kString;
  switch (from) {
    case TypeId::kBoolean:
      return Vectorize(text, [](Result& out, bool value) { out.Borrow(value ? "TRUE" : "FALSE"); });
    case TypeId::kTimestamp:
      return Vectorize(text, [](Result& out, Timestamp value) { SetTimestampText(out, value); });
    case TypeId::kTime:
      return Vectorize(text, [](Result& out, Time value) {
        std::string shown;
        AppendTime(shown, value, TimeStyle::kSql);
        out.Set(shown);
      });
    case TypeId::kBytes:
      return Vectorize(text, [](Result& out, Text bytes) {
        IsValidUtf8(bytes) ? out.Borrow(bytes) : out.Fail("the bytes are not UTF-8");
      });
    default:
      return BindCast(from, text);
  }
}

/// A fraction is cut off.
FunctionPtr CastFlinkTextToInteger(const Type& to) {
  return Vectorize(to, [](Result& out, Text text) {
    const Text number = TrimBlanks(text);
    const size_t point = number.find('.');
    const bool has_fraction = point != Text::npos && number.find_first_not_of("0123456789", point + 1) == Text::npos;
    if (!AppendParsed(out.builder(), has_fraction ? number.substr(0, point) : number)) {
      out.Fail(WhyNotParsed(out.type(), text));
    }
  });
}

/// By the float's value, where SeaTunnel goes by its spelling.
FunctionPtr WidenFlinkFloat(const Type& to) {
  return Vectorize(to, [text = std::string()](Result& out, double value) mutable {
    text.clear();
    AppendDouble(text, value);
    if (!AppendParsed(out.builder(), text)) out.Fail(WhyNotParsed(out.type(), text));
  });
}

}  // namespace

FunctionPtr BindFlinkCast(const Type& from, const Type& to) {
  const TypeId id = from.id();
  if (to == TypeId::kString && (id == TypeId::kBoolean || id == TypeId::kBytes || IsMoment(from)))
    return CastToFlinkText(id);
  if (id == TypeId::kRow && to == TypeId::kString) return nullptr;  // It would be SeaTunnel's text.
  if (from == TypeId::kString && to.IsInteger()) return CastFlinkTextToInteger(to);
  if (id == TypeId::kFloat && (to == TypeId::kDouble || to.id() == TypeId::kDecimal)) return WidenFlinkFloat(to);
  if (from.IsInteger() && to == TypeId::kBoolean) {
    return Vectorize(to, [](Result& out, int64_t value) { out.Set(value != 0); });
  }
  return BindCast(from, to);
}

void AddFlinkValueFunctions(std::vector<BuiltinFunction>& functions) {
  using enum TypeId;
  functions.insert(
      functions.end(),
      {Define<AnyLogarithm, kDouble>(), Define<NaturalLogarithm, kDouble>(), Define<BinaryLogarithm, kDouble>(),
       Define<DecimalLogarithm, kDouble>(), Define<WeekdayFromSunday, kBigInt>(),
       Renamed("DAY_OF_MONTH", {.syntax = "DAYOFMONTH(x)",
                                .summary = "The day, 1 to 31.",
                                .example = "DAYOFMONTH(DATE '2024-05-17')",
                                .example_result = "17"}),
       Renamed("DAY_OF_YEAR", {.syntax = "DAYOFYEAR(x)",
                               .summary = "The day, 1 to 366.",
                               .example = "DAYOFYEAR(DATE '2024-05-17')",
                               .example_result = "138"}),
       Renamed("ISO_WEEK", {.syntax = "WEEK(x)",
                            .summary = "The week of ISO 8601. So is `EXTRACT(WEEK FROM x)`.",
                            .example = "WEEK(DATE '2024-12-30')",
                            .example_result = "1"}),
       Renamed("NOW", {.syntax = "CURRENT_ROW_TIMESTAMP()",
                       .summary = "As `NOW()`.",
                       .example = "CURRENT_ROW_TIMESTAMP() > TIMESTAMP '2024-05-17 10:00:00'",
                       .example_result = "TRUE",
                       .varies = true})});
}

}  // namespace etl::sql

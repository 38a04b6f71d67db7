#include <absl/time/time.h>
#include <fmt/core.h>

#include <cmath>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "engine/data/decimal.h"
#include "engine/data/number_text.h"
#include "engine/data/temporal.h"
#include "engine/data/value_text.h"
#include "transforms/sql/functions/calendar.h"
#include "transforms/sql/functions/decimal_math.h"
#include "transforms/sql/functions/json_values.h"
#include "transforms/sql/functions/nested_columns.h"
#include "transforms/sql/functions/operators.h"
#include "transforms/sql/functions/vectorize.h"

namespace etl::sql {
namespace {

/// A cast that cannot fail and need not look at each value.
FunctionPtr ColumnCast(const Type& to, ColumnPtr (*convert)(const ColumnPtr& column, const Type& type)) {
  return ColumnFunction(
      to, [convert](const Type& type, Columns arguments, size_t, RowErrors&) { return convert(arguments[0], type); });
}

ColumnPtr AsNulls(const ColumnPtr& column, const Type& type) { return NullColumn(type, column->size()); }
ColumnPtr AsText(const ColumnPtr& column, const Type& type) { return Retype(*ToTextColumn(column), type); }
ColumnPtr AsWider(const ColumnPtr& column, const Type& type) { return Retype(*column, type); }

/// Makes a cast from a function that gives nothing for a value that the target lacks.
template <class From, class Convert>
FunctionPtr CastValues(const Type& to, Convert convert, std::string_view failure = "is out of range for") {
  return Vectorize(to, [convert, failure](Result& out, AnyValue value) {
    if (const auto converted = convert(value.column.Get<From>(value.row))) [[likely]] {
      return out.Set(*converted);
    }
    std::string text;
    AppendValueText(text, value.column, value.row);
    out.Fail(fmt::format("{} {} {}", text, failure, out.builder().type().ToString()));
  });
}

std::optional<int64_t> IfFits(TypeId type, Int128 value) {
  const auto narrow = static_cast<int64_t>(value);
  return narrow == value && FitsInteger(type, narrow) ? std::optional(narrow) : std::nullopt;
}

/// A cast into text and out again, so that a number means what it shows: the float 1.1 is the double 1.1.
FunctionPtr CastBySpelling(const Type& to) {
  return Vectorize(to, [text = std::string()](Result& out, AnyValue value) mutable {
    text.clear();
    AppendValueText(text, value.column, value.row);
    if (!AppendParsed(out.builder(), text)) out.Fail(WhyNotParsed(out.builder().type(), text));
  });
}

/// For values whose text can outgrow them again and again, as casts nest, and so needs the limits of a Result.
FunctionPtr CastToLongText(const Type& to) {
  return Vectorize(to, [text = std::string()](Result& out, AnyValue value) mutable {
    text.clear();
    AppendValueText(text, value.column, value.row);
    out.Set(text);
  });
}

FunctionPtr CastText(const Type& to) {
  return Vectorize(to, [](Result& out, Text text) {
    if (AppendParsed(out.builder(), text)) return;
    const Type& type = out.builder().type();
    if (type.id() == TypeId::kDate) {  // Text converts as the timestamp that it spells would.
      if (const auto timestamp = ParseTimestamp(text)) return out.Set(DateOf(*timestamp));
    }
    out.Fail(WhyNotParsed(type, text));
  });
}

FunctionPtr CastToInteger(const Type& from, const Type& to) {
  const TypeId id = to.id();
  if (from.IsInteger()) {
    if (from.id() <= id) return ColumnCast(to, AsWider);
    return CastValues<int64_t>(to, [id](int64_t value) { return IfFits(id, value); });
  }
  if (from.IsFloating()) {
    return CastValues<double>(to, [id](double value) {
      return std::abs(value) < 0x1p100 ? IfFits(id, static_cast<Int128>(value)) : std::nullopt;
    });
  }
  return CastValues<Decimal>(
      to, [id, unit = PowerOfTen(from.scale())](Decimal value) { return IfFits(id, value.unscaled / unit); });
}

FunctionPtr CastToDecimal(const Type& from, const Type& to) {
  const auto rescale = [from_scale = from.scale(), precision = to.precision(), scale = to.scale()](Decimal value) {
    return Rescale(value, from_scale, precision, scale);
  };
  if (from.IsInteger()) return CastValues<int64_t>(to, [rescale](int64_t value) { return rescale({value}); });
  return from.IsFloating() ? CastBySpelling(to) : CastValues<Decimal>(to, rescale);
}

FunctionPtr CastToFloating(const Type& from, const Type& to) {
  if (to.id() == TypeId::kFloat || from.IsFloating()) return CastBySpelling(to);
  if (from.IsInteger()) return Vectorize(to, [](Result& out, int64_t value) { out.Set(static_cast<double>(value)); });
  return Vectorize(to, [scale = from.scale()](Result& out, Decimal value) { out.Set(ToDouble({value, scale})); });
}

template <class Number>
FunctionPtr CastToBoolean() {
  return CastValues<Number>(
      TypeId::kBoolean,
      [](Number value) { return value == 0 || value == 1 ? std::optional(value == 1) : std::nullopt; },
      "is neither 1 nor 0, and so not a");
}

FunctionPtr CastInteger(const Type& to) {
  switch (to.id()) {
    case TypeId::kBoolean:
      return CastToBoolean<int64_t>();
    case TypeId::kDate:
      return CastValues<int64_t>(
          to, [](int64_t value) { return MakeDate(value / 10'000, value / 100 % 100, value % 100); },
          "is not the digits yyyyMMdd of a");
    case TypeId::kTime:
      return CastValues<int64_t>(
          to, [](int64_t value) { return MakeTime(value / 10'000, value / 100 % 100, value % 100, 0); },
          "is not the digits HHmmss of a");
    case TypeId::kTimestamp:
      return CastValues<int64_t>(
          to, [zone = Zone()](int64_t millis) { return zone.LocalTimeOf(absl::FromUnixMillis(millis)); },
          "milliseconds are out of range for");
    default:
      return nullptr;
  }
}

FunctionPtr CastTemporal(TypeId from, TypeId to) {
  if (from == TypeId::kDate && to == TypeId::kTimestamp) {
    return Vectorize(to, [](Result& out, Date date) { out.Set(MakeTimestamp(date, {})); });
  }
  if (from != TypeId::kTimestamp) return nullptr;
  if (to == TypeId::kDate) return Vectorize(to, [](Result& out, Timestamp value) { out.Set(DateOf(value)); });
  if (to == TypeId::kTime) return Vectorize(to, [](Result& out, Timestamp value) { out.Set(TimeOf(value)); });
  return nullptr;
}

}  // namespace

/// Keys take only casts that keep them apart.
FunctionPtr BindElementCast(const Type& from, const Type& to, FunctionPtr (*bind)(const Type&, const Type&)) {
  if (from.id() != to.id() || to.id() == TypeId::kRow) return nullptr;
  if (to.id() == TypeId::kMap) {
    const Type& key = from.children()[0].type;
    const Type& new_key = to.children()[0].type;
    if (key != new_key && new_key != TypeId::kString && !(key.IsInteger() && new_key.IsInteger())) return nullptr;
  }
  std::vector<std::shared_ptr<BoundFunction>> casts;
  for (size_t i = 0; i < to.children().size(); ++i) {
    if (!casts.emplace_back(bind(from.children()[i].type, to.children()[i].type))) return nullptr;
  }
  return ColumnFunction(to, [casts](const Type& type, Columns arguments, size_t rows, RowErrors& errors) {
    const Column& lists = *arguments[0];
    const FlatElements flat = Flatten(lists, rows);
    std::vector<ColumnPtr> children;
    for (const auto& cast : casts) {
      const ColumnPtr elements = Gather(*lists.child(children.size()), flat.places);
      RowErrors failures;
      children.push_back(cast->Call({&elements, 1}, flat.places.size(), failures));
      for (const RowErrors::Error& failure : failures.errors()) errors.Add(flat.owners[failure.row], failure.cause);
    }
    ListBuilder result(rows);
    size_t end = 0;
    for (size_t row = 0; row < rows; ++row) result.End(end += lists.Get<Range>(row).end - lists.Get<Range>(row).begin);
    std::vector<RowIndex> places(rows, kNullRow);
    for (const RowIndex row : errors.Survivors(rows)) {
      if (!lists.IsNull(row)) places[row] = row;
    }
    return GatherOrNull(*result.Finish(type, std::move(children)), places);
  });
}

FunctionPtr NullOnFailure(FunctionPtr cast) {
  const Type type = cast->result_type();
  return ColumnFunction(type, [cast = std::shared_ptr<BoundFunction>(std::move(cast))](const Type&, Columns arguments,
                                                                                       size_t rows, RowErrors&) {
    RowErrors ignored;
    return cast->Call(arguments, rows, ignored);
  });
}

FunctionPtr BindCast(const Type& from, const Type& to) {
  if (from == to) return ColumnCast(to, AsWider);
  if (from.id() == TypeId::kNull) return ColumnCast(to, AsNulls);
  if (from.IsJson()) return BindCastFromJson(to);
  if (to.IsJson()) return BindCastToJson(from);
  if (to.id() == TypeId::kString || to.id() == TypeId::kBytes) {
    return from.IsNested() || from.id() == TypeId::kBytes ? CastToLongText(to) : ColumnCast(to, AsText);
  }
  if (to.IsNested()) return BindElementCast(from, to, BindCast);
  if (from.id() == TypeId::kString) return CastText(to);
  if (from.IsNumeric() && to.IsInteger()) return CastToInteger(from, to);
  if (from.IsNumeric() && to.IsFloating()) return CastToFloating(from, to);
  if (from.IsNumeric() && to.id() == TypeId::kDecimal) return CastToDecimal(from, to);
  if (from.IsInteger()) return CastInteger(to);
  if (from.IsFloating() && to.id() == TypeId::kBoolean) return CastToBoolean<double>();
  if (from.id() == TypeId::kBoolean && to.IsInteger()) {
    return Vectorize(to, [](Result& out, bool value) { out.Set(int64_t{value}); });
  }
  return CastTemporal(from.id(), to.id());
}

}  // namespace etl::sql

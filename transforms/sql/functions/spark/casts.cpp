// Spark's casts. A timestamp is a time in the process's zone.

#include <absl/strings/ascii.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <limits>
#include <string>

#include "engine/data/number_text.h"
#include "engine/data/text.h"
#include "engine/data/value_text.h"
#include "transforms/sql/functions/decimal_math.h"
#include "transforms/sql/functions/operators.h"
#include "transforms/sql/functions/spark/simple_date_format.h"

namespace etl::sql {
namespace {

constexpr Text kDecimalDigits = "0123456789";

template <class T, std::optional<T> (*kRead)(Text)>
FunctionPtr CastByReading(const Type& to) {
  return Vectorize(to, [](Result& out, Text text) { out.SetOrNull(kRead(text)); });
}

/// A fraction is cut off. No blank or exponent is taken.
std::optional<int64_t> ReadWhole(Text text, TypeId type) {
  const bool negative = text.starts_with('-');
  if (negative || text.starts_with('+')) text.remove_prefix(1);
  const Text whole = text.substr(0, text.find_first_not_of(kDecimalDigits));
  const Text fraction = text.substr(whole.size());
  const bool is_fraction = fraction.starts_with('.') && fraction.find_first_not_of(kDecimalDigits, 1) == Text::npos;
  if (fraction.empty() ? whole.empty() : !is_fraction) return std::nullopt;
  uint64_t magnitude = 0;
  if (!whole.empty() && std::from_chars(whole.begin(), whole.end(), magnitude).ec != std::errc()) return std::nullopt;
  const Int128 value = negative ? -Int128{magnitude} : magnitude;
  const auto narrow = static_cast<int64_t>(value);
  return narrow == value && FitsInteger(type, narrow) ? std::optional(narrow) : std::nullopt;
}

/// As Java's parseDouble and parseFloat.
template <auto kParse>
std::optional<double> ReadFloating(Text text) {
  if (const std::optional<double> value = kParse(text)) return value;
  text = TrimBlanks(text);
  if (!text.empty() && Text("dDfF").find(text.back()) != Text::npos) text.remove_suffix(1);
  const std::optional<NumberDigits> digits = TrimBlanks(text) == text ? ParseDigits(text) : std::nullopt;
  if (!digits) return std::nullopt;
  if (const std::optional<double> value = kParse(text)) return value;
  return std::copysign(digits->point > 0 ? std::numeric_limits<double>::infinity() : 0, digits->negative ? -1 : 1);
}

std::optional<bool> ReadTruth(Text text) {
  const auto is_it = [&](Text word) { return EqualsIgnoringCase(text, word); };
  if (std::ranges::any_of(std::array<Text, 5>{"t", "true", "y", "yes", "1"}, is_it)) return true;
  if (std::ranges::any_of(std::array<Text, 5>{"f", "false", "n", "no", "0"}, is_it)) return false;
  return std::nullopt;
}

/// Reads `yyyy[-m[-d[ h[:m[:s[.fraction][zone]]]]]]` from the left.
class MomentReader {
 public:
  explicit MomentReader(Text text) : rest_(text) {}

  /// Any text may follow a whole date, after a space or a T.
  std::optional<Date> ReadDate() {
    if (std::min(rest_.find_first_not_of(kDecimalDigits), rest_.size()) != 4) return std::nullopt;
    const int64_t year = Number();
    const int64_t month = Take('-') ? Number() : 1;
    const bool has_day = Take('-');
    const int64_t day = has_day ? Number() : 1;
    return rest_.empty() || (has_day && (Take(' ') || Take('T'))) ? MakeDate(year, month, day) : std::nullopt;
  }

  std::optional<Timestamp> ReadTimestamp(const Zone& zone) {
    const std::optional<Date> date = ReadDate();
    const int64_t hour = Number();
    const int64_t minute = Take(':') ? Number() : 0;
    const bool has_seconds = Take(':');
    const int64_t second = has_seconds ? Number() : 0;
    const std::optional<Time> time = MakeTime(hour, minute, second, has_seconds && Take('.') ? Micros() * 1000 : 0);
    if (!date || !time) return std::nullopt;
    const Timestamp given = MakeTimestamp(*date, *time);
    if (rest_.empty()) return given;
    const std::optional<int64_t> offset = has_seconds ? Offset() : std::nullopt;
    if (!offset || !rest_.empty()) return std::nullopt;
    return zone.LocalTimeOf(absl::FromUnixSeconds(given.seconds - *offset) + absl::Nanoseconds(given.nanos));
  }

 private:
  bool Take(char symbol) {
    if (!rest_.starts_with(symbol)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  Text Digits() {
    const Text digits = rest_.substr(0, rest_.find_first_not_of(kDecimalDigits));
    rest_.remove_prefix(digits.size());
    return digits;
  }

  /// 0 without digits. Stops growing where it is too large for any field.
  int64_t Number() {
    int64_t number = 0;
    for (const char digit : Digits()) number = std::min<int64_t>(number * 10 + (digit - '0'), 10'000);
    return number;
  }

  int64_t Micros() {
    const Text digits = Digits();
    int64_t micros = 0;
    for (size_t place = 0; place < 6; ++place) micros = micros * 10 + (place < digits.size() ? digits[place] - '0' : 0);
    return micros;
  }

  std::optional<int64_t> Offset() {
    if (Take('Z')) return 0;
    const bool is_west = Take('-');
    if (!is_west && !Take('+')) return std::nullopt;
    const int64_t hours = Number();
    const int64_t minutes = Take(':') ? Number() : 0;
    if (hours > 23 || minutes > 59) return std::nullopt;
    return (hours * 3600 + minutes * 60) * (is_west ? -1 : 1);
  }

  Text rest_;
};

std::optional<Date> ReadDay(Text text) { return MomentReader(text).ReadDate(); }

FunctionPtr CastSparkText(const Type& to) {
  if (to.IsInteger())
    return Vectorize(to, [](Result& out, Text text) { out.SetOrNull(ReadWhole(text, out.type().id())); });
  switch (to.id()) {
    case TypeId::kFloat:
      return CastByReading<double, ReadFloating<ParseFloat>>(to);
    case TypeId::kDouble:
      return CastByReading<double, ReadFloating<ParseDouble>>(to);
    case TypeId::kBoolean:
      return CastByReading<bool, ReadTruth>(to);
    case TypeId::kDate:
      return CastByReading<Date, ReadDay>(to);
    case TypeId::kTimestamp:
      return Vectorize(
          to, [zone = Zone()](Result& out, Text text) { out.SetOrNull(MomentReader(text).ReadTimestamp(zone)); });
    default:
      return Vectorize(to, [](Result& out, Text text) {
        if (TrimBlanks(text) != text || !AppendParsed(out.builder(), text)) out.SetNull();
      });
  }
}

/// Arrays, maps and rows all stand in brackets, and a null within them is left out. Stops beyond kMaxTextBytes.
void AppendSparkText(std::string& out, const Column& column, size_t row) {
  const TypeId id = column.type().id();
  if (id == TypeId::kTimestamp) return AppendTimestamp(out, column.Get<Timestamp>(row), TimeStyle::kSql);
  if (id == TypeId::kBytes) {
    out += column.Get<Text>(row);
    return;
  }
  if (!column.type().IsNested()) return AppendValueText(out, column, row);
  const auto append = [&](Text lead, size_t child, size_t place) {
    out += lead;
    if (!column.child(child)->IsNull(place))
      AppendSparkText(out.append(lead.empty() ? "" : " "), *column.child(child), place);
  };
  out += '[';
  if (id == TypeId::kRow) {
    for (size_t member = 0; member < column.type().children().size(); ++member)
      append(member > 0 ? "," : "", member, row);
  } else {
    const auto [begin, end] = column.Get<Range>(row);
    for (RowIndex place = begin; place < end && out.size() <= kMaxTextBytes; ++place) {
      append(place > begin ? "," : "", 0, place);
      if (id == TypeId::kMap) append(" ->", 1, place);
    }
  }
  out += ']';
}

FunctionPtr CastToSparkText() {
  return Vectorize(TypeId::kString, [text = std::string()](Result& out, AnyValue value) mutable {
    text.clear();
    AppendSparkText(text, value.column, value.row);
    IsValidUtf8(text) ? out.Set(text) : out.SetNull();
  });
}

/// Of a number or a boolean.
double NearestDouble(AnyValue value) {
  const Type& type = value.column.type();
  if (type.IsFloating()) return value.column.Get<double>(value.row);
  if (type.IsInteger()) return static_cast<double>(value.column.Get<int64_t>(value.row));
  if (type.id() == TypeId::kBoolean) return value.column.Get<bool>(value.row) ? 1 : 0;
  return ToDouble({value.column.Get<Decimal>(value.row), type.scale()});
}

void SetFloating(Result& out, double value) {
  out.Set(out.type().id() == TypeId::kFloat ? double{static_cast<float>(value)} : value);
}

FunctionPtr CastSparkNumber(const Type& from, const Type& to) {
  if (to.IsFloating())
    return Vectorize(to, [](Result& out, AnyValue value) { SetFloating(out, NearestDouble(value)); });
  if (to.id() == TypeId::kBoolean)
    return Vectorize(to, [](Result& out, AnyValue value) { out.Set(NearestDouble(value) != 0); });
  if (to.id() == TypeId::kTimestamp) {
    return Vectorize(to, [zone = Zone()](Result& out, AnyValue value) {
      const double seconds = NearestDouble(value);
      if (std::isnan(seconds) || std::abs(seconds) > 1e12) return out.SetNull();
      const double whole = std::floor(seconds);
      const absl::Duration fraction = absl::Microseconds(std::llround((seconds - whole) * 1e6));
      out.SetOrNull(zone.LocalTimeOf(absl::FromUnixSeconds(static_cast<int64_t>(whole)) + fraction));
    });
  }
  if (to.id() != TypeId::kDecimal) return to.IsInteger() ? BindCast(from, to) : nullptr;
  if (from.id() != TypeId::kBoolean) return NullOnFailure(BindCast(from, to));
  return Vectorize(to, [](Result& out, bool value) {
    if (!AppendParsed(out.builder(), value ? "1" : "0")) out.SetNull();
  });
}

FunctionPtr CastToEpochSeconds(const Type& to) {
  return Vectorize(to, [zone = Zone()](Result& out, Timestamp value) {
    const absl::Time instant = InstantOf(value, zone);
    if (out.type().IsInteger()) return out.SetInteger(absl::ToUnixSeconds(instant));
    SetFloating(out, static_cast<double>(absl::ToUnixMicros(instant)) / 1e6);
  });
}

}  // namespace

FunctionPtr BindSparkCast(const Type& from, const Type& to) {
  const TypeId id = from.id();
  if (from == to || id == TypeId::kNull || to.id() == TypeId::kBytes) return BindCast(from, to);
  if (from.IsJson() || to.IsJson()) return NullOnFailure(BindCast(from, to));
  if (to.id() == TypeId::kString) {
    return from.IsNested() || id == TypeId::kBytes || id == TypeId::kTimestamp ? CastToSparkText() : BindCast(from, to);
  }
  if (to.IsNested()) return BindElementCast(from, to, BindSparkCast);
  if (id == TypeId::kString) return CastSparkText(to);
  if (from.IsNumeric() || id == TypeId::kBoolean) return CastSparkNumber(from, to);
  if (id == TypeId::kTimestamp && (to.IsInteger() || to.IsFloating())) return CastToEpochSeconds(to);
  if (id == TypeId::kDate && to.IsNumeric()) return BindCast(TypeId::kNull, to);
  return BindCast(from, to);
}

}  // namespace etl::sql

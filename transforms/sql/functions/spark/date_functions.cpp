// Spark's functions of dates and times. What cannot be read, or lies outside the calendar, is null.

#include <algorithm>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "engine/data/text.h"
#include "transforms/sql/functions/operators.h"
#include "transforms/sql/functions/spark/simple_date_format.h"

namespace etl::sql {
namespace {

using DateArguments = std::span<const Argument>;

constexpr Text kUsualPattern = "yyyy-MM-dd HH:mm:ss";

class DateShowing {
 public:
  void Prepare(DateArguments arguments) { format_.Prepare(ConstantText(arguments, 1)); }

 protected:
  void Show(Result& out, absl::Time instant, Text pattern) {
    const SimpleDateFormat* format = format_.Get(out, pattern);
    if (format == nullptr) return;
    text_.clear();
    format->Append(text_, instant);
    out.Set(text_);
  }

 private:
  Prepared<SimpleDateFormat> format_;
  std::string text_;
};

struct SparkDateFormat : DateShowing {
  static constexpr FunctionDoc kDoc{"DATE_FORMAT(x, pattern)", "",
                                    "A date or timestamp as text, by a pattern of `SimpleDateFormat`.",
                                    "DATE_FORMAT('2024-05-17 15:04:00', 'd/M/yy h:mm a')", "'17/5/24 3:04 PM'"};
  void operator()(Result& out, Moment moment, Text pattern) { Show(out, InstantOf(moment.value, zone), pattern); }

  Zone zone;
};

struct SparkFromUnixTime : DateShowing {
  static constexpr FunctionDoc kDoc{"FROM_UNIXTIME(seconds[, pattern])", "",
                                    "That time as text, by default as `yyyy-MM-dd HH:mm:ss`.",
                                    "FROM_UNIXTIME(1715940000, 'yyyy-MM')", "'2024-05'"};
  void operator()(Result& out, int64_t seconds, Omittable<Text> pattern) {
    constexpr int64_t kMostSeconds = INT64_MAX / 1000;
    if (seconds > kMostSeconds || seconds < -kMostSeconds) return out.SetNull();
    Show(out, absl::FromUnixSeconds(seconds), pattern.value_or(kUsualPattern));
  }
};

struct ReadableFormat : SimpleDateFormat {
  explicit ReadableFormat(Text pattern) : SimpleDateFormat(pattern) { RequireReadable(); }
};

/// Reads text strictly and to the second; a date or a timestamp needs no pattern. Gives epoch seconds, a date or a
/// timestamp.
class SecondReading {
 public:
  explicit SecondReading(DateArguments given) {
    if (IsMoment(given[0].type)) return;
    if (given[0].type.id() != TypeId::kString && given[0].type.id() != TypeId::kNull) {
      throw ArgumentError("it reads a string, a date or a timestamp, not " + given[0].type.ToString());
    }
    format_.Prepare(ConstantText(given, 1));
  }

  void operator()(Result& out, AnyValue value, Omittable<Text> pattern) {
    std::optional<absl::Time> instant;
    if (IsMoment(value.column.type())) {
      instant = InstantOf(MomentAt(value.column, value.row).value, zone_);
    } else if (const ReadableFormat* format = format_.Get(out, pattern.value_or(kUsualPattern))) {
      instant = format->Parse(value.column.Get<Text>(value.row), /*lenient=*/false);
    } else {
      return;
    }
    if (!instant) return out.SetNull();
    const int64_t seconds = absl::ToUnixSeconds(*instant);
    if (out.type().IsInteger()) return out.Set(seconds);
    const std::optional<Timestamp> local = zone_.LocalTimeOf(absl::FromUnixSeconds(seconds));
    local ? SetMoment(out, *local) : out.SetNull();
  }

 private:
  Prepared<ReadableFormat> format_;
  Zone zone_;
};

template <TypeId kResult>
FunctionPtr BindReading(DateArguments given) {
  if (given.size() > 1 || kResult == TypeId::kBigInt) return Vectorize(kResult, SecondReading(given));
  FunctionPtr cast = BindSparkCast(given[0].type, kResult);
  if (!cast) throw ArgumentError("it cannot take a value of type " + given[0].type.ToString());
  return cast;
}

struct LenientTimestamp {
  static constexpr FunctionDoc kDoc{
      "PARSE_TIMESTAMP(s, pattern)", "",
      "Not in Spark. Reads text as a lenient `SimpleDateFormat` does, with its milliseconds.",
      "PARSE_TIMESTAMP('32/May/2024 10:20:30.123', 'dd/MMM/yyyy HH:mm:ss.SSS')", "TIMESTAMP '2024-06-01 10:20:30.123'"};
  void Prepare(DateArguments arguments) { prepared.Prepare(ConstantText(arguments, 1)); }
  void operator()(Result& out, Text text, Text pattern) {
    const ReadableFormat* format = prepared.Get(out, pattern);
    if (format == nullptr) return;
    const std::optional<absl::Time> instant = format->Parse(text, /*lenient=*/true);
    out.SetOrNull(instant ? zone.LocalTimeOf(*instant) : std::nullopt);
  }

  Prepared<ReadableFormat> prepared;
  Zone zone;
};

struct TimestampMillis {
  static constexpr FunctionDoc kDoc{"TIMESTAMP_MILLIS(n)", "",
                                    "As in Spark 3, the timestamp `n` milliseconds after 1970 UTC.",
                                    "YEAR(TIMESTAMP_MILLIS(1715940000123))", "2024"};
  void operator()(Result& out, int64_t millis) const { out.SetOrNull(zone.LocalTimeOf(absl::FromUnixMillis(millis))); }

  Zone zone;
};

struct UnixMillis {
  static constexpr FunctionDoc kDoc{"UNIX_MILLIS(x)", "", "As in Spark 3, the milliseconds since 1970 UTC.",
                                    "UNIX_MILLIS('2024-05-17T10:00:00.123Z')", "1715940000123"};
  void operator()(Result& out, Moment moment) const { out.Set(absl::ToUnixMillis(InstantOf(moment.value, zone))); }

  Zone zone;
};

template <bool kFromUtc>
struct ZoneShift {
  void Prepare(DateArguments arguments) { zones.Prepare(ConstantText(arguments, 1)); }
  void operator()(Result& out, Moment moment, Text name) {
    const Zone* zone = zones.Get(out, name);
    if (zone == nullptr) return;
    out.SetOrNull((kFromUtc ? *zone : utc).LocalTimeOf(InstantOf(moment.value, kFromUtc ? utc : *zone)));
  }

  Prepared<Zone> zones;
  Zone utc{"UTC"};
};

struct FromUtcTimestamp : ZoneShift<true> {
  static constexpr FunctionDoc kDoc{
      "FROM_UTC_TIMESTAMP(x, zone)", "", "What the zone's clocks show when those of UTC show `x`.",
      "FROM_UTC_TIMESTAMP('2024-05-17 10:00:00', 'GMT+8')", "TIMESTAMP '2024-05-17 18:00:00'"};
};

struct ToUtcTimestamp : ZoneShift<false> {
  static constexpr FunctionDoc kDoc{"TO_UTC_TIMESTAMP(x, zone)", "", "The reverse.",
                                    "TO_UTC_TIMESTAMP('2024-05-17 18:00:00', 'GMT+8')",
                                    "TIMESTAMP '2024-05-17 10:00:00'"};
};

absl::CivilDay DayOf(Date date) { return absl::CivilDay(1970) + date.days; }
absl::CivilDay LastDayOf(absl::CivilMonth month) { return absl::CivilDay(month + 1) - 1; }
void SetDay(Result& out, absl::CivilDay day) { out.SetOrNull(MakeDate(day.year(), day.month(), day.day())); }

/// Beyond this many days or months, no date stays in the calendar.
int64_t Bounded(int64_t count) { return std::clamp<int64_t>(count, -10'000'000, 10'000'000); }

template <int kSign>
FunctionPtr BindDateShift(DateArguments /*given*/) {
  return Vectorize(TypeId::kDate,
                   [](Result& out, Date date, int64_t days) { SetDay(out, DayOf(date) + kSign * Bounded(days)); });
}

FunctionPtr BindAddMonths(DateArguments /*given*/) {
  return Vectorize(TypeId::kDate, [](Result& out, Date date, int64_t months) {
    const absl::CivilDay day = DayOf(date);
    const absl::CivilMonth target = absl::CivilMonth(day) + Bounded(months);
    const bool is_last = day == LastDayOf(absl::CivilMonth(day));
    SetDay(out, is_last ? LastDayOf(target) : std::min(absl::CivilDay(target) + (day.day() - 1), LastDayOf(target)));
  });
}

FunctionPtr BindLastDay(DateArguments /*given*/) {
  return Vectorize(TypeId::kDate,
                   [](Result& out, Date date) { SetDay(out, LastDayOf(absl::CivilMonth(DayOf(date)))); });
}

FunctionPtr BindDaysBetween(DateArguments /*given*/) {
  return Vectorize(TypeId::kInt, [](Result& out, Date end, Date start) { out.Set(end.days - start.days); });
}

FunctionPtr BindWeekdayFromSunday(DateArguments /*given*/) {
  return Vectorize(TypeId::kInt, [](Result& out, Date date) { out.Set(WeekdayOf(date) % 7 + 1); });
}

FunctionPtr BindWeekdayFromZero(DateArguments /*given*/) {
  return Vectorize(TypeId::kInt, [](Result& out, Date date) { out.Set(WeekdayOf(date) - 1); });
}

/// The start of the unit that the value is in. A date has only years and months.
std::optional<Timestamp> StartOf(Timestamp value, Text unit, bool of_date) {
  const auto is = [&](auto... names) { return (EqualsIgnoringCase(unit, names) || ...); };
  const Date date = DateOf(value);
  const CivilDate civil = CivilOf(date);
  const auto month = [&](int64_t number) { return MakeTimestamp(*MakeDate(civil.year, number, 1), {}); };
  const auto floor = [&](int64_t seconds) {
    return Timestamp{value.seconds - TimeOf(value).nanos / kNanosPerSecond % seconds, 0};
  };
  if (is("YEAR", "YYYY", "YY")) return month(1);
  if (is("MONTH", "MON", "MM")) return month(civil.month);
  if (of_date) return std::nullopt;
  if (is("QUARTER")) return month(civil.month - (civil.month - 1) % 3);
  if (is("WEEK")) return MakeTimestamp({date.days - WeekdayOf(date) + 1}, {});
  if (is("DAY", "DD")) return floor(kSecondsPerDay);
  if (is("HOUR")) return floor(3600);
  if (is("MINUTE")) return floor(60);
  return is("SECOND") ? std::optional(floor(1)) : std::nullopt;
}

FunctionPtr BindTruncatedDate(DateArguments /*given*/) {
  return Vectorize(TypeId::kDate, [](Result& out, Moment date, Text unit) {
    const std::optional<Timestamp> start = StartOf(date.value, unit, true);
    start ? SetMoment(out, *start) : out.SetNull();
  });
}

FunctionPtr BindTruncatedTimestamp(DateArguments /*given*/) {
  return Vectorize(TypeId::kTimestamp,
                   [](Result& out, Text unit, Moment moment) { out.SetOrNull(StartOf(moment.value, unit, false)); });
}

/// Text is read as a date, and not as a timestamp.
void AddDateParts(std::vector<BuiltinFunction>& functions) {
  const auto add = [&](Text common, const FunctionDoc& doc) {
    functions.emplace_back(Renamed(common, doc)).parameters = {ParameterKind::kDate};
  };
  for (const Text name : {"YEAR", "QUARTER", "MONTH"}) add(name, FindBuiltin(name)->doc);
  add("DAY_OF_MONTH", {"DAYOFMONTH(x)", "DAY", "The day, 1 to 31.", "DAYOFMONTH('2024-05-17')", "17"});
  add("DAY_OF_YEAR", {"DAYOFYEAR(x)", "", "The day, 1 to 366.", "DAYOFYEAR('2024-05-17')", "138"});
  add("ISO_WEEK", {"WEEKOFYEAR(x)", "", "The week of ISO 8601.", "WEEKOFYEAR('2024-12-30')", "1"});
}

}  // namespace

void AddSparkDateFunctions(std::vector<BuiltinFunction>& functions) {
  using enum ParameterKind;
  AddDateParts(functions);
  functions.insert(
      functions.end(),
      {{{"DAYOFWEEK(x)", "", "1 for Sunday to 7 for Saturday.", "DAYOFWEEK('2024-05-17')", "6"},
        {kDate},
        BindWeekdayFromSunday},
       {{"WEEKDAY(x)", "", "0 for Monday to 6 for Sunday.", "WEEKDAY('2024-05-17')", "4"},
        {kDate},
        BindWeekdayFromZero},
       {{"DATEDIFF(end, start)", "", "The days from the second to the first.", "DATEDIFF('2024-06-01', '2024-05-17')",
         "15"},
        {kDate, kDate},
        BindDaysBetween},
       {{"DATE_ADD(x, n)", "", "The date `n` days later.", "DATE_ADD('2024-05-17', 15)", "DATE '2024-06-01'"},
        {kDate, kInteger},
        BindDateShift<1>},
       {{"DATE_SUB(x, n)", "", "The date `n` days earlier.", "DATE_SUB('2024-03-01', 1)", "DATE '2024-02-29'"},
        {kDate, kInteger},
        BindDateShift<-1>},
       {{"ADD_MONTHS(x, n)", "", "The date `n` months later. The last day of a month stays the last.",
         "ADD_MONTHS('2024-02-29', 1)", "DATE '2024-03-31'"},
        {kDate, kInteger},
        BindAddMonths},
       {{"LAST_DAY(x)", "", "The last day of its month.", "LAST_DAY('2024-02-03')", "DATE '2024-02-29'"},
        {kDate},
        BindLastDay},
       {{"TRUNC(x, unit)", "",
         "The first day of the `YEAR` (`YYYY`, `YY`) or the `MONTH` (`MON`, `MM`); null for another unit.",
         "TRUNC('2024-05-17', 'MM')", "DATE '2024-05-01'"},
        {kDate, kText},
        BindTruncatedDate},
       {{"DATE_TRUNC(unit, x)", "",
         "As `TRUNC`, as a timestamp, and also to the `QUARTER`, `WEEK`, `DAY` (`DD`), `HOUR`, `MINUTE` or `SECOND`.",
         "DATE_TRUNC('HOUR', '2024-05-17 10:20:30')", "TIMESTAMP '2024-05-17 10:00:00'"},
        {kText, kMoment},
        BindTruncatedTimestamp},
       {{"UNIX_TIMESTAMP(x[, pattern])", "TO_UNIX_TIMESTAMP",
         "The seconds since 1970 UTC of a date, a timestamp, or text in the pattern, by default `yyyy-MM-dd HH:mm:ss`. "
         "Without `x`, of now.",
         "UNIX_TIMESTAMP('17/May/2024:12:00:00 +0200', 'dd/MMM/yyyy:HH:mm:ss Z')", "1715940000"},
        {kAny, kText},
        BindReading<TypeId::kBigInt>},
       {{"TO_TIMESTAMP(x[, pattern])", "",
         "As `CAST`, or with a pattern as `UNIX_TIMESTAMP`, and so without a fraction.",
         "TO_TIMESTAMP('17.05.2024 10:30', 'dd.MM.yyyy HH:mm')", "TIMESTAMP '2024-05-17 10:30:00'"},
        {kAny, kText},
        BindReading<TypeId::kTimestamp>},
       {{"TO_DATE(x[, pattern])", "", "Likewise, as a date.", "TO_DATE('17.05.2024', 'dd.MM.yyyy')",
         "DATE '2024-05-17'"},
        {kAny, kText},
        BindReading<TypeId::kDate>},
       Define<SparkDateFormat>(),
       Define<SparkFromUnixTime>(),
       Define<FromUtcTimestamp, TypeId::kTimestamp>(),
       Define<ToUtcTimestamp, TypeId::kTimestamp>(),
       Define<LenientTimestamp, TypeId::kTimestamp>(),
       Define<TimestampMillis, TypeId::kTimestamp>(),
       Define<UnixMillis, TypeId::kBigInt>()});
}

}  // namespace etl::sql

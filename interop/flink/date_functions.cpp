#include <fmt/core.h>

#include <algorithm>

#include "engine/data/text.h"
#include "interop/flink/casts.h"
#include "interop/flink/functions.h"

namespace etl::flink {
namespace {

using Pair = std::pair<std::string_view, std::string_view>;

/// By the name of a function, or of a field of EXTRACT.
constexpr Pair kDateFields[] = {
    {"YEAR", "YEAR(@0)"},
    {"QUARTER", "QUARTER(@0)"},
    {"MONTH", "MONTH(@0)"},
    {"DAY", "DAYOFMONTH(@0)"},
    {"DAY_OF_MONTH", "DAYOFMONTH(@0)"},
    {"DAYOFMONTH", "DAYOFMONTH(@0)"},
    {"DAY_OF_YEAR", "DAYOFYEAR(@0)"},
    {"DAYOFYEAR", "DAYOFYEAR(@0)"},
    {"DOY", "DAYOFYEAR(@0)"},
    {"DAY_OF_WEEK", "MOD(DAYOFWEEK(@0) + 5, 7) + 1"},
    {"DAYOFWEEK", "MOD(DAYOFWEEK(@0) + 5, 7) + 1"},
    {"ISODOW", "MOD(DAYOFWEEK(@0) + 5, 7) + 1"},
    {"DOW", "DAYOFWEEK(@0) - 1"},
    {"ISO_WEEK", "WEEK(@0)"},
    {"ISOWEEK", "WEEK(@0)"},
    {"DAYNAME", "DATE_FORMAT(CAST(@0 AS TIMESTAMP), 'EEEE')"},
    {"MONTHNAME", "DATE_FORMAT(CAST(@0 AS TIMESTAMP), 'MMMM')"},
};

/// Flink's own functions for these are wrong before 1970.
constexpr Pair kTimeFields[] = {
    {"HOUR", "CAST(DATE_FORMAT(@0, 'H') AS INT)"},
    {"MINUTE", "CAST(DATE_FORMAT(@0, 'm') AS INT)"},
    {"SECOND", "CAST(DATE_FORMAT(@0, 's') AS INT)"},
    {"MILLISECOND", "CAST(DATE_FORMAT(@0, 'SSS') AS INT)"},
    {"MICROSECOND", "CAST(DATE_FORMAT(@0, 'SSSSSS') AS INT)"},
};

constexpr Pair kClocks[] = {
    {"CURRENT_TIMESTAMP", "CAST(CURRENT_ROW_TIMESTAMP() AS TIMESTAMP(9))"},
    {"CURRENT_ROW_TIMESTAMP", "CAST(CURRENT_ROW_TIMESTAMP() AS TIMESTAMP(9))"},
    {"CURRENT_DATE", "CAST(CURRENT_ROW_TIMESTAMP() AS DATE)"},
    {"PROCTIME", "PROCTIME()"},
};

constexpr std::pair<std::string_view, int64_t> kUnitMillis[] = {
    {"WEEK", 604'800'000}, {"DAY", 86'400'000}, {"DAYTIME", 86'400'000}, {"HOUR", 3'600'000},
    {"MINUTE", 60'000},    {"SECOND", 1000},    {"MILLISECOND", 1},
};

constexpr std::pair<std::string_view, int64_t> kUnitMonths[] = {{"YEAR", 12}, {"QUARTER", 3}, {"MONTH", 1}};

template <class T, size_t kSize>
std::optional<T> LookUp(const std::pair<std::string_view, T> (&table)[kSize], std::string_view name) {
  for (const auto& [key, value] : table) {
    if (key == name) return value;
  }
  return std::nullopt;
}

std::optional<std::string> WriteField(const Value& moment, std::string_view field) {
  if (const auto pattern = LookUp(kDateFields, field); pattern && moment.type != TypeId::kTime) {
    return Fill(*pattern, {Convert(moment, TypeId::kDate).sql});
  }
  if (field.ends_with("SECONDS")) field.remove_suffix(1);
  if (const auto pattern = LookUp(kTimeFields, field); pattern && moment.type != TypeId::kDate) {
    return Fill(*pattern, {Convert(moment, TypeId::kTimestamp).sql});
  }
  return std::nullopt;
}

std::optional<std::string> WriteDateAdd(const Call& call) {
  const std::string unit = AsciiUpper(call.Constant(2, "DAY"));
  const Value& start = call.arguments[0];
  if (start.type == TypeId::kTime || start.type != call.type) return std::nullopt;
  if (const std::optional<int64_t> months = LookUp(kUnitMonths, unit)) {
    return fmt::format("TIMESTAMPADD(MONTH, {} * {}, {})", call.With("#1"), *months, start.sql);
  }
  const std::optional<int64_t> millis = LookUp(kUnitMillis, unit);
  if (!millis || (start.type == TypeId::kDate && *millis < 86'400'000)) return std::nullopt;
  const std::string sum = fmt::format("{} + {} * {}", Convert(start, TypeId::kTimestamp).Atom(),
                                      call.arguments[1].Atom(), Duration(*millis));
  return PlainCast(sum, call.type).sql;
}

std::optional<std::string> WriteDateDiff(const Call& call) {
  const std::string unit = AsciiUpper(call.Constant(2, "DAY"));
  if (call.arguments[0].type == TypeId::kTime || call.arguments[1].type == TypeId::kTime) return std::nullopt;
  const auto both = [&](TypeId type) {
    return std::vector{Convert(call.arguments[0], type).Atom(), Convert(call.arguments[1], type).Atom()};
  };
  const std::vector<std::string> dates = both(TypeId::kDate);
  std::string days = Fill("CAST(TIMESTAMPDIFF(DAY, @0, @1) AS BIGINT)", dates);
  if (unit == "DAY") return days;
  if (const std::optional<int64_t> months = LookUp(kUnitMonths, unit)) {
    // A month is whole once the day of the month is reached, also where Flink would take the end of a shorter one.
    return Fill("(((YEAR(@1) - YEAR(@0)) * 12 + MONTH(@1) - MONTH(@0)) * 32 + DAYOFMONTH(@1) - DAYOFMONTH(@0))",
                dates) +
           fmt::format(" / {}", 32 * *months);
  }
  const std::optional<int64_t> millis = LookUp(kUnitMillis, unit);
  if (!millis) return std::nullopt;
  // TIMESTAMPDIFF gives an INT, and drops what is below a millisecond.
  const std::vector<std::string> moments = both(TypeId::kTimestamp);
  const auto nanos_of_day = [](const std::string& moment) {
    return Fill("CAST(DATE_FORMAT(@0, 'N') AS BIGINT)", {moment});
  };
  const std::string nanos = Fill("(@0 - @1)", {nanos_of_day(moments[1]), nanos_of_day(moments[0])});
  // A bigint cannot hold the nanoseconds, and a quotient of decimals is rounded. So this counts half milliseconds,
  // and any part of a millisecond as a half.
  return Fill("(@0 * 172800000 + @1 / 1000000 * 2 + SIGN(MOD(@1, 1000000))) / @2",
              {days, nanos, std::to_string(*millis * 2)});
}

std::optional<std::string> WriteDateTrunc(const Call& call) {
  constexpr Pair kPatterns[] = {{"YEAR", "yyyy-01-01"},
                                {"MONTH", "yyyy-MM-01"},
                                {"DAY", "yyyy-MM-dd"},
                                {"HOUR", "yyyy-MM-dd HH:00:00"},
                                {"MINUTE", "yyyy-MM-dd HH:mm:00"},
                                {"SECOND", "yyyy-MM-dd HH:mm:ss"},
                                {"MILLISECOND", "yyyy-MM-dd HH:mm:ss.SSS"}};
  const std::optional<std::string_view> pattern = LookUp(kPatterns, AsciiUpper(call.Constant(1, "DAY")));
  if (!pattern || call.type == TypeId::kTime) return std::nullopt;
  // Flink's FLOOR rounds the wrong way before 1970.
  const std::string moment = Convert(call.arguments[0], TypeId::kTimestamp).sql;
  const Value start = PlainCast(fmt::format("DATE_FORMAT({}, '{}')", moment, *pattern), TypeId::kTimestamp);
  return Convert(start, call.type).sql;
}

std::optional<std::string> WriteFormat(const Call& call) {
  return fmt::format("DATE_FORMAT({}, {})", Convert(call.arguments[0], TypeId::kTimestamp).sql, call.arguments[1].sql);
}

/// Flink reads text of another form by a second try, and an impossible day as the month's last. So only text that its
/// value spells again is taken, which needs a pattern whose fields have fixed widths.
std::optional<std::string> WriteParse(const Call& call) {
  const std::string pattern = call.Constant(1);
  std::string rest = pattern;
  for (const std::string_view field : {"yyyy", "MM", "dd", "HH", "mm", "ss", "SSS", "'T'"}) {
    if (const size_t place = rest.find(field); place != std::string::npos) rest.erase(place, field.size());
  }
  const auto is_special = [](char byte) {
    return (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z') || byte == '[' || byte == '\'';
  };
  if (std::ranges::any_of(rest, is_special)) return std::nullopt;
  const std::string failure = call.name == "PARSEDATETIME" ? " ELSE " + Failure("this text does not fit its pattern",
                                                                                call.With("@0"), TypeId::kString)
                                                           : "";
  const std::string text = call.With("CASE WHEN DATE_FORMAT(TO_TIMESTAMP(@0, @1), @1) = @0 THEN @0@2 END", {failure});
  if (call.name == "IS_DATE") return call.With("CASE WHEN @0 IS NOT NULL THEN @2 IS NOT NULL END", {text});
  return Convert(PlainCast(call.With("TO_TIMESTAMP(@2, @1)", {text}), TypeId::kTimestamp), call.type).sql;
}

std::string WriteFromUnixTime(const Call& call) {
  const std::string pattern = Text(call.Constant(1, "yyyy-MM-dd HH:mm:ss"));
  if (call.arguments.size() <= 2)
    return Fill("DATE_FORMAT(TO_TIMESTAMP_LTZ(@0, 0), @1)", {call.arguments[0].sql, pattern});
  // Flink knows an offset only after GMT, and takes a zone that it does not know for UTC.
  std::string zone = call.Constant(2);
  const size_t sign = zone.find_first_of("+-");
  if (zone.find('/') == std::string::npos && zone != "UTC") {
    if (sign == std::string::npos) throw Unsupported("the zone " + Excerpt(zone));
    zone = "GMT" + zone.substr(sign);
  }
  return Fill(
      "DATE_FORMAT(CAST(CONVERT_TZ(DATE_FORMAT(TIMESTAMP '1970-01-01 00:00:00' + @0 * INTERVAL '1' SECOND, "
      "'yyyy-MM-dd HH:mm:ss'), 'UTC', @2) AS TIMESTAMP), @1)",
      {call.arguments[0].Atom(), pattern, Text(zone)});
}

}  // namespace

std::optional<std::string> WriteDateFunction(const Call& call) {
  const std::string& name = call.name;
  const size_t count = call.arguments.size();
  if (const std::optional<std::string_view> clock = LookUp(kClocks, name)) return std::string(*clock);
  if (name == "CURRENT_TIME") return Convert({"CURRENT_ROW_TIMESTAMP()", TypeId::kTimestamp}, call.type).sql;
  if (count == 0) return std::nullopt;
  if (name == "DATEADD") return WriteDateAdd(call);
  if (name == "DATEDIFF") return WriteDateDiff(call);
  if (name == "DATE_TRUNC") return WriteDateTrunc(call);
  if (name == "FORMATDATETIME" || name == "TO_CHAR") return WriteFormat(call);
  if (name == "PARSEDATETIME" || name == "IS_DATE" || (count == 2 && (name == "TO_TIMESTAMP" || name == "TO_DATE"))) {
    return WriteParse(call);
  }
  if (name == "TO_TIMESTAMP" || name == "TO_DATE") return Convert(call.arguments[0], call.type, call.dialect, true).sql;
  if (name == "TO_TIMESTAMP_LTZ") {
    return PlainCast(call.With("TO_TIMESTAMP_LTZ(@0, ") + call.Constant(1, "3") + ')', call.type).sql;
  }
  if (name == "FROM_UNIXTIME") return WriteFromUnixTime(call);
  if (name == "EXTRACT") return WriteField(call.arguments[0], AsciiUpper(call.Constant(1)));
  if (call.is_flinks && (name == "DAYOFWEEK" || name == "WEEK"))
    return name + '(' + Convert(call.arguments[0], TypeId::kDate).sql + ')';
  return WriteField(call.arguments[0], name);
}

}  // namespace etl::flink

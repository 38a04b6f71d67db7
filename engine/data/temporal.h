#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "engine/data/values.h"

namespace etl {

inline constexpr int64_t kNanosPerSecond = 1'000'000'000;
inline constexpr int64_t kSecondsPerDay = 86'400;

/// Nothing for a day that does not exist, or a year outside 1 to 9999.
std::optional<Date> MakeDate(int64_t year, int64_t month, int64_t day);
std::optional<Time> MakeTime(int64_t hour, int64_t minute, int64_t second, int64_t nanos);
Timestamp MakeTimestamp(Date date, Time time);
Date DateOf(Timestamp timestamp);
Time TimeOf(Timestamp timestamp);

// The parsers take every spelling that SeaTunnel does, and judge each value on its own. They also take a month, day
// or hour of one digit, and a time without seconds.
std::optional<Date> ParseDate(std::string_view text);
std::optional<Time> ParseTime(std::string_view text);
/// A date alone is its midnight. A value with `Z` or an offset is converted to UTC.
std::optional<Timestamp> ParseTimestamp(std::string_view text);

enum class TimeStyle {
  kJson,  // 2024-01-02T03:04:00 and 03:04:05.12
  kJava,  // 2024-01-02T03:04 and 03:04:05.120
  kSql,   // As kJson, with a space for the T.
};

void AppendDate(std::string& out, Date date);
void AppendTime(std::string& out, Time time, TimeStyle style);
void AppendTimestamp(std::string& out, Timestamp timestamp, TimeStyle style);

}  // namespace etl

#pragma once

// What the functions of dates and times share. The calendar is the Gregorian one, for the years 1 to 9999.

#include <absl/time/time.h>

#include <cstdint>
#include <optional>
#include <string_view>

#include "engine/data/temporal.h"
#include "transforms/sql/functions/vectorize.h"

namespace etl::sql {

inline constexpr Text kMonthNames[] = {"January", "February", "March",     "April",   "May",      "June",
                                       "July",    "August",   "September", "October", "November", "December"};
inline constexpr Text kWeekdayNames[] = {"Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"};

inline constexpr Text kOutsideCalendar = "the result is outside the years 1 to 9999";

struct CivilDate {
  int64_t year = 0;
  int64_t month = 0;
  int64_t day = 0;
};

CivilDate CivilOf(Date date);
/// Monday is 1 and Sunday 7.
int64_t WeekdayOf(Date date);
/// January 1 is 1.
int64_t DayOfYear(Date date);
/// Nothing outside the years 1 to 9999. The nanoseconds count from 1970.
std::optional<Timestamp> TimestampOfNanos(Int128 nanos);
inline Int128 NanosOf(Timestamp value) { return Int128{value.seconds} * kNanosPerSecond + value.nanos; }

/// A parameter that takes a date, which counts as its midnight, a time, which counts as on 1970-01-01, or a timestamp.
struct Moment {
  Timestamp value;
  TypeId type;
};

inline Moment MomentAt(const Column& column, size_t row) {
  const TypeId type = column.type().id();
  if (type == TypeId::kTimestamp) return {column.Get<Timestamp>(row), type};
  if (type == TypeId::kDate) return {{column.Get<Date>(row).days * kSecondsPerDay, 0}, type};
  return {MakeTimestamp({}, column.Get<Time>(row)), type};
}

/// Throws ArgumentError for a time.
void RequireDate(const Argument& argument);

/// Sets the part of the value that the result's type has.
void SetMoment(Result& out, Timestamp value);

template <>
struct vectorize_internal::Reader<Moment> : Reader<AnyValue> {
  static constexpr ParameterKind kKind = ParameterKind::kMoment;
  using Reader<AnyValue>::Reader;
  Moment Read(size_t row) const { return MomentAt(column, row); }
};

/// Removes an offset such as `+8`, `-0330` or `+05:45` from the text, and gives it in seconds east of UTC.
std::optional<int64_t> TakeZoneOffset(Text& text);

/// A time zone, named as in Java: `Europe/Berlin`, `+05:45`, `UTC+8`, `GMT-3`.
class Zone {
 public:
  /// The process's.
  Zone() : zone_(absl::LocalTimeZone()) {}
  /// Throws ArgumentError.
  explicit Zone(Text name);

  /// Nothing outside the years 1 to 9999.
  std::optional<Timestamp> LocalTimeOf(absl::Time instant) const;
  /// A time that the clocks skip or repeat counts by the offset before the change, as in Java.
  int64_t EpochSecondsOf(Timestamp local) const;
  const absl::TimeZone& rules() const { return zone_; }

 private:
  absl::TimeZone zone_;
};

}  // namespace etl::sql

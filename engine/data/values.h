#pragma once

// The C++ type of one value of each column type. UDFs read these layouts in place, so they never change.
//
//   boolean                           bool
//   tinyint, smallint, int, bigint    int64_t, within the type's range
//   float, double                     double; a float column holds only values that a float can
//   decimal                           Decimal
//   string, bytes                     std::string_view, stored as StringRef; a string is always valid UTF-8
//   date, time, timestamp             Date, Time, Timestamp
//   array, map                        Range
//   row, null                         nothing

#include <compare>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace etl {

using Int128 = __int128;

/// A row's place in its batch or column.
using RowIndex = uint32_t;

/// The value times ten to the scale of its type.
struct Decimal {
  Int128 unscaled = 0;
  friend auto operator<=>(const Decimal&, const Decimal&) = default;
};

/// Days since 1970-01-01.
struct Date {
  int64_t days = 0;
  friend auto operator<=>(const Date&, const Date&) = default;
};

/// Nanoseconds since midnight.
struct Time {
  int64_t nanos = 0;
  friend auto operator<=>(const Time&, const Time&) = default;
};

/// A date and time in no zone, counted from 1970-01-01T00:00. Nanoseconds are 0 to 999,999,999.
struct Timestamp {
  int64_t seconds = 0;
  int64_t nanos = 0;
  friend auto operator<=>(const Timestamp&, const Timestamp&) = default;
};

/// The rows of the child columns that make up one array or map. Ranges may overlap and come in any order.
struct Range {
  RowIndex begin = 0;
  RowIndex end = 0;
};

/// A std::string_view with a layout that C can rely on.
struct StringRef {
  const char* data = nullptr;
  size_t size = 0;

  StringRef() = default;
  StringRef(std::string_view text) : data(text.data()), size(text.size()) {}
  operator std::string_view() const { return {data, size}; }
};

template <class T>
struct StorageOf {
  using Stored = T;
};
template <>
struct StorageOf<std::string_view> {
  using Stored = StringRef;
};
template <class T>
using Stored = typename StorageOf<T>::Stored;

}  // namespace etl

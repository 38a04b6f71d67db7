#pragma once

#include <cstdint>
#include <string>

#include "engine/data/event_time.h"
#include "engine/data/temporal.h"

namespace etl {

inline constexpr int64_t kYear1Millis = -62'135'596'800'000;
inline constexpr int64_t kYear10000Millis = 253'402'300'800'000;

/// Whether a timestamp can hold it.
constexpr bool FitsTimestamp(int64_t millis) { return millis >= kYear1Millis && millis < kYear10000Millis; }

/// "2024-01-02T03:04:05.12", or the milliseconds if they lie outside the years 1 to 9999.
inline std::string EventTimeText(int64_t millis) {
  if (!FitsTimestamp(millis)) return std::to_string(millis) + " ms";
  std::string text;
  AppendTimestamp(text, FromMillis(millis), TimeStyle::kJson);
  return text;
}

}  // namespace etl

#pragma once

// A length of time as an option. With this header, an OptionSpec takes these types as it takes any other.

#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "config/option_spec.h"

namespace etl {

/// A hundred years.
inline constexpr int64_t kLongestDurationMs = int64_t{36'500} * 24 * 3600 * 1000;

struct Duration {
  int64_t ms = 0;
};

/// One that may not be zero.
struct PositiveDuration : Duration {};

/// Reads "1 minute", "500 ms", "1.5h", "1m30s", "PT1M30S" or a bare number of milliseconds, in any letter case.
/// Nothing unless it is a whole number of milliseconds from 0 to kLongestDurationMs.
std::optional<int64_t> ParseDuration(std::string_view text);

/// In the largest unit that divides it: "90 seconds".
std::string DurationText(int64_t ms);

inline std::optional<int64_t> MillisOf(const std::optional<PositiveDuration>& duration) {
  return duration ? std::optional(duration->ms) : std::nullopt;
}

namespace option_internal {

void Read(const Option& option, const Node& node, Duration& out);
void Read(const Option& option, const Node& node, PositiveDuration& out);

/// To the reference pages and the JSON Schema it is a string without a default.
template <std::derived_from<Duration> T>
struct Field<T> {
  using Value = std::string;
  static const Value* Get(const T& /*field*/) { return nullptr; }
  static void Set(const Option& option, const Node* node, const Location& /*block*/, T& field) {
    if (node) Read(option, *node, field);
  }
};

}  // namespace option_internal
}  // namespace etl

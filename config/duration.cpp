#include "config/duration.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

namespace etl {
namespace {

struct DurationUnit {
  int64_t ms;
  std::string_view name;  // It and the next may take an "s".
  std::string_view short_name;
  std::string_view symbol;
};

constexpr std::array<DurationUnit, 5> kDurationUnits = {{{86'400'000, "day", "day", "d"},
                                                         {3'600'000, "hour", "hr", "h"},
                                                         {60'000, "minute", "min", "m"},
                                                         {1000, "second", "sec", "s"},
                                                         {1, "millisecond", "milli", "ms"}}};

std::optional<int64_t> MillisInUnit(std::string_view word) {
  const std::string_view singular = word.ends_with('s') ? word.substr(0, word.size() - 1) : word;
  for (const DurationUnit& unit : kDurationUnits) {
    if (word == unit.symbol || singular == unit.name || singular == unit.short_name) return unit.ms;
  }
  return std::nullopt;
}

/// Takes the text's beginning up to that place, without the blanks around it.
std::string TakeUpTo(std::string& text, size_t end) {
  std::string taken(absl::StripAsciiWhitespace(text.substr(0, end)));
  text.erase(0, end);
  return taken;
}

}  // namespace

std::optional<int64_t> ParseDuration(std::string_view text) {
  constexpr std::string_view kDigits = "0123456789.";
  std::string rest = absl::AsciiStrToLower(absl::StripAsciiWhitespace(std::string(text)));
  const bool is_bare = rest.find_first_not_of(kDigits) == std::string::npos;
  if (is_bare) rest += "ms";
  if (rest.starts_with("pt") && rest.size() > 2) rest.erase(0, 2);
  double ms = 0;
  while (!rest.empty()) {
    double count = 0;
    if (!absl::SimpleAtod(TakeUpTo(rest, rest.find_first_not_of(kDigits)), &count)) return std::nullopt;
    const std::optional<int64_t> unit = MillisInUnit(TakeUpTo(rest, rest.find_first_of(kDigits)));
    if (!unit) return std::nullopt;
    ms += count * static_cast<double>(*unit);
  }
  constexpr double kRoundingError = 1e-3;  // As in 1.1 * 1000.
  if (ms > static_cast<double>(kLongestDurationMs) || std::abs(ms - std::round(ms)) > kRoundingError) {
    return std::nullopt;
  }
  return std::llround(ms);
}

std::string DurationText(int64_t ms) {
  if (ms == 0) return "0 seconds";
  const DurationUnit& unit = *std::ranges::find_if(kDurationUnits, [&](const auto& one) { return ms % one.ms == 0; });
  return fmt::format("{} {}{}", ms / unit.ms, unit.name, ms == unit.ms ? "" : "s");
}

}  // namespace etl

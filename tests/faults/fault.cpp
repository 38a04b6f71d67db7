#include "fault.h"

#include <algorithm>
#include <array>
#include <sstream>
#include <stdexcept>
#include <utility>

#include "engine/crash_point.h"
#include "engine/log.h"

namespace etl::faults {
namespace {

/// In the order of the enumerators.
constexpr auto kActionNames =
    std::to_array<std::string_view>({"kill", "pause", "stop", "fill", "fail-sync", "flip-read", "flip-write"});

}  // namespace

Fault::Fault(std::string text) : line(std::move(text)) {
  std::istringstream words(line);
  std::string name;
  std::getline(words >> name >> number >> std::ws, subject);
  const auto* const known = std::ranges::find(kActionNames, name);
  if (!words || known == kActionNames.end() || number < 0) {
    throw std::invalid_argument(fmt::format("ETL_FAULTS: '{}' is not ACTION NUMBER SUBJECT", line));
  }
  action = static_cast<Action>(known - kActionNames.begin());
  if (AtCrashPoint() && std::ranges::count(kCrashPointNames, subject) == 0) {
    throw std::invalid_argument(fmt::format("ETL_FAULTS: '{}' is not one of --list-crash-points", subject));
  }
}

void Fault::Report() {
  if (!reported.exchange(true)) LogInfo("fault hit: {}", line);
}

Faults ParseFaults(const std::string& lines) {
  Faults faults;
  std::istringstream stream(lines);
  for (std::string line; std::getline(stream, line);) faults.emplace_back(line);
  return faults;
}

}  // namespace etl::faults

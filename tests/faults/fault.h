#pragma once

#include <atomic>
#include <cstdint>
#include <list>
#include <string>
#include <string_view>

namespace etl::faults {

enum class Action { kKill, kPause, kStop, kFill, kFailSync, kFlipRead, kFlipWrite };

/// One line of ETL_FAULTS: `ACTION NUMBER SUBJECT`. docs/fault-testing.md gives their meaning.
struct Fault {
  /// Throws std::invalid_argument for a line that is not a fault.
  explicit Fault(std::string text);

  bool AtCrashPoint() const { return action <= Action::kStop; }
  /// Logs the hit, the first time.
  void Report();

  std::string line;
  Action action = Action::kKill;
  int64_t number = 0;
  std::string subject;             // A crash point, or a part of a path.
  std::atomic<int64_t> count = 0;  // The passes, bytes or syncs so far.
  std::atomic<bool> reported = false;
};

using Faults = std::list<Fault>;

Faults ParseFaults(const std::string& lines);

}  // namespace etl::faults

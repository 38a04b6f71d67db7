#pragma once

#include <fmt/core.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "engine/data/event_time_text.h"
#include "transforms/sql/stateful/windows/grid.h"

namespace etl::sql::grouping {

/// Reads the times of rows that are to be put in windows, whose bounds must be timestamps.
class WindowTimes {
 public:
  explicit WindowTimes(const WindowSpec& window) : window_(window) {}

  /// Nothing for a null, which is in no window, and for a time that must be rejected.
  [[gnu::always_inline, gnu::flatten]] std::optional<int64_t> At(const Column& times, size_t row) const {
    const std::optional<int64_t> time = EventTimeAt(times, row);
    if (!time) return std::nullopt;
    const int64_t ms = *time;
    if ((FitsTimestamp(ms - window_.size_ms) && FitsTimestamp(ms + window_.size_ms)) || BoundsFit(ms)) return ms;
    return std::nullopt;
  }

  /// Of a value that is not null, and for which At gave nothing.
  static std::string CauseOfRejection(const Column& times, size_t row) {
    if (times.type().id() == TypeId::kTimestamp) {
      return fmt::format("a window of the time {} is outside the years 1 to 9999",
                         EventTimeText(ToMillis(times.Get<Timestamp>(row))));
    }
    return fmt::format("a window of the time {}, as milliseconds since 1970, is outside the years 1 to 9999",
                       times.Get<int64_t>(row));
  }

 private:
  [[gnu::noinline]] bool BoundsFit(int64_t time) const {
    if (window_.kind == WindowSpec::Kind::kSession) return FitsTimestamp(time) && FitsTimestamp(time + window_.size_ms);
    Grid grid(window_);
    const int64_t slice = grid.SliceOf(time);
    return FitsTimestamp(grid.WindowEndingAt(slice).start) && FitsTimestamp(grid.LastEndOf(slice));
  }

  WindowSpec window_;
};

}  // namespace etl::sql::grouping

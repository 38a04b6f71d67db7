#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "engine/plugin/operator.h"
#include "engine/plugin/transform.h"
#include "transforms/sql/stateful/stream.h"

namespace etl::sql {

/// Durations are positive and at most kLargestMillis. A hop's or cumulation's size is a multiple of its step.
struct WindowSpec {
  enum class Kind {
    kTumble,
    kHop,
    kCumulate,
    kSession,
    kAssigned,  // The rows have their window already, and `time_column` is its end.
  };

  Kind kind = Kind::kTumble;
  size_t time_column = 0;  // If its role is processing time, windows go by the clock.
  int64_t size_ms = 0;     // Of a session, the gap.
  int64_t step_ms = 0;     // Of a hop or a cumulation.
  int64_t offset_ms = 0;
};

/// A row in more windows than this would stall the job.
inline constexpr int64_t kMostWindowsOfRow = 100'000;

/// window_start, window_end and window_time, which is an event time.
std::vector<Field> WindowColumns();

/// Gives a row once for each of its tumbling, hopping or cumulating windows, with the WindowColumns appended.
std::unique_ptr<Transform> MakeWindowAssigner(const WindowSpec& window);

/// Turns the processing time of the window's column into an event time: it sets that column to the clock, which it also
/// passes on as the watermark. So later operators can tell when a window is complete.
std::unique_ptr<Operator> MakeClockStamper(const Stream& input, const WindowSpec& window);

/// Gives the rows of each session when it closes, with the WindowColumns appended.
std::unique_ptr<Operator> MakeSessionAssigner(const Stream& input, std::vector<size_t> keys, const WindowSpec& window,
                                              const Execution& execution);

}  // namespace etl::sql

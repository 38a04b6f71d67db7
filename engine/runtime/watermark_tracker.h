#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "engine/data/event_time.h"
#include "engine/plugin/source.h"

namespace etl {

struct PlanStep;

/// How often each lane has ceased to be idle, by its source's step and its place among that source's lanes.
using Wakings = std::map<std::pair<size_t, int>, int64_t>;

/// How far event time has come on one thread. It travels in band, behind the rows that raised it.
struct Watermark {
  int64_t ms = kBeginningOfTime;           // Never falls.
  bool idle = false;                       // The sender holds nobody back, until it says otherwise or sends a row.
  std::shared_ptr<const Wakings> wakings;  // Those that the sender has heard of; null for none.

  friend bool operator==(const Watermark&, const Watermark&) = default;
};

/// The greatest event time that each split has shown, by its name. Under the empty name is the greatest of all,
/// which outlasts the splits.
using EventTimes = std::map<std::string, int64_t>;

/// Follows the event time of the splits of one lane, and is used by its thread.
///
/// An OpenSplit without a name stands for input that has not been begun, and always holds the watermark back. While a
/// reader names just one split, all its rows count for that one, so it may name a range of a file.
class WatermarkTracker {
 public:
  virtual ~WatermarkTracker() = default;

  /// Takes in a batch that was just read, and adds the rows without a time to `errors`. Returns all its rows, with
  /// Origin::watermark_ms set on each that is not ahead of the lane's watermark by more than a millisecond.
  virtual Batch Observe(const Batch& batch, RowErrors& errors) = 0;

  /// Call it before the first read and after each, also an empty one, once its rows have been passed on.
  virtual Watermark Poll(SourceReader& reader) = 0;
  /// When to Poll again if no row comes.
  virtual Deadline next_poll() const = 0;

  /// Of this lane's splits, for the checkpoint.
  virtual EventTimes Snapshot() const = 0;
};

/// For a source step that has a watermark. `saved` is of all the source's splits.
std::unique_ptr<WatermarkTracker> MakeWatermarkTracker(const PlanStep& source, const EventTimes& saved);

}  // namespace etl

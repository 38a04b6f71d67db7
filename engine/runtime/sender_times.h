#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "engine/runtime/watermark_tracker.h"

namespace etl {

/// The last watermark of each of the senders to one worker.
///
/// News of one source waking comes by several ways, some slower than others. A sender that only seems idle must still
/// hold time back, or the rows that it is about to give would be late.
class SenderTimes {
 public:
  struct Sender {
    size_t port = 0;
    /// The ports of one lane are a team, and so are the workers of one operator. It is idle only if all of it is.
    size_t team = 0;
    /// An operator that hears of all the worker's sources. Time cannot pass it by, and it may still owe rows.
    bool always_holds = false;
    /// Of an operator: the sources that reach it. It is not idle until it has heard of each waking of theirs that any
    /// other sender has.
    std::vector<size_t> sources;
    /// Of a lane whose source has no idle timeout. Such a lane is idle while it has no split, but its source never is.
    std::optional<size_t> steady_source;
    /// Of a lane: the highest watermark that any split of its source had in earlier runs.
    int64_t reached_before = kBeginningOfTime;
  };

  explicit SenderTimes(std::vector<Sender> senders);

  size_t port(size_t sender) const { return senders_[sender].port; }

  void Note(size_t sender, const Watermark& watermark);

  /// The lowest of those that are not idle, which falls when one wakes. If all are idle or have ended, time stands at
  /// the latest that any team has reached, and so does not depend on which of them was the last to fall silent.
  Watermark Lowest() const;
  /// As Arrival::others.
  int64_t LowestWithout(size_t sender) const;

  /// The latest that any team has reached, short of the end of time.
  int64_t latest() const { return latest_; }
  /// All that any sender has heard of.
  const std::shared_ptr<const Wakings>& wakings() const { return wakings_; }

 private:
  struct SteadySource {
    int64_t reached = kBeginningOfTime;  // The latest of any of its lanes.
    bool waits = false;                  // No lane has a split, but more may come. It then holds time at `reached`.
  };

  void Hear(const Wakings& news);
  bool HasNewsToHear(size_t sender) const;
  void JudgeIdleness(size_t sender);
  void NoteSteady(size_t step, int64_t of_lane);
  bool IsSilent(size_t sender) const { return idle_[sender] || told_[sender].ms == kEndOfTime; }
  bool Holds(size_t sender) const;

  std::vector<Sender> senders_;
  std::vector<Watermark> told_;
  std::vector<bool> idle_;                 // By sender: it says so, and has no news to hear.
  std::map<size_t, int> awake_;            // By team: how many of it are not idle.
  std::map<size_t, SteadySource> steady_;  // By step.
  std::shared_ptr<const Wakings> wakings_;
  int64_t latest_ = kBeginningOfTime;
};

}  // namespace etl

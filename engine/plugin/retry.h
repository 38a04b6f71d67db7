#pragma once

#include <algorithm>
#include <chrono>
#include <random>

#include "engine/plugin/step_context.h"

namespace etl {

/// Paces the retries of one piece of work. They end once both the time since the first failure and the count are used
/// up.
class Retries {
 public:
  Retries(Clock::duration timeout, int limit) : timeout_(timeout), limit_(limit) {}

  int count() const { return count_; }
  bool exhausted() const {
    return count_ >= limit_ && (count_ == 0 ? Clock::duration() : Clock::now() - first_) >= timeout_;
  }

  /// How long to wait before the next retry. Not at all at first, since an idle connection may just have been closed.
  /// Then it doubles, with some chance in it so that the parties to a deadlock do not meet again.
  Clock::duration Next() {
    if (count_++ == 0) {
      first_ = Clock::now();
      return {};
    }
    const unsigned longest = std::min(5000U, 25U << std::min(count_, 10));
    return std::chrono::milliseconds(longest / 2 + std::random_device()() % (longest / 2));
  }

 private:
  Clock::duration timeout_;
  int limit_;
  int count_ = 0;
  Deadline first_;
};

}  // namespace etl

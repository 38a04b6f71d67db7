#pragma once

#include <condition_variable>
#include <mutex>

#include "engine/plugin/step_context.h"

namespace etl::cdc {

/// Lets several threads tell one that there is something to look at. A ring that nobody waits for is kept.
class Doorbell {
 public:
  void Ring() {
    const std::lock_guard lock(mutex_);
    rung_ = true;
    changed_.notify_one();
  }

  void Wait(Deadline deadline) {
    std::unique_lock lock(mutex_);
    changed_.wait_until(lock, deadline, [&] { return rung_; });
    rung_ = false;
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  bool rung_ = false;
};

}  // namespace etl::cdc

#pragma once

#include <atomic>
#include <memory>

#include "engine/plugin/sink.h"

namespace etl {

/// When a target of the run last took rows from a spool. Sending an epoch again takes as long as sending it did, which
/// no timeout can foresee, so the runtime gives up only on a replay that stands still. Safe on any thread.
class ReplayProgress {
 public:
  static std::shared_ptr<ReplayProgress> Of(SharedBySinks& shared) {
    std::shared_ptr<void>& slot = shared["ReplayProgress"];
    if (!slot) slot = std::make_shared<ReplayProgress>();
    return std::static_pointer_cast<ReplayProgress>(slot);
  }

  void Note() { last_ = Clock::now(); }

  /// Moves the deadline to `timeout` after the last progress, if that is later, and says whether it did.
  bool Extend(Deadline& deadline, Clock::duration timeout) const {
    const Deadline later = last_.load() + timeout;
    if (later <= deadline) return false;
    deadline = later;
    return true;
  }

 private:
  std::atomic<Deadline> last_ = Deadline();
};

}  // namespace etl

#pragma once

#include <condition_variable>
#include <functional>
#include <future>
#include <list>
#include <mutex>
#include <string>

#include "engine/runtime/control.h"

namespace etl {

/// Runs the coordinator's calls into sinks on threads of their own, so that it can name one that never returns.
/// Destroying it waits for them all.
class Errands {
 public:
  explicit Errands(Control& control) : control_(control) {}

  /// If the work throws, the job fails. It may outlast the caller, so it must not refer to the caller's locals.
  void Start(std::string label, std::function<void()> work);

  /// Returns the labels of those that were not done by the deadline, joined for a message. Throws the job's failure if
  /// one of them failed, or did not end soon after the job failed elsewhere.
  std::string Await(Deadline deadline);

  /// Waits however long they take.
  void Join() { errands_.clear(); }

 private:
  enum class Outcome { kRunning, kDone, kFailed };

  struct Errand {
    std::string label;
    Outcome outcome = Outcome::kRunning;  // Guarded by mutex_.
    std::future<void> thread;
  };

  Control& control_;
  std::mutex mutex_;
  std::condition_variable_any ended_;
  std::list<Errand> errands_;
};

}  // namespace etl

#pragma once

#include <atomic>
#include <csignal>
#include <stop_token>
#include <thread>

namespace etl {

/// Turns the first SIGTERM or SIGINT into a request to stop, and ends the process at the second.
/// Construct it before any other thread exists, so that all of them leave these signals to it.
class StopSignals {
 public:
  StopSignals();
  ~StopSignals();

  std::stop_token stop() const { return stop_.get_token(); }

 private:
  static constexpr int kEndWatch = SIGURG;  // Otherwise ignored, so taking it changes nothing.

  void Watch();

  sigset_t signals_{};
  std::stop_source stop_;
  std::atomic<bool> ending_ = false;
  std::thread watcher_;
};

}  // namespace etl

#include "engine/io/remote/patience.h"

#include <fmt/core.h>

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <string>
#include <utility>

#include "engine/log.h"
#include "engine/run_error.h"

namespace etl::remote {
namespace {

class Interrupter {
 public:
  static Interrupter& OfProcess() {
    static Interrupter interrupter;
    return interrupter;
  }

  std::stop_token token() {
    const std::scoped_lock lock(mutex_);
    return token_;
  }
  std::stop_token Exchange(std::stop_token token) {
    const std::scoped_lock lock(mutex_);
    return std::exchange(token_, std::move(token));
  }

 private:
  std::mutex mutex_;
  std::stop_token token_;  // Guarded by mutex_.
};

}  // namespace

void WithRetries(const Patience& patience, std::string_view action, std::string_view path,
                 const std::function<void()>& attempt) {
  constexpr std::chrono::milliseconds kLongestPause(5000);
  std::chrono::milliseconds pause(100);
  std::chrono::steady_clock::duration lost{0};
  for (int retry = 0;; ++retry) {
    const auto start = std::chrono::steady_clock::now();
    try {
      return attempt();
    } catch (const PassingError& fault) {
      const std::string message = fmt::format("cannot {} {}: {}", action, path, fault.what());
      lost += std::chrono::steady_clock::now() - start;
      // A long upload that breaks off late still gets a second try.
      const bool is_overdue = retry > 0 && lost >= 2 * patience.silence;
      if (retry >= patience.retries || is_overdue || IsInterrupted()) throw PassingError(message);
      if (retry == 0) LogWarning("{}; trying again", message);
      if (!Pause(pause)) throw PassingError(message);
    } catch (const RunError& fault) {
      throw RunError(fmt::format("cannot {} {}: {}", action, path, fault.what()));
    }
    pause = std::min(2 * pause, kLongestPause);
  }
}

InterruptibleBy::InterruptibleBy(std::stop_token stop) : outer_(Interrupter::OfProcess().Exchange(std::move(stop))) {}

InterruptibleBy::~InterruptibleBy() { Interrupter::OfProcess().Exchange(outer_); }

bool IsInterrupted() { return Interrupter::OfProcess().token().stop_requested(); }

bool Pause(std::chrono::milliseconds duration) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, Interrupter::OfProcess().token(), duration, [] { return false; });
  return !IsInterrupted();
}

}  // namespace etl::remote

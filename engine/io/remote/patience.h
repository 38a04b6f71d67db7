#pragma once

// How long this process waits for a store.

#include <chrono>
#include <functional>
#include <stop_token>
#include <string_view>

namespace etl::remote {

struct Patience {
  int retries = 0;
  std::chrono::milliseconds silence{0};  // A request fails once no byte has moved for so long.
};

/// Calls `attempt` until it throws no PassingError, with growing pauses. It gives up once the retries are used, the
/// failed tries have taken as long as two silent ones, or the process is interrupted. The last failure is thrown as
/// "cannot ACTION PATH: CAUSE".
void WithRetries(const Patience& patience, std::string_view action, std::string_view path,
                 const std::function<void()>& attempt);

/// While it is the innermost that lives, `stop` interrupts the process: no thread waits any longer for a lease, or for
/// a store that fails or is silent. Requests that are answered go on. An empty token shields what must be stored first.
class InterruptibleBy {
 public:
  explicit InterruptibleBy(std::stop_token stop);
  InterruptibleBy(const InterruptibleBy&) = delete;
  InterruptibleBy& operator=(const InterruptibleBy&) = delete;
  ~InterruptibleBy();

 private:
  std::stop_token outer_;
};

bool IsInterrupted();

/// Returns false as soon as the process is interrupted.
[[nodiscard]] bool Pause(std::chrono::milliseconds duration);

}  // namespace etl::remote

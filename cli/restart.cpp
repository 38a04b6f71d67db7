#include "cli/restart.h"

#include <absl/strings/numbers.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <string>
#include <system_error>
#include <vector>

#include "engine/io/file_system.h"
#include "engine/log.h"
#include "engine/terminal/live_line.h"

namespace etl {
namespace {

constexpr const char* kRetryVariable = "ETL_ENGINE_RETRY";
constexpr const char* kCountsVariable = "ETL_ENGINE_COUNTS";
constexpr const char* kTermVariable = "ETL_ENGINE_LEASE_TERM";
constexpr size_t kLongestCounts = 100'000;  // Linux refuses a variable of 128 KiB.

}  // namespace

void RestartProcess(int retry, std::string_view counts, int64_t lease_term) {
  std::string words = LocalFileSystem().Read("/proc/self/cmdline").value();  // Each ends in a zero byte.
  std::vector<char*> arguments;
  for (size_t start = 0; start < words.size(); start = words.find('\0', start) + 1) arguments.push_back(&words[start]);
  arguments.push_back(nullptr);

  std::string count = fmt::format("{}={}", kRetryVariable, retry);
  const bool fits = counts.size() <= kLongestCounts && counts.find('\0') == std::string_view::npos;
  std::string carried = fmt::format("{}={}", kCountsVariable, fits ? counts : "");
  std::string term = fmt::format("{}={}", kTermVariable, lease_term);
  std::vector<char*> variables{count.data(), carried.data(), term.data()};
  for (char** variable = environ; *variable != nullptr; ++variable) {
    const std::string_view entry = *variable;
    const std::string_view name = entry.substr(0, entry.find('='));
    if (name != kRetryVariable && name != kCountsVariable && name != kTermVariable) variables.push_back(*variable);
  }
  variables.push_back(nullptr);

  // Not every client library marks its sockets so, and one that stayed open would keep its transaction's locks.
  ::close_range(STDERR_FILENO + 1, ~0U, CLOSE_RANGE_CLOEXEC);
  const std::filesystem::path program = std::filesystem::read_symlink("/proc/self/exe");
  EndLiveLine();
  LogInfo("a thread is stuck in a call to a server, so the process starts itself again");
  ::execve(program.c_str(), arguments.data(), variables.data());
  LogWarning("cannot restart {}: {}", program.native(), std::generic_category().message(errno));
}

int RetryOfThisProcess() {
  const char* const text = std::getenv(kRetryVariable);
  int retry = 0;
  return text != nullptr && absl::SimpleAtoi(text, &retry) && retry > 0 ? retry : 0;
}

std::string CountsOfEarlierProcess() {
  const char* const text = std::getenv(kCountsVariable);
  return text != nullptr && RetryOfThisProcess() > 0 ? text : "";
}

int64_t LeaseTermOfEarlierProcess() {
  const char* const text = std::getenv(kTermVariable);
  int64_t term = 0;
  return text != nullptr && RetryOfThisProcess() > 0 && absl::SimpleAtoi(text, &term) ? term : 0;
}

}  // namespace etl

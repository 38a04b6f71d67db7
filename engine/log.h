#pragma once

#include <fmt/core.h>

#include <string_view>
#include <utility>

namespace etl {

enum class LogLevel { kInfo, kWarning, kError };

/// Writes one line to standard error. Safe on any thread. Callers keep secrets out of the message.
void Log(LogLevel level, std::string_view message);

template <class... Arguments>
void LogInfo(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  Log(LogLevel::kInfo, fmt::format(format, std::forward<Arguments>(arguments)...));
}

template <class... Arguments>
void LogWarning(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  Log(LogLevel::kWarning, fmt::format(format, std::forward<Arguments>(arguments)...));
}

}  // namespace etl

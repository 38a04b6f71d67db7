#pragma once

#include <fmt/core.h>

#include <chrono>
#include <cstdint>
#include <random>
#include <string>

namespace etl {

/// Sixteen hexadecimal digits, drawn at random.
inline std::string NewId() {
  std::random_device random;
  return fmt::format("{:08x}{:08x}", random(), random());
}

/// The time since 1970.
inline int64_t UnixMillis() {
  return std::chrono::floor<std::chrono::milliseconds>(std::chrono::system_clock::now().time_since_epoch()).count();
}

}  // namespace etl

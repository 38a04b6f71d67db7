#include "config/job_error.h"

#include <fmt/core.h>

#include <algorithm>

namespace etl {

std::string MessageAt(const Location& where, std::string_view message) {
  if (!where.file) return std::string(message);
  if (where.line == 0) return fmt::format("{}: {}", *where.file, message);
  return fmt::format("{}:{}:{}: {}", *where.file, where.line, where.column, message);
}

void Warnings::Add(const Location& where, std::string_view message) {
  std::string text = MessageAt(where, message);
  if (std::ranges::find(messages_, text) == messages_.end()) messages_.push_back(std::move(text));
}

}  // namespace etl

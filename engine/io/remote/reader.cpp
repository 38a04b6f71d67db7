#include "engine/io/remote/reader.h"

#include <fmt/core.h>

#include <algorithm>

namespace etl::remote {

std::string Reader::ReadAt(int64_t offset, size_t size) {
  if (offset >= size_) return "";
  const int64_t end = offset + static_cast<int64_t>(std::min(size, static_cast<size_t>(size_ - offset)));
  std::string bytes;
  while (offset < end) {
    if (offset < window_offset_ || offset >= window_offset_ + std::ssize(window_)) Fetch(offset, end - offset);
    const size_t before = bytes.size();
    bytes.append(window_, static_cast<size_t>(offset - window_offset_), static_cast<size_t>(end - offset));
    offset += static_cast<int64_t>(bytes.size() - before);
  }
  return bytes;
}

void Reader::Fetch(int64_t offset, int64_t wanted) {
  constexpr int64_t kFirstWindowBytes = int64_t{128} << 10;
  constexpr int64_t kWindowBytes = int64_t{4} << 20;
  const bool follows_on = !window_.empty() && offset == window_offset_ + std::ssize(window_);
  const int64_t size =
      std::min(follows_on ? kWindowBytes : std::clamp(wanted, kFirstWindowBytes, kWindowBytes), size_ - offset);
  std::optional<std::string> bytes = store_->Get(path_, offset, static_cast<size_t>(size), version_);
  if (!bytes) throw FileGone(fmt::format("cannot read {}: it is gone, cut short or replaced", path_));
  window_offset_ = offset;
  window_ = std::move(*bytes);
}

}  // namespace etl::remote

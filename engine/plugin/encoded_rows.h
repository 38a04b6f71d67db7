#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "engine/data/origin.h"

namespace etl {

/// Rows as a sink sends them to its target, end to end.
struct EncodedRows {
  std::string bytes;
  std::vector<size_t> starts{0};  // Of each row, and of the next to come.
  Origins origins;

  size_t size() const { return origins.size(); }
  size_t MemoryUsed() const { return bytes.size() + size() * sizeof(size_t) + origins.RetainedBytes(); }
  std::string_view Text(size_t begin, size_t end) const {
    return std::string_view(bytes).substr(starts[begin], starts[end] - starts[begin]);
  }

  /// Makes a row of the bytes that were appended since the last one.
  void EndRow(const Origin& origin) {
    starts.push_back(bytes.size());
    origins.Add(origin);
  }
  void Clear() {
    bytes.clear();
    starts.resize(1);
    origins.Clear();
  }
};

}  // namespace etl

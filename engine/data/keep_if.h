#pragma once

#include <cstddef>
#include <vector>

namespace etl {

/// Keeps the items that pass, in their order. Unlike std::erase_if, it has no branch that depends on the test.
template <class T, class Test>
void KeepIf(std::vector<T>& items, Test passes) {
  size_t kept = 0;
  for (const T item : items) {
    items[kept] = item;
    kept += static_cast<size_t>(passes(item));
  }
  items.resize(kept);
}

}  // namespace etl

#include "engine/data/table.h"

namespace etl {

FieldUse FieldUse::Whole() {
  FieldUse use;
  use.whole_ = true;
  return use;
}

const FieldUse& FieldUse::member(size_t index) const {
  static const FieldUse nothing;
  if (whole_) return *this;
  return index < members_.size() ? members_[index] : nothing;
}

void FieldUse::Add(std::span<const size_t> path, const FieldUse& use) {
  if (whole_ || use.unused()) return;
  if (path.empty()) {
    Merge(use);
    return;
  }
  if (members_.size() <= path.front()) members_.resize(path.front() + 1);
  members_[path.front()].Add(path.subspan(1), use);
}

void FieldUse::Merge(const FieldUse& other) {
  if (other.whole_) *this = Whole();
  for (size_t i = 0; i < other.members_.size(); ++i) Add(i, other.members_[i]);
}

}  // namespace etl

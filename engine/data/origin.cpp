#include "engine/data/origin.h"

#include <algorithm>
#include <memory>

namespace etl {

Origins& Origins::operator=(Origins&& other) noexcept {
  origins_ = std::exchange(other.origins_, {});
  records_ = std::exchange(other.records_, {});
  record_bytes_ = std::exchange(other.record_bytes_, 0);
  room_ = std::exchange(other.room_, {});
  return *this;
}

void Origins::Clear() {
  origins_.clear();
  records_.clear();
  record_bytes_ = 0;
  room_ = {};
}

Origins Origins::Select(std::span<const RowIndex> rows) const {
  Origins selected;
  selected.Reserve(rows.size());
  for (const RowIndex row : rows) selected.origins_.push_back(origins_[row]);
  selected.records_ = records_;
  selected.record_bytes_ = record_bytes_;
  return selected;
}

std::string_view Origins::Keep(std::string_view record) {
  if (record.size() > room_.size()) {
    constexpr size_t kLargestBuffer = size_t{128} << 10;
    const auto buffer = std::make_shared<Buffer>(std::max(record.size(), std::min(record_bytes_, kLargestBuffer)));
    room_ = {buffer->data(), buffer->size()};
    record_bytes_ += buffer->size();
    records_.push_back(buffer);
  }
  const std::string_view kept(room_.data(), record.copy(room_.data(), record.size()));
  room_ = room_.subspan(kept.size());
  return kept;
}

}  // namespace etl

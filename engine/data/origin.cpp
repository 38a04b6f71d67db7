#include "engine/data/origin.h"

#include <algorithm>
#include <memory>

namespace etl {

struct LargeRecord : std::enable_shared_from_this<LargeRecord> {
  std::string bytes;
};

namespace {

constexpr size_t kLargestBuffer = size_t{128} << 10;
/// A larger record is shared, since comparing or copying it for each of its rows would be quadratic.
constexpr size_t kLargestCopiedRecord = size_t{4} << 10;

bool HasSamePlace(const Origin& one, const Origin& other) {
  return one.split == other.split && one.position == other.position && one.record.size() == other.record.size();
}

/// The place alone does not tell: two dead letters may hold one record, and someone may have mended one of them.
bool HasSameRecord(const Origin& one, const Origin& other) {
  if (!HasSamePlace(one, other)) return false;
  return one.record.size() <= kLargestCopiedRecord ? one.record == other.record : one.holder == other.holder;
}

std::string PartBelow(std::string_view whole, size_t number) {
  return (whole.empty() ? "" : std::string(whole) + ".") + std::to_string(number);
}

}  // namespace

Origins::Origins(const std::vector<Origin>& origins) {
  Reserve(origins.size());
  for (const Origin& origin : origins) Push(origin);
}

Origins Origins::Numbered(const Split* split, int64_t first_position, size_t rows) {
  Origins origins;
  origins.places_.resize(rows, {.split = split});
  for (Place& place : origins.places_) place.position = first_position++;
  return origins;
}

Origins& Origins::operator=(Origins&& other) noexcept {
  places_ = std::exchange(other.places_, {});
  rests_ = std::exchange(other.rests_, {});
  records_ = std::exchange(other.records_, {});
  record_bytes_ = std::exchange(other.record_bytes_, 0);
  shared_bytes_ = std::exchange(other.shared_bytes_, 0);
  room_ = std::exchange(other.room_, {});
  return *this;
}

void Origins::AddPart(Origin origin, size_t number) {
  if (origin.record.empty()) return Add(origin);
  if (number > 0 && origin.record.size() > kLargestCopiedRecord && size() > 0 &&
      HasSamePlace((*this)[size() - 1], origin)) {
    origin.holder = (*this)[size() - 1].holder;
  }
  const std::string part = PartBelow(origin.part, number);
  origin.part = part;
  Add(origin);
}

void Origins::Clear() {
  Truncate(0);
  records_.clear();
  record_bytes_ = 0;
  shared_bytes_ = 0;
  room_ = {};
}

Origins Origins::Select(std::span<const RowIndex> rows) const {
  Origins selected;
  selected.places_.resize(rows.size());
  std::ranges::transform(rows, selected.places_.begin(), [&](RowIndex row) { return places_[row]; });
  if (!rests_.empty()) {
    selected.rests_.reserve(rows.size());
    for (const RowIndex row : rows) selected.rests_.push_back(row < rests_.size() ? rests_[row] : Rest());
  }
  selected.records_ = records_;
  selected.record_bytes_ = record_bytes_;
  return selected;
}

Origins Origins::SelectParts(std::span<const RowIndex> rows, std::span<const RowIndex> numbers) const {
  Origins selected = Select(rows);
  for (size_t i = 0; i < selected.rests_.size(); ++i) {
    Rest& rest = selected.rests_[i];
    if (!rest.record.empty()) rest.part = selected.Keep(PartBelow(rest.part, numbers[i]));
  }
  return selected;
}

void Origins::PushRest(const Origin& origin) {
  rests_.resize(size());
  rests_.push_back({origin.record, origin.part, origin.holder, origin.watermark_ms});
}

Origin Origins::WithKeptRecord(Origin origin) {
  const Origin last = origin.part.empty() || size() == 0 ? Origin() : (*this)[size() - 1];
  if (HasSameRecord(last, origin)) {
    origin.record = last.record;
    origin.holder = last.holder;
  } else if (origin.record.size() <= kLargestCopiedRecord) {
    origin.record = Keep(origin.record);
  } else {
    record_bytes_ += origin.record.size();
    shared_bytes_ = origin.holder != nullptr && !origin.part.empty() ? origin.record.size() : 0;
    if (origin.holder != nullptr) {
      records_.push_back(origin.holder->shared_from_this());
    } else {
      const auto large = std::make_shared<LargeRecord>();
      origin.record = large->bytes = origin.record;
      origin.holder = large.get();
      records_.push_back(large);
    }
  }
  if (!origin.part.empty()) origin.part = Keep(origin.part);
  return origin;
}

std::string_view Origins::Keep(std::string_view bytes) {
  if (bytes.size() > room_.size()) {
    const auto buffer = std::make_shared<Buffer>(std::max(bytes.size(), std::min(record_bytes_, kLargestBuffer)));
    room_ = {buffer->data(), buffer->size()};
    record_bytes_ += buffer->size();
    records_.push_back(buffer);
  }
  const std::string_view kept(room_.data(), bytes.copy(room_.data(), bytes.size()));
  room_ = room_.subspan(kept.size());
  return kept;
}

}  // namespace etl

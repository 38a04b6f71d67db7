#include "engine/state/sorted_page.h"

#include <algorithm>
#include <span>
#include <utility>

namespace etl::state {
namespace {

// A page exceeds these bytes only by two entries, of 1 GiB at most, and some room. So 32 bits hold an offset.
constexpr size_t kMostPageBytes = 8 << 10;
constexpr size_t kMostPageEntries = 128;
constexpr size_t kSmallPageBytes = 512;
/// Its share of the index, and what the allocator adds to its blocks.
constexpr size_t kPageOverhead = 96;

size_t CommonPrefixSize(std::string_view left, std::string_view right) {
  return static_cast<size_t>(std::ranges::mismatch(left, right).in1 - left.begin());
}

}  // namespace

size_t SortedPage::LowerBound(std::string_view key) const {
  const uint64_t lead = LeadOf(key.substr(shared_));
  size_t first = 0;
  for (size_t left = size(); left > 0; left /= 2) {
    first += slots_[first + left / 2].lead < lead ? (left + 1) / 2 : 0;  // Compiles to no branch.
  }
  if (first == size() || slots_[first].lead != lead) return first;
  const auto is_below = [&](const Slot& slot) { return slot.lead == lead && Entry(&bytes_[slot.offset]).key() < key; };
  const auto rest = std::span(slots_).subspan(first);
  return first + static_cast<size_t>(std::ranges::partition_point(rest, is_below) - rest.begin());
}

bool SortedPage::Overflows(size_t entry_size) const {
  return size() >= kMostPageEntries || (size() > 1 && live_bytes_ + entry_size > kMostPageBytes);
}

void SortedPage::Rebuild(size_t entry_size) { Fill(*this, 0, size(), entry_size); }

void SortedPage::ShrinkIfSparse() {
  if (capacity_ > kSmallPageBytes && live_bytes_ < capacity_ / 4) Rebuild(0);
}

std::unique_ptr<SortedPage> SortedPage::Split() {
  const size_t half = size() / 2;
  const std::string_view above = (*this)[half].key();
  auto upper = std::make_unique<SortedPage>();
  upper->SetLowest(above.substr(0, CommonPrefixSize((*this)[half - 1].key(), above) + 1));
  upper->shared_ = shared_;
  upper->Fill(*this, half, size(), 0);
  Fill(*this, 0, half, 0);

  upper->previous_ = this;
  upper->next_ = std::exchange(next_, upper.get());
  if (upper->next_ != nullptr) upper->next_->previous_ = upper.get();
  FitLeads();
  upper->FitLeads();
  return upper;
}

void SortedPage::Unlink() {
  if (next_ != nullptr) next_->previous_ = previous_;
  if (previous_ != nullptr) {
    previous_->next_ = next_;
    previous_->FitLeads();
  } else if (next_ != nullptr) {
    next_->SetLowest(lowest_);
    next_->FitLeads();
  }
}

void SortedPage::Insert(size_t slot, Entry::Head head, std::string_view key, std::string_view value) {
  const Entry entry = Entry::Write(&bytes_[used_], head, key, value);
  slots_.insert(slots_.begin() + static_cast<ptrdiff_t>(slot),
                Slot{LeadOf(key.substr(shared_)), static_cast<uint32_t>(used_), entry.Has(Entry::kDirty)});
  used_ += entry.size();
  live_bytes_ += entry.size();
}

void SortedPage::Erase(size_t slot) {
  live_bytes_ -= (*this)[slot].size();
  slots_.erase(slots_.begin() + static_cast<ptrdiff_t>(slot));
}

size_t SortedPage::Sift(size_t slot, int64_t& budget, absl::FunctionRef<bool(Entry)> keep) {
  size_t kept = slot;
  for (; slot < size() && budget > 0; ++slot) {
    const Entry entry = (*this)[slot];
    budget -= entry.cost();
    if (keep(entry)) {
      slots_[kept++] = slots_[slot];
    } else {
      live_bytes_ -= entry.size();
    }
  }
  slots_.erase(slots_.begin() + static_cast<ptrdiff_t>(kept), slots_.begin() + static_cast<ptrdiff_t>(slot));
  return kept;
}

void SortedPage::MarkDirty(size_t slot) {
  slots_[slot].dirty = true;
  (*this)[slot].Set(Entry::kDirty);
}

void SortedPage::TakeDirty(absl::FunctionRef<void(Entry)> visit) {
  for (Slot& slot : slots_) {
    if (!std::exchange(slot.dirty, false)) continue;
    const Entry entry(&bytes_[slot.offset]);
    entry.Clear(Entry::kDirty);
    visit(entry);
  }
}

int64_t SortedPage::memory_bytes() const {
  return static_cast<int64_t>(sizeof *this + kPageOverhead + capacity_ + slots_.capacity() * sizeof(Slot) +
                              lowest_.size());
}

void SortedPage::SetLowest(std::string_view key) {
  lowest_ = std::string(key);
  lowest_lead_ = LeadOf(key);
}

void SortedPage::FitLeads() {
  const size_t shared = next_ != nullptr ? CommonPrefixSize(lowest_, next_->lowest_) : 0;
  if (std::exchange(shared_, shared) == shared) return;
  for (Slot& slot : slots_) slot.lead = LeadOf(Entry(&bytes_[slot.offset]).key().substr(shared));
}

void SortedPage::Fill(const SortedPage& from, size_t begin, size_t end, size_t extra_bytes) {
  size_t live_bytes = 0;
  for (size_t slot = begin; slot < end; ++slot) live_bytes += from[slot].size();
  const size_t needed = live_bytes + extra_bytes;
  const size_t capacity = needed + std::max(std::min(needed, kMostPageBytes) / 2, needed / 8);
  auto bytes = std::make_unique_for_overwrite<char[]>(capacity);
  std::vector<Slot> slots;
  slots.reserve(std::min((end - begin) * 3 / 2 + 2, kMostPageEntries));
  char* out = bytes.get();
  for (size_t slot = begin; slot < end; ++slot) {
    const Entry entry = from[slot];
    slots.emplace_back(from.slots_[slot]).offset = static_cast<uint32_t>(out - bytes.get());
    out = CopyBytes({entry.bytes(), entry.size()}, out);
  }
  slots_ = std::move(slots);
  bytes_ = std::move(bytes);
  capacity_ = capacity;
  used_ = live_bytes_ = live_bytes;
}

}  // namespace etl::state

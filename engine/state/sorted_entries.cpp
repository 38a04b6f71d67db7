#include "engine/state/sorted_entries.h"

#include <iterator>
#include <utility>

namespace etl::state {

SortedEntries::SortedEntries()
    : recent_(index_.insert(Node{0, std::make_unique<SortedPage>()}).first->page.get()),
      memory_bytes_(recent_->memory_bytes()) {}

SortedPage& SortedEntries::PageOf(std::string_view key) {
  const uint64_t lead = LeadOf(key);
  if (recent_->Covers(key, lead)) return *recent_;
  recent_ = std::prev(index_.upper_bound(Sought{lead, key}))->page.get();
  recent_->Prefetch();
  return *recent_;
}

SortedEntries::Place SortedEntries::LowerBound(std::string_view key) {
  SortedPage& page = PageOf(key);
  return FirstFrom(&page, page.LowerBound(key));
}

SortedEntries::Place SortedEntries::Locate(std::string_view key) {
  SortedPage& page = PageOf(key);
  const size_t slot = page.LowerBound(key);
  return {page.Holds(slot, key) ? page[slot] : Entry(), &page, slot};
}

void SortedEntries::Insert(const Place& place, Entry::Head head, std::string_view key, std::string_view value) {
  const size_t size = Entry::SizeOf(key, value);
  SortedPage* page = place.page;
  if (place.entry.live()) page->Erase(place.slot);
  if (page->HasRoomFor(size)) {
    page->Insert(place.slot, head, key, value);
  } else {
    const std::string key_copy(key);
    const std::string value_copy(value);
    page = &MakeRoom(key_copy, size);
    page->Insert(page->LowerBound(key_copy), head, key_copy, value_copy);
  }
  if ((head & Entry::kDirty) != 0) NoteDirty(*page);
}

void SortedEntries::Remove(const Place& place) {
  place.page->Erase(place.slot);
  Tidy(*place.page);
}

void SortedEntries::MarkDirty(const Place& place) {
  place.page->MarkDirty(place.slot);
  NoteDirty(*place.page);
}

void SortedEntries::TakeDirty(absl::FunctionRef<void(Entry)> visit) {
  for (SortedPage* page : std::exchange(dirty_pages_, {})) page->TakeDirty(visit);
  last_dirty_ = nullptr;
}

bool SortedEntries::Walk(Position& position, int64_t& budget, absl::FunctionRef<bool(Entry)> keep) {
  for (Place place = LowerBound(position.key); place.entry.live(); place = LowerBound(position.key)) {
    if (budget <= 0) return false;
    SortedPage& page = *place.page;
    const size_t size = page.size();
    const Place after = FirstFrom(&page, page.Sift(place.slot, budget, keep));
    if (after.entry.live()) position.key = after.entry.key();
    const bool ended = after.page == nullptr;
    if (page.size() < size) Tidy(page);
    if (ended) break;
  }
  return true;
}

SortedPage& SortedEntries::MakeRoom(std::string_view key, size_t entry_size) {
  for (;;) {
    SortedPage& page = PageOf(key);
    if (page.HasRoomFor(entry_size)) return page;
    memory_bytes_ -= page.memory_bytes();
    if (page.Overflows(entry_size)) {
      std::unique_ptr<SortedPage> upper = page.Split();
      memory_bytes_ += upper->memory_bytes();
      if (dirty_pages_.contains(&page)) NoteDirty(*upper);
      const uint64_t lead = LeadOf(upper->lowest());
      index_.insert(Node{lead, std::move(upper)});
    } else {
      page.Rebuild(entry_size);
    }
    memory_bytes_ += page.memory_bytes();
  }
}

/// Call when the page has lost entries.
void SortedEntries::Tidy(SortedPage& page) {
  memory_bytes_ -= page.memory_bytes();
  if (page.size() > 0 || index_.size() == 1) {
    page.ShrinkIfSparse();
    memory_bytes_ += page.memory_bytes();
    return;
  }
  dirty_pages_.erase(&page);
  last_dirty_ = nullptr;
  const auto node = index_.find(Sought{LeadOf(page.lowest()), page.lowest()});
  recent_ = (node == index_.begin() ? std::next(node) : std::prev(node))->page.get();
  memory_bytes_ -= recent_->memory_bytes();
  page.Unlink();
  memory_bytes_ += recent_->memory_bytes();
  index_.erase(node);
  index_.begin()->lead = 0;
}

void SortedEntries::NoteDirty(SortedPage& page) {
  if (std::exchange(last_dirty_, &page) != &page) dirty_pages_.insert(&page);
}

}  // namespace etl::state

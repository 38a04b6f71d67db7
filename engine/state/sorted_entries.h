#pragma once

#include <absl/container/btree_set.h>
#include <absl/container/flat_hash_set.h>
#include <absl/functional/function_ref.h>

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "engine/state/entry.h"
#include "engine/state/sorted_page.h"

namespace etl::state {

/// The entries of a sorted table that are in memory, in pages under an index. What it shares with HashEntries has the
/// same contracts.
class SortedEntries {
 public:
  struct Place {
    Entry entry;
    SortedPage* page = nullptr;
    size_t slot = 0;
  };

  SortedEntries();

  Place Locate(std::string_view key);
  void Insert(const Place& place, Entry::Head head, std::string_view key, std::string_view value);
  void Remove(const Place& place);
  void MarkDirty(const Place& place);
  void TakeDirty(absl::FunctionRef<void(Entry)> visit);
  bool Walk(Position& position, int64_t& budget, absl::FunctionRef<bool(Entry)> keep);

  int64_t memory_bytes() const { return memory_bytes_; }

  static constexpr size_t kSpillLead = 0;
  static void AppendSpillLead(std::string& /*out*/, std::string_view /*key*/) {}

  // Past the last, these give a place whose entry is not live.
  Place LowerBound(std::string_view key);
  static Place After(const Place& place) { return FirstFrom(place.page, place.slot + 1); }

 private:
  struct Sought {
    uint64_t lead;
    std::string_view bytes;

    std::string_view key() const { return bytes; }
  };

  struct Node {
    mutable uint64_t lead;  // Falls, with the key, when the page becomes the first.
    std::unique_ptr<SortedPage> page;

    std::string_view key() const { return page->lowest(); }
  };

  struct Less {
    using is_transparent = void;
    template <class Left, class Right>
    bool operator()(const Left& left, const Right& right) const {
      return left.lead != right.lead ? left.lead < right.lead : left.key() < right.key();
    }
  };

  static Place FirstFrom(SortedPage* page, size_t slot) {
    if (slot < page->size()) return {(*page)[slot], page, slot};
    return page->next() != nullptr ? Place{(*page->next())[0], page->next(), 0} : Place();
  }

  SortedPage& PageOf(std::string_view key);
  SortedPage& MakeRoom(std::string_view key, size_t entry_size);
  void Tidy(SortedPage& page);
  void NoteDirty(SortedPage& page);

  absl::btree_set<Node, Less> index_;  // The first page begins with the empty key. Only a sole page is ever empty.
  SortedPage* recent_;                 // Most keys lie near the one before.
  absl::flat_hash_set<SortedPage*> dirty_pages_;
  const SortedPage* last_dirty_ = nullptr;  // One of those.
  int64_t memory_bytes_ = 0;
};

}  // namespace etl::state

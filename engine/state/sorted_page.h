#pragma once

#include <absl/functional/function_ref.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "engine/state/entry.h"

namespace etl::state {

/// The first bytes of a key as a number that sorts as they do, which decides most comparisons.
inline uint64_t LeadOf(std::string_view key) {
  uint64_t lead = 0;
  if (key.size() >= sizeof lead) return __builtin_bswap64(LoadBytes<uint64_t>(&key.front()));
  for (size_t i = 0; i < key.size(); ++i) lead |= uint64_t{static_cast<uint8_t>(key[i])} << (56 - 8 * i);
  return lead;
}

/// The entries of a sorted table from one key up to that of the next page. They lie end to end as they came, under
/// slots in the order of their keys. The bytes of an erased one stay until the page is rebuilt.
class SortedPage {
 public:
  const std::string& lowest() const { return lowest_; }
  SortedPage* next() const { return next_; }
  bool Covers(std::string_view key, uint64_t lead) const {
    return !BeginsAfter(key, lead) && (next_ == nullptr || next_->BeginsAfter(key, lead));
  }

  size_t size() const { return slots_.size(); }
  Entry operator[](size_t slot) const { return Entry(&bytes_[slots_[slot].offset]); }
  /// The first slot that is not below the key, which the page must cover.
  size_t LowerBound(std::string_view key) const;
  /// Whether that slot, which may be the one past the last, has the key.
  bool Holds(size_t slot, std::string_view key) const {
    return slot < size() && slots_[slot].lead == LeadOf(key.substr(shared_)) && (*this)[slot].key() == key;
  }
  /// Asks at once for the memory that a search and an insert will wait for. GCC would drop a call to it.
  [[gnu::always_inline]] void Prefetch() const {
    constexpr size_t kSlotsInLine = 64 / sizeof(Slot);
    for (size_t slot = 0; slot < size(); slot += kSlotsInLine) __builtin_prefetch(&slots_[slot]);
    __builtin_prefetch(bytes_.get() + used_, /*for writing*/ 1);
  }

  bool HasRoomFor(size_t entry_size) const { return entry_size <= capacity_ - used_ && size() < slots_.capacity(); }
  /// Whether it should be split rather than grown for that entry.
  bool Overflows(size_t entry_size) const;
  /// Moves the entries together, and leaves room for one of that size and some more.
  void Rebuild(size_t entry_size);
  void ShrinkIfSparse();
  /// Returns a new next page, with the upper half of the entries.
  std::unique_ptr<SortedPage> Split();
  /// Leaves the keys of this empty page to the one before it, or else to the next. It must have one of them.
  void Unlink();

  /// There must be room. The key and the value may lie in an entry, even one that has been erased since a rebuild.
  void Insert(size_t slot, Entry::Head head, std::string_view key, std::string_view value);
  void Erase(size_t slot);
  /// Erases those from the slot on that `keep` refuses, until `budget` is spent. Returns the slot after the last met.
  size_t Sift(size_t slot, int64_t& budget, absl::FunctionRef<bool(Entry)> keep);

  void MarkDirty(size_t slot);
  void TakeDirty(absl::FunctionRef<void(Entry)> visit);

  int64_t memory_bytes() const;

 private:
  struct Slot {
    uint64_t lead;  // Of the key without its shared bytes.
    uint32_t offset;
    bool dirty;  // As the entry says, so that a checkpoint need not look at the others.
  };

  bool BeginsAfter(std::string_view key, uint64_t lead) const {
    return lead != lowest_lead_ ? lead < lowest_lead_ : key < lowest_;
  }
  void SetLowest(std::string_view key);
  /// Call when the range of keys has changed.
  void FitLeads();
  /// Makes copies of those slots of a page, which may be this one, all that this holds.
  void Fill(const SortedPage& from, size_t begin, size_t end, size_t extra_bytes);

  std::vector<Slot> slots_;
  std::unique_ptr<char[]> bytes_;
  size_t used_ = 0;
  size_t capacity_ = 0;
  size_t live_bytes_ = 0;
  size_t shared_ = 0;  // How many bytes begin all keys of its range alike.
  SortedPage* previous_ = nullptr;
  SortedPage* next_ = nullptr;
  uint64_t lowest_lead_ = 0;
  std::string lowest_;
};

}  // namespace etl::state

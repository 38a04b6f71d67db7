#pragma once

#include <absl/functional/function_ref.h>

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "engine/state/entry.h"
#include "engine/state/hash.h"

namespace etl::state {

/// The entries of a hashed table that are in memory. The top bits of a hash pick a shard, which splits when it grows,
/// so no call moves more than a few thousand entries.
class HashEntries {
  /// Entries end to end, under an index with linear probing. An erased one keeps its slot until the next rebuild.
  struct Shard {
    std::unique_ptr<uint32_t[]> slots;  // 0, or some bits of the hash above one more than an entry's offset.
    std::unique_ptr<char[]> bytes;
    uint32_t slot_count = 0;
    uint32_t offset_mask = 0;
    uint32_t free_slots = 0;  // That may still be taken.
    uint32_t size = 0;
    uint32_t capacity = 0;
    uint32_t live_bytes = 0;
    uint32_t live_count = 0;
    uint8_t depth = 0;    // The bits that all its hashes share.
    bool listed = false;  // In dirty_shards_.
    std::vector<uint32_t> dirty;
  };

 public:
  /// Where a key is or would go. Valid until the entries change.
  struct Place {
    Entry entry;
    Shard* shard = nullptr;
    uint32_t* slot = nullptr;
    uint64_t hash = 0;
  };

  Place Locate(std::string_view key) const { return Locate(key, HashOf(key)); }

  /// Brings the slots and entries of the keys into the processor's cache.
  void Prefetch(size_t count, absl::FunctionRef<std::string_view(size_t index)> key) const;

  /// Replaces any entry of that key. The key and the value may lie in an entry.
  void Insert(const Place& place, Entry::Head head, std::string_view key, std::string_view value);
  void Remove(const Place& place);
  void MarkDirty(const Place& place) { MarkDirty(*place.shard, place.entry); }
  /// Visits the dirty entries, which then are so no more.
  void TakeDirty(absl::FunctionRef<void(Entry)> visit);

  /// Goes on until `budget` is spent, and removes the entries that `keep` refuses. True at the end.
  bool Walk(Position& position, int64_t& budget, absl::FunctionRef<bool(Entry)> keep);

  int64_t memory_bytes() const { return memory_bytes_; }

  /// Goes before a key in the spill, so that the entries of a shard lie together there.
  static constexpr size_t kSpillLead = 4;
  static void AppendSpillLead(std::string& out, std::string_view key);

 private:
  static uint32_t TagOf(const Shard& shard, uint64_t hash) {
    return static_cast<uint32_t>(hash >> 12) & ~shard.offset_mask;
  }
  static uint32_t HomeOf(const Shard& shard, uint64_t hash) {
    return static_cast<uint32_t>((hash & UINT32_MAX) * shard.slot_count >> 32);
  }
  static int64_t MemoryOf(const Shard& shard);
  template <class Visit>
  static void ForEachLive(const Shard& shard, Visit visit);

  size_t IndexOf(uint64_t hash) const { return hash >> 32 >> (32 - depth_); }

  Place Locate(std::string_view key, uint64_t hash) const {
    if (directory_.empty()) return {.hash = hash};
    Shard* const shard = directory_[IndexOf(hash)];
    if (shard->slot_count == 0) return {.shard = shard, .hash = hash};
    const uint32_t tag = TagOf(*shard, hash);
    for (uint32_t at = HomeOf(*shard, hash);; at = at + 1 == shard->slot_count ? 0 : at + 1) {
      uint32_t* const slot = &shard->slots[at];
      if (*slot == 0) return {{}, shard, slot, hash};
      if ((*slot & ~shard->offset_mask) != tag) continue;
      const Entry entry(&shard->bytes[(*slot & shard->offset_mask) - 1]);
      if (entry.key() == key) return {entry, shard, slot, hash};
    }
  }

  Shard& AddShard();
  void Append(const Place& place, Entry::Head head, std::string_view key, std::string_view value);
  void MarkDirty(Shard& shard, Entry entry);
  static void Kill(Shard& shard, Entry entry);
  void MakeRoom(uint64_t hash, size_t size);
  void Split(uint64_t hash);
  void ShrinkIfSparse(Shard& shard);
  void Rebuild(Shard& shard, size_t extra);
  Shard Renew(Shard& shard, size_t count, size_t bytes);
  void Adopt(Shard& shard, Entry entry, uint64_t hash);

  std::vector<Shard*> directory_;
  int depth_ = 0;
  std::vector<std::unique_ptr<Shard>> shards_;
  std::vector<Shard*> dirty_shards_;
  int64_t memory_bytes_ = 0;
};

}  // namespace etl::state

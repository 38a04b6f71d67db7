#include "engine/state/hash_entries.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <span>
#include <utility>

#include "engine/run_error.h"

namespace etl::state {
namespace {

constexpr uint32_t kMostShardEntries = 4096;
constexpr uint32_t kMostShardBytes = 256 << 10;
constexpr uint32_t kFewestEntriesToSplit = 32;
constexpr int kDeepestDirectory = 20;
constexpr uint32_t kSmallShardBytes = 256;
constexpr int64_t kCachedBytes = 128 << 10;  // A table this small stays in the cache by itself.
constexpr size_t kKeysInFlight = 64;
constexpr uint64_t kEndOfHashes = uint64_t{1} << 32;

/// Small shards double. Large ones hold most of the memory, and so have less to spare.
size_t WithRoom(size_t amount, bool small) { return small ? amount * 2 : amount + amount / 2; }

}  // namespace

int64_t HashEntries::MemoryOf(const Shard& shard) {
  return int64_t{shard.capacity} + int64_t{shard.slot_count} * int64_t{sizeof(uint32_t)};
}

template <class Visit>
void HashEntries::ForEachLive(const Shard& shard, Visit visit) {
  for (size_t offset = 0; offset < shard.size;) {
    const Entry entry(&shard.bytes[offset]);
    offset += entry.size();
    if (!entry.Has(Entry::kDead)) visit(entry);
  }
}

void HashEntries::AppendSpillLead(std::string& out, std::string_view key) {
  const uint64_t hash = HashOf(key);
  for (size_t i = 1; i <= kSpillLead; ++i) out += static_cast<char>(hash >> (64 - 8 * i));
}

void HashEntries::Prefetch(size_t count, absl::FunctionRef<std::string_view(size_t index)> key) const {
  if (memory_bytes_ <= kCachedBytes) return;
  std::array<std::pair<const Shard*, const uint32_t*>, kKeysInFlight> homes;
  for (size_t index = 0; index < count;) {
    size_t waiting = 0;
    for (; index < count && waiting < homes.size(); ++index) {
      const uint64_t hash = HashOf(key(index));
      const Shard& shard = *directory_[IndexOf(hash)];
      if (shard.slot_count == 0) continue;
      homes[waiting] = {&shard, &shard.slots[HomeOf(shard, hash)]};
      __builtin_prefetch(homes[waiting++].second);
    }
    for (const auto& [shard, slot] : std::span(homes).first(waiting)) {
      if (*slot != 0) __builtin_prefetch(&shard->bytes[(*slot & shard->offset_mask) - 1]);
    }
  }
}

void HashEntries::Insert(const Place& place, Entry::Head head, std::string_view key, std::string_view value) {
  const size_t size = Entry::SizeOf(key, value);
  if (place.entry.live()) Kill(*place.shard, place.entry);
  if (place.slot != nullptr && place.shard->free_slots > 0 && size <= place.shard->capacity - place.shard->size) {
    return Append(place, head, key, value);
  }
  const std::string key_copy(key);
  const std::string value_copy(value);
  MakeRoom(place.hash, size);
  Append(Locate(key_copy, place.hash), head, key_copy, value_copy);
}

void HashEntries::Remove(const Place& place) {
  Kill(*place.shard, place.entry);
  ShrinkIfSparse(*place.shard);
}

void HashEntries::TakeDirty(absl::FunctionRef<void(Entry)> visit) {
  for (Shard* shard : std::exchange(dirty_shards_, {})) {
    shard->listed = false;
    for (const uint32_t offset : std::exchange(shard->dirty, {})) {
      const Entry entry(&shard->bytes[offset]);
      entry.Clear(Entry::kDirty);
      if (entry.live()) visit(entry);
    }
  }
}

bool HashEntries::Walk(Position& position, int64_t& budget, absl::FunctionRef<bool(Entry)> keep) {
  if (directory_.empty()) return true;
  // Shards never merge, so the position stays at the start of one.
  while (position.hash < kEndOfHashes && budget > 0) {
    Shard& shard = *directory_[IndexOf(position.hash << 32)];
    const uint32_t count = shard.live_count;
    budget -= kEntryCost;
    ForEachLive(shard, [&](Entry entry) {
      budget -= entry.cost();
      if (!keep(entry)) Kill(shard, entry);
    });
    if (shard.live_count == 0 && count > 0) {
      Rebuild(shard, 0);
    } else if (shard.live_count < count) {
      ShrinkIfSparse(shard);
    }
    position.hash += kEndOfHashes >> shard.depth;
  }
  return position.hash == kEndOfHashes;
}

HashEntries::Shard& HashEntries::AddShard() {
  memory_bytes_ += sizeof(Shard) + 128;  // With the pointers to it, and what the allocator adds to its blocks.
  return *shards_.emplace_back(std::make_unique<Shard>());
}

void HashEntries::Append(const Place& place, Entry::Head head, std::string_view key, std::string_view value) {
  Shard& shard = *place.shard;
  const Entry entry = Entry::Write(&shard.bytes[shard.size], head, key, value);
  if (*place.slot == 0) --shard.free_slots;
  *place.slot = TagOf(shard, place.hash) | (shard.size + 1);
  shard.size += entry.size();
  shard.live_bytes += entry.size();
  ++shard.live_count;
  if (entry.Has(Entry::kDirty)) MarkDirty(shard, entry);
}

void HashEntries::MarkDirty(Shard& shard, Entry entry) {
  entry.Set(Entry::kDirty);
  shard.dirty.push_back(static_cast<uint32_t>(entry.bytes() - shard.bytes.get()));
  if (!std::exchange(shard.listed, true)) dirty_shards_.push_back(&shard);
}

void HashEntries::Kill(Shard& shard, Entry entry) {
  entry.Set(Entry::kDead);
  shard.live_bytes -= entry.size();
  --shard.live_count;
}

void HashEntries::MakeRoom(uint64_t hash, size_t size) {
  if (directory_.empty()) directory_.push_back(&AddShard());
  const auto is_large = [](const Shard& shard) {
    return shard.live_count > kMostShardEntries ||
           (shard.live_bytes > kMostShardBytes && shard.live_count >= kFewestEntriesToSplit);
  };
  bool split = false;
  while (is_large(*directory_[IndexOf(hash)]) && directory_[IndexOf(hash)]->depth < kDeepestDirectory) {
    Split(hash);
    split = true;
  }
  Shard& shard = *directory_[IndexOf(hash)];
  if (!split || shard.free_slots == 0 || size > shard.capacity - shard.size) Rebuild(shard, size);
}

void HashEntries::Split(uint64_t hash) {
  Shard& low = *directory_[IndexOf(hash)];
  if (low.depth == depth_) {
    std::vector<Shard*> doubled(directory_.size() * 2);
    for (size_t i = 0; i < doubled.size(); ++i) doubled[i] = directory_[i / 2];
    directory_ = std::move(doubled);
    ++depth_;
  }
  Shard& high = AddShard();
  high.depth = ++low.depth;
  const size_t width = size_t{1} << (depth_ - low.depth);
  std::fill_n(&directory_[(IndexOf(hash) & ~(width - 1)) | width], width, &high);

  std::array<size_t, 2> counts{};
  std::array<size_t, 2> bytes{};
  const auto side_of = [shift = 64 - low.depth](uint64_t entry_hash) { return entry_hash >> shift & 1; };
  ForEachLive(low, [&](Entry entry) {
    const size_t side = side_of(HashOf(entry.key()));
    ++counts[side];
    bytes[side] += entry.size();
  });
  const Shard old = Renew(low, counts[0], bytes[0]);
  Renew(high, counts[1], bytes[1]);
  ForEachLive(old, [&](Entry entry) {
    const uint64_t entry_hash = HashOf(entry.key());
    Adopt(side_of(entry_hash) == 0 ? low : high, entry, entry_hash);
  });
}

void HashEntries::ShrinkIfSparse(Shard& shard) {
  if (shard.capacity > kSmallShardBytes && shard.live_bytes < shard.capacity / 4) Rebuild(shard, 0);
}

void HashEntries::Rebuild(Shard& shard, size_t extra) {
  const Shard old = Renew(shard, shard.live_count + (extra > 0 ? 1 : 0), shard.live_bytes + extra);
  ForEachLive(old, [&](Entry entry) { Adopt(shard, entry, HashOf(entry.key())); });
}

/// Empties the shard, gives it room for more than that much, and returns what it was.
HashEntries::Shard HashEntries::Renew(Shard& shard, size_t count, size_t bytes) {
  const bool small = bytes < kMostShardBytes / 32;
  const size_t capacity = WithRoom(bytes, small);
  if (capacity > UINT32_MAX) throw RunError("the entries of a step's state are too large: a few of them hold 2 GiB");
  Shard old = std::exchange(shard, Shard{.depth = shard.depth, .listed = shard.listed});
  if (count > 0) {
    shard.capacity = static_cast<uint32_t>(capacity);
    shard.bytes = std::make_unique_for_overwrite<char[]>(capacity);
    shard.offset_mask = UINT32_MAX >> std::countl_zero(shard.capacity);
    shard.free_slots = static_cast<uint32_t>(WithRoom(count, small));
    shard.slot_count = shard.free_slots + shard.free_slots / 2 + 1;
    shard.slots = std::make_unique<uint32_t[]>(shard.slot_count);
  }
  memory_bytes_ += MemoryOf(shard) - MemoryOf(old);
  return old;
}

void HashEntries::Adopt(Shard& shard, Entry entry, uint64_t hash) {
  uint32_t at = HomeOf(shard, hash);
  while (shard.slots[at] != 0) at = at + 1 == shard.slot_count ? 0 : at + 1;
  Append({{}, &shard, &shard.slots[at], hash}, entry.head(), entry.key(), entry.value());
}

}  // namespace etl::state

#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

#include "engine/data/byte_block.h"
#include "engine/state/numbers.h"
#include "engine/state/tables.h"

namespace etl::state {

/// What handling an entry is reckoned to cost, in bytes, beside its own. All rolling work is measured so.
inline constexpr int64_t kEntryCost = 16;

inline int64_t CostOf(std::string_view key, std::string_view value) {
  return kEntryCost + std::ssize(key) + std::ssize(value);
}

/// A view of an entry in memory: two bytes of group and flags, the sizes of key and value, and then those.
class Entry {
 public:
  using Head = uint16_t;
  static constexpr Head kDead = kKeyGroups;
  static constexpr Head kDirty = kKeyGroups << 1;    // The log lacks its value.
  static constexpr Head kLogged = kKeyGroups << 2;   // The log may hold a value for its key.
  static constexpr Head kShadows = kKeyGroups << 3;  // The spill holds an older value for its key.

  Entry() = default;
  explicit Entry(char* bytes) : bytes_(bytes) {
    const char* in = bytes + sizeof(Head);
    key_size_ = static_cast<uint32_t>(TakeNumber(in));
    value_size_ = static_cast<uint32_t>(TakeNumber(in));
    key_ = bytes + (in - bytes);
  }

  static size_t SizeOf(std::string_view key, std::string_view value) {
    return sizeof(Head) + NumberSize(key.size()) + NumberSize(value.size()) + key.size() + value.size();
  }
  static Entry Write(char* out, Head head, std::string_view key, std::string_view value) {
    std::memcpy(out, &head, sizeof head);
    char* const after_sizes = PutNumber(PutNumber(out + sizeof head, key.size()), value.size());
    CopyBytes(value, CopyBytes(key, after_sizes));
    return Entry(out);
  }

  char* bytes() const { return bytes_; }
  size_t size() const { return static_cast<size_t>(key_ - bytes_) + key_size_ + value_size_; }
  bool live() const { return bytes_ != nullptr && !Has(kDead); }
  std::string_view key() const { return {key_, key_size_}; }
  std::string_view value() const { return {key_ + key_size_, value_size_}; }
  Key grouped_key() const { return {key(), static_cast<KeyGroup>(head() % kKeyGroups)}; }
  int64_t cost() const { return CostOf(key(), value()); }

  Head head() const {
    Head head = 0;
    std::memcpy(&head, bytes_, sizeof head);
    return head;
  }
  bool Has(Head flag) const { return (head() & flag) != 0; }
  void SetHead(Head head) const { std::memcpy(bytes_, &head, sizeof head); }
  void Set(Head flag) const { SetHead(head() | flag); }
  void Clear(Head flag) const { SetHead(head() & ~flag); }

  /// With a value of the same size, which may lie anywhere.
  void Overwrite(std::string_view value) const {
    std::char_traits<char>::move(key_ + key_size_, value.data(), value.size());
  }

 private:
  char* bytes_ = nullptr;
  char* key_ = nullptr;
  uint32_t key_size_ = 0;
  uint32_t value_size_ = 0;
};

/// How far a walk through one table has come. No change to the table makes it invalid.
struct Position {
  bool in_spill = false;
  uint64_t hash = 0;  // The top 32 bits.
  std::string key;
};

}  // namespace etl::state

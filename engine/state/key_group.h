#pragma once

// Keys hash to a fixed number of groups, and each worker owns a range of those, so state can move between workers.

#include <cstdint>
#include <string>
#include <string_view>

namespace etl::state {

using KeyGroup = uint16_t;

inline constexpr int kKeyGroups = 1024;

/// Of a key from EncodeKeys. The same on every machine and in every release.
KeyGroup GroupOf(std::string_view key);
/// The same, from the key's HashOf.
constexpr KeyGroup GroupOfHash(uint64_t hash) { return static_cast<KeyGroup>(hash % kKeyGroups); }

constexpr int OwnerOf(KeyGroup group, int workers) { return group * workers / kKeyGroups; }

/// The groups from `begin` up to, and without, `end`.
struct GroupRange {
  int begin = 0;
  int end = kKeyGroups;

  friend bool operator==(const GroupRange&, const GroupRange&) = default;
};

constexpr GroupRange GroupsOf(int worker, int workers) {
  return {(worker * kKeyGroups + workers - 1) / workers, ((worker + 1) * kKeyGroups + workers - 1) / workers};
}

/// The changes to some groups that one file of a checkpoint holds.
struct Segment {
  std::string file;  // Its name in the state folder.
  GroupRange groups;

  friend bool operator==(const Segment&, const Segment&) = default;
};

}  // namespace etl::state

#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "engine/state/codec.h"
#include "engine/state/hash.h"
#include "engine/state/tables.h"
#include "transforms/sql/stateful/grouping/layout.h"

namespace etl::sql::grouping {

/// Sorts the rows of one batch into groups, which get their slots in the order in which they first appear.
class Grouper {
 public:
  struct Group {
    state::Key key;
    int64_t slice = 0;
    RowIndex first_row = 0;
  };

  /// The batch must live until the next one.
  void Begin(const Batch& rows, std::span<const size_t> key_columns) {
    rows_ = &rows;
    state::EncodeKeys(state::PickColumns(rows.columns(), key_columns), rows.size(), keys_);
    index_.resize(std::bit_ceil(2 * rows.size()));
    Clear();
  }

  /// Forgets the rows that were added, and stays with the batch.
  void Clear() {
    std::ranges::fill(index_, kNoSlot);
    groups_.clear();
    updates_.clear();
  }

  void Add(RowIndex row, int64_t slice = 0) {
    constexpr uint64_t kScatter = 0x9E37'79B9'7F4A'7C15;
    const std::string_view key = keys_[row];
    const uint64_t hash = state::HashOf(key);
    for (size_t at = (hash + static_cast<uint64_t>(slice)) * kScatter >> 32;; ++at) {
      Slot& slot = index_[at & (index_.size() - 1)];
      if (slot == kNoSlot) return AddUpdate(row, slot = AddGroup(row, slice, hash));
      if (groups_[slot].slice == slice && groups_[slot].key.bytes == key) return AddUpdate(row, slot);
    }
  }

  void AddAlone(RowIndex row, int64_t slice) { AddUpdate(row, AddGroup(row, slice, state::HashOf(keys_[row]))); }

  /// Tells the table that the keys of the groups are about to be looked up.
  void Announce(state::HashMap& table) const {
    table.Expect(groups_.size(), [this](size_t slot) { return groups_[slot].key.bytes; });
  }

  std::span<const Group> groups() const { return groups_; }
  std::span<const Update> updates() const { return updates_; }

 private:
  static constexpr Slot kNoSlot = UINT32_MAX;

  Slot AddGroup(RowIndex row, int64_t slice, uint64_t hash) {
    groups_.push_back({{keys_[row], state::GroupOfHash(hash)}, slice, row});
    return static_cast<Slot>(groups_.size() - 1);
  }
  void AddUpdate(RowIndex row, Slot slot) {
    Update& update = updates_.emplace_back();
    update.row = row;
    update.slot = slot;
    update.retracts = Retracts(rows_->kind(row));
  }

  const Batch* rows_ = nullptr;
  state::ByteRows keys_;
  std::vector<Slot> index_;  // By hash, with linear probing. At most half full.
  std::vector<Group> groups_;
  std::vector<Update> updates_;
};

}  // namespace etl::sql::grouping

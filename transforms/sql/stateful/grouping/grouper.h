#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "engine/state/codec.h"
#include "engine/state/tables.h"
#include "transforms/sql/stateful/grouping/layout.h"

namespace etl::sql::grouping {

/// Sorts the rows of one batch into groups, which get their slots in the order in which they first appear.
class Grouper {
 public:
  struct Group {
    std::string_view key;
    int64_t slice = 0;
    RowIndex first_row = 0;
  };

  /// The batch must live until the next one.
  void Begin(const Batch& rows, std::span<const size_t> key_columns) {
    rows_ = &rows;
    state::EncodeKeys(state::PickColumns(rows.columns(), key_columns), rows.size(), keys_);
    Clear();
    slots_.reserve(rows.size());
  }

  /// Forgets the rows that were added, and stays with the batch.
  void Clear() {
    slots_.clear();
    groups_.clear();
    updates_.clear();
  }

  void Add(RowIndex row, int64_t slice = 0) {
    const auto [found, is_new] = slots_.try_emplace({slice, keys_[row]}, static_cast<Slot>(groups_.size()));
    if (is_new) return AddAlone(row, slice);
    updates_.push_back({row, found->second, Retracts(rows_->kind(row))});
  }

  void AddAlone(RowIndex row, int64_t slice) {
    updates_.push_back({row, static_cast<Slot>(groups_.size()), Retracts(rows_->kind(row))});
    groups_.push_back({keys_[row], slice, row});
  }

  /// Tells the table that the keys of the groups are about to be looked up.
  void Announce(state::HashMap& table) const {
    table.Expect(groups_.size(), [this](size_t slot) { return groups_[slot].key; });
  }

  std::span<const Group> groups() const { return groups_; }
  std::span<const Update> updates() const { return updates_; }

 private:
  const Batch* rows_ = nullptr;
  state::ByteRows keys_;
  absl::flat_hash_map<std::pair<int64_t, std::string_view>, Slot> slots_;
  std::vector<Group> groups_;
  std::vector<Update> updates_;
};

}  // namespace etl::sql::grouping

#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "engine/state/codec.h"
#include "transforms/sql/stateful/grouping/group_marks.h"
#include "transforms/sql/stateful/grouping/layout.h"
#include "transforms/sql/stateful/grouping/scratch_map.h"

namespace etl::sql::grouping {

/// All calls of one operator, for the groups that are being worked on.
///
/// Between batches a group is a record, which the caller keeps, and perhaps members. Those lie under the group's key
/// and an `owner`, which tells apart the slices or sessions of one key.
class Aggregator {
 public:
  /// Without tables it can have only scratch groups.
  Aggregator(const Layout& layout, state::Tables* tables);
  Aggregator(const Aggregator&) = delete;
  Aggregator& operator=(const Aggregator&) = delete;

  /// Forgets all slots, and makes that many that have seen no row. Each is then given a home.
  void Begin(size_t slots);
  void SetHome(Slot slot, int64_t owner, state::Key key) {
    if (has_homes_) MoveHome(homes_[slot], owner, key);
  }
  /// Adds a slot whose members last only until the next Begin.
  Slot AddScratch();

  /// Adds a record whose members, if any, are in the slot's home. Returns the bytes after it.
  std::string_view Load(Slot slot, std::string_view record);
  /// Adds a record of another owner, and copies its members.
  void Absorb(Slot slot, std::string_view record, int64_t owner, state::Key key);
  /// A retraction for a group without rows is ignored.
  void Apply(std::span<const ColumnPtr> columns, std::span<const Update> updates);
  /// As Apply, for rows that may come from a Combiner.
  void Apply(const Arrival& arrival, std::span<const Update> updates);

  int64_t rows(Slot slot) const { return rows_[slot]; }
  static int64_t RowsOf(std::string_view record) { return TakeFixed<int64_t>(record); }
  /// Valid until the next call. The caller may append to it.
  std::string& Save(Slot slot);

  /// Appends one value for each call.
  void AppendResults(Slot slot, std::span<ColumnBuilder> results);
  /// The results of all slots, as encoded rows. Valid until the next call.
  const state::ByteRows& EncodeResults();

  /// Of all keys, or of one.
  void EraseMembers(int64_t owner, std::string_view key = "");

 private:
  Home HomeOf(int64_t owner, state::Key key) const;
  void MoveHome(Home& home, int64_t owner, state::Key key) const;
  void Resize(size_t slots);
  /// Counts the rows of each group, and returns those updates that the calls must see.
  std::span<const Update> CountRows(std::span<const Update> updates);
  void Restart(Slot slot);
  /// Those that pass the call's filter and are not skipped for a null.
  std::span<const Update> Narrow(const Call& call, std::span<const ColumnPtr> columns, std::span<const Update> updates);
  /// Sets aside numbers for the rows, and returns that of row 0.
  int64_t TakeNumbers(std::span<const Update> updates);

  const Layout& layout_;
  bool has_homes_;
  bool has_seen_values_;
  bool goes_by_arrival_;
  state::Tables* tables_;
  std::vector<int64_t> rows_;
  std::vector<Home> homes_;                                 // Never shrinks, so that its strings keep their memory.
  std::vector<std::unique_ptr<Accumulator>> accumulators_;  // Of each call, but for those that count all rows.
  ScratchMap scratch_;
  std::optional<GroupMarks> numbers_;  // Read when first needed.
  int64_t next_number_ = 0;

  std::vector<Update> counted_;
  std::vector<Update> narrowed_;
  std::vector<size_t> restarts_;
  std::vector<ColumnBuilder> results_;
  state::ByteRows encoded_;
  std::string record_;
};

}  // namespace etl::sql::grouping

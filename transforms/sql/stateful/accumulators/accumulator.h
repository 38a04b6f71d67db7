#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "engine/data/column_builder.h"
#include "engine/state/tables.h"

namespace etl::sql::grouping {

/// A group's place among those that are being worked on.
using Slot = uint32_t;

struct Update {
  RowIndex row = 0;
  Slot slot = 0;
  bool retracts = false;
};

/// Some rows of a batch, in the order of their arrival. There is at least one.
struct Updates {
  std::span<const ColumnPtr> arguments;
  std::span<const Update> items;
  int64_t first_number = 0;

  /// Higher for a later row of the same key, also after a restore.
  int64_t NumberOf(const Update& item) const { return first_number + item.row; }
};

/// Where a group keeps its members: the entries of those calls that need one for each value.
struct Home {
  std::string_view key() const { return std::string_view(prefix).substr(sizeof(int64_t)); }

  state::SortedMap* table = nullptr;
  std::string prefix;  // In the state: the number of a slice or session, and then the group's key.
  state::KeyGroup group = 0;
  state::HashMap* seen = nullptr;  // In place of `table`, for a call that HasSeenValues.
};

/// One call of an aggregate function, for many groups at once.
class Accumulator {
 public:
  virtual ~Accumulator() = default;

  /// New slots have seen no row.
  virtual void Resize(size_t slots) = 0;
  virtual void Reset(Slot slot) = 0;
  virtual void Apply(const Updates& updates) = 0;

  virtual void Save(Slot slot, std::string& saved) = 0;
  /// Takes from the front what Save wrote, and adds it to the slot.
  virtual void Merge(Slot slot, std::string_view& saved) = 0;
  /// As Merge, for a group whose members lie in another home. They are copied.
  virtual void Absorb(Slot slot, std::string_view& saved, const Home& /*from*/) { Merge(slot, saved); }

  /// Throws RunError if there is no result of that type.
  virtual void AppendResult(Slot slot, ColumnBuilder& results) = 0;
};

/// An accumulator that has one State for each slot.
template <class State>
class SlotAccumulator : public Accumulator {
 public:
  void Resize(size_t slots) final { states_.resize(slots); }
  void Reset(Slot slot) final {
    std::destroy_at(&states_[slot]);  // GCC 12 takes an assigned, empty InlinedVector for uninitialized.
    std::construct_at(&states_[slot]);
  }

 protected:
  State& state_of(Slot slot) { return states_[slot]; }

 private:
  std::vector<State> states_;
};

}  // namespace etl::sql::grouping

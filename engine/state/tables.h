#pragma once

// What an operator keeps between rows. All of it is in every checkpoint, and may lie in memory or on disk.

#include <absl/functional/function_ref.h>

#include <cstdint>
#include <optional>
#include <string_view>

#include "engine/state/key_group.h"

namespace etl::state {

struct Key {
  std::string_view bytes;
  KeyGroup group = 0;  // That of the rows which the entry is about. The same bytes always have the same group.
};

/// Bytes by bytes. What Find returns is valid until the next call on any table of the worker, but may be passed to it.
/// With a time to live, an entry vanishes that long after it was last put. A failure throws RunError.
class Map {
 public:
  virtual ~Map() = default;

  virtual std::optional<std::string_view> Find(std::string_view key) = 0;
  virtual void Put(Key key, std::string_view value) = 0;
  virtual void Erase(Key key) = 0;
};

// While a table is scanned, the visitor may use every other table as it likes, and this one not at all. What it is
// given stays valid until it returns.

class HashMap : public Map {
 public:
  /// Says that these keys are about to be looked up, so that their waits for memory can overlap. Changes nothing.
  virtual void Expect(size_t count, absl::FunctionRef<std::string_view(size_t index)> key) = 0;
  /// In no order.
  virtual void Scan(absl::FunctionRef<void(Key key, std::string_view value)> visit) = 0;
};

class SortedMap : public Map {
 public:
  /// The keys that begin with `prefix` and are not below `from`, ascending, for as long as `visit` returns true.
  virtual void Scan(std::string_view prefix, std::string_view from,
                    absl::FunctionRef<bool(Key key, std::string_view value)> visit) = 0;
};

/// Tells the tables of one operator apart, of either kind. Checkpoints hold it.
using TableId = uint8_t;

/// The tables of one worker of one operator, each made when first asked for. A reference is valid until Drop.
class Tables {
 public:
  virtual ~Tables() = default;

  /// One id names a table for each window.
  virtual HashMap& Hashed(TableId id, int64_t window = 0) = 0;
  virtual SortedMap& Sorted(TableId id) = 0;

  /// The lowest window, not below `from`, in which that id has been given an entry since it was last dropped.
  virtual std::optional<int64_t> FirstWindow(TableId id, int64_t from = INT64_MIN) = 0;
  /// Forgets a hashed table, at a cost to the checkpoint that does not depend on its size.
  virtual void Drop(TableId id, int64_t window) = 0;
};

}  // namespace etl::state

#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "engine/data/byte_block.h"
#include "engine/data/column_builder.h"

namespace etl {

struct JsonTarget;

/// The shapes of some JSON records, as an automaton whose steps are the bytes between one scalar and the next.
///
/// Its states are places in a record. A place is known by all the keys before it in the objects that are open there, so
/// it fixes the column of its value, and which fields are absent if an object ends. All elements of an array have one
/// place, so one shape fits arrays of any length.
class JsonShapes {
 public:
  /// What a place's scalar becomes. A null becomes a null wherever there is a builder.
  enum class Slot { kIgnored, kString, kInteger, kDouble, kParsed, kOnlyNull };

  /// What a step's bytes mean for a builder.
  struct Action {
    enum class Kind { kKey, kNull, kEndRow, kEndList };
    struct Key {
      std::string name;
      std::string_view stored;  // In the builder's text, if `batch` is the present one.
      int64_t batch = -1;
    };

    Kind kind;
    ColumnBuilder* builder;
    Key* key = nullptr;
  };

  struct Place;

  struct Step {
    ByteBlock head{};  // The first bytes.
    uint32_t head_mask = 0;
    std::string bytes;
    std::vector<Action> actions;
    const Place* to = nullptr;  // Null if the record ends here.
    Step* other = nullptr;      // The next to try from the same place.
  };

  struct Place {
    Slot slot = Slot::kIgnored;
    ColumnBuilder* builder = nullptr;
    Step* first = nullptr;
    Action::Key key;  // Of the entry of a map.
  };

  /// The target, of a row, outlives this.
  explicit JsonShapes(JsonTarget& row) : row_(row) {}

  const Place& start() const { return places_.front(); }

  /// Adds the shape of a valid record that is followed by kBlockBytes zeros, as far as it has only what a Step and a
  /// Slot can do as JsonConverter does. Forgets the others first if they are many.
  void Learn(std::string_view record);

 private:
  class Learner;

  JsonTarget& row_;
  std::deque<Place> places_{1};
  std::deque<Step> steps_;
  std::map<std::pair<const Place*, std::string>, Place*> successors_;  // By a bracket, or a key in its quotes.
  size_t bytes_ = 0;
};

}  // namespace etl

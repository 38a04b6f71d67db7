#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "engine/formats/json_scalar.h"
#include "engine/formats/json_shapes.h"

namespace etl {

/// Decodes a record that has the shape of earlier ones, in one pass that compares all but its scalars with theirs.
///
/// It gives exactly what JsonConverter would, and never refuses a record: whatever is in doubt, it leaves to that.
/// While it mostly misses, it tries only a few records.
class JsonPredictor {
 public:
  /// The target, of a row, outlives this.
  explicit JsonPredictor(JsonTarget& row) : row_(row), shapes_(row) {}

  /// Appends the record as a row, or leaves the builders as they were and returns false.
  bool Convert(std::string_view record);
  /// Call if the record that Convert has just left turns out to be good.
  void LearnLast();
  /// Call after each Finish of the builder, which gives its text away.
  void ForgetKeys() { ++batch_; }

 private:
  bool Follow(const char* at, const char* end);
  void Act(const JsonShapes::Action& action) const;
  bool Store(const JsonShapes::Place& place);
  bool StoreUnusual(const JsonShapes::Place& place);

  JsonTarget& row_;
  JsonShapes shapes_;
  JsonScalar scalar_;
  std::string padded_;
  std::string_view missed_;  // In padded_. Empty if the last record was not tried.
  std::string number_;
  int64_t batch_ = 0;
  int debt_ = 0;
  int resting_ = 0;
};

}  // namespace etl

#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/data/type.h"

namespace etl {

/// The most fields, nested ones too, that may be found in data.
inline constexpr size_t kMaxLearntFields = 10'000;

/// Finds the narrowest columns that hold each JSON object that it is shown, by Spark's rules: whole numbers are
/// bigint, or decimal if they need it; with a fraction among them double; and any other clash is string. The order of
/// the records does not matter.
class JsonCensus {
 public:
  JsonCensus();
  ~JsonCensus();

  /// Takes in an object. Anything else changes nothing, and gives the cause. Throws RunError past kMaxLearntFields.
  std::optional<std::string> Add(std::string_view record);
  /// Grows with each record that has something new.
  size_t changes() const;

  /// What becomes of a field that was only ever null, or an array of nothing else.
  enum class Untyped { kString, kLeftOut };

  /// Sorted by name. An object with no field is left out.
  std::vector<Field> Fields(Untyped untyped = Untyped::kString) const;
  /// One object that stands for all so far.
  std::string Sample() const;

 private:
  class Implementation;
  std::unique_ptr<Implementation> implementation_;
};

/// The items of a JSON array of objects, as they are written; nothing if the text is anything else.
std::optional<std::vector<std::string_view>> ObjectsOfArray(std::string_view text);

}  // namespace etl

#pragma once

#include <string>
#include <string_view>

#include "engine/data/batch.h"

namespace etl {

/// Finds out from rows which columns a transform must give. What it has found is a lesson: UTF-8 text that only the
/// transform understands, which checkpoints keep. It begins with the lesson that the transform was constructed with.
class Learner {
 public:
  virtual ~Learner() = default;

  /// Takes in rows of the transform's input. Throws RunError if they have more fields than a table may.
  virtual void Study(const Batch& rows) = 0;
  /// Takes in the lesson of another learner of the same transform.
  virtual void Merge(std::string_view lesson) = 0;

  /// Whether the transform, as it was constructed, would lose or alter some of what has been taken in.
  virtual bool outgrown() const = 0;
  virtual std::string lesson() const = 0;
};

}  // namespace etl

#pragma once

#include <memory>

#include "engine/data/batch.h"

namespace etl {

/// A transform for one input schema. Each lane has its own, so it may keep scratch space without locks.
class BoundTransform {
 public:
  virtual ~BoundTransform() = default;

  virtual TablePtr output() const = 0;

  /// The input fields needed to give these output fields, and to fail on the same rows as when all are read.
  virtual FieldUse InputUse(const FieldUse& output_use) const = 0;

  /// Transforms a batch that is not empty. A row that fails is added to `errors`, by its place in `input`, and is left
  /// out of the result. May throw BatchTooLarge (text_budget.h).
  virtual Batch Apply(const Batch& input, RowErrors& errors) = 0;
};

/// A transform with its options checked, not yet tied to a schema.
class Transform {
 public:
  virtual ~Transform() = default;

  /// Throws JobError if the transform does not fit the input. May be called any number of times.
  virtual std::unique_ptr<BoundTransform> Bind(const TablePtr& input) const = 0;
};

}  // namespace etl

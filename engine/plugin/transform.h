#pragma once

#include <memory>

#include "engine/data/batch.h"
#include "engine/plugin/learner.h"

namespace etl {

/// A transform for one input schema. Each lane has its own, so it may keep scratch space without locks.
class BoundTransform {
 public:
  virtual ~BoundTransform() = default;

  /// Null if the transform drops the whole table. Otherwise it keeps the input's id, unless renaming is its work.
  virtual TablePtr output() const = 0;

  /// The input fields needed to give these output fields, and to fail on the same rows as when all are read.
  virtual FieldUse InputUse(const FieldUse& output_use) const = 0;

  /// Transforms a batch that is not empty. A row that fails is added to `errors`, by its place in `input`, and is left
  /// out of the result. May throw BatchTooLarge (text_budget.h).
  /// One that makes several rows of one uses Batch::SelectParts, and gives none of them if any fails.
  virtual Batch Apply(const Batch& input, RowErrors& errors) = 0;

  /// How many rows the last Apply made beyond one for each input row, whether or not it then filtered them.
  virtual size_t rows_added() const { return 0; }
};

/// A transform with its options checked, not yet tied to a schema. A block has one for each table of its input.
class Transform {
 public:
  virtual ~Transform() = default;

  /// Throws JobError if the transform does not fit the input. May be called any number of times.
  virtual std::unique_ptr<BoundTransform> Bind(const TablePtr& input) const = 0;

  /// Whether updates and deletes can come out of it, if they go in.
  virtual bool keeps_changes() const { return true; }

  /// Whether it may ask to skip rows that fail.
  virtual bool skips_bad_rows() const { return false; }

  /// Another transform of the same input, if the block makes a second table of it.
  virtual std::unique_ptr<Transform> SideOutput() const { return nullptr; }

  /// Null unless its columns come from the data, by way of PluginContext::lesson.
  virtual std::unique_ptr<Learner> CreateLearner(const TablePtr& /*input*/) const { return nullptr; }
};

}  // namespace etl

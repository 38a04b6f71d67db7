#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "engine/data/batch.h"

namespace etl::sql {

/// Names a column that expressions read: a field of the input, or a value that an expression has set aside.
using Slot = size_t;

/// The rows that an expression is evaluated on: a whole batch, or those rows of another frame that take some branch.
/// Kernels therefore always run densely, and only the columns that a branch reads are gathered for it.
class Frame {
 public:
  Frame(size_t size, RowErrors& errors) : size_(size), errors_(&errors) {}
  /// `rows` are rows of `parent`, in order.
  Frame(Frame& parent, std::vector<RowIndex> rows);

  size_t size() const { return size_; }

  const ColumnPtr& Read(Slot slot);
  void Write(Slot slot, ColumnPtr column);

  /// Records the failure under the row's place in the batch.
  void Fail(size_t row, std::string cause);

 private:
  size_t size_;
  RowErrors* errors_ = nullptr;  // Only a frame without a parent has them.
  Frame* parent_ = nullptr;
  std::vector<RowIndex> rows_;
  std::vector<ColumnPtr> slots_;
};

}  // namespace etl::sql

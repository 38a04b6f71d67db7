#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <vector>

#include "engine/plugin/transform.h"
#include "transforms/sql/operators/expression.h"

namespace etl::sql {

/// The index of an input column, then of a member at each level of nested rows.
using FieldPath = std::vector<size_t>;

struct InputSlot {
  FieldPath path;
  Slot slot = 0;
  bool computed_on = false;  // False if the field is only passed on as it is.
};

/// A query over one table that keeps no state between rows.
struct SelectPlan {
  struct Item {
    ExpressionPtr value;
    std::optional<FieldPath> passes;  // The input field that this item merely selects.
  };

  std::shared_ptr<const Select> syntax;  // The expressions point into it.
  std::vector<InputSlot> inputs;
  ExpressionPtr filter;  // Absent if all rows are kept.
  std::vector<Item> items;
  TablePtr output;
};

/// Filters each batch, and then computes the items for the rows that are left.
std::unique_ptr<BoundTransform> MakeSelectOperator(SelectPlan plan);

}  // namespace etl::sql

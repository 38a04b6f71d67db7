#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <vector>

#include "engine/data/column.h"
#include "transforms/sql/functions/nested_columns.h"

namespace etl::sql::joins {

inline constexpr size_t kLeftPort = 0;
inline constexpr size_t kRightPort = 1;

/// Rows of a join, each as a place among some rows of either side. So a row is decoded once, whatever it matches.
class Pairs {
 public:
  size_t size() const { return places_[kLeftPort].size(); }

  /// `own` is of the side at `port`. kNullRow stands for a row of nulls.
  void Add(size_t port, RowIndex own, RowIndex other) {
    places_[port].push_back(own);
    places_[1 - port].push_back(other);
  }
  void Clear() {
    for (std::vector<RowIndex>& places : places_) places.clear();
  }

  /// The pairs' values of a column of one side.
  ColumnPtr Gather(size_t port, const Column& column) const { return GatherOrNull(column, places_[port]); }

 private:
  std::array<std::vector<RowIndex>, 2> places_;
};

}  // namespace etl::sql::joins

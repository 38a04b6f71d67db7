#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>

#include "transforms/sql/operators/expression.h"
#include "transforms/sql/parser/ast.h"

namespace etl::sql {

/// Finds the expressions of a query that are written alike, so that a row's value of each is computed once.
class Repeats {
 public:
  /// Returns what stands for the bound expression, which must depend on its columns alone. A name means the same in
  /// all expressions that are given, and they outlive this. `free_slot` is raised if a slot is taken.
  ExpressionPtr Share(const Expr& expr, ExpressionPtr bound, Slot& free_slot);

 private:
  /// The same only for expressions that are written alike.
  size_t NumberOf(const Expr& expr);

  std::unordered_map<const Expr*, size_t> numbers_by_address_;
  std::unordered_map<std::string, size_t> numbers_;
  std::map<size_t, std::shared_ptr<SharedValue>> values_;
};

}  // namespace etl::sql

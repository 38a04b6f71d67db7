#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/data/table.h"
#include "transforms/sql/binder/type_rules.h"
#include "transforms/sql/planner/expressions.h"

namespace etl::sql::planner {

/// All columns of one plan. Each has a name of its own, the user's if that is free, which it keeps through every step
/// that passes it on. So an expression means the same wherever it is moved.
class Columns {
 public:
  /// `reads_open` is whether any input is an open table.
  Columns(const FunctionCatalog& functions, Dialect dialect, bool reads_open)
      : functions_(functions), blank_{.dialect = dialect, .is_part = true, .reads_open = reads_open} {}

  const FunctionCatalog& functions() const { return functions_; }
  bool is_sparks() const { return blank_.dialect == Dialect::kSpark; }
  /// What each select of the plan begins as.
  const Select& blank() const { return blank_; }
  /// What the sides of `=` are converted to, if they compare.
  std::optional<BinaryTypes> EqualityTypes(const Type& left, const Type& right) const;

  /// Returns the name that it got. That of its table helps to tell it from a namesake.
  std::string Add(const std::string& name, Type type, const std::string& table = "");
  const Type& type(const std::string& column) const { return types_.at(column); }
  bool HasMembers(const std::string& column) const { return type(column).IsNested() || type(column).IsJson(); }
  Table TableOf(std::span<const std::string> columns) const;

  /// These bind the expression, and so throw QueryError for any mistake in it.
  Type TypeOf(const Expr& expr) const;
  void CheckCondition(const Expr& condition) const;
  /// The types of the view's columns.
  std::vector<Type> TypesOf(const LateralView& view) const;

 private:
  TablePtr Probe(const Expr& reads, const Select& select) const;

  const FunctionCatalog& functions_;
  Select blank_;
  std::map<std::string, Type> types_;
};

}  // namespace etl::sql::planner

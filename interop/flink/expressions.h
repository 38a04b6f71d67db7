#pragma once

#include <span>
#include <string>
#include <vector>

#include "engine/plugin/function.h"
#include "interop/flink/script.h"
#include "transforms/sql/binder/type_rules.h"
#include "transforms/sql/parser/ast.h"

namespace etl::flink {

/// A field of a row, or the value of a key in a map. Throws Unsupported.
Value Member(const Value& owner, const std::string& name);

/// Writes expressions over some columns. The engine's own binder says what type each part has and folds the constants,
/// and each conversion that it would make is written out. Throws Unsupported.
class ExpressionWriter {
 public:
  /// Any of `table_names` may come before a column's name.
  ExpressionWriter(std::vector<NamedValue> columns, const FunctionCatalog& functions, ScriptWriter& script,
                   std::vector<std::string> table_names = {});

  Value Write(const sql::Expr& expr);
  /// As a term of an AND.
  std::string WriteCondition(const sql::Expr& expr);
  /// The same in a join, which compares the bits of the sides of `=`.
  std::string WriteJoinCondition(const sql::Expr& expr);

 private:
  struct Operand {
    Value value;
    const sql::Expr* source = nullptr;  // Null for the result so far in a run of operators.
  };

  /// Only the type and the constant are set.
  Value Probe(const sql::Expr& expr) const;
  Operand Bind(const sql::Expr& expr) { return {Write(expr), &expr}; }
  Value As(const Operand& operand, const Type& type) const;
  Value WriteNode(const sql::Expr& expr, const Type& type);
  Value WriteColumn(const sql::Expr& expr);
  Value WriteAccess(const sql::Expr& expr);
  Value WriteArithmetic(const sql::Expr& expr);
  Value WritePredicate(const sql::Expr& expr);
  Value WriteIn(const sql::Expr& expr);
  Value WriteCase(std::span<const sql::Expr> branches, const Operand* subject, const Type& type);
  Value WriteCall(const sql::Expr& expr, const Type& type);
  std::string Compare(std::string_view symbol, const Operand& left, const Operand& right) const;
  static sql::OperandType TypeOf(const Operand& operand);

  std::vector<NamedValue> columns_;
  Table table_;
  const FunctionCatalog& functions_;
  ScriptWriter& script_;
  std::vector<std::string> table_names_;
  sql::Select select_;
};

}  // namespace etl::flink

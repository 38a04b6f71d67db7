#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "engine/plugin/function.h"
#include "transforms/sql/binder/scope.h"
#include "transforms/sql/binder/type_rules.h"
#include "transforms/sql/operators/expression.h"
#include "transforms/sql/parser/ast.h"

namespace etl::sql {

/// Turns syntax into typed expressions: resolves names, inserts conversions and folds constants. Throws QueryError.
///
/// A constant that fails, such as 1 / 0, is left unfolded: it fails the rows that reach it, and perhaps none does.
class ExpressionBinder {
 public:
  /// `column` is the output column to name when a row fails, or empty.
  ExpressionBinder(Scope& scope, const FunctionCatalog& functions, std::string column);

  ExpressionPtr BindValue(const Expr& expr) { return Bind(expr).expression; }
  ExpressionPtr BindCondition(const Expr& expr);

 private:
  struct Operand {
    ExpressionPtr expression;
    const Expr* source = nullptr;  // For the result so far in a run of operators, the whole run.

    const Type& type() const { return expression->type(); }
  };

  // expression_binder.cpp: names, literals, conversions and calls.
  Operand Bind(const Expr& expr);
  std::vector<Operand> BindAll(std::span<const Expr> exprs);
  ExpressionPtr BindNode(const Expr& expr);
  ExpressionPtr BindColumn(const Expr& expr);
  ExpressionPtr BindCastExpr(const Expr& expr);
  ExpressionPtr BindCall(const Expr& expr);
  ExpressionPtr BindBuiltin(const BuiltinFunction& function, const Expr& expr);
  ExpressionPtr BindUserFunction(const UserFunction& function, const Expr& expr);
  Operand ConvertArgument(const Operand& argument, ParameterKind kind, std::string_view function);

  /// An implicit conversion, which the type rules have allowed.
  Operand Convert(const Operand& operand, const Type& type);
  ExpressionPtr Cast(const Operand& operand, const Type& type, const Expr& site);
  /// A call of a function that depends on its arguments alone.
  ExpressionPtr Call(FunctionPtr function, std::span<const Operand> arguments, const Expr& site);
  CallSite SiteOf(const Expr& site, std::span<const Operand> arguments) const;
  static OperandType TypeOf(const Operand& operand);

  // operator_binder.cpp: operators and conditionals.
  ExpressionPtr BindSign(const Expr& expr);
  ExpressionPtr BindArithmeticRun(const Expr& expr);
  ExpressionPtr BindConnective(const Expr& expr);
  ExpressionPtr BindPredicate(const Expr& expr);
  ExpressionPtr BindIn(const Operand& value, const Expr& expr);
  ExpressionPtr BindCase(const Operand* value, const Expr& expr);
  ExpressionPtr BindNullIf(const Expr& expr);
  ExpressionPtr Negate(ExpressionPtr condition, const Expr& site);
  ExpressionPtr Compare(std::string_view symbol, const Operand& left, const Operand& right, const Expr& site);
  static BinaryTypes RequireComparable(const Operand& left, const Operand& right, const Expr& site);
  std::vector<ExpressionPtr> Unify(std::span<const Operand> values, const Expr& site);
  /// Builds an expression that uses `expr` many times and evaluates it once.
  ExpressionPtr Sharing(const Expr& expr, const std::function<ExpressionPtr(const Operand&)>& build);

  Scope& scope_;
  const FunctionCatalog& functions_;
  std::string column_;
};

}  // namespace etl::sql

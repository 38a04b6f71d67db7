#pragma once

#include <functional>
#include <optional>
#include <set>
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

  ExpressionPtr BindCondition(const Expr& expr);
  /// Binds an array or a map. Json is read as the `kind`, which is kArray or kMap.
  ExpressionPtr BindCollection(const Expr& expr, ParameterKind kind, std::string_view function);
  /// Binds a select item, whose type a sink must be able to store.
  ExpressionPtr BindItem(const Expr& expr);

 private:
  struct Operand {
    ExpressionPtr expression;
    const Expr* source = nullptr;  // For the result so far in a run of operators, the whole run.

    const Type& type() const { return expression->type(); }
  };

  /// One of the two is set.
  struct Step {
    const Name* member = nullptr;
    const Expr* index = nullptr;
  };

  // expression_binder.cpp: names, literals, conversions and calls.
  Operand Bind(const Expr& expr);
  std::vector<Operand> BindAll(std::span<const Expr> exprs);
  ExpressionPtr BindNode(const Expr& expr);
  ExpressionPtr BindCastExpr(const Expr& expr);
  ExpressionPtr BindSubqueryValue(const Expr& expr);
  ExpressionPtr BindCall(const Expr& expr);
  ExpressionPtr BindBuiltin(const BuiltinFunction& function, const Expr& expr);
  ExpressionPtr ConvertAndCall(const BuiltinFunction& function, std::vector<Operand> operands, const Expr& expr);
  ExpressionPtr CallBuiltin(const BuiltinFunction& function, std::span<const Operand> operands, const Expr& expr);
  ExpressionPtr BindUserFunction(const UserFunction& function, const Expr& expr);
  Operand ConvertArgument(const Operand& argument, ParameterKind kind, std::string_view function);

  /// An implicit conversion, which the type rules have allowed.
  Operand Convert(const Operand& operand, const Type& type);
  ExpressionPtr Cast(const Operand& operand, const Type& type, const Expr& site, bool or_null = false);
  /// A call of a function that depends on its arguments alone.
  ExpressionPtr Call(FunctionPtr function, std::span<const Operand> arguments, const Expr& site);
  CallSite SiteOf(const Expr& site, std::span<const Operand> arguments) const;
  OperandType TypeOf(const Operand& operand) const;
  static ExpressionPtr NullOf(const Type& type);

  // access_binder.cpp: paths, and the functions of arrays and maps.
  ExpressionPtr BindPath(const Expr& expr);
  ExpressionPtr BindStep(const Operand& value, const std::string& owner, Step step, const Expr& site);
  ExpressionPtr BindJsonSteps(const Operand& value, const std::optional<FieldPath>& field, std::span<const Step> steps,
                              const Expr& site);
  ExpressionPtr BindCollectionCall(const BuiltinFunction& function, const Expr& expr);
  Operand ConvertKey(const Operand& key, const Type& collection);
  Operand ConvertCollection(const Operand& operand, ParameterKind kind, std::string_view function);
  void ConvertAlike(std::span<Operand> operands, size_t first, size_t distance, bool are_keys);
  void ConvertSearch(Operand& array, Operand& value);

  // operator_binder.cpp: operators and conditionals.
  /// Whether it is json, or a double that was computed from json and integers alone.
  bool IsJsonNumber(const Operand& operand) const;
  /// Converts an operand of arithmetic. If the double is only json's doing, a row fails rather than lose digits.
  Operand ConvertNumber(const Operand& operand, const Type& type, bool beside_json);
  Operand GuardDigits(const Operand& operand);
  ExpressionPtr BindSign(const Expr& expr);
  ExpressionPtr BindArithmeticRun(const Expr& expr);
  Operand AddInterval(const Operand& moment, const Name& symbol, const Expr& interval, const Expr& site);
  ExpressionPtr BindConnective(const Expr& expr);
  ExpressionPtr BindPredicate(const Expr& expr);
  ExpressionPtr BindIn(const Operand& value, std::span<const Operand> items, const Expr& expr);
  ExpressionPtr BindCase(const Operand* value, const Expr& expr);
  ExpressionPtr BindNullIf(const Expr& expr);
  ExpressionPtr BindIf(const Expr& expr);
  ExpressionPtr BindMod(const BuiltinFunction& function, const Expr& expr);
  ExpressionPtr Negate(ExpressionPtr condition, const Expr& site);
  ExpressionPtr Compare(std::string_view symbol, const Operand& left, const Operand& right, const Expr& site);
  BinaryTypes RequireComparable(std::string_view symbol, const Operand& left, const Operand& right,
                                const Expr& site) const;
  std::vector<ExpressionPtr> Unify(std::span<const Operand> values, const Expr& site);
  /// Builds an expression that uses `expr` many times and evaluates it once.
  ExpressionPtr Sharing(const Expr& expr, const std::function<ExpressionPtr(const Operand&)>& build);

  // spark_binder.cpp: what only Spark has, or converts in its own way.
  Operand ComputeAsSpark(const Name& symbol, const Operand& left, const Operand& right, const Expr& site);
  ExpressionPtr BindNullSafeEquality(const Expr& expr);
  ExpressionPtr BindSparkIn(const Operand& value, const Expr& expr);
  ExpressionPtr BindIfNotNull(const Expr& expr);

  Scope& scope_;
  const FunctionCatalog& functions_;
  std::string column_;
  size_t varying_calls_ = 0;            // How many have been bound that may give another result for the same arguments.
  std::set<const Expr*> json_numbers_;  // See IsJsonNumber.
};

}  // namespace etl::sql

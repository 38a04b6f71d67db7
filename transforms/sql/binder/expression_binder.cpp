#include "transforms/sql/binder/expression_binder.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "config/suggest.h"
#include "engine/data/column_builder.h"
#include "engine/data/number_text.h"
#include "engine/data/text.h"
#include "engine/data/value_text.h"
#include "engine/plugin/text_budget.h"
#include "transforms/sql/functions/operators.h"
#include "transforms/sql/functions/stateful_docs.h"
#include "transforms/sql/parser/printer.h"
#include "transforms/sql/query_error.h"

namespace etl::sql {
namespace {

/// The literal that the expression is, inside any parentheses, if it is a number or text.
const Expr* LiteralOf(const Expr* expr) {
  while (expr != nullptr && expr->kind == ExprKind::kParentheses) expr = &expr->operands[0];
  return expr != nullptr && (expr->kind == ExprKind::kNumber || expr->kind == ExprKind::kString) ? expr : nullptr;
}

ColumnPtr ParseConstant(const Type& type, std::string_view text, size_t offset) {
  ColumnBuilder builder(type, 1);
  if (!AppendParsed(builder, text)) throw QueryError(offset, WhyNotParsed(type, text));
  return builder.Finish();
}

/// Digits alone are the first of int, bigint and decimal that holds them. Any other number is a double, or in Spark a
/// decimal.
Type TypeOfNumber(std::string_view number, bool is_sparks) {
  if (number.find_first_of(".eE") != std::string_view::npos) {
    if (!is_sparks) return TypeId::kDouble;
    return FlinkExactTypeOf(number).value_or(ExactTypeOf(number).value_or(TypeId::kDouble));
  }
  if (const auto value = ParseInteger(number))
    return FitsInteger(TypeId::kInt, *value) ? TypeId::kInt : TypeId::kBigInt;
  return ExactTypeOf(number).value_or(TypeId::kDouble);
}

/// Evaluates a call of constants. Gives nullptr if it fails, with the cause in `errors`.
ColumnPtr TryFold(BoundFunction& function, std::span<const ExpressionPtr> arguments, RowErrors& errors) {
  std::vector<ColumnPtr> constants;
  for (const ExpressionPtr& argument : arguments) {
    constants.push_back(argument->constant());
    if (!constants.back()) return nullptr;
  }
  try {
    ColumnPtr value = function.Call(constants, 1, errors);
    return errors.empty() ? value : nullptr;
  } catch (const BatchTooLarge&) {  // From the elements of an array.
    return nullptr;
  }
}

/// A constant stands for every row of a batch, so a long one would pass by the budget that keeps batches small.
bool IsLongText(const Column& value) {
  return value.type().id() == TypeId::kString && !value.IsNull(0) &&
         value.Get<std::string_view>(0).size() > TextBudget::kBytes / kBatchRows;
}

ExpressionPtr FoldedCall(FunctionPtr function, std::vector<ExpressionPtr> arguments, CallSite site) {
  RowErrors errors;
  const ColumnPtr value = TryFold(*function, arguments, errors);
  if (value && !IsLongText(*value)) return MakeConstant(*value);
  return MakeCall(std::move(function), std::move(arguments), std::move(site));
}

}  // namespace

ExpressionBinder::ExpressionBinder(Scope& scope, const FunctionCatalog& functions, std::string column)
    : scope_(scope), functions_(functions), column_(std::move(column)) {}

ExpressionPtr ExpressionBinder::BindCondition(const Expr& expr) {
  const Operand condition = Bind(expr);
  if (const Type& type = condition.type(); type != TypeId::kBoolean && type != TypeId::kNull && !type.IsJson()) {
    throw QueryError(expr.offset, fmt::format("{} is of type {}, not a condition; compare it with something",
                                              Describe(expr), condition.type().ToString()));
  }
  return Convert(condition, TypeId::kBoolean).expression;
}

ExpressionPtr ExpressionBinder::BindItem(const Expr& expr) {
  const Operand value = Bind(expr);
  // As in SeaTunnel, ARRAY() and ARRAY(NULL) are arrays of text.
  return value.type() == Type::Array({}) ? Cast(value, Type::Array(TypeId::kString), expr) : value.expression;
}

/// What does not depend on a view is not computed again for each of its rows.
ExpressionBinder::Operand ExpressionBinder::Bind(const Expr& expr) {
  const size_t outer = scope_.level();
  const size_t level = outer == 0 ? 0 : scope_.LevelOf(expr);
  scope_.set_level(level);
  const size_t varying_calls = varying_calls_;
  ExpressionPtr value = BindNode(expr);
  if (varying_calls_ == varying_calls) value = scope_.Share(expr, std::move(value));
  scope_.set_level(outer);
  return {level < outer ? MakeHoisted(level, std::move(value)) : std::move(value), &expr};
}

std::vector<ExpressionBinder::Operand> ExpressionBinder::BindAll(std::span<const Expr> exprs) {
  std::vector<Operand> operands;
  QueryErrors errors;
  const size_t level = scope_.level();
  for (const Expr& expr : exprs) {
    errors.Try([&] { operands.push_back(Bind(expr)); });
    scope_.set_level(level);
  }
  errors.ThrowIfAny();
  return operands;
}

ExpressionPtr ExpressionBinder::BindNode(const Expr& expr) {
  switch (expr.kind) {
    case ExprKind::kNull:
      return NullOf(TypeId::kNull);
    case ExprKind::kBoolean:
      return MakeConstant(*ParseConstant(TypeId::kBoolean, expr.text, expr.offset));
    case ExprKind::kNumber:
      return MakeConstant(*ParseConstant(TypeOfNumber(expr.text, scope_.is_sparks()), expr.text, expr.offset));
    case ExprKind::kString:
      return MakeConstant(*ParseConstant(TypeId::kString, expr.text, expr.offset));
    case ExprKind::kColumn:
    case ExprKind::kAccess:
      return BindPath(expr);
    case ExprKind::kParentheses:
      return BindNode(expr.operands[0]);
    case ExprKind::kSign:
      return BindSign(expr);
    case ExprKind::kArithmetic:
      return BindArithmeticRun(expr);
    case ExprKind::kConcat:
      return BindBuiltin(*FindBuiltin("CONCAT", expr.dialect), expr);
    case ExprKind::kNot:
      return Negate(BindCondition(expr.operands[0]), expr);
    case ExprKind::kAnd:
    case ExprKind::kOr:
      return BindConnective(expr);
    case ExprKind::kCase:
      return BindCase(nullptr, expr);
    case ExprKind::kSimpleCase:
      return Sharing(expr.operands[0], [&](const Operand& value) { return BindCase(&value, expr); });
    case ExprKind::kCast:
      return BindCastExpr(expr);
    case ExprKind::kCall:
      return BindCall(expr);
    case ExprKind::kSubquery:
      return BindSubqueryValue(expr);
    case ExprKind::kInterval:
      throw QueryError(expr.offset,
                       "an interval is no value of its own; add it to a timestamp, or subtract it from one");
    default:
      return expr.negated ? Negate(BindPredicate(expr), expr) : BindPredicate(expr);
  }
}

ExpressionPtr ExpressionBinder::BindCastExpr(const Expr& expr) {
  return Cast(Bind(expr.operands[0]), CastTarget(expr.operands[1]), expr, /*or_null=*/expr.text == "TRY_CAST");
}

ExpressionPtr ExpressionBinder::BindSubqueryValue(const Expr& expr) {
  const std::vector<Operand> operands = BindAll(expr.operands);
  const ExpressionPtr& value = operands.front().expression;
  if (operands.size() == 1) return value;
  return MakeCase(
      {{Call(BindOneRowTest(), std::span(operands).last(1), expr), value}, {nullptr, NullOf(value->type())}});
}

ExpressionPtr ExpressionBinder::BindCall(const Expr& expr) {
  if (const UserFunction* own = functions_.Find(expr.text); own != nullptr && !OutranksUserFunction(expr.text)) {
    return BindUserFunction(*own, expr);
  }
  if (const BuiltinFunction* function = FindBuiltin(expr.text, expr.dialect)) {
    if (!function->TakesCount(expr.operands.size())) {
      throw QueryError(expr.offset,
                       fmt::format("{} cannot take {} argument{}; write {}", expr.text, expr.operands.size(),
                                   expr.operands.size() == 1 ? "" : "s", function->doc.syntax));
    }
    if (function->form == BuiltinFunction::Form::kCollection) return BindCollectionCall(*function, expr);
    if (function->form == BuiltinFunction::Form::kCoalesce) return MakeCoalesce(Unify(BindAll(expr.operands), expr));
    if (function->form == BuiltinFunction::Form::kIf) return BindIf(expr);
    if (function->form == BuiltinFunction::Form::kIfNotNull) return BindIfNotNull(expr);
    if (function->form == BuiltinFunction::Form::kMod) return BindMod(*function, expr);
    return function->form == BuiltinFunction::Form::kNullIf ? BindNullIf(expr) : BindBuiltin(*function, expr);
  }
  RefuseUnsupportedFunction(expr.text, expr.offset, expr.dialect);
  if (EqualsIgnoringCase(expr.text, "EXPLODE") || EqualsIgnoringCase(expr.text, "POSEXPLODE")) {
    throw QueryError(expr.offset,
                     fmt::format("{0} comes after the table: FROM table LATERAL VIEW {0}(...) AS name", expr.text));
  }
  std::vector<std::string> names = BuiltinNames(expr.dialect);
  for (std::string& name : functions_.Names()) names.push_back(std::move(name));
  for (std::string& name : functions_.AggregateNames()) names.push_back(std::move(name));
  for (const StatefulFunctionDoc& doc : StatefulFunctions()) names.emplace_back(doc.name());
  const std::string suggestion = DidYouMean(expr.text, names);
  throw QueryError(
      expr.offset,
      fmt::format("there is no function {}{}", expr.text,
                  suggestion.empty() ? "; if it is a UDF, put its library in lib/ or name it with --lib" : suggestion));
}

ExpressionPtr ExpressionBinder::BindBuiltin(const BuiltinFunction& function, const Expr& expr) {
  return ConvertAndCall(function, BindAll(expr.operands), expr);
}

ExpressionPtr ExpressionBinder::ConvertAndCall(const BuiltinFunction& function, std::vector<Operand> operands,
                                               const Expr& expr) {
  for (size_t i = 0; i < operands.size(); ++i) {
    const ParameterKind kind = function.parameters[std::min(i, function.parameters.size() - 1)];
    operands[i] = ConvertArgument(operands[i], kind, function.name());
  }
  return CallBuiltin(function, operands, expr);
}

ExpressionPtr ExpressionBinder::CallBuiltin(const BuiltinFunction& function, std::span<const Operand> operands,
                                            const Expr& expr) {
  std::vector<Argument> arguments;
  for (const Operand& operand : operands) arguments.push_back({operand.type(), operand.expression->constant()});
  for (const Name& field : expr.names) {
    arguments.push_back({TypeId::kString, ParseConstant(TypeId::kString, field.text, field.offset)});
  }
  try {
    if (!function.doc.varies) return Call(function.bind(arguments), operands, expr);
    ++varying_calls_;
    std::vector<ExpressionPtr> expressions;
    for (const Operand& operand : operands) expressions.push_back(operand.expression);
    return MakeCall(function.bind(arguments), std::move(expressions), SiteOf(expr, operands));
  } catch (const ArgumentError& error) {
    throw QueryError(expr.offset, fmt::format("{}: {}", function.name(), error.what()));
  }
}

ExpressionPtr ExpressionBinder::BindUserFunction(const UserFunction& function, const Expr& expr) {
  const std::vector<Operand> operands = BindAll(expr.operands);
  std::vector<ExpressionPtr> arguments;
  std::vector<Type> types;
  std::string signature;
  for (const Operand& operand : operands) {
    signature += (types.empty() ? "" : ", ") + operand.type().ToString();
    arguments.push_back(operand.expression);
    types.push_back(operand.type());
  }
  try {
    // Never folded or shared: nothing says that it gives the same result twice.
    ++varying_calls_;
    return MakeCall(function.Bind(types), std::move(arguments), SiteOf(expr, operands));
  } catch (const ArgumentError& error) {
    throw QueryError(expr.offset, fmt::format("{} cannot take ({}): {}", expr.text, signature, error.what()));
  }
}

ExpressionBinder::Operand ExpressionBinder::ConvertArgument(const Operand& argument, ParameterKind kind,
                                                            std::string_view function) {
  if (const std::optional<Type> type = (scope_.is_sparks() ? SparkArgumentType : ArgumentType)(kind, argument.type())) {
    return kind == ParameterKind::kNumber ? ConvertNumber(argument, *type, false) : Convert(argument, *type);
  }
  throw QueryError(argument.source->offset,
                   fmt::format("{} needs {} here, but {} is of type {}", function, DescribeKind(kind),
                               Describe(*argument.source), argument.type().ToString()));
}

ExpressionBinder::Operand ExpressionBinder::Convert(const Operand& operand, const Type& type) {
  if (operand.type() == type) return operand;
  if (scope_.is_sparks()) return {Cast(operand, type, *operand.source), operand.source};
  // Text that cannot be what it is used as is a fault in the query, whether or not a row gets there.
  if (const Expr* literal = LiteralOf(operand.source); literal != nullptr && literal->kind == ExprKind::kString) {
    RowErrors errors;
    const ColumnPtr value = TryFold(*BindCast(operand.type(), type), {&operand.expression, 1}, errors);
    if (!value) throw QueryError(literal->offset, errors.errors().front().cause);
  }
  return {Cast(operand, type, *operand.source), operand.source};
}

ExpressionPtr ExpressionBinder::Cast(const Operand& operand, const Type& type, const Expr& site, bool or_null) {
  if (operand.type() == type) return operand.expression;
  ExpressionPtr value = operand.expression;
  // A literal such as 0.1 becomes a decimal from its digits, and not from the nearest double.
  if (const Expr* literal = LiteralOf(operand.source);
      literal != nullptr && type.id() == TypeId::kDecimal && !scope_.is_sparks()) {
    value = MakeConstant(*ParseConstant(TypeId::kString, literal->text, literal->offset));
  }
  FunctionPtr cast = (scope_.is_sparks() ? BindSparkCast
                      : site.is_flinks() ? BindFlinkCast
                                         : BindCast)(value->type(), type);
  if (!cast) {
    throw QueryError(site.offset, fmt::format("{} cannot be cast from {} to {}", Describe(*operand.source),
                                              value->type().ToString(), type.ToString()));
  }
  return FoldedCall(or_null ? NullOnFailure(std::move(cast)) : std::move(cast), {value}, SiteOf(site, {}));
}

ExpressionPtr ExpressionBinder::Call(FunctionPtr function, std::span<const Operand> arguments, const Expr& site) {
  std::vector<ExpressionPtr> expressions;
  for (const Operand& argument : arguments) expressions.push_back(argument.expression);
  return FoldedCall(std::move(function), std::move(expressions), SiteOf(site, arguments));
}

CallSite ExpressionBinder::SiteOf(const Expr& site, std::span<const Operand> arguments) const {
  constexpr size_t kMostWitnesses = 6;
  CallSite result{.source = &site, .column = column_};
  for (size_t i = 0; i < arguments.size() && result.witnesses.size() < kMostWitnesses; ++i) {
    if (arguments[i].expression->constant() || IsSecretOperand(site, i)) continue;
    result.witnesses.push_back({i, arguments[i].source == &site ? nullptr : arguments[i].source});
  }
  return result;
}

ExpressionPtr ExpressionBinder::NullOf(const Type& type) { return MakeConstant(*NullColumn(type, 1)); }

OperandType ExpressionBinder::TypeOf(const Operand& operand) const {
  if (scope_.is_sparks()) return {operand.type()};
  const Expr* literal = LiteralOf(operand.source);
  if (literal == nullptr || operand.type().IsInteger()) return {operand.type()};
  const bool is_flinks = literal->is_flinks() && literal->kind == ExprKind::kNumber;
  return {operand.type(), (is_flinks ? FlinkExactTypeOf : ExactTypeOf)(literal->text)};
}

}  // namespace etl::sql

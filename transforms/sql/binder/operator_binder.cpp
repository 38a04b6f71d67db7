#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "engine/data/column_builder.h"
#include "transforms/sql/binder/expression_binder.h"
#include "transforms/sql/functions/json_values.h"
#include "transforms/sql/functions/operators.h"
#include "transforms/sql/parser/interval.h"
#include "transforms/sql/parser/printer.h"
#include "transforms/sql/query_error.h"

namespace etl::sql {
namespace {

template <class T>
ExpressionPtr ConstantOf(TypeId type, T value) {
  ColumnBuilder builder(type, 1);
  builder.Append(value);
  return MakeConstant(*builder.Finish());
}

bool IsInterval(const Expr& expr) { return Unparenthesized(expr).kind == ExprKind::kInterval; }

}  // namespace

bool ExpressionBinder::IsJsonNumber(const Operand& operand) const {
  const Expr* source = operand.source;
  while (source->kind == ExprKind::kParentheses) source = &source->operands[0];
  return operand.type().IsJson() || json_numbers_.contains(source);
}

ExpressionBinder::Operand ExpressionBinder::GuardDigits(const Operand& operand) {
  const CallSite site{.source = operand.source, .column = column_, .witnesses = {{0, operand.source}}};
  return {MakeCall(BindDigitGuard(operand.type()), {operand.expression}, site), operand.source};
}

ExpressionBinder::Operand ExpressionBinder::ConvertNumber(const Operand& operand, const Type& type, bool beside_json) {
  if (type != TypeId::kDouble) return Convert(operand, type);
  if (operand.type().IsJson()) return Convert(GuardDigits(operand), type);
  return beside_json && operand.type() == TypeId::kBigInt ? GuardDigits(Convert(operand, type))
                                                          : Convert(operand, type);
}

ExpressionPtr ExpressionBinder::BindSign(const Expr& expr) {
  Operand operand = Bind(expr.operands[0]);
  if (operand.type().id() == TypeId::kNull) operand = Convert(operand, TypeId::kInt);
  if (scope_.is_sparks() && operand.type() == TypeId::kString) {
    if (expr.text == "+") return operand.expression;
    operand = Convert(operand, TypeId::kDouble);
  }
  if (IsJsonNumber(operand)) {
    json_numbers_.insert(&expr);
    operand = ConvertNumber(operand, TypeId::kDouble, false);
  }
  if (!operand.type().IsNumeric()) {
    throw QueryError(expr.offset, fmt::format("a sign needs a number, but {} is of type {}", Describe(*operand.source),
                                              operand.type().ToString()));
  }
  return expr.text == "+" ? operand.expression : Call(BindNegation(operand.type()), {&operand, 1}, expr);
}

ExpressionPtr ExpressionBinder::BindArithmeticRun(const Expr& expr) {
  const Slot slot = scope_.NewSlot();
  std::vector<ExpressionPtr> steps;
  const bool swaps = IsInterval(expr.operands[0]) && expr.names[0].text == "+";
  Operand left = Bind(expr.operands[swaps ? 1 : 0]);
  for (size_t i = 0; i < expr.names.size(); ++i) {
    if (i > 0 && !left.expression->constant()) {
      steps.push_back(left.expression);
      left.expression = MakeSlotReader(slot, left.type());
    }
    if (const Expr& next = expr.operands[swaps && i == 0 ? 0 : i + 1]; IsInterval(next)) {
      left = AddInterval(left, expr.names[i], Unparenthesized(next), expr);
      continue;
    }
    const Operand right = Bind(expr.operands[i + 1]);
    if (scope_.is_sparks()) {
      left = ComputeAsSpark(expr.names[i], left, right, expr);
      continue;
    }
    const char symbol = expr.names[i].text.front();
    const std::optional<BinaryTypes> types =
        (expr.is_flinks() ? FlinkArithmeticTypes : ArithmeticTypes)(symbol, TypeOf(left), TypeOf(right));
    if (!types) {
      const bool has_text = left.type().id() == TypeId::kString || right.type().id() == TypeId::kString;
      throw QueryError(
          expr.names[i].offset,
          fmt::format("{} needs numbers, but has {} and {}{}", symbol, left.type().ToString(), right.type().ToString(),
                      has_text ? "; CAST text to a number, or join it with ||" : ""));
    }
    const auto asks_for_double = [&](const Operand& side) { return side.type().IsFloating() && !IsJsonNumber(side); };
    const bool of_json = types->result.IsFloating() && !asks_for_double(left) && !asks_for_double(right);
    const std::array operands{ConvertNumber(left, types->left, of_json), ConvertNumber(right, types->right, of_json)};
    left = {Call(BindArithmetic(symbol, types->left, types->right, types->result), operands, expr), &expr};
    json_numbers_.erase(&expr);
    if (of_json) {
      json_numbers_.insert(&expr);
      left = GuardDigits(left);
    }
  }
  steps.push_back(left.expression);
  return MakeSequence(slot, std::move(steps));
}

ExpressionBinder::Operand ExpressionBinder::AddInterval(const Operand& moment, const Name& symbol, const Expr& interval,
                                                        const Expr& site) {
  if (symbol.text != "+" && symbol.text != "-") {
    throw QueryError(symbol.offset, "an interval can only be added or subtracted; for a varying one use DATEADD");
  }
  const Interval span = IntervalOf(interval);
  Operand start = ConvertArgument(moment, ParameterKind::kMoment, symbol.text + " INTERVAL");
  if (start.type().id() == TypeId::kDate && span.below_day) start = Convert(start, TypeId::kTimestamp);
  const int64_t count = symbol.text == "+" ? span.count : -span.count;
  const std::array operands{start, Operand{ConstantOf(TypeId::kBigInt, count), &interval},
                            Operand{ConstantOf(TypeId::kString, span.unit), &interval}};
  std::vector<Argument> arguments;
  arguments.reserve(operands.size());
  for (const Operand& operand : operands) arguments.push_back({operand.type(), operand.expression->constant()});
  const Operand sum{Call(FindBuiltin("DATEADD")->bind(arguments), operands, site), &site};
  return scope_.is_sparks() && moment.type().id() != TypeId::kNull ? Convert(sum, moment.type()) : sum;
}

ExpressionPtr ExpressionBinder::BindConnective(const Expr& expr) {
  std::vector<ExpressionPtr> conditions;
  conditions.reserve(expr.operands.size());
  for (const Expr& operand : expr.operands) conditions.push_back(BindCondition(operand));
  return MakeConnective(expr.kind == ExprKind::kOr, std::move(conditions));
}

/// Leaves the NOT of a negated predicate to the caller.
ExpressionPtr ExpressionBinder::BindPredicate(const Expr& expr) {
  const Expr& first = expr.operands[0];
  switch (expr.kind) {
    case ExprKind::kIsNull:
      return Call(BindIs(std::nullopt), std::array{Bind(first)}, expr);
    case ExprKind::kIsBoolean:
      return Call(BindIs(expr.text == "TRUE"), std::array{Operand{BindCondition(first), &first}}, expr);
    case ExprKind::kLike:
      return BindBuiltin(LikeFunction(), expr);
    case ExprKind::kIn:
      return Sharing(first, [&](const Operand& value) {
        return scope_.is_sparks() ? BindSparkIn(value, expr)
                                  : BindIn(value, BindAll(std::span(expr.operands).subspan(1)), expr);
      });
    case ExprKind::kBetween:
      return Sharing(first, [&](const Operand& value) {
        return MakeConnective(false, {Compare(">=", value, Bind(expr.operands[1]), expr),
                                      Compare("<=", value, Bind(expr.operands[2]), expr)});
      });
    default: {
      if (expr.text == "<=>") return BindNullSafeEquality(expr);
      const std::vector<Operand> sides = BindAll(expr.operands);
      return Compare(expr.text, sides[0], sides[1], expr);
    }
  }
}

/// Constants of one type are searched as a set. What is left is compared one by one.
ExpressionPtr ExpressionBinder::BindIn(const Operand& value, std::span<const Operand> items, const Expr& expr) {
  struct ConstantSet {
    BinaryTypes types;
    std::vector<ColumnPtr> constants;
  };
  std::vector<ConstantSet> sets;
  std::vector<ExpressionPtr> comparisons;
  for (const Operand& item : items) {
    const BinaryTypes types = RequireComparable("=", value, item, *item.source);
    const ColumnPtr constant = Convert(item, types.right).expression->constant();
    if (!constant || constant->IsNull(0) || item.type().IsJson()) {
      comparisons.push_back(Compare("=", value, item, expr));
      continue;
    }
    auto set = std::ranges::find_if(sets, [&](const ConstantSet& other) {
      return other.types.left == types.left && other.types.right == types.right;
    });
    if (set == sets.end()) set = sets.insert(set, {types});
    set->constants.push_back(constant);
  }
  std::vector<ExpressionPtr> tests;
  tests.reserve(sets.size() + comparisons.size());
  for (const auto& [types, constants] : sets) {
    tests.push_back(Call(BindMembership(types.left, constants), std::array{Convert(value, types.left)}, expr));
  }
  tests.insert(tests.end(), comparisons.begin(), comparisons.end());
  return MakeConnective(true, std::move(tests));
}

/// `value` is what a simple CASE compares with each WHEN.
ExpressionPtr ExpressionBinder::BindCase(const Operand* value, const Expr& expr) {
  std::vector<ExpressionPtr> conditions;
  std::vector<Operand> results;
  std::span<const Expr> rest = std::span(expr.operands).subspan(value != nullptr ? 1 : 0);
  for (; rest.size() >= 2; rest = rest.subspan(2)) {
    conditions.push_back(value != nullptr ? Compare("=", *value, Bind(rest[0]), rest[0]) : BindCondition(rest[0]));
    results.push_back(Bind(rest[1]));
  }
  conditions.emplace_back();
  results.push_back(rest.empty() ? Operand{NullOf(TypeId::kNull), &expr} : Bind(rest[0]));
  std::vector<Branch> branches;
  for (ExpressionPtr& result : Unify(results, expr)) {
    branches.push_back({conditions[branches.size()], std::move(result)});
  }
  return MakeCase(std::move(branches));
}

ExpressionPtr ExpressionBinder::BindNullIf(const Expr& expr) {
  return Sharing(expr.operands[0], [&](const Operand& value) {
    return MakeCase(
        {{Compare("=", value, Bind(expr.operands[1]), expr), NullOf(value.type())}, {nullptr, value.expression}});
  });
}

ExpressionPtr ExpressionBinder::BindIf(const Expr& expr) {
  if (expr.operands.size() % 2 == 0) {
    throw QueryError(expr.offset, fmt::format("{} needs a last value, for when no condition is true", expr.text));
  }
  return BindCase(nullptr, expr);
}

/// On exact numbers MOD is the operator %.
ExpressionPtr ExpressionBinder::BindMod(const BuiltinFunction& function, const Expr& expr) {
  std::vector<Operand> sides = BindAll(expr.operands);
  if (scope_.is_sparks())
    return ComputeAsSpark({.text = "%", .offset = expr.offset}, sides[0], sides[1], expr).expression;
  const std::optional<BinaryTypes> types = ArithmeticTypes('%', TypeOf(sides[0]), TypeOf(sides[1]));
  if (!types || types->result.IsFloating()) return ConvertAndCall(function, std::move(sides), expr);
  return Call(BindArithmetic('%', types->left, types->right, types->result),
              std::array{Convert(sides[0], types->left), Convert(sides[1], types->right)}, expr);
}

ExpressionPtr ExpressionBinder::Negate(ExpressionPtr condition, const Expr& site) {
  return Call(BindNot(), std::array{Operand{std::move(condition), &site}}, site);
}

ExpressionPtr ExpressionBinder::Compare(std::string_view symbol, const Operand& left, const Operand& right,
                                        const Expr& site) {
  if (left.type().IsJson() && right.type().IsJson()) {
    return Compare(symbol, {Call(BindJsonOrder(), std::array{left, right}, site), &site},
                   {ConstantOf(TypeId::kInt, int64_t{0}), &site}, site);
  }
  const BinaryTypes types = RequireComparable(symbol, left, right, site);
  return Call(BindComparison(symbol, types.left, types.right),
              std::array{Convert(left, types.left), Convert(right, types.right)}, site);
}

BinaryTypes ExpressionBinder::RequireComparable(std::string_view symbol, const Operand& left, const Operand& right,
                                                const Expr& site) const {
  const std::optional<BinaryTypes> types = scope_.is_sparks() ? SparkComparisonTypes(symbol, left.type(), right.type())
                                                              : ComparisonTypes(TypeOf(left), TypeOf(right));
  if (types) return *types;
  throw QueryError(site.offset, fmt::format("{} ({}) cannot be compared with {} ({})", Describe(*left.source),
                                            left.type().ToString(), Describe(*right.source), right.type().ToString()));
}

std::vector<ExpressionPtr> ExpressionBinder::Unify(std::span<const Operand> values, const Expr& site) {
  std::vector<OperandType> types;
  for (const Operand& value : values) types.push_back(TypeOf(value));
  const std::optional<Type> common = (scope_.is_sparks() ? SparkCommonType : CommonType)(types);
  if (!common) {
    std::string names;
    for (const Operand& value : values) {
      if (value.type().id() != TypeId::kNull) names += (names.empty() ? "" : ", ") + value.type().ToString();
    }
    throw QueryError(site.offset,
                     fmt::format("the values of {} have no common type: {}; CAST them to one", Describe(site), names));
  }
  std::vector<ExpressionPtr> converted;
  for (const Operand& value : values) converted.push_back(Convert(value, *common).expression);
  return converted;
}

ExpressionPtr ExpressionBinder::Sharing(const Expr& expr, const std::function<ExpressionPtr(const Operand&)>& build) {
  const Operand value = Bind(expr);
  if (value.expression->constant()) return build(value);
  const Slot slot = scope_.NewSlot();
  return MakeSequence(slot, {value.expression, build({MakeSlotReader(slot, value.type()), &expr})});
}

}  // namespace etl::sql

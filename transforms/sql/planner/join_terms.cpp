#include "transforms/sql/planner/join_terms.h"

#include <algorithm>
#include <utility>

#include "engine/data/event_time.h"
#include "transforms/sql/binder/type_rules.h"
#include "transforms/sql/parser/interval.h"

namespace etl::sql::planner {
namespace {

/// A column plus some milliseconds.
struct ShiftedTime {
  std::string column;
  int64_t millis = 0;
};

std::optional<ShiftedTime> AsShiftedTime(const Expr& expr) {
  if (const std::string* column = AsColumn(expr)) return ShiftedTime{*column};
  const Expr& sum = Unparenthesized(expr);
  std::optional<ShiftedTime> time = sum.kind == ExprKind::kArithmetic ? AsShiftedTime(sum.operands[0]) : std::nullopt;
  for (size_t i = 0; time && i < sum.names.size(); ++i) {
    const Expr& term = Unparenthesized(sum.operands[i + 1]);
    const std::optional<int64_t> millis = term.kind == ExprKind::kInterval ? IntervalOf(term).millis : AsInteger(term);
    const std::string& symbol = sum.names[i].text;
    if (!millis || *millis > kLargestMillis || *millis < -kLargestMillis || (symbol != "+" && symbol != "-"))
      return std::nullopt;
    time->millis += symbol == "+" ? *millis : -*millis;
    if (time->millis > kLargestMillis / 2 || time->millis < -kLargestMillis / 2) return std::nullopt;
  }
  return time;
}

/// Returns whether equal keys say all that the equality does.
bool AddKey(std::array<Expr, 2> sides, const Columns& columns, JoinTerms& terms) {
  const std::array written{columns.TypeOf(sides[0]), columns.TypeOf(sides[1])};
  if (written[0].IsJson() && written[1].IsJson()) return false;  // 1 equals 1.0 there.
  const std::optional<BinaryTypes> compared = columns.EqualityTypes(written[0], written[1]);
  if (!compared) return false;
  const std::array types{compared->left, compared->right};
  const bool floating = types[0].IsFloating() || types[1].IsFloating();
  const auto has = [&](TypeId id) { return types[0].id() == id || types[1].id() == id; };
  if (has(TypeId::kFloat) && has(TypeId::kDecimal)) return false;  // The float counts as its shortest spelling.
  const std::optional<Type> common = floating && types[0] != types[1]
                                         ? Type(TypeId::kDouble)
                                         : CommonType(std::array{OperandType{types[0]}, OperandType{types[1]}});
  if (!common) return false;
  for (size_t side = 0; side < 2; ++side) {
    Expr& key = sides[side];
    if (written[side] != types[side]) key = CastTo(std::move(key), types[side]);
    // A decimal that the common type cannot hold equals nothing on the other side.
    if (types[side] != *common) key = CastTo(std::move(key), *common, "TRY_CAST");
    terms.keys[side].push_back(std::move(key));
  }
  return !floating;
}

}  // namespace

std::optional<std::array<Expr, 2>> AsEquality(const Expr& condition, const ColumnSet& left, const Columns& columns) {
  const Expr& test = Unparenthesized(condition);
  if (test.kind != ExprKind::kComparison || test.text != "=" || FindVaryingCall(test, columns.functions()))
    return std::nullopt;
  for (size_t side = 0; side < 2; ++side) {
    const Expr& own = test.operands[side];
    const Expr& other = test.operands[1 - side];
    if (ReadsAny(own, left) && ReadsOnly(own, left) && !ReadsAny(other, left) && !ReadsOnly(other, {}))
      return std::array{own, other};
  }
  return std::nullopt;
}

JoinTerms SplitConditions(std::span<const Expr> conditions, const ColumnSet& left, const Columns& columns) {
  JoinTerms terms;
  for (const Expr& condition : conditions) {
    std::optional<std::array<Expr, 2>> sides = AsEquality(condition, left, columns);
    if (!sides || !AddKey(*std::move(sides), columns, terms)) terms.rest.push_back(condition);
  }
  return terms;
}

std::optional<JoinInterval> IntervalBetween(std::span<const Expr> conditions, const std::string& left,
                                            const std::string& right) {
  JoinInterval interval{INT64_MIN, INT64_MAX};
  const auto at_most = [&](const Expr& lower, const Expr& upper) {
    const std::optional<ShiftedTime> low = AsShiftedTime(lower);
    const std::optional<ShiftedTime> high = AsShiftedTime(upper);
    if (!low || !high) return;
    if (low->column == left && high->column == right)
      interval.lowest_ms = std::max(interval.lowest_ms, low->millis - high->millis);
    if (low->column == right && high->column == left)
      interval.highest_ms = std::min(interval.highest_ms, high->millis - low->millis);
  };
  for (const Expr& condition : conditions) {
    const Expr& test = Unparenthesized(condition);
    if (test.kind == ExprKind::kBetween && !test.negated) {
      at_most(test.operands[1], test.operands[0]);
      at_most(test.operands[0], test.operands[2]);
    } else if (test.kind == ExprKind::kComparison) {
      if (test.text == "=" || test.text == "<" || test.text == "<=") at_most(test.operands[0], test.operands[1]);
      if (test.text == "=" || test.text == ">" || test.text == ">=") at_most(test.operands[1], test.operands[0]);
    }
  }
  if (interval.lowest_ms == INT64_MIN || interval.highest_ms == INT64_MAX) return std::nullopt;
  interval.highest_ms = std::max(interval.lowest_ms, interval.highest_ms);  // The condition then matches nothing.
  return interval;
}

}  // namespace etl::sql::planner

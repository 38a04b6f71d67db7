#include "transforms/sql/planner/relation.h"

#include <algorithm>
#include <utility>

#include "transforms/sql/parser/printer.h"

namespace etl::sql::planner {
namespace {

/// Narrows the ranks that are kept by `rn <= 3` or the like. Returns whether that says all that the condition does.
bool BoundRank(RankStep& rank, const Expr& condition) {
  const Expr& test = Unparenthesized(condition);
  const auto is_rank = [&](const Expr& side) { return AsColumn(side) != nullptr && *AsColumn(side) == rank.column; };
  std::optional<int64_t> last;
  bool exact = false;
  if (test.kind == ExprKind::kBetween && !test.negated && is_rank(test.operands[0])) {
    last = AsInteger(test.operands[2]);
    exact = AsInteger(test.operands[1]) == 1;
  } else if (test.kind == ExprKind::kComparison) {
    const bool flipped = is_rank(test.operands[1]);
    if (!flipped && !is_rank(test.operands[0])) return false;
    const bool strict = test.text == (flipped ? ">" : "<");
    if (!strict && test.text != "=" && test.text != (flipped ? ">=" : "<=")) return false;
    last = AsInteger(test.operands[flipped ? 0 : 1]);
    if (last && strict && *last > 0) --*last;
    exact = test.text != "=" || last == 1;
  }
  if (!last) return false;
  rank.last = std::min(rank.last.value_or(INT64_MAX), std::max<int64_t>(*last, 1));
  return exact && *last >= 1;
}

void PlaceFilter(RelationPtr& relation, Expr condition, bool sinks);

/// Moves a condition of ON into the side that it alone reads, unless that side's rows come out even without a match.
void PlaceJoinCondition(Relation& relation, JoinStep& join, Expr condition, bool sinks) {
  const bool drops_left = join.kind == JoinKind::kInner || join.kind == JoinKind::kRight;
  const bool drops_right = join.kind != JoinKind::kRight && join.kind != JoinKind::kFull && !join.looks_up;
  if (sinks && drops_left && ReadsOnly(condition, relation.inputs[0]->columns)) {
    PlaceFilter(relation.inputs[0], std::move(condition), true);
  } else if (sinks && drops_right && ReadsOnly(condition, relation.inputs[1]->columns)) {
    PlaceFilter(relation.inputs[1], std::move(condition), true);
  } else {
    join.conditions.push_back(std::move(condition));
  }
}

/// Returns whether a join or a rank, at or below the relation, has taken the condition.
bool SinkFilter(Relation& relation, const Expr& condition) {
  if (std::holds_alternative<FilterStep>(relation.step) || std::holds_alternative<ComputeStep>(relation.step)) {
    return ReadsOnly(condition, relation.inputs[0]->columns) && SinkFilter(*relation.inputs[0], condition);
  }
  if (auto* rank = std::get_if<RankStep>(&relation.step)) return !rank->column.empty() && BoundRank(*rank, condition);
  auto* join = std::get_if<JoinStep>(&relation.step);
  if (join == nullptr) return false;
  if (join->kind == JoinKind::kInner) {
    PlaceJoinCondition(relation, *join, condition, true);
    return true;
  }
  RelationPtr& unpadded = relation.inputs[join->kind == JoinKind::kRight ? 1 : 0];
  if (join->kind == JoinKind::kFull || !ReadsOnly(condition, unpadded->columns)) return false;
  PlaceFilter(unpadded, condition, true);
  return true;
}

void PlaceFilter(RelationPtr& relation, Expr condition, bool sinks) {
  if (sinks && SinkFilter(*relation, condition)) return;
  if (!std::holds_alternative<FilterStep>(relation->step)) Extend(relation, FilterStep{}, condition.offset);
  std::get<FilterStep>(relation->step).conditions.push_back(std::move(condition));
}

/// The window whose bounds are among the keys, if only steps lie between that would do the same below it.
RelationPtr* FindMovableWindow(RelationPtr& top, const AggregateStep& aggregate) {
  ColumnSet read;
  for (const Aggregation& call : aggregate.calls) {
    read.insert(call.arguments.begin(), call.arguments.end());
    if (call.filter) read.insert(*call.filter);
  }
  bool filtered = false;
  RelationPtr* below = &top;
  for (;; below = &(*below)->inputs.front()) {
    if (const auto* filter = std::get_if<FilterStep>(&(*below)->step)) {
      filtered = true;
      for (const Expr& condition : filter->conditions) AddColumnsOf(condition, read);
    } else if (const auto* compute = std::get_if<ComputeStep>(&(*below)->step)) {
      for (const NamedExpr& column : compute->columns) AddColumnsOf(column.expr, read);
    } else {
      break;
    }
  }
  const auto* window = std::get_if<WindowStep>(&(*below)->step);
  if (window == nullptr) return nullptr;
  ColumnSet keys(aggregate.keys.begin(), aggregate.keys.end());
  if (!keys.contains(window->bounds.start) || !keys.contains(window->bounds.end)) return nullptr;
  for (const std::string& bound : window->bounds.All()) {
    if (read.contains(bound)) return nullptr;
    keys.erase(bound);
  }
  // A row that is filtered out may have held a session together.
  const bool same_sessions = !filtered && keys == ColumnSet(window->partition.begin(), window->partition.end());
  return window->spec.kind != WindowSpec::Kind::kSession || same_sessions ? below : nullptr;
}

}  // namespace

void Extend(RelationPtr& relation, Relation::Step step, size_t offset, const ColumnSet& added) {
  auto top =
      std::make_unique<Relation>(Relation{.step = std::move(step), .offset = offset, .columns = relation->columns});
  top->columns.insert(added.begin(), added.end());
  top->inputs.push_back(std::move(relation));
  relation = std::move(top);
}

void AddFilter(RelationPtr& relation, Expr condition, const Columns& columns) {
  columns.CheckCondition(condition);
  const bool sinks = FindVaryingCall(condition, columns.functions()) == nullptr;
  PlaceFilter(relation, std::move(condition), sinks);
}

std::string Materialize(RelationPtr& relation, const Expr& expr, Columns& columns, const std::string& name) {
  if (const std::string* column = AsColumn(expr)) return *column;
  const auto* top = std::get_if<ComputeStep>(&relation->step);
  if (top != nullptr && FindVaryingCall(expr, columns.functions()) == nullptr) {
    const auto same =
        std::ranges::find_if(top->columns, [&](const NamedExpr& other) { return SameExpr(other.expr, expr); });
    if (same != top->columns.end()) return same->name;
  }
  std::string column = columns.Add(name.empty() ? DescribeWhole(expr) : name, columns.TypeOf(expr));
  if (top == nullptr || !ReadsOnly(expr, relation->inputs[0]->columns)) Extend(relation, ComputeStep{}, expr.offset);
  std::get<ComputeStep>(relation->step).columns.push_back({column, expr});
  relation->columns.insert(column);
  return column;
}

void AddJoin(RelationPtr& left, RelationPtr right, JoinStep join, size_t offset, const Columns& columns) {
  std::vector<Expr> conditions = std::exchange(join.conditions, {});
  const ColumnSet added = join.kind == JoinKind::kMark ? ColumnSet{join.mark} : right->columns;
  Extend(left, std::move(join), offset, added);
  left->inputs.push_back(std::move(right));
  for (Expr& condition : conditions) {
    columns.CheckCondition(condition);
    const bool sinks = FindVaryingCall(condition, columns.functions()) == nullptr;
    PlaceJoinCondition(*left, std::get<JoinStep>(left->step), std::move(condition), sinks);
  }
}

void AddAggregate(RelationPtr& relation, AggregateStep aggregate, size_t offset) {
  ColumnSet output;
  std::erase_if(aggregate.keys, [&](const std::string& key) { return !output.insert(key).second; });
  for (const Aggregation& call : aggregate.calls) output.insert(call.call.column);
  if (RelationPtr* window = FindMovableWindow(relation, aggregate)) {
    aggregate.window = std::get<WindowStep>((*window)->step);
    RelationPtr input = std::move((*window)->inputs[0]);
    *window = std::move(input);
    std::erase_if(aggregate.keys,
                  [bounds = aggregate.window->bounds.All()](const std::string& key) { return bounds.contains(key); });
  }
  Extend(relation, std::move(aggregate), offset);
  relation->columns = std::move(output);
}

}  // namespace etl::sql::planner

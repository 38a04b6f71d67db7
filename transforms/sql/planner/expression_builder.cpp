#include <absl/cleanup/cleanup.h>
#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "transforms/sql/binder/fields.h"
#include "transforms/sql/parser/printer.h"
#include "transforms/sql/planner/builder.h"
#include "transforms/sql/query_error.h"

namespace etl::sql::planner {

Expr Builder::Resolve(Block& block, const Expr& expr, Clause clause) {
  Expr resolved = ResolveNode(block, expr, clause);
  // So that an unknown aggregate is named as the mistake, and not its ungrouped argument.
  if (block.grouping) columns_.TypeOf(resolved);
  return Regroup(block, std::move(resolved));
}

std::string Builder::ResolveToColumn(Block& block, const Expr& expr, Clause clause, const std::string& name) {
  const Expr resolved = Resolve(block, expr, clause);
  return Materialize(block.relation, resolved, columns_, name);
}

Expr Builder::ResolveCondition(Block& block, const Expr& condition, Clause clause) {
  const Expr& bare = Unparenthesized(condition);
  if (bare.kind == ExprKind::kInQuery && !bare.negated) return ResolveIn(block, bare, clause, /*null_is_false=*/true);
  return Resolve(block, condition, clause);
}

Expr Builder::ResolveNode(Block& block, const Expr& expr, Clause clause) {
  const Descent descent(*this, expr.offset);
  if (IsAggregateCall(expr, columns_.functions())) {
    if (block.grouping && block.grouping->aggregates.contains(&expr)) return block.grouping->aggregates.at(&expr);
    throw QueryError(expr.offset,
                     fmt::format("the aggregate {} cannot stand here; {}", Describe(expr),
                                 clause == Clause::kWhere ? "filter groups with HAVING" : "compute it in a subquery"));
  }
  const bool joins =
      expr.kind == ExprKind::kSubquery || expr.kind == ExprKind::kExists || expr.kind == ExprKind::kInQuery;
  if (joins && clause == Clause::kOn)
    throw QueryError(expr.offset, "a subquery cannot stand in ON; move it to WHERE, or into one side");
  if (std::optional<Expr> bounds = ResolveSparkBounds(block, expr)) return *std::move(bounds);
  switch (expr.kind) {
    case ExprKind::kColumn:
      if (std::optional<Expr> item = ResolveAlias(block, expr, clause)) return *std::move(item);
      return ResolveColumn(block, expr, clause);
    case ExprKind::kStar:
      throw QueryError(expr.offset, "only COUNT takes *; name a column");
    case ExprKind::kDistinct:
      throw QueryError(expr.offset, "only an aggregate takes DISTINCT");
    case ExprKind::kOver:
      if (clause == Clause::kSelect) return ResolveRowNumber(block, expr);
      throw QueryError(expr.offset,
                       "ROW_NUMBER() cannot stand here; select it in a subquery, and name its column outside");
    case ExprKind::kSubquery:
      return ResolveScalar(block, expr);
    case ExprKind::kExists:
      return ResolveExists(block, expr);
    case ExprKind::kInQuery:
      return ResolveIn(block, expr, clause, /*null_is_false=*/false);
    case ExprKind::kCall:
      if (std::optional<Expr> bound = ResolveWindowBound(block, expr)) return *std::move(bound);
      break;
    default:
      break;
  }
  Expr resolved{expr.kind, expr.offset, expr.text, expr.negated, expr.bare, expr.names};
  resolved.dialect = expr.dialect;
  for (const Expr& operand : expr.operands) resolved.operands.push_back(ResolveNode(block, operand, clause));
  return resolved;
}

Expr Builder::ResolveColumn(const Block& block, const Expr& expr, Clause clause) const {
  std::span<const Name> path = expr.names;
  const VisibleColumn* column = FindVisible(block.names, path, columns_);
  // A column without members does not hide a table of the query around this one.
  const bool may_be_outer = column == nullptr || (path.size() > 1 && path.size() == expr.names.size() &&
                                                  !columns_.HasMembers(column->column));
  const VisibleColumn* outer =
      may_be_outer && block.outer != nullptr ? FindVisible(*block.outer, path, columns_) : nullptr;
  if (outer != nullptr && clause != Clause::kWhere) {
    throw QueryError(expr.offset, fmt::format("{} belongs to the query around this one, which only its WHERE can name",
                                              Describe(expr)));
  }
  if (outer != nullptr) column = outer;
  if (column == nullptr) {
    std::optional<Expr> missing = AsMissingColumn(block.names, path);
    if (!missing && block.outer != nullptr && path.size() > 1 && HasTable(*block.outer, path[0]))
      missing = AsMissingColumn(*block.outer, path);
    if (!missing) FailUnknownColumn(block.names, path);
    return *std::move(missing);
  }
  Expr resolved = ColumnRef(column->column, expr.offset, Describe(expr));
  resolved.names.insert(resolved.names.end(), path.begin() + 1, path.end());
  return resolved;
}

/// In Spark an item wins over a column. Elsewhere it only must not pass for a column that an open table lacks.
std::optional<Expr> Builder::ResolveAlias(Block& block, const Expr& column, Clause clause) {
  std::span<const Name> path = column.names;
  const auto item = std::ranges::find_if(block.items, [&](const SelectItem& other) {
    return path.size() == 1 && other.alias && Means(path[0], other.alias->text);
  });
  if (item == block.items.end()) return std::nullopt;
  if (!columns_.is_sparks() && (!columns_.blank().reads_open || FindVisible(block.names, path, columns_) != nullptr))
    return std::nullopt;
  const absl::Cleanup restore = [&block, items = std::exchange(block.items, {})] { block.items = items; };
  return ResolveNode(block, item->expr, clause);
}

Expr Builder::ResolveRowNumber(Block& block, const Expr& over) {
  CountStep(over.offset);
  if (!over.operands[0].operands.empty()) throw QueryError(over.offset, "ROW_NUMBER takes no arguments");
  RankStep rank{.partition = block.outer_keys, .column = columns_.Add("row_number", TypeId::kBigInt)};
  for (const Expr& key : std::span(over.operands).subspan(1)) {
    if (key.kind == ExprKind::kSortKey) {
      rank.order.push_back({ResolveToColumn(block, key.operands[0], Clause::kHaving), OrderOf(key)});
    } else {
      rank.partition.push_back(ResolveToColumn(block, key, Clause::kHaving));
    }
  }
  const std::string column = rank.column;
  Extend(block.relation, std::move(rank), over.offset, {column});
  return ColumnRef(column, over.offset, "ROW_NUMBER()");
}

}  // namespace etl::sql::planner

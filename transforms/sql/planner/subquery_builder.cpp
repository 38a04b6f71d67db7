// A subquery in an expression becomes a join, and the expression reads the column that the join adds.

#include <fmt/core.h>

#include <utility>

#include "transforms/sql/binder/type_rules.h"
#include "transforms/sql/parser/printer.h"
#include "transforms/sql/planner/builder.h"
#include "transforms/sql/query_error.h"

namespace etl::sql::planner {
namespace {

Expr Equal(Expr left, Expr right) { return Combine(ExprKind::kComparison, {std::move(left), std::move(right)}, "="); }
Expr IsNull(Expr value) { return Combine(ExprKind::kIsNull, {std::move(value)}); }
Expr ValueOf(const OutputColumn& output) { return ColumnRef(output.column, output.offset, output.name); }

/// The key as it is compared with the other value. Else '1' and '01' would be two groups, which both join the number 1.
Expr AsCompared(const Expr& key, const Expr& other, const Columns& columns) {
  const Type type = columns.TypeOf(key);
  const Type other_type = columns.TypeOf(other);
  if (type.IsJson() && other_type.IsJson()) {
    throw QueryError(key.offset, "json cannot tie this subquery to the query around it; CAST both sides to one type");
  }
  const std::optional<BinaryTypes> compared = columns.EqualityTypes(type, other_type);
  return compared && compared->left != type ? CastTo(key, compared->left) : key;
}

}  // namespace

/// Makes a column of the subquery's side of each condition, to group and rank by.
void Builder::LinkByKeys(Block& block, Link& link) {
  for (Expr& condition : link.conditions) {
    condition = Expr(Unparenthesized(condition));
    const ColumnSet& own = block.relation->columns;
    if (!ReadsAny(condition, own)) continue;
    const bool is_equality = condition.kind == ExprKind::kComparison && condition.text == "=";
    const size_t side = is_equality && ReadsAny(condition.operands[1], own) ? 1 : 0;
    if (!is_equality || !ReadsOnly(condition.operands[side], own) || ReadsAny(condition.operands[1 - side], own)) {
      throw QueryError(condition.offset,
                       "a subquery that gives one value, groups or has a LIMIT can be tied to the query around it "
                       "only by =, with the columns of each on one side; write a join instead");
    }
    Expr& key = condition.operands[side];
    link.keys.push_back(Materialize(block.relation, AsCompared(key, condition.operands[1 - side], columns_), columns_));
    key = ColumnRef(link.keys.back(), key.offset, Describe(key));
  }
  block.outer_keys = link.keys;
}

void Builder::ResolveLoneRow(Block& block, const QueryBlock& syntax, const Query* query, Link& link) {
  const size_t offset = syntax.items[0].expr.offset;
  const Relation* const groups = block.relation.get();
  for (const SelectItem& item : syntax.items) {
    if (item.star) throw QueryError(item.expr.offset, "* cannot stand beside an aggregate; name the columns");
    link.lone_row.push_back(Resolve(block, item.expr, Clause::kHaving));
  }
  const bool is_cut_off = query != nullptr && (query->skipped > 0 || query->limit == 0);
  link.lone_row.push_back(syntax.having && !is_cut_off ? IsTrue(Resolve(block, *syntax.having, Clause::kHaving))
                                                       : Truth(!is_cut_off, offset));
  // What is joined to the groups would be missing where there is none.
  if (block.relation.get() == groups) return;
  throw QueryError(block.relation->offset,
                   "a subquery cannot stand beside the aggregates of a subquery without GROUP BY; move it out into "
                   "the query around them");
}

Rows Builder::BuildSubquery(const Block& block, const Expr& subquery, Link& link, bool of_one_column) {
  link.outer = &block.names;
  Rows rows = BuildQuery(*subquery.query, &link, false);
  if (of_one_column && rows.outputs.size() != 1) {
    throw QueryError(subquery.offset,
                     fmt::format("this subquery must select one column, and not {}", rows.outputs.size()));
  }
  return rows;
}

void Builder::JoinSubquery(Block& block, RelationPtr subquery, JoinStep join, size_t offset) {
  ColumnSet both = block.relation->columns;
  both.insert(subquery->columns.begin(), subquery->columns.end());
  for (Expr& condition : join.conditions) {
    condition = Regroup(block, std::move(condition));
    columns_.CheckCondition(condition);  // While the block is still whole, since other mistakes are looked for too.
    if (ReadsOnly(condition, both)) continue;
    throw QueryError(condition.offset, "a subquery can be compared only with the columns of the query right around it");
  }
  AddJoin(block.relation, std::move(subquery), std::move(join), offset, columns_);
}

Expr Builder::Mark(Block& block, RelationPtr subquery, std::vector<Expr> conditions, const Expr& source) {
  const std::string mark = columns_.Add("matched", TypeId::kBoolean);
  JoinSubquery(block, std::move(subquery), {.kind = JoinKind::kMark, .conditions = std::move(conditions), .mark = mark},
               source.offset);
  return ColumnRef(mark, source.offset, Describe(source));
}

Expr Builder::ResolveScalar(Block& block, const Expr& subquery) {
  Link link{.needs_keys = true};
  Rows rows = BuildSubquery(block, subquery, link, true);
  Expr value{.kind = ExprKind::kSubquery, .offset = subquery.offset, .text = subquery.text};
  if (!link.lone_row.empty()) {
    value.operands.push_back(Combine(ExprKind::kCase, {link.lone_row.back(), link.lone_row.front()}));
  } else if (subquery.query->limit == 1) {
    value = ValueOf(rows.outputs[0]);
  } else {
    // The count is checked after the join, so that only a row that asks for several fails.
    AggregateStep step{.keys = link.keys};
    step.calls.push_back(
        {.call = {.function = "FIRST_VALUE", .text = Describe(subquery)}, .arguments = {rows.outputs[0].column}});
    step.calls.push_back({.call = {.function = "COUNT", .text = "COUNT(*)"}});
    for (Aggregation& call : step.calls) {
      NameResult(call, call.call.text, subquery.offset);
      value.operands.push_back(ColumnRef(call.call.column, subquery.offset, call.call.text));
    }
    AddAggregate(rows.relation, std::move(step), subquery.offset);
  }
  JoinSubquery(block, std::move(rows.relation), {.kind = JoinKind::kLeft, .conditions = link.conditions},
               subquery.offset);
  return value;
}

Expr Builder::ResolveExists(Block& block, const Expr& exists) {
  Link link;
  Rows rows = BuildSubquery(block, exists.operands[0], link, false);
  if (link.lone_row.empty()) return Mark(block, std::move(rows.relation), link.conditions, exists);
  if (link.lone_row.back().kind == ExprKind::kBoolean) return link.lone_row.back();
  JoinSubquery(block, std::move(rows.relation), {.kind = JoinKind::kLeft, .conditions = link.conditions},
               exists.offset);
  return link.lone_row.back();
}

Expr Builder::ResolveIn(Block& block, const Expr& in, Clause clause, bool null_is_false) {
  const Expr value = Resolve(block, in.operands[0], clause);
  Link link;
  Rows rows = BuildSubquery(block, in.operands[1], link, true);
  Expr result;
  if (!link.lone_row.empty()) {
    JoinSubquery(block, std::move(rows.relation), {.kind = JoinKind::kLeft, .conditions = link.conditions}, in.offset);
    result = AllOf({link.lone_row.back(), Equal(value, link.lone_row.front())});
  } else {
    link.conditions.push_back(Equal(value, ValueOf(rows.outputs[0])));
    result = Mark(block, std::move(rows.relation), link.conditions, in);
    if (null_is_false) return result;
    const Expr null{.kind = ExprKind::kNull, .offset = in.offset};
    result = Combine(ExprKind::kCase,
                     {result, Truth(true, in.offset), MarkUnknown(block, in, value), null, Truth(false, in.offset)});
  }
  return in.negated ? Combine(ExprKind::kNot, {Combine(ExprKind::kParentheses, {std::move(result)})}) : result;
}

/// Whether a comparison with some row of the subquery is null. Only whether it has a row, and whether it has a null,
/// reaches the join, so that a row is not tried against all of them.
Expr Builder::MarkUnknown(Block& block, const Expr& in, const Expr& value) {
  Link link;
  Rows rows = BuildSubquery(block, in.operands[1], link, true);
  const std::string is_null = Materialize(rows.relation, IsNull(ValueOf(rows.outputs[0])), columns_);
  link.conditions.push_back(Combine(ExprKind::kOr, {IsNull(value), ColumnRef(is_null, in.offset)}));
  ColumnSet read;
  for (const Expr& condition : link.conditions) AddColumnsOf(condition, read);
  AggregateStep distinct;
  for (const std::string& column : read) {
    if (rows.relation->columns.contains(column)) distinct.keys.push_back(column);
  }
  AddAggregate(rows.relation, std::move(distinct), in.offset);
  return Mark(block, std::move(rows.relation), link.conditions, in);
}

}  // namespace etl::sql::planner

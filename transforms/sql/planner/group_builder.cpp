#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "engine/data/text.h"
#include "transforms/sql/binder/fields.h"
#include "transforms/sql/parser/printer.h"
#include "transforms/sql/planner/builder.h"
#include "transforms/sql/planner/spark_aggregates.h"
#include "transforms/sql/query_error.h"

namespace etl::sql::planner {
namespace {

void CollectAggregates(const Expr& expr, const FunctionCatalog& functions, std::vector<const Expr*>& found) {
  if (IsAggregateCall(expr, functions)) return found.push_back(&expr);
  for (const Expr& operand : expr.operands) CollectAggregates(operand, functions, found);
}

bool IsWindowCall(const Expr& expr, const FunctionCatalog& functions) {
  if (expr.kind != ExprKind::kCall || functions.Find(expr.text) != nullptr) return false;
  const std::string name = AsciiUpper(expr.text);
  return name == "TUMBLE" || name == "HOP" || name == "SESSION" ||
         (name == "WINDOW" && expr.dialect == Dialect::kSpark);
}

bool SameAggregation(const Aggregation& a, const Aggregation& b) {
  return a.call.function == b.call.function && a.call.distinct == b.call.distinct &&
         a.call.separator == b.call.separator && a.arguments == b.arguments && a.filter == b.filter;
}

/// `a + b + 1` is one node, whose first operands may be the key `a + b`.
bool ReplaceLeadingRun(Expr& run, const NamedExpr& key) {
  const Expr& lead = Unparenthesized(key.expr);
  if (run.kind != lead.kind || run.operands.size() <= lead.operands.size()) return false;
  if (run.kind != ExprKind::kArithmetic && run.kind != ExprKind::kConcat) return false;
  Expr head = run;
  head.operands.resize(lead.operands.size());
  head.names.resize(lead.names.size());
  if (!SameExpr(head, lead)) return false;
  run.names.erase(run.names.begin(), run.names.begin() + std::ssize(head.names));
  run.operands.erase(run.operands.begin() + 1, run.operands.begin() + std::ssize(head.operands));
  run.operands[0] = ColumnRef(key.name, head.offset, Describe(head));
  return true;
}

}  // namespace

std::vector<const Expr*> Builder::AggregatesOf(const QueryBlock& syntax, const Query* query) const {
  std::vector<const Expr*> found;
  for (const SelectItem& item : syntax.items) CollectAggregates(item.expr, columns_.functions(), found);
  if (syntax.having) CollectAggregates(*syntax.having, columns_.functions(), found);
  if (query == nullptr) return found;
  for (const Expr& key : query->order_by) CollectAggregates(key, columns_.functions(), found);
  return found;
}

void Builder::AddGrouping(Block& block, const QueryBlock& syntax, std::span<const Expr* const> aggregates) {
  Grouping grouping;
  AggregateStep step{.keys = block.outer_keys};
  for (const Expr& given : syntax.group_by) {
    const Expr& written = GroupKeyOf(block, syntax, given);
    if (IsWindowCall(written, columns_.functions())) {
      if (grouping.window_call) throw QueryError(written.offset, "GROUP BY takes only one window");
      if (EqualsIgnoringCase(written.text, "WINDOW")) {
        grouping.spark_window = &written;
        grouping.window_call = ResolveSparkWindow(block, written);
        continue;
      }
      Expr& call = grouping.window_call.emplace(written);
      for (Expr& argument : call.operands) argument = Resolve(block, argument, Clause::kArgument);
      continue;
    }
    Expr key = Resolve(block, written, Clause::kArgument);
    step.keys.push_back(Materialize(block.relation, key, columns_));
    if (AsColumn(key) == nullptr) grouping.keys.push_back({step.keys.back(), std::move(key)});
  }
  if (const std::optional<Expr>& call = grouping.window_call) {
    grouping.bounds = AddWindow(block, {.text = call->text, .offset = call->offset}, call->operands, step.keys);
    step.keys.insert(step.keys.end(), {grouping.bounds.start, grouping.bounds.end, grouping.bounds.time});
  }
  for (const Expr* written : aggregates) {
    Aggregation call = BuildAggregation(block, *written);
    auto known =
        std::ranges::find_if(step.calls, [&](const Aggregation& other) { return SameAggregation(other, call); });
    if (known == step.calls.end()) {
      NameResult(call, call.call.text, written->offset);
      known = step.calls.insert(known, std::move(call));
    }
    Expr result = ColumnRef(known->call.column, written->offset, Describe(*written));
    if (columns_.is_sparks()) result = AsSparkResult(*known, std::move(result), columns_);
    // The join of a subquery finds no group where there are no rows to count.
    if (block.outer != nullptr && syntax.group_by.empty() && known->call.function == "COUNT") {
      result = Coalesce(std::move(result), {.kind = ExprKind::kNumber, .offset = written->offset, .text = "0"});
    }
    grouping.aggregates.emplace(written, std::move(result));
  }
  grouping.ungrouped = block.relation->columns;
  for (const std::string& key : step.keys) grouping.ungrouped.erase(key);
  const size_t offset = aggregates.empty() ? syntax.items[0].expr.offset : aggregates[0]->offset;
  if (step.keys.empty() && step.calls.empty())
    throw QueryError(offset, "HAVING needs GROUP BY or an aggregate; use WHERE");
  AddAggregate(block.relation, std::move(step), offset);
  block.grouping = std::move(grouping);
}

/// A number, or a name that no column has, means a select item.
const Expr& Builder::GroupKeyOf(const Block& block, const QueryBlock& syntax, const Expr& key) const {
  if (const std::optional<int64_t> number = AsInteger(key)) {
    if (*number < 1 || *number > std::ssize(syntax.items) ||
        std::any_of(syntax.items.begin(), syntax.items.begin() + *number,
                    [](const SelectItem& item) { return item.star; })) {
      throw QueryError(key.offset, fmt::format("there is no select item {} to group by; name the column", *number));
    }
    return syntax.items[static_cast<size_t>(*number - 1)].expr;
  }
  std::span<const Name> path = Unparenthesized(key).names;
  const bool may_be_alias = AsColumn(key) != nullptr && FindVisible(block.names, path, columns_) == nullptr;
  const auto item = std::ranges::find_if(syntax.items, [&](const SelectItem& other) {
    return may_be_alias && other.alias && Means(path[0], other.alias->text);
  });
  return item == syntax.items.end() ? key : item->expr;
}

Aggregation Builder::BuildAggregation(Block& block, const Expr& written) {
  const bool filtered = written.kind == ExprKind::kFilter;
  const Expr& call = filtered ? written.operands[0] : written;
  if (!IsAggregateCall(call, columns_.functions())) {
    throw QueryError(call.offset, fmt::format("{} is no aggregate, so it takes no FILTER", call.text));
  }
  Aggregation result{.call = {.function = AsciiUpper(call.text), .text = Describe(written)}};
  std::optional<Expr> filter;
  if (filtered) {
    filter = IsTrue(Resolve(block, written.operands[1], Clause::kArgument));
    result.filter = Materialize(block.relation, *filter, columns_, DescribeWhole(written.operands[1]));
  }
  std::span<const Expr> arguments = call.operands;
  const bool is_sparks = columns_.is_sparks() && columns_.functions().FindAggregate(call.text) == nullptr;
  if (is_sparks) TranslateSparkCall(result, arguments);
  const bool counts = result.call.function == "COUNT";
  if (counts && arguments.size() == 1 && (arguments[0].kind == ExprKind::kStar || AsInteger(arguments[0])))
    return result;
  if (counts && arguments.empty())
    throw QueryError(call.offset, "COUNT needs an argument; write COUNT(*) to count the rows");
  if (result.call.function == "LISTAGG" && arguments.size() == 2) {
    if (arguments[1].kind != ExprKind::kString)
      throw QueryError(arguments[1].offset, "the separator must be text in single quotes");
    result.call.separator = arguments[1].text;
    arguments = arguments.first(1);
  }
  for (const Expr& argument : arguments) {
    const bool distinct = argument.kind == ExprKind::kDistinct;
    result.call.distinct |= distinct;
    Expr value = Resolve(block, distinct ? argument.operands[0] : argument, Clause::kArgument);
    const std::string name = DescribeWhole(value);
    if (is_sparks) value = AsSparkArgument(result, std::move(value), columns_);
    // So that a row that FILTER leaves out cannot fail.
    if (filter && AsColumn(value) == nullptr) value = Combine(ExprKind::kCase, {*filter, std::move(value)});
    result.arguments.push_back(Materialize(block.relation, value, columns_, name));
  }
  return result;
}

void Builder::NameResult(Aggregation& call, const std::string& name, size_t offset) {
  AggregateCall probe = call.call;
  for (size_t i = 0; i < call.arguments.size(); ++i) probe.arguments.push_back(i);
  try {
    const Stream input{std::make_shared<const Table>(columns_.TableOf(call.arguments))};
    call.call.column = columns_.Add(name, AggregateResultType(probe, input, columns_.functions()));
  } catch (const ArgumentError& error) {
    throw QueryError(offset, error.what());
  }
}

/// TUMBLE_START and the like. Nothing if the call is none of those.
std::optional<Expr> Builder::ResolveWindowBound(Block& block, const Expr& call) {
  if (!block.grouping || !block.grouping->window_call || columns_.functions().Find(call.text) != nullptr)
    return std::nullopt;
  const Expr& window = *block.grouping->window_call;
  const WindowBounds& bounds = block.grouping->bounds;
  const auto is = [&](std::string_view suffix) {
    return EqualsIgnoringCase(call.text, window.text + std::string(suffix));
  };
  if (!is("_START") && !is("_END") && !is("_ROWTIME")) return std::nullopt;
  std::vector<Expr> arguments;
  arguments.reserve(call.operands.size());
  for (const Expr& argument : call.operands) arguments.push_back(ResolveNode(block, argument, Clause::kArgument));
  if (!std::ranges::equal(arguments, window.operands, SameExpr)) {
    throw QueryError(call.offset, fmt::format("{} must repeat the arguments of {}", call.text, Describe(window)));
  }
  return ColumnRef(is("_START") ? bounds.start : (is("_END") ? bounds.end : bounds.time), call.offset, Describe(call));
}

/// Puts each key of GROUP BY in the place of its expression.
Expr Builder::Regroup(const Block& block, Expr expr) {
  if (!block.grouping) return expr;
  for (const NamedExpr& key : block.grouping->keys) {
    // A constant must stay one, as the pattern of a function.
    const auto is_column = [](const Expr& node) {
      return node.kind == ExprKind::kColumn || node.kind == ExprKind::kCall ||
             (node.kind == ExprKind::kNull && !node.text.empty());
    };
    if (FindNode(key.expr, is_column) != nullptr && SameExpr(expr, key.expr))
      return ColumnRef(key.name, expr.offset, Describe(expr));
  }
  for (const NamedExpr& key : block.grouping->keys) {
    if (ReplaceLeadingRun(expr, key)) break;
  }
  if (expr.kind == ExprKind::kColumn && block.grouping->ungrouped.contains(expr.names[0].text)) {
    throw QueryError(expr.offset,
                     fmt::format(R"(the column "{0}" is neither grouped nor aggregated; add it to GROUP BY, )"
                                 "or use an aggregate such as MAX({0})",
                                 Describe(expr)));
  }
  for (Expr& operand : expr.operands) operand = Regroup(block, std::move(operand));
  return expr;
}

}  // namespace etl::sql::planner

#include "transforms/sql/planner/planner.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "engine/data/text.h"
#include "transforms/sql/parser/parser.h"
#include "transforms/sql/planner/builder.h"
#include "transforms/sql/planner/lowering.h"
#include "transforms/sql/query_error.h"

namespace etl::sql::planner {
namespace {

/// As in Flink, a column of `*`, or one such as `t.id`, whose name is taken gets a number after it.
std::vector<NamedExpr> NameOutputs(const std::vector<OutputColumn>& outputs) {
  ColumnSet written;
  for (const OutputColumn& output : outputs) written.insert(output.name);
  ColumnSet taken;
  std::vector<NamedExpr> named;
  for (const OutputColumn& output : outputs) {
    std::string name = output.name;
    if (taken.contains(name) && !output.may_be_numbered) {
      const bool may_hold_key = name.find('\'') != std::string::npos;
      throw QueryError(output.offset, fmt::format("two output columns are named {}; rename one with AS",
                                                  may_hold_key ? "alike" : '"' + name + '"'));
    }
    for (int number = 0; taken.contains(name) || (number > 0 && written.contains(name)); ++number) {
      name = output.name + std::to_string(number);
    }
    taken.insert(name);
    named.push_back({std::move(name), ColumnRef(output.column, output.offset)});
  }
  return named;
}

void Rename(std::vector<OutputColumn>& outputs, std::span<const std::string> names) {
  if (outputs.size() != names.size()) {
    throw QueryError(outputs.empty() ? 0 : outputs[std::min(outputs.size() - 1, names.size())].offset,
                     fmt::format("the query gives {} column{}, but must give {}: {}", outputs.size(),
                                 outputs.size() == 1 ? "" : "s", names.size(), fmt::join(names, ", ")));
  }
  for (size_t place = 0; place < names.size(); ++place) outputs[place].name = names[place];
}

}  // namespace

std::optional<Select> AsStatelessSelect(const Query& query, const FunctionCatalog& functions) {
  std::optional<Select> select = AsSelect(query);
  if (!select) return std::nullopt;
  const auto needs_state = [&](const Expr& expr) {
    return FindNode(expr, [&](const Expr& node) {
             return node.kind >= ExprKind::kStar || IsAggregateCall(node, functions);
           }) != nullptr;
  };
  const bool stateful = std::ranges::any_of(select->items, needs_state, &SelectItem::expr) ||
                        std::ranges::any_of(select->views, needs_state, &LateralView::argument) ||
                        (select->where && needs_state(*select->where));
  return stateful ? std::nullopt : std::move(select);
}

std::optional<size_t> FindInput(std::span<const std::string> inputs, std::string_view table) {
  auto found = std::ranges::find(inputs, table);
  if (found == inputs.end())
    found = std::ranges::find_if(inputs, [&](const std::string& name) { return EqualsIgnoringCase(name, table); });
  return found == inputs.end() ? std::nullopt : std::optional(static_cast<size_t>(found - inputs.begin()));
}

bool HaveSameColumns(const Table& left, const Table& right) {
  return std::ranges::equal(left.columns, right.columns,
                            [](const Field& a, const Field& b) { return a.name == b.name && a.type == b.type; });
}

Expansion PlanQuery(const Query& query, std::span<const NamedInput> inputs, const PlanSettings& settings,
                    const FunctionCatalog& functions) {
  Columns columns(functions, query.dialect,
                  std::ranges::any_of(inputs, [](const NamedInput& input) { return input.table->open; }));
  Rows rows = Builder(inputs, columns).Build(query);
  if (!settings.column_names.empty()) Rename(rows.outputs, settings.column_names);
  return Lowering(inputs, settings, columns)
      .Run(*rows.relation, NameOutputs(rows.outputs), rows.open && settings.column_names.empty());
}

}  // namespace etl::sql::planner

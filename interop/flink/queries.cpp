#include <algorithm>

#include "engine/data/text.h"
#include "interop/flink/blocks.h"
#include "interop/flink/expressions.h"
#include "interop/flink/relations.h"
#include "transforms/sql/parser/parser.h"
#include "transforms/sql/parser/printer.h"
#include "transforms/sql/planner/builder.h"
#include "transforms/sql/planner/planner.h"

namespace etl::flink {
namespace {

std::string NameOf(const sql::SelectItem& item) { return item.alias ? item.alias->text : DefaultColumnName(item.expr); }

bool Mentions(const sql::Expr& expr, const std::string& name) {
  const auto names_it = [&](const sql::Expr& node) {
    return node.kind == sql::ExprKind::kColumn && node.names[0].text == name;
  };
  return sql::planner::FindNode(expr, names_it) != nullptr;
}

/// A query of the simple form, in which names have SeaTunnel's meaning. docs/sql-nested.md has the rules of its views.
Rows WriteSelect(BlockContext& block, const sql::Select& select, Rows rows, std::vector<std::string> table_names) {
  table_names.push_back(select.table.text);
  if (select.table_alias) table_names.push_back(select.table_alias->text);
  const auto writer = [&] { return ExpressionWriter(rows.columns, block.functions, block.script, table_names); };
  const size_t input_columns = rows.columns.size();
  std::map<std::string, std::string> exploded;  // Where each column of a view is among the rows'.
  for (const sql::LateralView& view : select.views) {
    for (const sql::SelectItem& item : select.items) {
      if (item.alias && Mentions(view.argument, item.alias->text)) throw Unsupported("a view of a select item");
    }
    for (const auto& [name, place] : exploded) {
      if (name != place && Mentions(view.argument, name)) throw Unsupported("a view of a column that a view replaces");
    }
    const Value lists = writer().Write(view.argument);
    std::vector<std::string> names;
    for (const sql::Name& name : view.columns) {
      const bool is_taken = rows.Find(name.text) != nullptr;
      if (is_taken && view.alias) throw Unsupported("a view with an alias whose column has the name of another");
      names.push_back(exploded[name.text] = is_taken ? name.text + "$$" : name.text);
    }
    if (view.alias) table_names.push_back(view.alias->text);
    rows = Explode(std::move(rows), lists, view, names, block.script);
  }
  ExpressionWriter expressions = writer();
  if (select.where) rows.conditions.push_back(expressions.WriteCondition(*select.where));
  Rows result = rows;
  result.columns.clear();
  std::set<std::string> of_views;  // The items that read a view, and so are not replaced by its column.
  for (const sql::SelectItem& item : select.items) {
    if (item.star) {
      if (!item.expr.names.empty() && !select.views.empty()) throw Unsupported("t.* beside a view");
      for (const NamedValue& column : std::span(rows.columns).first(input_columns))
        result.Put(column.name, column.value);
      continue;
    }
    result.Put(NameOf(item), expressions.Write(item.expr));
    const auto is_read = [&](const auto& column) { return Mentions(item.expr, column.second); };
    if (std::ranges::any_of(exploded, is_read)) of_views.insert(NameOf(item));
  }
  std::vector<NamedValue> columns;
  for (const Field& field : block.step.output->columns) {
    const bool is_views = exploded.contains(field.name) && !of_views.contains(field.name);
    columns.push_back({field.name, is_views ? rows.at(exploded[field.name]) : result.at(field.name)});
  }
  result.columns = std::move(columns);
  return result;
}

Rows WritePlanned(BlockContext& block, const sql::Query& query, std::span<const Rows> inputs,
                  const std::vector<std::string>& names) {
  std::vector<NamedInput> named;
  for (size_t i = 0; i < inputs.size(); ++i) {
    auto table = std::make_shared<Table>();
    for (const NamedValue& column : inputs[i].columns) {
      table->columns.push_back({.name = column.name, .type = column.value.type});
    }
    named.push_back({.name = i < names.size() ? names[i] : "", .table = std::move(table)});
  }
  sql::planner::Columns columns(block.functions, query.dialect, /*reads_open=*/false);
  const sql::planner::Rows planned = sql::planner::Builder(named, columns).Build(query);
  sql::planner::ColumnSet needed;
  for (const sql::planner::OutputColumn& output : planned.outputs) needed.insert(output.column);
  Rows rows = RelationWriter(inputs, columns, block.script, block.step.yields_changes).Write(*planned.relation, needed);
  std::vector<NamedValue> outputs;
  for (const Field& field : block.step.output->columns) {
    outputs.push_back({field.name, rows.at(planned.outputs.at(outputs.size()).column)});
  }
  rows.columns = std::move(outputs);
  // The plan knows which joins and ranks only insert.
  rows.changes = block.script.streaming() && block.step.yields_changes && rows.changes;
  return rows;
}

}  // namespace

Rows WriteQuery(BlockContext& block, std::span<const Rows> inputs) {
  BlockOptions& options = block.options;
  if (options.TakeWord("engine") == "spark") throw Unsupported("Spark's dialect");
  const std::string engine = options.TakeOneOf("engine", {"ZETA", "INTERNAL", "FLINK", "INLONG"});
  const sql::Dialect dialect = engine == "FLINK"    ? sql::Dialect::kFlink
                               : engine == "INLONG" ? sql::Dialect::kInLong
                                                    : sql::Dialect::kZeta;
  if (block.script.streaming()) {
    options.TakeOneOf("scope", {"job"});
  } else {
    options.Ignore({"scope", "state_ttl"});
  }
  std::vector<std::string> names = options.TakeList("input_names");
  if (names.empty()) {
    for (const size_t input : block.spec.inputs) names.push_back(block.job.steps[input].output);
  }
  const sql::Query query = sql::ParseStatement(options.TakeText("query"), dialect).query;
  const auto same_columns = [&](const Rows& input) {
    return std::ranges::equal(input.columns, inputs[0].columns, [](const NamedValue& a, const NamedValue& b) {
      return a.name == b.name && a.value.type == b.value.type;
    });
  };
  const bool renames = !options.TakeList("column_names").empty();
  const std::optional<sql::Select> select = sql::planner::AsStatelessSelect(query, block.functions);
  if (select && !renames && std::ranges::all_of(inputs, same_columns)) {
    return WriteSelect(block, *select, block.script.Unite(inputs), std::move(names));
  }
  return WritePlanned(block, query, inputs, names);
}

}  // namespace etl::flink

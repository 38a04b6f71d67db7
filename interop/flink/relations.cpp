#include "interop/flink/relations.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "engine/data/text.h"
#include "interop/flink/casts.h"
#include "interop/flink/expressions.h"
#include "interop/flink/keys.h"

namespace etl::flink {

namespace planner = sql::planner;

Rows Explode(Rows rows, const Value& lists, const sql::LateralView& view, std::span<const std::string> names,
             ScriptWriter& script) {
  if (view.function.text != "EXPLODE") throw Unsupported(view.function.text);
  if (!lists.type.IsNested()) throw Unsupported("EXPLODE of " + lists.type.ToString());
  rows.Put("list$$", lists);
  rows = script.AddView(rows);
  rows.columns.pop_back();
  const std::span<const Field> children = lists.type.children();
  std::vector<std::string> quoted;
  if (lists.type.id() == TypeId::kArray && children[0].type.id() == TypeId::kRow) {
    // UNNEST takes a row apart.
    for (const Field& member : children[0].type.children()) quoted.push_back(Quoted(names[0] + "$$" + member.name));
    if (view.outer) throw Unsupported("an OUTER view of an array of rows");
    rows.Put(names[0], PlainCast("ROW(" + Joined(quoted) + ')', children[0].type));
  } else {
    for (size_t i = 0; i < children.size(); ++i) {
      quoted.push_back(Quoted(names[i]));
      rows.columns.push_back(Stored(names[i], children[i].type));
    }
    if (children.size() == 1 && !view.outer && !view.keeps_nulls) rows.conditions.push_back(quoted[0] + " IS NOT NULL");
  }
  rows.from += fmt::format("\n{} JOIN UNNEST(`list$$`) AS exploded ({}){}", view.outer ? "LEFT" : "CROSS",
                           Joined(quoted), view.outer ? " ON TRUE" : "");
  return rows;
}

Rows RelationWriter::Write(const Relation& relation, const ColumnSet& needed) {
  return std::visit([&](const auto& step) { return WriteStep(relation, step, needed); }, relation.step);
}

Rows RelationWriter::Input(const Relation& relation, const ColumnSet& needed, const ColumnSet& read) {
  ColumnSet all = needed;
  all.insert(read.begin(), read.end());
  Rows rows = Write(relation, all);
  std::erase_if(rows.columns, [&](const NamedValue& column) { return !all.contains(column.name); });
  const auto is_computed = [&](const NamedValue& column) { return column.is_computed && read.contains(column.name); };
  return std::ranges::any_of(rows.columns, is_computed) ? script_.AddView(rows) : rows;
}

Rows RelationWriter::StateInput(const Relation& relation, const ColumnSet& needed) {
  Rows rows = Input(relation, needed, {});
  if (!rows.kind.empty()) throw Unsupported("a query with state over listed rows with updates or deletes");
  rows.order.clear();
  return rows;
}

Rows RelationWriter::WriteStep(const Relation& /*relation*/, const planner::ScanStep& scan,
                               const ColumnSet& /*needed*/) {
  std::vector<Rows> scanned;
  scanned.reserve(scan.inputs.size());
  for (const size_t input : scan.inputs) scanned.push_back(inputs_[input]);
  for (size_t i = 0; i < scan.columns.size(); ++i) {
    if (scanned[0].columns[i].is_arrival) arrivals_.insert(scan.columns[i]);
  }
  Rows rows = script_.Unite(scanned);
  for (size_t i = 0; i < rows.columns.size(); ++i) rows.columns[i].name = scan.columns[i];
  return rows;
}

Rows RelationWriter::WriteStep(const Relation& relation, const planner::FilterStep& filter, const ColumnSet& needed) {
  ColumnSet read;
  for (const sql::Expr& condition : filter.conditions) planner::AddColumnsOf(condition, read);
  Rows rows = Input(*relation.inputs[0], needed, read);
  ExpressionWriter writer(rows.columns, columns_.functions(), script_);
  for (const sql::Expr& condition : filter.conditions) rows.conditions.push_back(writer.WriteCondition(condition));
  return rows;
}

Rows RelationWriter::WriteStep(const Relation& relation, const planner::ComputeStep& compute, const ColumnSet& needed) {
  std::vector<planner::NamedExpr> computed = compute.columns;
  std::erase_if(computed, [&](const planner::NamedExpr& column) { return !needed.contains(column.name); });
  ColumnSet read;
  for (const planner::NamedExpr& column : computed) planner::AddColumnsOf(column.expr, read);
  Rows rows = Input(*relation.inputs[0], needed, read);
  ExpressionWriter writer(rows.columns, columns_.functions(), script_);
  for (const planner::NamedExpr& column : computed) {
    rows.Put(column.name, writer.Write(column.expr));
    if (rows.at(column.name).sql == "PROCTIME()") arrivals_.insert(column.name);
  }
  return rows;
}

Rows RelationWriter::WriteStep(const Relation& relation, const planner::ExplodeStep& explode, const ColumnSet& needed) {
  ColumnSet read;
  planner::AddColumnsOf(explode.view.argument, read);
  Rows rows = Input(*relation.inputs[0], needed, read);
  const Value lists = ExpressionWriter(rows.columns, columns_.functions(), script_).Write(explode.view.argument);
  std::vector<std::string> names;
  names.reserve(explode.view.columns.size());
  for (const sql::Name& name : explode.view.columns) names.push_back(name.text);
  return Explode(std::move(rows), lists, explode.view, names, script_);
}

Value RelationWriter::WriteAggregate(const planner::Aggregation& aggregation, const Rows& rows) {
  const sql::AggregateCall& call = aggregation.call;
  const Type& type = columns_.type(call.column);
  std::string function = call.function;
  std::vector<std::string> arguments;
  for (const std::string& name : aggregation.arguments) {
    const Value argument = call.distinct ? AsKey(rows.at(name)) : rows.at(name);
    // Flink would add in the argument's own type.
    const bool widens = (function == "SUM" || function == "AVG") && argument.type == TypeId::kFloat;
    arguments.push_back(widens ? PlainCast(argument.sql, TypeId::kDouble).sql : argument.sql);
  }
  const bool goes_by_arrival = function == "FIRST_VALUE" || function == "LAST_VALUE";
  const bool is_own = columns_.functions().FindAggregate(function) != nullptr;
  if (is_own) {
    function = script_.UseFunction(function);
  } else if (goes_by_arrival && !AsciiUpper(call.text).starts_with(function)) {
    function = "MAX";  // The one value of a subquery.
  } else if (goes_by_arrival ? !script_.streaming()
                             : !std::set<std::string_view>{"COUNT", "SUM", "AVG", "MIN", "MAX"}.contains(function)) {
    throw Unsupported("the aggregate " + function + (goes_by_arrival ? " in a batch job" : ""));
  }
  const auto apply = [&](std::string_view name, const std::string& list) {
    return fmt::format("{}({}{}){}", name, call.distinct ? "DISTINCT " : "", list,
                       aggregation.filter ? " FILTER (WHERE " + rows.at(*aggregation.filter).sql + ')' : "");
  };
  if (function == "AVG" && type == TypeId::kBigInt) {  // Flink's own sum would overflow.
    const std::string sum = apply("SUM", "CAST(" + arguments[0] + " AS DECIMAL(38, 0))");
    return PlainCast(Fill("(@0 - MOD(@0, CAST(@1 AS DECIMAL(19, 0)))) / @1", {sum, apply("COUNT", arguments[0])}),
                     type);
  }
  const std::string sql = apply(function, arguments.empty() ? "*" : Joined(arguments));
  return is_own || type == TypeId::kFloat ? PlainCast(sql, type) : Value{sql, type};
}

Rows RelationWriter::WriteStep(const Relation& relation, const planner::AggregateStep& aggregate,
                               const ColumnSet& needed) {
  std::vector<std::string> keys = aggregate.keys;
  ColumnSet read(keys.begin(), keys.end());
  for (const planner::Aggregation& call : aggregate.calls) {
    read.insert(call.arguments.begin(), call.arguments.end());
    if (call.filter) read.insert(*call.filter);
  }
  const std::optional<planner::WindowStep>& window = aggregate.window;
  if (window) read.insert(window->time);
  Rows rows = StateInput(*relation.inputs[0], read);
  // Flink would filter the rows before it finds their sessions, or take the groups for ones that update.
  const planner::WindowStep* below = WindowAmong(keys);
  if (script_.streaming() && below != nullptr && below->spec.kind == sql::WindowSpec::Kind::kSession) {
    throw Unsupported("in a stream, grouping sessions after a WHERE, or by other keys than those of PARTITION BY,");
  }
  MakeKeys(rows, keys);
  const bool is_distinct = aggregate.calls.empty() && !window && !keys.empty();
  if (is_distinct && script_.streaming() && !yields_changes_) {  // To Flink, every GROUP BY updates its rows.
    rows = script_.Settled(std::move(rows));
    return KeepTop(rows, PartitionClause(rows, keys) + "ORDER BY PROCTIME()", 1);
  }
  rows = window ? AddWindow(std::move(rows), *window) : script_.Settled(std::move(rows));
  if (window) keys.insert(keys.end(), {window->bounds.start, window->bounds.end});
  if (window && needed.contains(window->bounds.time)) keys.push_back(window->bounds.time);
  Rows groups{.from = rows.from, .changes = script_.streaming() && !window};
  for (const std::string& key : keys) groups.Put(key, rows.at(key));
  for (const planner::Aggregation& call : aggregate.calls) groups.Put(call.call.column, WriteAggregate(call, rows));
  return script_.AddView(groups.Select() + (keys.empty() ? "" : "\nGROUP BY " + Joined(SqlOf(rows, keys))), groups);
}

Rows RelationWriter::WriteStep(const Relation& relation, const planner::JoinStep& join, const ColumnSet& needed) {
  using Kind = sql::JoinKind;
  if (join.looks_up) throw Unsupported("a lookup join");
  ColumnSet read = needed;
  for (const sql::Expr& condition : join.conditions) planner::AddColumnsOf(condition, read);
  std::vector<Rows> sides;
  std::vector<NamedValue> both;
  for (const planner::RelationPtr& input : relation.inputs) {
    Rows& side = sides.emplace_back(script_.Settled(StateInput(*input, read)));
    // Flink takes their partition for a unique key even without its window, and so keeps only the last window's.
    if (side.ranks_windows) throw Unsupported("in a stream, a join of the top rows of windows");
    const std::string alias = fmt::format("t{}", ++aliases_);
    side.from += " AS " + alias;
    for (NamedValue& column : side.columns) column.value.sql = alias + '.' + column.value.sql;
    both.insert(both.end(), side.columns.begin(), side.columns.end());
  }
  ExpressionWriter writer(both, columns_.functions(), script_);
  std::vector<std::string> conditions;
  conditions.reserve(join.conditions.size());
  for (const sql::Expr& condition : join.conditions) conditions.push_back(writer.WriteJoinCondition(condition));
  const std::string on = conditions.empty() ? "TRUE" : Joined(conditions, "\n  AND ");
  Rows rows = sides[0];
  rows.changes = script_.streaming() && (sides[0].changes || sides[1].changes || join.kind != Kind::kInner);
  if (join.kind == Kind::kMark) return AddMark(std::move(rows), sides[1].from, on, join);
  const std::string_view kind = join.kind == Kind::kInner   ? ""
                                : join.kind == Kind::kLeft  ? "LEFT "
                                : join.kind == Kind::kRight ? "RIGHT "
                                                            : "FULL ";
  rows.from += fmt::format("\n{}JOIN {} ON {}", kind, sides[1].from, on);
  rows.columns = std::move(both);
  return rows;
}

Rows RelationWriter::AddMark(Rows rows, const std::string& right, const std::string& on,
                             const planner::JoinStep& join) {
  ColumnSet own;
  for (const NamedValue& column : rows.columns) own.insert(column.name);
  const auto passes_null = [&](const sql::Expr& side) {
    return planner::AsColumn(side) != nullptr || !planner::ReadsAny(side, own);
  };
  const auto fails_on_null = [&](const sql::Expr& condition) {
    const sql::Expr& test = Unparenthesized(condition);
    return test.kind == sql::ExprKind::kComparison && std::ranges::all_of(test.operands, passes_null);
  };
  ColumnSet read;
  for (const sql::Expr& condition : join.conditions) planner::AddColumnsOf(condition, read);
  Rows matched{.from = fmt::format("{}\nJOIN {} ON {}", rows.from, right, on)};
  std::ranges::copy_if(rows.columns, std::back_inserter(matched.columns),
                       [&](const NamedValue& column) { return read.contains(column.name); });
  // Flink's planner mixes up the columns of several EXISTS. But to it, the join below updates its rows.
  const bool may_use_exists = !std::exchange(has_exists_, true) || (script_.streaming() && !yields_changes_);
  if (may_use_exists && (matched.columns.empty() || std::ranges::all_of(join.conditions, fails_on_null))) {
    rows.columns.push_back({join.mark, {Fill("EXISTS (SELECT 1 FROM @0 WHERE @1)", {right, on}), TypeId::kBoolean}});
    return rows;
  }
  // Flink's EXISTS may be false whenever the outer row has a null. So the values that match are joined to their rows.
  const std::string alias = fmt::format("t{}", ++aliases_);
  std::vector<std::string> keys;
  std::vector<std::string> alike;
  for (const NamedValue& column : matched.columns) {
    keys.push_back(column.value.sql);
    alike.push_back(fmt::format("{} IS NOT DISTINCT FROM {}.{}", column.value.sql, alias, Quoted(column.name)));
  }
  if (keys.empty()) matched = {.from = right, .conditions = {on}};
  matched.Put(join.mark, {"NULLIF(COUNT(*), 0)", TypeId::kBigInt});
  matched = script_.AddView(matched.Select() + (keys.empty() ? "" : "\nGROUP BY " + Joined(keys)), matched);
  rows.from +=
      fmt::format("\nLEFT JOIN {} AS {} ON {}", matched.from, alias, keys.empty() ? "TRUE" : Joined(alike, "\n  AND "));
  rows.columns.push_back({join.mark, {alias + '.' + Quoted(join.mark) + " IS NOT NULL", TypeId::kBoolean, true}});
  return rows;
}

Rows RelationWriter::WriteStep(const Relation& relation, const planner::UnionStep& step, const ColumnSet& /*needed*/) {
  std::vector<Rows> branches;
  for (size_t i = 0; i < step.branches.size(); ++i) {
    ColumnSet read;
    for (const planner::NamedExpr& item : step.branches[i]) planner::AddColumnsOf(item.expr, read);
    Rows& rows = branches.emplace_back(Input(*relation.inputs[i], {}, read));
    ExpressionWriter writer(std::exchange(rows.columns, {}), columns_.functions(), script_);
    for (const planner::NamedExpr& item : step.branches[i]) rows.Put(item.name, writer.Write(item.expr));
  }
  return script_.Unite(branches);
}

}  // namespace etl::flink

#include "interop/flink/relations.h"

#include <fmt/core.h>

#include <algorithm>

#include "engine/data/text.h"
#include "interop/flink/casts.h"
#include "interop/flink/expressions.h"

namespace etl::flink {
namespace {

namespace planner = sql::planner;

std::vector<std::string> SqlOf(const Rows& rows, std::span<const std::string> columns) {
  std::vector<std::string> texts;
  for (const std::string& column : columns) {
    if (std::ranges::count(texts, rows.at(column).sql) == 0) texts.push_back(rows.at(column).sql);
  }
  return texts;
}

std::string PartitionClause(const Rows& rows, std::span<const std::string> columns) {
  return columns.empty() ? "" : "PARTITION BY " + Joined(SqlOf(rows, columns)) + ' ';
}

void RequireKeys(const Rows& rows, std::span<const std::string> columns) {
  for (const std::string& column : columns) {
    const Type& type = rows.at(column).type;
    if (type.id() == TypeId::kMap) throw Unsupported("a key of type " + type.ToString());
  }
}

}  // namespace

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
  for (const planner::NamedExpr& column : computed) rows.Put(column.name, writer.Write(column.expr));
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

Rows RelationWriter::WriteStep(const Relation& relation, const planner::WindowStep& window, const ColumnSet& needed) {
  ColumnSet read = needed;
  read.insert(window.time);
  read.insert(window.partition.begin(), window.partition.end());
  return AddWindow(StateInput(*relation.inputs[0], read), window);
}

Rows RelationWriter::AddWindow(Rows rows, const planner::WindowStep& window) {
  using Kind = sql::WindowSpec::Kind;
  const sql::WindowSpec& spec = window.spec;
  std::string time = window.time;
  if (!script_.streaming()) {
    rows.conditions.push_back(rows.at(time).Atom() + " IS NOT NULL");
    time = "time$$";
    rows.Put(time, {AsWindowTime(rows.at(window.time)), TypeId::kTimestamp});
    if (spec.kind == Kind::kSession) return AddSessions(script_.AddView(rows), window);
  }
  // The function adds columns of fixed names, which an earlier window may have taken.
  const std::vector<NamedValue> columns = rows.columns;
  const auto unlike_bounds = [](const std::string& name) { return name.starts_with("window_") ? name + "$$" : name; };
  for (NamedValue& column : rows.columns) column.name = unlike_bounds(column.name);
  rows = script_.AddView(rows);
  for (size_t i = 0; i < columns.size(); ++i) rows.columns[i].name = columns[i].name;
  const bool has_step = spec.kind == Kind::kHop || spec.kind == Kind::kCumulate;
  const std::string_view function = spec.kind == Kind::kTumble ? "TUMBLE"
                                    : spec.kind == Kind::kHop  ? "HOP"
                                    : has_step                 ? "CUMULATE"
                                                               : "SESSION";
  const std::string partition = window.partition.empty() || spec.kind != Kind::kSession
                                    ? ""
                                    : " PARTITION BY (" + Joined(SqlOf(rows, window.partition)) + ')';
  rows.from = fmt::format("TABLE({}(TABLE {}{}, DESCRIPTOR({}), {}{}{}))", function, rows.from, partition,
                          rows.at(time).sql, has_step ? Duration(spec.step_ms) + ", " : "", Duration(spec.size_ms),
                          spec.offset_ms != 0 ? ", " + Duration(spec.offset_ms) : "");
  if (time != window.time) rows.columns.pop_back();
  rows.columns.insert(rows.columns.end(), {{window.bounds.start, {"`window_start`", TypeId::kTimestamp}},
                                           {window.bounds.end, {"`window_end`", TypeId::kTimestamp}},
                                           {window.bounds.time, {"`window_time`", TypeId::kTimestamp}}});
  return rows;
}

/// Flink has no SESSION in a batch job. A session's number is the count of the gaps up to it.
Rows RelationWriter::AddSessions(Rows rows, const planner::WindowStep& window) {
  const std::string gap = Duration(window.spec.size_ms);
  const std::string in_order = "OVER (" + PartitionClause(rows, window.partition) + "ORDER BY `time$$`)";
  rows.Put("opens$$",
           {Fill("CASE WHEN `time$$` <= LAG(`time$$`) @0 + @1 THEN 0 ELSE 1 END", {in_order, gap}), TypeId::kInt});
  rows = script_.AddView(rows);
  rows.Put("session$$", {"SUM(`opens$$`) " + in_order, TypeId::kInt});
  rows = script_.AddView(rows);
  std::vector<std::string> session = window.partition;
  session.emplace_back("session$$");
  const std::string whole = "OVER (PARTITION BY " + Joined(SqlOf(rows, session)) + ')';
  rows.columns.resize(rows.columns.size() - 3);
  const std::string end = fmt::format("MAX(`time$$`) {} + {}", whole, gap);
  rows.Put(window.bounds.start, {"MIN(`time$$`) " + whole, TypeId::kTimestamp});
  rows.Put(window.bounds.end, {end, TypeId::kTimestamp});
  rows.Put(window.bounds.time, {end + " - " + Duration(1), TypeId::kTimestamp});
  return script_.AddView(rows);
}

Value RelationWriter::WriteAggregate(const planner::Aggregation& aggregation, const Rows& rows) {
  const sql::AggregateCall& call = aggregation.call;
  const Type& type = columns_.type(call.column);
  std::string function = call.function;
  std::vector<std::string> arguments;
  for (const std::string& name : aggregation.arguments) {
    const Value& argument = rows.at(name);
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
  const std::string sql =
      fmt::format("{}({}{}){}", function, call.distinct ? "DISTINCT " : "", arguments.empty() ? "*" : Joined(arguments),
                  aggregation.filter ? " FILTER (WHERE " + rows.at(*aggregation.filter).sql + ')' : "");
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
  rows = window ? AddWindow(std::move(rows), *window) : script_.Settled(std::move(rows));
  if (window) keys.insert(keys.end(), {window->bounds.start, window->bounds.end});
  if (window && needed.contains(window->bounds.time)) keys.push_back(window->bounds.time);
  RequireKeys(rows, keys);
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
    const std::string alias = fmt::format("t{}", ++aliases_);
    side.from += " AS " + alias;
    for (NamedValue& column : side.columns) column.value.sql = alias + '.' + column.value.sql;
    both.insert(both.end(), side.columns.begin(), side.columns.end());
  }
  ExpressionWriter writer(both, columns_.functions(), script_);
  std::vector<std::string> conditions;
  conditions.reserve(join.conditions.size());
  for (const sql::Expr& condition : join.conditions) conditions.push_back(writer.WriteCondition(condition));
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
  if (matched.columns.empty() || std::ranges::all_of(join.conditions, fails_on_null)) {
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
  matched.Put(join.mark, {"COUNT(*)", TypeId::kBigInt});
  matched = script_.AddView(matched.Select() + "\nGROUP BY " + Joined(keys), matched);
  rows.from += fmt::format("\nLEFT JOIN {} AS {} ON {}", matched.from, alias, Joined(alike, "\n  AND "));
  rows.columns.push_back({join.mark, {alias + '.' + Quoted(join.mark) + " IS NOT NULL", TypeId::kBoolean, true}});
  return rows;
}

Rows RelationWriter::WriteStep(const Relation& relation, const planner::RankStep& rank, const ColumnSet& needed) {
  ColumnSet read = needed;
  read.insert(rank.partition.begin(), rank.partition.end());
  for (const planner::RankStep::Key& key : rank.order) read.insert(key.column);
  Rows rows = script_.Settled(StateInput(*relation.inputs[0], read));
  RequireKeys(rows, rank.partition);
  rows.changes = script_.streaming();
  std::vector<Rows::SortKey> keys;
  std::vector<std::string> order;
  for (const auto& [column, how] : rank.order) {
    // Null sorts lowest in Flink too.
    const std::string nulls = !how.nulls_highest ? "" : how.descending ? " NULLS FIRST" : " NULLS LAST";
    keys.push_back({rows.at(column).sql, (how.descending ? "DESC" : "ASC") + nulls});
    order.push_back(keys.back().sql + ' ' + keys.back().direction);
  }
  const std::string order_by = order.empty() ? "" : "ORDER BY " + Joined(order);
  if (rank.column.empty() && rank.partition.empty()) {
    if (!script_.streaming()) rows.order = std::move(keys);
    if (!rank.last && rank.first == 1) return rows;
    const std::string offset = rank.first > 1 ? fmt::format(" OFFSET {}", rank.first - 1) : "";
    const int64_t count = std::min<int64_t>(rank.last.value_or(INT64_MAX), INT32_MAX) - rank.first + 1;
    return script_.AddView(
        fmt::format("{}\n{} LIMIT {}{}", rows.Select(/*hidden=*/true), order_by, std::max<int64_t>(count, 0), offset),
        rows);
  }
  if (order.empty()) throw Unsupported("a rank or a LIMIT for each key without ORDER BY");
  const std::string column = rank.column.empty() ? "rank$$" : rank.column;
  rows.Put(column,
           {fmt::format("ROW_NUMBER() OVER ({}{})", PartitionClause(rows, rank.partition), order_by), TypeId::kBigInt});
  rows = script_.AddView(rows);
  if (rank.last)
    rows.conditions.push_back(fmt::format("{} {} {}", Quoted(column), rank.last == 1 ? "=" : "<=", *rank.last));
  if (rank.first > 1) rows.conditions.push_back(fmt::format("{} >= {}", Quoted(column), rank.first));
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

// The windows of RelationWriter.

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "interop/flink/casts.h"
#include "interop/flink/keys.h"
#include "interop/flink/relations.h"

namespace etl::flink {

namespace planner = sql::planner;

Rows RelationWriter::WriteStep(const Relation& relation, const planner::WindowStep& window, const ColumnSet& needed) {
  ColumnSet read = needed;
  read.insert(window.time);
  read.insert(window.partition.begin(), window.partition.end());
  return AddWindow(StateInput(*relation.inputs[0], read), window);
}

const planner::WindowStep* RelationWriter::WindowAmong(std::span<const std::string> columns) const {
  const auto found = std::ranges::find_if(windows_, [&](const planner::WindowStep* window) {
    return std::ranges::count(columns, window->bounds.start) > 0 && std::ranges::count(columns, window->bounds.end) > 0;
  });
  return found == windows_.end() ? nullptr : *found;
}

Rows RelationWriter::AddWindow(Rows rows, const planner::WindowStep& window) {
  using Kind = sql::WindowSpec::Kind;
  const sql::WindowSpec& spec = window.spec;
  std::string time = window.time;
  windows_.push_back(&window);
  // Flink flushes a window's rows at the bounds that it would have without the offset (FLINK-36664).
  if (script_.streaming() && spec.offset_ms != 0 && spec.offset_ms % std::gcd(spec.size_ms, spec.step_ms) != 0) {
    throw Unsupported("in a stream, a window with an offset, of which Flink loses rows,");
  }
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

}  // namespace etl::flink

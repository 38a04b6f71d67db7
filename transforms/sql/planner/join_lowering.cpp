#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "transforms/sql/parser/printer.h"
#include "transforms/sql/planner/join_terms.h"
#include "transforms/sql/planner/lowering.h"
#include "transforms/sql/planner/micro_batches.h"
#include "transforms/sql/query_error.h"

namespace etl::sql::planner {
namespace {

using Times = std::array<std::string, 2>;

/// The ends of the two windows whose bounds the keys equate.
std::optional<Times> FindWindowEnds(const std::array<Pipe, 2>& pipes, const JoinTerms& terms) {
  const auto equates = [&](const std::string& left, const std::string& right) {
    for (size_t i = 0; i < terms.keys[0].size(); ++i) {
      if (SameExpr(terms.keys[0][i], ColumnRef(left, 0)) && SameExpr(terms.keys[1][i], ColumnRef(right, 0)))
        return true;
    }
    return false;
  };
  for (const WindowBounds& left : pipes[0].windows) {
    for (const WindowBounds& right : pipes[1].windows) {
      if (equates(left.start, right.start) && equates(left.end, right.end)) return Times{left.end, right.end};
    }
  }
  return std::nullopt;
}

/// Sets the interval between two event times, if the conditions give one, and returns their columns.
std::optional<Times> FindInterval(const std::array<Table, 2>& tables, std::span<const Expr> conditions,
                                  JoinSpec& spec) {
  for (const Field& left : tables[0].columns) {
    if (left.time != TimeRole::kEvent) continue;
    for (const Field& right : tables[1].columns) {
      if (right.time != TimeRole::kEvent || right.type != left.type) continue;
      spec.interval = IntervalBetween(conditions, left.name, right.name);
      if (spec.interval) return Times{left.name, right.name};
    }
  }
  return std::nullopt;
}

Table SideBySide(const Table& left, std::span<const Field> right) {
  Table both{.columns = left.columns};
  both.columns.insert(both.columns.end(), right.begin(), right.end());
  return both;
}

ColumnSet WithColumnsOf(ColumnSet columns, std::span<const Expr> exprs) {
  for (const Expr& expr : exprs) AddColumnsOf(expr, columns);
  return columns;
}

/// Those of a side that is never padded.
std::vector<WindowBounds> JoinedWindows(const std::array<Pipe, 2>& pipes, const Times& ends, JoinKind kind) {
  const std::array whole{kind != JoinKind::kRight && kind != JoinKind::kFull,
                         kind == JoinKind::kInner || kind == JoinKind::kRight};
  std::vector<WindowBounds> windows;
  for (size_t side = 0; side < 2; ++side) {
    for (const WindowBounds& window : pipes[side].windows) {
      if (whole[side] && window.end == ends[side]) windows.push_back(window);
    }
  }
  return windows;
}

}  // namespace

std::vector<std::string> Lowering::AddKeys(Pipe& pipe, std::span<const Expr> keys, ColumnSet kept) {
  std::vector<std::string> names;
  std::vector<NamedExpr> computed;
  for (const Expr& key : keys) {
    if (const std::string* column = AsColumn(key)) {
      kept.insert(names.emplace_back(*column));
    } else {
      computed.push_back({names.emplace_back(columns_.Add(DescribeWhole(key), columns_.TypeOf(key))), key});
    }
  }
  parts_.Narrow(pipe, kept, std::move(computed));
  return names;
}

Pipe Lowering::LowerStep(const Relation& relation, const JoinStep& join, const ColumnSet& needed) {
  if (join.looks_up) return LowerLookup(relation, join, needed);
  const ColumnSet read = WithColumnsOf(needed, join.conditions);
  std::array pipes{LowerInput(*relation.inputs[0], read), LowerInput(*relation.inputs[1], read)};
  JoinTerms terms = SplitConditions(join.conditions, relation.inputs[0]->columns, columns_);
  JoinSpec spec{.kind = join.kind, .execution = settings_.execution};

  const bool changes = pipes[0].changes || pipes[1].changes;
  std::optional<Times> times;
  if (streaming() && !changes) {
    if (!keeps_windows()) times = FindWindowEnds(pipes, terms);
    spec.by_window = times.has_value();
    if (!times) times = FindInterval({parts_.TableOf(pipes[0]), parts_.TableOf(pipes[1])}, join.conditions, spec);
  }
  for (const Expr& condition : terms.rest) {
    if (changes || join.kind != JoinKind::kInner) RequireRepeatable(condition, columns_.functions());
  }

  ColumnSet kept = WithColumnsOf(needed, terms.rest);
  if (times) kept.insert(times->begin(), times->end());
  for (size_t side = 0; side < 2; ++side) {
    const std::vector<std::string> keys = AddKeys(pipes[side], terms.keys[side], kept);
    spec.sides[side].input = parts_.Settle(pipes[side]);
    spec.sides[side].keys = pipes[side].Places(keys);
    if (times) spec.sides[side].time_column = pipes[side].Place((*times)[side]);
  }
  for (const Expr& condition : terms.rest) spec.condition_texts.push_back(DescribeWhole(condition));
  spec.condition = parts_.MakeCondition(std::move(terms.rest), SideBySide(*pipes[0].table, pipes[1].table->columns));
  const auto is_reference = [&](size_t side) { return AreReferences(pipes[side].sources, inputs_, parts_.added()); };
  if (settings_.in_micro_batches && is_reference(0) != is_reference(1)) spec.reference_port = is_reference(0) ? 0 : 1;
  const bool gives_without_rows = spec.reference_port && IsOuter(join.kind, *spec.reference_port);
  const bool by_window = spec.by_window;
  Pipe joined = parts_.Add("join", {pipes[0].sources[0], pipes[1].sources[0]}, MakeJoin(std::move(spec)),
                           pipes[0].items.size(), std::span(&join.mark, join.kind == JoinKind::kMark ? 1 : 0));
  if (by_window) joined.windows = JoinedWindows(pipes, *times, join.kind);
  if (gives_without_rows) give_without_rows_.insert(joined.sources[0]);
  return joined;
}

Pipe Lowering::LowerLookup(const Relation& relation, const JoinStep& join, const ColumnSet& needed) {
  const Relation& right = *relation.inputs[1];
  const auto& scan = std::get<ScanStep>(right.step);
  const NamedInput& input = inputs_[scan.inputs[0]];
  LookupJoinSpec spec{.kind = join.kind, .source = scan.inputs.size() == 1 ? input.source : nullptr};
  std::vector<Expr> keys;
  std::vector<Expr> rest;
  for (const Expr& condition : join.conditions) {
    const std::optional<std::array<Expr, 2>> sides = AsEquality(condition, relation.inputs[0]->columns, columns_);
    const std::string* column = sides ? AsColumn((*sides)[1]) : nullptr;
    const bool same_type = column != nullptr && columns_.TypeOf((*sides)[0]) == columns_.type(*column);
    if (!same_type) rest.push_back(condition);  // The cast may round.
    if (column == nullptr) continue;
    keys.push_back(same_type ? (*sides)[0] : CastTo((*sides)[0], columns_.type(*column), "TRY_CAST"));
    spec.table_keys.push_back(static_cast<size_t>(std::ranges::find(scan.columns, *column) - scan.columns.begin()));
  }
  if (keys.empty()) {
    throw QueryError(
        relation.offset,
        fmt::format(R"(a lookup needs a key; in ON, compare a column of "{}" with = to a value of the other side)",
                    input.name));
  }
  const ColumnSet kept = WithColumnsOf(needed, rest);
  for (size_t i = 0; i < scan.columns.size(); ++i) {
    if (!kept.contains(scan.columns[i])) continue;
    spec.table_columns.push_back(i);
    spec.appended.push_back(
        {.name = scan.columns[i], .type = columns_.type(scan.columns[i]), .length = input.table->columns[i].length});
  }
  if (spec.source == nullptr || !spec.source->CreateLookup(spec.table_keys, spec.table_columns)) {
    throw QueryError(right.offset,
                     fmt::format(R"("{}" cannot be asked by key, as only a Jdbc source of one table can; )"
                                 "remove FOR SYSTEM_TIME AS OF to join all its rows",
                                 input.name));
  }
  if (std::ranges::count(looked_up_, scan.inputs[0]) == 0) looked_up_.push_back(scan.inputs[0]);

  Pipe pipe = Lower(*relation.inputs[0], WithColumnsOf(needed, join.conditions));
  if (pipe.changes) {
    throw QueryError(
        right.offset,
        fmt::format(R"(a lookup cannot take rows that are updated or deleted, since "{}" may give another )"
                    "answer when a row is taken back; look up before the rows begin to change, or remove "
                    "FOR SYSTEM_TIME AS OF to join the table as it is read once",
                    input.name));
  }
  const std::vector<std::string> key_columns = AddKeys(pipe, keys, kept);
  const TablePtr table = parts_.Settle(pipe, /*for_port=*/false).table;
  spec.keys = pipe.Places(key_columns);
  spec.condition = parts_.MakeCondition(std::move(rest), SideBySide(*table, spec.appended));
  std::unique_ptr<Transform> lookup = MakeLookupJoin(std::move(spec));
  Table output = *lookup->Bind(table)->output();
  parts_.Add("lookup", pipe, std::move(lookup), std::move(output));
  return pipe;
}

}  // namespace etl::sql::planner

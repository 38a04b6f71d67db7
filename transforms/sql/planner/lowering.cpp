#include "transforms/sql/planner/lowering.h"

#include <algorithm>
#include <utility>

#include "transforms/sql/planner/micro_batches.h"
#include "transforms/sql/query_error.h"

namespace etl::sql::planner {
namespace {

/// Leaves only what also holds for the rows of the other table, whose columns are alike.
void Widen(Table& table, const Table& other) {
  table.primary_key.clear();
  table.unique_keys.clear();
  for (size_t i = 0; i < table.columns.size(); ++i) {
    Field& field = table.columns[i];
    const Field& twin = other.columns[i];
    field.nullable |= twin.nullable;
    if (field.length != twin.length) field.length.reset();
    if (field.time != twin.time) field.time = TimeRole::kNone;
  }
}

}  // namespace

Expansion Lowering::Run(const Relation& relation, std::vector<NamedExpr> outputs, bool open) && {
  ColumnSet needed;
  for (const NamedExpr& output : outputs) AddColumnsOf(output.expr, needed);
  Pipe pipe = Lower(relation, needed);
  parts_.Project(pipe, std::move(outputs));
  std::vector<Part> parts = std::move(parts_).Finish(std::move(pipe), settings_.table_id, settings_.feeds_state, open);
  if (streaming()) RefuseReferences(parts, inputs_);
  if (settings_.in_micro_batches) parts = RunInMicroBatches(std::move(parts), inputs_, give_without_rows_);
  return {std::move(parts), std::move(looked_up_)};
}

Pipe Lowering::Lower(const Relation& relation, const ColumnSet& needed) {
  try {
    return std::visit([&](const auto& step) { return LowerStep(relation, step, needed); }, relation.step);
  } catch (const ArgumentError& error) {
    throw QueryError(relation.offset, error.what());
  }
}

Pipe Lowering::LowerInput(const Relation& input, const ColumnSet& needed) {
  ++operators_above_;
  Pipe pipe = Lower(input, needed);
  --operators_above_;
  parts_.Narrow(pipe, needed);
  return pipe;
}

Pipe Lowering::LowerStep(const Relation& /*relation*/, const ScanStep& scan, const ColumnSet& /*needed*/) {
  Table table = Renamed(*inputs_[scan.inputs[0]].table, 0, scan.columns);
  bool changes = false;
  for (const size_t input : scan.inputs) {
    if (scan.inputs.size() > 1) Widen(table, *inputs_[input].table);
    changes |= inputs_[input].changes;
  }
  return Parts::Open(scan.inputs, std::move(table), changes);
}

Pipe Lowering::LowerStep(const Relation& relation, const FilterStep& filter, const ColumnSet& needed) {
  ColumnSet read = needed;
  for (const Expr& condition : filter.conditions) AddColumnsOf(condition, read);
  Pipe pipe = Lower(*relation.inputs[0], read);
  for (const Expr& condition : filter.conditions) parts_.Filter(pipe, condition);
  return pipe;
}

Pipe Lowering::LowerStep(const Relation& relation, const ComputeStep& compute, const ColumnSet& needed) {
  std::vector<NamedExpr> computed = compute.columns;
  std::erase_if(computed, [&](const NamedExpr& column) { return !needed.contains(column.name); });
  ColumnSet read = needed;
  for (const NamedExpr& column : computed) AddColumnsOf(column.expr, read);
  Pipe pipe = Lower(*relation.inputs[0], read);
  parts_.Narrow(pipe, needed, std::move(computed));
  return pipe;
}

Pipe Lowering::LowerStep(const Relation& relation, const ExplodeStep& explode, const ColumnSet& needed) {
  ColumnSet read = needed;
  AddColumnsOf(explode.view.argument, read);
  Pipe pipe = Lower(*relation.inputs[0], read);
  parts_.Explode(pipe, explode.view, needed);
  return pipe;
}

Pipe Lowering::LowerStep(const Relation& relation, const UnionStep& step, const ColumnSet& needed) {
  std::vector<Pipe> branches;
  for (size_t i = 0; i < step.branches.size(); ++i) {
    std::vector<NamedExpr> items = step.branches[i];
    std::erase_if(items, [&](const NamedExpr& item) { return !needed.contains(item.name); });
    if (items.empty()) items.push_back(step.branches[i][0]);
    ColumnSet read;
    for (const NamedExpr& item : items) AddColumnsOf(item.expr, read);
    parts_.Project(branches.emplace_back(Lower(*relation.inputs[i], read)), std::move(items));
  }
  Table table = parts_.TableOf(branches[0]);
  for (const Pipe& branch : branches) Widen(table, parts_.TableOf(branch));
  Pipe united = Parts::Open({}, table, false);
  united.windows = branches[0].windows;
  for (Pipe& branch : branches) {
    parts_.Flush(branch, table);
    united.sources.push_back(branch.sources[0]);
    united.changes |= branch.changes;
    std::erase_if(united.windows, [&](const WindowBounds& window) {
      return !branch.WindowAmong(std::vector{window.start, window.end});
    });
  }
  return united;
}

Pipe Lowering::LowerStep(const Relation& relation, const RankStep& rank, const ColumnSet& needed) {
  ColumnSet read = needed;
  read.insert(rank.partition.begin(), rank.partition.end());
  for (const RankStep::Key& key : rank.order) read.insert(key.column);
  Pipe pipe = LowerInput(*relation.inputs[0], read);
  RankSpec spec{.input = parts_.Settle(pipe), .first = rank.first, .last = rank.last, .execution = settings_.execution};
  for (const size_t place : pipe.Places(rank.partition)) {
    if (std::ranges::count(spec.partition, place) == 0) spec.partition.push_back(place);
  }
  for (const RankStep::Key& key : rank.order) spec.order.push_back({pipe.Place(key.column), key.order});
  if (!rank.column.empty() && needed.contains(rank.column)) spec.rank_column = rank.column;
  const WindowBounds* window = pipe.changes || keeps_windows() ? nullptr : pipe.WindowAmong(rank.partition);
  if (window != nullptr) spec.window_end = pipe.Place(window->end);
  if (streaming() && !rank.last && window == nullptr) {
    throw QueryError(
        relation.offset,
        rank.column.empty()
            ? "a stream never ends, so ORDER BY and OFFSET need a LIMIT; add one, or run the job in BATCH mode"
            : "in a stream, ROW_NUMBER() needs a bound; select it AS rn in a subquery, and write WHERE rn <= 10 "
              "outside");
  }
  Pipe ranked = parts_.Add(rank.column.empty() ? "sort" : "rank", pipe.sources, MakeRank(std::move(spec)), 0, {});
  if (window != nullptr) ranked.windows = {*window};
  return ranked;
}

}  // namespace etl::sql::planner

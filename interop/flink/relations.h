#pragma once

#include <span>

#include "interop/flink/script.h"
#include "transforms/sql/planner/relation.h"

namespace etl::flink {

/// Writes the relations that the engine's own planner has made of a query. So names, subqueries and types have the
/// meaning that they have here, and Flink sees only plain joins, groups and ranks. Throws Unsupported.
class RelationWriter {
 public:
  /// `yields_changes` is whether the engine's own plan of the query updates rows.
  RelationWriter(std::span<const Rows> inputs, const sql::planner::Columns& columns, ScriptWriter& script,
                 bool yields_changes)
      : inputs_(inputs), columns_(columns), script_(script), yields_changes_(yields_changes) {}

  /// The rows have at least those of the `needed` columns that the relation has.
  Rows Write(const sql::planner::Relation& relation, const sql::planner::ColumnSet& needed);

 private:
  using ColumnSet = sql::planner::ColumnSet;
  using Relation = sql::planner::Relation;

  Rows WriteStep(const Relation& relation, const sql::planner::ScanStep& scan, const ColumnSet& needed);
  Rows WriteStep(const Relation& relation, const sql::planner::FilterStep& filter, const ColumnSet& needed);
  Rows WriteStep(const Relation& relation, const sql::planner::ComputeStep& compute, const ColumnSet& needed);
  Rows WriteStep(const Relation& relation, const sql::planner::ExplodeStep& explode, const ColumnSet& needed);
  Rows WriteStep(const Relation& relation, const sql::planner::WindowStep& window, const ColumnSet& needed);
  Rows WriteStep(const Relation& relation, const sql::planner::AggregateStep& aggregate, const ColumnSet& needed);
  Rows WriteStep(const Relation& relation, const sql::planner::JoinStep& join, const ColumnSet& needed);
  Rows WriteStep(const Relation& relation, const sql::planner::RankStep& rank, const ColumnSet& needed);
  Rows WriteStep(const Relation& relation, const sql::planner::UnionStep& step, const ColumnSet& needed);

  /// The input of a step that computes on the columns `read`, which are then not computed ones.
  Rows Input(const Relation& relation, const ColumnSet& needed, const ColumnSet& read);
  /// The input of a step with state: only the needed columns, and no order.
  Rows StateInput(const Relation& relation, const ColumnSet& needed);
  Rows AddWindow(Rows rows, const sql::planner::WindowStep& window);
  Rows AddSessions(Rows rows, const sql::planner::WindowStep& window);
  /// Adds the column that says whether any row of `right` meets the condition.
  Rows AddMark(Rows rows, const std::string& right, const std::string& on, const sql::planner::JoinStep& join);
  /// The window whose start and end are both among the columns, or null.
  const sql::planner::WindowStep* WindowAmong(std::span<const std::string> columns) const;
  /// So many rows of each partition, by the clauses of an OVER.
  Rows KeepTop(Rows rows, const std::string& over, int count);
  /// Whether Flink would take the rank for one that never replaces a row, though it does.
  bool IsMistakenForFinal(const sql::planner::RankStep& rank) const;
  Value WriteAggregate(const sql::planner::Aggregation& aggregation, const Rows& rows);

  std::span<const Rows> inputs_;
  const sql::planner::Columns& columns_;
  ScriptWriter& script_;
  bool yields_changes_;
  ColumnSet arrivals_;  // The columns that are PROCTIME().
  std::vector<const sql::planner::WindowStep*> windows_;
  int aliases_ = 0;
  bool has_exists_ = false;
};

/// Gives a row for each element of `lists`, with the view's columns after those of `rows`.
Rows Explode(Rows rows, const Value& lists, const sql::LateralView& view, std::span<const std::string> names,
             ScriptWriter& script);

}  // namespace etl::flink

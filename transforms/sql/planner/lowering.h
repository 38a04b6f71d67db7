#pragma once

#include <set>
#include <span>
#include <string>
#include <vector>

#include "transforms/sql/planner/parts.h"
#include "transforms/sql/planner/planner.h"

namespace etl::sql::planner {

/// Turns relations into parts: chooses each operator by what its input turns out to be, and gives it only the columns
/// that are needed. Throws QueryError.
class Lowering {
 public:
  Lowering(std::span<const NamedInput> inputs, const PlanSettings& settings, Columns& columns)
      : inputs_(inputs), settings_(settings), columns_(columns), parts_(inputs.size(), columns) {}

  Expansion Run(const Relation& relation, std::vector<NamedExpr> outputs, bool open) &&;

 private:
  // lowering.cpp
  /// The pipe has at least those of the needed columns that the relation has.
  Pipe Lower(const Relation& relation, const ColumnSet& needed);
  /// For an operator, and with only those columns.
  Pipe LowerInput(const Relation& input, const ColumnSet& needed);
  Pipe LowerStep(const Relation& relation, const ScanStep& scan, const ColumnSet& needed);
  Pipe LowerStep(const Relation& relation, const FilterStep& filter, const ColumnSet& needed);
  Pipe LowerStep(const Relation& relation, const ComputeStep& compute, const ColumnSet& needed);
  Pipe LowerStep(const Relation& relation, const ExplodeStep& explode, const ColumnSet& needed);
  Pipe LowerStep(const Relation& relation, const UnionStep& step, const ColumnSet& needed);
  Pipe LowerStep(const Relation& relation, const RankStep& rank, const ColumnSet& needed);

  // group_lowering.cpp
  Pipe LowerStep(const Relation& relation, const WindowStep& window, const ColumnSet& needed);
  Pipe LowerStep(const Relation& relation, const AggregateStep& aggregate, const ColumnSet& needed);
  void CheckWindow(const Pipe& pipe, const WindowStep& window) const;
  void AssignWindows(Pipe& pipe, const WindowStep& window);
  /// A batch's windows need no watermark, so their time must not pass for one in the stream after it.
  void ForgetEventTimes(Pipe& pipe) const;
  Pipe Aggregate(Pipe pipe, const AggregateStep& step, std::span<const Aggregation> calls);

  // join_lowering.cpp
  Pipe LowerStep(const Relation& relation, const JoinStep& join, const ColumnSet& needed);
  Pipe LowerLookup(const Relation& relation, const JoinStep& join, const ColumnSet& needed);
  /// Narrows the pipe to its keys and the kept columns, and returns the former.
  std::vector<std::string> AddKeys(Pipe& pipe, std::span<const Expr> keys, ColumnSet kept);

  bool streaming() const { return settings_.execution.streaming; }
  /// Whether the whole result is wanted, so that no window may close.
  bool keeps_windows() const { return streaming() && settings_.mode == OutputMode::kComplete; }

  std::span<const NamedInput> inputs_;
  const PlanSettings& settings_;
  Columns& columns_;
  Parts parts_;
  std::vector<size_t> looked_up_;
  std::set<size_t> give_without_rows_;  // As in RunInMicroBatches.
  int operators_above_ = 0;
};

}  // namespace etl::sql::planner

#pragma once

// What a query computes, as a tree of relational steps. How each runs is not yet decided.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "transforms/sql/planner/columns.h"
#include "transforms/sql/stateful/aggregate.h"
#include "transforms/sql/stateful/join.h"
#include "transforms/sql/stateful/rank.h"

namespace etl::sql::planner {

struct NamedExpr {
  std::string name;
  Expr expr;
};

struct WindowBounds {
  std::string start;
  std::string end;
  std::string time;

  ColumnSet All() const { return {start, end, time}; }
};

/// The union of those inputs of the block.
struct ScanStep {
  std::vector<size_t> inputs;
  std::vector<std::string> columns;  // In the table's order.
};

struct FilterStep {
  std::vector<Expr> conditions;
};

/// Adds columns, none of which reads another of them.
struct ComputeStep {
  std::vector<NamedExpr> columns;
};

struct ExplodeStep {
  LateralView view;
};

struct WindowStep {
  WindowSpec spec;  // Without its column.
  std::string time;
  std::string time_text;   // As written,
  size_t time_offset = 0;  // and where.
  std::vector<std::string> partition;
  WindowBounds bounds;
};

struct Aggregation {
  AggregateCall call;  // Without its arguments and filter.
  std::vector<std::string> arguments;
  std::optional<std::string> filter;
  bool wraps = false;  // Its argument is the one member of a row, so that a null counts too.
};

struct AggregateStep {
  std::vector<std::string> keys;
  std::vector<Aggregation> calls;
  std::optional<WindowStep> window;  // If the step assigns the windows itself. Its bounds are then not among the keys.
};

struct JoinStep {
  JoinKind kind = JoinKind::kInner;
  bool looks_up = false;  // The right input is then a scan.
  std::vector<Expr> conditions;
  std::string mark;
};

struct RankStep {
  struct Key {
    std::string column;
    state::Order order;
  };

  std::vector<std::string> partition;
  std::vector<Key> order;
  int64_t first = 1;
  std::optional<int64_t> last;
  std::string column;  // Of ROW_NUMBER; empty for ORDER BY and LIMIT.
};

struct UnionStep {
  std::vector<std::vector<NamedExpr>> branches;  // For each input, the union's columns.
};

struct Relation;
using RelationPtr = std::unique_ptr<Relation>;

struct Relation {
  using Step = std::variant<ScanStep, FilterStep, ComputeStep, ExplodeStep, WindowStep, AggregateStep, JoinStep,
                            RankStep, UnionStep>;

  Step step;
  size_t offset = 0;  // In the query.
  std::vector<RelationPtr> inputs;
  ColumnSet columns;  // All that it can give.
};

/// Puts a step on top that passes all columns on, and adds those.
void Extend(RelationPtr& relation, Relation::Step step, size_t offset, const ColumnSet& added = {});

/// Filters as early as gives the same rows. A bound on a row number becomes that of its step. Throws QueryError.
void AddFilter(RelationPtr& relation, Expr condition, const Columns& columns);

/// The column that holds the expression, which is computed under about that name if need be. Throws QueryError.
std::string Materialize(RelationPtr& relation, const Expr& expr, Columns& columns, const std::string& name = "");

/// Throws QueryError.
void AddJoin(RelationPtr& left, RelationPtr right, JoinStep join, size_t offset, const Columns& columns);

/// Takes over the window below it, if that gives the same groups, so that windows that overlap share their work.
void AddAggregate(RelationPtr& relation, AggregateStep aggregate, size_t offset);

}  // namespace etl::sql::planner

#pragma once

// Plans a query that joins, groups, ranks or unites rows. A Builder turns its syntax into a tree of relations, and a
// Lowering turns that into the parts of an Expansion.

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "engine/plugin/composite.h"
#include "engine/plugin/function.h"
#include "transforms/sql/parser/query.h"
#include "transforms/sql/stateful/stream.h"

namespace etl::sql::planner {

struct PlanSettings {
  Execution execution;
  OutputMode mode = OutputMode::kChanges;
  std::string table_id;      // Of the result. If it is empty, that of an input stays.
  bool feeds_state = false;  // A later query keeps state, and so finds a retraction's row by all of its columns.
  std::vector<std::string> column_names;  // If there are any, the result's columns take them in turn.
  /// The job streams, but the query is planned as a batch job's, which runs anew for the rows of each checkpoint.
  bool in_micro_batches = false;
};

/// The query as BindSelect takes it, if it reads one table row by row.
std::optional<Select> AsStatelessSelect(const Query& query, const FunctionCatalog& functions);

/// The input of that name, or else of that name in another letter case. Any other name means the union of all.
std::optional<size_t> FindInput(std::span<const std::string> inputs, std::string_view table);
bool HaveSameColumns(const Table& left, const Table& right);

/// The parts keep `functions`. Throws QueryError.
Expansion PlanQuery(const Query& query, std::span<const NamedInput> inputs, const PlanSettings& settings,
                    const FunctionCatalog& functions);

}  // namespace etl::sql::planner

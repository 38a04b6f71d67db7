#pragma once

// Spark's aggregates, each as one of the common ones with another argument or result.

#include <span>
#include <string_view>

#include "transforms/sql/planner/relation.h"

namespace etl::sql::planner {

/// Whether Spark has an aggregate of that name, which may not be a common one.
bool IsSparkAggregate(std::string_view name);

/// Gives the call its common name, and drops the arguments that only choose how it works. Throws QueryError.
void TranslateSparkCall(Aggregation& aggregation, std::span<const Expr>& arguments);

Expr AsSparkArgument(const Aggregation& aggregation, Expr value, const Columns& columns);
/// Takes the column of the result.
Expr AsSparkResult(const Aggregation& aggregation, Expr result, const Columns& columns);

}  // namespace etl::sql::planner

#pragma once

// Fits the parts of a query to a stream's checkpoints and to its reference inputs.

#include <cstddef>
#include <set>
#include <span>
#include <vector>

#include "engine/plugin/composite.h"

namespace etl::sql::planner {

/// Whether only reference inputs feed those sources, which are numbered as Part::inputs.
bool AreReferences(std::span<const size_t> sources, std::span<const NamedInput> inputs, std::span<const Part> parts);

/// Makes the parts of a batch job's plan run for each checkpoint of a stream. `give_without_rows` are the operators,
/// numbered likewise, that have a result even if no row of a micro-batch reaches them. Throws QueryError.
std::vector<Part> RunInMicroBatches(std::vector<Part> parts, std::span<const NamedInput> inputs,
                                    const std::set<size_t>& give_without_rows);

/// Throws QueryError if a reference input reaches an operator, whose saved state would get its rows again in each run.
void RefuseReferences(std::span<const Part> parts, std::span<const NamedInput> inputs);

}  // namespace etl::sql::planner

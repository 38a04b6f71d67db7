#pragma once

// The columns by which rows are grouped or partitioned.

#include <span>
#include <string>
#include <vector>

#include "interop/flink/script.h"

namespace etl::flink {

/// Flink tells keys apart by their bits, so this makes -0.0 into 0.0. Throws Unsupported for a value that hides such a
/// number, or a map.
Value AsKey(const Value& value);
/// Replaces the columns by AsKey.
void MakeKeys(Rows& rows, std::span<const std::string> columns);

/// Each expression once.
std::vector<std::string> SqlOf(const Rows& rows, std::span<const std::string> columns);
/// Ends in a space, unless it is empty. The columns themselves stay as they are.
std::string PartitionClause(const Rows& rows, std::span<const std::string> columns);

}  // namespace etl::flink

#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "transforms/sql/planner/columns.h"

namespace etl::sql::planner {

/// A column as a query names it.
struct VisibleColumn {
  std::string table;  // Perhaps empty.
  std::string name;
  std::string column;        // As Columns names it.
  bool needs_table = false;  // A column of USING stands in for it.
  bool hidden = false;       // From `*`.
  bool is_rest = false;      // It is no column, but stands for those that an open table may yet get.
};

inline VisibleColumn RestOf(const std::string& table) { return {.table = table, .is_rest = true}; }

using Names = std::vector<VisibleColumn>;

/// The column that a path begins with, or null. Drops the name of a table from the path. Throws QueryError if there are
/// several.
const VisibleColumn* FindVisible(const Names& names, std::span<const Name>& path, const Columns& columns);

bool HasTable(const Names& names, const Name& table);

/// The null that a path reads as, which leads to no column but may in an open table; or nothing.
std::optional<Expr> AsMissingColumn(const Names& names, std::span<const Name> path);

[[noreturn]] void FailUnknownColumn(const Names& names, std::span<const Name> path);

/// The columns of `*` or `t.*`, with the rest of each open table. Throws QueryError.
Names ExpandStar(const Names& names, const Expr& star);

}  // namespace etl::sql::planner

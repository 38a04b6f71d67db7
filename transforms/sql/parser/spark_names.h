#pragma once

#include <span>
#include <string>

#include "transforms/sql/parser/ast.h"

namespace etl::sql {

/// The name that Spark gives a select item with no alias, but without the casts that it adds by itself, so that the
/// name does not change with the types of the data. `tables` are the names that may come before a column.
std::string SparkColumnName(const Expr& expr, std::span<const std::string> tables);

}  // namespace etl::sql

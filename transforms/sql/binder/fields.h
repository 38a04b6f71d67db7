#pragma once

// Which field a name means, and what is said of one that the rows lack.

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "engine/data/type.h"
#include "transforms/sql/parser/ast.h"

namespace etl::sql {

/// Whether the name can mean a field that is called so.
bool Means(const Name& name, std::string_view called);

/// The field of just that name, or else the one that it can mean. Throws QueryError if there are several.
std::optional<size_t> FindNamed(std::span<const Field> fields, const Name& name);

/// The members that `row.*` selects; none of a value that has only been null. Throws QueryError for any other type.
std::span<const Field> MembersOfStar(const Type& row, const Expr& star);

/// Logs once for each name in a process, however often the query is bound. Safe on any thread.
void WarnOfMissingField(const std::string& name);

}  // namespace etl::sql

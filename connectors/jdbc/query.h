#pragma once

#include <optional>
#include <span>
#include <string>

#include "config/job_error.h"
#include "connectors/jdbc/endpoint.h"
#include "connectors/jdbc/sql_text.h"
#include "connectors/jdbc/statement.h"

namespace etl::jdbc {

/// The statement for a job's own `query`, whose placeholders are `?` in the order of the columns, or `:column`.
/// Throws JobError if they do not fit the columns.
Statement ParseQuery(Dialect dialect, const Located<std::string>& query, std::span<const Field> columns);

/// The table that a plain INSERT, REPLACE, MERGE, UPDATE or DELETE names first. Nothing for any other statement.
std::optional<TableName> TableWrittenBy(Dialect dialect, const Located<std::string>& query);

}  // namespace etl::jdbc

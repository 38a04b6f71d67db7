#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "connectors/jdbc/change_plan.h"
#include "connectors/jdbc/connection.h"
#include "connectors/jdbc/settings.h"

namespace etl::jdbc {

/// How to write to the table as it really is.
struct WritePlan {
  Statement statement;
  std::vector<std::string> columns;  // The table's own names for those of the input.
  /// Input columns in which any two rows that the database takes for one are equal (see HashKeys).
  std::vector<size_t> routing_columns;
  /// If not empty, why only one connection keeps the rows in order.
  std::string single_writer_reason;
  std::optional<ChangePlan> changes;
  std::string warning;  // What the table lacks, to follow its name.
};

/// Applies the save modes, of which a job that `resumes` repeats only the creation of a missing table. Returns what the
/// table is like, which `accept` sees before any row is removed. Throws RunError or DatabaseError.
TableInfo OpenTable(Connection& connection, const Settings& settings, bool resumes,
                    const std::function<void(const TableInfo&)>& accept);

/// Whether the save mode has the sink write nothing, since the table has rows.
bool SkipsTable(Connection& connection, const Settings& settings);

// The checks of a start, which change nothing. Each throws RunError.

/// For a table that is missing.
void RequireCreatingMode(const Settings& settings);
void RequireEmptyTable(Connection& connection, const Settings& settings);
/// Only warns unless the sink is exactly once.
void CheckTransactions(const Settings& settings, const TableInfo& table, bool exactly_once);
/// The table's column for the input's column of that name.
const ColumnInfo& FindTargetColumn(const Settings& settings, const TableInfo& table, const std::string& name);

/// To follow the name of a table that requires this column.
std::string UnfilledColumnText(const std::string& column);

/// Plans with different `sink_id`s can share a connection. Throws RunError if the table does not fit the input.
WritePlan PlanWrites(const Settings& settings, const TableInfo& table, std::string_view sink_id = "");

}  // namespace etl::jdbc

#pragma once

#include "connectors/jdbc/connection.h"
#include "connectors/jdbc/settings.h"

namespace etl::jdbc {

/// Adds, drops, renames and widens the table's columns as the sink's input has changed from `before` to `after`. It
/// does only what the table still lacks, so it may run twice. Throws DatabaseError.
void FollowColumnChanges(Connection& connection, const Settings& settings, const Table& before, const Table& after);

}  // namespace etl::jdbc

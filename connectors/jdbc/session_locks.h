#pragma once

// A session that the client has lost may live on in the server, with its transaction and its row locks. So each
// exactly-once session holds named locks that say whose it is, by which its successor finds and ends it. An account may
// end its own sessions without any privilege. SQLite's locks end with their connection, so there these do nothing.

#include <string_view>

#include "connectors/jdbc/connection.h"
#include "engine/exactly_once/target.h"

namespace etl::jdbc {

/// Marks the session as one of that job's.
void JoinJob(Connection& connection, Dialect dialect, std::string_view job_id);

/// Ends all other sessions of this account that have joined the job. Returns how many there were.
int EndJobSessions(Connection& connection, Dialect dialect, std::string_view job_id);

/// Makes this the only session of the marker: ends any earlier one, and waits until it is gone. Outside a transaction.
void TakeOverMarker(Connection& connection, Dialect dialect, const MarkerKey& marker);

}  // namespace etl::jdbc

#include "connectors/jdbc/session_locks.h"

#include <fmt/core.h>

#include <algorithm>
#include <string>

namespace etl::jdbc {
namespace {

/// MySQL has no shared named locks and no list of them, so a job's sessions each take one of this many.
constexpr int kMySqlSeats = 2048;
constexpr int kMySqlSeatsPerQuery = 256;
constexpr int kTakeOverSeconds = 30;

uint64_t JobLock(std::string_view job_id) { return Fingerprint(fmt::format("etl-engine job {}", job_id)); }

std::string MySqlLockName(uint64_t lock, int seat = 0) { return fmt::format("'etl-engine {:016x} {}'", lock, seat); }

/// Returns false if the session is gone already, or is another account's.
bool KillMySqlSession(Connection& connection, const std::string& id) {
  try {
    connection.Execute("KILL " + id);
    return true;
  } catch (const DatabaseError& error) {
    if (error.fault() == Fault::kPassing) throw;
    return false;
  }
}

int EndMySqlHolders(Connection& connection, uint64_t lock, int first_seat, int seats) {
  std::string sql = "SELECT CONNECTION_ID()";
  for (int seat = first_seat; seat < first_seat + seats; ++seat) {
    sql += fmt::format(", IS_USED_LOCK({}) h", MySqlLockName(lock, seat));
  }
  const std::vector<std::string> ids = connection.Execute(sql).at(0);
  int ended = 0;
  for (const std::string& id : ids) {
    if (!id.empty() && id != ids.front() && KillMySqlSession(connection, id)) ++ended;
  }
  return ended;
}

bool TakeMySqlLock(Connection& connection, const std::string& name, int seconds) {
  return connection.Execute(fmt::format("SELECT GET_LOCK({}, {})", name, seconds)).at(0).at(0) == "1";
}

/// As a bigint.
std::string PostgresLockKey(uint64_t lock) { return std::to_string(lock >> 1); }

/// Also ends those that only wait for the lock.
int EndPostgresHolders(Connection& connection, uint64_t lock) {
  const Connection::Rows ended = connection.Execute(
      "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE pid <> pg_backend_pid() AND usename = session_user"
      " AND datname = current_database() AND pid IN (SELECT pid FROM pg_locks WHERE locktype = 'advisory'"
      " AND objsubid = 1 AND (classid::bigint << 32 | objid::bigint) = " +
      PostgresLockKey(lock) + ")");
  return static_cast<int>(std::ranges::count_if(ended, [](const auto& row) { return row[0] == "t"; }));
}

}  // namespace

void JoinJob(Connection& connection, Dialect dialect, std::string_view job_id) {
  const uint64_t lock = JobLock(job_id);
  if (dialect == Dialect::kPostgres) {
    connection.Execute(fmt::format("SELECT pg_advisory_lock_shared({})", PostgresLockKey(lock)));
  } else if (dialect == Dialect::kMySql) {
    for (int seat = 0; seat < kMySqlSeats; ++seat) {
      if (TakeMySqlLock(connection, MySqlLockName(lock, seat), 0)) return;
    }
    throw DatabaseError(
        Fault::kLasting,
        fmt::format("a job may have {} exactly-once connections to a server; lower its parallelism", kMySqlSeats));
  }
}

int EndJobSessions(Connection& connection, Dialect dialect, std::string_view job_id) {
  const uint64_t lock = JobLock(job_id);
  if (dialect != Dialect::kMySql) return dialect == Dialect::kPostgres ? EndPostgresHolders(connection, lock) : 0;
  int ended = 0;
  for (int seat = 0; seat < kMySqlSeats; seat += kMySqlSeatsPerQuery) {
    ended += EndMySqlHolders(connection, lock, seat, kMySqlSeatsPerQuery);
  }
  return ended;
}

void TakeOverMarker(Connection& connection, Dialect dialect, const MarkerKey& marker) {
  const uint64_t lock =
      Fingerprint(fmt::format("etl-engine marker {} {} {}", marker.job_id, marker.sink_id, marker.writer));
  if (dialect == Dialect::kPostgres) {
    EndPostgresHolders(connection, lock);
    connection.Execute(fmt::format("BEGIN; SET LOCAL lock_timeout = '{}s'; SELECT pg_advisory_lock({}); COMMIT",
                                   kTakeOverSeconds, PostgresLockKey(lock)));
  } else if (dialect == Dialect::kMySql) {
    // Again and again, since a session that was only waiting for the lock may get it first.
    for (int second = 0; second < kTakeOverSeconds; ++second) {
      EndMySqlHolders(connection, lock, 0, 1);
      if (TakeMySqlLock(connection, MySqlLockName(lock), 1)) return;
    }
    throw DatabaseError(Fault::kPassing,
                        "an earlier session of this writer is still rolling back, or is another account's");
  }
}

}  // namespace etl::jdbc

#include "connectors/jdbc/connection.h"

#include <absl/strings/ascii.h>

#include <algorithm>

#include "engine/run_error.h"

namespace etl::jdbc {
namespace {

std::string OnOneLine(std::string_view message) {
  constexpr size_t kLongest = 600;
  size_t size = std::min(message.size(), kLongest);
  while (size > 0 && size < message.size() && (message[size] & 0xC0) == 0x80) --size;  // Not within a character.
  std::string line(message.substr(0, size));
  std::ranges::replace_if(line, absl::ascii_iscntrl, ' ');
  absl::RemoveExtraAsciiWhitespace(&line);
  return size < message.size() ? line + "..." : line;
}

}  // namespace

DatabaseError::DatabaseError(Fault fault, std::string_view message)
    : std::runtime_error(OnOneLine(message)), fault_(fault) {}

void DatabaseError::Escalate(const std::string& message) const {
  if (fault_ == Fault::kPassing) throw PassingError(message);
  throw RunError(message);
}

Fault MySqlFault(int code, std::string_view sql_state) {
  constexpr int kPassingCodes[] = {
      1205, 1213, 1412, 3101,              // Lock timeout, deadlock, table redefined, group replication conflict.
      1040, 1047, 1053, 1203,              // Too many connections, node not ready, shutting down.
      1158, 1159, 1160, 1161, 1317,        // The server's own network errors; query interrupted.
      1927, 4031,                          // Connection killed, or closed for being idle.
      2002, 2003, 2005, 2006, 2013, 2055,  // The client cannot connect, or has lost the connection.
      2026,                                // The same, seen through TLS.
      8002, 8005, 8022, 9007,              // TiDB: write conflicts, and commits that are safe to retry.
      8027, 8028,                          // TiDB: the schema changed during the transaction.
      9001, 9002, 9003, 9004, 9005,        // TiDB: PD or TiKV is slow, busy or without a leader.
  };
  constexpr int kRowCodes[] = {
      1118, 1242, 1265,        // Row too large, subquery with several rows, data truncated.
      1300, 1366, 1411, 3854,  // A value that its column or function cannot read.
      3988, 1526, 1644, 3819,  // A character outside the column's set, no partition, SIGNAL, CHECK.
      8025,                    // TiDB: entry too large.
  };
  constexpr int kAmbiguousColumn = 1052;  // Has the state of a broken constraint.
  if (std::ranges::count(kPassingCodes, code) > 0 || sql_state == "40001") return Fault::kPassing;
  const bool bad_data = sql_state.starts_with("22") || sql_state.starts_with("23");
  return (bad_data && code != kAmbiguousColumn) || std::ranges::count(kRowCodes, code) > 0 ? Fault::kRow
                                                                                           : Fault::kLasting;
}

Fault PostgresFault(std::string_view sql_state) {
  const auto begins = [&](std::string_view prefix) { return sql_state.starts_with(prefix); };
  // Connection, rollback, too many connections, lock timeout, cancelled, shutdown, and the session's timeouts.
  constexpr std::string_view kPassingStates[] = {"080",   "40",    "53300", "55P03", "57014", "57P01",
                                                 "57P02", "57P03", "57P05", "25P03", "25P04"};
  // Cardinality, data, constraint, view check, too large for an index, and RAISE.
  constexpr std::string_view kRowStates[] = {"21", "22", "23", "44", "54000", "P0001"};
  if (std::ranges::any_of(kPassingStates, begins)) return Fault::kPassing;
  return std::ranges::any_of(kRowStates, begins) ? Fault::kRow : Fault::kLasting;
}

std::unique_ptr<Connection> Connect(const Endpoint& endpoint) {
  if (endpoint.dialect == Dialect::kMySql) return ConnectToMySql(endpoint);
  return endpoint.dialect == Dialect::kPostgres ? ConnectToPostgres(endpoint) : ConnectToSqlite(endpoint);
}

}  // namespace etl::jdbc

#pragma once

// An exactly-once sink keeps its locks until every sink of the job has prepared. So a sink that waited for one of those
// locks would wait for ever, and the Jdbc sinks of a job must know of each other.

#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "config/job_spec.h"
#include "connectors/jdbc/connection.h"
#include "connectors/jdbc/marker_table.h"
#include "engine/plugin/sink.h"

namespace etl::jdbc {

/// Where the job's exactly-once Jdbc sinks write, by their blocks alone. Leaves out those that are wrong.
std::vector<Endpoint> ExactlyOnceEndpoints(const JobSpec& job);

bool IsSameSqliteFile(const Endpoint& left, const Endpoint& right);

/// The same for two endpoints if one's connection may stand in for the other's. Holds no secret.
std::string ShareKey(const Endpoint& endpoint);

/// The Jdbc sinks of one run that have opened so far. Safe on any thread.
class Neighbours {
 public:
  struct Member {
    std::string name;  // For messages.
    Dialect dialect;
    std::string database;  // As Arrive returned it.
    TableInfo table;       // Blank if it is not known.
    bool exactly_once;
    std::string share_key;  // Empty if it has connections of its own.
  };

  static std::shared_ptr<Neighbours> Of(const SinkRun& run);

  /// Comes before anything that may wait for a lock. The first to arrive with an account ends the sessions that earlier
  /// runs of the job have left there. Returns a name for the database that is the same by whatever address it is
  /// reached.
  std::string Arrive(Connection& connection, const Endpoint& endpoint, std::string_view job_id);

  /// Throws RunError if it and an earlier member could wait for each other.
  void Admit(Member member);

  void SetMarkerTable(const std::string& sink_id, const MarkerTable& table);
  const MarkerTable& MarkerTableOf(const MarkerKey& marker) const;

 private:
  mutable std::mutex mutex_;
  std::set<std::pair<std::string, std::string>> swept_;  // Databases and accounts.
  std::vector<Member> members_;
  std::map<std::string, MarkerTable> marker_tables_;  // By sink id.
};

}  // namespace etl::jdbc

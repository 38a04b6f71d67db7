#include "connectors/jdbc/neighbours.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <utility>

#include "connectors/jdbc/session_locks.h"
#include "connectors/jdbc/settings.h"
#include "engine/data/text.h"
#include "engine/log.h"
#include "engine/run_error.h"

namespace etl::jdbc {
namespace {

std::string SqliteFile(const Endpoint& endpoint) {
  std::error_code error;
  std::filesystem::path path = std::filesystem::absolute(endpoint.database, error);
  if (!error) path = std::filesystem::weakly_canonical(path, error);
  return error ? endpoint.database : path.string();
}

std::string IdentifyDatabase(Connection& connection, const Endpoint& endpoint) {
  if (endpoint.dialect == Dialect::kSqlite) return SqliteFile(endpoint);
  std::string identity;
  for (const auto& row : connection.Execute(
           endpoint.dialect == Dialect::kMySql
               ? "SHOW VARIABLES WHERE Variable_name IN ('server_uuid', 'server_uid', 'hostname', 'port', 'datadir')"
               : "SELECT current_database(), extract(epoch FROM pg_postmaster_start_time())")) {
    identity += fmt::format("{} {}\n", row.at(0), row.at(1));
  }
  return identity;
}

bool CouldWaitForEver(const Neighbours::Member& a, const Neighbours::Member& b) {
  if (a.database != b.database || (!a.exactly_once && !b.exactly_once)) return false;
  if (!a.share_key.empty() && a.share_key == b.share_key) return false;
  if (a.dialect == Dialect::kSqlite) return true;
  const auto refers = [](const TableInfo& from, const TableInfo& to) {
    return std::ranges::count(from.references, to.full_name) > 0;
  };
  return (a.table.full_name == b.table.full_name && a.table.InsertsContend()) || refers(a.table, b.table) ||
         refers(b.table, a.table);
}

std::optional<Endpoint> EndpointIfExactlyOnce(const StepSpec& step, bool dead_letters) {
  if (step.kind != StepKind::kSink || !EqualsIgnoringCase(step.plugin, "Jdbc")) return std::nullopt;
  try {
    Warnings unheard;
    const SinkOptions options = SinkOptionSpec().Parse(step.options, unheard);
    if (!options.exactly_once && !dead_letters) return std::nullopt;
    return ParseEndpoint(options.url, options.properties, unheard);
  } catch (const JobError&) {
    return std::nullopt;  // That sink reports it.
  }
}

}  // namespace

std::vector<Endpoint> ExactlyOnceEndpoints(const JobSpec& job) {
  std::vector<Endpoint> endpoints;
  const auto add = [&](const StepSpec& step, bool dead_letters) {
    if (auto endpoint = EndpointIfExactlyOnce(step, dead_letters)) endpoints.push_back(*std::move(endpoint));
  };
  for (const StepSpec& step : job.steps) add(step, false);
  if (job.dead_letters) add(*job.dead_letters, true);
  return endpoints;
}

bool IsSameSqliteFile(const Endpoint& left, const Endpoint& right) {
  return left.dialect == Dialect::kSqlite && right.dialect == Dialect::kSqlite && SqliteFile(left) == SqliteFile(right);
}

std::string ShareKey(const Endpoint& endpoint) {
  std::string all;
  const auto add = [&](std::string_view part) { all.append(part) += '\0'; };
  if (endpoint.dialect == Dialect::kSqlite) {
    add(SqliteFile(endpoint));
  } else {
    const Tls& tls = endpoint.tls;
    for (const std::string& part :
         {endpoint.Describe(), endpoint.database, endpoint.user, std::to_string(static_cast<int>(tls.mode)),
          tls.ca_file, tls.trust_store, tls.certificate_file, tls.key_store.Reveal(), tls.oldest_version}) {
      add(part);
    }
  }
  for (const std::string& zone : endpoint.time_zones) add(zone);
  for (const std::string& sql : endpoint.session_setup) add(sql);
  for (const auto& [name, value] : endpoint.client_options) add(fmt::format("{}={}", name, value));
  return fmt::format("jdbc {:016x}", Fingerprint(all));
}

std::shared_ptr<Neighbours> Neighbours::Of(const SinkRun& run) {
  std::shared_ptr<void>& shared = run.shared["jdbc neighbours"];
  if (!shared) shared = std::make_shared<Neighbours>();
  return std::static_pointer_cast<Neighbours>(shared);
}

std::string Neighbours::Arrive(Connection& connection, const Endpoint& endpoint, std::string_view job_id) {
  std::string database = IdentifyDatabase(connection, endpoint);
  const std::scoped_lock lock(mutex_);
  if (swept_.emplace(database, endpoint.user).second) {
    if (const int ended = EndJobSessions(connection, endpoint.dialect, job_id)) {
      LogInfo("{}: ended the sessions that an earlier run of this job left open: {}", endpoint.Describe(), ended);
    }
  }
  return database;
}

void Neighbours::Admit(Member member) {
  const std::scoped_lock lock(mutex_);
  for (const Member& earlier : members_) {
    if (!CouldWaitForEver(earlier, member)) continue;
    throw RunError(fmt::format(
        "the sinks {} and {} could wait for each other's locks for ever, since an exactly-once sink keeps its locks "
        "until the checkpoint; give both {}the same url, user and properties, so that they share one connection",
        earlier.name, member.name, earlier.exactly_once && member.exactly_once ? "" : "is_exactly_once = true and "));
  }
  members_.push_back(std::move(member));
}

void Neighbours::SetMarkerTable(const std::string& sink_id, const MarkerTable& table) {
  const std::scoped_lock lock(mutex_);
  marker_tables_.emplace(sink_id, table);
}

const MarkerTable& Neighbours::MarkerTableOf(const MarkerKey& marker) const {
  const std::scoped_lock lock(mutex_);
  return marker_tables_.at(marker.sink_id);
}

}  // namespace etl::jdbc

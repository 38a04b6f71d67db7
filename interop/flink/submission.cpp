#include "interop/flink/submission.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <set>
#include <thread>

#include "config/known_secrets.h"
#include "engine/log.h"
#include "interop/flink/gateway.h"
#include "interop/flink/sql_text.h"

namespace etl::flink {
namespace {

using std::chrono::steady_clock;

constexpr std::chrono::milliseconds kPollPause(200);
constexpr std::chrono::seconds kStatusPause(5);
constexpr std::chrono::seconds kLongestSilence(60);

bool HasEnded(std::string_view state) { return state == "FINISHED" || state == "FAILED" || state == "CANCELED"; }

/// The gateway tells why a job failed only to an INSERT that waits for it, and then gives the job's id only at the end.
/// So a second session finds the job by its name, and stops it.
class Submission {
 public:
  Submission(const Script& script, const std::string& gateway)
      : script_(script), control_(gateway, script.settings), session_(gateway, Waiting(script.settings)) {}

  void Run(const std::stop_token& stop) {
    if (script_.streaming) RequireSavepointFolder();
    for (const auto& [id, state] : Namesakes()) {
      if (!HasEnded(state)) {
        throw RunError(fmt::format(R"(Flink already runs a job named "{}", as {}; stop it, or give another --name)",
                                   script_.job_name, id));
      }
      earlier_.insert(id);
    }
    for (const Statement& statement : std::span(script_.statements).first(script_.statements.size() - 1)) {
      try {
        session_.Execute(statement.Sql());
      } catch (const GatewayAway&) {
        throw;
      } catch (const RunError& error) {
        throw RunError(
            fmt::format("Flink refuses a statement: {}\n{}", error.what(), statement.Shown(script_.Passwords())));
      }
    }
    if (stop.stop_requested()) throw RunError("stopped before the job was submitted");
    Follow(Submit(), stop);
  }

 private:
  static std::map<std::string, std::string> Waiting(std::map<std::string, std::string> settings) {
    settings["table.dml-sync"] = "true";
    return settings;
  }

  void RequireSavepointFolder() {
    const auto names_folder = [](const std::vector<std::string>& row) {
      return !row.empty() && (row[0] == kSavepointFolderSetting || row[0] == "state.savepoints.dir");
    };
    if (script_.settings.contains(kSavepointFolderSetting) ||
        std::ranges::any_of(control_.Execute("SET"), names_folder)) {
      return;
    }
    throw JobError("the cluster has no folder for savepoints, so the job could not be stopped; give --savepoint-dir");
  }

  /// The state of each job with this one's name, by its id.
  std::map<std::string, std::string> Namesakes() {
    std::map<std::string, std::string> states;
    for (const std::vector<std::string>& row : control_.Execute("SHOW JOBS")) {
      if (row.size() >= 3 && row[1] == script_.job_name) states[row[0]] = row[2];
    }
    return states;
  }

  /// Throws only GatewayAway, since a job outlives a job manager that is being replaced.
  void LookAtJob() {
    std::map<std::string, std::string> states;
    try {
      states = Namesakes();
    } catch (const RunError& error) {
      throw GatewayAway(error.what());
    }
    for (const auto& [id, state] : states) {
      if (id_.empty() && !earlier_.contains(id)) id_ = id;
      if (id == id_ && std::exchange(state_, state) != state) LogInfo("Flink's job {} is {}", id_, state_);
    }
  }

  std::string Job() const { return id_.empty() ? "the job" : "job " + id_; }

  Session::Operation Submit() {
    try {
      return session_.Start(script_.statements.back().Sql());
    } catch (const GatewayAway& error) {
      throw RunError(fmt::format("{}; the job may have been started on Flink", error.what()));
    }
  }

  /// Returns whether the job has finished.
  bool HasFinished(Session::Operation& insert) {
    try {
      return session_.Poll(insert);
    } catch (const GatewayAway&) {
      throw;
    } catch (const RunError& error) {
      LookAtJob();
      if (id_.empty()) throw RunError(fmt::format("Flink did not start the job: {}", error.what()));
      if (state_ == "CANCELED") throw RunError(fmt::format("{} was cancelled on Flink", Job()));
      throw RunError(fmt::format("{} {}: {}", Job(), HasEnded(state_) ? "failed on Flink" : "may still run on Flink",
                                 error.what()));
    }
  }

  void Follow(Session::Operation insert, const std::stop_token& stop) {
    steady_clock::time_point looked = steady_clock::now();
    for (;; std::this_thread::sleep_for(kPollPause)) {
      try {
        if (HasFinished(insert)) break;
        const bool is_urgent = stop.stop_requested() || state_ != "RUNNING";
        if (steady_clock::now() - looked < (is_urgent ? std::chrono::seconds(1) : kStatusPause)) continue;
        LookAtJob();
        looked = steady_clock::now();
      } catch (const GatewayAway& error) {
        if (steady_clock::now() - looked < kLongestSilence && !stop.stop_requested()) continue;
        throw RunError(fmt::format("{}; {} may still run on Flink", error.what(), Job()));
      }
      // Only a job that runs can take a savepoint.
      const bool can_stop = script_.streaming ? state_ == "RUNNING" : !id_.empty() && !HasEnded(state_);
      if (stop.stop_requested() && can_stop && Stop()) return;
    }
    LogInfo("{} has finished on Flink", Job());
  }

  /// Returns false if it is too early.
  bool Stop() {
    if (!script_.streaming) {
      control_.Execute("STOP JOB " + Text(id_));
      throw RunError(fmt::format("{} was cancelled, since a batch job has no savepoint", Job()));
    }
    Session::Result result;
    try {
      // By default the gateway gives up after a minute, while the savepoint may take as long as a checkpoint.
      if (!script_.settings.contains("client.timeout")) {
        control_.Execute("SET 'client.timeout' = " + Text(script_.settings.at(kCheckpointTimeoutSetting)));
      }
      result = control_.Execute("STOP JOB " + Text(id_) + " WITH SAVEPOINT");
    } catch (const RunError& error) {
      if (std::string_view(error.what()).find("Not all required tasks are currently running") != std::string::npos) {
        return false;
      }
      throw RunError(fmt::format("{} has no savepoint, and may still run on Flink: {}", Job(), error.what()));
    }
    if (result.empty() || result[0].empty()) throw RunError(fmt::format("Flink named no savepoint of {}", Job()));
    LogInfo("{} has stopped; go on with --from-savepoint {}", Job(), result[0][0]);
    return true;
  }

  const Script& script_;
  Session control_;
  Session session_;
  std::set<std::string> earlier_;
  std::string id_;
  std::string state_;
};

}  // namespace

void RunOnFlink(const Script& script, const std::string& gateway, const std::stop_token& stop) {
  CheckGatewayUrl(gateway);
  for (const std::string& password : script.Passwords()) RememberSecret(password);  // Flink's errors may quote it.
  Submission(script, gateway).Run(stop);
}

}  // namespace etl::flink

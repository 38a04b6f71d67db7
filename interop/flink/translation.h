#pragma once

// Writes a job as Flink SQL with the same results. Only what is known to mean the same is written.

#include <map>
#include <string>
#include <vector>

#include "config/node.h"
#include "engine/plan/plan.h"
#include "interop/flink/statement.h"

namespace etl::flink {

/// What the job's `flink.*` settings and the command line say.
struct Request {
  std::string gateway;
  std::map<std::string, std::string> java_udfs;  // Classes, by the UDF's name in upper case.
  std::vector<std::string> jars;                 // As the gateway finds them.
  std::map<std::string, std::string> settings;   // Flink's own.
  bool may_connect = false;                      // To count the partitions of a topic.
};

inline constexpr const char* kSavepointFolderSetting = "execution.checkpointing.savepoint-dir";
inline constexpr const char* kCheckpointTimeoutSetting = "execution.checkpointing.timeout";  // Each stream has it.
inline constexpr const char* kRestoreSetting = "execution.state-recovery.path";

struct Script {
  std::string job_name;
  bool streaming = false;
  std::map<std::string, std::string> settings;
  std::vector<Statement> statements;  // The last one starts the job.

  /// The values of the secret settings and properties.
  std::vector<std::string> Passwords() const;
};

/// `root` is the job's tree. Throws JobError.
Request ReadRequest(const Node& root);

/// `plan` is that of `job`. Throws a JobError that names each block's first part that cannot be carried over.
Script Translate(const JobSpec& job, const Plan& plan, const FunctionCatalog& functions, const Request& request);

/// For Flink's SQL client, with no secret.
std::string Print(const Script& script);

}  // namespace etl::flink

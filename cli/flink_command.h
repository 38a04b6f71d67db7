#pragma once

#include <string>
#include <vector>

#include "cli/exit_status.h"
#include "cli/loaded_job.h"

namespace etl {

/// Each outranks what the job's `env` says.
struct FlinkArguments {
  std::string gateway;
  std::vector<std::string> java_udfs;  // Each is NAME=CLASS.
  std::vector<std::string> jars;
  std::string savepoint_folder;
  std::string savepoint;  // To start from.
};

/// `explain --format flink-sql`.
ExitStatus PrintFlinkSqlCommand(const JobArguments& arguments, const FlinkArguments& flink_arguments);

/// `--engine flink`. With `only_check`, it ends once the job is translated.
ExitStatus RunOnFlinkCommand(const JobArguments& arguments, const FlinkArguments& flink_arguments, bool only_check);

}  // namespace etl

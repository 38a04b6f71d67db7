#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/exit_status.h"

namespace etl {

struct RunArguments {
  std::string job_file;
  std::vector<std::string> variables;
  std::optional<std::string> name;
  std::vector<std::string> udf_folders;
  std::vector<std::string> embedded_topics;  // Each is TOPIC=FILE.
  bool check_only = false;
  bool strict = false;
};

/// Checks the job and, unless asked only to check, runs it. Throws what goes wrong before the run begins.
ExitStatus RunCommand(const RunArguments& arguments);

}  // namespace etl

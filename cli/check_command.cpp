#include "cli/check_command.h"

#include "engine/log.h"

namespace etl {

ExitStatus CheckCommand(const JobArguments& arguments, FileSystem& /*files*/) {
  LoadedJob(arguments, LoadedJob::Use::kInspect).NewPlan();
  LogInfo("{}: the job is valid", arguments.job_file);
  return kSuccess;
}

}  // namespace etl

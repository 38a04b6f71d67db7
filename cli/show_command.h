#pragma once

#include "cli/exit_status.h"
#include "cli/loaded_job.h"
#include "engine/io/file_system.h"

namespace etl {

struct ShowArguments {
  bool json = false;
  bool replay = false;  // The checkpoint of the job's replays, in place of its own.
};

/// `etl-engine checkpoint show`. Asks the sources for their lag, changes nothing, and works while the job runs.
ExitStatus ShowCommand(const JobArguments& job_arguments, const ShowArguments& arguments, FileSystem& files);

}  // namespace etl

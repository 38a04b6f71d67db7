#pragma once

#include "cli/exit_status.h"
#include "cli/loaded_job.h"
#include "engine/io/file_system.h"

namespace etl {

/// `etl-engine checkpoint show`. Asks the sources for their lag, changes nothing, and works while the job runs.
ExitStatus ShowCommand(const JobArguments& arguments, bool json, FileSystem& files);

}  // namespace etl

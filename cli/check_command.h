#pragma once

#include "cli/exit_status.h"
#include "cli/loaded_job.h"
#include "engine/io/file_system.h"

namespace etl {

/// `etl-engine --check`. Connects to nothing, and locks and creates nothing. Throws JobError if the job is wrong.
ExitStatus CheckCommand(const JobArguments& arguments, FileSystem& files);

}  // namespace etl

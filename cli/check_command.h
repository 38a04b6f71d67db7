#pragma once

#include "cli/exit_status.h"
#include "cli/loaded_job.h"
#include "engine/io/file_system.h"

namespace etl {

/// `etl-engine --check`: prints each sink's guarantee, and how the job would start. Connects to nothing, and locks and
/// creates nothing. Throws JobError if the job is wrong, and returns kRunFailed if it cannot resume.
ExitStatus CheckCommand(const JobArguments& arguments, FileSystem& files);

}  // namespace etl

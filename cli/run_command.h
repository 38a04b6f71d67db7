#pragma once

#include <functional>
#include <stop_token>

#include "cli/exit_status.h"
#include "cli/loaded_job.h"
#include "engine/io/file_system.h"

namespace etl {

/// Runs a job, logs its failure if it has one, and ends with the summary. `new_plan` is called for each start.
/// Throws what the first call throws. Ends the process if a thread of the job is stuck.
ExitStatus RunJob(const std::function<Plan()>& new_plan, FileSystem& files, const std::stop_token& stop);

/// `etl-engine --config FILE`. Throws what goes wrong before the run begins.
ExitStatus RunCommand(const JobArguments& arguments, FileSystem& files);

}  // namespace etl

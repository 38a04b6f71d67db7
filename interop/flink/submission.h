#pragma once

#include <stop_token>
#include <string>

#include "interop/flink/translation.h"

namespace etl::flink {

/// Submits the script and waits for the job's end. On `stop`, a streaming job is stopped with a savepoint, and a batch
/// job is cancelled. Throws JobError if nothing was sent for a fault of the job, and RunError unless the job has
/// finished or has a savepoint.
void RunOnFlink(const Script& script, const std::string& gateway, const std::stop_token& stop);

}  // namespace etl::flink

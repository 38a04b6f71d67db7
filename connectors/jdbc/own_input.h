#pragma once

#include "config/job_spec.h"
#include "connectors/jdbc/settings.h"

namespace etl::jdbc {

/// Throws JobError if the sink's save mode would empty a table that a Jdbc source of the job reads by the same address.
void RefuseEmptyingOwnInput(const Settings& settings, const StepSpec& sink, const JobSpec& job);

}  // namespace etl::jdbc

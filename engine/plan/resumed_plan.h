#pragma once

#include "engine/io/file_system.h"
#include "engine/plan/plan.h"

namespace etl {

/// As MakePlan, but a source may take its tables from the job's checkpoint. If they have changed there, the job is also
/// planned as it was before, and what differs in a sink's input is what reaches it of the change.
Plan MakeResumedPlan(const JobSpec& job, const Registry& registry, const FunctionCatalog& functions, Warnings& warnings,
                     FileSystem& files, const Lessons& studied = {});

}  // namespace etl

#pragma once

#include "engine/plan/plan.h"

namespace etl {

/// If the job has `share_partitions`, throws one JobError with all that would be wrong in more than one process.
/// Only what runs the job itself asks, since a preview, a test and Flink each see all of its input.
void CheckSharingRules(const Plan& plan);

/// Throws JobError if the job has `share_partitions`, for the commands that work on a checkpoint folder.
void RequireCheckpointFolder(const Plan& plan);

/// Whether the step is a source that the processes of such a job share, and not one that each reads for itself.
inline bool IsStream(const PlanStep& step) { return step.source && !step.is_reference && !step.only_looked_up; }

}  // namespace etl

#pragma once

#include "engine/plan/plan.h"

namespace etl {

/// Throws JobError if the dead letters would share their target with the job's input or output, and warns of settings
/// for rejected rows that cannot do what they seem to.
void CheckDeadLetterRules(const JobSpec& job, const Plan& plan, Warnings& warnings);

}  // namespace etl

#pragma once

#include "engine/plan/plan.h"
#include "engine/replay/router.h"
#include "engine/replay/survey.h"

namespace etl::replay {

/// Turns a job's plan into that of its replay: each source gives the rows of its letters that the survey found waiting,
/// and connects to nothing else. The survey must outlive the plan. Throws JobError if a letter has no sure way.
Plan MakeReplayPlan(Plan plan, const Survey& survey, const Renames& renames);

}  // namespace etl::replay

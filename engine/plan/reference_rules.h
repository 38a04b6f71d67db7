#pragma once

#include "engine/plan/plan.h"

namespace etl {

/// Every run reads a reference again, so only a join may bring its rows together with a stream's. Throws JobError if
/// they reach a sink or an operator by a union.
void CheckReferenceRules(const Plan& plan);

}  // namespace etl

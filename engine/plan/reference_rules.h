#pragma once

#include <vector>

#include "engine/plan/plan.h"

namespace etl {

/// Whose rows a step gives or, if it is a sink, takes. Those of a reference that is joined with a stream are the
/// stream's.
struct Feed {
  bool reference = false;
  bool stream = false;
};

/// By step.
std::vector<Feed> TraceFeeds(const Plan& plan);

/// Every run reads a reference again, so only a join may bring its rows together with a stream's. Throws JobError if
/// they reach a sink without that, or an operator by a union.
void CheckReferenceRules(const Plan& plan);

}  // namespace etl

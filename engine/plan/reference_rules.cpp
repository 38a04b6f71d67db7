#include "engine/plan/reference_rules.h"

#include <fmt/core.h>

#include <vector>

namespace etl {

void CheckReferenceRules(const Plan& plan) {
  struct Feed {
    bool reference = false;
    bool stream = false;
  };
  std::vector<Feed> feeds(plan.steps.size());
  for (size_t index = 0; index < plan.steps.size(); ++index) {
    const PlanStep& step = plan.steps[index];
    Feed given = step.source ? Feed{step.is_reference, !step.is_reference} : feeds[index];
    if (step.keyed && given.stream) given.reference = false;
    for (const size_t consumer : step.consumers) {
      const PlanStep& next = plan.steps[consumer];
      Feed& fed = feeds[consumer];
      fed = {fed.reference || given.reference, fed.stream || given.stream};
      // Each port of an operator stands by itself.
      const Feed taken = next.keyed ? given : fed;
      if (next.transform || !taken.reference || !taken.stream) continue;
      throw JobError(next.where, fmt::format("{} gets the union of a stream and a table that each run reads again, "
                                             "whose rows would so come more than once; join that table instead",
                                             next.plugin));
    }
  }
}

}  // namespace etl

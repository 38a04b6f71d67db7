#include "engine/plan/reference_rules.h"

#include <fmt/core.h>

#include <algorithm>

namespace etl {

std::vector<Feed> TraceFeeds(const Plan& plan) {
  std::vector<Feed> feeds(plan.steps.size());
  for (size_t index = 0; index < plan.steps.size(); ++index) {
    const PlanStep& step = plan.steps[index];
    Feed& feed = feeds[index];
    if (step.source) feed = {.reference = step.is_reference, .stream = !step.is_reference};
    if (step.keyed && feed.stream) feed.reference = false;
    for (const size_t consumer : step.consumers) {
      feeds[consumer].reference |= feed.reference;
      feeds[consumer].stream |= feed.stream;
    }
  }
  return feeds;
}

void CheckReferenceRules(const Plan& plan) {
  const std::vector<Feed> feeds = TraceFeeds(plan);
  const auto is_mixed = [&](size_t step) { return feeds[step].reference && feeds[step].stream; };
  for (size_t index = 0; index < plan.steps.size(); ++index) {
    const PlanStep& step = plan.steps[index];
    // A query may pass on just the reference among its inputs.
    if (step.sink && feeds[index].reference && !feeds[index].stream) {
      throw JobError(step.where, fmt::format("{} gets only the rows of a table that each run reads again, and so would "
                                             "repeat them; write those with a batch job",
                                             step.plugin));
    }
    if (!(step.sink && is_mixed(index)) && std::ranges::none_of(step.ports, is_mixed)) continue;
    throw JobError(step.where, fmt::format("{} gets the union of a stream and a table that each run reads again, "
                                           "whose rows would so come more than once; join that table instead",
                                           step.plugin));
  }
}

}  // namespace etl

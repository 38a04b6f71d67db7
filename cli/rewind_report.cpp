#include "cli/rewind_report.h"

#include <absl/strings/str_join.h>

#include "cli/report.h"
#include "engine/replay/replay_checkpoint.h"

namespace etl {
namespace {

struct Effect {
  bool repeats = false;
  bool skips = false;

  void Add(Effect other) {
    repeats |= other.repeats;
    skips |= other.skips;
  }
};

Positions PositionsOf(const checkpoint::Manifest& manifest, const std::string& source) {
  return manifest.positions.contains(source) ? manifest.positions.at(source) : Positions();
}

/// Says what the move of one split does, and adds that to `effect`.
std::string DescribeSplit(const Progress::Split& from, const Progress::Split& to, const std::string& unit,
                          Effect& effect) {
  const bool offset_is_void = !from.problem.empty() && !from.lag && to.lag;  // As that of another cluster.
  if (!from.offset || !to.offset || offset_is_void) {
    effect.Add({.repeats = true, .skips = true});
    return "may repeat or skip rows" + (offset_is_void ? ": " + from.problem : "");
  }
  const int64_t distance = *to.offset - *from.offset;
  effect.Add({.repeats = distance < 0, .skips = distance > 0});
  const std::string text =
      distance == 0 ? "stays" : fmt::format("{} {} {}", distance < 0 ? "repeats" : "skips", std::abs(distance), unit);
  return to.problem.empty() ? text : fmt::format("{}; but {}", text, to.problem);
}

Effect PrintSourceMove(const PlanStep& step, const Positions& from, const Positions& to) {
  if (from == to) {
    PrintSafely("source {} stays where it is", step.name);
    return {};
  }
  Progress before = step.source->Measure(from);
  Progress after = step.source->Measure(to);
  for (const auto& [name, split] : before.splits) after.splits.try_emplace(name);
  PrintSafely("source {}{}", step.name, after.failure.empty() ? "" : ", which could not be asked: " + after.failure);
  Effect effect;
  TextTable table{{"split", "from", "to"}};
  for (const auto& [name, split] : after.splits) {
    const Progress::Split& old = before.splits[name];
    table.push_back(
        {name, NumberCell(old.offset), NumberCell(split.offset), DescribeSplit(old, split, after.unit, effect)});
  }
  PrintTable(table);
  return effect;
}

Effect PrintReplayMove(const checkpoint::Manifest& from, const checkpoint::Manifest& to) {
  const replay::LetterSet before = replay::ReplayedLetters(from);
  const replay::LetterSet after = replay::ReplayedLetters(to);
  replay::LetterSet either = before;
  either.Add(after.ToPositions());
  const int64_t repeated = either.size() - after.size();
  const int64_t skipped = either.size() - before.size();
  if (repeated > 0) PrintSafely("{} dead letters that were replayed will wait again", repeated);
  if (skipped > 0) PrintSafely("{} dead letters that wait will count as replayed", skipped);
  if (repeated + skipped == 0) PrintLine("the same dead letters count as replayed");
  return {.repeats = repeated > 0, .skips = skipped > 0};
}

void PrintSinkEffect(const PlanStep& step, Effect effect, bool dead_letters) {
  const Guarantee guarantee = step.sink->guarantee();
  std::vector<std::string> parts;
  if (!IsExactlyOnce(guarantee) && !IsAtLeastOnce(guarantee)) {
    parts.emplace_back("keeps no rows");
  } else if (dead_letters) {
    parts.emplace_back(effect.repeats ? "gets another letter for each repeated row that is rejected again"
                                      : "gets no letter twice");
  } else {
    if (effect.repeats) parts.emplace_back("gets the repeated rows a second time");
    if (effect.repeats && IsExactlyOnce(guarantee)) parts.back() += ", since its guarantee does not span a rewind";
    if (effect.skips) parts.emplace_back("never gets the skipped rows");
    if (parts.empty()) parts.emplace_back("has no row repeated or skipped by the move");
  }
  if (guarantee.transactional) parts.emplace_back("has its markers accepted as they are");
  const std::string target = step.sink->target();
  PrintSafely("sink {}{}: {}\n  {}", step.name, target.empty() ? "" : ", " + target, guarantee.promise,
              absl::StrJoin(parts, "\n  "));
}

}  // namespace

void PrintMove(const Plan& plan, const checkpoint::Manifest& from, const checkpoint::Manifest& to,
               bool reads_were_later) {
  std::vector<Effect> effects(plan.steps.size());
  const Effect of_replay = plan.replays ? PrintReplayMove(from, to) : Effect();
  for (size_t index = 0; index < plan.steps.size(); ++index) {
    const PlanStep& step = plan.steps[index];
    if (!step.source || step.only_looked_up || step.is_reference) continue;
    Effect effect =
        plan.replays ? of_replay : PrintSourceMove(step, PositionsOf(from, step.name), PositionsOf(to, step.name));
    effect.repeats |= reads_were_later;
    for (const size_t sink : SinksReachedFrom(plan, index)) effects[sink].Add(effect);
    if (plan.dead_letters) effects[*plan.dead_letters].Add(effect);
  }
  for (size_t index = 0; index < plan.steps.size(); ++index) {
    if (plan.steps[index].sink) PrintSinkEffect(plan.steps[index], effects[index], plan.dead_letters == index);
  }
}

}  // namespace etl

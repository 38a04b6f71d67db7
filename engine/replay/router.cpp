#include "engine/replay/router.h"

#include <absl/strings/str_join.h>
#include <fmt/core.h>

#include <algorithm>
#include <string_view>

#include "engine/plan/reach.h"

namespace etl::replay {
namespace {

/// "Jdbc" for "Jdbc<orders".
std::string_view PluginOf(std::string_view name) { return name.substr(0, name.find_first_of(":<#")); }

template <class Predicate>
std::optional<size_t> FindOnly(std::span<const PlanStep> steps, Predicate matches) {
  if (std::ranges::count_if(steps, matches) != 1) return std::nullopt;
  return std::ranges::find_if(steps, matches) - steps.begin();
}

std::string QuotedNames(std::span<const PlanStep> steps) {
  return absl::StrJoin(steps, ", ", [](std::string* out, const PlanStep& step) { *out += '"' + step.name + '"'; });
}

/// `passed` says that the step has given the rows, and so has counted the records behind them.
[[noreturn]] void RefuseOperator(const PlanStep& step, const Address& address, bool passed) {
  constexpr std::string_view kAfter =
      "The state has counted their records, so do not send those again: put the mended rows in the target yourself";
  constexpr std::string_view kBefore =
      "Send the mended records to the job's input instead; every branch of the job then gets them, and a late row is "
      "late again";
  throw JobError(fmt::format(
      "nothing was replayed: some dead letters ({}) {} \"{}\", which keeps state, and a replay runs without the job's "
      "state. {}. Or mend the job and read its input again, with `etl-engine checkpoint rewind`. To replay the other "
      "letters, choose them with --stage",
      absl::StrJoin(address.way, " > "), passed ? "come from" : "must go through", step.name,
      passed ? kAfter : kBefore));
}

}  // namespace

Router::Router(const Plan& plan, const Renames& renames)
    : renames_(renames), steps_(plan.steps.data(), plan.dead_letters.value_or(plan.steps.size())) {
  for (const auto& [old_name, name] : renames) {
    if (Find(old_name)) continue;
    throw JobError(fmt::format("--rename names the step \"{}\", and the job has {}", name, QuotedNames(steps_)));
  }
}

Path Router::PathOf(const Address& address) const {
  const Route& way = address.way;
  for (size_t i = 0; i < way.size(); ++i) {
    if (const std::optional<size_t> step = Find(way[i]); step && steps_[*step].keyed) {
      RefuseOperator(steps_[*step], address, /*passed=*/i == 0 || i + 1 < way.size());
    }
  }
  const std::optional<size_t> source = FindSource(way.front());
  if (!source || !steps_[*source].source) Refuse(address, way.front(), "the job has no such source");
  Path path = {*source};

  // Up to its branch the row has been shared with other steps. Beyond that, every sink still lacks it.
  bool in_branch = address.branch.empty();
  for (size_t i = 1; i < way.size(); ++i) {
    const bool is_sink = i + 1 == way.size() && !address.target.empty();
    const std::optional<size_t> step = is_sink ? FindSink(way[i], address.target) : Find(way[i]);
    if (step && Extend(path, *step)) {
      in_branch = in_branch || way[i] == address.branch;
    } else if (in_branch) {
      break;
    } else if (step) {
      Refuse(address, way[i], fmt::format("not exactly one way leads there from \"{}\"", steps_[path.back()].name));
    } else {
      Refuse(address, way[i],
             is_sink ? fmt::format("the job has no one sink for the {}", address.target) : "the job has no such step");
    }
  }
  const std::vector<bool> onward = ReachedFrom(steps_, path.back());
  for (size_t step = 0; step < steps_.size(); ++step) {
    if (steps_[step].keyed && (onward[step] || std::ranges::count(path, step) > 0)) {
      RefuseOperator(steps_[step], address, /*passed=*/false);
    }
  }
  return path;
}

std::optional<size_t> Router::Find(const std::string& name) const {
  const auto renamed = renames_.find(name);
  const std::string& wanted = renamed == renames_.end() ? name : renamed->second;
  return FindOnly(steps_, [&](const PlanStep& step) { return step.name == wanted; });
}

std::optional<size_t> Router::FindSource(const std::string& name) const {
  if (const std::optional<size_t> named = Find(name)) return named;
  // Only a job's one source can do without a table name.
  return FindOnly(steps_, [&](const PlanStep& step) { return step.source && step.plugin == name; });
}

/// A sink's name changes with its inputs, and with the order of the blocks. What it writes to tells more.
std::optional<size_t> Router::FindSink(const std::string& name, const std::string& target) const {
  const auto is_alike = [&](const PlanStep& step) {
    return step.sink && step.plugin == PluginOf(name) && step.sink->target() == target;
  };
  const std::optional<size_t> named = Find(name);
  if (named && (renames_.contains(name) || is_alike(steps_[*named]))) return named;
  return FindOnly(steps_, is_alike);
}

/// Goes straight to the goal, or else through steps that were put in between, if there is only one way.
bool Router::Extend(Path& path, size_t goal) const {
  const size_t from = path.back();
  if (goal <= from) return false;
  if (std::ranges::count(steps_[from].consumers, goal) > 0) {
    path.push_back(goal);
    return true;
  }
  std::vector<int> ways(steps_.size());  // From each step to the goal, counted up to two.
  ways[goal] = 1;
  for (size_t step = goal; step-- > from;) {
    for (const size_t consumer : steps_[step].consumers) ways[step] = std::min(2, ways[step] + ways[consumer]);
  }
  if (ways[from] != 1) return false;
  while (path.back() != goal) {
    path.push_back(*std::ranges::find_if(steps_[path.back()].consumers, [&](size_t next) { return ways[next] > 0; }));
  }
  return true;
}

void Router::Refuse(const Address& address, const std::string& step, std::string_view problem) const {
  throw JobError(fmt::format(
      "nothing was replayed: some dead letters must go by \"{0}\" ({1}), and {2}. On another way they could reach a "
      "sink that has their rows already. Say which step has taken its place, with --rename '{0}=NAME', where NAME is "
      "one of {3}; or leave them waiting, and choose others with --stage",
      step, absl::StrJoin(address.way, " > "), problem, QuotedNames(steps_)));
}

}  // namespace etl::replay

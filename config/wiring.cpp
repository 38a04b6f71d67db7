#include "config/wiring.h"

#include <absl/strings/str_join.h>
#include <fmt/core.h>

#include <algorithm>

#include "config/suggest.h"

namespace etl {
namespace {

[[noreturn]] void FailUnnamed(const StepSpec& step, const std::string& key, const std::string& old_key) {
  std::string hint;
  for (const Node::Member& member : step.options.members()) {
    if (ClosestMatch(member.key, {key, old_key})) hint = fmt::format("; did you mean it by \"{}\"?", member.key);
  }
  throw JobError(step.where, fmt::format("{} needs the option \"{}\" (or \"{}\"), since the job has several sources, "
                                         "transforms or sinks{}",
                                         step.plugin, key, old_key, hint));
}

bool IsSimpleChain(const std::vector<UnwiredStep>& steps) {
  const auto same_kind = [](const UnwiredStep& a, const UnwiredStep& b) { return a.step.kind == b.step.kind; };
  return std::ranges::adjacent_find(steps, same_kind) == steps.end();
}

void ConnectInOrder(std::vector<UnwiredStep>& steps, Warnings& warnings) {
  for (size_t i = 1; i < steps.size(); ++i) {
    auto& [step, names] = steps[i];
    const StepSpec& previous = steps[i - 1].step;
    step.inputs = {i - 1};
    for (const std::string& name : names.value) {
      if (name == previous.output) continue;
      warnings.Add(names.where, fmt::format("{} reads from {}, the step before it, whose table is not named \"{}\"",
                                            step.plugin, previous.plugin, name));
    }
  }
}

/// The table of each source and transform, by the step's index.
std::vector<std::string> TableNames(const std::vector<UnwiredStep>& steps) {
  std::vector<std::string> tables;
  for (const auto& [step, names] : steps) {
    if (step.kind == StepKind::kSink) break;
    if (step.output.empty()) FailUnnamed(step, "plugin_output", "result_table_name");
    if (const auto earlier = std::ranges::find(tables, step.output); earlier != tables.end()) {
      const StepSpec& other = steps[earlier - tables.begin()].step;
      throw JobError(step.where,
                     fmt::format("the table \"{}\" is already made by {} on line {}; give each its own name",
                                 step.output, other.plugin, other.where.line));
    }
    tables.push_back(step.output);
  }
  return tables;
}

void ConnectByName(std::vector<UnwiredStep>& steps, Warnings& warnings) {
  const std::vector<std::string> tables = TableNames(steps);
  std::vector<bool> is_read(tables.size());
  for (auto& [step, names] : steps) {
    if (step.kind == StepKind::kSource) continue;
    if (names.value.empty()) FailUnnamed(step, "plugin_input", "source_table_name");
    for (const std::string& name : names.value) {
      const size_t input = std::ranges::find(tables, name) - tables.begin();
      if (input == tables.size()) {
        std::vector<std::string> others = tables;
        std::erase(others, step.output);
        std::string hint = DidYouMean(name, others);
        if (hint.empty()) hint = "; the tables are " + absl::StrJoin(tables, ", ");
        throw JobError(names.where, fmt::format("no source or transform makes the table \"{}\"{}", name, hint));
      }
      if (std::ranges::count(step.inputs, input)) {
        warnings.Add(names.where, fmt::format("the table \"{}\" is listed twice, and is read once", name));
        continue;
      }
      step.inputs.push_back(input);
      is_read[input] = true;
    }
  }
  for (size_t i = 0; i < tables.size(); ++i) {
    if (is_read[i]) continue;
    throw JobError(
        steps[i].step.where,
        fmt::format("nothing reads the table \"{}\"; make it the input of a transform or a sink, or remove {}",
                    tables[i], steps[i].step.plugin));
  }
}

/// Puts each step after its inputs, and otherwise keeps the order.
class StepSorter {
 public:
  explicit StepSorter(std::vector<UnwiredStep>& steps) : steps_(steps), positions_(steps.size()) {}

  std::vector<StepSpec> Sort() {
    for (size_t i = 0; i < steps_.size(); ++i) Place(i);
    return std::move(sorted_);
  }

 private:
  size_t Place(size_t index) {
    if (positions_[index]) return *positions_[index];
    StepSpec& step = steps_[index].step;
    if (const auto start = std::ranges::find(readers_, index); start != readers_.end()) {
      const auto name = [&](std::string* out, size_t reader) { *out += steps_[reader].step.output; };
      throw JobError(step.where,
                     fmt::format("transforms feed each other in a circle: {} is made from {}",
                                 absl::StrJoin(start, readers_.end(), " is made from ", name), step.output));
    }
    readers_.push_back(index);
    for (size_t& input : step.inputs) input = Place(input);
    readers_.pop_back();
    positions_[index] = sorted_.size();
    sorted_.push_back(std::move(step));
    return *positions_[index];
  }

  std::vector<UnwiredStep>& steps_;
  std::vector<std::optional<size_t>> positions_;
  std::vector<size_t> readers_;  // The steps that wait for the one being placed.
  std::vector<StepSpec> sorted_;
};

}  // namespace

std::vector<StepSpec> WireSteps(std::vector<UnwiredStep> steps, Warnings& warnings) {
  if (IsSimpleChain(steps)) {
    ConnectInOrder(steps, warnings);
  } else {
    ConnectByName(steps, warnings);
  }
  return StepSorter(steps).Sort();
}

}  // namespace etl

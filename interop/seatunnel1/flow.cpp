#include "interop/seatunnel1/flow.h"

#include <absl/strings/str_join.h>
#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "config/suggest.h"
#include "engine/data/text.h"

namespace etl::seatunnel1 {

std::string Flow::UnusedName(std::string_view stem) const {
  std::string name(stem);
  const auto is_taken = [&](const Entry& step) { return EqualsIgnoringCase(step.table, name); };
  for (int repeat = 2; std::ranges::any_of(steps_, is_taken); ++repeat) name = fmt::format("{}_{}", stem, repeat);
  return name;
}

Flow::Step Flow::AddSource(Block source, std::string_view stem, bool is_reference) {
  if (is_reference) source.SetFlag("reference", true);
  steps_.push_back({StepKind::kSource, std::move(source), UnusedName(stem), {}, is_reference});
  return steps_.size() - 1;
}

Flow::Step Flow::AddTransform(Block transform, std::string_view stem, std::vector<Step> inputs) {
  const bool is_reference = std::ranges::all_of(inputs, [&](Step input) { return IsReference(input); });
  steps_.push_back({StepKind::kTransform, std::move(transform), UnusedName(stem), std::move(inputs), is_reference});
  return steps_.size() - 1;
}

void Flow::AddSink(Block sink, Step input) { steps_.push_back({StepKind::kSink, std::move(sink), "", {input}}); }

void Flow::Register(const std::string& name, Step step) {
  std::erase_if(names_, [&](const auto& known) { return EqualsIgnoringCase(known.first, name); });
  names_.emplace_back(name, step);
}

std::optional<Flow::Step> Flow::Find(std::string_view name) const {
  for (const auto& [known, step] : names_) {
    if (EqualsIgnoringCase(known, name)) return step;
  }
  return std::nullopt;
}

std::string Flow::Suggest(std::string_view name) const {
  std::vector<std::string> known;
  known.reserve(names_.size());
  for (const auto& registered : names_) known.push_back(registered.first);
  if (known.empty()) return "; an earlier block names one with result_table_name";
  const std::string hint = DidYouMean(name, known);
  return hint.empty() ? "; the tables so far are " + absl::StrJoin(known, ", ") : hint;
}

Flow::Step Flow::Require(const Node& name) const {
  if (const std::optional<Step> step = Find(name.text())) return *step;
  throw JobError(name.where(), fmt::format("there is no table {}{}", Excerpt(name.text()), Suggest(name.text())));
}

void Flow::WriteTo(Block& job, Warnings& warnings) const {
  std::vector<bool> needed(steps_.size());
  std::vector<bool> is_read(steps_.size());
  for (Step index = steps_.size(); index-- > 0;) {
    const Entry& step = steps_[index];
    needed[index] = needed[index] || step.kind == StepKind::kSink;
    if (!needed[index] && !is_read[index])
      warnings.Add(step.block.where(), "no output gets the events of this block, so it is not run");
    for (const Step input : step.inputs) {
      needed[input] = needed[input] || needed[index];
      is_read[input] = true;
    }
  }
  for (const StepKind kind : {StepKind::kSource, StepKind::kTransform, StepKind::kSink}) {
    std::vector<Node> section;
    for (Step index = 0; index < steps_.size(); ++index) {
      const Entry& step = steps_[index];
      if (step.kind != kind || !needed[index]) continue;
      Block block = step.block;
      std::vector<std::string> inputs;
      inputs.reserve(step.inputs.size());
      for (const Step input : step.inputs) inputs.push_back(steps_[input].table);
      if (!inputs.empty()) block.Set("plugin_input", inputs);
      if (!step.table.empty()) block.Set("plugin_output", step.table);
      section.push_back(block.ToNode());
    }
    if (!section.empty()) job.Set(std::string(SectionName(kind)), Node::List(std::move(section), job.where()));
  }
}

}  // namespace etl::seatunnel1

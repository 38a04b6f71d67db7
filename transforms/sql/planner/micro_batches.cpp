#include "transforms/sql/planner/micro_batches.h"

#include <fmt/core.h>

#include <algorithm>
#include <string>
#include <utility>

#include "transforms/sql/query_error.h"
#include "transforms/sql/stateful/micro_batch.h"

namespace etl::sql::planner {
namespace {

enum class Through { kAllParts, kTransforms };

/// The inputs whose rows reach those sources.
std::set<size_t> InputsBehind(std::span<const size_t> sources, size_t inputs, std::span<const Part> parts,
                              Through through = Through::kAllParts) {
  std::set<size_t> found;
  for (const size_t source : sources) {
    if (source < inputs) {
      found.insert(source);
    } else if (const Part& part = parts[source - inputs]; part.transform || through == Through::kAllParts) {
      found.merge(InputsBehind(part.inputs, inputs, parts, through));
    }
  }
  return found;
}

std::string Called(const NamedInput& input) {
  return input.name.empty() ? "the input" : fmt::format(R"(the input "{}")", input.name);
}

/// A reference's rows come once, so only a port that takes nothing else can keep them for later micro-batches.
void RefuseMixedUnion(size_t source, std::span<const NamedInput> inputs, std::span<const Part> parts) {
  if (source < inputs.size() || !parts[source - inputs.size()].transform) return;
  for (const size_t branch : parts[source - inputs.size()].inputs) {
    if (AreReferences({&branch, 1}, inputs, parts)) {
      const size_t reference = *InputsBehind({&branch, 1}, inputs.size(), parts).begin();
      throw QueryError(0, fmt::format("{} is a reference, whose rows come only once, so its union with a stream cannot "
                                      "be grouped, joined or ranked for each checkpoint; join it instead",
                                      Called(inputs[reference])));
    }
    RefuseMixedUnion(branch, inputs, parts);
  }
}

void RefuseChanges(const Part& part, std::span<const NamedInput> inputs, std::span<const Part> parts) {
  for (const size_t input : InputsBehind(part.inputs, inputs.size(), parts, Through::kTransforms)) {
    if (!inputs[input].changes) continue;
    throw QueryError(0, fmt::format("{} has updates or deletes, which may be about the rows of an earlier checkpoint; "
                                    "use scope = job, or make rows of them with a RowKindExtractor",
                                    Called(inputs[input])));
  }
}

/// Puts a pulse of each input that is a stream before all other parts, and gives those operators a port for each.
void AddPulses(std::vector<Part>& parts, std::span<const NamedInput> inputs, const std::set<size_t>& operators) {
  std::vector<Part> pulses;
  for (const size_t input : InputsBehind(parts.back().inputs, inputs.size(), parts)) {
    if (inputs[input].is_reference) continue;
    pulses.push_back({.name = pulses.empty() ? "pulse" : fmt::format("pulse#{}", pulses.size() + 1),
                      .inputs = {input},
                      .transform = MakePulse()});
  }
  for (Part& part : parts) {
    for (size_t& source : part.inputs) source += source < inputs.size() ? 0 : pulses.size();
  }
  for (const size_t number : operators) {
    std::vector<size_t>& ports = parts[number - inputs.size()].inputs;
    for (size_t pulse = 0; pulse < pulses.size(); ++pulse) ports.push_back(inputs.size() + pulse);
  }
  parts.insert(parts.begin(), std::make_move_iterator(pulses.begin()), std::make_move_iterator(pulses.end()));
}

}  // namespace

bool AreReferences(std::span<const size_t> sources, std::span<const NamedInput> inputs, std::span<const Part> parts) {
  return std::ranges::all_of(InputsBehind(sources, inputs.size(), parts),
                             [&](size_t input) { return inputs[input].is_reference; });
}

std::vector<Part> RunInMicroBatches(std::vector<Part> parts, std::span<const NamedInput> inputs,
                                    const std::set<size_t>& give_without_rows) {
  std::set<size_t> pulsed;
  for (size_t index = 0; index < parts.size(); ++index) {
    Part& part = parts[index];
    if (!part.keyed) continue;
    if (AreReferences(part.inputs, inputs, parts)) {
      part.keyed = RunOnce(std::move(part.keyed));
      continue;
    }
    RefuseChanges(part, inputs, parts);
    std::vector<bool> reference_ports;
    for (const size_t source : part.inputs) {
      reference_ports.push_back(AreReferences({&source, 1}, inputs, parts));
      if (!reference_ports.back()) RefuseMixedUnion(source, inputs, parts);
    }
    part.keyed = RunForEachCheckpoint(std::move(part.keyed), std::move(reference_ports));
    if (give_without_rows.contains(inputs.size() + index)) pulsed.insert(inputs.size() + index);
  }
  if (!pulsed.empty()) AddPulses(parts, inputs, pulsed);
  return parts;
}

void RefuseReferences(std::span<const Part> parts, std::span<const NamedInput> inputs) {
  for (const Part& part : parts) {
    if (!part.keyed) continue;
    for (const size_t input : InputsBehind(part.inputs, inputs.size(), parts, Through::kTransforms)) {
      if (!inputs[input].is_reference) continue;
      throw QueryError(0, fmt::format("{} is a reference, which every run reads again, so this query's saved state "
                                      "would count its rows twice; set scope = checkpoint, or remove reference = true",
                                      Called(inputs[input])));
    }
  }
}

}  // namespace etl::sql::planner

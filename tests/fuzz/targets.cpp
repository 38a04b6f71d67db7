#include "tests/fuzz/targets.h"

#include <fmt/core.h>

#include <algorithm>

#include "engine/data/text.h"

namespace etl::fuzz {

Targets AllTargets() {
  Targets all;
  for (const auto some : {BinaryTargets, CaptureTargets, ConfigTargets, ConnectorTargets, DataTargets, DelimitedTargets,
                          TransformTargets})
    all.merge(some());
  return all;
}

void Require(bool holds, std::string_view property) {
  if (!holds) throw std::logic_error(fmt::format("it is not so that {}", property));
}

void RequireEqual(std::string_view left, std::string_view right, std::string_view property) {
  if (left != right) Require(false, fmt::format("{}:\n{}\n{}", property, left, right));
}

std::vector<std::string> SplitInput(std::string_view input, int count) {
  std::vector<std::string> lines;
  for (; count > 1; --count) {
    const std::string& line = lines.emplace_back(input.substr(0, input.find('\n')));
    input.remove_prefix(std::min(line.size() + 1, input.size()));
  }
  lines.emplace_back(input);
  return lines;
}

bool MentionsIgnoringCase(std::string_view input, std::string_view word) {
  return AsciiUpper(input).find(AsciiUpper(word)) != std::string::npos;
}

}  // namespace etl::fuzz

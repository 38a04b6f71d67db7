#pragma once

#include <functional>
#include <map>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace etl::fuzz {

/// Gives any bytes to a parser, and says whether it accepted them. Throws if a property does not hold, or if the parser
/// throws anything but its own refusal.
using Target = bool (*)(std::string_view input);
using Targets = std::map<std::string, Target, std::less<>>;

/// By the name of their folder in inputs/.
Targets AllTargets();

Targets BinaryTargets();
Targets CaptureTargets();
Targets ConfigTargets();
Targets ConnectorTargets();
Targets DataTargets();
Targets DelimitedTargets();
Targets TransformTargets();

/// Throws std::logic_error unless the property holds.
void Require(bool holds, std::string_view property);
void RequireEqual(std::string_view left, std::string_view right, std::string_view property);

/// For a target that takes several texts: `count` lines, of which the last has all the rest.
std::vector<std::string> SplitInput(std::string_view input, int count);

bool MentionsIgnoringCase(std::string_view input, std::string_view word);

}  // namespace etl::fuzz

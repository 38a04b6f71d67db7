#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace etl {

/// The candidate that `word` most likely misspells, or nullptr if none is close. Letter case is ignored, and two
/// swapped letters count as one slip.
const std::string* ClosestMatch(std::string_view word, const std::vector<std::string>& candidates);

/// Gives `; did you mean "x"?` to end a message with, or nothing if no candidate is close.
std::string DidYouMean(std::string_view word, const std::vector<std::string>& candidates);

}  // namespace etl

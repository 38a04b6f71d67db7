#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "transforms/text/regex.h"

namespace etl {

struct TranslatedPattern {
  std::string pcre;                    // To be compiled with PCRE2_UTF and PCRE2_DOTALL. Groups keep their numbers.
  std::optional<std::string> literal;  // Set if the pattern matches just this text.
};

/// Rewrites a pattern of java.util.regex for PCRE2. The two share most of their syntax but differ in what much of it
/// means, so every construct is read and spelt out anew, and none is passed through unread. Throws RegexError.
TranslatedPattern TranslateJavaPattern(std::string_view pattern, RegexFlags flags);

}  // namespace etl

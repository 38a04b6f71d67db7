#pragma once

#include <string>
#include <string_view>

namespace etl {

/// The code points from `first` to `last`, less any surrogates, as members of a PCRE2 character class.
std::string ClassRange(char32_t first, char32_t last);

/// Java's `\p{name}` as members of a PCRE2 character class. Throws RegexError.
std::string ClassOfJavaProperty(std::string_view name, bool ignore_case);

}  // namespace etl

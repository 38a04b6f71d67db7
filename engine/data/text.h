#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace etl {

inline constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

bool IsValidUtf8(std::string_view bytes);
/// The length of the character that the bytes, at least one, begin with; or 0 if they are not UTF-8.
size_t FirstCharacterLength(std::string_view bytes);

/// Folds ASCII letters only.
bool EqualsIgnoringCase(std::string_view left, std::string_view right);
std::string AsciiUpper(std::string_view text);

/// Without the spaces and control characters at both ends, as Java's String.trim.
std::string_view TrimBlanks(std::string_view text);

/// A value for a message: in double quotes, on one line, valid UTF-8, and cut short when it is long.
std::string Excerpt(std::string_view bytes);

}  // namespace etl

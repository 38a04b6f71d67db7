#pragma once

// Work with Java's regular expressions, for which Flink has no function, or one with another meaning.

#include <string>
#include <string_view>

#include "interop/flink/sql_text.h"

namespace etl::flink {

/// Replaces plain text. Empty text is found around each character.
std::string ReplaceText(const Value& text, std::string_view old_text, std::string_view new_text);

/// `replacement` is as Java's Matcher takes it. Throws Unsupported.
std::string ReplaceMatches(const Value& text, const std::string& regex, std::string_view replacement, bool only_first);

/// Piece `index` of `count`, as Java's String.split gives it with that limit. Throws Unsupported.
std::string SplitPiece(const Value& text, const std::string& regex, size_t index, size_t count);

/// Whether the expression matches just its own text.
bool IsPlainText(std::string_view regex);

/// The regular expression for a pattern of LIKE. `escape` may be empty.
std::string LikeRegex(std::string_view pattern, std::string_view escape);

}  // namespace etl::flink

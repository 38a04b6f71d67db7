#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace etl {

/// The deepest that the arrays and objects of a record may nest.
inline constexpr size_t kMaxJsonDepth = 1000;

inline bool IsJsonSpace(char byte) { return byte == ' ' || byte == '\t' || byte == '\n' || byte == '\r'; }

inline constexpr size_t kUnicodeEscapeSize = 6;
/// The UTF-16 unit of the \uXXXX that the text begins with.
std::optional<uint16_t> EscapedUnit(std::string_view text);

/// A record respelt so that simdjson's DOM takes all of it and loses nothing.
///
/// The DOM rounds fractions to doubles, and refuses a whole record for one integer beyond 64 bits or one half of a
/// surrogate pair. So each number but a short integer is replaced by the fraction "N.0", where N is its place in
/// `numbers`, and each lone surrogate by U+FFFD.
struct RespeltJson {
  std::string text;
  std::vector<std::string_view> numbers;  // They view the record.
};

/// Fills `out`, or returns what is wrong with the record and where. Checks each token and the nesting, but leaves the
/// order of the tokens and UTF-8 to the parser.
std::optional<std::string> RespellJson(std::string_view record, RespeltJson& out);

/// Rewrites an object or array with bare keys and words, single quotes, raw control characters or spare commas as JSON.
/// What is wrong in other ways stays wrong, for the parser to refuse.
std::string TightenJson(std::string_view text);

}  // namespace etl

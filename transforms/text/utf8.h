#pragma once

// Counting and cutting text by characters, which here always means code points. All text must be valid UTF-8.

#include <cstddef>
#include <string>
#include <string_view>

namespace etl {

/// No transform or function makes a longer value. A row that asks for one fails, with kTextTooLong as its cause.
inline constexpr size_t kMaxTextBytes = size_t{64} << 20;
inline constexpr std::string_view kTextTooLong = "the result would be longer than the limit of 64 MiB";

inline constexpr char32_t kLastCodePoint = 0x10FFFF;

constexpr bool IsSurrogate(char32_t code) { return code >= 0xD800 && code <= 0xDFFF; }
constexpr bool IsContinuationByte(char byte) { return (byte & 0xC0) == 0x80; }

size_t CountCharacters(std::string_view text);

/// These give the whole text if it has no more than `count` characters.
std::string_view FirstCharacters(std::string_view text, size_t count);
std::string_view LastCharacters(std::string_view text, size_t count);

inline std::string_view SkipCharacters(std::string_view text, size_t count) {
  return text.substr(FirstCharacters(text, count).size());
}

/// Removes the first character of text that is not empty, and returns it.
char32_t TakeCodePoint(std::string_view& text);
void AppendCodePoint(std::string& out, char32_t code);

}  // namespace etl

#include "transforms/text/utf8.h"

#include <unicode/utf8.h>

#include <algorithm>
#include <cstdint>
#include <cstring>

namespace etl {
namespace {

/// The length of the text's run of ASCII from its start, which is found a word at a time.
size_t AsciiPrefixLength(std::string_view text) {
  size_t length = 0;
  for (uint64_t word = 0; length + sizeof word <= text.size(); length += sizeof word) {
    std::memcpy(&word, text.data() + length, sizeof word);
    if ((word & 0x8080808080808080) != 0) break;
  }
  while (length < text.size() && (text[length] & 0x80) == 0) ++length;
  return length;
}

}  // namespace

size_t CountCharacters(std::string_view text) {
  const std::string_view rest = text.substr(AsciiPrefixLength(text));
  return text.size() - static_cast<size_t>(std::ranges::count_if(rest, IsContinuationByte));
}

std::string_view FirstCharacters(std::string_view text, size_t count) {
  if (count >= text.size()) return text;
  size_t end = AsciiPrefixLength(text.substr(0, count));
  for (count -= end; count > 0 && end < text.size(); --count) {
    ++end;
    while (end < text.size() && IsContinuationByte(text[end])) ++end;
  }
  return text.substr(0, end);
}

std::string_view LastCharacters(std::string_view text, size_t count) {
  if (count >= text.size()) return text;
  size_t begin = text.size();
  while (count > 0 && begin > 0) {
    if (!IsContinuationByte(text[--begin])) --count;
  }
  return text.substr(begin);
}

char32_t TakeCodePoint(std::string_view& text) {
  const auto* bytes = reinterpret_cast<const uint8_t*>(text.data());
  size_t length = 0;
  UChar32 code = 0;
  U8_NEXT_UNSAFE(bytes, length, code);
  text.remove_prefix(length);
  return static_cast<char32_t>(code);
}

void AppendCodePoint(std::string& out, char32_t code) {
  uint8_t bytes[U8_MAX_LENGTH];
  size_t length = 0;
  U8_APPEND_UNSAFE(bytes, length, code);
  out.append(reinterpret_cast<const char*>(bytes), length);
}

}  // namespace etl

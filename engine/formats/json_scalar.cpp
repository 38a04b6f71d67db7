#include "engine/formats/json_scalar.h"

#include <simdjson.h>
#include <unicode/utf16.h>
#include <unicode/utf8.h>

#include <limits>
#include <optional>

#include "engine/formats/json_lexer.h"

namespace etl {
namespace {

bool IsDecimalDigit(char byte) { return static_cast<unsigned char>(byte - '0') < 10; }

/// Past at least one digit, or null.
const char* AfterDigits(const char* at) {
  if (!IsDecimalDigit(*at)) return nullptr;
  while (IsDecimalDigit(*at)) ++at;
  return at;
}

/// The first quote, backslash or control character.
const char* EndOfUnescapedText(const char* at) {
  for (;; at += kBlockBytes) {
    const uint32_t stops = MaskOf(FlagEscaped(LoadBytes<ByteBlock>(at)));
    if (stops != 0) return at + std::countr_zero(stops);
  }
}

}  // namespace

const char* JsonScalar::ScanWord(const char* begin) {
  const auto take = [&](std::string_view word, Kind kind) -> const char* {
    if (std::string_view(begin, word.size()) != word) return nullptr;
    kind_ = kind;
    text_ = word;
    return begin + word.size();
  };
  switch (*begin) {
    case 'n':
      return take("null", Kind::kNull);
    case 't':
      return take("true", Kind::kBoolean);
    case 'f':
      return take("false", Kind::kBoolean);
    default:
      return ScanNumber(begin);
  }
}

const char* JsonScalar::ScanNumber(const char* begin) {
  const bool negative = *begin == '-';
  const char* const digits = begin + (negative ? 1 : 0);
  const char* at = digits;
  uint64_t magnitude = 0;
  for (; IsDecimalDigit(*at); ++at) magnitude = magnitude * 10 + static_cast<uint64_t>(*at - '0');
  if (at == digits || (*digits == '0' && at > digits + 1)) return nullptr;

  const char* const whole_end = at;
  if (*at == '.') at = AfterDigits(at + 1);
  if (at != nullptr && (*at == 'e' || *at == 'E')) at = AfterDigits(at + (at[1] == '+' || at[1] == '-' ? 2 : 1));
  if (at == nullptr) return nullptr;
  text_ = {begin, at};
  if (at != whole_end || at - digits > std::numeric_limits<int64_t>::digits10) {
    kind_ = Kind::kOtherNumber;
    return at;
  }
  kind_ = Kind::kInteger;
  integer_ = negative ? -static_cast<int64_t>(magnitude) : static_cast<int64_t>(magnitude);
  return negative && magnitude == 0 ? nullptr : at;
}

const char* JsonScalar::ScanUnusualString(const char* begin) {
  const char* stop = EndOfUnescapedText(begin);
  text_ = {begin, stop};
  if (*stop == '\\') {
    unescaped_ = text_;
    while (*stop == '\\') {
      const char* const next = Unescape(stop);
      if (next == nullptr) return nullptr;
      stop = EndOfUnescapedText(next);
      unescaped_.append(next, static_cast<size_t>(stop - next));
    }
    text_ = unescaped_;
  }
  kind_ = Kind::kString;
  return *stop == '"' && simdjson::validate_utf8(begin, static_cast<size_t>(stop - begin)) ? stop + 1 : nullptr;
}

/// Appends what the escape stands for, and returns its end.
const char* JsonScalar::Unescape(const char* at) {
  constexpr std::string_view kLetters = "\"\\/bfnrt";
  constexpr std::string_view kMeanings = "\"\\/\b\f\n\r\t";
  if (const size_t letter = kLetters.find(at[1]); letter != std::string_view::npos) {
    unescaped_ += kMeanings[letter];
    return at + 2;
  }
  const std::optional<uint16_t> unit = EscapedUnit({at, kUnicodeEscapeSize});
  if (!unit || U16_IS_TRAIL(*unit)) return nullptr;
  at += kUnicodeEscapeSize;
  UChar32 character = *unit;
  if (U16_IS_LEAD(*unit)) {
    const std::optional<uint16_t> trail = EscapedUnit({at, kUnicodeEscapeSize});
    if (!trail || !U16_IS_TRAIL(*trail)) return nullptr;
    at += kUnicodeEscapeSize;
    character = U16_GET_SUPPLEMENTARY(*unit, *trail);
  }
  char bytes[U8_MAX_LENGTH];
  size_t size = 0;
  U8_APPEND_UNSAFE(bytes, size, character);
  unescaped_.append(bytes, size);
  return at;
}

}  // namespace etl

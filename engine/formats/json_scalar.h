#pragma once

#include <bit>
#include <cstdint>
#include <string>
#include <string_view>

#include "engine/data/byte_block.h"

namespace etl {

/// Flags what a JSON string cannot hold as it is: quotes, backslashes and control characters.
inline ByteBlock FlagEscaped(ByteBlock bytes) { return FlagBelow(bytes, ' ') | (bytes == '"') | (bytes == '\\'); }

/// Reads one string, number, boolean or null of a text that is followed by kBlockBytes zeros.
///
/// It accepts only valid JSON, but not all of it: half of a surrogate pair and `-0` are left to the parser.
class JsonScalar {
 public:
  enum class Kind { kString, kInteger, kOtherNumber, kBoolean, kNull };

  /// Returns the end of the value that begins here, or null if none does. The caller checks what follows it.
  const char* Scan(const char* at) {
    if (*at != '"') return ScanWord(at);
    const char* const stop = EndOfPlainText(at + 1);
    if (*stop != '"') [[unlikely]] {
      return ScanUnusualString(at + 1);
    }
    kind_ = Kind::kString;
    text_ = {at + 1, stop};
    return stop + 1;
  }

  Kind kind() const { return kind_; }
  /// A string's value, or another's spelling. Valid until the next Scan.
  std::string_view text() const { return text_; }
  /// Of a kInteger, which has at most 18 digits.
  int64_t integer() const { return integer_; }

 private:
  /// The first quote, backslash, control character or byte beyond ASCII.
  static const char* EndOfPlainText(const char* at) {
    for (;; at += kBlockBytes) {
      const auto bytes = LoadBytes<ByteBlock>(at);
      const uint32_t stops = MaskOf((bytes == '"') | (bytes == '\\') | (bytes < ' '));
      if (stops != 0) return at + std::countr_zero(stops);
    }
  }

  const char* ScanWord(const char* begin);
  const char* ScanNumber(const char* begin);
  const char* ScanUnusualString(const char* begin);
  const char* Unescape(const char* at);

  Kind kind_ = Kind::kNull;
  std::string_view text_;
  int64_t integer_ = 0;
  std::string unescaped_;
};

}  // namespace etl

// Functions that spell a value another way: as codes, digits or sounds.

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <fmt/core.h>
#include <unicode/unistr.h>
#include <unicode/utf16.h>

#include <charconv>
#include <cstdint>
#include <string>

#include "engine/data/text.h"
#include "engine/formats/charset.h"
#include "transforms/sql/functions/vectorize.h"

namespace etl::sql {
namespace {

struct Ascii {
  static constexpr FunctionDoc kDoc{.syntax = "ASCII(s)",
                                    .summary = "The code point of the first character; null for empty text.",
                                    .example = "ASCII('€')",
                                    .example_result = "8364"};
  void operator()(Result& out, Text text) const {
    if (text.empty()) return out.SetNull();
    out.Set(int64_t{TakeCodePoint(text)});
  }
};

struct Char {
  static constexpr FunctionDoc kDoc{.syntax = "CHAR(n)",
                                    .alias = "CHR",
                                    .summary = "The character with that code point.",
                                    .example = "CHAR(8364)",
                                    .example_result = "'€'"};
  void operator()(Result& out, int64_t code) const {
    if (code < 0 || code > kLastCodePoint || IsSurrogate(static_cast<char32_t>(code))) {
      return out.Fail("no character has this code");
    }
    std::string character;
    AppendCodePoint(character, static_cast<char32_t>(code));
    out.Set(character);
  }
};

struct RawToHex {
  static constexpr FunctionDoc kDoc{
      .syntax = "RAWTOHEX(s)",
      .summary = "Four hexadecimal digits for each UTF-16 unit of text, or two for each byte of `bytes`.",
      .example = "RAWTOHEX('ok')",
      .example_result = "'006f006b'"};

  void AppendHex(uint32_t unit, int digits) {
    while (digits-- > 0) hex += kHexDigits[unit >> (4 * digits) & 0xF];
  }

  void operator()(Result& out, Octets value) {
    hex.clear();
    if (!value.is_text) {
      for (const char byte : value.bytes) AppendHex(static_cast<uint8_t>(byte), 2);
      return out.Set(hex);
    }
    while (!value.bytes.empty()) {
      const char32_t code = TakeCodePoint(value.bytes);
      if (U_IS_SUPPLEMENTARY(code)) AppendHex(U16_LEAD(code), 4);
      AppendHex(U_IS_SUPPLEMENTARY(code) ? U16_TRAIL(code) : code, 4);
    }
    out.Set(hex);
  }

  std::string hex;
};

struct HexToRaw {
  static constexpr FunctionDoc kDoc{.syntax = "HEXTORAW(s)",
                                    .summary = "The text that `RAWTOHEX` spells so.",
                                    .example = "HEXTORAW('006f006b')",
                                    .example_result = "'ok'"};

  static bool TakeUnit(Text& hex, uint32_t& unit) {
    if (hex.size() < 4 || std::from_chars(hex.begin(), hex.begin() + 4, unit, 16).ptr != hex.begin() + 4) return false;
    hex.remove_prefix(4);
    return true;
  }

  void operator()(Result& out, Text hex) {
    text.clear();
    while (!hex.empty()) {
      uint32_t code = 0;
      if (!TakeUnit(hex, code)) return out.Fail("the text is not groups of four hexadecimal digits");
      if (IsSurrogate(code)) {
        uint32_t trail = 0;
        if (!U16_IS_LEAD(code) || !TakeUnit(hex, trail) || !U16_IS_TRAIL(trail)) {
          return out.Fail("the digits spell half of a UTF-16 surrogate pair");
        }
        code = U16_GET_SUPPLEMENTARY(code, trail);
      }
      AppendCodePoint(text, code);
    }
    out.Set(text);
  }

  std::string text;
};

struct Soundex {
  static constexpr FunctionDoc kDoc{
      .syntax = "SOUNDEX(s)",
      .summary = "The American Soundex code of the ASCII letters; `0000` if there are none.",
      .example = "SOUNDEX('Lovelace')",
      .example_result = "'L142'"};
  void operator()(Result& out, Text text) const {
    // A vowel (.) lets a digit repeat; H and W (-) do not.
    constexpr Text kDigits = ".123.12-.22455.12623.1-2.2";
    std::string code;
    char previous = 0;
    for (const char byte : text) {
      if (!absl::ascii_isalpha(byte)) continue;
      const char letter = absl::ascii_toupper(byte);
      const char digit = kDigits[letter - 'A'];
      if (code.empty()) {
        code += letter;
      } else if (absl::ascii_isdigit(digit) && digit != previous && code.size() < 4) {
        code += digit;
      }
      if (digit != '-') previous = digit;
    }
    code.resize(4, '0');
    out.Set(code);
  }
};

/// Converts between UTF-8 and the charset that an argument names.
template <Transcoder::Direction kDirection>
struct CharsetArgument {
  explicit CharsetArgument(Text name) : transcoder(Find(name), kDirection) {}

  static Charset Find(Text name) {
    try {
      return name.empty() ? Charset() : Charset(Located<std::string>{std::string(name)});
    } catch (const JobError&) {
      throw ArgumentError(fmt::format("there is no charset {}", Excerpt(name)));
    }
  }

  /// Fails the row and returns false if a character cannot be converted.
  bool Convert(Result& out, Text input) {
    converted.clear();
    const std::optional<std::string> fault = transcoder.Convert(input, converted);
    if (fault) out.Fail(*fault);
    return !fault;
  }

  Transcoder transcoder;
  std::string converted;
};

template <Transcoder::Direction kDirection>
struct Base64Function {
  void Prepare(std::span<const Argument> arguments) {
    if (arguments.size() > 1 && arguments[0].type.id() == TypeId::kBytes) throw ArgumentError("bytes have no charset");
    prepared.Prepare(ConstantText(arguments, 1));
  }

  Prepared<CharsetArgument<kDirection>> prepared;
  std::string buffer;
};

struct ToBase64 : Base64Function<Transcoder::Direction::kFromUtf8> {
  static constexpr FunctionDoc kDoc{.syntax = "TO_BASE64(s[, charset])",
                                    .summary = "The Base64 of `bytes`, or of text in UTF-8 or the given charset.",
                                    .example = "TO_BASE64('naïve')",
                                    .example_result = "'bmHDr3Zl'"};
  void operator()(Result& out, Octets value, Omittable<Text> charset_name) {
    if (value.bytes.size() > kMaxTextBytes) return out.Fail(kTextTooLong);
    if (charset_name) {
      auto* charset = prepared.Get(out, *charset_name);
      if (charset == nullptr || !charset->Convert(out, value.bytes)) return;
      value.bytes = charset->converted;
    }
    absl::Base64Escape({value.bytes.data(), value.bytes.size()}, &buffer);
    out.Set(buffer);
  }
};

struct FromBase64 : Base64Function<Transcoder::Direction::kToUtf8> {
  static constexpr FunctionDoc kDoc{.syntax = "FROM_BASE64(s[, charset])",
                                    .summary = "The text that `TO_BASE64` spells so. Anything else fails the row.",
                                    .example = "FROM_BASE64('bmHDr3Zl')",
                                    .example_result = "'naïve'"};
  void operator()(Result& out, Text base64, Omittable<Text> charset_name) {
    if (base64.size() > kMaxTextBytes) return out.Fail(kTextTooLong);
    if (!absl::Base64Unescape({base64.data(), base64.size()}, &buffer)) return out.Fail("the text is not Base64");
    if (!charset_name) return IsValidUtf8(buffer) ? out.Set(buffer) : out.Fail("the bytes are not text in UTF-8");
    auto* charset = prepared.Get(out, *charset_name);
    if (charset != nullptr && charset->Convert(out, buffer)) out.Set(charset->converted);
  }
};

struct UrlEncode {
  static constexpr FunctionDoc kDoc{
      .syntax = "URL_ENCODE(s)",
      .alias = "URLENCODE",
      .summary = "The UTF-8 of the text as an HTML form encodes it, as by Java's `URLEncoder`.",
      .example = "URL_ENCODE('a b&é')",
      .example_result = "'a+b%26%C3%A9'"};
  void operator()(Result& out, Text text) {
    if (text.size() > kMaxTextBytes) return out.Fail(kTextTooLong);
    encoded.clear();
    for (const char byte : text) {
      if (absl::ascii_isalnum(byte) || Text(" .-*_").find(byte) != Text::npos) {
        encoded += byte == ' ' ? '+' : byte;
      } else {
        const auto code = static_cast<uint8_t>(byte);
        encoded += {'%', absl::ascii_toupper(kHexDigits[code >> 4]), absl::ascii_toupper(kHexDigits[code & 0xF])};
      }
    }
    out.Set(encoded);
  }

  std::string encoded;
};

struct UrlDecode {
  static constexpr FunctionDoc kDoc{.syntax = "URL_DECODE(s)",
                                    .alias = "URLDECODE",
                                    .summary =
                                        "The text that `URL_ENCODE` spells so, with U+FFFD for bytes that are not "
                                        "UTF-8. Null if a `%` lacks its two digits.",
                                    .example = "URL_DECODE('a+b%26%C3%A9')",
                                    .example_result = "'a b&é'"};
  void operator()(Result& out, Text text) {
    if (text.size() > kMaxTextBytes) return out.Fail(kTextTooLong);
    bytes.clear();
    for (size_t at = 0; at < text.size(); ++at) {
      auto code = static_cast<uint8_t>(text[at] == '+' ? ' ' : text[at]);
      if (text[at] == '%') {
        const Text digits = text.substr(at + 1, 2);
        if (digits.size() < 2 || std::from_chars(digits.begin(), digits.end(), code, 16).ptr != digits.end()) {
          return out.SetNull();
        }
        at += 2;
      }
      bytes += static_cast<char>(code);
    }
    if (IsValidUtf8(bytes)) return out.Set(bytes);
    std::string mended;
    icu::UnicodeString::fromUTF8(bytes).toUTF8String(mended);
    out.Set(mended);
  }

  std::string bytes;
};

}  // namespace

void AddEncodingFunctions(std::vector<BuiltinFunction>& functions) {
  functions.insert(functions.end(), {Define<Ascii, TypeId::kInt>(), Define<Char>(), Define<RawToHex>(),
                                     Define<HexToRaw>(), Define<ToBase64>(), Define<FromBase64>(), Define<UrlEncode>(),
                                     Define<UrlDecode>(), Define<Soundex>()});
}

}  // namespace etl::sql

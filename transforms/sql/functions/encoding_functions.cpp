// Functions that spell a value another way: as codes, digits, sounds or cipher text.

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <fmt/core.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <unicode/utf16.h>

#include <charconv>
#include <cstdint>
#include <memory>
#include <string>

#include "engine/data/text.h"
#include "engine/data/value_text.h"
#include "transforms/sql/functions/date_pattern.h"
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
    while (digits-- > 0) hex += "0123456789abcdef"[unit >> (4 * digits) & 0xF];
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

struct ToChar {
  static constexpr FunctionDoc kDoc{
      .syntax = "TO_CHAR(x[, pattern])",
      .summary = "The text of any value. A date, time or timestamp follows the Java pattern, which others ignore.",
      .example = "TO_CHAR(DATE '2024-05-17', 'EEE, d MMM yyyy')",
      .example_result = "'Fri, 17 May 2024'"};

  static bool IsTemporal(TypeId type) {
    return type == TypeId::kDate || type == TypeId::kTime || type == TypeId::kTimestamp;
  }

  void Prepare(std::span<const Argument> arguments) {
    const TypeId type = arguments[0].type.id();
    if (!IsTemporal(type)) return;
    const DatePattern* pattern = prepared.Prepare(ConstantText(arguments, 1));
    if (pattern != nullptr && !pattern->WhyNotFor(type).empty()) throw ArgumentError(pattern->WhyNotFor(type));
  }

  void operator()(Result& out, AnyValue value, Omittable<Text> pattern_text) {
    const TypeId type = value.column.type().id();
    text.clear();
    if (!pattern_text || !IsTemporal(type)) {
      AppendValueText(text, value.column, value.row);
      return out.Set(text);
    }
    const DatePattern* pattern = prepared.Get(out, *pattern_text);
    if (pattern == nullptr) return;
    if (const std::string why = pattern->WhyNotFor(type); !why.empty()) return out.Fail(why);
    pattern->Append(text, value.column, value.row);
    out.Set(text);
  }

  Prepared<DatePattern> prepared;
  std::string text;
};

/// DES in CBC mode with PKCS#5 padding and SeaTunnel's fixed IV.
class DesCipher {
 public:
  explicit DesCipher(Text key) {
    if (key.size() < kBlockBytes) throw ArgumentError("the key must have at least 8 bytes");
    // OpenSSL 3 has single DES only in its legacy provider. Triple DES with one key thrice is the same cipher.
    for (int i = 0; i < 3; ++i) key_ += key.substr(0, kBlockBytes);
  }

  /// False if the input is not cipher text for this key.
  bool Run(bool encrypt, Text input, std::string& output) {
    output.resize(input.size() + kBlockBytes);
    auto* bytes = reinterpret_cast<unsigned char*>(output.data());
    int body = 0;
    int tail = 0;
    const bool done =
        EVP_CipherInit_ex(context_.get(), EVP_des_ede3_cbc(), nullptr, Bytes(key_), Bytes("12345678"), encrypt) == 1 &&
        EVP_CipherUpdate(context_.get(), bytes, &body, Bytes(input), static_cast<int>(input.size())) == 1 &&
        EVP_CipherFinal_ex(context_.get(), bytes + body, &tail) == 1;
    if (!done) ERR_clear_error();  // Or this thread's next TLS call would report it.
    output.resize(static_cast<size_t>(body) + static_cast<size_t>(tail));
    return done;
  }

 private:
  static constexpr size_t kBlockBytes = 8;

  static const unsigned char* Bytes(Text text) { return reinterpret_cast<const unsigned char*>(text.data()); }

  std::string key_;
  std::unique_ptr<EVP_CIPHER_CTX, void (*)(EVP_CIPHER_CTX*)> context_{EVP_CIPHER_CTX_new(), EVP_CIPHER_CTX_free};
};

struct DesFunction {
  void Prepare(std::span<const Argument> arguments) { prepared.Prepare(ConstantText(arguments, 0)); }

  Prepared<DesCipher> prepared;
  std::string secret;
  std::string text;
};

struct DesEncrypt : DesFunction {
  static constexpr FunctionDoc kDoc{
      .syntax = "DES_ENCRYPT(key, s)",
      .summary =
          "`s` under DES-CBC with the key's first 8 bytes, in Base64. DES is broken: use it only to exchange "
          "data with SeaTunnel.",
      .example = "DES_ENCRYPT('my-secret', 'hello')",
      .example_result = "'PECjdGTc+CE='"};
  void operator()(Result& out, Text key, Text plain) {
    DesCipher* cipher = prepared.Get(out, key);
    if (cipher == nullptr) return;
    if (plain.size() > kMaxTextBytes) return out.Fail(kTextTooLong);
    if (!cipher->Run(true, plain, secret)) return out.Fail("this system's OpenSSL does not offer DES");
    absl::Base64Escape(secret, &text);
    out.Set(text);
  }
};

struct DesDecrypt : DesFunction {
  static constexpr FunctionDoc kDoc{.syntax = "DES_DECRYPT(key, s)",
                                    .summary = "The text that `DES_ENCRYPT` was given. Anything else fails the row.",
                                    .example = "DES_DECRYPT('my-secret', 'PECjdGTc+CE=')",
                                    .example_result = "'hello'"};
  void operator()(Result& out, Text key, Text base64) {
    DesCipher* cipher = prepared.Get(out, key);
    if (cipher == nullptr) return;
    if (base64.size() > kMaxTextBytes) return out.Fail(kTextTooLong);
    if (!absl::Base64Unescape({base64.data(), base64.size()}, &secret)) return out.Fail("the text is not Base64");
    if (!cipher->Run(false, secret, text) || !IsValidUtf8(text)) {
      return out.Fail("the text was not encrypted with this key");
    }
    out.Set(text);
  }
};

}  // namespace

void AddEncodingFunctions(std::vector<BuiltinFunction>& functions) {
  functions.insert(functions.end(),
                   {Define<Ascii, TypeId::kInt>(), Define<Char>(), Define<RawToHex>(), Define<HexToRaw>(),
                    Define<Soundex>(), Define<ToChar>(), Define<DesEncrypt>(), Define<DesDecrypt>()});
}

}  // namespace etl::sql

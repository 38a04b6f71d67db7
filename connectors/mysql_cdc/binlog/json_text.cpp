#include <absl/strings/escaping.h>
#include <fmt/core.h>

#include <bit>
#include <charconv>
#include <cmath>

#include "connectors/mysql_cdc/binlog/table_map.h"
#include "connectors/mysql_cdc/binlog/value_text.h"
#include "engine/data/number_text.h"

namespace etl::cdc {
namespace {

enum class JsonType : uint8_t {
  kSmallObject,
  kLargeObject,
  kSmallArray,
  kLargeArray,
  kLiteral,
  kInt16,
  kUint16,
  kInt32,
  kUint32,
  kInt64,
  kUint64,
  kDouble,
  kString,
  kOpaque = 15,  // A value of one of the server's column types.
};

/// Seven bits in each byte, the lowest first.
std::string_view TakeSized(ByteReader& bytes) {
  uint64_t size = 0;
  for (int shift = 0; shift < 35; shift += 7) {
    const uint8_t byte = bytes.Byte();
    size |= static_cast<uint64_t>(byte & 0x7F) << shift;
    if (byte < 0x80) return bytes.Take(size);
  }
  throw BinlogError("a JSON value has a damaged size");
}

void AppendQuotedJson(std::string& out, std::string_view text) {
  constexpr std::string_view kEscaped = "\"\\\b\f\n\r\t";
  constexpr std::string_view kLetters = "\"\\bfnrt";
  out += '"';
  for (const char c : text) {
    if (static_cast<uint8_t>(c) >= ' ' && c != '"' && c != '\\') {
      out += c;
    } else if (const size_t known = kEscaped.find(c); known != std::string_view::npos) {
      (out += '\\') += kLetters[known];
    } else {
      out += fmt::format("\\u{:04x}", static_cast<int>(c));
    }
  }
  out += '"';
}

/// The shortest digits, with an exponent only if they would need over 14 zeros in front, or be padded past 15 places.
void AppendJsonDouble(std::string& out, double value) {
  if (!std::isfinite(value)) throw BinlogError("a JSON number is not finite");
  char buffer[32];
  const char* const end = std::to_chars(buffer, std::end(buffer), value, std::chars_format::scientific).ptr;
  const NumberDigits number = ParseDigits({buffer, end}).value();
  if (std::signbit(value)) out += '-';
  const bool plain = number.size() == 0 || (number.point > -15 && (number.point <= 15 || !number.IsWhole()));
  const int64_t point = number.size() == 0 ? 0 : plain ? number.point : 1;
  if (point <= 0) out += '0';
  for (int64_t i = std::min<int64_t>(point, 0); i < std::max(number.size(), point + (plain ? 1 : 0)); ++i) {
    if (i == point) out += '.';
    out += static_cast<char>('0' + number.digit(i));
  }
  if (!plain) AppendInteger(out += 'e', number.point - 1);
}

void AppendOpaque(std::string& out, ByteReader bytes) {
  constexpr int kDigits = 6;
  constexpr size_t kBase64Line = 76;
  const auto type = static_cast<StoredType>(bytes.Byte());
  ByteReader value(TakeSized(bytes));
  if (type == StoredType::kDecimal) {
    const int precision = value.Byte();
    const int scale = value.Byte();
    return AppendStoredDecimal(out, value, precision, scale);
  }
  if (type == StoredType::kVarString) return AppendQuotedJson(out, value.rest());
  out += '"';
  if (type == StoredType::kDate) {
    AppendPackedDate(out, value.Little(8));
  } else if (type == StoredType::kOldTime) {
    AppendPackedTime(out, value.SignedLittle(8), kDigits);
  } else if (type == StoredType::kOldDateTime || type == StoredType::kOldTimestamp) {
    AppendPackedDateTime(out, value.Little(8), kDigits);
  } else {
    out += fmt::format("base64:type{}:", static_cast<int>(type));
    const std::string text = absl::Base64Escape(std::string(value.rest()));
    for (size_t at = 0; at < text.size(); at += kBase64Line)
      out.append(at > 0 ? "\\n" : "").append(text, at, kBase64Line);
  }
  out += '"';
}

class JsonPrinter {
 public:
  /// Damaged offsets could lead to one value again and again, and so to any amount of text.
  JsonPrinter(std::string& out, size_t stored_bytes) : out_(out), limit_(out.size() + 64 + 16 * stored_bytes) {}

  void Print(JsonType type, ByteReader bytes, int depth) {
    using enum JsonType;
    constexpr int kDeepest = 100;  // The server's limit.
    if (depth > kDeepest || out_.size() > limit_) throw BinlogError("a JSON value holds itself");
    switch (type) {
      case kSmallObject:
      case kLargeObject:
      case kSmallArray:
      case kLargeArray:
        return PrintContainer(bytes.rest(), type < kSmallArray, type == kLargeObject || type == kLargeArray ? 4 : 2,
                              depth);
      case kLiteral: {
        const uint8_t literal = bytes.Byte();
        out_ += literal == 0 ? "null" : literal == 1 ? "true" : "false";
        return;
      }
      case kInt16:
      case kInt32:
      case kInt64:
        return AppendInteger(out_, bytes.SignedLittle(type == kInt16 ? 2 : type == kInt32 ? 4 : 8));
      case kUint16:
      case kUint32:
      case kUint64:
        out_ += std::to_string(bytes.Little(type == kUint16 ? 2 : type == kUint32 ? 4 : 8));
        return;
      case kDouble:
        return AppendJsonDouble(out_, std::bit_cast<double>(bytes.Little(8)));
      case kString:
        return AppendQuotedJson(out_, TakeSized(bytes));
      case kOpaque:
        return AppendOpaque(out_, bytes);
    }
    throw BinlogError("a JSON value has an unknown type");
  }

 private:
  /// The count and the size, the places of the keys, and the type and place of each value. A value that is no wider
  /// than a place stands there itself.
  void PrintContainer(std::string_view bytes, bool has_keys, size_t width, int depth) {
    const auto from = [&](uint64_t offset) {
      ByteReader reader(bytes);
      reader.Take(offset);
      return reader;
    };
    ByteReader values(bytes);
    const uint64_t count = values.Little(width);
    values.Take(width);
    ByteReader keys(values.Take(has_keys ? count * (width + 2) : 0));
    out_ += has_keys ? '{' : '[';
    for (uint64_t i = 0; i < count; ++i) {
      if (i > 0) out_ += ", ";
      if (has_keys) {
        ByteReader key = from(keys.Little(width));
        AppendQuotedJson(out_, key.Take(keys.Little(2)));
        out_ += ": ";
      }
      const auto type = static_cast<JsonType>(values.Byte());
      const bool in_place = type >= JsonType::kLiteral && type <= (width == 2 ? JsonType::kUint16 : JsonType::kUint32);
      Print(type, in_place ? ByteReader(values.Take(width)) : from(values.Little(width)), depth + 1);
    }
    out_ += has_keys ? '}' : ']';
  }

  std::string& out_;
  size_t limit_;
};

}  // namespace

void AppendStoredJson(std::string& out, std::string_view bytes) {
  if (bytes.empty()) {  // What a NOT NULL column holds if it was given nothing.
    out += "null";
    return;
  }
  JsonPrinter(out, bytes.size()).Print(static_cast<JsonType>(bytes[0]), ByteReader(bytes.substr(1)), 0);
}

}  // namespace etl::cdc

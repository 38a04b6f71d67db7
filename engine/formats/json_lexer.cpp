#include "engine/formats/json_lexer.h"

#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <limits>

#include "engine/data/number_text.h"
#include "engine/data/text.h"
#include "engine/formats/json_encoder.h"

namespace etl {
namespace {

bool IsWordByte(char byte) {
  return absl::ascii_isalnum(static_cast<unsigned char>(byte)) || byte == '-' || byte == '+' || byte == '.';
}

bool IsJsonNumber(std::string_view word) {
  const auto take = [&word](std::string_view any_of) {
    const bool found = !word.empty() && any_of.find(word.front()) != std::string_view::npos;
    if (found) word.remove_prefix(1);
    return found;
  };
  const auto take_digits = [&word] {
    const size_t before = word.size();
    while (!word.empty() && absl::ascii_isdigit(static_cast<unsigned char>(word.front()))) word.remove_prefix(1);
    return word.size() < before;
  };
  take("-");
  if (!take("0") && !take_digits()) return false;
  if (take(".") && !take_digits()) return false;
  if (!take("eE")) return word.empty();
  take("+-");
  return take_digits() && word.empty();
}

bool IsHighSurrogate(std::optional<uint16_t> unit) { return unit && (*unit & 0xFC00) == 0xD800; }
bool IsLowSurrogate(std::optional<uint16_t> unit) { return unit && (*unit & 0xFC00) == 0xDC00; }

class JsonRespeller {
 public:
  using Fault = std::optional<std::string>;

  JsonRespeller(std::string_view record, RespeltJson& out) : record_(record), out_(out) {}

  Fault Run() {
    SkipSpaces();
    if (at_ == record_.size()) return "the record is empty";
    do {
      if (Fault fault = Token()) return fault;
      SkipSpaces();
    } while (depth_ > 0 && at_ < record_.size());
    if (depth_ > 0) return "the record ends before its brackets are closed: " + Excerpt(record_);
    if (at_ < record_.size()) return FaultHere("text follows the value");
    out_.text += record_.substr(copied_);
    return std::nullopt;
  }

 private:
  Fault Token() {
    switch (record_[at_]) {
      case '"':
        return String();
      case '{':
      case '[':
        if (++depth_ > kMaxJsonDepth) return FaultHere(fmt::format("values nest deeper than {} levels", kMaxJsonDepth));
        break;
      case '}':
      case ']':
        if (depth_-- == 0) return FaultHere("a bracket closes nothing");
        break;
      case ',':
      case ':':
        break;
      default:
        return Word();
    }
    ++at_;
    return std::nullopt;
  }

  Fault String() {
    const size_t start = at_++;
    while (true) {
      const auto* stop = std::find_if(record_.begin() + at_, record_.end(), [](char byte) {
        return byte == '"' || byte == '\\' || static_cast<unsigned char>(byte) < ' ';
      });
      at_ = static_cast<size_t>(stop - record_.begin());
      if (stop == record_.end()) {
        at_ = start;
        return FaultHere("a string is never closed");
      }
      if (*stop == '"') {
        ++at_;
        return std::nullopt;
      }
      if (*stop != '\\') return FaultHere("a string holds a raw control character, which must be escaped,");
      if (Fault fault = Escape()) return fault;
    }
  }

  Fault Escape() {
    const std::string_view rest = record_.substr(at_);
    const std::optional<uint16_t> unit = EscapedUnit(rest);
    if (!unit) {
      if (rest.substr(0, 2).find_first_of("\"\\/bfnrt", 1) != 1) return FaultHere("a string holds an unknown escape");
      at_ += 2;
    } else if (IsHighSurrogate(unit) && IsLowSurrogate(EscapedUnit(rest.substr(kUnicodeEscapeSize)))) {
      at_ += 2 * kUnicodeEscapeSize;
    } else if (IsHighSurrogate(unit) || IsLowSurrogate(unit)) {
      Replace(kUnicodeEscapeSize) += "\\uFFFD";
    } else {
      at_ += kUnicodeEscapeSize;
    }
    return std::nullopt;
  }

  Fault Word() {
    constexpr size_t kLongestShortInteger = std::numeric_limits<int64_t>::digits10;
    const auto* start = record_.begin() + at_;
    const std::string_view word(start, std::find_if_not(start, record_.end(), IsWordByte));
    const bool is_number = IsJsonNumber(word);
    if (!is_number && word != "null" && word != "true" && word != "false") {
      return FaultHere("expected a string in double quotes, a number, true, false or null");
    }
    if (is_number && (word.size() > kLongestShortInteger || word.find_first_of(".eE") != std::string_view::npos)) {
      AppendInteger(Replace(word.size()), std::ssize(out_.numbers));
      out_.text += ".0";
      out_.numbers.push_back(word);
    } else {
      at_ += word.size();
    }
    return std::nullopt;
  }

  void SkipSpaces() {
    while (at_ < record_.size() && IsJsonSpace(record_[at_])) ++at_;
  }

  /// Leaves the next bytes out, and returns the text to append their replacement to.
  std::string& Replace(size_t size) {
    out_.text += record_.substr(copied_, at_ - copied_);
    at_ += size;
    copied_ = at_;
    return out_.text;
  }

  std::string FaultHere(std::string_view cause) const {
    return fmt::format("{} at byte {}: {}", cause, at_ + 1, Excerpt(record_.substr(at_)));
  }

  std::string_view record_;
  RespeltJson& out_;
  size_t at_ = 0;
  size_t copied_ = 0;  // The bytes before this are in the output.
  size_t depth_ = 0;
};

/// Consumes the string that the text begins with, in either kind of quotes.
void TightenString(std::string_view& text, std::string& out) {
  const char quote = text[0];
  out += '"';
  size_t at = 1;
  for (; at < text.size() && text[at] != quote; ++at) {
    if (text[at] == '\\' && at + 1 < text.size()) {
      if (text[++at] != '\'') out += '\\';
    } else if (text[at] == '"') {
      out += '\\';
    } else if (static_cast<unsigned char>(text[at]) < ' ') {
      out += fmt::format("\\u{:04x}", static_cast<int>(text[at]));
      continue;
    }
    out += text[at];
  }
  if (at < text.size()) out += '"';
  text.remove_prefix(std::min(at + 1, text.size()));
}

/// Consumes a key or value without quotes. It ends at a double quote, so that a lost comma is not taken for text.
void TightenWord(std::string_view& text, bool is_key, std::string& out) {
  const std::string_view written = text.substr(0, text.find_first_of(is_key ? ":,{}[]\"" : ",{}[]\""));
  const std::string_view word = TrimBlanks(written);
  text.remove_prefix(written.size());
  if (!is_key && (IsJsonNumber(word) || word == "null" || word == "true" || word == "false")) {
    out += word;
  } else {
    AppendJsonString(out, word);
  }
}

}  // namespace

std::optional<uint16_t> EscapedUnit(std::string_view text) {
  if (text.size() < kUnicodeEscapeSize || !text.starts_with("\\u")) return std::nullopt;
  uint16_t unit = 0;
  const char* const end = text.data() + kUnicodeEscapeSize;
  if (std::from_chars(text.data() + 2, end, unit, 16).ptr != end) return std::nullopt;
  return unit;
}

std::string TightenJson(std::string_view text) {
  std::string out;
  std::string open;
  for (text = TrimBlanks(text); !text.empty(); text = TrimBlanks(text)) {
    const char next = text[0];
    const bool at_entry = !out.empty() && (out.back() == '{' || out.back() == '[' || out.back() == ',');
    if (next == '{' || next == '[') {
      open += next;
    } else if (open.empty()) {
      return out += text;
    } else if (next == '}' || next == ']') {
      open.pop_back();
      if (out.back() == ',') out.pop_back();
    } else if (next == '"' || next == '\'') {
      TightenString(text, out);
      continue;
    } else if (next != ',' && next != ':') {
      TightenWord(text, at_entry && open.back() == '{', out);
      continue;
    }
    if (next != ',' || !at_entry) out += next;
    text.remove_prefix(1);
  }
  return out;
}

std::optional<std::string> RespellJson(std::string_view record, RespeltJson& out) {
  out.text.clear();
  out.numbers.clear();
  return JsonRespeller(record, out).Run();
}

}  // namespace etl

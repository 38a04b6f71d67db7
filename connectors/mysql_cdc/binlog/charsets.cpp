#include "connectors/mysql_cdc/binlog/charsets.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <set>
#include <utility>

namespace etl::cdc {
namespace {

uint64_t CodeOf(std::string_view character) {
  uint64_t code = 1;  // So that leading zeros count.
  for (const char byte : character) code = code << 8 | static_cast<uint8_t>(byte);
  return code;
}

}  // namespace

CharsetMap::CharsetMap(std::string charset, Ask ask) : charset_(std::move(charset)), ask_(std::move(ask)) {
  using enum Shape;
  constexpr std::pair<std::string_view, Shape> kShapes[] = {
      {"big5", kLeadByte}, {"euckr", kLeadByte},  {"gb2312", kLeadByte}, {"gbk", kLeadByte},    {"cp932", kShiftJis},
      {"sjis", kShiftJis}, {"eucjpms", kEucJp},   {"ujis", kEucJp},      {"gb18030", kGb18030}, {"ucs2", kUcs2},
      {"utf16", kUtf16},   {"utf16le", kUtf16Le}, {"utf32", kUtf32}};
  for (const auto& [name, shape] : kShapes) {
    if (name == charset_) shape_ = shape;
  }
}

void CharsetMap::Append(std::string& out, std::string_view text) {
  while (!text.empty()) {
    const std::string_view character = FirstCharacter(text);
    if (const auto known = known_.find(CodeOf(character)); known != known_.end()) {
      out += known->second;
      text.remove_prefix(character.size());
    } else {
      Learn(text);
    }
  }
}

std::string_view CharsetMap::FirstCharacter(std::string_view text) const {
  const auto first = static_cast<uint8_t>(text[0]);
  const auto second = static_cast<uint8_t>(text.size() > 1 ? text[1] : 0);
  const auto utf16 = [&](uint8_t high) { return text.substr(0, (high & 0xFC) == 0xD8 ? 4 : 2); };
  switch (shape_) {
    case Shape::kOneByte:
      break;
    case Shape::kLeadByte:
      return text.substr(0, first > 0x80 ? 2 : 1);
    case Shape::kShiftJis:
      return text.substr(0, (first > 0x80 && first < 0xA0) || first >= 0xE0 ? 2 : 1);
    case Shape::kEucJp:
      return text.substr(0, first == 0x8F ? 3 : first > 0x80 ? 2 : 1);
    case Shape::kGb18030:
      return text.substr(0, first <= 0x80 ? 1 : absl::ascii_isdigit(second) ? 4 : 2);
    case Shape::kUcs2:
      return text.substr(0, 2);
    case Shape::kUtf16:
      return utf16(first);
    case Shape::kUtf16Le:
      return utf16(second);
    case Shape::kUtf32:
      return text.substr(0, 4);
  }
  return text.substr(0, 1);
}

/// The text's first new characters, in one question.
void CharsetMap::Learn(std::string_view text) {
  constexpr size_t kMostAtOnce = 500;
  std::set<std::string> unknown;
  while (!text.empty() && unknown.size() < kMostAtOnce) {
    const std::string_view character = FirstCharacter(text);
    if (!known_.contains(CodeOf(character))) unknown.emplace(character);
    text.remove_prefix(character.size());
  }
  const std::vector<std::string> characters(unknown.begin(), unknown.end());
  const std::vector<std::string> answers = ask_(charset_, characters);
  for (size_t i = 0; i < characters.size(); ++i) known_[CodeOf(characters[i])] = answers.at(i);
}

CharsetMap* Charsets::Find(const std::string& charset) {
  if (charset.empty() || charset.starts_with("utf8") || charset == "ascii" || charset == "binary") return nullptr;
  return &maps_.try_emplace(charset, charset, ask_).first->second;
}

}  // namespace etl::cdc

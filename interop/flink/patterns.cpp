#include "interop/flink/patterns.h"

#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "transforms/text/regex.h"

namespace etl::flink {
namespace {

constexpr std::string_view kSpecial = R"(\^$.|?*+()[]{})";

std::string Extract(const Value& text, const std::string& regex, size_t group = 0) {
  return fmt::format("REGEXP_EXTRACT({}, {}, {})", text.sql, Text(regex), group);
}

/// The parts of a replacement as SQL: texts, and between them the groups of the first match.
std::vector<std::string> PartsOf(std::string_view replacement, const Value& text, const std::string& regex) {
  const Regex compiled(regex);
  std::vector<std::string> parts;
  std::string plain;
  for (size_t place = 0; place < replacement.size(); ++place) {
    if (replacement[place] != '$') {
      if (replacement[place] == '\\' && place + 1 < replacement.size()) ++place;
      plain += replacement[place];
      continue;
    }
    if (place + 1 == replacement.size() || !absl::ascii_isdigit(static_cast<unsigned char>(replacement[place + 1]))) {
      throw Unsupported("a replacement that names a group");
    }
    auto group = static_cast<size_t>(replacement[++place] - '0');
    while (place + 1 < replacement.size() && absl::ascii_isdigit(static_cast<unsigned char>(replacement[place + 1]))) {
      const size_t longer = group * 10 + static_cast<size_t>(replacement[place + 1] - '0');
      if (longer > compiled.group_count()) break;
      group = longer;
      ++place;
    }
    parts.push_back(Text(std::exchange(plain, {})));
    parts.push_back("COALESCE(" + Extract(text, regex, group) + ", '')");
  }
  parts.push_back(Text(plain));
  return parts;
}

bool MayMatchEmptyText(const std::string& regex) {
  constexpr std::array kAssertions = {"(?=", "(?!", "(?<=", "(?<!", "\\b", "\\B"};
  return Regex(regex).Find("") ||
         std::ranges::any_of(kAssertions, [&](const char* part) { return regex.find(part) != std::string::npos; });
}

/// Java finds empty text between the halves of an emoji too.
std::string SparingEmoji(const std::string& regex) {
  return MayMatchEmptyText(regex) ? R"((?!\p{Cs})(?:)" + regex + ')' : regex;
}

}  // namespace

std::string ReplaceText(const Value& text, std::string_view old_text, std::string_view new_text) {
  if (old_text.empty()) return Fill("REGEXP_REPLACE(@0, @1, @2)", {text.sql, Text(SparingEmoji("")), Text(new_text)});
  return Fill("REPLACE(@0, @1, @2)", {text.sql, Text(old_text), Text(new_text)});
}

std::string ReplaceMatches(const Value& text, const std::string& regex, std::string_view replacement, bool only_first) {
  const std::vector<std::string> parts = PartsOf(replacement, text, regex);
  if (!only_first) {
    if (parts.size() > 1) throw Unsupported("a replacement of every match with a group, such as $1,");
    return Fill("REGEXP_REPLACE(@0, @1, @2)", {text.sql, Text(SparingEmoji(regex)), parts[0]});
  }
  return Fill("COALESCE(CONCAT(@1, @2, SUBSTRING(@0 FROM CHAR_LENGTH(@3) + 1)), @0)",
              {text.sql, Extract(text, "^(?s:.*?)(?=" + regex + ')'), Joined(parts),
               Extract(text, "^(?s:.*?)(?:" + regex + ')')});
}

std::string SplitPiece(const Value& text, const std::string& regex, size_t index, size_t count) {
  // Java passes over some empty matches, which one expression cannot.
  if (MayMatchEmptyText(regex)) throw Unsupported("a separator that can match empty text, or looks around,");
  // The expression below has the separator twice, with other numbers for its groups.
  const Regex separator(regex);
  if (separator.group_count() > 0 && Regex(R"(\\[1-9]|\(\?<[a-zA-Z])").Find(regex)) {
    throw Unsupported("a separator with a backreference or a named group");
  }
  const std::string skipped = index == 0 ? "^" : fmt::format("^(?>(?s:.*?)(?:{})){{{}}}", regex, index);
  const std::string piece = index + 1 == count ? "((?s:.*))" : fmt::format("((?s:.*?))(?:(?:{})|\\z)", regex);
  return Extract(text, skipped + piece, index == 0 ? 1 : separator.group_count() + 1);
}

bool IsPlainText(std::string_view regex) {
  return !regex.empty() && regex.find_first_of(kSpecial) == std::string_view::npos;
}

std::string LikeRegex(std::string_view pattern, std::string_view escape) {
  std::string regex = "(?s)^";
  for (size_t place = 0; place < pattern.size(); ++place) {
    const bool is_escaped =
        !escape.empty() && pattern.substr(place).starts_with(escape) && place + escape.size() < pattern.size();
    if (is_escaped) place += escape.size();
    const char byte = pattern[place];
    if (!is_escaped && (byte == '%' || byte == '_')) {
      regex += byte == '%' ? ".*" : ".";
      continue;
    }
    if (kSpecial.find(byte) != std::string_view::npos) regex += '\\';
    regex += byte;
  }
  return regex + "\\z";
}

}  // namespace etl::flink

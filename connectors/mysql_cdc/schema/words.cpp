#include "connectors/mysql_cdc/schema/words.h"

#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "engine/data/number_text.h"
#include "engine/data/text.h"

namespace etl::cdc {
namespace {

bool IsPartOfWord(char c) { return absl::ascii_isalnum(c) || c == '_' || c == '$' || static_cast<uint8_t>(c) >= 0x80; }

void AppendUnescaped(std::string& out, char letter) {
  constexpr std::string_view kLetters = "0bnrtZ";
  constexpr std::string_view kMeanings("\0\b\n\r\t\x1A", 6);
  if (letter == '%' || letter == '_') out += '\\';
  const size_t known = kLetters.find(letter);
  out += known == std::string_view::npos ? letter : kMeanings[known];
}

}  // namespace

Words::Words(std::string_view sql, Grammar grammar) : rest_(sql), grammar_(grammar), next_(Scan()) {}

bool Words::Sees(std::string_view phrase) const {
  const size_t space = phrase.find(' ');
  const bool is_plain = next_.kind == Word::Kind::kBare || next_.kind == Word::Kind::kSign;
  if (!is_plain || !EqualsIgnoringCase(next_.text, phrase.substr(0, space))) return false;
  if (space == std::string_view::npos) return true;
  Words ahead = *this;
  ahead.Take();
  return ahead.Sees(phrase.substr(space + 1));
}

bool Words::Takes(std::string_view phrase) {
  if (!Sees(phrase)) return false;
  for (auto spaces = std::ranges::count(phrase, ' '); spaces >= 0; --spaces) Take();
  return true;
}

bool Words::TakesAny(std::initializer_list<std::string_view> phrases) {
  return std::ranges::any_of(phrases, [&](std::string_view phrase) { return Takes(phrase); });
}

void Words::Expect(std::string_view phrase) {
  if (!Takes(phrase)) throw NotUnderstood(fmt::format("it lacks an expected \"{}\"", phrase));
}

Word Words::Take() { return std::exchange(next_, Scan()); }

std::string Words::TakeName() {
  if (empty() || next_.kind == Word::Kind::kSign) throw NotUnderstood("it lacks an expected name");
  return Take().text;
}

jdbc::TableName Words::TakeTableName() {
  std::string first = TakeName();
  if (!Takes(".")) return {"", std::move(first)};
  return {std::move(first), TakeName()};
}

int64_t Words::TakeNumber() {
  const std::optional<int64_t> number = ParseInteger(Take().text);
  if (!number || *number < 0 || *number > UINT32_MAX) throw NotUnderstood("it lacks an expected number");
  return *number;
}

void Words::Skip() {
  int64_t depth = 0;
  do {
    depth += Sees("(") ? 1 : Sees(")") ? -1 : 0;
    Take();
  } while (depth > 0 && !empty());
}

void Words::SkipItem() {
  while (!AtEndOfItem()) Skip();
}

/// A comment that begins with ! or M! is code. The server takes that mark off those that it did not run.
void Words::SkipBlanks() {
  const auto skip_past = [&](std::string_view end, size_t from) {
    const size_t found = rest_.find(end, from);
    rest_.remove_prefix(found == std::string_view::npos ? rest_.size() : found + end.size());
  };
  while (!rest_.empty()) {
    if (static_cast<uint8_t>(rest_[0]) <= ' ') {
      rest_.remove_prefix(1);
    } else if (rest_[0] == '#' || (rest_.starts_with("--") && (rest_.size() == 2 || absl::ascii_isspace(rest_[2])))) {
      skip_past("\n", 1);
    } else if (rest_.starts_with("/*!") || (grammar_.flavor == Flavor::kMariaDb && rest_.starts_with("/*M!"))) {
      skip_past("!", 2);
      rest_.remove_prefix(std::min(rest_.size(), rest_.find_first_not_of("0123456789")));
      in_version_comment_ = true;
    } else if (rest_.starts_with("/*")) {
      skip_past("*/", 2);
    } else if (in_version_comment_ && rest_.starts_with("*/")) {
      rest_.remove_prefix(2);
      in_version_comment_ = false;
    } else {
      return;
    }
  }
}

Word Words::Scan() {
  SkipBlanks();
  if (rest_.empty()) return {};
  const char first = rest_[0];
  if (first == '`' || (first == '"' && grammar_.quotes_names())) return {Word::Kind::kQuotedName, ScanQuoted(false)};
  if (first == '\'' || first == '"') return {Word::Kind::kText, ScanQuoted(grammar_.has_escapes())};
  const auto size = static_cast<size_t>(std::ranges::find_if_not(rest_, IsPartOfWord) - rest_.begin());
  Word word{size > 0 ? Word::Kind::kBare : Word::Kind::kSign, std::string(rest_.substr(0, std::max<size_t>(size, 1)))};
  rest_.remove_prefix(word.text.size());
  return word;
}

std::string Words::ScanQuoted(bool has_escapes) {
  const char quote = rest_[0];
  std::string text;
  size_t at = 1;
  for (; at < rest_.size(); ++at) {
    const bool has_next = at + 1 < rest_.size();
    if (rest_[at] == '\\' && has_escapes && has_next) {
      AppendUnescaped(text, rest_[++at]);
    } else if (rest_[at] != quote) {
      text += rest_[at];
    } else if (has_next && rest_[at + 1] == quote) {
      text += rest_[++at];
    } else {
      break;
    }
  }
  rest_.remove_prefix(std::min(at + 1, rest_.size()));
  return text;
}

}  // namespace etl::cdc

#include "config/excerpt/value_mask.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <string>

#include "config/excerpt/known_keys.h"

namespace etl {
namespace {

/// A query that holds one of these may hold a key anywhere.
constexpr std::string_view kCipherMarks[] = {"des_", "aes_", "crypt", "hmac", "identified", "dblink", "salt"};
/// What may come before a bracket with text in it that is shown. Any other function may take a key.
constexpr std::string_view kHarmlessCalls =
    " abs and array cast coalesce concat concat_ws date_trunc dateadd datediff else extract formatdatetime "
    "from_unixtime if ifnull in length lower lpad not nullif or parsedatetime regexp_like regexp_replace "
    "regexp_substr replace round rpad select split substr substring then to_char to_date trim try_cast upper when"
    " where as avg count cumulate date_format exists filter from hop hop_end hop_rowtime hop_start join listagg max "
    "min "
    "on over regexp_extract regexp_replace_first session session_end session_rowtime session_start split_index sum "
    "table to_timestamp tumble tumble_end tumble_rowtime tumble_start ";

bool HasCipherMark(const std::string& query) {
  const std::string lowered = absl::AsciiStrToLower(query);
  return std::ranges::any_of(kCipherMarks, [&](auto mark) { return lowered.find(mark) != std::string::npos; });
}

void HideAfter(Mask& mask, size_t position) {
  if (position != std::string_view::npos) HideRange(mask, position + 1);
}

bool IsHarmlessCall(std::string_view before) {
  before = before.substr(0, before.find_last_not_of(" \t\n") + 1);
  size_t begin = before.size();
  while (begin > 0 && IsKeyByte(before[begin - 1])) --begin;
  const std::string name = absl::AsciiStrToLower(std::string(before.substr(begin)));
  return name.empty() || kHarmlessCalls.find(' ' + name + ' ') != std::string_view::npos || name.starts_with("json_");
}

/// Hides comments, and text in quotes: `all` of it, or that which a doubtful function takes.
Mask MaskQuery(std::string_view query, bool all) {
  Mask mask(query.size(), Exposure::kShownInString);
  int depth = 0;
  int doubtful_depth = 0;  // Of the outermost call that may take a key.
  for (size_t at = 0; at < query.size(); ++at) {
    const std::string_view two = query.substr(at, 2);
    if (two == "--" || two == "//" || two == "/*") {
      const size_t end = std::min(query.find(two == "/*" ? "*/" : "\n", at + 2), query.size());
      HideRange(mask, at + 2, end);
      at = end;
    } else if (query[at] == '\'' || query[at] == '"') {
      const size_t end = std::min(query.find(query[at], at + 1), query.size());
      if (all || doubtful_depth > 0) HideRange(mask, at + 1, end);
      // With a quote missing, nobody can tell what was meant to be inside.
      if (end == query.size() && all) HideAfter(mask, query.find_first_of("(='\""));
      at = end;
    } else if (query[at] == '(') {
      ++depth;
      if (doubtful_depth == 0 && !IsHarmlessCall(query.substr(0, at))) doubtful_depth = depth;
    } else if (query[at] == ')' && depth > 0) {
      if (depth-- == doubtful_depth) doubtful_depth = 0;
    } else if (two == ": ") {  // The next key of YAML, indented too far.
      HideRange(mask, at + 2);
      break;
    }
  }
  return mask;
}

}  // namespace

bool IsKeyByte(char byte) { return absl::ascii_isalnum(byte) || IsOneOf(byte, "_.-"); }

Mask MaskWrittenQuery(const ValueSpelling& value) {
  const std::string& query = value.text;
  const bool doubtful = HasSecretMark(query) || HasCipherMark(query);
  Mask mask = MaskQuery(query, doubtful);
  if (value.unclosed) HideAfter(mask, query.find_first_of("=:"));
  if (!doubtful && !value.unclosed) return mask;
  bool after_quoted = false;  // Then what is outside the quotes may have been meant to be inside others.
  for (size_t i = 0; i < query.size(); ++i) {
    after_quoted |= value.origins[i].quoted;
    if (after_quoted && !value.origins[i].quoted && query[i] != ' ') mask[i] = Exposure::kHidden;
  }
  return mask;
}

Mask MaskHarmless(const ValueSpelling& value, bool yaml) {
  const std::string_view text = value.text;
  Mask mask(text.size(), Exposure::kShownInString);
  if (const size_t slashes = text.find("://"); slashes != std::string_view::npos && !text.starts_with("file:///")) {
    HideAfter(mask, slashes + 2);
  }
  if (const size_t at = text.rfind('@'); at != std::string_view::npos && text.find(':') < at) HideRange(mask, 0, at);
  const size_t mark = FindSecretMark(text);
  if (mark != std::string_view::npos) HideAfter(mask, text.find_first_of("=: ", mark));
  for (size_t i = 0; i < text.size(); ++i) {
    const char next = i + 1 < text.size() ? text[i + 1] : ' ';
    const bool separates = text[i] == ':' ? (yaml ? next == ' ' : !absl::ascii_isdigit(next)) : text[i] == '=';
    if (!separates || (value.origins[i].quoted && !value.unclosed && !yaml)) continue;
    HideRange(mask, i + (next == ' ' ? 2 : 1));
    break;
  }
  return mask;
}

Mask MaskSecret(std::string_view text) {
  Mask mask(text.size(), Exposure::kHidden);
  size_t shown = 0;
  if (text.starts_with("${") && text.ends_with('}')) {
    const std::string_view name = text.substr(2, text.size() - 3);
    if (std::ranges::all_of(name, [](char byte) { return IsKeyByte(byte) || IsOneOf(byte, "?>"); }))
      shown = text.size();
  } else if (text.starts_with("jdbc:") || text.starts_with("http:") || text.starts_with("https:")) {
    const size_t colon = text.find_first_not_of("abcdefghijklmnopqrstuvwxyz", text.starts_with("jdbc:") ? 5 : 0);
    if (colon < text.size() && text[colon] == ':') shown = colon + (text.substr(colon).starts_with("://") ? 3 : 1);
  }
  std::fill_n(mask.begin(), shown, Exposure::kShown);
  return mask;
}

}  // namespace etl

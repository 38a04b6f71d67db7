// Takes a URL apart as java.net.URI does.

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "transforms/sql/functions/vectorize.h"

namespace etl::sql {
namespace {

using UrlPart = std::optional<Text>;

struct Url {
  UrlPart protocol;
  UrlPart authority;
  UrlPart user;
  UrlPart host;
  UrlPart path;
  UrlPart query;
  UrlPart file;
  UrlPart fragment;
};

constexpr std::pair<Text, UrlPart Url::*> kUrlParts[] = {
    {"PROTOCOL", &Url::protocol}, {"AUTHORITY", &Url::authority}, {"USERINFO", &Url::user}, {"HOST", &Url::host},
    {"PATH", &Url::path},         {"QUERY", &Url::query},         {"FILE", &Url::file},     {"REF", &Url::fragment}};

bool IsMadeOf(Text text, Text symbols) {
  return std::ranges::all_of(text,
                             [&](char byte) { return absl::ascii_isalnum(byte) || symbols.find(byte) != Text::npos; });
}

bool HasOnlyUrlCharacters(Text text) {
  for (size_t at = 0; at < text.size(); ++at) {
    const auto is_hex = [&](size_t place) { return place < text.size() && absl::ascii_isxdigit(text[place]); };
    const bool is_symbol = Text("\"<>\\^`{|} ").find(text[at]) != Text::npos;
    if (is_symbol || absl::ascii_iscntrl(text[at]) || (text[at] == '%' && !(is_hex(at + 1) && is_hex(at + 2))))
      return false;
  }
  return std::ranges::count(text, '#') <= 1;
}

/// Removes the separator and all after it, and gives the latter.
UrlPart CutAt(Text& text, size_t separator) {
  if (separator == Text::npos) return std::nullopt;
  return std::exchange(text, text.substr(0, separator)).substr(separator + 1);
}

/// An authority that is not `[user@]host[:port]` has neither a user nor a host.
void SplitAuthority(Url& url) {
  Text user = *url.authority;
  const UrlPart after_user = CutAt(user, user.find('@'));
  Text host = after_user.value_or(user);
  const bool is_ipv6 = host.starts_with('[');
  const Text port = CutAt(host, host.find(':', is_ipv6 ? host.find(']') : 0)).value_or("");
  const bool is_host =
      is_ipv6 ? host.ends_with(']') : !host.empty() && absl::ascii_isalnum(host[0]) && IsMadeOf(host, "-.");
  if (!is_host || !std::ranges::all_of(port, absl::ascii_isdigit)) return;
  url.host = host;
  if (after_user) url.user = user;
}

/// Has no part if the text is no URL.
Url SplitUrl(Text rest) {
  if (!HasOnlyUrlCharacters(rest)) return {};
  Url url{.fragment = CutAt(rest, rest.find('#'))};
  if (const size_t colon = rest.find_first_of(":/?"); colon != Text::npos && rest[colon] == ':') {
    url.protocol = rest.substr(0, colon);
    if (!absl::ascii_isalpha(rest[0]) || !IsMadeOf(*url.protocol, "+-.") || colon + 1 == rest.size()) return {};
    rest.remove_prefix(colon + 1);
    if (!rest.starts_with('/')) return url;  // As mailto:, it has no path.
  }
  if (rest == "//") return {};
  if (rest.starts_with("//")) {
    const Text authority = rest.substr(2, rest.find_first_of("/?", 2) - 2);
    rest.remove_prefix(2 + authority.size());
    if (!authority.empty()) {
      url.authority = authority;
      SplitAuthority(url);
    }
  }
  url.file = rest;
  url.query = CutAt(rest, rest.find('?'));
  url.path = rest;
  return rest.find_first_of("[]") == Text::npos ? url : Url();
}

UrlPart ValueInQuery(Text query, Text key) {
  for (const absl::string_view piece : absl::StrSplit(absl::string_view(query.data(), query.size()), '&')) {
    const Text pair(piece.data(), piece.size());
    if (pair.starts_with(key) && pair.substr(key.size()).starts_with('=')) return pair.substr(key.size() + 1);
  }
  return std::nullopt;
}

struct ParseUrl {
  static constexpr FunctionDoc kDoc{
      "PARSE_URL(url, part[, key])", "",
      "The `HOST`, `PATH`, `QUERY`, `REF`, `PROTOCOL`, `FILE`, `AUTHORITY` or `USERINFO`, or the value of a key in the "
      "`QUERY`, undecoded. Null if there is none, or the text is no URL.",
      "PARSE_URL('http://example.com/a?x=1&y=2', 'QUERY', 'y')", "'2'"};
  void operator()(Result& out, Text text, Text name, Omittable<Text> key) const {
    const auto* known = std::ranges::find(kUrlParts, name, [](const auto& pair) { return pair.first; });
    if (known == std::end(kUrlParts) || (key && name != "QUERY")) return out.SetNull();
    UrlPart part = SplitUrl(text).*known->second;
    if (part && key) part = ValueInQuery(*part, *key);
    part ? out.Borrow(*part) : out.SetNull();
  }
};

}  // namespace

void AddSparkUrlFunctions(std::vector<BuiltinFunction>& functions) { functions.push_back(Define<ParseUrl>()); }

}  // namespace etl::sql

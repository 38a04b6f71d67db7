#include "transforms/grok_expansion.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "config/suggest.h"
#include "engine/data/text.h"

namespace etl::grok {
namespace {

constexpr size_t kMaxDepth = 64;
constexpr size_t kMaxRegexBytes = size_t{256} << 10;

size_t NameLength(std::string_view text) {
  return std::ranges::find_if(text, [](char byte) { return !absl::ascii_isalnum(byte) && byte != '_'; }) - text.begin();
}

/// Through the first `end`, or all of the text.
size_t LengthThrough(std::string_view text, std::string_view end) {
  const size_t at = text.find(end);
  return at == std::string_view::npos ? text.size() : at + end.size();
}

size_t EscapeLength(std::string_view text) {
  return text.starts_with("\\Q") ? LengthThrough(text, "\\E") : std::min<size_t>(2, text.size());
}

/// Of the class in brackets that the text begins with.
size_t ClassLength(std::string_view text) {
  size_t at = 0;
  for (int depth = 0; at < text.size();) {
    if (text[at] == '[') {
      ++depth;
      at += text.substr(at).starts_with("[^") ? 2 : 1;
      if (text.substr(at).starts_with(']')) ++at;
    } else if (text[at] == '\\') {
      at += EscapeLength(text.substr(at));
    } else if (text[at++] == ']' && --depth == 0) {
      break;
    }
  }
  return at;
}

/// The place of the brace that closes `%{`, or npos. A definition inside may have braces of its own.
size_t ClosingBrace(std::string_view text) {
  int depth = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '\\') {
      ++at;
    } else if (text[at] == '{') {
      ++depth;
    } else if (text[at] == '}' && --depth == 0) {
      return at;
    }
  }
  return std::string_view::npos;
}

class Expander {
 public:
  Expander(const Location& where, const Definitions& definitions) : where_(where), definitions_(definitions) {}

  Expansion Run(std::string_view pattern) && {
    Add(pattern);
    return std::move(result_);
  }

 private:
  void Add(std::string_view rest) {
    while (!rest.empty()) {
      rest.remove_prefix(AddPiece(rest));
      if (result_.regex.size() > kMaxRegexBytes) Fail("grows to more than 256 KiB");
    }
  }

  /// Each of these returns how much of the text it has taken.
  size_t AddPiece(std::string_view text) {
    // `%{2}` repeats a percent sign.
    if (text.starts_with("%{") && text.size() > 2 && !absl::ascii_isdigit(text[2])) return AddReference(text);
    if (text.starts_with("(?<") && !text.starts_with("(?<=") && !text.starts_with("(?<!")) {
      const std::string_view name = NameInAngles(text);
      OpenCapture(name);
      return name.size() + 4;
    }
    if (text.starts_with("\\k<")) return AddBackreference(NameInAngles(text));
    const size_t length = text.front() == '\\' ? EscapeLength(text) : text.front() == '[' ? ClassLength(text) : 1;
    result_.regex += text.substr(0, length);
    return length;
  }

  /// `%{PATTERN}` or `%{PATTERN:capture}`, either perhaps with `=definition`.
  size_t AddReference(std::string_view text) {
    const size_t close = ClosingBrace(text);
    if (close == std::string_view::npos) Fail(fmt::format("never closes {}", Excerpt(text)));
    const std::string_view inside = text.substr(2, close - 2);
    const std::string_view head = inside.substr(0, inside.find('='));
    const std::string name(head.substr(0, head.find(':')));
    if (head.size() < inside.size()) own_[name] = inside.substr(head.size() + 1);
    if (name.size() == head.size()) {
      result_.regex += "(?:";
    } else if (const std::string_view capture = head.substr(name.size() + 1); capture.find(':') == std::string::npos) {
      OpenCapture(capture);
    } else {
      Fail(fmt::format("gives a type in {}, but captures are strings; leave it out, and cast the column afterwards",
                       Excerpt(text.substr(0, close + 1))));
    }
    AddDefinition(name);
    result_.regex += ')';
    return close + 1;
  }

  void AddDefinition(const std::string& name) {
    if (std::ranges::count(path_, name) > 0) Fail(fmt::format("is circular: {} uses itself", name));
    if (path_.size() == kMaxDepth) Fail(fmt::format("nests more than {} deep", kMaxDepth));
    const std::string definition = Find(name);
    path_.push_back(name);
    Add(definition);
    path_.pop_back();
  }

  const std::string& Find(const std::string& name) const {
    if (const auto found = own_.find(name); found != own_.end()) return found->second;
    if (const auto found = definitions_.find(name); found != definitions_.end()) return found->second;
    std::vector<std::string> names;
    names.reserve(definitions_.size());
    for (const auto& [known, definition] : definitions_) names.push_back(known);
    Fail(fmt::format("uses {}, which is not defined{}", Excerpt(name), DidYouMean(name, names)));
  }

  /// Groups are renamed, since Java allows a name only once, and only of letters and digits.
  void OpenCapture(std::string_view name) {
    if (name.empty()) Fail("has a capture without a name");
    auto capture = std::ranges::find(result_.captures, name, &Expansion::Capture::name);
    if (capture == result_.captures.end()) capture = result_.captures.insert(capture, {std::string(name)});
    capture->groups.push_back(fmt::format("g{}", ++groups_));
    result_.regex += fmt::format("(?<{}>", capture->groups.back());
  }

  size_t AddBackreference(std::string_view name) {
    const auto capture = std::ranges::find(result_.captures, name, &Expansion::Capture::name);
    if (capture == result_.captures.end()) Fail(fmt::format("refers to {} before it captures that", Excerpt(name)));
    result_.regex += fmt::format("\\k<{}>", capture->groups.back());
    return name.size() + 4;
  }

  std::string_view NameInAngles(std::string_view text) const {
    const size_t close = text.find('>');
    if (close == std::string_view::npos) Fail(fmt::format("never closes the name in {}", Excerpt(text)));
    return text.substr(3, close - 3);
  }

  [[noreturn]] void Fail(std::string_view fault) const {
    constexpr size_t kMostNamed = 8;
    const bool has_way = !path_.empty() && path_.size() <= kMostNamed;
    const std::string way = has_way ? fmt::format(", by way of {},", absl::StrJoin(path_, " > ")) : "";
    throw JobError(where_, fmt::format("the pattern{} {}", way, fault));
  }

  const Location& where_;
  const Definitions& definitions_;
  Definitions own_;  // Those that the pattern itself makes.
  std::vector<std::string> path_;
  Expansion result_;
  size_t groups_ = 0;
};

}  // namespace

void ReadDefinitions(std::string_view text, Definitions& definitions) {
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  while (!text.empty()) {
    std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(text.size(), line.size() + 1));
    if (line.ends_with('\r')) line.remove_suffix(1);
    const size_t name = NameLength(line);
    const size_t start = line.find_first_not_of(" \t", name);
    if (name == 0 || start == name || start == std::string_view::npos) continue;
    definitions[std::string(line.substr(0, name))] = line.substr(start);
  }
}

Expansion Expand(const Located<std::string>& pattern, const Definitions& definitions) {
  return Expander(pattern.where, definitions).Run(pattern.value);
}

}  // namespace etl::grok

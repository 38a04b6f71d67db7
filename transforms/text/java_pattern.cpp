#include "transforms/text/java_pattern.h"

#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <utility>
#include <vector>

#include "engine/data/text.h"
#include "transforms/text/java_property.h"
#include "transforms/text/utf8.h"

namespace etl {
namespace {

constexpr int kMaxClassNesting = 32;

// Java's lines end at \n, \r, \r\n, U+0085, U+2028 or U+2029, a set that PCRE2 does not offer.
constexpr std::string_view kNotLineEnd = R"([^\n\r\x85\x{2028}\x{2029}])";
constexpr std::string_view kLineStart = R"((?:(?!\z)(?:\A|(?<=[\n\x85\x{2028}\x{2029}])|(?<=\r)(?!\n))))";
constexpr std::string_view kLineEnd = R"((?=[\r\x85\x{2028}\x{2029}]|(?<!\r)\n|\z))";
constexpr std::string_view kLastLineEnd = R"((?=(?:\r\n|[\r\x85\x{2028}\x{2029}]|(?<!\r)\n)?\z))";
// Up to Java 18, and so in SeaTunnel, \b knows the letters of all scripts although \w does not.
constexpr std::string_view kWordCharacter = R"([\p{L}\p{Nd}\p{Mn}_])";

/// A union of characters under construction.
struct CharacterSet {
  std::string members;             // What can stand between PCRE2's brackets,
  std::vector<std::string> atoms;  // and what cannot. Each matches one character.
  bool written = false;

  std::string ToAtom(bool negated) const {
    if (atoms.empty()) {
      if (members.empty()) return negated ? "." : "(?:(?!).)";
      return fmt::format("[{}{}]", negated ? "^" : "", members);
    }
    std::string choices = members.empty() ? "" : fmt::format("[{}]", members);
    for (const std::string& atom : atoms) choices += (choices.empty() ? "" : "|") + atom;
    return negated ? fmt::format("(?:(?!{}).)", choices) : fmt::format("(?>{})", choices);
  }
};

/// Rewrites each `\Q...\E` as escapes of single characters.
std::string ExpandQuotes(std::string_view pattern) {
  std::string expanded;
  while (!pattern.empty()) {
    if (pattern.starts_with("\\Q")) {
      const size_t end = std::min(pattern.find("\\E", 2), pattern.size());
      for (std::string_view quoted = pattern.substr(2, end - 2); !quoted.empty();) {
        expanded += fmt::format("\\x{{{:X}}}", uint32_t{TakeCodePoint(quoted)});
      }
      pattern.remove_prefix(std::min(end + 2, pattern.size()));
    } else {
      const std::string_view next = pattern.substr(0, pattern.starts_with('\\') ? 2 : 1);
      expanded += next;
      pattern.remove_prefix(next.size());
    }
  }
  return expanded;
}

class PatternTranslator {
 public:
  PatternTranslator(std::string_view pattern, RegexFlags flags) : rest_(pattern), flags_(flags) {}

  TranslatedPattern Translate() && {
    for (SkipComments(); !rest_.empty(); SkipComments()) TranslateNext();
    if (!outer_flags_.empty()) throw RegexError(R"(a "(" is not closed; write \( for the character)");
    return std::move(result_);
  }

 private:
  bool Take(std::string_view prefix) {
    if (!rest_.starts_with(prefix)) return false;
    rest_.remove_prefix(prefix.size());
    return true;
  }

  std::string_view TakeUntil(char closer) {
    const size_t end = rest_.find(closer);
    if (end == std::string_view::npos) throw RegexError(fmt::format("a closing \"{}\" is missing", closer));
    const std::string_view text = rest_.substr(0, end);
    rest_.remove_prefix(end + 1);
    return text;
  }

  bool AtDigit(char highest = '9') const { return !rest_.empty() && rest_.front() >= '0' && rest_.front() <= highest; }

  void SkipComments() {
    while (flags_.comments && !rest_.empty()) {
      if (rest_.front() == '#') {
        rest_.remove_prefix(std::min(rest_.find_first_of("\r\n"), rest_.size()));
      } else if (absl::ascii_isspace(rest_.front())) {
        rest_.remove_prefix(1);
      } else {
        return;
      }
    }
  }

  /// Writes anything but a plain character.
  void Emit(std::string_view pcre, bool repeatable = true) {
    result_.pcre += pcre;
    result_.literal.reset();
    repeatable_ = repeatable;
  }

  void EmitCharacter(char32_t code) {
    if (flags_.ignore_case || IsSurrogate(code)) {
      CharacterSet set;
      AddRange(set, code, code);
      Emit(WithUnicodeCase(set.ToAtom(false)));
      return;
    }
    result_.pcre += ClassRange(code, code);
    if (result_.literal) AppendCodePoint(*result_.literal, code);
    repeatable_ = true;
  }

  void TranslateNext() {
    const char32_t next = TakeCodePoint(rest_);
    switch (next) {
      case '\\':
        return TranslateEscape();
      case '[':
        return Emit(WithUnicodeCase(ReadClass(1)));
      case '(':
        return OpenGroup();
      case ')':
        if (outer_flags_.empty()) throw RegexError("a \")\" closes nothing; write \\) for the character");
        flags_ = outer_flags_.back();
        outer_flags_.pop_back();
        return Emit(")");
      case '|':
        return Emit("|", false);
      case '.':
        return Emit(flags_.dot_all ? "." : flags_.unix_lines ? R"([^\n])" : kNotLineEnd);
      case '^':
        if (!flags_.multiline) return Emit(R"((?:\A))");
        return Emit(flags_.unix_lines ? R"((?:(?!\z)(?:\A|(?<=\n))))" : kLineStart);
      case '$':
        return EmitEnd(flags_.multiline);
      case '*':
      case '+':
      case '?':
        return EmitRepetition(std::string(1, static_cast<char>(next)));
      case '{':
        if (!AtDigit()) throw RegexError(R"("{" must begin a count such as {2,5}; write \{ for the character)");
        return EmitRepetition(ReadCount());
      default:
        return EmitCharacter(next);
    }
  }

  void EmitEnd(bool of_any_line) {
    if (flags_.unix_lines) return Emit(of_any_line ? R"((?=\n|\z))" : R"((?=\n?\z))");
    Emit(of_any_line ? kLineEnd : kLastLineEnd);
  }

  std::string ReadCount() {
    const std::string_view count = TakeUntil('}');
    if (count.find_first_not_of("0123456789,") != std::string_view::npos || std::ranges::count(count, ',') > 1) {
      throw RegexError(fmt::format("{} is not a count such as 2 or 2,5", Excerpt(count)));
    }
    return fmt::format("{{{}}}", count);
  }

  void EmitRepetition(std::string quantifier) {
    if (!repeatable_) {
      throw RegexError(fmt::format(R"("{0}" has nothing to repeat; write \{0} for the character)", quantifier.front()));
    }
    SkipComments();
    if (Take("?")) {
      quantifier += '?';
    } else if (Take("+")) {
      quantifier += '+';
    }
    Emit(quantifier, false);
  }

  void OpenGroup() {
    outer_flags_.push_back(flags_);
    for (const std::string_view kind : {"?:", "?=", "?!", "?>", "?<=", "?<!"}) {
      if (Take(kind)) return Emit(fmt::format("({}", kind), false);
    }
    const bool named = Take("?<");
    if (!named && Take("?")) return ReadFlags();
    ++groups_;
    Emit(named ? fmt::format("(?<{}>", ReadGroupName()) : "(", false);
  }

  std::string_view ReadGroupName() {
    const std::string_view name = TakeUntil('>');
    if (name.empty() || !std::ranges::all_of(name, absl::ascii_isalnum)) {
      throw RegexError(fmt::format("the group name {} is not made of letters and digits", Excerpt(name)));
    }
    return name;
  }

  /// Reads the rest of `(?i)` or of `(?i-s:`.
  void ReadFlags() {
    constexpr std::pair<std::string_view, bool RegexFlags::*> kLetters[] = {
        {"i", &RegexFlags::ignore_case}, {"u", &RegexFlags::unicode_case}, {"s", &RegexFlags::dot_all},
        {"m", &RegexFlags::multiline},   {"d", &RegexFlags::unix_lines},   {"x", &RegexFlags::comments}};
    for (bool on = true;;) {
      if (Take(":")) return Emit("(?:", false);
      if (Take(")")) {
        outer_flags_.pop_back();  // The flags hold to the end of the enclosing group.
        return Emit("", false);
      }
      if (Take("U")) throw RegexError(R"(the flag U is not supported; write \p{L} and the like for \w)");
      if (on && Take("-")) {
        on = false;
        continue;
      }
      const auto* letter = std::ranges::find(kLetters, rest_.substr(0, 1), [](const auto& pair) { return pair.first; });
      if (letter == std::end(kLetters)) throw RegexError("\"(?\" begins no group or flag that Java knows");
      flags_.*letter->second = on;
      rest_.remove_prefix(1);
    }
  }

  void TranslateEscape() {
    if (Take("A")) return Emit(R"((?:\A))");
    if (Take("z")) return Emit(R"((?:\z))");
    if (Take("Z")) return EmitEnd(false);
    if (Take("R")) return Emit(R"((?:\r\n|\v))");
    if (Take("X")) return Emit(R"(\X)");
    if (Take("b")) return Emit(fmt::format("(?:(?<={0})(?!{0})|(?<!{0})(?={0}))", kWordCharacter));
    if (Take("B")) return Emit(fmt::format("(?:(?<={0})(?={0})|(?<!{0})(?!{0}))", kWordCharacter));
    if (Take("k<")) return EmitBackreference(ReadGroupName());
    if (AtDigit() && !AtDigit('0')) return EmitBackreference(std::to_string(ReadGroupNumber()));
    CharacterSet set;
    if (ReadClassEscape(set)) return Emit(set.ToAtom(false));
    EmitCharacter(ReadCharacterEscape());
  }

  /// Further digits belong to the number for as long as such a group has begun.
  uint32_t ReadGroupNumber() {
    uint32_t number = TakeCodePoint(rest_) - '0';
    while (AtDigit() && number * 10 + (rest_.front() - '0') <= groups_) {
      number = number * 10 + (TakeCodePoint(rest_) - '0');
    }
    return number;
  }

  void EmitBackreference(std::string_view group) {
    Emit(fmt::format("(?{}:\\g{{{}}})", flags_.ignore_case ? "i" : "", group));
  }

  /// After a backslash: adds a class such as `\d` or `\p{L}` to the set, if one follows.
  bool ReadClassEscape(CharacterSet& set) {
    if (rest_.empty()) throw RegexError("it ends in a backslash; write \\\\ for one");
    const char letter = rest_.front();
    if (std::string_view("dDsSwWhHvVpP").find(letter) == std::string_view::npos) return false;
    rest_.remove_prefix(1);
    if (letter != 'p' && letter != 'P') {
      set.members += {'\\', letter};
      return true;
    }
    std::string_view name = FirstCharacters(rest_, 1);
    rest_.remove_prefix(name.size());
    if (name == "{") name = TakeUntil('}');
    const CharacterSet property{.members = ClassOfJavaProperty(name, flags_.ignore_case)};
    // PCRE2 must not add the other case of a property's letters, as Java does not.
    if (letter == 'P' || (flags_.ignore_case && flags_.unicode_case)) {
      set.atoms.push_back(fmt::format("(?-i:{})", property.ToAtom(letter == 'P')));
    } else {
      set.members += property.members;
    }
    return true;
  }

  /// After a backslash: reads the rest of one character.
  char32_t ReadCharacterEscape() {
    const char32_t letter = TakeCodePoint(rest_);
    switch (letter) {
      case 'a':
        return '\a';
      case 'e':
        return 0x1B;
      case 'f':
        return '\f';
      case 'n':
        return '\n';
      case 'r':
        return '\r';
      case 't':
        return '\t';
      case '0':
        return ReadOctal();
      case 'x':
        return Take("{") ? ParseHex(TakeUntil('}')) : ReadHex(2);
      case 'u':
        return ReadUtf16();
      case 'c':
        if (rest_.empty()) throw RegexError("\\c must be followed by a letter");
        return TakeCodePoint(rest_) ^ 0x40;
      default:
        if (letter >= 0x80 || !absl::ascii_isalnum(static_cast<unsigned char>(letter))) return letter;
        throw RegexError(fmt::format("the escape \\{} is unknown or not supported here", static_cast<char>(letter)));
    }
  }

  char32_t ReadOctal() {
    if (!AtDigit('7')) throw RegexError("\\0 must be followed by octal digits");
    char32_t code = 0;
    for (int digits = 0; digits < 3 && code < 040 && AtDigit('7'); ++digits) {
      code = code * 8 + (TakeCodePoint(rest_) - '0');
    }
    return code;
  }

  static char32_t ParseHex(std::string_view digits) {
    uint32_t code = 0;
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), code, 16);
    if (error != std::errc() || end != digits.end() || code > kLastCodePoint) {
      throw RegexError(fmt::format("{} is not the hexadecimal code of a character", Excerpt(digits)));
    }
    return code;
  }

  char32_t ReadHex(size_t digits) {
    if (rest_.size() < digits) throw RegexError(fmt::format("an escape lacks its {} hexadecimal digits", digits));
    const char32_t code = ParseHex(rest_.substr(0, digits));
    rest_.remove_prefix(digits);
    return code;
  }

  /// Two `\u` escapes that form a surrogate pair are one character.
  char32_t ReadUtf16() {
    const char32_t high = ReadHex(4);
    const std::string_view after_first = rest_;
    if (high >= 0xD800 && high <= 0xDBFF && Take("\\u")) {
      const char32_t low = ReadHex(4);
      if (low >= 0xDC00 && low <= 0xDFFF) return 0x10000 + ((high - 0xD800) << 10) + (low - 0xDC00);
    }
    rest_ = after_first;
    return high;
  }

  /// Reads the rest of `[...]`. PCRE2 has neither nested classes nor `&&`, so these become choices and lookaheads.
  std::string ReadClass(int depth) {
    if (depth > kMaxClassNesting) throw RegexError(fmt::format("classes nest more than {} deep", kMaxClassNesting));
    const bool negated = Take("^");
    std::string conditions;
    CharacterSet set;
    for (SkipComments();; SkipComments()) {
      if (rest_.empty()) throw RegexError(R"(a "[" is not closed; write \[ for the character)");
      if ((set.written || !conditions.empty()) && Take("]")) break;
      if (Take("&&")) {
        if (!set.written) throw RegexError("\"&&\" needs characters on both sides");
        if (Take("&")) throw RegexError(R"("&&&" is ambiguous; write \& for the character)");
        conditions += fmt::format("(?={})", std::exchange(set, {}).ToAtom(false));
        continue;
      }
      if (Take("[")) {
        set.atoms.push_back(ReadClass(depth + 1));
      } else {
        ReadClassMember(set);
      }
      set.written = true;
    }
    if (conditions.empty()) return set.ToAtom(negated);
    if (!set.written) throw RegexError("\"&&\" needs characters on both sides");
    return CharacterSet{.atoms = {conditions + set.ToAtom(false)}}.ToAtom(negated);
  }

  void ReadClassMember(CharacterSet& set) {
    const bool escaped = Take("\\");
    if (escaped && ReadClassEscape(set)) return;
    const char32_t first = escaped ? ReadCharacterEscape() : TakeCodePoint(rest_);
    char32_t last = first;
    if (rest_.size() > 2 && rest_[1] != ']' && rest_[1] != '[' && Take("-")) {
      last = Take("\\") ? ReadCharacterEscape() : TakeCodePoint(rest_);
      if (last < first) throw RegexError("a range in a class runs backwards; write \\- for a hyphen");
    }
    AddRange(set, first, last);
  }

  /// Without the flag u Java ignores the case of ASCII letters only, which PCRE2 cannot do: both cases are listed.
  void AddRange(CharacterSet& set, char32_t first, char32_t last) const {
    set.members += ClassRange(first, last);
    if (!flags_.ignore_case || flags_.unicode_case) return;
    for (const char32_t a : {U'a', U'A'}) {
      const char32_t from = std::max(first, a);
      const char32_t to = std::min<char32_t>(last, a + 25);
      if (from <= to) set.members += ClassRange(from ^ 0x20, to ^ 0x20);
    }
  }

  std::string WithUnicodeCase(const std::string& atom) const {
    return flags_.ignore_case && flags_.unicode_case ? fmt::format("(?i:{})", atom) : atom;
  }

  std::string_view rest_;
  RegexFlags flags_;
  std::vector<RegexFlags> outer_flags_;  // One for each open group.
  uint32_t groups_ = 0;
  bool repeatable_ = false;
  TranslatedPattern result_{.literal = ""};
};

}  // namespace

TranslatedPattern TranslateJavaPattern(std::string_view pattern, RegexFlags flags) {
  if (!IsValidUtf8(pattern)) throw RegexError("it is not UTF-8");
  return PatternTranslator(ExpandQuotes(pattern), flags).Translate();
}

}  // namespace etl

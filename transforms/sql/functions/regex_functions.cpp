#include <fmt/core.h>

#include <algorithm>
#include <cstdint>

#include "engine/data/text.h"
#include "transforms/sql/functions/nested_columns.h"
#include "transforms/sql/functions/vectorize.h"
#include "transforms/text/regex.h"

namespace etl::sql {
namespace {

RegexFlags ParseFlags(Text letters) {
  RegexFlags flags{.unicode_case = true};
  for (const char letter : letters) {
    if (letter == 'i' || letter == 'c') {
      flags.ignore_case = letter == 'i';
    } else if (letter == 'n') {
      flags.dot_all = true;
    } else if (letter == 'm') {
      flags.multiline = true;
    } else {
      throw ArgumentError(fmt::format("the flags {} are not made of i, c, n and m", Excerpt(letters)));
    }
  }
  return flags;
}

struct Search {
  Search(Text pattern, Text flags) try : regex(pattern, ParseFlags(flags)) {
  } catch (const RegexError& error) {
    throw ArgumentError(fmt::format("{} is not a valid regular expression: {}", Excerpt(pattern), error.what()));
  }

  Regex regex;
};

struct Substitution : Search {
  Substitution(Text pattern, Text flags, Text text) try : Search(pattern, flags), replacement(text, regex) {
  } catch (const RegexError& error) {
    throw ArgumentError(fmt::format("the replacement {} is not valid: {}", Excerpt(text), error.what()));
  }

  Replacement replacement;
};

/// Null flags are no flags.
std::optional<Text> ConstantFlags(std::span<const Argument> arguments, size_t index) {
  if (index < arguments.size() && !arguments[index].constant) return std::nullopt;
  return ConstantText(arguments, index).value_or("");
}

struct RegexpLike {
  static constexpr FunctionDoc kDoc{
      .syntax = "REGEXP_LIKE(s, regex[, flags])",
      .summary =
          "Whether the Java regular expression matches anywhere in `s`. The flags are `i` (ignore case), `c` "
          "(heed case), `n` (a dot matches line ends) and `m` (`^` and `$` match at each line).",
      .example = "REGEXP_LIKE('Error 42', '^error', 'i')",
      .example_result = "TRUE"};

  void Prepare(std::span<const Argument> arguments) {
    prepared.Prepare(ConstantText(arguments, 1), ConstantFlags(arguments, 2));
  }

  void operator()(Result& out, Text text, Text pattern, std::optional<Text> flags) {
    Search* search = prepared.Get(out, pattern, flags.value_or(""));
    if (search == nullptr) return;
    search->regex.Start(text);
    const bool found = search->regex.Next();
    if (!search->regex.failure().empty()) return out.Fail(search->regex.failure());
    out.Set(found);
  }

  Prepared<Search, 2> prepared;
};

struct RegexpReplace {
  static constexpr FunctionDoc kDoc{
      .syntax = "REGEXP_REPLACE(s, regex, new[, flags])",
      .summary = "`s` with each match replaced by `new`, in which `$1` and `${name}` are groups.",
      .example = R"(REGEXP_REPLACE('17.05.2024', '(\d+)\.(\d+)\.(\d+)', '$3-$2-$1'))",
      .example_result = "'2024-05-17'"};

  void Prepare(std::span<const Argument> arguments) {
    // With an unknown replacement, an empty one still checks the pattern.
    const std::optional<Text> replacement = ConstantText(arguments, 2).value_or("");
    prepared.Prepare(ConstantText(arguments, 1), ConstantFlags(arguments, 3), replacement);
  }

  void operator()(Result& out, Text text, Text pattern, Text replacement, std::optional<Text> flags) {
    Substitution* substitution = prepared.Get(out, pattern, flags.value_or(""), replacement);
    if (substitution == nullptr) return;
    const Replacement::Result result = substitution->replacement.Apply(substitution->regex, text, first_only);
    if (!result.failure.empty()) return out.Fail(result.failure);
    if (result.changed) return out.Set(result.text);
    out.Borrow(text);
  }

  bool first_only = false;
  Prepared<Substitution, 3> prepared;
};

struct RegexpReplaceFirst : RegexpReplace {
  static constexpr FunctionDoc kDoc{.syntax = "REGEXP_REPLACE_FIRST(s, regex, new[, flags])",
                                    .summary = "As `REGEXP_REPLACE`, for the first match only.",
                                    .example = "REGEXP_REPLACE_FIRST('a1b22', '[0-9]+', '#')",
                                    .example_result = "'a#b22'"};
  RegexpReplaceFirst() { first_only = true; }
};

struct RegexpSubstr {
  static constexpr FunctionDoc kDoc{
      .syntax = "REGEXP_SUBSTR(s, regex[, position, nth, flags, group])",
      .summary =
          "The `nth` match from `position` on, or one of its groups; null if there is none. The last four "
          "arguments are 1, 1, `''` and 0 if null or left out.",
      .example = R"(REGEXP_SUBSTR('a=1, b=22', '(\w)=(\d+)', 1, 2, NULL, 2))",
      .example_result = "'22'"};

  static bool HasGroup(const Regex& regex, int64_t group) {
    return group >= 0 && static_cast<size_t>(group) <= regex.group_count();
  }
  static std::string NoSuchGroup(int64_t group) { return fmt::format("the pattern has no group {}", group); }

  void Prepare(std::span<const Argument> arguments) {
    const Search* search = prepared.Prepare(ConstantText(arguments, 1), ConstantFlags(arguments, 4));
    if (search == nullptr || arguments.size() < 6 || !arguments[5].constant) return;
    const auto group = arguments[5].constant->Get<int64_t>(0);
    if (!HasGroup(search->regex, group)) throw ArgumentError(NoSuchGroup(group));
  }

  void operator()(Result& out, Text text, Text pattern, std::optional<int64_t> position, std::optional<int64_t> nth,
                  std::optional<Text> flags, std::optional<int64_t> group) {
    Search* search = prepared.Get(out, pattern, flags.value_or(""));
    if (search == nullptr) return;
    Regex& regex = search->regex;
    if (!HasGroup(regex, group.value_or(0))) return out.Fail(NoSuchGroup(*group));
    if (position.value_or(1) < 1) return out.Fail("the position must be at least 1");
    const auto skipped = static_cast<size_t>(position.value_or(1) - 1);
    if (skipped > 0 && skipped > CountCharacters(text)) return out.SetNull();
    regex.Start(text, FirstCharacters(text, skipped).size());
    for (int64_t left = std::max<int64_t>(nth.value_or(1), 1); left > 0; --left) {
      if (!regex.Next()) return regex.failure().empty() ? out.SetNull() : out.Fail(regex.failure());
    }
    const std::optional<Text> match = regex.Group(static_cast<size_t>(group.value_or(0)));
    if (!match) return out.SetNull();
    out.Borrow(*match);
  }

  Prepared<Search, 2> prepared;
};

struct RegexpExtract {
  static constexpr FunctionDoc kDoc{.syntax = "REGEXP_EXTRACT(s, regex[, group])",
                                    .summary = "The first match, or one of its groups; null if there is none.",
                                    .example = "REGEXP_EXTRACT('eu/2024/oslo', '/([a-z]+)$', 1)",
                                    .example_result = "'oslo'"};

  void Prepare(std::span<const Argument> arguments) {
    const Search* search = substr.prepared.Prepare(ConstantText(arguments, 1), std::optional<Text>(""));
    if (search == nullptr || arguments.size() < 3 || !arguments[2].constant) return;
    const auto group = arguments[2].constant->Get<int64_t>(0);
    if (!RegexpSubstr::HasGroup(search->regex, group)) throw ArgumentError(RegexpSubstr::NoSuchGroup(group));
  }

  void operator()(Result& out, Text text, Text pattern, Omittable<int64_t> group) {
    substr(out, text, pattern, 1, 1, "", group.value_or(0));
  }

  RegexpSubstr substr;
};

struct LiteralRegexpReplace {
  static constexpr FunctionDoc kDoc{.syntax = "REGEXP_REPLACE(s, regex, new)",
                                    .summary = "`s` with each match replaced by `new` as it is: `$1` is no group.",
                                    .example = "REGEXP_REPLACE('a1b22', '([0-9]+)', '$1')",
                                    .example_result = "'a$1b$1'"};

  void Prepare(std::span<const Argument> arguments) { replace.Prepare(arguments.first(2)); }

  void operator()(Result& out, Text text, Text pattern, Text replacement) {
    escaped.clear();
    for (const char byte : replacement) escaped.append(byte == '$' || byte == '\\' ? "\\" : "") += byte;
    replace(out, text, pattern, escaped, std::nullopt);
  }

  RegexpReplace replace;
  std::string escaped;
};

struct SparkRegexpExtract {
  static constexpr FunctionDoc kDoc{
      .syntax = "REGEXP_EXTRACT(s, regex[, group])",
      .summary = "A group of the first match, by default group 1; empty text if there is none.",
      .example = "REGEXP_EXTRACT('eu/2024/oslo', '/([a-z]+)$')",
      .example_result = "'oslo'"};

  void Prepare(std::span<const Argument> arguments) {
    const Search* search = prepared.Prepare(ConstantText(arguments, 1), std::optional<Text>(""));
    if (search == nullptr || (arguments.size() > 2 && !arguments[2].constant)) return;
    const int64_t group = arguments.size() > 2 ? arguments[2].constant->Get<int64_t>(0) : 1;
    if (!RegexpSubstr::HasGroup(search->regex, group)) throw ArgumentError(RegexpSubstr::NoSuchGroup(group));
  }

  void operator()(Result& out, Text text, Text pattern, Omittable<int64_t> given) {
    Search* search = prepared.Get(out, pattern, Text());
    if (search == nullptr) return;
    Regex& regex = search->regex;
    const int64_t group = given.value_or(1);
    if (!RegexpSubstr::HasGroup(regex, group)) return out.Fail(RegexpSubstr::NoSuchGroup(group));
    if (regex.Find(text)) return out.Borrow(regex.Group(static_cast<size_t>(group)).value_or(""));
    regex.failure().empty() ? out.Borrow("") : out.Fail(regex.failure());
  }

  Prepared<Search, 2> prepared;
};

struct SparkSplit {
  static constexpr FunctionDoc kDoc{.syntax = "SPLIT(s, regex)",
                                    .summary = "The pieces of `s` between the matches, with the empty ones.",
                                    .example = "SPLIT('a,b,', ',')",
                                    .example_result = "ARRAY('a', 'b', '')"};

  Type Prepare(std::span<const Argument> arguments) {
    prepared.Prepare(ConstantText(arguments, 1), std::optional<Text>(""));
    return Type::Array(TypeId::kString);
  }

  void operator()(Result& out, Text text, Text pattern) {
    Search* search = prepared.Get(out, pattern, Text());
    if (search == nullptr) return;
    Regex& regex = search->regex;
    pieces.clear();
    size_t begin = 0;
    for (regex.Start(text); regex.Next();) {
      if (regex.match_end() == 0) continue;  // An empty match at the start cuts nothing off.
      pieces.push_back(text.substr(begin, regex.match_begin() - begin));
      if (pieces.size() == kMostElements) return out.Fail("the array would be beyond the limit of 4,000,000 elements");
      begin = regex.match_end();
    }
    if (!regex.failure().empty()) return out.Fail(regex.failure());
    pieces.push_back(text.substr(begin));
    out.Spend(text.size() + pieces.size() * sizeof(Text));
    for (const Text piece : pieces) out.builder().child(0).Append(piece);
    out.builder().EndList();
  }

  Prepared<Search, 2> prepared;
  std::vector<Text> pieces;
};

}  // namespace

void AddSparkRegexFunctions(std::vector<BuiltinFunction>& functions) {
  functions.push_back(Renamed("REGEXP_LIKE", {.syntax = "RLIKE(s, regex)",
                                              .summary = "Whether the Java regular expression matches anywhere in `s`. "
                                                         "Also written `s RLIKE regex` or `s REGEXP regex`.",
                                              .example = "'Error 42' RLIKE '[0-9]'",
                                              .example_result = "TRUE"}));
  functions.insert(functions.end(), {Define<SparkRegexpExtract>(), Define<SparkSplit>()});
}

void AddFlinkRegexFunctions(std::vector<BuiltinFunction>& functions) {
  functions.push_back(Renamed("REGEXP_LIKE", {.syntax = "REGEXP(s, regex)",
                                              .summary = "Whether the Java regular expression matches anywhere in `s`.",
                                              .example = "REGEXP('Error 42', '[0-9]')",
                                              .example_result = "TRUE"}));
  functions.push_back(Define<LiteralRegexpReplace>());
}

void AddRegexFunctions(std::vector<BuiltinFunction>& functions) {
  functions.insert(functions.end(), {Define<RegexpLike, TypeId::kBoolean>(), Define<RegexpReplace>(),
                                     Define<RegexpReplaceFirst>(), Define<RegexpSubstr>(), Define<RegexpExtract>()});
}

}  // namespace etl::sql

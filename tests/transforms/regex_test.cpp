#include "transforms/text/regex.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>

namespace etl::test {
namespace {

/// As Java's text.replaceAll(pattern, replacement), or the message of the error.
std::string ReplaceAll(std::string_view pattern, std::string_view text, std::string_view replacement = "<$0>") {
  try {
    Regex regex(pattern);
    Replacement replacer(replacement, regex);
    const Replacement::Result result = replacer.Apply(regex, text, false);
    return std::string(result.failure.empty() ? result.text : result.failure);
  } catch (const RegexError& error) {
    return std::string("error: ") + error.what();
  }
}

TEST(Regex, MatchesWhatJavaMatches) {
  const struct {
    std::string_view pattern, text, marked;
  } cases[] = {
      // Empty matches.
      {"a*", "bab", "<>b<a><>b<>"},
      {"", "é中", "<>é<>中<>"},
      {"|a", "aa", "<>a<>a<>"},
      // Line ends.
      {".+", "a\rb\u2028c\u0085d\ve\f", "<a>\r<b>\u2028<c>\u0085<d\ve\f>"},
      {"(?s).+", "a\nb", "<a\nb>"},
      {"(?d).+", "a\rb\nc", "<a\rb>\n<c>"},
      {"$", "a\r\n", "a<>\r\n<>"},
      {"a$", "a\n\n", "a\n\n"},
      {R"(a\Z)", "a\u2029", "<a>\u2029"},
      {R"(a\z)", "a\n", "a\n"},
      {"(?m)$", "a\r\nb\r", "a<>\r\nb<>\r<>"},
      {"(?m)^", "a\r\nb\n", "<>a\r\n<>b\n"},
      {"(?md)^.|.$", "ab\rcd\nefg", "<a>b\rc<d>\n<e>f<g>"},
      {R"(\R)", "a\r\nb\r", "a<\r\n>b<\r>"},
      // ASCII unless asked otherwise.
      {R"(\w+|\s)", "é9_\u00A0\v٣", "é<9_>\u00A0<\v>٣"},
      {R"(\p{Alpha}\p{Punct})", "é!a!", "é!<a!>"},
      {R"(\P{Alpha}+)", "aé1b", "a<é1>b"},
      {"(?i)ké", "Ké KÉ \u212Aé", "<Ké> KÉ \u212Aé"},
      {"(?iu)ké", "KÉ", "<KÉ>"},
      {"(?i)[^X-b]", "xYAc", "xYA<c>"},
      {"(?i:a)b|(c(?i)d)e", "Ab AB cDe cDE", "<Ab> AB <cDe> cDE"},
      {R"((?i)\p{Lower}\p{Lu})", "Aé", "<Aé>"},
      {R"((?iu)[\p{Upper}])", "k\u212A", "<k>\u212A"},
      {R"(\bt)", "été t", "été <t>"},
      // Properties.
      {R"(\pL\p{Lu}\p{IsNd})", "中É٣", "<中É٣>"},
      {R"(\p{IsHan}+)", "a中文、", "a<中文>、"},
      {R"(\p{InCJK_Unified_Ideographs}|\p{blk=Greek})", "a中λ", "a<中><λ>"},
      {R"([\p{IsAlphabetic}\P{ASCII}]+)", "1é€a1", "1<é€a>1"},
      // Escapes.
      {R"([\u4e00-\u9fa5]+)", "a中文b", "a<中文>b"},
      {R"(\uD83D\uDE00|\x{1F601})", "😀😁", "<😀><😁>"},
      {R"([\ud800\udc00-\udbff\udfff\ud800-\udfff])", "a😀", "a<😀>"},
      {R"(\x41\0102\cI\e)", "AB\t\x1B", "<AB\t\x1B>"},
      {R"(\Q.*\E+\Q[)", ".**[", "<.**[>"},
      {R"(\.\|\\\é)", R"(.|\é)", R"(<.|\é>)"},
      // Classes.
      {"[a-z&&[^aeiou]]+", "street", "<str>ee<t>"},
      {"[a-c[x-z]]+", "abyd[", "<aby>d["},
      {"[^a[0-9]]", "a1b", "a1<b>"},
      {"[a-f&&c-z&&[^e]]", "bcef", "b<c>e<f>"},
      {"[[:alpha:]]", "b:a", "b<:><a>"},
      {"[]a][^]]", "]b", "<]b>"},
      {R"([\w-.]+[a-])", "x-.-", "<x-.->"},
      // Groups and repetition.
      {R"((?<=\d)(?=(\d{3})+$))", "1234567", "1<>234<>567"},
      {R"((?<n>.)\k<n>(.)\2)", "aabb", "<aabb>"},
      {R"((a)\11)", "aa1", "<aa1>"},
      {"a{2,}?b++c{1,2}", "aaabbc", "<aaabbc>"},
      {"(?x) a [ b ] \\  # comment\n c", "ab c", "<ab c>"},
      {"}]", "}]", "<}]>"},
  };
  for (const auto& c : cases) EXPECT_EQ(ReplaceAll(c.pattern, c.text), c.marked) << c.pattern;
}

TEST(Regex, RefusesWhatJavaRefusesOrWhatWouldDiffer) {
  const struct {
    std::string_view pattern, message;
  } cases[] = {
      {"[[", "is not closed"},
      {"(a", "is not closed"},
      {"a)", "closes nothing"},
      {"*", "write \\* for the character"},
      {"(*ACCEPT)", "nothing to repeat"},
      {"a{,2}", "must begin a count"},
      {"a{1,b}", "is not a count"},
      {"a\\", "ends in a backslash"},
      {R"(a\Kb)", "the escape \\K"},
      {R"(\Ga)", "the escape \\G"},
      {"(?R)", "no group or flag"},
      {"(?U)a", "the flag U"},
      {"[z-a]", "runs backwards"},
      {"[a&&]", "both sides"},
      {"[a&&&b]", "ambiguous"},
      {R"(\p{Han})", "\"Han\" is unknown"},
      {R"(\u12)", "hexadecimal digits"},
      {R"(\x{110000})", "not the hexadecimal code"},
      {"(?<=a+)b", "lookbehind"},
      {R"((a)\2)", "non-existent"},
  };
  for (const auto& c : cases) EXPECT_THAT(ReplaceAll(c.pattern, ""), testing::HasSubstr(c.message)) << c.pattern;
  EXPECT_THAT(ReplaceAll(std::string(100'000, '['), ""), testing::HasSubstr("nest more than 32"));
  EXPECT_THAT(ReplaceAll(std::string(100'000, '(') + std::string(100'000, ')'), ""), testing::HasSubstr("nested"));
}

TEST(Regex, ReadsJavasReplacements) {
  const struct {
    std::string_view replacement, want;
  } cases[] = {
      {"$2$1", "a"},
      {"${first}!", "a!"},
      {"$10", "a0"},
      {R"(\$1\\\é)", R"($1\é)"},
      {"$3", "error: the pattern has no group 3"},
      {"${other}", "error: the pattern has no group named \"other\""},
      {"${first", "error: \"${\" is not closed"},
      {"5$", R"(error: "$" must be followed by a group's number; write \$ for a dollar sign)"},
      {"\\", R"(error: it ends in a backslash; write \\ for one)"},
  };
  for (const auto& c : cases) EXPECT_EQ(ReplaceAll("(?<first>a)(b)?", "a", c.replacement), c.want);
}

TEST(Regex, GivesUpAtItsLimitsAndNotBefore) {
  EXPECT_THAT(ReplaceAll("^(a+)+$", std::string(64, 'a') + "b"), testing::HasSubstr("match limit"));
  EXPECT_THAT(ReplaceAll("(a|b)*$", std::string(4'000'000, 'a')), testing::HasSubstr("limit of 16 MiB"));
  EXPECT_EQ(ReplaceAll("(a|b)+", std::string(100'000, 'a'), "x"), "x");
  EXPECT_THAT(ReplaceAll("", std::string(10'000, 'a'), std::string(10'000, 'b')), testing::HasSubstr("64 MiB"));
}

}  // namespace
}  // namespace etl::test

// Spark's functions of text, where they are not SeaTunnel's.

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <unicode/uchar.h>

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "transforms/sql/functions/nested_columns.h"
#include "transforms/sql/functions/vectorize.h"

namespace etl::sql {
namespace {

int64_t CharactersIn(Text text) { return static_cast<int64_t>(CountCharacters(text)); }
size_t NotBelowZero(int64_t count) { return static_cast<size_t>(std::max<int64_t>(count, 0)); }

struct SparkLength {
  static constexpr FunctionDoc kDoc{"LENGTH(s)", "", "The number of characters, or of `bytes`, as an int.",
                                    "LENGTH('naïve')", "5"};
  void operator()(Result& out, Octets value) const {
    out.SetInteger(value.is_text ? CountCharacters(value.bytes) : value.bytes.size());
  }
};

struct SparkConcatWs {
  static constexpr FunctionDoc kDoc{
      "CONCAT_WS(separator, x[, ...])", "",
      "The texts, and the elements of arrays, that are not null, joined. Null if the separator is.",
      "CONCAT_WS('/', 'a', NULL, ARRAY('b', 'c'))", "'a/b/c'"};
  void operator()(Result& out, Text separator, Pieces parts) {
    joined.clear();
    Text lead;
    const auto append = [&](const Column& texts, size_t place) {
      if (texts.IsNull(place) || joined.size() > kMaxTextBytes) return;
      joined.append(std::exchange(lead, separator)) += texts.Get<Text>(place);
    };
    for (const ColumnPtr& part : parts.columns) {
      if (part->type().IsNested()) {
        for (auto [place, end] = part->Get<Range>(parts.row); place < end; ++place) append(*part->child(0), place);
      } else {
        append(*part, parts.row);
      }
    }
    out.Set(joined);
  }

  std::string joined;
};

struct SparkSubstring {
  static constexpr FunctionDoc kDoc{"SUBSTRING(s, position[, length])", "SUBSTR",
                                    "The part from `position`, which counts from the end if negative. It may be empty.",
                                    "SUBSTRING('abc', 4)", "''"};
  void operator()(Result& out, Text text, int64_t position, Omittable<int64_t> length) const {
    const int64_t skipped = position < 0 ? CharactersIn(text) + position : std::max<int64_t>(position - 1, 0);
    const Text rest = SkipCharacters(text, NotBelowZero(skipped));
    if (!length) return out.Borrow(rest);
    // What lies before the start of the text counts towards the length.
    out.Borrow(FirstCharacters(rest, NotBelowZero(std::max<int64_t>(*length, 0) + std::min<int64_t>(skipped, 0))));
  }
};

struct SubstringIndex {
  static constexpr FunctionDoc kDoc{
      "SUBSTRING_INDEX(s, separator, n)", "",
      "What stands before the `n`-th separator, or for a negative `n` after that one from the end.",
      "SUBSTRING_INDEX('a.b.c', '.', -2)", "'b.c'"};
  void operator()(Result& out, Text text, Text separator, int64_t count) const {
    if (separator.empty() || count == 0) return out.Borrow("");
    const bool forwards = count > 0;
    size_t found = forwards ? text.find(separator) : text.rfind(separator);
    while (found != Text::npos && (forwards ? --count : ++count) != 0) {
      found = forwards ? text.find(separator, found + 1) : found == 0 ? Text::npos : text.rfind(separator, found - 1);
    }
    if (found == Text::npos) return out.Borrow(text);
    out.Borrow(forwards ? text.substr(0, found) : text.substr(found + separator.size()));
  }
};

int64_t PlaceOf(Text wanted, Text text, int64_t from) {
  if (from < 1) return 0;
  if (wanted.empty()) return 1;
  const size_t found = text.find(wanted, FirstCharacters(text, NotBelowZero(from - 1)).size());
  return found == Text::npos ? 0 : CharactersIn(text.substr(0, found)) + 1;
}

struct SparkLocate {
  static constexpr FunctionDoc kDoc{
      "LOCATE(wanted, s[, from])", "POSITION",
      "The position of `wanted` in `s` at or after `from`, or 0. Also 0 if `from` is null or below 1.",
      "LOCATE('.', 'a.b.c', 3)", "4"};
  void Prepare(std::span<const Argument> arguments) { if_null = arguments.size() > 2 ? 0 : 1; }
  void operator()(Result& out, Text wanted, Text text, std::optional<int64_t> from) const {
    out.Set(PlaceOf(wanted, text, from.value_or(if_null)));
  }

  int64_t if_null = 1;
};

template <bool kOnLeft>
struct SparkPad {
  void operator()(Result& out, Text text, int64_t length, Omittable<Text> given) {
    const Text pad = given.value_or(" ");
    const int64_t lacking = std::max<int64_t>(length, 0) - CharactersIn(text);
    if (lacking <= 0 || pad.empty()) return out.Borrow(FirstCharacters(text, NotBelowZero(length)));
    if (std::cmp_greater(lacking, kMaxTextBytes)) return out.Fail(kTextTooLong);
    const int64_t pad_length = CharactersIn(pad);
    padded = kOnLeft ? "" : text;
    for (int64_t left = lacking; left > 0; left -= pad_length) padded += FirstCharacters(pad, NotBelowZero(left));
    out.Set(kOnLeft ? padded.append(text) : padded);
  }

  std::string padded;
};

struct SparkPadLeft : SparkPad<true> {
  static constexpr FunctionDoc kDoc{
      "LPAD(s, n[, pad])", "", "`s` cut to `n` characters, or filled on the left with all of `pad`, again and again.",
      "LPAD('hi', 5, 'ab')", "'abahi'"};
};

struct SparkPadRight : SparkPad<false> {
  static constexpr FunctionDoc kDoc{"RPAD(s, n[, pad])", "", "As `LPAD`, on the right.", "RPAD('hi', 5, 'ab')",
                                    "'hiaba'"};
};

struct SparkInitCap {
  static constexpr FunctionDoc kDoc{"INITCAP(s)", "",
                                    "In lower case, but for the first character and each after a space.",
                                    "INITCAP('new YORK-city')", "'New York-city'"};
  void operator()(Result& out, Text text) {
    changed.clear();
    while (!text.empty()) {
      const auto code = static_cast<UChar32>(TakeCodePoint(text));
      const bool begins_word = changed.empty() || changed.back() == ' ';
      AppendCodePoint(changed, static_cast<char32_t>(begins_word ? u_totitle(code) : u_tolower(code)));
    }
    out.Set(changed);
  }

  std::string changed;
};

struct SparkUnbase64 {
  static constexpr FunctionDoc kDoc{
      "UNBASE64(s)", "", "The bytes that the Base64 spells, up to its first `=`. Other characters are skipped.",
      "CAST(UNBASE64('bmHDr3Zl') AS STRING)", "'naïve'"};
  void operator()(Result& out, Text text) {
    digits.clear();
    for (const char byte : text.substr(0, text.find('='))) {
      const char digit = byte == '-' ? '+' : byte == '_' ? '/' : byte;
      if (absl::ascii_isalnum(digit) || digit == '+' || digit == '/') digits += digit;
    }
    if (digits.size() % 4 == 1) digits.pop_back();  // Less than a byte.
    absl::Base64Unescape(digits, &bytes) ? out.Set(bytes) : out.SetNull();
  }

  std::string digits;
  std::string bytes;
};

/// Flink's trim, but the characters come first.
FunctionPtr BindSparkTrim(Text name, std::span<const Argument> given) {
  const std::shared_ptr<BoundFunction> trim = FindBuiltin(name, Dialect::kFlink)->bind(given);
  return ColumnFunction(TypeId::kString, [trim](const Type&, Columns arguments, size_t rows, RowErrors& errors) {
    return trim->Call(std::vector(arguments.rbegin(), arguments.rend()), rows, errors);
  });
}

/// The function of that name, but a null in any argument gives null.
FunctionPtr BindStrict(Text name, Dialect dialect, std::span<const Argument> given) {
  const std::shared_ptr<BoundFunction> lax = FindBuiltin(name, dialect)->bind(given);
  return ColumnFunction(lax->result_type(), [lax](const Type&, Columns arguments, size_t rows, RowErrors& errors) {
    std::vector<RowIndex> places(rows, kNullRow);
    for (RowIndex row = 0; row < rows; ++row) {
      if (std::ranges::none_of(arguments, [row](const ColumnPtr& value) { return value->IsNull(row); }))
        places[row] = row;
    }
    return GatherOrNull(*lax->Call(arguments, rows, errors), places);
  });
}

}  // namespace

void AddSparkTextFunctions(std::vector<BuiltinFunction>& functions) {
  using enum ParameterKind;
  using Arguments = std::span<const Argument>;
  functions.insert(functions.end(),
                   {Define<SparkLength, TypeId::kInt>(), Define<SparkConcatWs>(), Define<SparkSubstring>(),
                    Define<SubstringIndex>(), Define<SparkLocate, TypeId::kInt>(), Define<SparkPadLeft>(),
                    Define<SparkPadRight>(), Define<SparkInitCap>(), Define<SparkUnbase64, TypeId::kBytes>()});
  const auto add_flinks = [&](Text name) -> BuiltinFunction& {
    return functions.emplace_back(*FindBuiltin(name, Dialect::kFlink));
  };
  add_flinks("CONCAT").parameters = {kText};  // Not the text of arrays, which Spark would join.
  add_flinks("CHAR_LENGTH");
  add_flinks("REVERSE");
  add_flinks("ASCII");
  add_flinks("CHR").doc.alias = "CHAR";
  functions.insert(
      functions.end(),
      {{{"TRIM(x[, s])", "",
         "`x` without spaces at both ends, or else `s` without any of the characters of `x`, as `TRIM(BOTH x FROM s)` "
         "is.",
         "TRIM('[]', '[a]')", "'a'"},
        {kText, kText},
        [](Arguments given) { return BindSparkTrim("TRIM", given); }},
       {{"LTRIM(x[, s])", "", "As `TRIM`, at the start.", "LTRIM('0+', '+042')", "'42'"},
        {kText, kText},
        [](Arguments given) { return BindSparkTrim("LTRIM", given); }},
       {{"RTRIM(x[, s])", "", "As `TRIM`, at the end.", "RTRIM('0.', '42.00')", "'42'"},
        {kText, kText},
        [](Arguments given) { return BindSparkTrim("RTRIM", given); }},
       {{"REPLACE(s, old[, new])", "", "`s` with each `old` replaced by `new`, or removed. Null if any is null.",
         "REPLACE('a-b', '-', NULL) IS NULL", "TRUE"},
        {kText, kText, kText},
        [](Arguments given) { return BindStrict("REPLACE", Dialect::kZeta, given); }},
       {{"TRANSLATE(s, from, to)", "",
         "`s` with each character of `from` replaced by its partner in `to`. One without a partner is removed.",
         "TRANSLATE('1.234,5', ',.', '.')", "'1234.5'"},
        {kText, kText, kText},
        [](Arguments given) { return BindStrict("TRANSLATE", Dialect::kFlink, given); }},
       Renamed("TO_BASE64",
               {"BASE64(s)", "", "The Base64 of `bytes`, or of text in UTF-8.", "BASE64('naïve')", "'bmHDr3Zl'"}),
       Renamed("SHA1", {"SHA(s)", "", "As `SHA1`.", "SHA('abc') = SHA1('abc')", "TRUE"})});
}

}  // namespace etl::sql

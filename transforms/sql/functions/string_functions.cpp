// Positions and lengths count code points, from 1.

#include <absl/strings/ascii.h>
#include <unicode/bytestream.h>
#include <unicode/casemap.h>

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "engine/data/byte_block.h"
#include "transforms/sql/functions/vectorize.h"

namespace etl::sql {
namespace {

int64_t LengthOf(Text text) { return static_cast<int64_t>(CountCharacters(text)); }
size_t AtLeastZero(int64_t count) { return static_cast<size_t>(std::max<int64_t>(count, 0)); }

/// Padding and trimming use one character: the first of the argument, or else a space.
Text FillerOf(const Omittable<Text>& argument) {
  return argument && !argument->empty() ? FirstCharacters(*argument, 1) : " ";
}

/// Sets `before`, `count` times `unit`, and `after`.
void SetRepeated(Result& out, Text before, Text unit, size_t count, Text after) {
  if (unit.empty()) count = 0;
  if (count > kMaxTextBytes) return out.Fail(kTextTooLong);
  char* bytes = out.Allocate(before.size() + count * unit.size() + after.size());
  if (bytes == nullptr) return;
  bytes = CopyBytes(before, bytes);
  for (size_t i = 0; i < count; ++i) bytes = CopyBytes(unit, bytes);
  CopyBytes(after, bytes);
}

int64_t PositionOf(Text wanted, Text text, int64_t from) {
  size_t found = 0;
  if (from >= 0) {
    found = text.find(wanted, FirstCharacters(text, AtLeastZero(from - 1)).size());
  } else {
    const int64_t last_start = LengthOf(text) + from;
    if (last_start < 0) return 0;
    found = text.rfind(wanted, FirstCharacters(text, AtLeastZero(last_start)).size());
  }
  return found == Text::npos ? 0 : LengthOf(text.substr(0, found)) + 1;
}

struct Length {
  static constexpr FunctionDoc kDoc{.syntax = "LENGTH(s)",
                                    .alias = "CHAR_LENGTH",
                                    .summary = "The number of characters, as a bigint.",
                                    .example = "LENGTH('naïve')",
                                    .example_result = "5"};
  void operator()(Result& out, Text text) const { out.Set(LengthOf(text)); }
};

struct OctetLength {
  static constexpr FunctionDoc kDoc{.syntax = "OCTET_LENGTH(s)",
                                    .summary = "The number of bytes in `bytes`, or in the UTF-8 of text.",
                                    .example = "OCTET_LENGTH('naïve')",
                                    .example_result = "6"};
  void operator()(Result& out, Octets value) const { out.Set(std::ssize(value.bytes)); }
};

struct BitLength {
  static constexpr FunctionDoc kDoc{.syntax = "BIT_LENGTH(s)",
                                    .summary = "Eight times `OCTET_LENGTH`.",
                                    .example = "BIT_LENGTH('ab')",
                                    .example_result = "16"};
  void operator()(Result& out, Octets value) const { out.Set(std::ssize(value.bytes) * 8); }
};

template <bool kUpper>
class ChangeCase {
 public:
  void operator()(Result& out, Text text) {
    if (IsAscii(text)) {
      char* bytes = out.Allocate(text.size());
      if (bytes != nullptr) std::ranges::transform(text, bytes, kUpper ? absl::ascii_toupper : absl::ascii_tolower);
      return;
    }
    if (text.size() > kMaxTextBytes) return out.Fail(kTextTooLong);
    changed_.clear();
    icu::StringByteSink<std::string> sink(&changed_);
    UErrorCode status = U_ZERO_ERROR;
    if constexpr (kUpper) {
      icu::CaseMap::utf8ToUpper("", 0, text, sink, nullptr, status);
    } else {
      icu::CaseMap::utf8ToLower("", 0, text, sink, nullptr, status);
    }
    if (U_FAILURE(status)) return out.Fail(u_errorName(status));
    out.Set(changed_);
  }

 private:
  std::string changed_;
};

struct Lower : ChangeCase<false> {
  static constexpr FunctionDoc kDoc{.syntax = "LOWER(s)",
                                    .alias = "LCASE",
                                    .summary = "In lower case, by Unicode's rules and in no locale.",
                                    .example = "LOWER('ÉTÉ')",
                                    .example_result = "'été'"};
};

struct Upper : ChangeCase<true> {
  static constexpr FunctionDoc kDoc{.syntax = "UPPER(s)",
                                    .alias = "UCASE",
                                    .summary = "In upper case, by Unicode's rules and in no locale.",
                                    .example = "UPPER('straße')",
                                    .example_result = "'STRASSE'"};
};

struct Concat {
  static constexpr FunctionDoc kDoc{.syntax = "CONCAT(x[, ...])",
                                    .summary = "The texts of values of any type, joined. Nulls are skipped.",
                                    .example = "CONCAT('no. ', NULL, 7)",
                                    .example_result = "'no. 7'"};
  void operator()(Result& out, Texts parts) const {
    size_t size = 0;
    for (const ColumnPtr& part : parts.columns) {
      if (!part->IsNull(parts.row)) size += part->Get<Text>(parts.row).size();
    }
    char* bytes = out.Allocate(size);
    if (bytes == nullptr) return;
    for (const ColumnPtr& part : parts.columns) {
      if (!part->IsNull(parts.row)) bytes = CopyBytes(part->Get<Text>(parts.row), bytes);
    }
  }
};

struct ConcatWs {
  static constexpr FunctionDoc kDoc{
      .syntax = "CONCAT_WS(separator, x[, ...])",
      .summary =
          "As `CONCAT`, with a separator between the values that are not null. An array stands for its `ARRAY_JOIN`.",
      .example = "CONCAT_WS('/', 'a', NULL, 'b')",
      .example_result = "'a/b'"};
  void operator()(Result& out, std::optional<Text> separator, Pieces parts) {
    joined.clear();
    Text lead;
    for (const ColumnPtr& part : parts.columns) {
      if (part->IsNull(parts.row) || joined.size() > kMaxTextBytes) continue;
      joined += std::exchange(lead, separator.value_or(""));
      if (part->type().IsNested()) {
        AppendElements(joined, {*part, parts.row}, lead, std::nullopt);
      } else {
        joined += part->Get<Text>(parts.row);
      }
    }
    out.Set(joined);
  }

  std::string joined;
};

struct Insert {
  static constexpr FunctionDoc kDoc{
      .syntax = "INSERT(s, position, length, new)",
      .summary =
          "`s` with `length` characters replaced by `new`. A null `s` gives `new`. `s` is unchanged if `new` is "
          "null or empty, `length` is below 1, or `position` is neither in `s` nor just after it.",
      .example = "INSERT('555-0100', 5, 4, '****')",
      .example_result = "'555-****'"};
  void operator()(Result& out, std::optional<Text> text, int64_t position, int64_t length,
                  std::optional<Text> inserted) const {
    if (!text) return inserted ? out.Borrow(*inserted) : out.SetNull();
    if (inserted.value_or("").empty() || length < 1 || position < 1 || position > LengthOf(*text) + 1) {
      return out.Borrow(*text);
    }
    const Text before = FirstCharacters(*text, AtLeastZero(position - 1));
    SetRepeated(out, before, *inserted, 1, SkipCharacters(text->substr(before.size()), AtLeastZero(length)));
  }
};

struct Left {
  static constexpr FunctionDoc kDoc{.syntax = "LEFT(s, n)",
                                    .summary = "The first `n` characters.",
                                    .example = "LEFT('kafka', 2)",
                                    .example_result = "'ka'"};
  void operator()(Result& out, Text text, int64_t count) const {
    out.Borrow(FirstCharacters(text, AtLeastZero(count)));
  }
};

struct Right {
  static constexpr FunctionDoc kDoc{.syntax = "RIGHT(s, n)",
                                    .summary = "The last `n` characters.",
                                    .example = "RIGHT('kafka', 3)",
                                    .example_result = "'fka'"};
  void operator()(Result& out, Text text, int64_t count) const { out.Borrow(LastCharacters(text, AtLeastZero(count))); }
};

struct Substring {
  static constexpr FunctionDoc kDoc{
      .syntax = "SUBSTRING(s, position[, length])",
      .alias = "SUBSTR",
      .summary =
          "The part from `position`, which counts from the end if negative; 0 is 1. An empty result is null. "
          "Also written `SUBSTRING(s FROM position FOR length)`.",
      .example = "SUBSTRING('2024-05-17', 6, 2)",
      .example_result = "'05'"};
  void operator()(Result& out, Text text, int64_t position, Omittable<int64_t> length) const {
    const int64_t skipped = position < 0 ? LengthOf(text) + position : std::max<int64_t>(position - 1, 0);
    Text part = SkipCharacters(text, AtLeastZero(skipped));
    if (length) {
      // What lies before the start of the text counts towards the length.
      part = FirstCharacters(part, *length <= 0 ? 0 : AtLeastZero(*length + std::min<int64_t>(skipped, 0)));
    }
    if (part.empty()) return out.SetNull();
    out.Borrow(part);
  }
};

struct Locate {
  static constexpr FunctionDoc kDoc{
      .syntax = "LOCATE(wanted, s[, from])",
      .summary =
          "The position of `wanted` in `s` at or after `from`, or 0. A negative `from` counts from the end, and "
          "searches backwards.",
      .example = "LOCATE('.', 'a.b.c', -1)",
      .example_result = "4"};
  void operator()(Result& out, Text wanted, Text text, Omittable<int64_t> from) const {
    out.Set(PositionOf(wanted, text, from.value_or(1)));
  }
};

struct Position {
  static constexpr FunctionDoc kDoc{.syntax = "POSITION(wanted, s)",
                                    .summary = "As `LOCATE`. Also written `POSITION(wanted IN s)`.",
                                    .example = "POSITION('.' IN 'a.b.c')",
                                    .example_result = "2"};
  void operator()(Result& out, Text wanted, Text text) const { out.Set(PositionOf(wanted, text, 1)); }
};

struct Instr {
  static constexpr FunctionDoc kDoc{.syntax = "INSTR(s, wanted[, from])",
                                    .summary = "As `LOCATE`, with the first two arguments swapped.",
                                    .example = "INSTR('a.b.c', '.', 3)",
                                    .example_result = "4"};
  void operator()(Result& out, Text text, Text wanted, Omittable<int64_t> from) const {
    out.Set(PositionOf(wanted, text, from.value_or(1)));
  }
};

template <bool kLeft>
struct Pad {
  void operator()(Result& out, Text text, int64_t width, Omittable<Text> filler) const {
    const int64_t length = LengthOf(text);
    if (width <= length) return out.Borrow(FirstCharacters(text, AtLeastZero(width)));
    SetRepeated(out, kLeft ? "" : text, FillerOf(filler), AtLeastZero(width - length), kLeft ? text : "");
  }
};

struct PadLeft : Pad<true> {
  static constexpr FunctionDoc kDoc{
      .syntax = "LPAD(s, n[, pad])",
      .summary = "`s` cut to `n` characters, or filled on the left with the first character of `pad`, or with spaces.",
      .example = "LPAD('42', 5, '0')",
      .example_result = "'00042'"};
};

struct PadRight : Pad<false> {
  static constexpr FunctionDoc kDoc{.syntax = "RPAD(s, n[, pad])",
                                    .summary = "As `LPAD`, on the right.",
                                    .example = "RPAD('ab', 4, '.')",
                                    .example_result = "'ab..'"};
};

template <bool kLeft, bool kRight>
struct TrimSides {
  void operator()(Result& out, Text text, Omittable<Text> character) const {
    const Text filler = FillerOf(character);
    while (kLeft && text.starts_with(filler)) text.remove_prefix(filler.size());
    while (kRight && text.ends_with(filler)) text.remove_suffix(filler.size());
    out.Borrow(text);
  }
};

struct Trim : TrimSides<true, true> {
  static constexpr FunctionDoc kDoc{
      .syntax = "TRIM(s[, c])",
      .summary =
          "`s` without the first character of `c`, or without spaces (not tabs), at both ends. Also written "
          "`TRIM(BOTH c FROM s)`, or with `LEADING` or `TRAILING`.",
      .example = "TRIM('  a b ')",
      .example_result = "'a b'"};
};

struct TrimLeft : TrimSides<true, false> {
  static constexpr FunctionDoc kDoc{.syntax = "LTRIM(s[, c])",
                                    .summary = "As `TRIM`, at the start.",
                                    .example = "LTRIM('00420', '0')",
                                    .example_result = "'420'"};
};

struct TrimRight : TrimSides<false, true> {
  static constexpr FunctionDoc kDoc{.syntax = "RTRIM(s[, c])",
                                    .summary = "As `TRIM`, at the end.",
                                    .example = "RTRIM('00420', '0')",
                                    .example_result = "'0042'"};
};

struct Repeat {
  static constexpr FunctionDoc kDoc{.syntax = "REPEAT(s, n)",
                                    .summary = "`s`, `n` times over.",
                                    .example = "REPEAT('ab', 3)",
                                    .example_result = "'ababab'"};
  void operator()(Result& out, Text text, int64_t count) const { SetRepeated(out, "", text, AtLeastZero(count), ""); }
};

struct Space {
  static constexpr FunctionDoc kDoc{
      .syntax = "SPACE(n)", .summary = "`n` spaces.", .example = "SPACE(1)", .example_result = "' '"};
  void operator()(Result& out, int64_t count) const { SetRepeated(out, "", " ", AtLeastZero(count), ""); }
};

struct Replace {
  static constexpr FunctionDoc kDoc{
      .syntax = "REPLACE(s, old[, new])",
      .summary = "`s` with each `old` replaced by `new`, or removed if `new` is null or left out.",
      .example = "REPLACE('1,234,567', ',')",
      .example_result = "'1234567'"};
  void operator()(Result& out, Text text, Text old, std::optional<Text> replacement) {
    size_t found = old.empty() ? Text::npos : text.find(old);
    if (found == Text::npos) return out.Borrow(text);
    replaced.clear();
    for (; found != Text::npos && replaced.size() <= kMaxTextBytes; found = text.find(old)) {
      replaced.append(text.substr(0, found)).append(replacement.value_or(""));
      text.remove_prefix(found + old.size());
    }
    out.Set(replaced.append(text));
  }

  std::string replaced;
};

struct Translate {
  static constexpr FunctionDoc kDoc{
      .syntax = "TRANSLATE(s, from, to)",
      .summary = "`s` with each character of `from` replaced by its partner in `to`. One without a partner stays.",
      .example = "TRANSLATE('1.234,5', '.,', ',.')",
      .example_result = "'1,234.5'"};
  void operator()(Result& out, Text text, Text from, Text to) {
    translated.clear();
    while (!text.empty()) {
      const Text character = FirstCharacters(text, 1);
      text.remove_prefix(character.size());
      const size_t found = from.find(character);
      const Text partners = found == Text::npos ? "" : SkipCharacters(to, CountCharacters(from.substr(0, found)));
      translated += partners.empty() ? character : FirstCharacters(partners, 1);
    }
    out.Set(translated);
  }

  std::string translated;
};

struct SplitIndex {
  static constexpr FunctionDoc kDoc{
      .syntax = "SPLIT_INDEX(s, separator, i)",
      .summary = "Part `i`, from 0, of `s` cut at each literal separator. Null if there is none, or `s` is empty.",
      .example = "SPLIT_INDEX('a||c', '|', 2)",
      .example_result = "'c'"};
  void operator()(Result& out, Text text, Text separator, int64_t index) const {
    if (separator.empty()) return out.Fail("the separator is empty");
    if (text.empty() || index < 0) return out.SetNull();
    for (; index > 0; --index) {
      const size_t found = text.find(separator);
      if (found == Text::npos) return out.SetNull();
      text.remove_prefix(found + separator.size());
    }
    out.Borrow(text.substr(0, text.find(separator)));
  }
};

}  // namespace

void AddStringFunctions(std::vector<BuiltinFunction>& functions) {
  using enum TypeId;
  functions.insert(functions.end(), {Define<Length, kBigInt>(),
                                     Define<OctetLength, kBigInt>(),
                                     Define<BitLength, kBigInt>(),
                                     Define<Lower>(),
                                     Define<Upper>(),
                                     Define<Concat>(),
                                     Define<ConcatWs>(),
                                     Define<Insert>(),
                                     Define<Left>(),
                                     Define<Right>(),
                                     Define<Substring>(),
                                     Define<Locate, kInt>(),
                                     Define<Position, kInt>(),
                                     Define<Instr, kInt>(),
                                     Define<PadLeft>(),
                                     Define<PadRight>(),
                                     Define<Trim>(),
                                     Define<TrimLeft>(),
                                     Define<TrimRight>(),
                                     Define<Repeat>(),
                                     Define<Space>(),
                                     Define<Replace>(),
                                     Define<SplitIndex>(),
                                     Define<Translate>()});
}

}  // namespace etl::sql

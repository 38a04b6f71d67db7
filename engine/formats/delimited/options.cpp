#include "engine/formats/delimited/options.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <fmt/core.h>

#include <algorithm>

#include "engine/data/text.h"

namespace etl {
namespace {

/// Spells a class of one punctuation mark, [|] or [\|], as the escape \|.
std::string WithoutClasses(std::string_view text) {
  std::string plain;
  while (!text.empty()) {
    const size_t mark = text.starts_with("[\\") ? 2 : 1;
    size_t taken = text.front() == '\\' ? 2 : 1;
    if (text.front() == '[' && text.size() > mark + 1 && text[mark + 1] == ']' && absl::ascii_ispunct(text[mark])) {
      plain += {'\\', text[mark]};
      taken = mark + 2;
    } else {
      plain += text.substr(0, taken);
    }
    text.remove_prefix(std::min(taken, text.size()));
  }
  return plain;
}

/// The text that a regular expression of plain characters and escapes matches.
std::string UnescapeDelimiter(const Located<std::string>& option) {
  const std::string text = WithoutClasses(option.value);
  std::string as_in_c;
  bool known = true;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '\\' && i + 1 < text.size() && absl::ascii_isalnum(text[++i])) {
      known = known && std::string_view("tnrfux0").find(text[i]) != std::string_view::npos;
      as_in_c += '\\';
    } else if (text[i] == '\\') {
      as_in_c += '\\';
    }
    as_in_c += text[i];
  }
  std::string delimiter;
  if (!known || !absl::CUnescape(as_in_c, &delimiter) || !IsValidUtf8(delimiter)) {
    throw JobError(option.where,
                   fmt::format("field_delimiter is plain text, and {} is a regular expression; read each line as one "
                               "column, and cut it with the transform Split",
                               Excerpt(option.value)));
  }
  return delimiter;
}

std::optional<char> OneCharacter(const Located<std::string>& option, std::string_view key, const TextDialect& dialect) {
  if (option.value.empty()) return std::nullopt;
  if (option.value.size() > 1 || option.value.find_first_of(dialect.delimiter + "\r\n") == 0) {
    throw JobError(option.where,
                   fmt::format("{} must be one ASCII character that is no line break and not in field_delimiter", key));
  }
  return option.value.front();
}

TextDialect MakeDialect(const DelimitedOptions& options, FormatId format, Medium medium, bool reading) {
  TextDialect dialect{.delimiter = format == FormatId::kText && medium == Medium::kFiles ? "\x01" : ",",
                      .key_delimiter = options.key_delimiter.value,
                      .quote_mode = options.quote_mode,
                      .null_text = options.null_format,
                      .field_count = options.field_count,
                      .decimal_comma = options.decimal_separator.value == ","};
  if (const std::optional<Located<std::string>>& delimiter = options.field_delimiter) {
    if (delimiter->value.empty()) throw JobError(delimiter->where, "field_delimiter must not be empty");
    dialect.delimiter = reading ? UnescapeDelimiter(*delimiter) : delimiter->value;
  }
  if (!dialect.key_delimiter.empty() &&
      (format != FormatId::kText || dialect.key_delimiter.find(dialect.delimiter) != std::string::npos)) {
    throw JobError(options.key_delimiter.where,
                   "key_delimiter is for the format text, and must not hold the field_delimiter");
  }
  if (format == FormatId::kCsv) {
    dialect.quote = OneCharacter(options.quote_char, "quote_char", dialect).value_or('"');
    dialect.escape = OneCharacter(options.escape_char, "escape_char", dialect);
    if (dialect.escape == dialect.quote) dialect.escape.reset();
  }
  if (!dialect.decimal_comma && options.decimal_separator.value != ".") {
    throw JobError(options.decimal_separator.where, R"(decimal_separator must be "." or ",")");
  }
  if (options.date_format) dialect.date.emplace(*options.date_format, TypeId::kDate);
  if (options.time_format) dialect.time.emplace(*options.time_format, TypeId::kTime);
  if (options.datetime_format) dialect.timestamp.emplace(*options.datetime_format, TypeId::kTimestamp);
  if (medium == Medium::kMessages) dialect.charset = Charset(options.encoding);
  return dialect;
}

}  // namespace

TextDialect ReadingDialect(const DelimitedOptions& options, FormatId format, Medium medium) {
  return MakeDialect(options, format, medium, true);
}

TextDialect WritingDialect(const DelimitedOptions& options, FormatId format, Medium medium) {
  return MakeDialect(options, format, medium, false);
}

}  // namespace etl

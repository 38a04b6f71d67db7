#pragma once

// The options of the formats text, csv and raw.

#include <optional>
#include <string>

#include "config/option_spec.h"
#include "engine/formats/charset.h"
#include "engine/formats/delimited/time_layout.h"
#include "engine/formats/format.h"
#include "engine/formats/format_id.h"

namespace etl {

enum class QuoteMode { kMinimal, kAll, kNone };

/// How many fields a record may have, beside the count of its columns.
enum class FieldCount { kAny, kAtMost, kExact };

/// As the job writes them. For files, the connector applies `encoding`, to JSON too.
struct DelimitedOptions {
  std::optional<Located<std::string>> field_delimiter;
  Located<std::string> key_delimiter;        // Only for messages.
  Located<std::string> row_delimiter{"\n"};  // Only for files.
  Located<std::string> encoding{"UTF-8"};
  std::optional<Located<std::string>> date_format;
  std::optional<Located<std::string>> time_format;
  std::optional<Located<std::string>> datetime_format;
  std::optional<std::string> null_format;
  Located<std::string> quote_char{"\""};
  Located<std::string> escape_char;
  Located<std::string> decimal_separator{"."};  // Only for reading.
  FieldCount field_count = FieldCount::kAny;    // Likewise.
  QuoteMode quote_mode = QuoteMode::kMinimal;   // Only for writing.
  std::optional<std::string> raw_column;        // Likewise.
};

/// The options of text or csv, checked and with their defaults.
struct TextDialect {
  std::string delimiter;       // Not empty.
  std::string key_delimiter;   // If there is one, each field of text is a column's name, this, and a value.
  std::optional<char> quote;   // Only csv has one.
  std::optional<char> escape;  // Only for csv. Differs from the quote, which escapes itself by being doubled.
  QuoteMode quote_mode = QuoteMode::kMinimal;
  std::optional<std::string> null_text;
  FieldCount field_count = FieldCount::kAny;
  bool decimal_comma = false;
  bool exact_values = false;
  std::optional<TimeLayout> date;  // Each is absent unless the job gives it.
  std::optional<TimeLayout> time;
  std::optional<TimeLayout> timestamp;
  Charset charset;  // What the format itself converts from or to, so UTF-8 for files.
};

/// Throw JobError. SeaTunnel reads by a regular expression, so the delimiter's backslash escapes count only in reading.
TextDialect ReadingDialect(const DelimitedOptions& options, FormatId format, Medium medium);
TextDialect WritingDialect(const DelimitedOptions& options, FormatId format, Medium medium);

/// The options that both directions have.
template <class Options>
void DeclareDelimitedOptions(OptionSpec<Options>& spec, Medium medium) {
  using O = DelimitedOptions;
  spec.Add("field_delimiter", &O::field_delimiter,
           medium == Medium::kFiles ? "What separates the fields; by default U+0001 in `text` and a comma in `csv`."
                                    : "What separates the fields in `text` and `csv`; by default a comma.")
      .Alias("delimiter");
  spec.Add("encoding", &O::encoding,
           medium == Medium::kFiles ? "The charset of the files, such as `GBK` or `UTF-16`."
                                    : "The charset of `text`, `csv` and `raw`, such as `GBK` or `UTF-16`.");
  spec.Add("date_format", &O::date_format, "How `text` and `csv` spell a date.").Example("\"yyyy/MM/dd\"");
  spec.Add("time_format", &O::time_format, "How `text` and `csv` spell a time.").Example("\"HH:mm:ss.SSS\"");
  spec.Add("datetime_format", &O::datetime_format, "How `text` and `csv` spell a timestamp.")
      .Example("\"yyyy-MM-dd'T'HH:mm:ss\"");
  spec.Add("null_format", &O::null_format, "The text that stands for null in `text` and `csv`, and in writing `raw`.")
      .Example(R"("\\N")");
  spec.Add("quote_char", &O::quote_char, "The character that encloses a field of `csv`.");
  spec.Add("escape_char", &O::escape_char, "In `csv`, the character that takes the special meaning from the next.");
  if (medium == Medium::kFiles) return;
  spec.Add("key_delimiter", &O::key_delimiter, "With it, each field of `text` is a name, this text, and a value.")
      .Example("\"=\"");
}

template <class Options>
void DeclareDelimitedInputOptions(OptionSpec<Options>& spec, Medium medium) {
  DeclareDelimitedOptions(spec, medium);
  spec.Add("decimal_separator", &DelimitedOptions::decimal_separator,
           "A point or a comma: what precedes the fraction of a number in `text` and `csv`.");
  spec.Add("field_count", &DelimitedOptions::field_count,
           "How many fields a record of `text` or `csv` may have: any number, at most one for each column, or just so.")
      .Choices({{"ANY", FieldCount::kAny}, {"AT_MOST", FieldCount::kAtMost}, {"EXACT", FieldCount::kExact}});
}

template <class Options>
void DeclareDelimitedOutputOptions(OptionSpec<Options>& spec, Medium medium) {
  DeclareDelimitedOptions(spec, medium);
  spec.Add("csv_string_quote_mode", &DelimitedOptions::quote_mode,
           "Which strings `csv` puts in quotes: those that need them, all, or none.")
      .Choices({{"MINIMAL", QuoteMode::kMinimal}, {"ALL", QuoteMode::kAll}, {"NONE", QuoteMode::kNone}});
  spec.Add("raw_column", &DelimitedOptions::raw_column, "The column that `raw` writes if the input has several.");
}

}  // namespace etl

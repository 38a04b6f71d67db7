#include "engine/formats/delimited/encoder.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "engine/data/temporal.h"
#include "engine/data/text.h"
#include "engine/data/value_text.h"

namespace etl {
namespace {

// The parts of a column's value are separated by the first of these, and each deeper level by the next character.
constexpr char kFirstPartSeparator = '\x02';
constexpr char kLastPartSeparator = '\x08';

char NextPartSeparator(char separator) { return static_cast<char>(separator + 1); }

bool HasPartSeparators(const Type& type, char separator) {
  if (!type.IsNested()) return true;
  const char next = NextPartSeparator(separator);
  if ((type.id() == TypeId::kMap ? next : separator) > kLastPartSeparator) return false;
  return std::ranges::all_of(type.children(), [&](const Field& child) { return HasPartSeparators(child.type, next); });
}

bool IsAllBlank(std::string_view text) { return text.find_first_not_of(" \t\n\v\f\r") == std::string_view::npos; }

/// Whether a reader would find the mark before the end of the text, when the mark follows it.
bool RunsInto(std::string_view text, std::string_view mark) {
  if (text.find(mark) != std::string_view::npos) return true;
  if (mark.size() < 2) return false;
  const std::string_view tail = text.substr(text.size() - std::min(text.size(), mark.size()));
  return std::string(tail).append(mark).find(mark) < tail.size();
}

/// All that the formatters of one output share.
struct RecordLayout {
  TablePtr table;
  std::vector<size_t> columns;
  FormatId format;
  Medium medium;
  TextDialect dialect;
  bool picks_column = false;  // By raw_column, so other columns may come and go.
  bool line_breaks_end_records = false;
  std::string other_record_end;      // A row_delimiter that is no line break.
  std::array<bool, 256> suspects{};  // The bytes without which a field needs no closer look.
};

/// Spells values, before any quoting.
class ValueSpeller {
 public:
  explicit ValueSpeller(const TextDialect& dialect) : dialect_(dialect) {}

  /// False if text inside a nested value holds a separator of parts, or is the null_format.
  bool Append(std::string& out, const Column& column, size_t row, char separator = kFirstPartSeparator) const {
    const TypeId type = column.IsNull(row) ? TypeId::kNull : column.type().id();
    switch (type) {
      case TypeId::kNull:
        if (dialect_.null_text) out += *dialect_.null_text;
        return true;
      case TypeId::kString:
      case TypeId::kBytes: {
        const auto text = column.Get<std::string_view>(row);
        out += text;
        const auto separates = [&](char byte) { return byte >= kFirstPartSeparator && byte < separator; };
        return separator == kFirstPartSeparator || (std::ranges::none_of(text, separates) && !StandsForNull(text));
      }
      case TypeId::kArray:
      case TypeId::kMap:
        return AppendList(out, column, column.Get<Range>(row), separator);
      case TypeId::kRow:
        for (size_t member = 0; member < column.parts().children.size(); ++member) {
          if (member > 0) out += separator;
          if (!Append(out, *column.child(member), row, NextPartSeparator(separator))) return false;
        }
        return true;
      default:
        AppendScalar(out, column, row);
        return true;
    }
  }

  /// An empty null_format is the default, under which empty text and null are alike.
  bool StandsForNull(std::string_view text) const { return !text.empty() && dialect_.null_text == text; }

 private:
  bool AppendList(std::string& out, const Column& list, Range range, char separator) const {
    const char next = NextPartSeparator(separator);
    const bool is_map = list.type().id() == TypeId::kMap;
    for (RowIndex element = range.begin; element < range.end; ++element) {
      if (element > range.begin) out += separator;
      if (!Append(out, *list.child(0), element, is_map ? NextPartSeparator(next) : next)) return false;
      if (!is_map) continue;
      out += next;
      if (!Append(out, *list.child(1), element, next)) return false;
    }
    return true;
  }

  void AppendScalar(std::string& out, const Column& column, size_t row) const {
    switch (column.type().id()) {
      case TypeId::kDecimal:
        AppendValueText(out, column, row);
        if (column.type().scale() > 0) {
          out.resize(out.find_last_not_of('0') + 1);
          if (out.back() == '.') out.pop_back();
        }
        return;
      case TypeId::kDate:
        if (dialect_.date) return dialect_.date->Append(out, MakeTimestamp(column.Get<Date>(row), {}));
        return AppendDate(out, column.Get<Date>(row));
      case TypeId::kTime:
        if (dialect_.time) return dialect_.time->Append(out, MakeTimestamp({}, column.Get<Time>(row)));
        return AppendTime(out, column.Get<Time>(row), TimeStyle::kSql);
      case TypeId::kTimestamp:
        if (dialect_.timestamp) return dialect_.timestamp->Append(out, column.Get<Timestamp>(row));
        return AppendTimestamp(out, column.Get<Timestamp>(row), TimeStyle::kSql);
      default:
        return AppendValueText(out, column, row);
    }
  }

  const TextDialect& dialect_;
};

class DelimitedFormatter final : public RowFormatter {
 public:
  explicit DelimitedFormatter(const RecordLayout& layout) : layout_(layout), dialect_(layout.dialect) {
    const bool is_bytes =
        !layout.columns.empty() && layout.table->columns[layout.columns.front()].type == TypeId::kBytes;
    if (!dialect_.charset.is_utf8() && !(layout.format == FormatId::kRaw && is_bytes)) {
      transcoder_.emplace(dialect_.charset, Transcoder::Direction::kFromUtf8);
    }
  }

  std::optional<std::string> AppendRow(std::string& out, const Batch& batch, size_t row) override {
    const size_t start = out.size();
    std::optional<std::string> cause = AppendRecord(out, batch, row);
    if (!cause && transcoder_) {
      copy_.assign(out, start);
      out.resize(start);
      cause = transcoder_->Convert(copy_, out);
      if (cause) *cause += "; choose an encoding that has it, such as UTF-8";
    }
    if (cause) out.resize(start);
    return cause;
  }

  /// Throws JobError if a name cannot be written.
  std::string Header() {
    std::string line;
    for (const size_t& column : layout_.columns) {
      if (&column != layout_.columns.data()) line += dialect_.delimiter;
      const size_t start = line.size();
      line += layout_.table->columns[column].name;
      if (const std::optional<std::string> fault = Protect(line, start, /*is_text=*/false)) {
        throw JobError(fmt::format("cannot write a header: the name {} {}", Excerpt(line.substr(start)), *fault));
      }
    }
    return line;
  }

 private:
  std::optional<std::string> AppendRecord(std::string& out, const Batch& batch, size_t row) {
    const size_t record_start = out.size();
    for (const size_t& index : layout_.columns) {
      if (&index != layout_.columns.data()) out += dialect_.delimiter;
      if (!dialect_.key_delimiter.empty()) out.append(layout_.table->columns[index].name) += dialect_.key_delimiter;
      const size_t start = out.size();
      std::optional<std::string> fault = AppendField(out, batch.column(index), row);
      if (!fault && start == record_start) fault = KeepByteOrderMark(out, start);
      if (fault) {
        const std::string value = batch.column(index).IsNull(row) ? "null" : Excerpt(out.substr(start));
        return fmt::format("field {}: {} {}", layout_.table->columns[index].name, value, *fault);
      }
    }
    return layout_.columns.size() == 1 ? KeepFromBeingBlank(out, record_start) : std::nullopt;
  }

  std::optional<std::string> AppendField(std::string& out, const Column& column, size_t row) {
    const size_t start = out.size();
    if (layout_.format == FormatId::kRaw) {
      if (column.IsNull(row) && !dialect_.null_text) {
        return "cannot be written as raw; leave such rows out, or use COALESCE";
      }
      out += column.IsNull(row) ? std::string_view(*dialect_.null_text) : column.Get<std::string_view>(row);
      return FaultOfBare(std::string_view(out).substr(start));
    }
    if (!speller_.Append(out, column, row)) {
      return "has a part that holds one of the separators U+0002 to U+0008, or is the null_format; use json";
    }
    return column.IsNull(row) ? std::nullopt : Protect(out, start, column.type().id() == TypeId::kString);
  }

  /// Quotes or escapes the field at the end of `out` if it needs that; or says why it cannot be written.
  std::optional<std::string> Protect(std::string& out, size_t start, bool is_text) {
    const std::string_view field = std::string_view(out).substr(start);
    const bool like_null = speller_.StandsForNull(field);
    if (can_quote_ && is_text && (dialect_.quote_mode == QuoteMode::kAll || like_null || IsAllBlank(field))) {
      Quote(out, start);
      return std::nullopt;
    }
    if (like_null) return "is the null_format, so it would be read as null; choose another null_format";
    const auto is_suspect = [&](char byte) { return layout_.suspects[static_cast<unsigned char>(byte)]; };
    if (std::ranges::none_of(field, is_suspect)) return std::nullopt;

    std::optional<std::string> fault = FaultOfBare(field);
    if (!fault) return std::nullopt;
    if (can_quote_) {
      Quote(out, start);
    } else if (dialect_.escape && !EndsRecord(field)) {
      Escape(out, start);
    } else {
      return fault;
    }
    return std::nullopt;
  }

  bool HoldsLineBreak(std::string_view field) const {
    return layout_.line_breaks_end_records && field.find_first_of("\r\n") != std::string_view::npos;
  }
  bool EndsRecord(std::string_view field) const {
    return HoldsLineBreak(field) || (!layout_.other_record_end.empty() && RunsInto(field, layout_.other_record_end));
  }

  /// Why the field cannot stand as it is.
  std::optional<std::string> FaultOfBare(std::string_view field) const {
    const auto has = [&](std::optional<char> mark) { return mark && field.find(*mark) != std::string_view::npos; };
    const auto fault = [&](std::string_view what, std::string_view option) {
      return fmt::format("holds {}, so it could not be read back; {}, or choose another {}", what,
                         dialect_.quote ? "set csv_string_quote_mode = MINIMAL" : "use csv or json", option);
    };
    if (HoldsLineBreak(field)) {
      return fault("a line break", layout_.medium == Medium::kFiles ? "row_delimiter" : "format");
    }
    if (EndsRecord(field)) return fault("the row_delimiter", "row_delimiter");
    // A lone field of text is a whole record, as which it is read without a schema.
    const bool is_whole = !dialect_.quote && dialect_.key_delimiter.empty() && layout_.columns.size() == 1;
    if (!is_whole && RunsInto(field, dialect_.delimiter)) {
      return fault("the field_delimiter " + Excerpt(dialect_.delimiter), "field_delimiter");
    }
    if (has(dialect_.quote) || has(dialect_.escape)) return fault("a quote", "quote_char");
    return std::nullopt;
  }

  void Quote(std::string& out, size_t start) {
    copy_.assign(out, start);
    out.resize(start);
    const char quote = *dialect_.quote;
    const char escape = dialect_.escape.value_or(quote);
    out += quote;
    for (const char byte : copy_) {
      if (byte == quote || byte == escape) out += escape;
      out += byte;
    }
    out += quote;
  }

  void Escape(std::string& out, size_t start) {
    copy_.assign(out, start);
    out.resize(start);
    for (const char byte : copy_) {
      if (byte == dialect_.quote || byte == dialect_.escape || byte == dialect_.delimiter.front()) {
        out += *dialect_.escape;
      }
      out += byte;
    }
  }

  /// Readers drop one that begins a record.
  std::optional<std::string> KeepByteOrderMark(std::string& out, size_t start) {
    if (layout_.format == FormatId::kRaw || !std::string_view(out).substr(start).starts_with(kByteOrderMark)) {
      return std::nullopt;
    }
    if (!can_quote_)
      return "begins with U+FEFF, which would be read as a byte order mark; use csv with quotes, or json";
    Quote(out, start);
    return std::nullopt;
  }

  /// Readers pass over an empty record, so its row would be lost.
  std::optional<std::string> KeepFromBeingBlank(std::string& out, size_t start) {
    if (out.size() > start || !dialect_.quote) return std::nullopt;
    if (!can_quote_) {
      return "the row would be an empty record, which readers of csv pass over; set a null_format";
    }
    Quote(out, start);
    return std::nullopt;
  }

  const RecordLayout& layout_;
  const TextDialect& dialect_;
  bool can_quote_ = dialect_.quote && dialect_.quote_mode != QuoteMode::kNone;
  ValueSpeller speller_{dialect_};
  std::optional<Transcoder> transcoder_;
  std::string copy_;
};

class DelimitedOutput final : public OutputFormat {
 public:
  explicit DelimitedOutput(RecordLayout layout) : layout_(std::move(layout)) {}

  bool names_fields() const override { return layout_.picks_column; }
  std::unique_ptr<RowFormatter> CreateFormatter() const override {
    return std::make_unique<DelimitedFormatter>(layout_);
  }
  std::optional<std::string> HeaderLine() const override {
    if (layout_.format == FormatId::kRaw) return std::nullopt;
    return DelimitedFormatter(layout_).Header();
  }

 private:
  RecordLayout layout_;
};

void PickRawColumn(RecordLayout& layout, const std::string& name, const Location& where) {
  layout.picks_column = true;
  if (layout.columns.size() == 1) return;
  std::erase_if(layout.columns, [&](size_t column) { return layout.table->columns[column].name != name; });
  if (!layout.columns.empty()) return;
  throw JobError(where, fmt::format("the format raw writes the only column, or else {}, and the input has neither; "
                                    "choose one first, or write json",
                                    Excerpt(name)));
}

void CheckOutputColumns(const RecordLayout& layout, const Location& where) {
  for (const size_t index : layout.columns) {
    const Field& column = layout.table->columns[index];
    const bool is_text = column.type.id() == TypeId::kString || column.type.id() == TypeId::kBytes;
    if (layout.format == FormatId::kRaw && (layout.columns.size() > 1 || !is_text)) {
      throw JobError(where, "this format writes just one column, of the type string or bytes; choose it first");
    }
    const TextDialect& dialect = layout.dialect;
    if (!dialect.key_delimiter.empty() &&
        (RunsInto(column.name, dialect.key_delimiter) || RunsInto(column.name, dialect.delimiter))) {
      throw JobError(where,
                     fmt::format("the name of the column {} holds a delimiter; rename it", Excerpt(column.name)));
    }
    if (!HasPartSeparators(column.type, kFirstPartSeparator)) {
      throw JobError(where, fmt::format("the column {} nests deeper than the seven levels of this format; use json",
                                        Excerpt(column.name)));
    }
  }
}

}  // namespace

std::unique_ptr<OutputFormat> MakeDelimitedOutput(const DelimitedOptions& options, const Located<FormatId>& format,
                                                  TablePtr table, std::span<const size_t> columns, Medium medium) {
  RecordLayout layout{std::move(table),
                      {columns.begin(), columns.end()},
                      format.value,
                      medium,
                      WritingDialect(options, format.value, medium)};
  if (format.value == FormatId::kRaw && options.raw_column) PickRawColumn(layout, *options.raw_column, format.where);
  CheckOutputColumns(layout, format.where);
  const TextDialect& dialect = layout.dialect;
  const std::string& record_end = options.row_delimiter.value;
  if (medium == Medium::kFiles && record_end != "\n" && record_end != "\r\n" && record_end != "\r") {
    layout.other_record_end = record_end;
  }
  layout.line_breaks_end_records = dialect.quote || (medium == Medium::kFiles && layout.other_record_end.empty());

  std::string marks = "\r\n" + dialect.delimiter + layout.other_record_end;
  if (dialect.quote) marks += {*dialect.quote, dialect.escape.value_or(*dialect.quote)};
  for (const char mark : marks) layout.suspects[static_cast<unsigned char>(mark)] = true;

  if (format.value != FormatId::kRaw) {
    const std::string_view end = medium == Medium::kFiles ? std::string_view(record_end) : "";
    if (!end.empty() && dialect.delimiter.find(end) != std::string::npos) {
      throw JobError(format.where, "field_delimiter must not hold the row_delimiter");
    }
    const std::string null_text = dialect.null_text.value_or("");
    if (RunsInto(null_text, dialect.delimiter) || (!end.empty() && RunsInto(null_text, end))) {
      throw JobError(format.where, "null_format must not hold the field_delimiter or the row_delimiter");
    }
  }
  return std::make_unique<DelimitedOutput>(std::move(layout));
}

}  // namespace etl

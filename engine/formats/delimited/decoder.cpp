#include "engine/formats/delimited/decoder.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <set>
#include <utility>

#include "config/suggest.h"
#include "engine/data/text.h"
#include "engine/data/value_text.h"

namespace etl {
namespace {

constexpr size_t kMostHeaderFields = 100'000;

std::optional<Transcoder> TranscoderFrom(const Charset& charset) {
  if (charset.is_utf8()) return std::nullopt;
  return Transcoder(charset, Transcoder::Direction::kToUtf8);
}

/// Checks the record's size and makes it UTF-8, in `converted` if need be. Returns the cause if it cannot.
std::optional<std::string> PrepareRecord(std::string_view& record, std::optional<Transcoder>& transcoder,
                                         std::string& converted) {
  if (record.size() > kMaxRecordBytes) {
    return fmt::format("the record is larger than the limit of {} MiB", kMaxRecordBytes >> 20);
  }
  if (!transcoder) return std::nullopt;
  converted.clear();
  std::optional<std::string> cause = transcoder->Convert(record, converted);
  record = converted;
  return cause;
}

/// Makes each record the value of a table's only column.
class WholeRecordDecoder final : public RecordDecoder {
 public:
  WholeRecordDecoder(TablePtr table, const Charset& charset)
      : table_(std::move(table)), builder_(table_->columns.front().type) {
    if (builder_.type().id() == TypeId::kString) transcoder_ = TranscoderFrom(charset);
  }

  std::optional<std::string> Add(std::string_view record, const Origin& origin) override {
    if (std::optional<std::string> cause = PrepareRecord(record, transcoder_, converted_)) return cause;
    if (builder_.type().id() == TypeId::kBytes) {
      builder_.Append(record);
    } else if (!IsValidUtf8(record)) {
      return Excerpt(record) + " is not UTF-8; set `encoding` to the charset that it has";
    } else if (!AppendParsed(builder_, record)) {
      return WhyNotParsed(builder_.type(), record);
    }
    origins_.Add(origin);
    bytes_ += record.size();
    return std::nullopt;
  }

  size_t rows() const override { return origins_.size(); }
  bool full() const override { return rows() >= kBatchRows || bytes_ >= kBatchBytes; }

  Batch Finish() override {
    bytes_ = 0;
    return Batch(table_, {builder_.Finish()}, std::exchange(origins_, {}));
  }

 private:
  TablePtr table_;
  ColumnBuilder builder_;
  std::optional<Transcoder> transcoder_;
  std::string converted_;
  Origins origins_;
  size_t bytes_ = 0;
};

class WholeRecordInput final : public InputFormat {
 public:
  WholeRecordInput(TablePtr table, Charset charset) : table_(std::move(table)), charset_(std::move(charset)) {}

  TablePtr table() const override { return table_; }
  std::unique_ptr<RecordDecoder> CreateDecoder(const FieldUse& /*use*/) const override {
    return std::make_unique<WholeRecordDecoder>(table_, charset_);
  }

 private:
  TablePtr table_;
  Charset charset_;
};

bool HasLineBreak(std::string_view text) {
  return text.find('\n') != std::string_view::npos || text.find('\r') != std::string_view::npos;
}

}  // namespace

DelimitedDecoder::DelimitedDecoder(TablePtr table, const TextDialect& dialect, Medium medium)
    : table_(std::move(table)),
      dialect_(dialect),
      medium_(medium),
      transcoder_(TranscoderFrom(dialect.charset)),
      splitter_(dialect),
      parser_(dialect),
      field_of_column_(table_->columns.size()),
      width_(table_->columns.size()) {
  std::iota(field_of_column_.begin(), field_of_column_.end(), size_t{0});
  for (const Field& column : table_->columns) builders_.emplace_back(column.type);
}

std::optional<std::string> DelimitedDecoder::Add(std::string_view record, const Origin& origin) {
  if (std::optional<std::string> cause = PrepareRecord(record, transcoder_, converted_)) return cause;
  if (medium_ == Medium::kMessages) {
    if (record.empty()) return std::nullopt;
    if (record.starts_with(kByteOrderMark)) record.remove_prefix(kByteOrderMark.size());
    if (dialect_.quote && record.ends_with('\n')) record.remove_suffix(record.ends_with("\r\n") ? 2 : 1);
  }
  if (std::optional<std::string> cause = dialect_.key_delimiter.empty() ? Decode(record) : DecodePairs(record)) {
    for (ColumnBuilder& builder : builders_) builder.Truncate(rows());
    return cause;
  }
  origins_.Add(origin);
  bytes_ += std::max(record.size(), origin.record.size());
  return std::nullopt;
}

std::optional<std::string> DelimitedDecoder::Decode(std::string_view record) {
  if (std::optional<std::string> cause = splitter_.Split(record, width_)) return cause;
  if (std::optional<std::string> cause = CheckShape(record)) return cause;
  const std::span<const FieldSplitter::Piece> fields = splitter_.fields();
  parser_.BeginRecord(IsValidUtf8(record));
  for (size_t column = 0; column < builders_.size(); ++column) {
    const size_t field = field_of_column_[column];
    if (field >= fields.size()) {
      builders_[column].AppendNull();
    } else if (!parser_.Append(builders_[column], fields[field].text, fields[field].quoted)) {
      const std::string& name = table_->columns[column].name;
      const bool is_name = EqualsIgnoringCase(TrimBlanks(fields[field].text), name);
      return fmt::format("field {}: {}{}", name, parser_.cause(), is_name ? ". The record looks like a header" : "");
    }
  }
  return std::nullopt;
}

std::optional<std::string> DelimitedDecoder::DecodePairs(std::string_view record) {
  if (std::optional<std::string> cause = splitter_.Split(record, kMostHeaderFields)) return cause;
  if (splitter_.has_surplus()) return fmt::format("the record has more than the limit of {} fields", kMostHeaderFields);
  std::vector<std::optional<std::string_view>> values(builders_.size());
  for (const FieldSplitter::Piece& field : splitter_.fields()) {
    if (field.text.empty()) continue;
    const size_t end = field.text.find(dialect_.key_delimiter);
    if (end == std::string_view::npos) {
      return fmt::format("the field {} has no {} after a name", Excerpt(field.text), Excerpt(dialect_.key_delimiter));
    }
    if (const std::optional<size_t> column = FindField(table_->columns, field.text.substr(0, end))) {
      values[*column] = field.text.substr(end + dialect_.key_delimiter.size());
    }
  }
  parser_.BeginRecord(IsValidUtf8(record));
  for (size_t column = 0; column < builders_.size(); ++column) {
    if (!values[column]) {
      builders_[column].AppendNull();
    } else if (!parser_.Append(builders_[column], *values[column], /*quoted=*/false)) {
      return fmt::format("field {}: {}", table_->columns[column].name, parser_.cause());
    }
  }
  return std::nullopt;
}

std::optional<std::string> DelimitedDecoder::CheckShape(std::string_view record) const {
  const std::span<const FieldSplitter::Piece> fields = splitter_.fields();
  if (has_header_ && splitter_.has_surplus()) {
    return fmt::format("the record has more fields than the {} of the header; a field that holds {} must be in quotes",
                       width_, Excerpt(dialect_.delimiter));
  }
  if (medium_ == Medium::kMessages && dialect_.quote && !dialect_.escape && HasLineBreak(record) &&
      std::ranges::any_of(fields, [](const auto& field) { return !field.quoted && HasLineBreak(field.text); })) {
    return "the message has a line break outside quotes; each record of csv needs a message of its own";
  }
  if (dialect_.field_count != FieldCount::kAny && splitter_.has_surplus()) {
    return fmt::format("the record has more fields than the {} that are expected", width_);
  }
  if (dialect_.field_count == FieldCount::kExact && fields.size() < width_) {
    return WrongDelimiter(record).value_or(
        fmt::format("the record has only {} of the {} fields that are expected", fields.size(), width_));
  }
  // Missing fields are null, so this is all that shows a wrong delimiter. Only a comma is likely to be there by chance.
  const bool is_suspect = !delimiter_is_proven_ && (fields.size() == 1 || dialect_.delimiter == ",");
  if (fields.size() < width_ && is_suspect && std::ranges::none_of(fields, &FieldSplitter::Piece::quoted)) {
    return WrongDelimiter(record);
  }
  return std::nullopt;
}

std::optional<std::string> DelimitedDecoder::WrongDelimiter(std::string_view record) const {
  constexpr std::pair<char, std::string_view> kUsual[] = {
      {'\t', "\\t"}, {';', ";"}, {'|', "|"}, {'\x01', "\\u0001"}, {',', ","}};
  for (const auto& [delimiter, spelling] : kUsual) {
    const auto count = static_cast<size_t>(std::ranges::count(record, delimiter));
    if (count == 0 || count + 1 < width_ || dialect_.delimiter == std::string_view(&delimiter, 1)) continue;
    return fmt::format(R"(the fields of {} seem not to be separated by {}; set field_delimiter = "{}")",
                       Excerpt(record), Excerpt(dialect_.delimiter), spelling);
  }
  return std::nullopt;
}

Batch DelimitedDecoder::Finish() {
  std::vector<ColumnPtr> columns;
  columns.reserve(builders_.size());
  for (ColumnBuilder& builder : builders_) columns.push_back(builder.Finish());
  bytes_ = 0;
  return {table_, std::move(columns), std::exchange(origins_, {})};
}

std::vector<size_t> DelimitedDecoder::FindColumns(std::string_view line) {
  std::vector<size_t> places(builders_.size(), kNoField);
  if (splitter_.Split(line, kMostHeaderFields)) return places;
  const std::span<const FieldSplitter::Piece> fields = splitter_.fields();
  std::vector<bool> taken(fields.size());
  for (const bool exact : {true, false}) {
    const auto key = [&](std::string_view name) { return exact ? std::string(name) : AsciiUpper(TrimBlanks(name)); };
    std::map<std::string, size_t> free_names;
    for (size_t field = 0; field < fields.size(); ++field) {
      if (!taken[field]) free_names.emplace(key(fields[field].text), field);
    }
    for (size_t column = 0; column < places.size(); ++column) {
      if (places[column] != kNoField) continue;
      if (const auto name = free_names.extract(key(table_->columns[column].name))) {
        places[column] = name.mapped();
        taken[name.mapped()] = true;
      }
    }
  }
  return places;
}

std::optional<std::string> DelimitedDecoder::UseHeader(std::string_view line) {
  if (std::optional<std::string> cause = splitter_.Split(line, kMostHeaderFields)) return cause;
  if (splitter_.has_surplus()) return fmt::format("the header has more than the limit of {} names", kMostHeaderFields);
  std::vector<size_t> places = FindColumns(line);
  const std::span<const FieldSplitter::Piece> fields = splitter_.fields();
  std::vector<bool> taken(fields.size());
  for (const size_t place : places) {
    if (place != kNoField) taken[place] = true;
  }
  std::set<std::string_view> known;
  for (const Field& column : table_->columns) known.insert(column.name);
  std::vector<std::string> others;
  for (size_t field = 0; field < fields.size(); ++field) {
    const std::string_view name = TrimBlanks(fields[field].text);
    if (taken[field] || name.empty()) continue;
    if (known.contains(name)) return fmt::format("the header has the name {} twice", Excerpt(name));
    others.emplace_back(name);
  }
  const auto lacking = static_cast<size_t>(std::ranges::count(places, kNoField));
  if (lacking == places.size()) {
    width_ = places.size();
    return WrongDelimiter(line).value_or(fmt::format(
        "the header {} names no column of the schema; skip_header_row_number passes over lines above the header",
        Excerpt(line)));
  }
  // A column that the file simply lacks is null, unless another name may be meant for it.
  if (lacking > 0 && !others.empty()) {
    const std::string& name = table_->columns[std::ranges::find(places, kNoField) - places.begin()].name;
    return fmt::format("the header {} lacks the column {}, and has a name that the schema lacks{}", Excerpt(line),
                       Excerpt(name), DidYouMean(name, others));
  }
  field_of_column_ = std::move(places);
  width_ = fields.size();
  has_header_ = delimiter_is_proven_ = true;
  header_lacks_column_ = lacking > 0;
  return std::nullopt;
}

bool DelimitedDecoder::NamesColumns(std::string_view line) {
  return builders_.size() > 1 && std::ranges::count(FindColumns(line), kNoField) == 0;
}

bool DelimitedDecoder::MovesColumns(std::string_view line) {
  const std::vector<size_t> places = FindColumns(line);
  return std::ranges::count(places, kNoField) == 0 && places != field_of_column_;
}

std::optional<std::string> DelimitedDecoder::CheckDelimiterOfHeader(std::string_view line) {
  if (splitter_.Split(line, width_) || splitter_.fields().size() == width_) return std::nullopt;
  const std::string upper = AsciiUpper(line);
  const bool mentions_all = std::ranges::all_of(
      table_->columns, [&](const Field& column) { return upper.find(AsciiUpper(column.name)) != std::string::npos; });
  return mentions_all ? WrongDelimiter(line) : std::nullopt;
}

void DelimitedDecoder::NoteFirstRecord(std::string_view line) {
  delimiter_is_proven_ = !splitter_.Split(line, width_) && splitter_.fields().size() == width_;
}

bool DelimitedDecoder::HasOnlyStrings() const {
  return std::ranges::all_of(table_->columns, [](const Field& column) { return column.type == TypeId::kString; });
}

bool DelimitedDecoder::LooksLikeTitle(std::string_view line) {
  return builders_.size() > 1 && !splitter_.Split(line, 1) && !splitter_.has_surplus();
}

std::string_view DelimitedDecoder::Doubt() const {
  const std::span<const FieldSplitter::Piece> fields = splitter_.fields();
  const std::string_view otherwise =
      header_lacks_column_ ? "stands below a header that lacks a column of the schema, so that is null" : "";
  if (width_ < 2) return otherwise;
  if (fields.size() < width_) return "has too few fields, so its last columns are null";
  if (std::ranges::all_of(fields, [](const auto& field) { return field.text.empty(); })) {
    return "has only empty fields, and is read as a row";
  }
  for (const std::string_view word : {"total", "totals", "subtotal", "grand total"}) {
    if (EqualsIgnoringCase(fields.front().text, word)) return "looks like a line of totals, and is read as a row";
  }
  const auto is_spaced = [](const auto& field) { return field.quoted || field.text.starts_with(' '); };
  if (std::ranges::all_of(fields.subspan(1), is_spaced) &&
      !std::ranges::all_of(fields.subspan(1), &FieldSplitter::Piece::quoted)) {
    return "has a space after each delimiter, which strings keep unless it is part of field_delimiter";
  }
  return otherwise;
}

DelimitedInput::DelimitedInput(TablePtr table, TextDialect dialect, Medium medium)
    : table_(std::move(table)), dialect_(std::move(dialect)), medium_(medium) {}

std::unique_ptr<RecordDecoder> DelimitedInput::CreateDecoder(const FieldUse& /*use*/) const {
  return std::make_unique<DelimitedDecoder>(table_, dialect_, medium_);
}

std::unique_ptr<InputFormat> MakeDelimitedInput(const DelimitedOptions& options, const Located<FormatId>& format,
                                                std::optional<Table> schema, std::string_view default_id, Medium medium,
                                                bool exact_values) {
  TextDialect dialect = ReadingDialect(options, format.value, medium);
  dialect.exact_values = exact_values;
  const bool has_fields = schema && format.value != FormatId::kRaw;
  if (!schema) schema = Table{.id = std::string(default_id), .columns = {{"content", TypeId::kString}}};
  auto table = std::make_shared<const Table>(std::move(*schema));
  if (has_fields) return std::make_unique<DelimitedInput>(std::move(table), std::move(dialect), medium);
  const TypeId type = table->columns.size() == 1 ? table->columns.front().type.id() : TypeId::kNull;
  if (type != TypeId::kString && type != TypeId::kBytes) {
    throw JobError(format.where, "the format raw needs a schema of just one column, of the type string or bytes");
  }
  return std::make_unique<WholeRecordInput>(std::move(table), std::move(dialect.charset));
}

}  // namespace etl

#include "connectors/jdbc/source/row_builder.h"

#include <absl/strings/escaping.h>
#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <utility>

#include "engine/data/number_text.h"
#include "engine/data/text.h"
#include "engine/data/value_text.h"
#include "engine/formats/json_decoder.h"
#include "engine/formats/json_encoder.h"

namespace etl::jdbc {
namespace {

/// Whether a decimal's plain text has digits beyond that scale, other than zeros.
bool ExceedsScale(std::string_view text, int scale) {
  const size_t point = text.find('.');
  return point != std::string_view::npos && text.find_first_not_of('0', point + 1 + scale) != std::string_view::npos;
}

bool FitsDouble(std::string_view integer) {
  const int64_t value = ParseInteger(integer).value_or(0);
  return static_cast<Int128>(static_cast<double>(value)) == value;
}

bool AppendFromHex(ColumnBuilder& builder, std::string_view text) {
  if (!text.starts_with("\\x") || text.size() % 2 != 0) return false;
  const size_t size = text.size() / 2 - 1;
  auto* const bytes = reinterpret_cast<unsigned char*>(builder.AppendText(size));
  for (size_t i = 0; i < size; ++i) {
    const char* const digits = text.data() + 2 * i + 2;
    if (std::from_chars(digits, digits + 2, bytes[i], 16).ptr != digits + 2) return false;
  }
  return true;
}

bool AppendFromBits(ColumnBuilder& builder, std::string_view number, size_t size) {
  uint64_t bits = 0;
  if (std::from_chars(number.begin(), number.end(), bits).ptr != number.end()) return false;
  char* const bytes = builder.AppendText(size);
  for (size_t i = size; i-- > 0; bits >>= 8) bytes[i] = static_cast<char>(bits);
  return true;
}

/// What ends in BC stays as it is, and is refused.
std::string_view WithoutOffset(std::string_view timestamp) {
  constexpr size_t kDateSize = 10;
  return timestamp.ends_with("BC") ? timestamp : timestamp.substr(0, timestamp.find_first_of("+-", kDateSize));
}

bool IsZeroDate(std::string_view text) { return text.find_first_not_of("0-:. ") == std::string_view::npos; }

std::string WhyNotRead(const SourceColumn& column, const Cell& cell) {
  const Type& type = column.field.type;
  std::string cause = WhyNotParsed(type, cell.text);
  if (type.id() == TypeId::kString) {
    cause = Excerpt(cell.text) + " is not UTF-8";
  } else if (type.IsNested()) {
    cause = fmt::format("{} is not an {} of one dimension that counts from 1", Excerpt(cell.text), type.ToString());
  } else if ((type.id() == TypeId::kDecimal && ExceedsScale(cell.text, type.scale())) ||
             (type.IsFloating() && cell.kind == Cell::Kind::kInteger)) {
    cause = fmt::format("{} has more digits than {} keeps", Excerpt(cell.text), type.ToString());
  }
  const bool mendable = type.id() != TypeId::kString && !column.mend.empty();
  return fmt::format("column {}: {}{}{}", Excerpt(column.field.name), cause, mendable ? "; " : "",
                     mendable ? column.mend : "");
}

TablePtr TableOfRecords(std::span<const SourceColumn> columns) {
  Table table;
  for (const SourceColumn& column : columns) {
    table.columns.push_back({column.field.name, column.spelling == Spelling::kRaw ? TypeId::kBytes : TypeId::kString});
  }
  return std::make_shared<const Table>(std::move(table));
}

class KeptRowDecoder final : public RecordDecoder {
 public:
  KeptRowDecoder(TablePtr table, std::span<const SourceColumn> columns)
      : json_(TableOfRecords(columns), FieldUse::Whole()), builder_(std::move(table), columns), row_(columns.size()) {}

  std::optional<std::string> Add(std::string_view record, const Origin& origin) override {
    if (std::optional<std::string> cause = json_.Add(record, {})) return cause;
    const Batch texts = json_.Finish();
    if (texts.size() != 1) return "the record is not one JSON object";
    for (size_t place = 0; place < row_.size(); ++place) {
      const Column& text = texts.column(place);
      row_[place] = text.IsNull(0) ? Cell() : Cell{Cell::Kind::kText, text.Get<std::string_view>(0)};
    }
    return builder_.Add(row_, origin);
  }

  size_t rows() const override { return builder_.rows(); }
  bool full() const override { return builder_.full(); }
  Batch Finish() override { return builder_.Finish(); }

 private:
  JsonDecoder json_;
  RowBuilder builder_;
  std::vector<Cell> row_;
};

}  // namespace

RowBuilder::RowBuilder(TablePtr table, std::span<const SourceColumn> columns)
    : table_(std::move(table)), columns_(columns) {
  builders_.reserve(columns.size());
  for (const SourceColumn& column : columns) builders_.emplace_back(column.field.type);
}

std::optional<std::string> RowBuilder::Add(std::span<const Cell> row, const Origin& origin) {
  size_t bytes = 0;
  for (const Cell& cell : row) bytes += cell.text.size();
  if (bytes > kMaxRecordBytes) [[unlikely]] {
    return fmt::format("the row has {} bytes, and the limit is {}", bytes, kMaxRecordBytes);
  }
  bytes_ += bytes;
  for (size_t place = 0; place < row.size(); ++place) {
    const Cell& cell = row[place];
    const SourceColumn& column = columns_[place];
    ColumnBuilder& builder = builders_[place];
    if (cell.kind == Cell::Kind::kNull || (column.zero_is_null && IsZeroDate(cell.text))) {
      builder.AppendNull();
    } else if (!(builder.type().IsNested() ? AppendArray(column, cell.text, builder)
                                           : AppendScalar(column, cell, builder))) {
      for (ColumnBuilder& begun : builders_) begun.Truncate(rows());
      return WhyNotRead(column, cell);
    }
  }
  origins_.Add(origin);
  return std::nullopt;
}

Batch RowBuilder::Finish() {
  std::vector<ColumnPtr> columns;
  columns.reserve(builders_.size());
  for (ColumnBuilder& builder : builders_) columns.push_back(builder.Finish());
  bytes_ = 0;
  return Batch(table_, std::move(columns), std::exchange(origins_, {}));
}

bool RowBuilder::AppendScalar(const SourceColumn& column, const Cell& cell, ColumnBuilder& builder) {
  const std::string_view text = cell.text;
  switch (column.spelling) {
    case Spelling::kPlain:
      break;
    case Spelling::kLetter:
      return AppendParsed(builder, text == "t" ? "1" : text == "f" ? "0" : text);
    case Spelling::kRaw:
      builder.Append(text);
      return true;
    case Spelling::kHex:
      return AppendFromHex(builder, text);
    case Spelling::kBits:
      return AppendFromBits(builder, text, static_cast<size_t>(*column.field.length));
    case Spelling::kZoned:
      return AppendParsed(builder, WithoutOffset(text));
  }
  const Type& type = builder.type();
  if (type.id() == TypeId::kString && !IsValidUtf8(text)) return false;
  if (type.id() == TypeId::kDecimal && ExceedsScale(text, type.scale())) return false;
  if (type.id() == TypeId::kDouble && cell.kind == Cell::Kind::kInteger && !FitsDouble(text)) return false;
  return AppendParsed(builder, text);
}

/// Reads {1,NULL,"a \"b\""}.
bool RowBuilder::AppendArray(const SourceColumn& column, std::string_view text, ColumnBuilder& builder) {
  if (text.size() < 2 || text.front() != '{' || text.back() != '}' || text[1] == '{') return false;
  for (size_t at = 1; at + 1 < text.size(); ++at) {
    const bool quoted = text[at] == '"';
    element_.clear();
    for (at += quoted ? 1 : 0; at + 1 < text.size() && text[at] != (quoted ? '"' : ','); ++at) {
      if (text[at] == '\\') ++at;
      element_ += text[at];
    }
    if (quoted && (at + 1 >= text.size() || (text[++at] != ',' && at + 1 != text.size()))) return false;
    if (!quoted && element_ == "NULL") {
      builder.child(0).AppendNull();
    } else if (!AppendScalar(column, {Cell::Kind::kText, element_}, builder.child(0))) {
      return false;
    }
  }
  builder.EndList();
  return true;
}

void AppendRecord(std::string& out, std::span<const SourceColumn> columns, std::span<const Cell> row) {
  for (size_t place = 0; place < row.size(); ++place) {
    AppendJsonString(out += place == 0 ? '{' : ',', columns[place].field.name);
    out += ':';
    const auto [kind, text] = row[place];
    if (kind == Cell::Kind::kNull) {
      out += "null";
    } else if (columns[place].spelling == Spelling::kRaw) {
      AppendJsonString(out, absl::Base64Escape({text.data(), text.size()}));
    } else {
      AppendJsonString(out, text);
    }
  }
  out += '}';
}

std::unique_ptr<RecordDecoder> CreateRecordDecoder(TablePtr table, std::span<const SourceColumn> columns) {
  return std::make_unique<KeptRowDecoder>(std::move(table), columns);
}

}  // namespace etl::jdbc

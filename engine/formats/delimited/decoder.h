#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/formats/delimited/field_parser.h"
#include "engine/formats/delimited/field_splitter.h"
#include "engine/formats/delimited/options.h"
#include "engine/formats/format.h"

namespace etl {

/// Turns records of text or csv into rows. Fields meet columns by position, until a header is given.
class DelimitedDecoder final : public RecordDecoder {
 public:
  /// The dialect outlives the decoder.
  DelimitedDecoder(TablePtr table, const TextDialect& dialect, Medium medium);

  [[nodiscard]] std::optional<std::string> Add(std::string_view record, const Origin& origin) override;
  size_t rows() const override { return origins_.size(); }
  bool full() const override { return rows() >= kBatchRows || bytes_ >= kBatchBytes; }
  Batch Finish() override;

  /// From now on fields meet columns by these names, whatever their letter case. Returns the cause if they cannot.
  [[nodiscard]] std::optional<std::string> UseHeader(std::string_view line);
  /// Whether the line is a header: it names all the columns, which are at least two.
  bool NamesColumns(std::string_view line);
  /// Whether it is a header that has the columns in other places than the table.
  bool MovesColumns(std::string_view line);
  /// Names the delimiter of a header that has another than the dialect.
  std::optional<std::string> CheckDelimiterOfHeader(std::string_view line);
  /// A file's first record shows that the delimiter is right if it has all its fields. Short ones are then not suspect.
  void NoteFirstRecord(std::string_view line);
  bool HasOnlyStrings() const;
  /// Whether the line has text in no field but the first, and the table has several columns.
  bool LooksLikeTitle(std::string_view line);
  /// Why the record that was just added may not be meant as the row that it became: a static text, or nothing.
  std::string_view Doubt() const;

 private:
  static constexpr size_t kNoField = SIZE_MAX;

  std::optional<std::string> Decode(std::string_view record);
  /// For fields that have their names with them. Of those with one name, the last counts.
  std::optional<std::string> DecodePairs(std::string_view record);
  std::optional<std::string> CheckShape(std::string_view record) const;
  /// The place of each column's name in the line.
  std::vector<size_t> FindColumns(std::string_view line);
  std::optional<std::string> WrongDelimiter(std::string_view record) const;

  TablePtr table_;
  const TextDialect& dialect_;
  Medium medium_;
  std::optional<Transcoder> transcoder_;
  std::string converted_;
  FieldSplitter splitter_;
  FieldParser parser_;
  std::vector<size_t> field_of_column_;
  size_t width_;  // How many fields a whole record has.
  bool has_header_ = false;
  bool header_lacks_column_ = false;
  bool delimiter_is_proven_ = false;
  std::vector<ColumnBuilder> builders_;
  Origins origins_;
  size_t bytes_ = 0;
};

/// Text or csv with a schema.
class DelimitedInput final : public InputFormat {
 public:
  DelimitedInput(TablePtr table, TextDialect dialect, Medium medium);

  TablePtr table() const override { return table_; }
  std::unique_ptr<RecordDecoder> CreateDecoder(const FieldUse& use) const override;
  const TextDialect& dialect() const { return dialect_; }

 private:
  TablePtr table_;
  TextDialect dialect_;
  Medium medium_;
};

/// The format text, csv or raw. Without a schema, each record is the string `content`. Throws JobError.
std::unique_ptr<InputFormat> MakeDelimitedInput(const DelimitedOptions& options, const Located<FormatId>& format,
                                                std::optional<Table> schema, std::string_view default_id, Medium medium,
                                                bool exact_values = false);

}  // namespace etl

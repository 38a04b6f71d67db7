#include <fmt/core.h>

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "engine/data/number_text.h"
#include "engine/data/text.h"
#include "engine/data/value_text.h"
#include "engine/formats/delimited/field_splitter.h"
#include "engine/formats/json_census.h"
#include "engine/run_error.h"
#include "transforms/columns.h"
#include "transforms/plugins.h"
#include "transforms/schemaless/parsing.h"

namespace etl {
namespace {

struct CsvOptions : DelimitedOptions {
  Located<std::string> source{"content"};
  bool header = false;
  bool keeps_others = false;
  bool infers_types = false;
};

/// Each type by its letter in a lesson. The numbers are in the order in which each holds the one before.
enum class Kind : char { kNull = '-', kInt = '1', kLong = '2', kDouble = '3', kBoolean = 'b', kString = 's' };

Kind Join(Kind one, Kind other) {
  if (one == other || other == Kind::kNull) return one;
  if (one == Kind::kNull) return other;
  return std::max(one, other) <= Kind::kDouble ? std::max(one, other) : Kind::kString;
}

Kind KindOf(std::string_view text) {
  if (EqualsIgnoringCase(text, "true") || EqualsIgnoringCase(text, "false")) return Kind::kBoolean;
  if (!ParseDouble(text)) return Kind::kString;
  if (text.find_first_not_of("+-0123456789") != std::string_view::npos) return Kind::kDouble;
  const std::optional<int64_t> whole = ParseInteger(text);
  if (!whole) return Kind::kString;  // A double would lose digits.
  return FitsInteger(TypeId::kInt, *whole) ? Kind::kInt : Kind::kLong;
}

TypeId TypeOf(Kind kind) {
  switch (kind) {
    case Kind::kInt:
      return TypeId::kInt;
    case Kind::kLong:
      return TypeId::kBigInt;
    case Kind::kDouble:
      return TypeId::kDouble;
    case Kind::kBoolean:
      return TypeId::kBoolean;
    default:
      return TypeId::kString;
  }
}

/// What is known of the records. As a lesson it is the letters of the kinds, a line break, and the header's line.
struct Layout {
  explicit Layout(std::string_view lesson) {
    const size_t end = std::min(lesson.find('\n'), lesson.size());
    for (const char letter : lesson.substr(0, end)) kinds.push_back(static_cast<Kind>(letter));
    header = lesson.substr(std::min(end + 1, lesson.size()));
  }

  std::string ToLesson() const {
    std::string lesson;
    for (const Kind kind : kinds) lesson += static_cast<char>(kind);
    return lesson + '\n' + header;
  }

  void Widen(size_t field, Kind kind) {
    if (field >= kMaxLearntFields) throw RunError(fmt::format("a record has more than {} fields", kMaxLearntFields));
    if (field >= kinds.size()) kinds.resize(field + 1, Kind::kNull);
    kinds[field] = Join(kinds[field], kind);
  }

  std::vector<Kind> kinds;
  std::string header;
};

/// Cuts lines into fields, and knows the header of each file.
class LineReader {
 public:
  enum class Line { kRecord, kNothing, kBad };

  explicit LineReader(const CsvOptions& options)
      : dialect_(ReadingDialect(options, FormatId::kCsv, Medium::kFiles)), splitter_(dialect_) {}

  void SetHeader(std::string_view line) {
    if (line.empty() || splitter_.Split(line, kMaxLearntFields + 1)) return;
    for (const FieldSplitter::Piece& field : splitter_.fields()) names_.emplace_back(field.text);
  }
  const std::vector<std::string>& names() const { return names_; }

  Line Read(std::string_view line, const Origin& origin) {
    if (TrimBlanks(line).empty()) return Line::kNothing;
    const bool begins_file = origin.split != last_.split || origin.position <= last_.position;
    last_ = origin;
    if (std::optional<std::string> cause = splitter_.Split(line, kMaxLearntFields + 1)) {
      cause_ = *std::move(cause);
      return Line::kBad;
    }
    if (names_.empty()) return Line::kRecord;
    if (const Line kind = begins_file ? JudgeFirstLine() : Line::kRecord; kind != Line::kRecord) return kind;
    const auto surplus = fields().subspan(std::min(names_.size(), fields().size()));
    if (std::ranges::all_of(surplus, [](const FieldSplitter::Piece& field) { return field.text.empty(); }))
      return Line::kRecord;
    cause_ = fmt::format("the record has {} fields, and the header {}", fields().size(), names_.size());
    return Line::kBad;
  }

  std::span<const FieldSplitter::Piece> fields() const { return splitter_.fields(); }
  bool IsNull(const FieldSplitter::Piece& field) const {
    return field.text.empty() || field.text == dialect_.null_text;
  }
  const std::string& cause() const { return cause_; }

 private:
  /// A run that resumes begins in the middle of a file, so its first line need not be a header.
  Line JudgeFirstLine() {
    const auto is_named = [](const FieldSplitter::Piece& field, const std::string& name) {
      return EqualsIgnoringCase(field.text, name);
    };
    if (std::ranges::equal(fields(), names_, is_named)) return Line::kNothing;
    const auto named = std::ranges::count_if(fields(), [&](const FieldSplitter::Piece& field) {
      return !field.text.empty() &&
             std::ranges::any_of(names_, [&](const std::string& name) { return is_named(field, name); });
    });
    if (named < 2 || named < std::min(std::ssize(names_), std::ssize(fields()))) return Line::kRecord;
    cause_ = "this header differs from the first; read its file by itself";
    return Line::kBad;
  }

  TextDialect dialect_;
  FieldSplitter splitter_;
  std::vector<std::string> names_;
  Origin last_;
  std::string cause_;
};

class CsvLearner final : public Learner {
 public:
  CsvLearner(const CsvOptions& options, const Table& input, std::string_view lesson)
      : options_(options), source_(input, options.source), layout_(lesson), reader_(options) {
    std::ranges::replace(layout_.kinds, Kind::kNull, Kind::kString);  // A plan has made a string of it.
    known_ = layout_.kinds;
    reader_.SetHeader(layout_.header);
  }

  void Study(const Batch& rows) override {
    const ColumnPtr column = source_.Read(rows);
    const auto texts = column->View<std::string_view>();
    for (size_t row = 0; row < rows.size(); ++row) {
      if (reader_.Read(texts[row], rows.origin(row)) != LineReader::Line::kRecord) continue;
      const bool is_header = options_.header && layout_.header.empty();
      const size_t most = reader_.names().empty() ? SIZE_MAX : reader_.names().size();
      for (size_t index = 0; index < std::min(most, reader_.fields().size()); ++index) {
        const FieldSplitter::Piece& field = reader_.fields()[index];
        const bool tells = options_.infers_types && !is_header && !reader_.IsNull(field);
        layout_.Widen(index, tells ? KindOf(field.text) : Kind::kNull);
      }
      if (is_header) reader_.SetHeader(layout_.header = texts[row]);
    }
  }

  void Merge(std::string_view lesson) override {
    const Layout other(lesson);
    if (layout_.header.empty()) layout_.header = other.header;
    for (size_t field = 0; field < other.kinds.size(); ++field) layout_.Widen(field, other.kinds[field]);
  }
  bool outgrown() const override { return layout_.kinds != known_; }
  std::string lesson() const override { return layout_.ToLesson(); }

 private:
  const CsvOptions& options_;
  TextField source_;
  std::vector<Kind> known_;
  Layout layout_;
  LineReader reader_;
};

/// As Spark names them: by the header, with its place after a name that comes twice, and else by the place alone.
std::vector<Field> FieldsOf(const Layout& layout, LineReader& reader) {
  reader.SetHeader(layout.header);
  const std::vector<std::string>& names = reader.names();
  std::vector<Field> fields;
  for (size_t index = 0; index < layout.kinds.size(); ++index) {
    std::string name = index < names.size() && !names[index].empty() ? names[index] : fmt::format("_c{}", index);
    const auto is_same = [&](const std::string& other) { return EqualsIgnoringCase(other, name); };
    if (std::ranges::count_if(names, is_same) > 1) name += std::to_string(index);
    fields.push_back({std::move(name), TypeOf(layout.kinds[index])});
  }
  return fields;
}

class BoundCsv final : public BoundTransform {
 public:
  BoundCsv(const CsvOptions& options, const Table& input, const Layout& layout, bool may_grow)
      : source_(input, options.source),
        reader_(options),
        placement_(input, FieldsOf(layout, reader_),
                   {.replaces_row = true,
                    .may_grow = may_grow,
                    .replaces_only_source = options.keeps_others,
                    .source = options.source.value}),
        fields_(placement_.row_type()) {}

  TablePtr output() const override { return placement_.output(); }
  FieldUse InputUse(const FieldUse& /*output_use*/) const override { return FieldUse::Whole(); }

  Batch Apply(const Batch& input, RowErrors& errors) override {
    const ColumnPtr column = source_.Read(input);
    const auto texts = column->View<std::string_view>();
    std::vector<RowIndex> kept;
    for (RowIndex row = 0; row < input.size(); ++row) {
      const LineReader::Line line = reader_.Read(texts[row], input.origin(row));
      if (line == LineReader::Line::kNothing) continue;
      if (std::optional<std::string> cause = line == LineReader::Line::kBad ? reader_.cause() : AppendRecord()) {
        errors.Add(row, *std::move(cause));
        fields_.Truncate(kept.size());
      } else {
        kept.push_back(row);
      }
    }
    return placement_.Put(kept.size() == input.size() ? input : input.Select(kept), fields_.Finish());
  }

 private:
  std::optional<std::string> AppendRecord() {
    const std::span<const FieldSplitter::Piece> pieces = reader_.fields();
    for (size_t index = 0; index < fields_.type().children().size(); ++index) {
      ColumnBuilder& field = fields_.child(index);
      if (index >= pieces.size() || reader_.IsNull(pieces[index])) {
        field.AppendNull();
      } else if (!AppendParsed(field, pieces[index].text)) {
        return WhyNotParsed(field.type(), pieces[index].text);
      }
    }
    fields_.EndRow();
    return std::nullopt;
  }

  TextField source_;
  LineReader reader_;
  Placement placement_;
  ColumnBuilder fields_;
};

class CsvTransform final : public Transform {
 public:
  CsvTransform(CsvOptions options, const PluginContext& context)
      : options_(std::move(options)), lesson_(context.lesson), may_grow_(MayMeetMoreFields(context)) {
    LineReader reader(options_);  // Its faults do not wait for a schema.
    reader.SetHeader(Layout(lesson_).header);
    if (reader.names().size() == 1 && reader.names().front().find_first_of(",;|\t") != std::string::npos) {
      context.warnings.Add(context.step.where, fmt::format("the header is the one name {}; is the delimiter another?",
                                                           Excerpt(reader.names().front())));
    }
    const StepSpec* first = &context.step;
    while (!first->inputs.empty()) first = &context.job.steps[first->inputs.front()];
    if (options_.header && first->parallelism.value_or(context.job.env.parallelism) > 1) {
      throw JobError(context.step.where, "the header is the first line to arrive, so its source needs parallelism = 1");
    }
  }

  std::unique_ptr<BoundTransform> Bind(const TablePtr& input) const override {
    return std::make_unique<BoundCsv>(options_, *input, Layout(lesson_), may_grow_);
  }
  std::unique_ptr<Learner> CreateLearner(const TablePtr& input) const override {
    return std::make_unique<CsvLearner>(options_, *input, lesson_);
  }

 private:
  CsvOptions options_;
  std::string lesson_;
  bool may_grow_;
};

}  // namespace

Plugin<Transform> CsvPlugin() {
  using O = CsvOptions;
  OptionSpec<O> spec("Csv",
                     "Replaces each row with the fields of a line of CSV, in columns that it finds in the data.");
  spec.Add("source_field", &O::source, "The column with the line, or a member of one by its dotted path.");
  spec.Add("header", &O::header,
           "The first line names the columns, and gives no row, nor does that of a later file. Otherwise they are "
           "`_c0`, `_c1` and "
           "so on.");
  spec.Add("keep_other_columns", &O::keeps_others, "Drops only `source_field`. The other columns come last.");
  spec.Add("infer_types", &O::infers_types, "Makes int, bigint, double and boolean columns where all values allow it.");
  spec.Add("delimiter", &DelimitedOptions::field_delimiter, "What separates the fields; by default a comma.");
  spec.Add("quote_char", &DelimitedOptions::quote_char, "The character that encloses a field.");
  spec.Add("escape_char", &DelimitedOptions::escape_char,
           "The character that takes the special meaning from the next.");
  spec.Add("null_format", &DelimitedOptions::null_format, "A text that is null, as an empty field is.");
  return MakePlugin<Transform, CsvTransform>(spec);
}

}  // namespace etl

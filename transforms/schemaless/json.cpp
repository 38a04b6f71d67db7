#include <fmt/core.h>

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "engine/data/column_builder.h"
#include "engine/data/text.h"
#include "engine/formats/json_census.h"
#include "engine/formats/json_decoder.h"
#include "engine/formats/json_encoder.h"
#include "engine/log.h"
#include "engine/run_error.h"
#include "transforms/columns.h"
#include "transforms/plugins.h"
#include "transforms/schemaless/parsing.h"

namespace etl {
namespace {

enum class BadJson { kFail, kKeep };

struct JsonOptions {
  Located<std::string> source{"content"};
  std::optional<std::string> target;
  bool replaces_row = false;
  bool keeps_others = false;
  BadJson bad_json = BadJson::kFail;
  std::optional<Located<std::string>> sample;

  /// Whether a text that is not JSON becomes a field, since nothing else of its row is left.
  bool keeps_bad_text() const { return bad_json == BadJson::kKeep && replaces_row && !target && !sample; }
  bool skips_bad_text() const { return bad_json == BadJson::kKeep && replaces_row && !keeps_bad_text(); }
};

std::string AsCorruptRecord(std::string_view text) {
  std::string record = R"({"_corrupt_record":)";
  AppendJsonString(record, text);
  return record + "}";
}

/// The records in one text. Only where they replace the row can there be none, or several.
std::vector<std::string_view>& RecordsOf(std::string_view text, const JsonOptions& options,
                                         std::vector<std::string_view>& records) {
  records.assign(TrimBlanks(text).empty() ? 0 : 1, text);
  if (!options.replaces_row) return records;
  if (std::optional<std::vector<std::string_view>> objects = ObjectsOfArray(text)) records = *std::move(objects);
  return records;
}

class JsonLearner final : public Learner {
 public:
  JsonLearner(const JsonOptions& options, const Table& input, std::string_view lesson)
      : options_(options), source_(input, options.source) {
    if (!lesson.empty()) census_.Add(lesson);
    known_changes_ = census_.changes();
  }

  void Study(const Batch& rows) override {
    const ColumnPtr column = source_.Read(rows);
    const auto texts = column->View<std::string_view>();
    for (size_t row = 0; row < rows.size(); ++row) {
      for (const std::string_view record : RecordsOf(texts[row], options_, records_)) {
        if (census_.Add(record) && options_.keeps_bad_text()) census_.Add(AsCorruptRecord(""));
      }
    }
  }

  void Merge(std::string_view lesson) override { census_.Add(lesson); }
  bool outgrown() const override { return census_.changes() != known_changes_; }
  std::string lesson() const override { return census_.Sample(); }

 private:
  const JsonOptions& options_;
  TextField source_;
  JsonCensus census_;
  size_t known_changes_ = 0;
  std::vector<std::string_view> records_;
};

class BoundJson final : public BoundTransform {
 public:
  BoundJson(JsonOptions options, const Table& input, const std::vector<Field>& fields, bool may_grow)
      : options_(std::move(options)),
        source_(input, options_.source),
        placement_(input, fields,
                   {options_.target, options_.replaces_row, may_grow, options_.keeps_others, options_.source.value}),
        decoder_(std::make_shared<const Table>(Table{.columns = fields}), FieldUse::Whole()) {}

  TablePtr output() const override { return placement_.output(); }
  /// Rows may wait for a later plan, which can read more.
  FieldUse InputUse(const FieldUse& /*output_use*/) const override { return FieldUse::Whole(); }
  size_t rows_added() const override { return rows_added_; }

  Batch Apply(const Batch& input, RowErrors& errors) override {
    const ColumnPtr column = source_.Read(input);
    const auto texts = column->View<std::string_view>();
    made_.clear();
    rows_added_ = 0;
    for (RowIndex row = 0; row < input.size(); ++row) Decode(texts[row], input, row, errors);
    const Batch decoded = decoder_.Finish();
    const ColumnPtr fields = RowsOf(decoded);
    if (rows_added_ == 0 && errors.empty() && made_.size() == input.size()) return placement_.Put(input, fields);
    return Rearranged(input, *fields, errors);
  }

 private:
  /// One row of the decoder.
  struct Made {
    RowIndex row;
    std::optional<RowIndex> part;
    bool is_null = false;
  };

  void Decode(std::string_view text, const Batch& input, RowIndex row, RowErrors& errors) {
    RecordsOf(text, options_, records_);
    if (records_.empty() && !options_.replaces_row) return AddNull(row);
    for (RowIndex part = 0; part < records_.size(); ++part) {
      std::optional<std::string> cause = decoder_.Add(records_[part], {});
      if (cause && options_.bad_json == BadJson::kKeep && !options_.skips_bad_text() &&
          !std::exchange(has_warned_, true)) {
        LogWarning("{}: the job goes on past this and any other such text: {}", input.origin(row).Describe(), *cause);
      }
      if (cause && options_.keeps_bad_text()) cause = decoder_.Add(AsCorruptRecord(text), {});
      if (!cause) {
        made_.push_back({row, records_.size() > 1 ? std::optional(part) : std::nullopt});
      } else if (options_.bad_json == BadJson::kKeep && !options_.replaces_row) {
        AddNull(row);
      } else {
        return errors.Add(row, fmt::format("column {}: {}", Excerpt(source_.name()), *cause),
                          options_.bad_json == BadJson::kKeep);
      }
    }
    if (!records_.empty()) rows_added_ += records_.size() - 1;
  }

  void AddNull(RowIndex row) {
    if (const std::optional<std::string> cause = decoder_.Add("{}", {})) throw RunError(*cause);
    made_.push_back({.row = row, .is_null = true});
  }

  ColumnPtr RowsOf(const Batch& decoded) const {
    const auto validity = std::make_shared<Buffer>((made_.size() + 63) / 64 * sizeof(uint64_t));
    const std::span words(validity->data<uint64_t>(), validity->size() / sizeof(uint64_t));
    std::ranges::fill(words, 0);
    for (size_t row = 0; row < made_.size(); ++row) words[row / 64] |= uint64_t{!made_[row].is_null} << (row % 64);
    return std::make_shared<const Column>(
        Column::Parts{.type = placement_.row_type(),
                      .size = made_.size(),
                      .validity = std::ranges::any_of(made_, &Made::is_null) ? validity : nullptr,
                      .children = decoded.columns()});
  }

  /// For when the rows that were made are not one for each of the input.
  Batch Rearranged(const Batch& input, const Column& fields, const RowErrors& errors) const {
    std::vector<bool> failed(input.size());
    for (const RowErrors::Error& error : errors.errors()) failed[error.row] = true;
    std::vector<RowIndex> sources;
    std::vector<RowIndex> kept;
    std::vector<RowKind> kinds;
    Origins origins;
    for (RowIndex index = 0; index < made_.size(); ++index) {
      const auto& [row, part, is_null] = made_[index];
      if (failed[row]) continue;
      sources.push_back(row);
      kept.push_back(index);
      if (input.has_kinds()) kinds.push_back(input.kind(row));
      part ? origins.AddPart(input.origin(row), *part) : origins.Add(input.origin(row));
    }
    if (kept.empty()) return {};
    const Batch rows(input.table(), input.Select(sources).columns(), std::move(origins), std::move(kinds));
    return placement_.Put(rows, Gather(fields, kept));
  }

  JsonOptions options_;
  TextField source_;
  Placement placement_;
  JsonDecoder decoder_;
  std::vector<std::string_view> records_;
  std::vector<Made> made_;
  size_t rows_added_ = 0;
  bool has_warned_ = false;
};

class JsonTransform final : public Transform {
 public:
  JsonTransform(JsonOptions options, const PluginContext& context)
      : options_(std::move(options)),
        lesson_(context.lesson),
        may_grow_(!options_.sample && MayMeetMoreFields(context)) {
    JsonCensus census;
    if (options_.sample) {
      const auto& [sample, where] = *options_.sample;
      if (const std::optional<std::string> cause = census.Add(sample)) throw JobError(where, "the sample is " + *cause);
    } else if (!lesson_.empty()) {
      census.Add(lesson_);
    }
    // While its type may yet show, a field is better absent: a query takes that for any type, and no table fixes one.
    fields_ = census.Fields(may_grow_ ? JsonCensus::Untyped::kLeftOut : JsonCensus::Untyped::kString);
  }

  std::unique_ptr<BoundTransform> Bind(const TablePtr& input) const override {
    return std::make_unique<BoundJson>(options_, *input, fields_, may_grow_);
  }
  std::unique_ptr<Learner> CreateLearner(const TablePtr& input) const override {
    return options_.sample ? nullptr : std::make_unique<JsonLearner>(options_, *input, lesson_);
  }
  bool skips_bad_rows() const override { return options_.skips_bad_text(); }

 private:
  JsonOptions options_;
  std::string lesson_;
  bool may_grow_;
  std::vector<Field> fields_;
};

}  // namespace

Plugin<Transform> JsonPlugin() {
  using O = JsonOptions;
  OptionSpec<O> spec("Json",
                     "Makes columns of the fields of a JSON text, with names and types that it finds in the data.");
  spec.Add("source_field", &O::source, "The column with the text, or a member of one by its dotted path.");
  spec.Add("target_field", &O::target, "Makes one nested column of that name, in place of one for each field.");
  spec.Add("replace_row", &O::replaces_row,
           "Drops the input's columns. A blank text then gives no row, and an array of objects one for each.");
  spec.Add("keep_other_columns", &O::keeps_others,
           "With `replace_row`: drops only `source_field`. The other columns come last.");
  spec.Add("bad_json", &O::bad_json,
           "With `keep`, a text that is no JSON object gives nulls, or with `replace_row` the field `_corrupt_record`, "
           "or with a `sample` too is skipped. With `fail` it is a bad row.")
      .Choices({{"fail", BadJson::kFail}, {"keep", BadJson::kKeep}});
  spec.Add("sample", &O::sample, "A JSON object that fixes the fields and their types, so that nothing is learnt.")
      .Example(R"("""{"id": 0, "price": 0.5}""")");
  return MakePlugin<Transform, JsonTransform>(spec);
}

}  // namespace etl

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "engine/data/column_builder.h"
#include "engine/data/text.h"
#include "transforms/columns.h"
#include "transforms/plugins.h"
#include "transforms/schemaless/name_learner.h"
#include "transforms/schemaless/parsing.h"

namespace etl {
namespace {

struct KeyValueOptions {
  Located<std::string> source{"content"};
  std::optional<std::string> target;
  Located<std::string> field_split{"&"};
  Located<std::string> value_split{"="};
  std::string prefix;
  std::vector<std::string> included;
  std::vector<std::string> excluded;
  Properties defaults;
};

/// Finds the pairs in a text.
class PairReader {
 public:
  struct Pair {
    std::string key;
    std::string_view value;  // In the text, or in the options.
  };

  explicit PairReader(const KeyValueOptions& options)
      : options_(options),
        field_split_(RequireRegex(options.field_split, "field_split")),
        value_split_(RequireRegex(options.value_split, "value_split")) {}

  /// Each key comes once, with its last value. Valid until the next call.
  std::span<const Pair> Read(std::string_view text) {
    pairs_.clear();
    places_.clear();
    failure_ = {};
    size_t begin = 0;
    for (field_split_.Start(text); field_split_.Next(); begin = field_split_.match_end()) {
      AddPiece(text.substr(begin, field_split_.match_begin() - begin));
    }
    AddPiece(text.substr(begin));
    if (failure_.empty()) failure_ = field_split_.failure();
    for (const Property& fallback : options_.defaults) {
      if (!places_.contains(fallback.key)) pairs_.push_back({fallback.key, fallback.value});
    }
    return pairs_;
  }

  /// Why the last search was given up, or nothing.
  std::string_view failure() const { return failure_; }

 private:
  void AddPiece(std::string_view piece) {
    const bool has_value = value_split_.Find(piece);
    if (failure_.empty()) failure_ = value_split_.failure();
    const std::string_view key = TrimBlanks(has_value ? piece.substr(0, value_split_.match_begin()) : piece);
    if (key.empty() && !has_value) return;
    if (std::ranges::count(options_.excluded, key) > 0) return;
    if (!options_.included.empty() && std::ranges::count(options_.included, key) == 0) return;
    std::string name = options_.prefix + std::string(key);
    const auto [place, is_new] = places_.try_emplace(name, pairs_.size());
    if (is_new) pairs_.push_back({std::move(name)});
    pairs_[place->second].value = has_value ? TrimBlanks(piece.substr(value_split_.match_end())) : "";
  }

  const KeyValueOptions& options_;
  Regex field_split_;
  Regex value_split_;
  std::vector<Pair> pairs_;
  std::map<std::string, size_t> places_;
  std::string_view failure_;
};

class KeyLearner final : public NameLearner {
 public:
  KeyLearner(const KeyValueOptions& options, const Table& input, std::string_view lesson)
      : NameLearner(lesson), source_(input, options.source), reader_(options) {}

  void Study(const Batch& rows) override {
    const ColumnPtr column = source_.Read(rows);
    const auto texts = column->View<std::string_view>();
    for (size_t row = 0; row < rows.size(); ++row) {
      if (texts.IsNull(row)) continue;
      for (const PairReader::Pair& pair : reader_.Read(texts[row])) Add(pair.key);
    }
  }

 private:
  TextField source_;
  PairReader reader_;
};

std::vector<Field> FieldsFor(const KeyValueOptions& options, const std::vector<std::string>& keys) {
  if (options.target) return {{*options.target, Type::Map(TypeId::kString, TypeId::kString)}};
  std::vector<Field> fields;
  fields.reserve(keys.size());
  for (const std::string& key : keys) fields.push_back({key, TypeId::kString});
  return fields;
}

class BoundKeyValue final : public BoundTransform {
 public:
  BoundKeyValue(KeyValueOptions options, const Table& input, std::vector<std::string> keys, bool may_grow)
      : options_(std::move(options)),
        keys_(std::move(keys)),
        source_(input, options_.source),
        reader_(options_),
        placement_(input, FieldsFor(options_, keys_), {.may_grow = may_grow}),
        fields_(placement_.row_type()) {}

  TablePtr output() const override { return placement_.output(); }
  /// Rows may wait for a later plan, which can read more.
  FieldUse InputUse(const FieldUse& /*output_use*/) const override { return FieldUse::Whole(); }

  Batch Apply(const Batch& input, RowErrors& errors) override {
    const ColumnPtr column = source_.Read(input);
    const auto texts = column->View<std::string_view>();
    for (size_t row = 0; row < input.size(); ++row) {
      if (texts.IsNull(row)) {
        fields_.AppendNull();
        continue;
      }
      const std::span<const PairReader::Pair> pairs = reader_.Read(texts[row]);
      options_.target ? AppendMap(pairs) : AppendFields(pairs);
      fields_.EndRow();
      if (reader_.failure().empty()) continue;
      errors.Add(row, fmt::format("column {}: cannot split {}: {}", Excerpt(source_.name()), Excerpt(texts[row]),
                                  reader_.failure()));
    }
    return DropFailed(placement_.Put(input, fields_.Finish()), errors);
  }

 private:
  void AppendMap(std::span<const PairReader::Pair> pairs) {
    ColumnBuilder& map = fields_.child(0);
    for (const auto& [key, value] : pairs) {
      map.child(0).Append(std::string_view(key));
      map.child(1).Append(value);
    }
    map.EndList();
  }

  void AppendFields(std::span<const PairReader::Pair> pairs) {
    for (const auto& [key, value] : pairs) {
      const auto found = std::ranges::lower_bound(keys_, key);
      if (found != keys_.end() && *found == key) fields_.child(found - keys_.begin()).Append(value);
    }
    for (size_t field = 0; field < keys_.size(); ++field) {
      if (fields_.child(field).size() == fields_.size()) fields_.child(field).AppendNull();
    }
  }

  KeyValueOptions options_;
  std::vector<std::string> keys_;  // Sorted.
  TextField source_;
  PairReader reader_;
  Placement placement_;
  ColumnBuilder fields_;
};

class KeyValueTransform final : public Transform {
 public:
  KeyValueTransform(KeyValueOptions options, const PluginContext& context)
      : options_(std::move(options)),
        lesson_(context.lesson),
        may_grow_(!options_.target && MayMeetMoreFields(context)) {
    if (!options_.included.empty() && !options_.excluded.empty())
      RequireOneOf(context, "include_fields", "exclude_fields", 2);
    const PairReader checked(options_);  // Its faults do not wait for a schema.
  }

  std::unique_ptr<BoundTransform> Bind(const TablePtr& input) const override {
    return std::make_unique<BoundKeyValue>(options_, *input, NamesOfLesson(lesson_), may_grow_);
  }
  std::unique_ptr<Learner> CreateLearner(const TablePtr& input) const override {
    return options_.target ? nullptr : std::make_unique<KeyLearner>(options_, *input, lesson_);
  }

 private:
  KeyValueOptions options_;
  std::string lesson_;
  bool may_grow_;
};

}  // namespace

Plugin<Transform> KeyValuePlugin() {
  using O = KeyValueOptions;
  OptionSpec<O> spec("KeyValue", "Makes a string column of each key in texts such as `a=1&b=2`.");
  spec.Add("source_field", &O::source, "The column with the text, or a member of one by its dotted path.");
  spec.Add("target_field", &O::target, "Makes one map of that name instead, so that nothing is learnt.");
  spec.Add("field_split", &O::field_split, "A Java regular expression that matches what lies between the pairs.");
  spec.Add("value_split", &O::value_split,
           "Likewise between a key and its value, at its first match. Without one, the value is empty.");
  spec.Add("field_prefix", &O::prefix, "Text to put before each key.");
  spec.Add("include_fields", &O::included, "The only keys to keep.");
  spec.Add("exclude_fields", &O::excluded, "Keys to leave out.");
  spec.Add("default_values", &O::defaults, "Values for the names that a text lacks.").Example("{ lang = en }");
  return MakePlugin<Transform, KeyValueTransform>(spec);
}

}  // namespace etl

#include <fmt/core.h>

#include <memory>
#include <string>
#include <utility>

#include "engine/data/column_builder.h"
#include "engine/data/text.h"
#include "engine/data/value_text.h"
#include "engine/plugin/text_budget.h"
#include "transforms/columns.h"
#include "transforms/plugins.h"
#include "transforms/text/regex.h"

namespace etl {
namespace {

struct ReplaceOptions {
  Located<std::string> field;
  Located<std::string> pattern;
  Located<std::string> replacement;
  bool is_regex = false;
  bool replace_first = false;
};

Regex CompilePattern(const ReplaceOptions& options) {
  try {
    return options.is_regex ? Regex(options.pattern.value) : Regex::Literal(options.pattern.value);
  } catch (const RegexError& error) {
    throw JobError(options.pattern.where, fmt::format("the pattern {} is not a valid regular expression: {}",
                                                      Excerpt(options.pattern.value), error.what()));
  }
}

Replacement CompileReplacement(const ReplaceOptions& options, const Regex& regex) {
  const auto& [text, where] = options.replacement;
  try {
    return options.is_regex ? Replacement(text, regex) : Replacement::Literal(text);
  } catch (const RegexError& error) {
    throw JobError(where, fmt::format("the replacement {} is not valid: {}", Excerpt(text), error.what()));
  }
}

class BoundReplace : public BoundTransform {
 public:
  BoundReplace(const ReplaceOptions& options, const Table& input)
      : column_(RequireColumn(input, options.field)),
        regex_(CompilePattern(options)),
        replacement_(CompileReplacement(options, regex_)),
        first_only_(options.is_regex && options.replace_first) {
    Table output = input;
    PutStringColumn(output, options.field.value);
    output.columns[column_].nullable = input.columns[column_].nullable;
    output_ = std::make_shared<const Table>(std::move(output));
  }

  TablePtr output() const override { return output_; }

  FieldUse InputUse(const FieldUse& output_use) const override {
    return UseOfRewrite(output_use, output_->columns.size(), column_, {&column_, 1});
  }

  Batch Apply(const Batch& input, RowErrors& errors) override {
    std::vector<ColumnPtr> columns = input.columns();
    columns[column_] = ReplaceIn(*ToTextColumn(columns[column_]), errors);
    return DropFailed(input.WithColumns(output_, std::move(columns)), errors);
  }

 private:
  ColumnPtr ReplaceIn(const Column& column, RowErrors& errors) {
    const auto texts = column.View<std::string_view>();
    ColumnBuilder builder(TypeId::kString, column.size());
    TextBudget budget;
    bool borrowed = false;
    for (size_t row = 0; row < column.size(); ++row) {
      if (texts.IsNull(row)) {
        builder.AppendNull();
        continue;
      }
      const Replacement::Result result = replacement_.Apply(regex_, texts[row], first_only_);
      if (!result.failure.empty()) {
        errors.Add(row, fmt::format("column \"{}\": cannot replace in {}: {}", output_->columns[column_].name,
                                    Excerpt(texts[row]), result.failure));
        builder.AppendNull();
      } else if (result.changed) {
        budget.Spend(result.text.size());
        builder.Append(result.text);
      } else {
        builder.AppendBorrowed(result.text);
        borrowed = true;
      }
    }
    if (borrowed) builder.Retain(column);
    return builder.Finish();
  }

  size_t column_;
  Regex regex_;
  Replacement replacement_;
  bool first_only_;
  TablePtr output_;
};

class ReplaceTransform : public Transform {
 public:
  ReplaceTransform(ReplaceOptions options, const PluginContext& /*context*/) : options_(std::move(options)) {
    CompileReplacement(options_, CompilePattern(options_));  // Their faults do not wait for a schema.
  }

  std::unique_ptr<BoundTransform> Bind(const TablePtr& input) const override {
    return std::make_unique<BoundReplace>(options_, *input);
  }

 private:
  ReplaceOptions options_;
};

}  // namespace

Plugin<Transform> ReplacePlugin() {
  using O = ReplaceOptions;
  OptionSpec<O> spec("Replace", "Replaces text, or the matches of a regular expression, in one column.");
  spec.Add("replace_field", &O::field, "The column to change. One of another type becomes its text, as a string.")
      .Required();
  spec.Add("pattern", &O::pattern, "The text to look for, or with `is_regex` a Java regular expression.").Required();
  spec.Add("replacement", &O::replacement,
           "What to put in its place. With `is_regex`, `$1` and `${name}` are groups and `\\$` is a dollar sign.")
      .Required();
  spec.Add("is_regex", &O::is_regex, "Whether `pattern` is a regular expression.");
  spec.Add("replace_first", &O::replace_first,
           "Replace only the first match. As in SeaTunnel, this has no effect without `is_regex`.");
  return MakePlugin<Transform, ReplaceTransform>(std::move(spec));
}

}  // namespace etl

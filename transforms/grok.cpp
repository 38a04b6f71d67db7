#include <fmt/core.h>

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/data/column_builder.h"
#include "engine/data/text.h"
#include "engine/io/file_system.h"
#include "engine/run_error.h"
#include "transforms/columns.h"
#include "transforms/grok_expansion.h"
#include "transforms/grok_patterns.h"
#include "transforms/plugins.h"
#include "transforms/schemaless/parsing.h"

namespace etl {
namespace grok {
namespace {

struct GrokOptions {
  Located<std::string> source;
  Located<std::string> pattern;
  std::optional<Located<std::string>> folder;
  Properties definitions;
  std::optional<std::string> target;
};

void ReadPatternFolder(const Located<std::string>& folder, Definitions& definitions) {
  std::error_code ignored;
  if (!std::filesystem::is_directory(folder.value, ignored)) {
    throw JobError(folder.where, fmt::format("patterns_dir {} is not a folder", Excerpt(folder.value)));
  }
  try {
    for (const std::string& name : LocalFileSystem().List(folder.value)) {
      const std::string path = fmt::format("{}/{}", folder.value, name);
      if (name.starts_with('.') || !std::filesystem::is_regular_file(path, ignored)) continue;
      ReadDefinitions(LocalFileSystem().Read(path).value_or(""), definitions);
    }
  } catch (const RunError& error) {
    throw JobError(folder.where, error.what());
  }
}

Regex Compile(const Located<std::string>& pattern, const Expansion& expansion) {
  try {
    return Regex(expansion.regex);
  } catch (const RegexError& error) {
    throw JobError(pattern.where,
                   fmt::format("the pattern {}, or one that it uses, is not a valid regular expression: {}",
                               Excerpt(pattern.value), error.what()));
  }
}

std::string_view WithoutQuotes(std::string_view text) {
  const bool is_quoted =
      text.size() > 1 && text.front() == text.back() && (text.front() == '"' || text.front() == '\'');
  return is_quoted ? text.substr(1, text.size() - 2) : text;
}

std::vector<Field> FieldsOfCaptures(const Expansion& expansion) {
  std::vector<Field> fields;
  fields.reserve(expansion.captures.size());
  for (const Expansion::Capture& capture : expansion.captures) fields.push_back({capture.name, TypeId::kString});
  return fields;
}

class BoundGrok final : public BoundTransform {
 public:
  BoundGrok(const GrokOptions& options, const Expansion& expansion, const Table& input)
      : source_(input, options.source),
        regex_(Compile(options.pattern, expansion)),
        placement_(input, FieldsOfCaptures(expansion), {.nested_in = options.target}),
        captures_(placement_.row_type()) {
    for (const Expansion::Capture& capture : expansion.captures) {
      std::vector<size_t>& numbers = groups_.emplace_back();
      for (const std::string& group : capture.groups) {
        if (const std::optional<size_t> number = regex_.FindGroup(group)) numbers.push_back(*number);
      }
    }
  }

  TablePtr output() const override { return placement_.output(); }
  FieldUse InputUse(const FieldUse& /*output_use*/) const override { return FieldUse::Whole(); }

  Batch Apply(const Batch& input, RowErrors& errors) override {
    const ColumnPtr texts = source_.Read(input);
    for (size_t row = 0; row < input.size(); ++row) {
      const bool found = !texts->IsNull(row) && Search(texts->Get<std::string_view>(row), row, errors);
      for (size_t i = 0; i < groups_.size(); ++i) AppendCapture(i, found);
      captures_.EndRow();
    }
    for (size_t i = 0; i < groups_.size(); ++i) captures_.child(i).Retain(*texts);
    return DropFailed(placement_.Put(input, captures_.Finish()), errors);
  }

 private:
  bool Search(std::string_view text, size_t row, RowErrors& errors) {
    if (regex_.Find(text)) return true;
    if (!regex_.failure().empty()) {
      errors.Add(row,
                 fmt::format("column \"{}\": cannot search {}: {}", source_.name(), Excerpt(text), regex_.failure()));
    }
    return false;
  }

  /// The first of its groups that took part in the match decides.
  void AppendCapture(size_t capture, bool found) {
    for (size_t i = 0; found && i < groups_[capture].size(); ++i) {
      if (const std::optional<std::string_view> text = regex_.Group(groups_[capture][i])) {
        return captures_.child(capture).AppendBorrowed(WithoutQuotes(*text));
      }
    }
    captures_.child(capture).AppendNull();
  }

  TextField source_;
  Regex regex_;
  std::vector<std::vector<size_t>> groups_;  // By capture.
  Placement placement_;
  ColumnBuilder captures_;
};

BindingTransform MakeGrok(const GrokOptions& options, const PluginContext& /*context*/) {
  Definitions definitions;
  ReadDefinitions(kBuiltinPatterns, definitions);
  if (options.folder) ReadPatternFolder(*options.folder, definitions);
  for (const Property& definition : options.definitions) definitions[definition.key] = definition.value;
  const Expansion expansion = Expand(options.pattern, definitions);
  Compile(options.pattern, expansion);
  if (expansion.captures.empty()) {
    throw JobError(options.pattern.where, "the pattern captures nothing; name what it should, as in %{IP:client}");
  }
  return BindingTransform(
      [options, expansion](const Table& input) { return std::make_unique<BoundGrok>(options, expansion, input); });
}

}  // namespace
}  // namespace grok

Plugin<Transform> GrokPlugin() {
  using O = grok::GrokOptions;
  OptionSpec<O> spec("Grok", "Puts the named captures of a grok pattern in string columns.");
  spec.Add("source_field", &O::source,
           "The column to search, or the dotted path of a nested one. Any scalar is taken as text.")
      .Required()
      .Example("line");
  spec.Add("pattern", &O::pattern, "A Java regular expression, in which `%{NAME:column}` stands for a named pattern.")
      .Required()
      .Example(R"("%{IP:client} %{WORD:method}")");
  spec.Add("patterns_dir", &O::folder, "A folder of files with lines `NAME pattern`, which outrank the built-in ones.");
  spec.Add("patterns", &O::definitions, "Further named patterns, which outrank both.")
      .Example(R"({ SKU = "[A-Z]{3}-[0-9]+" })");
  spec.Add("target_field", &O::target, "If set, the captures are the members of one row column of this name.");
  return TransformPlugin(spec, grok::MakeGrok);
}

}  // namespace etl

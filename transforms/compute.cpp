#include <fmt/core.h>

#include <algorithm>
#include <memory>
#include <numeric>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "config/spelling.h"
#include "transforms/columns.h"
#include "transforms/plugins.h"
#include "transforms/schemaless/name_learner.h"
#include "transforms/schemaless/parsing.h"
#include "transforms/sql/binder/select_binder.h"
#include "transforms/sql/dialect_option.h"
#include "transforms/sql/parser/parser.h"
#include "transforms/sql/parser/printer.h"
#include "transforms/sql/planner/planner.h"
#include "transforms/sql/query_error.h"

namespace etl {
namespace {

struct ComputeOptions {
  Node columns;
  Node tags;
  Properties renames;
  std::vector<std::string> removed;
  std::optional<std::string> needs;
  sql::Dialect dialect = sql::Dialect::kZeta;
};

struct Formula {
  std::string name;
  Located<std::string> expression;
};

std::vector<Formula> FormulasOf(const Node& object, std::string_view option) {
  if (!object.is_null() && !object.is_object()) {
    throw JobError(object.where(), fmt::format(R"({} is an object, as in {{ total = "price * count" }})", option));
  }
  std::vector<Formula> formulas;
  for (const auto& [name, where, value] : object.members()) {
    if (!value.is_scalar()) throw JobError(where, fmt::format("{} needs a SQL expression", Excerpt(name)));
    formulas.push_back({name, {value.text(), value.where()}});
  }
  return formulas;
}

/// One query with a select item for each formula.
class Formulas {
 public:
  Formulas(std::vector<Formula> formulas, sql::Dialect dialect, const FunctionCatalog& functions)
      : formulas_(std::move(formulas)), functions_(functions) {
    if (formulas_.empty()) return;
    std::string text = "select ";
    for (const Formula& formula : formulas_) {
      text += starts_.empty() ? "(" : ", (";
      starts_.push_back(text.size());
      text += fmt::format("{}\n) as {}", formula.expression.value, sql::Enclosed(formula.name, '`'));
    }
    Locating([&] {
      const std::optional<sql::Select> select =
          sql::planner::AsStatelessSelect(sql::ParseStatement(text + " from dual", dialect).query, functions);
      if (!select || select->items.size() != formulas_.size()) {
        throw sql::QueryError(0, "each must be one expression over one row; for more, use Sql");
      }
      select_ = std::make_shared<const sql::Select>(*select);
    });
  }

  /// Null without a formula. Throws JobError.
  std::unique_ptr<BoundTransform> Bind(const Table& input) const {
    std::unique_ptr<BoundTransform> bound;
    if (select_) Locating([&] { bound = sql::MakeSelectOperator(sql::BindSelect(select_, input, {}, functions_)); });
    return bound;
  }

 private:
  void Locating(const std::function<void()>& work) const {
    try {
      work();
    } catch (const sql::QueryError& error) {
      const size_t offset = std::max(error.offset(), starts_.front());
      const auto index = static_cast<size_t>(std::ranges::upper_bound(starts_, offset) - starts_.begin() - 1);
      const Located<std::string>& expression = formulas_[index].expression;
      const auto [where, exact] = PlaceWithin(expression, std::min(offset - starts_[index], expression.value.size()));
      throw JobError(exact ? where : expression.where, error.what());
    }
  }

  std::vector<Formula> formulas_;
  const FunctionCatalog& functions_;
  std::vector<size_t> starts_;  // Of each expression in the query.
  std::shared_ptr<const sql::Select> select_;
};

class BoundCompute final : public BoundTransform {
 public:
  /// `sources` has one for each column of `output`: a column of the input, or counting on from those, of `computed`.
  BoundCompute(std::unique_ptr<BoundTransform> computed, size_t input_columns, Table output,
               std::vector<size_t> sources, bool reads_all)
      : computed_(std::move(computed)),
        input_columns_(input_columns),
        output_(std::make_shared<const Table>(std::move(output))),
        sources_(std::move(sources)),
        reads_all_(reads_all) {}

  TablePtr output() const override { return output_; }

  FieldUse InputUse(const FieldUse& output_use) const override {
    if (reads_all_) return FieldUse::Whole();
    FieldUse use = computed_ ? computed_->InputUse(FieldUse::Whole()) : FieldUse();
    for (size_t column = 0; column < sources_.size(); ++column) {
      if (sources_[column] < input_columns_) use.Add(sources_[column], output_use.member(column));
    }
    return use;
  }

  Batch Apply(const Batch& input, RowErrors& errors) override {
    const Batch computed = computed_ ? computed_->Apply(input, errors) : input;
    if (computed.empty()) return {};
    const Batch rows = DropFailed(input, errors);
    std::vector<ColumnPtr> columns;
    columns.reserve(sources_.size());
    for (const size_t source : sources_) {
      columns.push_back(source < input_columns_ ? rows.columns()[source] : computed.columns()[source - input_columns_]);
    }
    return rows.WithColumns(output_, std::move(columns));
  }

 private:
  std::unique_ptr<BoundTransform> computed_;
  size_t input_columns_;
  TablePtr output_;
  std::vector<size_t> sources_;
  bool reads_all_;
};

/// The columns of a table that is being edited, with where each comes from.
class Edit {
 public:
  explicit Edit(const Table& input) : table(input), sources(input.columns.size()) {
    std::iota(sources.begin(), sources.end(), size_t{0});
  }

  void Set(Field field, size_t source) {
    const size_t index = FindFieldInAnyCase(table.columns, field.name).value_or(sources.size());
    if (index == sources.size()) {
      table.columns.emplace_back();
      sources.emplace_back();
    }
    ForgetKeysWith(table.columns[index].name);
    table.columns[index] = std::move(field);
    sources[index] = source;
  }

  void Rename(const std::string& from, const std::string& to) {
    const std::optional<size_t> index = FindFieldInAnyCase(table.columns, from);
    if (!index) return;
    const std::optional<size_t> other = FindFieldInAnyCase(table.columns, to);
    ForgetKeysWith(std::exchange(table.columns[*index].name, to));
    if (other != index) Remove(other);
  }

  void Remove(std::optional<size_t> index) {
    if (!index) return;
    ForgetKeysWith(table.columns[*index].name);
    table.columns.erase(table.columns.begin() + static_cast<std::ptrdiff_t>(*index));
    sources.erase(sources.begin() + static_cast<std::ptrdiff_t>(*index));
  }

  Table table;
  std::vector<size_t> sources;

 private:
  void ForgetKeysWith(const std::string& column) {
    const auto holds_it = [&](const std::vector<std::string>& key) { return std::ranges::count(key, column) > 0; };
    if (holds_it(table.primary_key)) table.primary_key.clear();
    std::erase_if(table.unique_keys, holds_it);
  }
};

class TagLearner final : public NameLearner {
 public:
  TagLearner(std::unique_ptr<BoundTransform> tags, std::string_view lesson)
      : NameLearner(lesson), tags_(std::move(tags)) {}

  void Study(const Batch& rows) override {
    if (!tags_) return;
    RowErrors passed_over;
    const Batch values = tags_->Apply(rows, passed_over);
    for (size_t tag = 0; tag < values.columns().size(); ++tag) {
      size_t row = 0;
      while (row < values.size() && values.column(tag).IsNull(row)) ++row;
      if (row < values.size()) Add(values.table()->columns[tag].name);
    }
  }

 private:
  std::unique_ptr<BoundTransform> tags_;  // Null while the step changes nothing.
};

class ComputeTransform final : public Transform {
 public:
  ComputeTransform(ComputeOptions options, const PluginContext& context)
      : options_(std::move(options)),
        columns_(FormulasOf(options_.columns, "columns")),
        tags_(FormulasOf(options_.tags, "tags")),
        functions_(context.functions),
        lesson_(context.lesson),
        may_grow_(!tags_.empty() && MayMeetMoreFields(context)) {
    // Their faults do not wait for a schema.
    for (const std::vector<Formula>* formulas : {&columns_, &tags_}) Parse(*formulas);
  }

  std::unique_ptr<BoundTransform> Bind(const TablePtr& input) const override {
    Edit edit(*input);
    std::unique_ptr<BoundTransform> computed;
    if (Applies(*input)) {
      const std::vector<Formula> formulas = FormulasFor(*input);
      computed = Parse(formulas).Bind(*input);
      for (size_t index = 0; index < formulas.size(); ++index) {
        const Field& field = computed->output()->columns[index];
        edit.Set({.name = formulas[index].name, .type = field.type, .time = field.time}, input->columns.size() + index);
      }
      for (const Property& rename : options_.renames) edit.Rename(rename.key, rename.value);
      for (const std::string& name : options_.removed) edit.Remove(FindFieldInAnyCase(edit.table.columns, name));
    }
    edit.table.open |= may_grow_;
    return std::make_unique<BoundCompute>(std::move(computed), input->columns.size(), std::move(edit.table),
                                          std::move(edit.sources), !tags_.empty());
  }

  std::unique_ptr<Learner> CreateLearner(const TablePtr& input) const override {
    if (tags_.empty()) return nullptr;
    return std::make_unique<TagLearner>(Applies(*input) ? Parse(tags_).Bind(*input) : nullptr, lesson_);
  }

 private:
  Formulas Parse(std::vector<Formula> formulas) const { return {std::move(formulas), options_.dialect, functions_}; }

  bool Applies(const Table& input) const { return !options_.needs || HasField(input, *options_.needs); }

  std::vector<Formula> FormulasFor(const Table& input) const {
    std::vector<Formula> formulas = columns_;
    const std::vector<std::string> met = NamesOfLesson(lesson_);
    for (Formula tag : tags_) {
      if (std::ranges::count(met, tag.name) == 0) continue;
      if (FindFieldInAnyCase(input.columns, tag.name)) {
        tag.expression.value = fmt::format("coalesce(({}\n), {})", tag.expression.value, sql::Enclosed(tag.name, '`'));
      }
      formulas.push_back(std::move(tag));
    }
    return formulas;
  }

  ComputeOptions options_;
  std::vector<Formula> columns_;
  std::vector<Formula> tags_;
  const FunctionCatalog& functions_;
  std::string lesson_;
  bool may_grow_;
};

}  // namespace

Plugin<Transform> ComputePlugin() {
  using O = ComputeOptions;
  OptionSpec<O> spec("Compute",
                     "Sets, renames and removes some columns, and passes all others on, whichever they are.");
  spec.Add("columns", &O::columns,
           "A SQL expression over the input for each column to set. It takes the place of a column of its name.")
      .Example(R"({ total = "price * count" })");
  spec.Add("tags", &O::tags,
           "As `columns`, but a null sets nothing, and the column is added only once some row has a value for it.");
  spec.Add("rename", &O::renames, "New names, by the old ones. One that the table lacks is passed over.");
  spec.Add("remove", &O::removed, "Columns to drop, after all else. One that the table lacks is passed over.");
  spec.Add("if_present", &O::needs, "The step changes nothing if its input lacks this column, or dotted path.");
  sql::DeclareDialect(spec, &O::dialect);
  return MakePlugin<Transform, ComputeTransform>(spec);
}

}  // namespace etl

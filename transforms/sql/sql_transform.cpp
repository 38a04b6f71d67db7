#include <fmt/core.h>

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "config/duration.h"
#include "config/suggest.h"
#include "engine/data/text.h"
#include "transforms/columns.h"
#include "transforms/plugins.h"
#include "transforms/sql/binder/select_binder.h"
#include "transforms/sql/dialect_option.h"
#include "transforms/sql/functions/builtin.h"
#include "transforms/sql/functions/stateful_docs.h"
#include "transforms/sql/parser/parser.h"
#include "transforms/sql/planner/expressions.h"
#include "transforms/sql/planner/planner.h"
#include "transforms/sql/query_text.h"

namespace etl::sql {
namespace {

enum class RowScope { kJob, kCheckpoint };

struct SqlOptions {
  Located<std::string> query;
  Dialect dialect = Dialect::kZeta;
  Located<std::vector<std::string>> input_names;
  std::vector<std::string> column_names;
  RowScope scope = RowScope::kJob;
  std::optional<PositiveDuration> state_ttl;
};

OptionSpec<SqlOptions> SqlSpec() {
  using O = SqlOptions;
  OptionSpec<O> spec("Sql", "Computes, filters, groups, joins and ranks rows with a SQL query.");
  spec.Add("query", &O::query, "A `SELECT` over this step's inputs, each of which is a table by its name.")
      .Required()
      .Example("select id, upper(name) as name from people where age >= 18");
  DeclareDialect(spec, &O::dialect);
  spec.Add("input_names", &O::input_names, "The name by which the query knows each input, in place of its table's.");
  spec.Add("column_names", &O::column_names,
           "A name for each column of the result, in place of those that the query gives.");
  spec.Add("scope", &O::scope,
           "In a streaming job, the rows that a query with state sees together: all, or those between two checkpoints.")
      .Choices({{"job", RowScope::kJob}, {"checkpoint", RowScope::kCheckpoint}});
  spec.Add("state_ttl", &O::state_ttl,
           "In a streaming job, the query's state that no watermark frees is forgotten this long after its last write. "
           "It takes the place of `state.ttl` in `env`.")
      .Example("\"1 day\"");
  return spec;
}

/// A block's query, parsed, and the names of its inputs.
struct SqlBlock {
  SqlBlock(const SqlOptions& options, const PluginContext& context)
      : query(options.query), statement(query.Locating([&] { return ParseStatement(query.text(), options.dialect); })) {
    for (const size_t input : context.step.inputs) {
      if (const std::string& name = context.job.steps[input].output; !name.empty()) input_names.push_back(name);
    }
    const auto& [own_names, where] = options.input_names;
    if (own_names.empty()) return;
    RequireDistinct(options.input_names, "input_names");
    if (own_names.size() != context.step.inputs.size())
      throw JobError(where, "input_names needs one name for each input");
    input_names = own_names;
  }

  bool IsInput(const Name& table) const { return planner::FindInput(input_names, table.text).has_value(); }

  void WarnAt(const Name& table, const std::string& message, Warnings& warnings) const {
    const auto [where, placed] = query.At(table.offset, message);
    warnings.Add(where, placed);
  }

  /// SeaTunnel does not check the name, and so many of its jobs have a wrong one.
  void WarnOfOtherTable(Warnings& warnings) const {
    const Name& table = statement.tables.front();
    if (input_names.empty() || EqualsIgnoringCase(table.text, "dual") || IsInput(table)) return;
    WarnAt(table,
           fmt::format(R"(the table "{}" is not this step's input; {} is read instead)", table.text,
                       input_names.size() > 1 ? "the union of its inputs" : '"' + input_names.front() + '"'),
           warnings);
  }

  void WarnOfShadowedFunctions(const PluginContext& context) const {
    for (const std::string& name : statement.calls) {
      const UserFunction* shadowed = context.functions.Find(name);
      if (shadowed == nullptr || !OutranksUserFunction(name)) continue;
      context.warnings.Add(query.where(),
                           fmt::format("{} is built in, so the UDF of that name in {} is not called; rename it",
                                       AsciiUpper(name), shadowed->library()));
    }
  }

  QueryText query;
  Statement statement;
  std::vector<std::string> input_names;
};

bool KeepsState(const StepSpec& step, const FunctionCatalog& functions) {
  if (!EqualsIgnoringCase(step.plugin, "Sql")) return false;
  // That block reports its own mistakes.
  try {
    Warnings unheard;
    const SqlOptions options = SqlSpec().Parse(step.options, unheard);
    return !planner::AsStatelessSelect(ParseStatement(options.query.value, options.dialect).query, functions);
  } catch (const JobError&) {
    return false;
  } catch (const QueryError&) {
    return false;
  }
}

/// Whether the block's rows reach a query with state.
bool FeedsState(const PluginContext& context) {
  const std::vector<StepSpec>& steps = context.job.steps;
  std::vector<bool> reached;
  for (const StepSpec& step : steps) {
    const bool follows = std::ranges::any_of(step.inputs, [&](size_t input) { return reached[input]; });
    if (follows && KeepsState(step, context.functions)) return true;
    // The context may hold a copy of the block.
    reached.push_back(follows || (step.output == context.step.output && step.inputs == context.step.inputs));
  }
  return false;
}

/// A query that reads one table row by row.
class SqlTransform : public Transform {
 public:
  SqlTransform(const SqlOptions& options, const PluginContext& context)
      : block_(options, context), functions_(context.functions) {
    std::optional<Select> select = planner::AsStatelessSelect(block_.statement.query, functions_);
    if (!select) throw JobError(block_.query.where(), "this query keeps state, so it runs only as a step of a job");
    select_ = std::make_shared<const Select>(*std::move(select));
    if (context.changes && FeedsState(context)) block_.query.Locating([&] { RequireRepeatable(); });
    block_.WarnOfOtherTable(context.warnings);
    block_.WarnOfShadowedFunctions(context);
    if (block_.input_names.size() > 1 && block_.IsInput(select_->table)) {
      block_.WarnAt(select_->table,
                    fmt::format(R"(as in SeaTunnel, this query reads all of the step's inputs, and not only "{}"; )"
                                "write FROM dual to say so, or give the step only that input",
                                select_->table.text),
                    context.warnings);
    }
  }

  std::unique_ptr<BoundTransform> Bind(const TablePtr& input) const override {
    return block_.query.Locating(
        [&] { return MakeSelectOperator(BindSelect(select_, *input, block_.input_names, functions_)); });
  }

 private:
  void RequireRepeatable() const {
    for (const SelectItem& item : select_->items) planner::RequireRepeatable(item.expr, functions_);
    for (const LateralView& view : select_->views) planner::RequireRepeatable(view.argument, functions_);
    if (select_->where) planner::RequireRepeatable(*select_->where, functions_);
  }

  SqlBlock block_;
  const FunctionCatalog& functions_;
  std::shared_ptr<const Select> select_;
};

/// A query that is planned into several steps.
class SqlComposite : public Composite {
 public:
  SqlComposite(SqlBlock block, const SqlOptions& options, const PluginContext& context)
      : block_(std::move(block)), functions_(context.functions), scope_(options.scope) {
    const EnvOptions& env = context.job.env;
    if (env.mode == JobMode::kStreaming) {
      settings_.execution = {.streaming = true,
                             .ttl_ms = options.state_ttl ? MillisOf(options.state_ttl) : env.state_ttl_ms};
    }
    // Each of many tables keeps its id, by which a sink tells them apart.
    const bool only_renames =
        !options.column_names.empty() && planner::AsStatelessSelect(block_.statement.query, functions_);
    if (context.all_inputs.size() <= context.step.inputs.size() && !only_renames)
      settings_.table_id = context.step.output;
    settings_.column_names = options.column_names;
    settings_.feeds_state = FeedsState(context);
    CheckTables(context.warnings);
    block_.WarnOfShadowedFunctions(context);
  }

  Expansion Expand(std::span<const NamedInput> given, OutputMode mode) const override {
    std::vector<NamedInput> inputs(given.begin(), given.end());
    for (size_t index = 0; index < block_.input_names.size(); ++index) inputs[index].name = block_.input_names[index];
    planner::PlanSettings settings = settings_;
    settings.mode = mode;
    if (settings.execution.streaming &&
        (scope_ == RowScope::kCheckpoint || std::ranges::all_of(inputs, &NamedInput::is_reference))) {
      settings.execution = {};
      settings.in_micro_batches = true;
    }
    return block_.query.Locating(
        [&] { return planner::PlanQuery(block_.statement.query, inputs, settings, functions_); });
  }

 private:
  /// Where a query tells tables apart, a name that is wrong must not pass for the input.
  void CheckTables(Warnings& warnings) const {
    const std::vector<Name>& tables = block_.statement.tables;
    const auto is_named = [&](std::string_view name) {
      return [name](const Name& table) { return EqualsIgnoringCase(table.text, name); };
    };
    const bool names_one = std::ranges::all_of(tables, is_named(tables.front().text));
    for (const Name& table : tables) {
      if (block_.IsInput(table)) continue;
      if (names_one) return block_.WarnOfOtherTable(warnings);
      if (EqualsIgnoringCase(table.text, "dual")) continue;
      const std::string hint = DidYouMean(table.text, block_.input_names);
      throw JobError(
          {block_.query.At(table.offset, fmt::format(R"(the table "{}" is not among this step's inputs{})", table.text,
                                                     hint.empty() ? "; list each table in source_table_name" : hint))});
    }
    if (std::ranges::any_of(tables, is_named("dual"))) return;
    for (const std::string& input : block_.input_names) {
      if (std::ranges::any_of(tables, is_named(input))) continue;
      warnings.Add(block_.query.where(), fmt::format(R"(the query does not read the input "{}")", input));
    }
  }

  SqlBlock block_;
  const FunctionCatalog& functions_;
  RowScope scope_;
  planner::PlanSettings settings_;
};

/// SeaTunnel unites the inputs whatever FROM names, and refuses those that differ. Only there can a query without state
/// be given another meaning.
bool PicksOneInput(const SqlBlock& block, const PluginContext& context) {
  const std::span<const TablePtr> tables = context.all_inputs;
  return tables.size() == context.step.inputs.size() && block.IsInput(block.statement.tables.front()) &&
         std::ranges::any_of(tables,
                             [&](const TablePtr& table) { return !planner::HaveSameColumns(*table, *tables[0]); });
}

std::unique_ptr<Composite> Compose(const OptionSpec<SqlOptions>& spec, const PluginContext& context) {
  const SqlOptions options = spec.Parse(context.step.options, context.warnings);
  SqlBlock block(options, context);
  const bool is_simple =
      options.column_names.empty() && planner::AsStatelessSelect(block.statement.query, context.functions);
  if (is_simple && !PicksOneInput(block, context)) return nullptr;
  return std::make_unique<SqlComposite>(std::move(block), options, context);
}

std::string TableOf(std::span<const BuiltinFunction> functions) {
  std::string table = "| Function | Result | Example |\n| --- | --- | --- |\n";
  for (const BuiltinFunction& function : functions) {
    const FunctionDoc& doc = function.doc;
    table += fmt::format("| `{}`{} | {} | `{}` gives `{}` |\n", doc.syntax,
                         doc.alias.empty() ? "" : fmt::format(", also `{}`", doc.alias), doc.summary, doc.example,
                         doc.example_result);
  }
  return table;
}

}  // namespace
}  // namespace etl::sql

namespace etl {

Plugin<Transform> SqlPlugin() {
  const OptionSpec<sql::SqlOptions> spec = sql::SqlSpec();
  Plugin<Transform> plugin = MakePlugin<Transform, sql::SqlTransform>(spec);
  plugin.compose = [spec](const PluginContext& context) { return sql::Compose(spec, context); };
  return plugin;
}

std::string RenderFunctionReference() {
  std::string table = sql::TableOf(sql::BuiltinFunctions());
  table +=
      "\n## Aggregates, ranks and windows\n\nSee [SQL with state](../sql-stateful.md).\n\n"
      "| Function | Result | Example |\n| --- | --- | --- |\n";
  for (const sql::StatefulFunctionDoc& doc : sql::StatefulFunctions()) {
    table += fmt::format("| `{}` | {} | `{}` |\n", doc.syntax, doc.summary, doc.example);
  }
  return table + "\n## Flink's functions\n\nIn [Flink's dialect](../flink-sql.md) these outrank those above.\n\n" +
         sql::TableOf(sql::FlinkFunctions()) +
         "\n## Spark's functions\n\nIn [Spark's dialect](../spark-sql.md) these outrank those of the first table.\n\n" +
         sql::TableOf(sql::SparkFunctions());
}

}  // namespace etl

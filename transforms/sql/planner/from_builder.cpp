#include <absl/cleanup/cleanup.h>
#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "engine/data/event_time.h"
#include "engine/data/text.h"
#include "transforms/sql/binder/fields.h"
#include "transforms/sql/parser/interval.h"
#include "transforms/sql/parser/printer.h"
#include "transforms/sql/planner/builder.h"
#include "transforms/sql/planner/planner.h"
#include "transforms/sql/query_error.h"

namespace etl::sql::planner {
namespace {

Names NamesOf(const Rows& rows, const std::string& table, std::span<const Name> renamed) {
  const std::vector<OutputColumn>& outputs = rows.outputs;
  if (!renamed.empty() && renamed.size() != outputs.size()) {
    throw QueryError(renamed[0].offset,
                     fmt::format("the query has {} columns, but {} are named here", outputs.size(), renamed.size()));
  }
  Names names;
  for (size_t i = 0; i < outputs.size(); ++i) {
    names.push_back({table, renamed.empty() ? outputs[i].name : renamed[i].text, outputs[i].column});
  }
  if (rows.open) names.push_back(RestOf(table));
  return names;
}

JoinKind KindOf(JoinType type) {
  if (type == JoinType::kLeft) return JoinKind::kLeft;
  if (type == JoinType::kRight) return JoinKind::kRight;
  return type == JoinType::kFull ? JoinKind::kFull : JoinKind::kInner;
}

Expr SharedColumn(const Names& names, const Name& name, const Columns& columns) {
  std::span<const Name> path(&name, 1);
  const VisibleColumn* column = FindVisible(names, path, columns);
  if (column == nullptr) {
    if (std::optional<Expr> missing = AsMissingColumn(names, path)) return *std::move(missing);
    throw QueryError(
        name.offset,
        fmt::format(R"(USING needs the column "{}" on both sides; write the condition with ON)", name.text));
  }
  return ColumnRef(column->column, name.offset, name.text);
}

int64_t DurationOf(const Expr& argument, bool positive) {
  const Expr& bare = Unparenthesized(argument);
  if (!positive && bare.kind == ExprKind::kSign)
    return (bare.text == "-" ? -1 : 1) * DurationOf(bare.operands[0], false);
  if (bare.kind != ExprKind::kInterval)
    throw QueryError(argument.offset, "expected a duration such as INTERVAL '5' MINUTE");
  const std::optional<int64_t> millis = IntervalOf(bare).millis;
  if (!millis)
    throw QueryError(argument.offset,
                     "months and years differ in length; give a window in days, or group by DATE_TRUNC");
  if (positive && *millis <= 0) throw QueryError(argument.offset, "this duration must be more than zero");
  return *millis;
}

WindowSpec WindowSpecOf(const Name& function, std::span<const Expr> durations) {
  using enum WindowSpec::Kind;
  const std::string name = AsciiUpper(function.text);
  WindowSpec spec{.kind = name == "HOP" ? kHop
                                        : (name == "CUMULATE" ? kCumulate : (name == "SESSION" ? kSession : kTumble))};
  const bool has_step = spec.kind == kHop || spec.kind == kCumulate;
  const size_t needed = has_step ? 2 : 1;
  if (durations.size() != needed && (spec.kind == kSession || durations.size() != needed + 1)) {
    throw QueryError(function.offset, fmt::format("after the time, {} takes {}", name,
                                                  spec.kind == kSession ? "the gap"
                                                  : has_step            ? "the step, the size and perhaps an offset"
                                                                        : "the size and perhaps an offset"));
  }
  if (has_step) spec.step_ms = DurationOf(durations[0], true);
  spec.size_ms = DurationOf(durations[needed - 1], true);
  if (durations.size() > needed) spec.offset_ms = DurationOf(durations[needed], false);
  if (has_step && spec.size_ms % spec.step_ms != 0) {
    throw QueryError(durations[1].offset,
                     fmt::format("the size of {} must be a multiple of its step, which comes first", name));
  }
  if (has_step && spec.size_ms / spec.step_ms > kMostWindowsOfRow) {
    throw QueryError(durations[0].offset,
                     fmt::format("a row would be in {} windows, and the limit is {}; take a longer step",
                                 spec.size_ms / spec.step_ms, kMostWindowsOfRow));
  }
  return spec;
}

}  // namespace

Builder::Block Builder::BuildFrom(const TableRef& table, bool may_look_up) {
  const Descent descent(*this, table.offset);
  if (table.as_of && !may_look_up) {
    throw QueryError(table.offset, "FOR SYSTEM_TIME AS OF belongs to the table after JOIN or LEFT JOIN");
  }
  Block block;
  switch (table.kind) {
    case TableRef::Kind::kNamed:
      block = BuildNamed(table);
      break;
    case TableRef::Kind::kSubquery: {
      Rows rows = BuildQuery(*table.query, nullptr, false);
      block = {std::move(rows.relation), NamesOf(rows, "", table.columns)};
      break;
    }
    case TableRef::Kind::kWindow:
      block = BuildWindow(table);
      break;
    case TableRef::Kind::kJoin:
      block = BuildJoin(table);
      break;
    case TableRef::Kind::kLateral:
      block = BuildLateral(table);
      break;
  }
  if (table.alias) {
    std::erase_if(block.names, [](const VisibleColumn& column) { return column.needs_table; });
    for (VisibleColumn& column : block.names) column.table = table.alias->text;
  }
  return block;
}

/// A query of WITH is built anew for each use, so that each is filtered and pruned for its own.
Builder::Block Builder::BuildNamed(const TableRef& table) {
  CountStep(table.offset);
  const Definition* definition = definitions_;
  while (definition != nullptr && !EqualsIgnoringCase(definition->query->name.text, table.name.text)) {
    definition = definition->earlier;
  }
  if (definition == nullptr) return BuildScan(table.name, table.alias.value_or(table.name).text);
  const Definition* const here = std::exchange(definitions_, definition->earlier);
  const absl::Cleanup restore = [&] { definitions_ = here; };
  Rows rows = BuildQuery(*definition->query->query, nullptr, false);
  return {std::move(rows.relation), NamesOf(rows, table.name.text, definition->query->columns)};
}

Builder::Block Builder::BuildScan(const Name& name, const std::string& alias) {
  std::vector<std::string> input_names;
  for (const NamedInput& input : inputs_) input_names.push_back(input.name);
  const std::optional<size_t> named = FindInput(input_names, name.text);
  ScanStep scan;
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (!named || i == *named) scan.inputs.push_back(i);
  }
  const NamedInput& first = inputs_[scan.inputs[0]];
  for (const size_t input : scan.inputs) {
    if (HaveSameColumns(*inputs_[input].table, *first.table)) continue;
    throw QueryError(name.offset,
                     fmt::format(R"("{}" is none of this step's inputs, and so means all of them, but "{}" and "{}" )"
                                 "differ in their columns; name one of them",
                                 name.text, first.name, inputs_[input].name));
  }
  Block block{.relation = std::make_unique<Relation>()};
  for (const Field& field : first.table->columns) {
    scan.columns.push_back(columns_.Add(field.name, field.type, alias));
    block.names.push_back({name.text, field.name, scan.columns.back()});
  }
  if (std::ranges::any_of(scan.inputs, [&](size_t input) { return inputs_[input].table->open; })) {
    block.names.push_back(RestOf(name.text));
  }
  block.relation->offset = name.offset;
  block.relation->columns.insert(scan.columns.begin(), scan.columns.end());
  block.relation->step = std::move(scan);
  return block;
}

Builder::Block Builder::BuildJoin(const TableRef& table) {
  JoinStep join{.kind = KindOf(table.join), .looks_up = table.inputs[1].as_of.has_value()};
  Block block = BuildFrom(table.inputs[0]);
  Block right = BuildFrom(table.inputs[1], join.kind == JoinKind::kInner || join.kind == JoinKind::kLeft);
  if (const std::optional<Expr>& as_of = table.inputs[1].as_of) {
    columns_.TypeOf(Resolve(block, *as_of, Clause::kOn));
    if (table.inputs[1].kind != TableRef::Kind::kNamed || !std::holds_alternative<ScanStep>(right.relation->step)) {
      throw QueryError(table.inputs[1].offset, "FOR SYSTEM_TIME AS OF needs an input of this step, and not a query");
    }
  }
  for (const Name& name : table.shared) {
    join.conditions.push_back(
        Combine(ExprKind::kComparison,
                {SharedColumn(block.names, name, columns_), SharedColumn(right.names, name, columns_)}, "="));
  }
  if (table.condition) {
    Block both{.names = block.names};
    both.names.insert(both.names.end(), right.names.begin(), right.names.end());
    for (const Expr* condition : Conjuncts(*table.condition))
      join.conditions.push_back(Resolve(both, *condition, Clause::kOn));
  }
  for (Expr& condition : join.conditions) {
    if (!join.looks_up || condition.kind != ExprKind::kComparison) continue;
    for (Expr& side : condition.operands) {  // A lookup needs its key, even while the rows lack that.
      if (side.kind == ExprKind::kNull) side = ColumnRef(Materialize(block.relation, side, columns_), side.offset);
    }
  }
  AddJoin(block.relation, std::move(right.relation), std::move(join), table.offset, columns_);
  ShareColumns(block, right.names, table);
  return block;
}

/// Adds the right side's names. Each column of USING comes first, and only once.
void Builder::ShareColumns(Block& block, const Names& right, const TableRef& table) {
  Names names;
  for (const Name& name : table.shared) {
    Expr value = SharedColumn(table.join == JoinType::kRight ? right : block.names, name, columns_);
    if (table.join == JoinType::kFull) value = Coalesce(std::move(value), SharedColumn(right, name, columns_));
    std::span<const Name> path(&name, 1);
    const VisibleColumn* left = FindVisible(block.names, path, columns_);  // For its letter case.
    names.push_back(
        {"", left != nullptr ? left->name : name.text, Materialize(block.relation, value, columns_, name.text)});
  }
  for (const Names* side : {&std::as_const(block.names), &right}) {
    for (VisibleColumn column : *side) {
      column.needs_table |=
          std::ranges::any_of(table.shared, [&](const Name& name) { return Means(name, column.name); });
      names.push_back(std::move(column));
    }
  }
  block.names = std::move(names);
}

/// A view's column takes the place of one of its name.
Builder::Block Builder::BuildLateral(const TableRef& table) {
  Block block = BuildFrom(table.inputs[0]);
  const LateralView& written = table.view.value();
  LateralView view = written;
  view.argument = Resolve(block, view.argument, Clause::kArgument);
  view.alias.reset();
  const std::vector<Type> types = columns_.TypesOf(view);
  const std::string alias = written.alias ? written.alias->text : "";
  ColumnSet added;
  for (size_t i = 0; i < types.size(); ++i) {
    const VisibleColumn column{.table = alias,
                               .name = view.columns[i].text,
                               .column = columns_.Add(view.columns[i].text, types[i], alias),
                               .hidden = view.hidden};
    added.insert(view.columns[i].text = column.column);
    const auto namesake = std::ranges::find_if(
        block.names, [&](const VisibleColumn& other) { return other.name == column.name && !other.needs_table; });
    if (namesake != block.names.end()) namesake->needs_table = true;
    block.names.insert(namesake, column);
  }
  Extend(block.relation, ExplodeStep{std::move(view)}, table.offset, added);
  return block;
}

Builder::Block Builder::BuildWindow(const TableRef& table) {
  Block block = BuildFrom(table.inputs[0]);
  if (!table.partition.empty() && !EqualsIgnoringCase(table.name.text, "SESSION")) {
    throw QueryError(table.partition[0].offset, "only SESSION takes PARTITION BY; put these columns in GROUP BY");
  }
  std::vector<std::string> partition;
  partition.reserve(table.partition.size());
  for (const Expr& key : table.partition) partition.push_back(ResolveToColumn(block, key, Clause::kArgument));
  std::vector<Expr> arguments;
  arguments.reserve(table.arguments.size());
  for (const Expr& argument : table.arguments) arguments.push_back(Resolve(block, argument, Clause::kArgument));
  const WindowBounds bounds = AddWindow(block, table.name, arguments, std::move(partition));
  const Names added = {
      {"", "window_start", bounds.start}, {"", "window_end", bounds.end}, {"", "window_time", bounds.time}};
  // Those of an earlier window give way.
  std::erase_if(block.names, [&](const VisibleColumn& old) {
    return std::ranges::count(added, old.name, &VisibleColumn::name) > 0;
  });
  block.names.insert(block.names.end(), added.begin(), added.end());
  return block;
}

WindowBounds Builder::AddWindow(Block& block, const Name& function, std::span<const Expr> arguments,
                                std::vector<std::string> partition) {
  WindowStep window{.spec = WindowSpecOf(function, arguments.subspan(arguments.empty() ? 0 : 1)),
                    .partition = std::move(partition)};
  window.time = Materialize(block.relation, arguments[0], columns_);
  window.time_text = Describe(arguments[0]);
  window.time_offset = arguments[0].offset;
  if (const Type& type = columns_.type(window.time); !CanBeEventTime(type)) {
    throw QueryError(window.time_offset,
                     fmt::format("a window needs a timestamp, or a bigint of milliseconds, but {} is of type {}",
                                 window.time_text, type.ToString()));
  }
  const std::vector<Field> fields = WindowColumns();
  const auto add = [&](size_t i) { return columns_.Add(fields[i].name, fields[i].type); };
  WindowBounds bounds = window.bounds = {add(0), add(1), add(2)};
  Extend(block.relation, std::move(window), function.offset, bounds.All());
  return bounds;
}

}  // namespace etl::sql::planner

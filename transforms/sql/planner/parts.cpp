#include "transforms/sql/planner/parts.h"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <stdexcept>
#include <utility>

#include "transforms/sql/binder/select_binder.h"

namespace etl::sql::planner {
namespace {

/// A select that knows its input's columns by their places, whatever they are called there.
class PlannedSelect final : public Transform {
 public:
  PlannedSelect(Select select, TablePtr input, TablePtr output, const FunctionCatalog& functions)
      : select_(std::make_shared<const Select>(std::move(select))),
        input_(std::move(input)),
        output_(std::move(output)),
        functions_(functions) {}

  std::unique_ptr<BoundTransform> Bind(const TablePtr& /*input*/) const override {
    SelectPlan plan = BindSelect(select_, *input_, {}, functions_);
    plan.output = output_;
    return MakeSelectOperator(std::move(plan));
  }

 private:
  std::shared_ptr<const Select> select_;
  TablePtr input_;
  TablePtr output_;
  const FunctionCatalog& functions_;
};

ColumnSet ComputedIn(const Pipe& pipe) {
  ColumnSet computed;
  for (const auto& [name, expr] : pipe.items) {
    if (AsColumn(expr) == nullptr) computed.insert(name);
  }
  return computed;
}

/// Empty if the items do not pass all of it on.
std::vector<std::string> PassedKey(std::vector<std::string> key, const std::vector<NamedExpr>& items) {
  for (std::string& column : key) {
    const auto item = std::ranges::find_if(items, [&](const NamedExpr& other) {
      return AsColumn(other.expr) != nullptr && *AsColumn(other.expr) == column;
    });
    if (item == items.end()) return {};
    column = item->name;
  }
  return key;
}

}  // namespace

size_t Pipe::Place(const std::string& column) const {
  const auto found = std::ranges::find(items, column, &NamedExpr::name);
  if (found == items.end()) throw std::logic_error("the plan of the query has lost the column " + column);
  return static_cast<size_t>(found - items.begin());
}

std::vector<size_t> Pipe::Places(std::span<const std::string> columns) const {
  std::vector<size_t> places;
  for (const std::string& column : columns) places.push_back(Place(column));
  return places;
}

const WindowBounds* Pipe::WindowAmong(std::span<const std::string> columns) const {
  const auto found = std::ranges::find_if(windows, [&](const WindowBounds& window) {
    return std::ranges::count(columns, window.start) > 0 && std::ranges::count(columns, window.end) > 0;
  });
  return found == windows.end() ? nullptr : &*found;
}

Table Renamed(Table table, size_t first, std::span<const std::string> names) {
  std::map<std::string, std::string> renamed;
  for (size_t i = 0; i < table.columns.size(); ++i) {
    std::string& name = table.columns[i].name;
    const std::string given = i >= first && i - first < names.size() ? names[i - first] : name;
    renamed.emplace(std::exchange(name, given), given);
  }
  for (std::string& column : table.primary_key) column = renamed[column];
  for (std::vector<std::string>& key : table.unique_keys) {
    for (std::string& column : key) column = renamed[column];
  }
  return table;
}

Pipe Parts::Open(std::vector<size_t> sources, Table table, bool changes) {
  Pipe pipe{
      .sources = std::move(sources), .table = std::make_shared<const Table>(std::move(table)), .changes = changes};
  for (const Field& field : pipe.table->columns) pipe.items.push_back({field.name, ColumnRef(field.name, 0)});
  return pipe;
}

void Parts::Filter(Pipe& pipe, const Expr& condition) {
  if (pipe.changes) RequireRepeatable(condition, functions_);
  if (ReadsAny(condition, ComputedIn(pipe))) Settle(pipe);
  pipe.conditions.push_back(condition);
}

void Parts::Project(Pipe& pipe, std::vector<NamedExpr> items) {
  const ColumnSet computed = ComputedIn(pipe);
  ColumnSet passed;
  const bool repeats_work = std::ranges::any_of(items, [&](const NamedExpr& item) {
    return ReadsAny(item.expr, computed) &&
           (AsColumn(item.expr) == nullptr || !passed.insert(*AsColumn(item.expr)).second);
  });
  if (repeats_work) Settle(pipe);
  std::vector<WindowBounds> windows;
  for (const WindowBounds& window : pipe.windows) {
    const std::vector<std::string> bounds = PassedKey({window.start, window.end}, items);
    if (!bounds.empty()) windows.push_back({bounds[0], bounds[1]});
  }
  for (NamedExpr& item : items) {
    if (const std::string* column = AsColumn(item.expr)) item.expr = pipe.items[pipe.Place(*column)].expr;
  }
  pipe.items = std::move(items);
  pipe.windows = std::move(windows);
}

void Parts::Narrow(Pipe& pipe, const ColumnSet& kept, std::vector<NamedExpr> computed) {
  std::vector<NamedExpr> items;
  for (const NamedExpr& item : pipe.items) {
    if (kept.contains(item.name)) items.push_back({item.name, ColumnRef(item.name, 0)});
  }
  std::ranges::move(computed, std::back_inserter(items));
  Project(pipe, std::move(items));
}

void Parts::Explode(Pipe& pipe, const LateralView& view, const ColumnSet& kept) {
  if (pipe.changes) RequireRepeatable(view.argument, functions_);
  if (!ComputedIn(pipe).empty()) Settle(pipe);
  Narrow(pipe, kept);
  for (const Name& column : view.columns) pipe.items.push_back({column.text, ColumnRef(column.text, column.offset)});
  Select select = SelectOf(pipe);
  select.views.push_back(view);
  Table output = *BindSelect(std::make_shared<const Select>(select), *pipe.table, {}, functions_).output;
  AddSelect(pipe, std::move(select), std::move(output));
}

Table Parts::TableOf(const Pipe& pipe) const {
  Table table = *BindSelect(std::make_shared<const Select>(SelectOf(pipe)), *pipe.table, {}, functions_).output;
  table.primary_key = PassedKey(pipe.table->primary_key, pipe.items);
  table.unique_keys.clear();
  for (const std::vector<std::string>& key : pipe.table->unique_keys) {
    if (auto passed = PassedKey(key, pipe.items); !passed.empty()) table.unique_keys.push_back(std::move(passed));
  }
  return table;
}

void Parts::Flush(Pipe& pipe, Table output) {
  for (const NamedExpr& item : pipe.items) {
    if (pipe.changes) RequireRepeatable(item.expr, functions_);
  }
  AddSelect(pipe, SelectOf(pipe), std::move(output));
}

Stream Parts::Settle(Pipe& pipe, bool for_port) {
  // So that no step has to handle rows without columns.
  if (pipe.items.empty()) pipe.items.push_back({fmt::format("(row {})", ++fillers_), Truth(true, 0)});
  const bool passes_all =
      std::ranges::equal(pipe.items, pipe.table->columns, [](const NamedExpr& item, const Field& field) {
        return item.name == field.name && AsColumn(item.expr) != nullptr && *AsColumn(item.expr) == field.name;
      });
  const bool is_part = pipe.sources.size() == 1 && pipe.sources[0] >= inputs_;
  if (!passes_all || !pipe.conditions.empty() || (for_port && !is_part)) Flush(pipe, TableOf(pipe));
  return {pipe.table, pipe.changes};
}

Select Parts::SelectOf(const Pipe& pipe) const {
  Select select = blank_;
  for (const auto& [name, expr] : pipe.items)
    select.items.push_back({.expr = Unparenthesized(expr), .alias = Name{name}});
  if (!pipe.conditions.empty()) select.where = AllOf(pipe.conditions);
  return select;
}

size_t Parts::Append(const std::string& kind, Part part) {
  const int number = ++counts_[kind];
  part.name = number == 1 ? kind : fmt::format("{}#{}", kind, number);
  parts_.push_back(std::move(part));
  return inputs_ + parts_.size() - 1;
}

Pipe Parts::Add(const std::string& kind, std::vector<size_t> sources, std::unique_ptr<Operator> keyed, size_t first,
                std::span<const std::string> names) {
  Table output = Renamed(*keyed->traits().output, first, names);
  const bool changes = keyed->traits().yields_changes;
  return Open({Append(kind, {.inputs = std::move(sources), .keyed = std::move(keyed)})}, std::move(output), changes);
}

void Parts::Add(const std::string& kind, Pipe& pipe, std::unique_ptr<Transform> transform, Table output) {
  Pipe next = Open({Append(kind, {.inputs = pipe.sources, .transform = std::move(transform)})}, std::move(output),
                   pipe.changes);
  next.windows = std::move(pipe.windows);
  pipe = std::move(next);
}

void Parts::AddSelect(Pipe& pipe, Select select, Table output) {
  auto transform =
      std::make_unique<PlannedSelect>(std::move(select), pipe.table, std::make_shared<const Table>(output), functions_);
  Add("select", pipe, std::move(transform), std::move(output));
}

std::shared_ptr<const Transform> Parts::MakeCondition(std::vector<Expr> conditions, Table input) const {
  if (conditions.empty()) return nullptr;
  Select select = blank_;
  select.items = {{.expr = IsTrue(AllOf(std::move(conditions)))}};
  auto output = std::make_shared<const Table>(Table{.columns = {{.name = "matches", .type = TypeId::kBoolean}}});
  return std::make_shared<PlannedSelect>(std::move(select), std::make_shared<const Table>(std::move(input)),
                                         std::move(output), functions_);
}

std::vector<Part> Parts::Finish(Pipe pipe, const std::string& id, bool feeds_state, bool open) && {
  blank_.is_part = false;
  Table output = TableOf(pipe);
  output.open = open;
  if (!id.empty()) output.id = id;
  if (output.primary_key.empty() || feeds_state) {
    Flush(pipe, std::move(output));
  } else {
    AddSelect(pipe, SelectOf(pipe),
              std::move(output));  // A retraction finds its row by the key, whatever else it holds.
  }
  parts_.back().name.clear();
  return std::move(parts_);
}

}  // namespace etl::sql::planner

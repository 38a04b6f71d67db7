#include "transforms/sql/binder/select_binder.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <optional>
#include <utility>

#include "engine/data/text.h"
#include "transforms/sql/binder/expression_binder.h"
#include "transforms/sql/binder/fields.h"
#include "transforms/sql/binder/scope.h"
#include "transforms/sql/parser/printer.h"
#include "transforms/sql/query_error.h"

namespace etl::sql {
namespace {

/// Whether a path in the expression begins with the name.
bool MentionsColumn(const Expr& expr, const std::string& name) {
  if (expr.kind == ExprKind::kColumn) return expr.names[0].text == name;
  return std::ranges::any_of(expr.operands, [&](const Expr& operand) { return MentionsColumn(operand, name); });
}

std::string NameOfItem(const SelectItem& item) { return item.alias ? item.alias->text : DefaultColumnName(item.expr); }

/// SeaTunnel filters, then computes the items, and explodes last; Hive explodes first. A query is bound so that it
/// means what it does in SeaTunnel, and only where it names a view's column, which SeaTunnel refuses, what it does in
/// Hive.
class SelectBinder {
 public:
  SelectBinder(const std::shared_ptr<const Select>& select, const Table& input, std::vector<std::string> table_names,
               const FunctionCatalog& functions)
      : select_(*select),
        scope_(input, std::move(table_names), *select),
        functions_(functions),
        plan_{.syntax = select, .input_columns = input.columns.size()},
        output_{.id = input.id, .comment = input.comment},
        shared_(select->items.size()) {}

  SelectPlan Bind() && {
    const bool selects_view =
        std::ranges::any_of(select_.items, [&](const SelectItem& item) { return ReadsView(item); });
    if (!scope_.is_sparks()) ShareItems(selects_view);
    for (const LateralView& view : select_.views) AddView(view);
    scope_.EnterView(0);
    for (size_t i = 0; i < select_.items.size(); ++i) {
      const SelectItem& item = select_.items[i];
      scope_.set_level(select_.views.size());
      errors_.Try([&] { item.star ? AddStar(item.expr) : AddItem(item, shared_[i]); });
      reads_view_.resize(items_.size(), ReadsView(select_.items[i]));
    }
    const auto is_star = [](const SelectItem& item) { return item.star && item.expr.names.empty(); };
    if (!scope_.is_sparks()) {
      errors_.Try([&] { PutViewColumns(/*appends=*/!selects_view || std::ranges::any_of(select_.items, is_star)); });
    }
    if (select_.where) BindWhere(*select_.where);
    errors_.ThrowIfAny();
    if (select_.views.empty()) CarryKeys();  // An upsert by the input's key would collapse the rows made of one.
    plan_.inputs = scope_.inputs();
    plan_.items = std::move(items_);
    plan_.output = std::make_shared<const Table>(std::move(output_));
    return std::move(plan_);
  }

 private:
  ExpressionBinder Binder(std::string column = "") { return {scope_, functions_, std::move(column)}; }

  /// The index of the view that `v.*` names.
  std::optional<size_t> ViewOfStar(const Expr& star) const {
    for (size_t i = 0; i < select_.views.size() && star.names.size() == 1; ++i) {
      const std::optional<Name>& alias = select_.views[i].alias;
      if (alias && EqualsIgnoringCase(alias->text, star.names[0].text)) return i;
    }
    return std::nullopt;
  }

  bool ReadsView(const SelectItem& item) const {
    return item.star ? ViewOfStar(item.expr).has_value() : scope_.LevelOf(item.expr) > 0;
  }

  /// Lets views name select items. Where the query is Hive's, an item does not hide an input column.
  void ShareItems(bool selects_view) {
    for (size_t i = 0; i < select_.items.size(); ++i) {
      const SelectItem& item = select_.items[i];
      if (item.star || ReadsView(item)) continue;
      const std::string name = NameOfItem(item);
      const auto mentions = [&](const LateralView& view) { return MentionsColumn(view.argument, name); };
      if (!std::ranges::any_of(select_.views, mentions)) continue;
      const bool is_input = item.expr.kind == ExprKind::kColumn && item.expr.names.size() == 1 && !item.alias;
      if (FindField(scope_.table().columns, name) && (selects_view || is_input)) continue;
      ExpressionPtr value = Binder(item.alias ? name : "").BindItem(item.expr);
      shared_[i] = scope_.AddShared({.name = name, .type = value->type()});
      plan_.shared.push_back({*shared_[i], std::move(value)});
    }
  }

  void AddView(const LateralView& view) {
    const size_t index = plan_.views.size();
    const size_t first =
        index == 0 ? plan_.input_columns : plan_.views.back().first_column + select_.views[index - 1].columns.size();
    const bool positions = view.function.text == "POSEXPLODE";
    std::vector<Type> types(positions ? 1 : 0, TypeId::kInt);
    const ParameterKind kind = view.columns.size() == types.size() + 2 ? ParameterKind::kMap : ParameterKind::kArray;
    scope_.EnterView(index + 1);
    scope_.set_level(index);
    ExpressionPtr lists = Binder().BindCollection(view.argument, kind, view.function.text);
    for (const Field& child : lists->type().children()) types.push_back(child.type);
    if (types.size() != view.columns.size()) {
      throw QueryError(
          view.columns[0].offset,
          fmt::format("{} of {} gives {} column{}; write AS {}{}", view.function.text, lists->type().ToString(),
                      types.size(), types.size() == 1 ? "" : "s", positions ? "position, " : "",
                      lists->type().id() == TypeId::kMap ? "key, value" : "element"));
    }
    for (size_t i = 0; i < types.size(); ++i) {
      const Name& name = view.columns[i];
      if (std::ranges::count(view.columns, name.text, &Name::text) > 1) {
        throw QueryError(name.offset, fmt::format("this view has two columns named \"{}\"", name.text));
      }
      scope_.SetType(first + i, types[i]);
    }
    plan_.views.push_back({std::move(lists), view.outer, positions, first, view.keeps_nulls});
  }

  /// A view's column takes the place of an output column of its name, unless that is made of a view's columns.
  void PutViewColumns(bool appends) {
    for (size_t i = 0; i < plan_.views.size(); ++i) {
      for (size_t column = plan_.views[i].first_column; const Name& name : select_.views[i].columns) {
        const Field& field = scope_.field(column);
        const FieldPath path{column++};
        if (const std::optional<size_t> namesake = FindField(output_.columns, name.text)) {
          if (reads_view_[*namesake]) continue;
          output_.columns[*namesake] = field;
          items_[*namesake] = {scope_.Read(path, field.type, false)};
        } else if (appends) {
          AddField(path, field, name.text, select_.views[i].argument);
          reads_view_.push_back(false);
        }
      }
    }
  }

  /// The first conditions, as far as they need no view, spare the views their work.
  void BindWhere(const Expr& where) {
    std::span<const Expr> rest = where.kind == ExprKind::kAnd ? std::span(where.operands) : std::span(&where, 1);
    const auto bind_up_to = [&](size_t level) -> ExpressionPtr {
      std::vector<ExpressionPtr> conditions;
      for (; !rest.empty() && scope_.LevelOf(rest[0]) <= level; rest = rest.subspan(1)) {
        scope_.set_level(level);
        errors_.Try([&] { conditions.push_back(Binder().BindCondition(rest[0])); });
      }
      return conditions.empty() ? nullptr : MakeConnective(false, std::move(conditions));
    };
    plan_.filter = bind_up_to(0);
    plan_.view_filter = bind_up_to(select_.views.size());
  }

  void AddStar(const Expr& star) {
    size_t first = 0;
    size_t count = plan_.input_columns;
    if (const std::optional<size_t> view = ViewOfStar(star)) {
      first = plan_.views[*view].first_column;
      count = select_.views[*view].columns.size();
    } else if (star.names.empty() || (star.names.size() == 1 && scope_.NamesTable(star.names[0]))) {
      output_.open |= scope_.table().open;
      if (scope_.is_sparks() && star.names.empty()) return AddSparkStar(star);
    } else if (scope_.is_sparks()) {
      return AddMembers(star);
    } else {
      throw QueryError(star.offset, fmt::format("\"{}\" is not the table; only a table or a view can come before .*",
                                                star.names[0].text));
    }
    for (size_t i = first; i < first + count; ++i) AddField({i}, scope_.field(i), scope_.field(i).name, star);
  }

  /// The columns of the input and then of the views. A view's column hides an earlier one of its name.
  void AddSparkStar(const Expr& star) {
    std::vector<size_t> columns(plan_.input_columns);
    std::iota(columns.begin(), columns.end(), size_t{0});
    for (size_t i = 0; i < plan_.views.size(); ++i) {
      if (select_.views[i].hidden) continue;
      for (size_t column = plan_.views[i].first_column; const Name& name : select_.views[i].columns) {
        std::erase_if(columns, [&](size_t earlier) { return scope_.field(earlier).name == name.text; });
        columns.push_back(column++);
      }
    }
    for (const size_t column : columns) AddField({column}, scope_.field(column), scope_.field(column).name, star);
  }

  /// `row.*`
  void AddMembers(const Expr& star) {
    output_.open |= scope_.table().open;
    const Scope::Reference row = scope_.Resolve(star.names);
    if (row.field == nullptr) return;
    for (size_t index = 0; const Field& member : MembersOfStar(row.field->type, star)) {
      FieldPath path = row.path;
      path.push_back(index++);
      AddField(path, member, member.name, star);
    }
  }

  void AddItem(const SelectItem& item, std::optional<size_t> shared) {
    const std::string name = NameOfItem(item);
    if (shared) return AddField({*shared}, scope_.field(*shared), name, item.expr);
    if (item.expr.kind == ExprKind::kColumn) {
      const Scope::Reference reference = scope_.Resolve(item.expr.names);
      if (reference.field != nullptr && reference.rest.empty())
        return AddField(reference.path, *reference.field, name, item.expr);
    }
    ExpressionPtr value = Binder(item.alias ? name : "").BindItem(item.expr);
    Field field{.name = name, .type = value->type()};
    const Expr& bare = Unparenthesized(item.expr);
    if (bare.kind == ExprKind::kCall && EqualsIgnoringCase(bare.text, "PROCTIME") && !functions_.Find(bare.text)) {
      field.time = TimeRole::kProcessing;
    }
    AddColumn(std::move(field), {std::move(value)}, item.expr);
  }

  void AddField(const FieldPath& path, Field field, const std::string& name, const Expr& source) {
    field.name = name;
    field.nullable |= path.size() > 1;
    SelectPlan::Item item{scope_.Read(path, field.type, false)};
    if (path.front() < plan_.input_columns) item.passes = path;
    AddColumn(std::move(field), std::move(item), source);
  }

  void AddColumn(Field field, SelectPlan::Item item, const Expr& source) {
    if (FindField(output_.columns, field.name)) {
      const bool is_named_by_text = source.kind != ExprKind::kColumn && field.name == DefaultColumnName(source);
      throw QueryError(source.offset, fmt::format("two output columns are named \"{}\"; rename one with AS",
                                                  is_named_by_text ? Describe(source) : field.name));
    }
    if (scope_.is_sparks() && !select_.is_part && field.type.id() == TypeId::kNull) {
      field.type = TypeId::kString;
      item = {MakeConstant(*NullColumn(field.type, 1))};
    }
    output_.columns.push_back(std::move(field));
    items_.push_back(std::move(item));
  }

  /// The output column that stands for an input column: itself under any name, or else, as in SeaTunnel, what was
  /// computed under its name.
  const Field* FindSuccessor(const std::string& name) const {
    const FieldPath path{FindField(scope_.table().columns, name).value_or(SIZE_MAX)};
    const std::optional<size_t> namesake = FindField(output_.columns, name);
    if (namesake && items_[*namesake].passes == path) return &output_.columns[*namesake];
    for (size_t i = 0; i < items_.size(); ++i) {
      if (items_[i].passes == path) return &output_.columns[i];
    }
    return namesake ? &output_.columns[*namesake] : nullptr;
  }

  /// A key survives only whole.
  std::vector<std::string> CarryKey(const std::vector<std::string>& key) const {
    std::vector<std::string> carried;
    for (const std::string& name : key) {
      const Field* successor = FindSuccessor(name);
      if (successor == nullptr) return {};
      carried.push_back(successor->name);
    }
    return carried;
  }

  void CarryKeys() {
    output_.primary_key = CarryKey(scope_.table().primary_key);
    for (const std::vector<std::string>& key : scope_.table().unique_keys) {
      if (auto carried = CarryKey(key); !carried.empty()) output_.unique_keys.push_back(std::move(carried));
    }
  }

  const Select& select_;
  Scope scope_;
  const FunctionCatalog& functions_;
  QueryErrors errors_;
  SelectPlan plan_;
  Table output_;
  std::vector<std::optional<size_t>> shared_;  // For each select item, its column if a view reads it.
  std::vector<SelectPlan::Item> items_;
  std::vector<bool> reads_view_;  // For each output column.
};

}  // namespace

SelectPlan BindSelect(const std::shared_ptr<const Select>& select, const Table& input,
                      std::vector<std::string> input_names, const FunctionCatalog& functions) {
  input_names.push_back(select->table.text);
  if (select->table_alias) input_names.push_back(select->table_alias->text);
  return SelectBinder(select, input, std::move(input_names), functions).Bind();
}

}  // namespace etl::sql

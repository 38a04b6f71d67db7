#include "transforms/sql/binder/select_binder.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "transforms/sql/binder/expression_binder.h"
#include "transforms/sql/binder/scope.h"
#include "transforms/sql/parser/printer.h"
#include "transforms/sql/query_error.h"

namespace etl::sql {
namespace {

class SelectBinder {
 public:
  SelectBinder(const Table& input, std::vector<std::string> table_names, const FunctionCatalog& functions)
      : scope_(input, std::move(table_names)),
        functions_(functions),
        output_{.id = input.id, .comment = input.comment} {}

  SelectPlan Bind(const std::shared_ptr<const Select>& select) && {
    for (const SelectItem& item : select->items) {
      if (item.star) {
        AddStar(item.expr);
      } else {
        AddItem(item);
      }
    }
    ExpressionPtr filter;
    if (select->where) filter = ExpressionBinder(scope_, functions_, "").BindCondition(*select->where);
    output_.primary_key = CarryKey(scope_.table().primary_key);
    for (const std::vector<std::string>& key : scope_.table().unique_keys) {
      if (auto carried = CarryKey(key); !carried.empty()) output_.unique_keys.push_back(std::move(carried));
    }
    return {select, scope_.inputs(), std::move(filter), std::move(items_),
            std::make_shared<const Table>(std::move(output_))};
  }

 private:
  void AddStar(const Expr& star) {
    if (!star.names.empty() && !scope_.NamesTable(star.names[0])) {
      throw QueryError(star.offset,
                       fmt::format("\"{}\" is not the table; only the table can come before .*", star.names[0].text));
    }
    const std::vector<Field>& columns = scope_.table().columns;
    for (size_t i = 0; i < columns.size(); ++i) AddField({i}, columns[i], columns[i].name, star);
  }

  void AddItem(const SelectItem& item) {
    const std::string name = item.alias ? item.alias->text : DefaultColumnName(item.expr);
    if (item.expr.kind == ExprKind::kColumn) {
      const Scope::Reference reference = scope_.Resolve(item.expr.names);
      if (reference.rest.empty()) return AddField(reference.path, *reference.field, name, item.expr);
    }
    ExpressionPtr value = ExpressionBinder(scope_, functions_, item.alias ? name : "").BindValue(item.expr);
    Field field{.name = name, .type = value->type()};
    AddColumn(std::move(field), {std::move(value)}, item.expr);
  }

  void AddField(const FieldPath& path, Field field, const std::string& name, const Expr& source) {
    field.name = name;
    field.nullable |= path.size() > 1;
    ExpressionPtr value = scope_.Read(path, field.type, false);
    AddColumn(std::move(field), {std::move(value), path}, source);
  }

  void AddColumn(Field field, SelectPlan::Item item, const Expr& source) {
    if (FindField(output_.columns, field.name)) {
      const bool is_named_by_text = source.kind != ExprKind::kColumn && field.name == DefaultColumnName(source);
      throw QueryError(source.offset, fmt::format("two output columns are named \"{}\"; rename one with AS",
                                                  is_named_by_text ? Describe(source) : field.name));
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

  Scope scope_;
  const FunctionCatalog& functions_;
  Table output_;
  std::vector<SelectPlan::Item> items_;
};

}  // namespace

SelectPlan BindSelect(const std::shared_ptr<const Select>& select, const Table& input,
                      std::vector<std::string> input_names, const FunctionCatalog& functions) {
  input_names.push_back(select->table.text);
  return SelectBinder(input, std::move(input_names), functions).Bind(select);
}

}  // namespace etl::sql

#include "transforms/sql/planner/columns.h"

#include <fmt/core.h>

#include <memory>
#include <utility>

#include "transforms/sql/binder/select_binder.h"

namespace etl::sql::planner {

std::string Columns::Add(const std::string& name, Type type, const std::string& table) {
  std::string unique = types_.contains(name) && !table.empty() ? table + "." + name : name;
  for (int number = 2; types_.contains(unique); ++number) unique = fmt::format("{}#{}", name, number);
  types_.emplace(unique, std::move(type));
  return unique;
}

std::optional<BinaryTypes> Columns::EqualityTypes(const Type& left, const Type& right) const {
  return is_sparks() ? SparkComparisonTypes("=", left, right) : ComparisonTypes({left}, {right});
}

Table Columns::TableOf(std::span<const std::string> columns) const {
  Table table;
  for (const std::string& column : columns) table.columns.push_back({.name = column, .type = type(column)});
  return table;
}

TablePtr Columns::Probe(const Expr& reads, const Select& select) const {
  ColumnSet read;
  AddColumnsOf(reads, read);
  const Table input = TableOf(std::vector(read.begin(), read.end()));
  return BindSelect(std::make_shared<const Select>(select), input, {}, functions_).output;
}

Type Columns::TypeOf(const Expr& expr) const {
  if (const std::string* column = AsColumn(expr)) return type(*column);
  Select select = blank_;
  select.items = {{.expr = expr}};
  return Probe(expr, select)->columns[0].type;
}

void Columns::CheckCondition(const Expr& condition) const {
  Select select = blank_;
  select.where = condition;
  Probe(condition, select);
}

std::vector<Type> Columns::TypesOf(const LateralView& view) const {
  Select select = blank_;
  select.views = {view};
  if (is_sparks()) {  // Elsewhere a view's columns are selected by themselves.
    for (const Name& column : view.columns) select.items.push_back({.expr = ColumnRef(column.text, column.offset)});
  }
  const TablePtr output = Probe(view.argument, select);
  std::vector<Type> types;
  for (const Field& field : output->columns) types.push_back(field.type);
  return types;
}

}  // namespace etl::sql::planner

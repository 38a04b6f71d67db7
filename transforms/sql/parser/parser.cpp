#include "transforms/sql/parser/parser.h"

#include <algorithm>
#include <utility>

#include "transforms/sql/parser/grammar.h"
#include "transforms/sql/query_error.h"

namespace etl::sql {

Statement ParseStatement(std::string_view query, Dialect dialect) { return Grammar(query, dialect).ParseStatement(); }

std::optional<Select> AsSelect(const Query& query) {
  if (!query.with.empty() || query.terms.size() > 1 || query.terms[0].nested) return std::nullopt;
  const QueryBlock& block = query.terms[0].block;
  if (!query.order_by.empty() || query.IsCut() || block.distinct || !block.group_by.empty() || block.having) {
    return std::nullopt;
  }
  Select select{.items = block.items, .where = block.where, .dialect = query.dialect};
  const TableRef* table = &block.from;
  for (; table->view && !table->alias; table = &table->inputs.front()) select.views.push_back(*table->view);
  if (table->kind != TableRef::Kind::kNamed || table->as_of) return std::nullopt;
  std::ranges::reverse(select.views);
  select.table = table->name;
  select.table_alias = table->alias;
  return select;
}

Select ParseSelect(std::string_view query) {
  std::optional<Select> select = AsSelect(ParseStatement(query).query);
  if (!select) throw QueryError(0, "the query is not SELECT ... FROM table [LATERAL VIEW ...] [WHERE ...]");
  return *std::move(select);
}

}  // namespace etl::sql

#pragma once

#include <memory>
#include <string>
#include <vector>

#include "tests/transforms/harness.h"
#include "transforms/sql/binder/select_binder.h"
#include "transforms/sql/parser/parser.h"
#include "transforms/sql/planner/planner.h"
#include "transforms/sql/query_error.h"

namespace etl::test {

inline const FunctionCatalog& NoFunctions() {
  static const FunctionCatalog functions;
  return functions;
}

/// Binds a query without state to the table `t`. Throws QueryError.
inline std::unique_ptr<BoundTransform> BindIn(sql::Dialect dialect, const std::string& query, const Table& table) {
  auto select = std::make_shared<const sql::Select>(sql::AsSelect(sql::ParseStatement(query, dialect).query).value());
  return sql::MakeSelectOperator(sql::BindSelect(select, table, {"t"}, NoFunctions()));
}

/// As Apply, or one line with "refused " and the mistake.
inline Lines RunIn(sql::Dialect dialect, const std::string& query, const TablePtr& table, const Lines& rows) {
  try {
    return Apply(*BindIn(dialect, query, *table), MakeBatch(table, rows));
  } catch (const sql::QueryError& error) {
    return {std::string("refused ") + error.what()};
  }
}

/// The result of a query, once each of its parts is bound. Throws QueryError.
inline Table PlanIn(sql::Dialect dialect, const std::string& query, const std::vector<NamedInput>& inputs,
                    bool streaming = false) {
  std::vector<TablePtr> tables;
  tables.reserve(inputs.size());
  for (const NamedInput& input : inputs) tables.push_back(input.table);
  const Expansion plan = sql::planner::PlanQuery(sql::ParseStatement(query, dialect).query, inputs,
                                                 {.execution = {.streaming = streaming}}, NoFunctions());
  for (const Part& part : plan.parts) {
    tables.push_back(part.keyed ? part.keyed->traits().output
                                : part.transform->Bind(tables.at(part.inputs[0]))->output());
  }
  return *tables.back();
}

}  // namespace etl::test

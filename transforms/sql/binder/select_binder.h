#pragma once

#include <memory>
#include <string>
#include <vector>

#include "engine/plugin/function.h"
#include "transforms/sql/operators/select.h"
#include "transforms/sql/parser/ast.h"

namespace etl::sql {

/// Binds a query to its input, which the job knows by any of `input_names`. Throws QueryError.
SelectPlan BindSelect(const std::shared_ptr<const Select>& select, const Table& input,
                      std::vector<std::string> input_names, const FunctionCatalog& functions);

}  // namespace etl::sql

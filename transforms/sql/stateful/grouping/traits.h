#pragma once

#include "transforms/sql/stateful/grouping/layout.h"

namespace etl::sql::grouping {

OperatorTraits TraitsOfAggregate(const Layout& layout, const Execution& execution);
OperatorTraits TraitsOfSessionAssigner(const Layout& layout);

/// The input's columns, of which none is a time attribute any longer, and then the WindowColumns.
TablePtr WithWindowColumns(const Table& input);

/// The columns that MakeAggregate promises.
TablePtr OutputOfAggregate(const Layout& layout);

}  // namespace etl::sql::grouping

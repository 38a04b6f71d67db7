#pragma once

#include "config/option_spec.h"
#include "transforms/sql/dialect.h"

namespace etl::sql {

template <class Options>
void DeclareDialect(OptionSpec<Options>& spec, Dialect Options::* member) {
  spec.Add("engine", member,
           "Whose SQL it is: that of SeaTunnel's own engine, Flink's, Flink's within InLong, or Spark's.")
      .Choices({{"ZETA", Dialect::kZeta},
                {"INTERNAL", Dialect::kZeta},
                {"FLINK", Dialect::kFlink},
                {"INLONG", Dialect::kInLong},
                {"SPARK", Dialect::kSpark}});
}

}  // namespace etl::sql

#include "transforms/sql/planner/spark_aggregates.h"

#include <algorithm>
#include <utility>

#include "engine/data/text.h"
#include "transforms/sql/query_error.h"

namespace etl::sql::planner {
namespace {

struct SparkAggregate {
  std::string_view name;
  std::string_view common;
  bool distinct = false;
};

constexpr SparkAggregate kSparkAggregates[] = {{"MEAN", "AVG"},
                                               {"STD", "STDDEV"},
                                               {"FIRST", "FIRST_VALUE"},
                                               {"LAST", "LAST_VALUE"},
                                               {"APPROX_COUNT_DISTINCT", "COUNT", true},
                                               {"COLLECT_LIST", kArrayAggregate},
                                               {"COLLECT_SET", kArrayAggregate, true}};

constexpr int kMorePlacesOfMean = 4;
constexpr std::string_view kWrappedMember = "value";

const SparkAggregate* FindSparkAggregate(std::string_view name) {
  const auto* found = std::ranges::find(kSparkAggregates, AsciiUpper(name), &SparkAggregate::name);
  return found == std::end(kSparkAggregates) ? nullptr : found;
}

/// The type that the function computes in, for an argument of that type.
Type ComputedAs(std::string_view function, const Type& type) {
  const bool is_spread = function.starts_with("VAR") || function.starts_with("STDDEV");
  if (function != "SUM" && function != "AVG" && !is_spread) return type;
  if (type.IsInteger() && function == "SUM") return TypeId::kBigInt;
  if (type.id() == TypeId::kDecimal) {
    const int more = function == "AVG" ? std::min(kMorePlacesOfMean, kMaxDecimalPrecision - type.precision()) : 0;
    return Type::Decimal(type.precision() + more, type.scale() + more);
  }
  return type.IsNumeric() || type.id() == TypeId::kString || type.id() == TypeId::kNull ? TypeId::kDouble : type;
}

}  // namespace

bool IsSparkAggregate(std::string_view name) { return FindSparkAggregate(name) != nullptr; }

void TranslateSparkCall(Aggregation& aggregation, std::span<const Expr>& arguments) {
  AggregateCall& call = aggregation.call;
  if (call.function == "APPROX_COUNT_DISTINCT" && arguments.size() == 2) arguments = arguments.first(1);
  if (const SparkAggregate* own = FindSparkAggregate(call.function)) {
    call.function = own->common;
    call.distinct = own->distinct;
  }
  if (call.function != "FIRST_VALUE" && call.function != "LAST_VALUE") return;
  aggregation.wraps = true;
  if (arguments.size() != 2) return;
  if (arguments[1].kind != ExprKind::kBoolean) {
    throw QueryError(arguments[1].offset, "write TRUE to ignore nulls, or else FALSE");
  }
  aggregation.wraps = EqualsIgnoringCase(arguments[1].text, "FALSE");
  arguments = arguments.first(1);
}

Expr AsSparkArgument(const Aggregation& aggregation, Expr value, const Columns& columns) {
  if (aggregation.wraps) {
    Expr name{.kind = ExprKind::kString, .offset = value.offset, .text = std::string(kWrappedMember)};
    Expr row = Combine(ExprKind::kCall, {std::move(name), std::move(value)}, "NAMED_STRUCT");
    row.dialect = Dialect::kSpark;
    return row;
  }
  const Type given = columns.TypeOf(value);
  const Type wanted = ComputedAs(aggregation.call.function, given);
  return wanted == given ? std::move(value) : CastTo(std::move(value), wanted);
}

Expr AsSparkResult(const Aggregation& aggregation, Expr result, const Columns& columns) {
  if (aggregation.wraps) result.names.push_back({.text = std::string(kWrappedMember), .offset = result.offset});
  const bool is_exact_mean = aggregation.call.function == "AVG" && columns.TypeOf(result).id() == TypeId::kDecimal;
  return is_exact_mean ? CastTo(std::move(result), columns.type(aggregation.arguments[0])) : std::move(result);
}

}  // namespace etl::sql::planner

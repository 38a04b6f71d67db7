#include "transforms/sql/stateful/accumulators/call.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "engine/data/text.h"

namespace etl::sql::grouping {
namespace {

constexpr std::pair<std::string_view, Function> kBuiltinAggregates[] = {
    {"COUNT", Function::kCount},
    {"SUM", Function::kSum},
    {"AVG", Function::kAvg},
    {"VAR_POP", Function::kVarPop},
    {"VAR_SAMP", Function::kVarSamp},
    {"VARIANCE", Function::kVarSamp},
    {"STDDEV_POP", Function::kStddevPop},
    {"STDDEV_SAMP", Function::kStddevSamp},
    {"STDDEV", Function::kStddevSamp},
    {"MIN", Function::kMin},
    {"MAX", Function::kMax},
    {"FIRST_VALUE", Function::kFirstValue},
    {"LAST_VALUE", Function::kLastValue},
    {"LISTAGG", Function::kListAgg},
    {kArrayAggregate, Function::kArray},
};

constexpr int kLeastScaleOfAverage = 6;

Type ArithmeticType(const Call& call, const Type& argument) {
  if (!argument.IsNumeric() && argument.id() != TypeId::kNull) {
    throw ArgumentError(fmt::format("{} takes a number, not {}", call.function, argument.ToString()));
  }
  if (call.kind != Function::kSum && call.kind != Function::kAvg) return TypeId::kDouble;
  if (argument.id() == TypeId::kNull) return TypeId::kInt;
  if (argument.id() != TypeId::kDecimal) return argument;
  return Type::Decimal(kMaxDecimalPrecision,
                       std::max(argument.scale(), call.kind == Function::kAvg ? kLeastScaleOfAverage : 0));
}

Type BuiltinType(const Call& call) {
  if (call.kind == Function::kCount) {
    if (call.distinct && call.arguments.empty()) throw ArgumentError("COUNT(DISTINCT ..) needs a value to count");
    return TypeId::kBigInt;
  }
  if (call.arguments.size() != 1) {
    throw ArgumentError(fmt::format("{} takes one value, not {}", call.function, call.arguments.size()));
  }
  const Type& argument = call.argument_types[0];
  switch (call.kind) {
    case Function::kMin:
    case Function::kMax:
      if (!argument.IsNested()) return argument;
      throw ArgumentError(fmt::format("{} cannot compare values of {}", call.function, argument.ToString()));
    case Function::kFirstValue:
    case Function::kLastValue:
      return argument;
    case Function::kArray:
      return Type::Array(argument.id() == TypeId::kNull ? TypeId::kString : argument);
    case Function::kListAgg:
      if (argument.id() == TypeId::kString || argument.id() == TypeId::kNull) return TypeId::kString;
      throw ArgumentError(fmt::format("LISTAGG takes a string, not {}; use CAST(.. AS STRING)", argument.ToString()));
    default:
      return ArithmeticType(call, argument);
  }
}

std::unique_ptr<Accumulator> MakeRunning(const Call& call) {
  switch (call.kind) {
    case Function::kMin:
    case Function::kMax:
      return MakeExtreme(call);
    case Function::kFirstValue:
    case Function::kLastValue:
      return MakeFirstOrLast(call);
    case Function::kUser:
      return MakeUserAccumulator(call);
    default:
      return MakeArithmetic(call);
  }
}

}  // namespace

bool Call::KeepsValues() const {
  switch (kind) {
    case Function::kMin:
    case Function::kMax:
    case Function::kFirstValue:
      return over_changes;
    case Function::kLastValue:
      return over_changes || distinct;
    case Function::kListAgg:
    case Function::kArray:
      return true;
    case Function::kUser:
      return over_changes && !user_retracts;
    default:
      return false;
  }
}

bool Call::GoesByArrival() const {
  return kind == Function::kFirstValue || kind == Function::kLastValue || kind == Function::kListAgg ||
         kind == Function::kArray || (kind == Function::kUser && KeepsValues());
}

std::optional<Function> FindBuiltinAggregate(std::string_view name) {
  for (const auto& [known, kind] : kBuiltinAggregates) {
    if (EqualsIgnoringCase(name, known)) return kind;
  }
  return std::nullopt;
}

Call CheckCall(const AggregateCall& written, const Stream& input, const FunctionCatalog& functions) {
  Call call{written};
  call.over_changes = input.changes;
  for (const size_t column : call.arguments) call.argument_types.push_back(input.table->columns[column].type);
  if (const std::optional<Function> builtin = FindBuiltinAggregate(call.function)) {
    call.kind = *builtin;
    call.result_type = BuiltinType(call);
    if (call.kind == Function::kMin || call.kind == Function::kMax || call.kind == Function::kFirstValue) {
      call.distinct = false;
    }
    return call;
  }
  call.kind = Function::kUser;
  call.user = functions.FindAggregate(call.function);
  if (call.user == nullptr) throw ArgumentError(fmt::format("{} is no aggregate function", call.function));
  const std::unique_ptr<BoundUserAggregate> bound = call.user->Bind(call.argument_types);
  call.result_type = bound->result_type();
  call.user_retracts = bound->can_retract();
  return call;
}

std::unique_ptr<Accumulator> MakeAccumulator(const Call& call, const std::vector<Home>& homes) {
  if (call.KeepsValues()) return MakeKeptValues(call, homes);
  return call.distinct ? MakeDistinct(call, homes, MakeRunning(call)) : MakeRunning(call);
}

}  // namespace etl::sql::grouping

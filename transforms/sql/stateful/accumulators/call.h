#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "transforms/sql/stateful/accumulators/accumulator.h"
#include "transforms/sql/stateful/aggregate.h"

namespace etl::sql::grouping {

enum class Function {
  kCount,
  kSum,
  kAvg,
  kVarPop,
  kVarSamp,
  kStddevPop,
  kStddevSamp,
  kMin,
  kMax,
  kFirstValue,
  kLastValue,
  kListAgg,
  kArray,
  kUser,
};

/// A call that is known to fit its input.
struct Call : AggregateCall {
  /// Whether rows in which an argument is null never reach it.
  bool SkipsNulls() const { return kind != Function::kUser; }
  /// Whether it is the number of the group's rows, which is kept anyway.
  bool CountsAllRows() const { return kind == Function::kCount && arguments.empty() && !filter; }
  /// Whether its result comes from values that it keeps, and not from a running total.
  bool KeepsValues() const;
  bool HasMembers() const { return distinct || KeepsValues(); }
  /// Whether its members are distinct values that are never retracted, merged or listed, and so need no order.
  bool HasSeenValues() const { return distinct && !KeepsValues() && !over_changes && !windowed; }
  /// Whether it needs Updates::NumberOf.
  bool GoesByArrival() const;

  Function kind = Function::kCount;
  const UserAggregate* user = nullptr;
  bool user_retracts = false;
  std::vector<Type> argument_types;
  Type result_type;
  bool over_changes = false;
  bool windowed = false;
  bool expires = false;
  uint16_t place = 0;  // Among the calls of its operator.
};

std::optional<Function> FindBuiltinAggregate(std::string_view name);

/// Throws ArgumentError.
Call CheckCall(const AggregateCall& written, const Stream& input, const FunctionCatalog& functions);

/// `homes` has one for each slot if the call HasMembers. It and the call outlive the accumulator.
std::unique_ptr<Accumulator> MakeAccumulator(const Call& call, const std::vector<Home>& homes);

// Those that MakeAccumulator chooses from.
std::unique_ptr<Accumulator> MakeArithmetic(const Call& call);
std::unique_ptr<Accumulator> MakeExtreme(const Call& call);
std::unique_ptr<Accumulator> MakeFirstOrLast(const Call& call);
std::unique_ptr<Accumulator> MakeUserAccumulator(const Call& call);
std::unique_ptr<Accumulator> MakeKeptValues(const Call& call, const std::vector<Home>& homes);
/// Gives `inner` each value of a group once.
std::unique_ptr<Accumulator> MakeDistinct(const Call& call, const std::vector<Home>& homes,
                                          std::unique_ptr<Accumulator> inner);

}  // namespace etl::sql::grouping

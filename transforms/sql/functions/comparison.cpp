#include <algorithm>
#include <array>
#include <compare>
#include <cstdint>
#include <limits>
#include <utility>
#include <vector>

#include "transforms/sql/functions/decimal_math.h"
#include "transforms/sql/functions/operators.h"
#include "transforms/sql/functions/vectorize.h"

namespace etl::sql {
namespace {

static_assert(std::numeric_limits<long double>::digits >= 64, "a long double must hold every bigint and double");

/// Orders two values exactly, whatever their types. Text is ordered by code point, and NaN is not ordered.
template <class Left, class Right>
struct ValueOrder {
  std::partial_ordering operator()(Left left, Right right) const {
    if constexpr (std::is_same_v<Left, Decimal> && std::is_same_v<Right, Decimal>) {
      return CompareDecimals({left, left_scale}, {right, right_scale});
    } else if constexpr (std::is_same_v<Left, Decimal>) {
      return CompareWithDouble({left, left_scale}, right);
    } else if constexpr (std::is_same_v<Right, Decimal>) {
      return 0 <=> CompareWithDouble({right, right_scale}, left);
    } else if constexpr (std::is_same_v<Left, Right>) {
      return left <=> right;
    } else {
      return static_cast<long double>(left) <=> static_cast<long double>(right);
    }
  }

  int left_scale = 0;
  int right_scale = 0;
};

template <class Bind>
FunctionPtr WithOrder(const Type& left, const Type& right, Bind bind) {
  const bool right_is_decimal = right.id() == TypeId::kDecimal;
  switch (left.id()) {
    case TypeId::kBoolean:
      return bind(ValueOrder<uint8_t, uint8_t>());
    case TypeId::kString:
    case TypeId::kBytes:
      return bind(ValueOrder<Text, Text>());
    case TypeId::kTimestamp:
      return bind(ValueOrder<Timestamp, Timestamp>());
    case TypeId::kDecimal:
      if (right_is_decimal) return bind(ValueOrder<Decimal, Decimal>{left.scale(), right.scale()});
      return bind(ValueOrder<Decimal, double>{.left_scale = left.scale()});
    case TypeId::kFloat:
    case TypeId::kDouble:
      if (right_is_decimal) return bind(ValueOrder<double, Decimal>{.right_scale = right.scale()});
      return right.IsInteger() ? bind(ValueOrder<double, int64_t>()) : bind(ValueOrder<double, double>());
    default:  // Dates and times are stored as integers too.
      return right.IsFloating() ? bind(ValueOrder<int64_t, double>()) : bind(ValueOrder<int64_t, int64_t>());
  }
}

class NullTest : public BoundFunction {
 public:
  const Type& result_type() const override { return type_; }

  ColumnPtr Call(std::span<const ColumnPtr> arguments, size_t rows, RowErrors& /*errors*/) override {
    ColumnBuilder builder(type_, rows);
    for (size_t row = 0; row < rows; ++row) builder.Append(arguments[0]->IsNull(row));
    return builder.Finish();
  }

 private:
  Type type_ = TypeId::kBoolean;
};

}  // namespace

FunctionPtr BindComparison(std::string_view symbol, const Type& left, const Type& right) {
  const bool differs = symbol == "<>" || symbol == "!=";
  const bool if_less = differs || symbol.starts_with('<');
  const bool if_greater = differs || symbol.starts_with('>');
  const bool if_equal = !differs && symbol.ends_with('=');
  if (left.IsInteger() && right.IsInteger()) {  // The most usual, so without a branch.
    return Vectorize(TypeId::kBoolean,
                     [outcomes = std::array{if_less, if_equal, if_greater}](Result& out, int64_t a, int64_t b) {
                       out.Set(outcomes[size_t{a >= b} + size_t{a > b}]);
                     });
  }
  return WithOrder(left, right, [=]<class Left, class Right>(ValueOrder<Left, Right> order) {
    return Vectorize(TypeId::kBoolean, [=](Result& out, Left a, Right b) {
      const std::partial_ordering found = order(a, b);
      out.Set(std::is_eq(found) ? if_equal : std::is_lt(found) ? if_less : std::is_gt(found) ? if_greater : differs);
    });
  });
}

FunctionPtr BindMembership(const Type& type, std::span<const ColumnPtr> constants) {
  return WithOrder(type, constants[0]->type(), [&]<class Left, class Right>(ValueOrder<Left, Right> order) {
    std::vector<Right> sorted;
    for (const ColumnPtr& constant : constants) {
      const auto value = constant->Get<Right>(0);
      if (std::is_eq(ValueOrder<Right, Right>()(value, value))) sorted.push_back(value);  // NaN equals nothing.
    }
    std::make_heap(sorted.begin(), sorted.end());  // Compiles much faster than std::sort, and runs once.
    std::sort_heap(sorted.begin(), sorted.end());
    std::vector<ColumnPtr> owners(constants.begin(), constants.end());
    return Vectorize(TypeId::kBoolean,
                     [order, sorted = std::move(sorted), owners = std::move(owners)](Result& out, Left value) {
                       const auto found = std::partition_point(
                           sorted.begin(), sorted.end(), [&](Right item) { return std::is_gt(order(value, item)); });
                       out.Set(found != sorted.end() && std::is_eq(order(value, *found)));
                     });
  });
}

FunctionPtr BindOneRowTest() {
  return Vectorize(TypeId::kBoolean, [](Result& out, int64_t rows) {
    if (rows > 1) return out.Fail("the subquery stands for one value, but has more than one row");
    out.Set(true);
  });
}

FunctionPtr BindNot() {
  return Vectorize(TypeId::kBoolean, [](Result& out, bool value) { out.Set(!value); });
}

FunctionPtr BindIs(std::optional<bool> value) {
  if (!value) return std::make_unique<NullTest>();
  return Vectorize(TypeId::kBoolean, [value](Result& out, std::optional<bool> found) { out.Set(found == value); });
}

}  // namespace etl::sql

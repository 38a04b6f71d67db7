#pragma once

// Which types the operands of an operator are converted to, and what comes out. These are SeaTunnel's rules, unless
// a name says otherwise: another dialect is another set of them, and not another binder.

#include <optional>
#include <span>
#include <string_view>

#include "engine/data/type.h"
#include "transforms/sql/parser/ast.h"

namespace etl::sql {

/// What the rules need to know of an operand.
struct OperandType {
  Type type;
  /// The decimal type that holds all digits of a literal such as 0.1 or '0.1'. Beside an exact number it is one too.
  std::optional<Type> exact;
};

struct BinaryTypes {
  Type left;
  Type right;
  Type result;
};

/// Nothing if the text is no number, or needs more than 38 digits.
std::optional<Type> ExactTypeOf(std::string_view number);
/// Likewise, but zeros at the end count, and a number with an exponent has none.
std::optional<Type> FlinkExactTypeOf(std::string_view number);

/// These give nothing if the operator does not apply.
std::optional<BinaryTypes> ArithmeticTypes(char symbol, const OperandType& left, const OperandType& right);
std::optional<BinaryTypes> FlinkArithmeticTypes(char symbol, const OperandType& left, const OperandType& right);
std::optional<BinaryTypes> SparkArithmeticTypes(char symbol, const OperandType& left, const OperandType& right);
std::optional<BinaryTypes> ComparisonTypes(const OperandType& left, const OperandType& right);
std::optional<BinaryTypes> SparkComparisonTypes(std::string_view symbol, const Type& left, const Type& right);

/// The type of a CASE, a COALESCE or the elements of an array with these values, if there is one.
std::optional<Type> CommonType(std::span<const OperandType> values);
std::optional<Type> SparkCommonType(std::span<const OperandType> values);

/// The type that a kType names. Throws QueryError.
Type CastTarget(const Expr& spelling);

}  // namespace etl::sql

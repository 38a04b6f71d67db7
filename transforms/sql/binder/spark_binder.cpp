#include <fmt/core.h>

#include <array>
#include <utility>

#include "engine/data/text.h"
#include "transforms/sql/binder/expression_binder.h"
#include "transforms/sql/functions/operators.h"
#include "transforms/sql/query_error.h"

namespace etl::sql {

ExpressionBinder::Operand ExpressionBinder::ComputeAsSpark(const Name& symbol, const Operand& left,
                                                           const Operand& right, const Expr& site) {
  const bool truncates = EqualsIgnoringCase(symbol.text, "DIV");
  const char operation = truncates ? '/' : symbol.text.front();
  // Beside a decimal, a whole literal has only as many digits as it needs.
  const auto type_of = [](const Operand& side) {
    const Expr& bare = Unparenthesized(*side.source);
    const bool is_whole = bare.kind == ExprKind::kNumber && side.type().IsInteger();
    return OperandType{side.type(), is_whole ? ExactTypeOf(bare.text) : std::nullopt};
  };
  const std::optional<BinaryTypes> types = SparkArithmeticTypes(operation, type_of(left), type_of(right));
  if (!types) {
    throw QueryError(symbol.offset, fmt::format("{} needs numbers, but has {} and {}", symbol.text,
                                                left.type().ToString(), right.type().ToString()));
  }
  const std::array operands{Convert(left, types->left), Convert(right, types->right)};
  const Operand result{Call(BindSparkArithmetic(operation, types->left, types->right, types->result), operands, site),
                       &site};
  return truncates ? Convert(result, TypeId::kBigInt) : result;
}

/// Text that does not convert counts as null.
ExpressionPtr ExpressionBinder::BindNullSafeEquality(const Expr& expr) {
  const std::vector<Operand> sides = BindAll(expr.operands);
  const BinaryTypes types = RequireComparable("=", sides[0], sides[1], expr);
  return Call(BindNullSafe(BindComparison("=", types.left, types.right)),
              std::array{Convert(sides[0], types.left), Convert(sides[1], types.right)}, expr);
}

/// The value and all of the list get one type, so with any text among them they compare as text.
ExpressionPtr ExpressionBinder::BindSparkIn(const Operand& value, const Expr& expr) {
  std::vector<Operand> all = BindAll(std::span(expr.operands).subspan(1));
  all.insert(all.begin(), value);
  for (size_t i = 0; ExpressionPtr & converted : Unify(all, expr)) all[i++].expression = std::move(converted);
  return BindIn(all[0], std::span(all).subspan(1), expr);
}

ExpressionPtr ExpressionBinder::BindIfNotNull(const Expr& expr) {
  const std::vector<Operand> operands = BindAll(expr.operands);
  const std::vector<ExpressionPtr> values = Unify(std::span(operands).subspan(1), expr);
  return MakeCase({{Call(BindIs(std::nullopt), std::span(operands).first(1), expr), values[1]}, {nullptr, values[0]}});
}

}  // namespace etl::sql

#include "transforms/sql/planner/expressions.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "engine/data/number_text.h"
#include "engine/data/text.h"
#include "transforms/sql/functions/builtin.h"
#include "transforms/sql/parser/printer.h"
#include "transforms/sql/planner/spark_aggregates.h"
#include "transforms/sql/query_error.h"
#include "transforms/sql/stateful/aggregate.h"

namespace etl::sql::planner {
namespace {

Expr SpellingOf(const Type& type, size_t offset) {
  Expr spelling{.kind = ExprKind::kType, .offset = offset};
  if (type.id() == TypeId::kDecimal) {
    spelling.text = "DECIMAL";
    spelling.names = {{std::to_string(type.precision())}, {std::to_string(type.scale())}};
  } else if (type.IsNested()) {
    spelling.text = type.id() == TypeId::kArray ? "ARRAY" : (type.id() == TypeId::kMap ? "MAP" : "ROW");
    for (const Field& child : type.children()) {
      if (type.id() == TypeId::kRow) spelling.names.push_back({child.name});
      spelling.operands.push_back(SpellingOf(child.type, offset));
    }
  } else {
    spelling.text = AsciiUpper(type.ToString());
  }
  return spelling;
}

}  // namespace

bool IsAggregateCall(const Expr& expr, const FunctionCatalog& functions) {
  if (expr.kind == ExprKind::kFilter) return true;
  return expr.kind == ExprKind::kCall && functions.Find(expr.text) == nullptr && !OutranksUserFunction(expr.text) &&
         (IsAggregate(AsciiUpper(expr.text), functions) ||
          (expr.dialect == Dialect::kSpark && IsSparkAggregate(expr.text)));
}

const Expr* FindVaryingCall(const Expr& expr, const FunctionCatalog& functions) {
  return FindNode(expr, [&](const Expr& node) {
    if (node.kind != ExprKind::kCall) return false;
    if (functions.Find(node.text) != nullptr && !OutranksUserFunction(node.text)) return false;
    const BuiltinFunction* function = FindBuiltin(node.text, node.dialect);
    if (function == nullptr || !function->doc.varies) return false;
    // The last argument of one that has any is a seed or an IV, which fixes its result.
    return function->parameters.empty() || node.operands.size() < function->parameters.size();
  });
}

void RequireRepeatable(const Expr& expr, const FunctionCatalog& functions) {
  const Expr* call = FindVaryingCall(expr, functions);
  if (call == nullptr) return;
  throw QueryError(
      call->offset,
      fmt::format("{} gives another value when a row is taken back, so the retraction could not find its row; "
                  "compute it before the rows begin to change, or only in the last select list, beside the whole key",
                  Describe(*call)));
}

void AddColumnsOf(const Expr& expr, ColumnSet& columns) {
  if (expr.kind == ExprKind::kColumn) columns.insert(expr.names[0].text);
  for (const Expr& operand : expr.operands) AddColumnsOf(operand, columns);
}

bool ReadsOnly(const Expr& expr, const ColumnSet& columns) {
  return !FindNode(
      expr, [&](const Expr& node) { return node.kind == ExprKind::kColumn && !columns.contains(node.names[0].text); });
}

bool ReadsAny(const Expr& expr, const ColumnSet& columns) {
  return FindNode(expr, [&](const Expr& node) {
           return node.kind == ExprKind::kColumn && columns.contains(node.names[0].text);
         }) != nullptr;
}

const std::string* AsColumn(const Expr& expr) {
  const Expr& bare = Unparenthesized(expr);
  return bare.kind == ExprKind::kColumn && bare.names.size() == 1 ? &bare.names[0].text : nullptr;
}

std::optional<int64_t> AsInteger(const Expr& expr) {
  const Expr& bare = Unparenthesized(expr);
  return bare.kind == ExprKind::kNumber ? ParseInteger(bare.text) : std::nullopt;
}

bool SameExpr(const Expr& left, const Expr& right) {
  const Expr& a = Unparenthesized(left);
  const Expr& b = Unparenthesized(right);
  if (a.kind != b.kind || a.negated != b.negated) return false;
  const bool same_text = a.kind == ExprKind::kString ? a.text == b.text : EqualsIgnoringCase(a.text, b.text);
  const auto same_name = [&](const Name& x, const Name& y) {
    return a.kind == ExprKind::kCall || a.kind == ExprKind::kInterval || (x.any_case && y.any_case)
               ? EqualsIgnoringCase(x.text, y.text)
               : x.text == y.text;
  };
  return (same_text || a.kind == ExprKind::kColumn) && std::ranges::equal(a.names, b.names, same_name) &&
         std::ranges::equal(a.operands, b.operands, SameExpr);
}

std::vector<const Expr*> Conjuncts(const Expr& condition) {
  const Expr& bare = Unparenthesized(condition);
  if (bare.kind != ExprKind::kAnd) return {&condition};
  std::vector<const Expr*> all;
  for (const Expr& operand : bare.operands) {
    const std::vector<const Expr*> inner = Conjuncts(operand);
    all.insert(all.end(), inner.begin(), inner.end());
  }
  return all;
}

Expr ColumnRef(const std::string& column, size_t offset, std::string shown) {
  return {.kind = ExprKind::kColumn,
          .offset = offset,
          .text = std::move(shown),
          .names = {{.text = column, .offset = offset}}};
}

Expr Combine(ExprKind kind, std::vector<Expr> operands, std::string text) {
  return {.kind = kind, .offset = operands.front().offset, .text = std::move(text), .operands = std::move(operands)};
}

Expr Truth(bool value, size_t offset) {
  return {.kind = ExprKind::kBoolean, .offset = offset, .text = value ? "true" : "false"};
}

Expr IsTrue(Expr condition) { return Combine(ExprKind::kIsBoolean, {std::move(condition)}, "TRUE"); }

Expr AllOf(std::vector<Expr> conditions) {
  return conditions.size() == 1 ? std::move(conditions[0]) : Combine(ExprKind::kAnd, std::move(conditions));
}

Expr Coalesce(Expr value, Expr fallback) {
  return Combine(ExprKind::kCall, {std::move(value), std::move(fallback)}, "COALESCE");
}

Expr CastTo(Expr value, const Type& type, std::string_view cast) {
  Expr spelling = SpellingOf(type, value.offset);
  return Combine(ExprKind::kCast, {std::move(value), std::move(spelling)}, std::string(cast));
}

}  // namespace etl::sql::planner

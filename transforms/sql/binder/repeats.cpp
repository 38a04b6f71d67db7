#include "transforms/sql/binder/repeats.h"

#include <fmt/core.h>

#include <utility>

namespace etl::sql {

ExpressionPtr Repeats::Share(const Expr& expr, ExpressionPtr bound, Slot& free_slot) {
  const Expr& bare = Unparenthesized(expr);
  if (bare.kind == ExprKind::kColumn || bound->constant()) return bound;
  std::shared_ptr<SharedValue>& value = values_[NumberOf(bare)];
  if (!value) {
    value = std::make_shared<SharedValue>();
  } else if (!value->slot) {
    value->slot = free_slot++;
  }
  return MakeShared(value, std::move(bound));
}

size_t Repeats::NumberOf(const Expr& expr) {
  if (const auto known = numbers_by_address_.find(&expr); known != numbers_by_address_.end()) return known->second;
  std::string key =
      fmt::format("{} {} {} {}:{}", static_cast<int>(expr.kind), expr.negated, expr.bare, expr.text.size(), expr.text);
  for (const Name& name : expr.names) key += fmt::format(" {} {}:{}", name.quoted, name.text.size(), name.text);
  for (const Expr& operand : expr.operands) key += fmt::format(" {}", NumberOf(Unparenthesized(operand)));
  return numbers_by_address_[&expr] = numbers_.try_emplace(std::move(key), numbers_.size()).first->second;
}

}  // namespace etl::sql

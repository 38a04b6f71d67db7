#include <absl/strings/str_split.h>

#include <algorithm>
#include <utility>

#include "engine/data/event_time.h"
#include "engine/data/text.h"
#include "transforms/sql/binder/fields.h"
#include "transforms/sql/parser/interval.h"
#include "transforms/sql/parser/printer.h"
#include "transforms/sql/planner/builder.h"
#include "transforms/sql/query_error.h"

namespace etl::sql::planner {
namespace {

/// The interval that text such as '1 hour 30 minutes' spells.
Expr AsInterval(const Expr& literal) {
  const auto wrong = [&] {
    return QueryError(literal.offset, "expected a duration in quotes such as '10 minutes', in weeks or a shorter unit");
  };
  const auto interval = [&](const std::string& count, const std::string& unit) {
    return Expr{.kind = ExprKind::kInterval, .offset = literal.offset, .text = count, .names = {{unit}}};
  };
  std::vector<std::string> words = absl::StrSplit(literal.text, ' ', absl::SkipEmpty());
  if (!words.empty() && EqualsIgnoringCase(words[0], "INTERVAL")) words.erase(words.begin());
  if (literal.kind != ExprKind::kString || words.empty() || words.size() % 2 != 0) throw wrong();
  int64_t total = 0;
  for (size_t i = 0; i < words.size(); i += 2) {
    const std::optional<int64_t> millis =
        IsIntervalUnit(words[i + 1]) ? IntervalOf(interval(words[i], words[i + 1])).millis : std::nullopt;
    total += millis.value_or(0);
    if (!millis || total > kLargestMillis || total < -kLargestMillis) throw wrong();
  }
  return interval(std::to_string(total), "MILLISECOND");
}

}  // namespace

Expr Builder::ResolveSparkWindow(Block& block, const Expr& call) {
  const std::vector<Expr>& given = call.operands;
  if (given.size() < 2 || given.size() > 4) {
    throw QueryError(call.offset, "WINDOW takes a time, a size, and perhaps a slide and an offset");
  }
  Expr time = Resolve(block, given[0], Clause::kArgument);
  if (!CanBeEventTime(columns_.TypeOf(time))) time = CastTo(std::move(time), TypeId::kTimestamp);
  time = ColumnRef(Materialize(block.relation, time, columns_), time.offset, Describe(given[0]));
  Expr has_time = Combine(ExprKind::kIsNull, {time});
  has_time.negated = true;
  AddFilter(block.relation, std::move(has_time), columns_);

  const Expr size = AsInterval(given[1]);
  const Expr slide = given.size() > 2 ? AsInterval(given[2]) : size;
  const bool overlaps = slide.text != size.text;
  Expr window{.kind = ExprKind::kCall, .offset = call.offset, .text = overlaps ? "HOP" : "TUMBLE", .operands = {time}};
  if (overlaps) window.operands.push_back(slide);
  window.operands.push_back(size);
  if (given.size() > 3) window.operands.push_back(AsInterval(given[3]));
  return window;
}

std::optional<Expr> Builder::ResolveSparkBounds(const Block& block, const Expr& expr) {
  if (!block.grouping || block.grouping->spark_window == nullptr) return std::nullopt;
  const bool is_path = expr.kind == ExprKind::kColumn && Means(expr.names[0], "window");
  if (!is_path && !SameExpr(expr, *block.grouping->spark_window)) return std::nullopt;
  const WindowBounds& bounds = block.grouping->bounds;
  Expr row{.kind = ExprKind::kCall, .offset = expr.offset, .text = "NAMED_STRUCT", .dialect = Dialect::kSpark};
  for (const auto& [name, column] : {std::pair{"start", bounds.start}, std::pair{"end", bounds.end}}) {
    Expr bound = ColumnRef(column, expr.offset, std::string("window.") + name);
    if (is_path && expr.names.size() == 2 && Means(expr.names[1], name)) return bound;
    row.operands.insert(row.operands.end(), {{.kind = ExprKind::kString, .offset = expr.offset, .text = name}, bound});
  }
  if (is_path && expr.names.size() > 1) throw QueryError(expr.names[1].offset, "a window has only a start and an end");
  return row;
}

std::vector<NamedExpr> Builder::ResolveMembers(Block& block, const Expr& star) {
  const Expr row = Resolve(block, star, Clause::kSelect);
  block.selects_open |= columns_.blank().reads_open && !block.grouping;
  const Type type = columns_.TypeOf(row);
  std::vector<NamedExpr> members;
  for (const Field& member : MembersOfStar(type, star)) {
    Expr value = row.kind == ExprKind::kColumn ? row : Combine(ExprKind::kAccess, {row});
    value.names.push_back({.text = member.name, .offset = star.offset});
    if (value.kind == ExprKind::kColumn) value.text += "." + member.name;
    members.push_back({member.name, std::move(value)});
  }
  return members;
}

}  // namespace etl::sql::planner

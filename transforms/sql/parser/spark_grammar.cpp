#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "engine/data/text.h"
#include "transforms/sql/parser/grammar.h"
#include "transforms/sql/parser/spark_names.h"
#include "transforms/sql/query_error.h"

namespace etl::sql {
namespace {

Expr CastOf(Expr value, std::string type) {
  const size_t offset = value.offset;
  Expr spelling{.kind = ExprKind::kType, .offset = offset, .text = std::move(type)};
  return {
      .kind = ExprKind::kCast, .offset = offset, .text = "CAST", .operands = {std::move(value), std::move(spelling)}};
}

void AddTableNames(const TableRef& table, std::vector<std::string>& names) {
  if (table.kind == TableRef::Kind::kNamed || table.alias) names.push_back(table.alias.value_or(table.name).text);
  if (table.view && table.view->alias) names.push_back(table.view->alias->text);
  for (const TableRef& input : table.inputs) AddTableNames(input, names);
}

}  // namespace

std::optional<Expr> Grammar::ParseSparkPrimary() {
  const size_t offset = Peek().offset;
  if (Peek().kind == TokenKind::kNumber) return ParseSparkNumber("", offset);
  if (!At("(", 1)) return std::nullopt;
  if (At("EXTRACT")) return ParseSparkExtract();
  if (At("STRUCT")) return ParseSparkStruct();
  if (At("UNIX_TIMESTAMP") && At(")", 2)) {
    Expr call = ParseCall();
    call.operands.push_back({.kind = ExprKind::kCall, .offset = offset, .text = "NOW"});
    return call;
  }
  if (!AtAny({"BOOLEAN", "TINYINT", "SMALLINT", "INT", "BIGINT", "FLOAT", "DOUBLE", "STRING", "BINARY", "DATE",
              "TIMESTAMP"})) {
    return std::nullopt;
  }
  std::string type = Advance().text;
  Advance();
  Expr value = ParseExpr();
  Expect(")");
  return CastOf(std::move(value), std::move(type));
}

/// A suffix gives the type, as in 10L.
Expr Grammar::ParseSparkNumber(std::string_view sign, size_t offset) {
  constexpr std::pair<std::string_view, std::string_view> kSuffixes[] = {
      {"L", "BIGINT"}, {"S", "SMALLINT"}, {"Y", "TINYINT"}, {"D", "DOUBLE"}};
  std::string digits = std::string(sign) + Advance().text;
  std::string suffix;
  for (; absl::ascii_isalpha(digits.back()); digits.pop_back()) suffix.insert(0, 1, absl::ascii_toupper(digits.back()));
  if (suffix == "BD" && digits.find_first_of(".eE") == std::string::npos) digits += '.';
  Expr number{.kind = ExprKind::kNumber, .offset = offset, .text = std::move(digits)};
  for (const auto& [letter, type] : kSuffixes) {
    if (suffix == letter) return CastOf(std::move(number), std::string(type));
  }
  return number;
}

Expr Grammar::ParseSparkExtract() {
  Expr call = TakeLiteral(ExprKind::kCall);
  Advance();
  if (!AtAny({"YEAR", "QUARTER", "MONTH", "WEEK", "DAY", "DAYOFWEEK", "HOUR", "MINUTE", "SECOND"})) {
    Fail("YEAR, QUARTER, MONTH, WEEK, DAY, DAYOFWEEK, HOUR, MINUTE or SECOND");
  }
  call.text = At("WEEK") ? "WEEKOFYEAR" : At("DAY") ? "DAYOFMONTH" : Peek().text;
  Advance();
  Expect("FROM");
  call.operands.push_back(ParseExpr());
  Expect(")");
  return call;
}

/// A member is named by AS, or as the column that it is, or else by its place.
Expr Grammar::ParseSparkStruct() {
  Expr call{.kind = ExprKind::kCall, .offset = Advance().offset, .text = "named_struct"};
  Advance();
  do {
    if (At("*")) Refuse("STRUCT(*)", "name the columns");
    Expr value = ParseExpr();
    std::string name = Take("AS")                        ? ParseMember().text
                       : value.kind == ExprKind::kColumn ? value.names.back().text
                                                         : fmt::format("col{}", call.operands.size() / 2 + 1);
    call.operands.push_back({.kind = ExprKind::kString, .offset = value.offset, .text = std::move(name)});
    call.operands.push_back(std::move(value));
  } while (Take(","));
  Expect(")");
  return call;
}

bool Grammar::ParseSparkPredicate(Expr& value) {
  Expr predicate{.offset = Peek().offset};
  bool negated = false;
  if (const size_t word = At("NOT") ? 1 : 0; At("RLIKE", word) || At("REGEXP", word)) {
    negated = Take("NOT");
    Advance();
    predicate.kind = ExprKind::kCall;
    predicate.text = "RLIKE";
  } else if (At("IS") && At("DISTINCT", At("NOT", 1) ? 2 : 1)) {
    Advance();
    negated = !Take("NOT");
    Advance();
    Expect("FROM");
    predicate.kind = ExprKind::kComparison;
    predicate.text = "<=>";
  } else {
    return false;
  }
  predicate.operands.push_back(std::move(value));
  predicate.operands.push_back(ParseConcat());
  value = negated ? Expr{.kind = ExprKind::kNot, .offset = predicate.offset, .operands = {predicate}} : predicate;
  return true;
}

bool Grammar::ParseSparkGenerator(QueryBlock& block, std::vector<LateralView>& views) {
  if (!At("(", 1) || !AtAny({"EXPLODE", "POSEXPLODE", "EXPLODE_OUTER", "POSEXPLODE_OUTER"})) return false;
  if (!views.empty()) Refuse("a second EXPLODE among the items", "write each as a LATERAL VIEW");
  const Name function = TakeName();
  const std::string upper = AsciiUpper(function.text);
  LateralView view{.function = {.text = upper.substr(0, upper.find('_')), .offset = function.offset},
                   .outer = upper.ends_with("_OUTER"),
                   .keeps_nulls = true,
                   .hidden = true};
  Advance();
  view.argument = ParseExpr();
  Expect(")");
  std::vector<Name> aliases;
  if (Take("AS") || AtName()) {
    aliases = At("(") ? ParseColumnNames() : std::vector{ParseMember()};
  } else {
    if (upper.starts_with("POS")) aliases.push_back({.text = "pos", .offset = function.offset});
    aliases.push_back({.text = "col", .offset = function.offset});
  }
  for (Name& alias : aliases) {
    // Under a name of its own, so that it hides no column from the other clauses.
    view.columns.push_back({.text = fmt::format("({})", alias.text), .offset = alias.offset});
    Expr column{.kind = ExprKind::kColumn, .offset = function.offset, .names = {view.columns.back()}};
    block.items.push_back({.expr = std::move(column), .alias = std::move(alias)});
  }
  views.push_back(std::move(view));
  return true;
}

/// Names the items, which needs the names of the tables, and puts the views of the items after those.
void Grammar::FinishSparkBlock(QueryBlock& block, std::vector<LateralView> views) {
  std::vector<std::string> tables;
  AddTableNames(block.from, tables);
  for (SelectItem& item : block.items) {
    if (item.alias || item.expr.kind == ExprKind::kColumn) continue;
    item.alias = {.text = SparkColumnName(item.expr, tables), .offset = item.expr.offset};
  }
  for (LateralView& view : views) {
    TableRef lateral{.kind = TableRef::Kind::kLateral, .offset = view.function.offset, .view = std::move(view)};
    lateral.inputs.push_back(std::move(block.from));
    block.from = std::move(lateral);
  }
}

}  // namespace etl::sql

#include "transforms/sql/parser/spark_names.h"

#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include <algorithm>
#include <string_view>

#include "engine/data/text.h"
#include "transforms/sql/parser/printer.h"

namespace etl::sql {
namespace {

/// A function that is not shown as it is written, in lower case. With `count` arguments, `rest` follows them.
struct ShownFunction {
  std::string_view written;
  std::string_view shown;
  size_t count = 0;
  std::string_view rest;
};

constexpr ShownFunction kShownFunctions[] = {
    {"ceil", "CEIL"},
    {"ceiling", "CEIL"},
    {"char_length", "length"},
    {"exp", "EXP"},
    {"first", "first", 1, ", false"},
    {"first_value", "first", 1, ", false"},
    {"floor", "FLOOR"},
    {"from_unixtime", "from_unixtime", 1, ", yyyy-MM-dd HH:mm:ss"},
    {"last", "last", 1, ", false"},
    {"last_value", "last", 1, ", false"},
    {"lcase", "lower"},
    {"ln", "LOG"},
    {"locate", "locate", 2, ", 1"},
    {"log", "LOG"},
    {"log10", "LOG10"},
    {"log2", "LOG2"},
    {"mean", "avg"},
    {"now", "current_timestamp"},
    {"pow", "POWER"},
    {"power", "POWER"},
    {"regexp_extract", "regexp_extract", 2, ", 1"},
    {"replace", "replace", 2, ", "},
    {"round", "round", 1, ", 0"},
    {"sqrt", "SQRT"},
    {"std", "stddev_samp"},
    {"stddev", "stddev_samp"},
    {"substr", "substring", 2, ", 2147483647"},
    {"substring", "substring", 2, ", 2147483647"},
    {"ucase", "upper"},
    {"unix_timestamp", "unix_timestamp", 1, ", yyyy-MM-dd HH:mm:ss"},
    {"variance", "var_samp"},
};

class SparkNamer {
 public:
  explicit SparkNamer(std::span<const std::string> tables) : tables_(tables) {}

  std::string Show(const Expr& expr) const {
    const std::string shown = ShowPositive(expr);
    return expr.negated && expr.kind != ExprKind::kIsNull ? fmt::format("(NOT {})", shown) : shown;
  }

 private:
  std::string ShowPositive(const Expr& expr) const {
    const auto operand = [&](size_t index) { return Show(expr.operands[index]); };
    switch (expr.kind) {
      case ExprKind::kBoolean:
        return absl::AsciiStrToLower(expr.text);
      case ExprKind::kString:
        return expr.text;
      case ExprKind::kColumn:
        return ShowPath(expr.names);
      case ExprKind::kParentheses:
        return operand(0);
      case ExprKind::kSign:
        return expr.text == "+" ? operand(0) : fmt::format("(- {})", operand(0));
      case ExprKind::kNot:
        return fmt::format("(NOT {})", operand(0));
      case ExprKind::kAnd:
      case ExprKind::kOr:
      case ExprKind::kConcat:
      case ExprKind::kArithmetic:
        return ShowRun(expr);
      case ExprKind::kComparison:
        if (expr.text == "<>" || expr.text == "!=") return fmt::format("(NOT ({} = {}))", operand(0), operand(1));
        return fmt::format("({} {} {})", operand(0), expr.text, operand(1));
      case ExprKind::kIsNull:
        return fmt::format("({} IS {}NULL)", operand(0), expr.negated ? "NOT " : "");
      case ExprKind::kBetween:
        return fmt::format("(({0} >= {1}) AND ({0} <= {2}))", Brief(operand(0)), operand(1), operand(2));
      case ExprKind::kIn:
        return fmt::format("({} IN ({}))", operand(0), ShowList(expr, 1));
      case ExprKind::kLike:
        return fmt::format("{} LIKE {}", operand(0), operand(1));
      case ExprKind::kCase:
      case ExprKind::kSimpleCase:
        return ShowCase(expr);
      case ExprKind::kCast:
        return fmt::format("CAST({} AS {})", operand(0), ShowType(expr.operands[1]));
      case ExprKind::kAccess:
        return ShowAccess(expr);
      case ExprKind::kCall:
        return ShowCall(expr);
      case ExprKind::kStar:
        return "1";
      case ExprKind::kDistinct:
        return "DISTINCT " + operand(0);
      default:
        return DescribeWhole(expr);
    }
  }

  /// For text that a name repeats, which nesting would otherwise double at each level.
  static std::string Brief(const std::string& shown) {
    constexpr size_t kLongest = 1000;
    return shown.size() > kLongest ? "..." : shown;
  }

  std::string ShowPath(std::span<const Name> path) const {
    const auto is_table = [&](const std::string& table) { return EqualsIgnoringCase(table, path[0].text); };
    if (path.size() > 1 && std::ranges::any_of(tables_, is_table)) path = path.subspan(1);
    std::string shown = path[0].text;
    for (const Name& name : path.subspan(1)) shown += "." + name.text;
    return path.size() == 1 ? shown : fmt::format("{} AS `{}`", shown, path.back().text);
  }

  std::string ShowRun(const Expr& run) const {
    const bool joins = run.kind == ExprKind::kConcat;
    std::string shown;
    for (size_t i = 1; i < run.operands.size(); ++i) shown += joins ? "concat(" : "(";
    shown += Show(run.operands[0]);
    for (size_t i = 1; i < run.operands.size(); ++i) {
      const std::string symbol = run.kind == ExprKind::kArithmetic ? " " + run.names[i - 1].text
                                 : joins                           ? ","
                                 : run.kind == ExprKind::kAnd      ? " AND"
                                                                   : " OR";
      shown += fmt::format("{} {})", symbol, Show(run.operands[i]));
    }
    return shown;
  }

  std::string ShowList(const Expr& expr, size_t first) const {
    std::string shown;
    for (size_t i = first; i < expr.operands.size(); ++i) {
      shown.append(i > first ? ", " : "") += IsSecretOperand(expr, i) ? "***" : Show(expr.operands[i]);
    }
    return shown;
  }

  std::string ShowCase(const Expr& expr) const {
    const bool is_simple = expr.kind == ExprKind::kSimpleCase;
    const std::string value = is_simple ? Brief(Show(expr.operands[0])) : "";
    std::span<const Expr> rest = std::span(expr.operands).subspan(is_simple ? 1 : 0);
    std::string shown = "CASE";
    for (; rest.size() >= 2; rest = rest.subspan(2)) {
      const std::string test = is_simple ? fmt::format("({} = {})", value, Show(rest[0])) : Show(rest[0]);
      shown += fmt::format(" WHEN {} THEN {}", test, Show(rest[1]));
    }
    return shown + (rest.empty() ? "" : " ELSE " + Show(rest[0])) + " END";
  }

  static std::string ShowType(const Expr& type) {
    std::string shown = AsciiUpper(ToSql(type));
    std::erase(shown, ' ');
    return shown == "INTEGER" ? "INT" : shown == "LONG" ? "BIGINT" : shown;
  }

  std::string ShowAccess(const Expr& expr) const {
    size_t next = 0;
    std::string shown = Show(expr.operands[next++]);
    for (const Name& name : expr.names) {
      shown += name.text.empty() ? fmt::format("[{}]", Show(expr.operands[next++])) : "." + name.text;
    }
    return shown;
  }

  std::string ShowCall(const Expr& call) const {
    const std::string name = absl::AsciiStrToLower(call.text);
    if (name == "rlike" && call.operands.size() == 2) {
      return fmt::format("{} RLIKE {}", Show(call.operands[0]), Show(call.operands[1]));
    }
    const std::string arguments = ShowList(call, 0);
    if (name == "if") return fmt::format("(IF({}))", arguments);
    if (name == "isnull") return fmt::format("({} IS NULL)", arguments);
    if (name == "isnotnull") return fmt::format("({} IS NOT NULL)", arguments);
    if (name == "log" && call.operands.size() == 1) return fmt::format("LOG(E(), {})", arguments);
    if (name == "window") return "window";
    const auto* function = std::ranges::find(kShownFunctions, name, &ShownFunction::written);
    if (function == std::end(kShownFunctions)) return fmt::format("{}({})", name, arguments);
    return fmt::format("{}({}{})", function->shown, arguments,
                       call.operands.size() == function->count ? function->rest : "");
  }

  std::span<const std::string> tables_;
};

}  // namespace

std::string SparkColumnName(const Expr& expr, std::span<const std::string> tables) {
  const Expr* bare = &Unparenthesized(expr);
  while (bare->kind == ExprKind::kCast) bare = &Unparenthesized(bare->operands[0]);
  return bare->kind == ExprKind::kColumn ? bare->names.back().text : SparkNamer(tables).Show(expr);
}

}  // namespace etl::sql

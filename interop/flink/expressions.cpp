#include "interop/flink/expressions.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "config/known_secrets.h"
#include "engine/data/column_builder.h"
#include "engine/data/text.h"
#include "engine/data/value_text.h"
#include "interop/flink/casts.h"
#include "interop/flink/functions.h"
#include "interop/flink/patterns.h"
#include "transforms/sql/binder/expression_binder.h"
#include "transforms/sql/parser/interval.h"
#include "transforms/sql/planner/expressions.h"

namespace etl::flink {
namespace {

using sql::Expr;
using sql::ExprKind;

Value Parsed(std::string_view text, const Type& type) {
  ColumnBuilder builder(type, 1);
  if (!AppendParsed(builder, text)) throw Unsupported(WhyNotParsed(type, text));
  return Literal(builder.Finish());
}

Value Truth(std::string sql) { return {std::move(sql), TypeId::kBoolean, true}; }

/// What is computed from a secret must not be printed in its place.
bool HoldsSecret(const Expr& expr) {
  const auto is_secret = [](const Expr& node) {
    return (node.kind == ExprKind::kString || node.kind == ExprKind::kNumber) && MaskSecrets(node.text) != node.text;
  };
  return sql::planner::FindNode(expr, is_secret) != nullptr;
}

Value AddInterval(const Value& start, bool subtracts, const Expr& literal, sql::Dialect dialect) {
  const sql::Interval span = sql::IntervalOf(literal);
  Value moment = start;
  if (start.type == TypeId::kString || (start.type == TypeId::kDate && span.below_day)) {
    moment = Convert(start, TypeId::kTimestamp, dialect);
  }
  // In this form Flink knows the bounds of an interval join.
  if (span.millis && moment.type == TypeId::kTimestamp) {
    return {fmt::format("{} {} {}", moment.Atom(), subtracts ? '-' : '+', Duration(*span.millis)), moment.type, true};
  }
  const Value count = Parsed(std::to_string(subtracts ? -span.count : span.count), TypeId::kBigInt);
  return WriteFunction(
      {.name = "DATEADD", .arguments = {moment, count, Parsed(span.unit, TypeId::kString)}, .type = moment.type});
}

/// A float keeps its exact value in arithmetic and comparisons, unlike in a cast.
Value Widened(const Value& number) {
  return number.type == TypeId::kFloat ? PlainCast(number.sql, TypeId::kDouble) : number;
}

int WholeDigits(const Type& decimal) { return decimal.precision() - decimal.scale(); }

/// Beyond 38 digits, Flink gives up places to keep the whole part.
int MostPlaces(int whole_digits) { return std::max(6, kMaxDecimalPrecision - whole_digits); }

/// Flink rounds a quotient to places of its own, and 0.4999996 must not become 0.5 before it is rounded to ours.
/// Nothing if Flink has too few places to avoid that.
std::optional<std::string> DecimalQuotient(const Value& left, const Value& right, int places) {
  const Type& a = left.type;
  const Type& b = right.type;
  const int flinks = std::min(std::max(6, a.scale() + b.precision() + 1), MostPlaces(WholeDigits(a) + b.scale()));
  // No quotient comes nearer to a half than the divisor's digits allow.
  if (flinks == places || flinks >= b.precision() + std::max(places, a.scale() - b.scale())) {
    return Fill("@0 / @1", {left.Atom(), right.Atom()});
  }
  // Without its remainder, the quotient ends one place after ours.
  const int needed = std::max(a.scale(), b.scale() + places + 1);
  if (needed > MostPlaces(std::max(WholeDigits(a), WholeDigits(b)) + 2)) return std::nullopt;
  const std::string unit = "0." + std::string(static_cast<size_t>(places), '0') + '1';
  return Fill("(@0 - MOD(@0, @1 * @2)) / @1", {left.Atom(), right.Atom(), unit});
}

Value Compute(char symbol, const Value& left, const Value& right, const Type& type) {
  const std::vector sides{left.Atom(), right.Atom()};
  if (type.IsFloating() && symbol == '%') throw Unsupported("the remainder of a float or double");
  const std::string sql =
      symbol == '%' ? Fill("MOD(@0, @1)", sides) : fmt::format("{} {} {}", sides[0], symbol, sides[1]);
  if (type.id() != TypeId::kDecimal) {
    const bool keeps_type = symbol != '%' && (left.type == type || right.type == type);
    return keeps_type ? Value{sql, type, true} : PlainCast(sql, type);
  }
  const int whole = symbol == '*' ? WholeDigits(left.type) + WholeDigits(right.type) + 1
                                  : std::max(WholeDigits(left.type), WholeDigits(right.type)) + 1;
  if (symbol != '/' && type.scale() <= MostPlaces(whole)) return PlainCast(sql, type);
  if (const auto quotient = symbol == '/' ? DecimalQuotient(left, right, type.scale()) : std::nullopt) {
    return PlainCast(*quotient, type);
  }
  throw Unsupported(fmt::format("{} {} {}, of which Flink keeps too few places,", left.type.ToString(), symbol,
                                right.type.ToString()));
}

}  // namespace

Value Member(const Value& owner, const std::string& name) {
  const std::span<const Field> children = owner.type.children();
  if (owner.type.id() == TypeId::kMap) return {ElementAt(owner, Parsed(name, children[0].type)), children[1].type};
  const std::optional<size_t> index = FindField(children, name);
  if (!index) throw Unsupported(fmt::format("the member {} of a {}", Excerpt(name), owner.type.ToString()));
  const bool is_path = owner.sql.ends_with('`') || owner.sql.ends_with(']');
  return {(is_path ? owner.Atom() : '(' + owner.sql + ')') + '.' + Quoted(name), children[*index].type};
}

ExpressionWriter::ExpressionWriter(std::vector<NamedValue> columns, const FunctionCatalog& functions,
                                   ScriptWriter& script, std::vector<std::string> table_names)
    : columns_(std::move(columns)), functions_(functions), script_(script), table_names_(std::move(table_names)) {
  for (const NamedValue& column : columns_) table_.columns.push_back({.name = column.name, .type = column.value.type});
}

Value ExpressionWriter::Probe(const Expr& expr) const {
  sql::Scope scope(table_, table_names_, select_);
  const sql::ExpressionPtr bound = sql::ExpressionBinder(scope, functions_, "").BindItem(expr);
  return {.type = bound->type(), .constant = bound->constant()};
}

Value ExpressionWriter::Write(const Expr& expr) {
  if (expr.dialect == sql::Dialect::kSpark) throw Unsupported("Spark's dialect");
  const Value known = Probe(expr);
  if (known.type.IsJson()) throw Unsupported("the type json");
  const bool folds = known.constant && !known.type.IsNested() &&
                     (expr.kind == ExprKind::kString || expr.kind == ExprKind::kNumber || !HoldsSecret(expr));
  return folds ? Literal(known.constant) : WriteNode(expr, known.type);
}

std::string ExpressionWriter::WriteCondition(const Expr& expr) {
  const Value condition = Convert(Write(expr), TypeId::kBoolean);
  const ExprKind kind = Unparenthesized(expr).kind;
  const bool binds_as_and = kind == ExprKind::kComparison || kind == ExprKind::kAnd || kind == ExprKind::kIsNull;
  return binds_as_and ? condition.sql : condition.Atom();
}

std::string ExpressionWriter::WriteJoinCondition(const Expr& expr) {
  const Expr& test = Unparenthesized(expr);
  if (test.kind != ExprKind::kComparison || test.text != "=" || test.negated) return WriteCondition(expr);
  const Operand left = Bind(test.operands[0]);
  const Operand right = Bind(test.operands[1]);
  const std::optional<sql::BinaryTypes> types = sql::ComparisonTypes(TypeOf(left), TypeOf(right));
  if (!types || !types->left.IsFloating()) return WriteCondition(expr);
  // Zeros of either sign are equal, and NaN equals nothing.
  const auto key = [&](const Operand& operand, const Type& type) {
    return Fill("CASE WHEN @0 = 0 THEN 0E0 WHEN ABS(@0) > 0 THEN @0 END", {Widened(As(operand, type)).Atom()});
  };
  return key(left, types->left) + " = " + key(right, types->right);
}

sql::OperandType ExpressionWriter::TypeOf(const Operand& operand) {
  const Type& type = operand.value.type;
  if (operand.source == nullptr || type.IsInteger()) return {type};
  const Expr& literal = Unparenthesized(*operand.source);
  if (literal.kind != ExprKind::kNumber && literal.kind != ExprKind::kString) return {type};
  const bool is_flinks = literal.is_flinks() && literal.kind == ExprKind::kNumber;
  return {type, (is_flinks ? sql::FlinkExactTypeOf : sql::ExactTypeOf)(literal.text)};
}

Value ExpressionWriter::As(const Operand& operand, const Type& type) const {
  if (operand.source == nullptr) return Convert(operand.value, type);
  const Expr& source = Unparenthesized(*operand.source);
  if (source.kind == ExprKind::kNumber && type.id() == TypeId::kDecimal) return Parsed(source.text, type);
  return Convert(operand.value, type, source.dialect);
}

Value ExpressionWriter::WriteNode(const Expr& expr, const Type& type) {
  const std::span<const Expr> operands = expr.operands;
  switch (expr.kind) {
    case ExprKind::kColumn:
      return WriteColumn(expr);
    case ExprKind::kAccess:
      return WriteAccess(expr);
    case ExprKind::kParentheses:
      return Write(operands[0]);
    case ExprKind::kSign: {
      Value number = As(Bind(operands[0]), type);
      return expr.text == "+" ? number : Value{'-' + number.Atom(), type, true};
    }
    case ExprKind::kArithmetic:
      return WriteArithmetic(expr);
    case ExprKind::kNot:
      return Truth("NOT " + As(Bind(operands[0]), type).Atom());
    case ExprKind::kAnd:
    case ExprKind::kOr: {
      std::vector<std::string> terms;
      for (const Expr& operand : operands) terms.push_back(WriteCondition(operand));
      return Truth(Joined(terms, expr.kind == ExprKind::kAnd ? " AND " : " OR "));
    }
    case ExprKind::kCase:
      return WriteCase(operands, nullptr, type);
    case ExprKind::kSimpleCase: {
      const Operand subject = Bind(operands[0]);
      return WriteCase(operands.subspan(1), &subject, type);
    }
    case ExprKind::kCast:
      return Convert(Write(operands[0]), type, expr.dialect, expr.text == "TRY_CAST");
    case ExprKind::kConcat:
    case ExprKind::kCall:
      return WriteCall(expr, type);
    case ExprKind::kSubquery: {
      Value value = Write(operands[0]);
      if (operands.size() == 1) return value;
      const std::string count = Write(operands[1]).sql;
      const std::string failure =
          Failure("a subquery has more than one row", PlainCast(count, TypeId::kString).sql, TypeId::kBoolean);
      return {Fill("CASE WHEN CASE WHEN @0 > 1 THEN @1 ELSE TRUE END THEN @2 END", {count, failure, value.sql}), type};
    }
    default:
      return WritePredicate(expr);
  }
}

Value ExpressionWriter::WriteColumn(const Expr& expr) {
  const sql::Scope scope(table_, table_names_, select_);
  const sql::Scope::Reference reference = scope.Resolve(expr.names);
  Value value = columns_[reference.path[0]].value;
  for (const size_t member : std::span(reference.path).subspan(1)) {
    value = Member(value, value.type.children()[member].name);
  }
  for (const sql::Name& name : reference.rest) value = Member(value, name.text);
  return value;
}

Value ExpressionWriter::WriteAccess(const Expr& expr) {
  Value value = Write(expr.operands[0]);
  for (size_t next = 1; const sql::Name& name : expr.names) {
    if (!name.text.empty() || value.type.id() == TypeId::kRow) {
      value = Member(value, name.text.empty() ? expr.operands[next++].text : name.text);
      continue;
    }
    Value key = Write(expr.operands[next++]);
    const Type element = value.type.children().back().type;
    if (value.type.id() == TypeId::kArray && !expr.is_flinks()) {
      key = Convert(key, TypeId::kBigInt);
      const bool is_known = key.constant && !key.constant->IsNull(0) && key.constant->Get<int64_t>(0) >= 0 &&
                            key.constant->Get<int64_t>(0) < INT32_MAX;
      key = is_known ? Parsed(std::to_string(key.constant->Get<int64_t>(0) + 1), TypeId::kInt)
                     : Value{Fill("CASE WHEN @0 >= 0 THEN @0 + 1 END", {key.Atom()}), key.type};
    }
    value = {ElementAt(value, key), element};
  }
  return value;
}

Value ExpressionWriter::WriteArithmetic(const Expr& expr) {
  const auto is_interval = [](const Expr& operand) { return Unparenthesized(operand).kind == ExprKind::kInterval; };
  const bool swaps = is_interval(expr.operands[0]);
  Operand left = Bind(expr.operands[swaps ? 1 : 0]);
  for (size_t i = 0; i < expr.names.size(); ++i) {
    const char symbol = expr.names[i].text.front();
    const Expr& next = expr.operands[swaps && i == 0 ? 0 : i + 1];
    if (is_interval(next)) {
      left = {AddInterval(left.value, symbol == '-', Unparenthesized(next), expr.dialect)};
      continue;
    }
    const Operand right = Bind(next);
    const std::optional<sql::BinaryTypes> types =
        (expr.is_flinks() ? sql::FlinkArithmeticTypes : sql::ArithmeticTypes)(symbol, TypeOf(left), TypeOf(right));
    if (!types) throw Unsupported(fmt::format("this use of {}", symbol));
    // Flink computes in the wider type of the two, even if that is a tinyint.
    const bool widens = types->result.id() != TypeId::kDecimal;
    const bool fits = types->result.IsInteger() && right.value.type.IsInteger();
    const auto operand = [&](const Operand& side, const Type& own) {
      if (own == TypeId::kFloat && types->result == TypeId::kDouble) return Widened(side.value);
      return As(side, widens ? types->result : own);
    };
    left = {
        Compute(symbol, operand(left, types->left), fits ? right.value : operand(right, types->right), types->result)};
  }
  return left.value;
}

std::string ExpressionWriter::Compare(std::string_view symbol, const Operand& left, const Operand& right) const {
  const std::optional<sql::BinaryTypes> types = sql::ComparisonTypes(TypeOf(left), TypeOf(right));
  if (!types || types->left.IsNested()) throw Unsupported("a comparison of " + left.value.type.ToString());
  const bool are_integers = left.value.type.IsInteger() && right.value.type.IsInteger();
  const auto side = [&](const Operand& operand, const Type& type) {
    return (are_integers ? operand.value : Widened(As(operand, type))).Atom();
  };
  // Flink's planner takes every value for equal to itself.
  if (left.value.type.IsFloating() && left.value.sql == right.value.sql) {
    throw Unsupported("a test for NaN that compares a number with itself");
  }
  return fmt::format("{} {} {}", side(left, types->left), symbol == "!=" ? "<>" : symbol, side(right, types->right));
}

Value ExpressionWriter::WriteIn(const Expr& expr) {
  const Operand subject = Bind(expr.operands[0]);
  std::vector<std::string> items;
  std::vector<std::string> tests;
  for (const Expr& written : std::span(expr.operands).subspan(1)) {
    const Operand item = Bind(written);
    const bool is_alike =
        item.value.type == subject.value.type && item.value.constant && !item.value.constant->IsNull(0);
    is_alike ? items.push_back(item.value.sql) : tests.push_back(Compare("=", subject, item));
  }
  if (!items.empty()) tests.push_back(fmt::format("{} IN ({})", subject.value.Atom(), Joined(items)));
  return Truth(Joined(tests, " OR "));
}

Value ExpressionWriter::WritePredicate(const Expr& expr) {
  const std::span<const Expr> operands = expr.operands;
  const std::string_view is = expr.negated ? "IS NOT" : "IS";
  Value test;
  switch (expr.kind) {
    case ExprKind::kIsNull:
      return Truth(fmt::format("{} {} NULL", Write(operands[0]).Atom(), is));
    case ExprKind::kIsBoolean:
      return Truth(fmt::format("{} {} {}", As(Bind(operands[0]), TypeId::kBoolean).Atom(), is, expr.text));
    case ExprKind::kComparison:
      test = Truth(Compare(expr.text, Bind(operands[0]), Bind(operands[1])));
      break;
    case ExprKind::kBetween: {
      const Operand subject = Bind(operands[0]);
      test = Truth(Compare(">=", subject, Bind(operands[1])) + " AND " + Compare("<=", subject, Bind(operands[2])));
      break;
    }
    case ExprKind::kIn:
      test = WriteIn(expr);
      break;
    case ExprKind::kLike: {
      // Flink's LIKE has a default escape.
      Call like{.name = "LIKE"};
      for (const Expr& operand : operands) like.arguments.push_back(As(Bind(operand), TypeId::kString));
      const std::string regex = LikeRegex(like.Constant(1), like.Constant(2));
      if (HoldsSecret(operands[1])) RememberSecret(regex);
      test = {Fill("REGEXP(@0, @1)", {like.arguments[0].sql, Text(regex)}), TypeId::kBoolean};
      break;
    }
    default:
      throw Unsupported("this kind of expression");
  }
  return expr.negated ? Truth("NOT " + test.Atom()) : test;
}

Value ExpressionWriter::WriteCase(std::span<const Expr> branches, const Operand* subject, const Type& type) {
  std::string sql = "CASE";
  for (; branches.size() >= 2; branches = branches.subspan(2)) {
    sql += " WHEN " + (subject != nullptr ? Compare("=", *subject, Bind(branches[0])) : WriteCondition(branches[0]));
    sql += " THEN " + As(Bind(branches[1]), type).sql;
  }
  if (!branches.empty()) sql += " ELSE " + As(Bind(branches[0]), type).sql;
  return {sql + " END", type};
}

Value ExpressionWriter::WriteCall(const Expr& expr, const Type& type) {
  using Form = sql::BuiltinFunction::Form;
  const std::string name = expr.kind == ExprKind::kConcat ? "CONCAT" : expr.text;
  std::vector<std::string> texts;
  if (functions_.Find(name) != nullptr && !sql::OutranksUserFunction(name)) {
    const std::string own = script_.UseFunction(name);
    for (const Expr& operand : expr.operands) texts.push_back(Write(operand).sql);
    return PlainCast(own + '(' + Joined(texts) + ')', type);
  }
  const sql::BuiltinFunction& function = *sql::FindBuiltin(name, expr.dialect);
  if (function.form == Form::kIf) return WriteCase(expr.operands, nullptr, type);
  std::vector<Operand> operands;
  operands.reserve(expr.operands.size());
  for (const Expr& operand : expr.operands) operands.push_back(Bind(operand));
  if (function.form == Form::kCoalesce) {
    for (const Operand& operand : operands) texts.push_back(As(operand, type).sql);
    return {"COALESCE(" + Joined(texts) + ')', type};
  }
  if (function.form == Form::kNullIf) {
    return {Fill("CASE WHEN @0 THEN NULL ELSE @1 END", {Compare("=", operands[0], operands[1]), operands[0].value.sql}),
            type};
  }
  if (function.form == Form::kMod) {
    const std::optional<sql::BinaryTypes> types = sql::ArithmeticTypes('%', TypeOf(operands[0]), TypeOf(operands[1]));
    if (!types) throw Unsupported("MOD of text");
    return Compute('%', As(operands[0], types->left), As(operands[1], types->right), type);
  }
  Call call{std::string(function.name()), &function != sql::FindBuiltin(name), expr.dialect, {}, type};
  for (size_t i = 0; i < operands.size(); ++i) {
    const sql::ParameterKind kind = function.parameters[std::min(i, function.parameters.size() - 1)];
    Type wanted = operands[i].value.type;
    if (kind < sql::ParameterKind::kArray) wanted = sql::ArgumentType(kind, wanted).value_or(wanted);
    if (kind == sql::ParameterKind::kAlike && call.name != "MAP") {
      wanted = call.name == "ARRAY" ? type.children()[0].type : type;
    }
    // Integers stay as they are, and Call::With narrows them to Flink's.
    const bool stays = kind == sql::ParameterKind::kInteger && operands[i].value.type.IsInteger();
    call.arguments.push_back(stays ? operands[i].value : As(operands[i], wanted));
  }
  for (const sql::Name& field : expr.names) call.arguments.push_back(Parsed(field.text, TypeId::kString));
  return WriteFunction(call);
}

}  // namespace etl::flink

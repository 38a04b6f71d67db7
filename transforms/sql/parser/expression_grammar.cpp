#include <fmt/core.h>

#include <utility>

#include "engine/data/text.h"
#include "transforms/sql/parser/grammar.h"
#include "transforms/sql/parser/interval.h"
#include "transforms/sql/query_error.h"

namespace etl::sql {
namespace {

Expr Wrap(ExprKind kind, size_t offset, Expr operand) {
  Expr expr{.kind = kind, .offset = offset};
  expr.operands.push_back(std::move(operand));
  return expr;
}

}  // namespace

Expr Grammar::Nested(Rule rule) {
  Deepen();
  Expr expr = (this->*rule)();
  Rise();
  return expr;
}

Expr Grammar::ParseChain(ExprKind kind, std::initializer_list<std::string_view> operators, Rule operand) {
  Expr first = (this->*operand)();
  if (!AtAny(operators)) return first;
  const size_t offset = first.offset;
  Expr chain = Wrap(kind, offset, std::move(first));
  while (AtAny(operators)) {
    Name symbol = TakeName();
    if (kind == ExprKind::kArithmetic) chain.names.push_back(std::move(symbol));
    chain.operands.push_back((this->*operand)());
  }
  return chain;
}

// From the loosest operators to the tightest.
Expr Grammar::ParseExpr() {
  Expr expr = Nested(&Grammar::ParseOr);
  MarkDialect(expr);
  return expr;
}

Expr Grammar::ParseOr() { return ParseChain(ExprKind::kOr, {"OR"}, &Grammar::ParseAnd); }

Expr Grammar::ParseAnd() { return ParseChain(ExprKind::kAnd, {"AND"}, &Grammar::ParseNot); }

Expr Grammar::ParseNot() {
  const size_t offset = Peek().offset;
  return Take("NOT") || Take("!") ? Wrap(ExprKind::kNot, offset, Nested(&Grammar::ParseNot)) : ParsePredicate();
}

/// Predicates do not chain, as in standard SQL, except that one IS may follow another predicate.
Expr Grammar::ParsePredicate() {
  Expr expr = ParseConcat();
  const size_t offset = Peek().offset;
  if (is_sparks() && ParseSparkPredicate(expr)) return expr;
  if (AtAny({"=", "==", "<=>", "<>", "!=", "<", "<=", ">", ">="})) {
    expr = Wrap(ExprKind::kComparison, offset, std::move(expr));
    expr.text = Advance().text;
    if (expr.text == "==") expr.text = "=";
    if (AtAny({"ALL", "ANY", "SOME"}) && AtSubquery(1)) {
      Refuse(AsciiUpper(Peek().text) + " before a subquery", "use IN or EXISTS, or compare with its MIN or MAX");
    }
    expr.operands.push_back(ParseConcat());
  } else if (AtAny({"NOT", "BETWEEN", "IN", "LIKE"})) {
    expr = ParseMembership(std::move(expr));
  }
  return At("IS") ? ParseIs(std::move(expr)) : std::move(expr);
}

Expr Grammar::ParseMembership(Expr value) {
  Expr expr = Wrap(ExprKind::kIn, Peek().offset, std::move(value));
  expr.negated = Take("NOT");
  if (Take("BETWEEN")) {
    expr.kind = ExprKind::kBetween;
    expr.operands.push_back(ParseConcat());
    Expect("AND");
    expr.operands.push_back(ParseConcat());
  } else if (Take("LIKE")) {
    expr.kind = ExprKind::kLike;
    expr.operands.push_back(ParseConcat());
    if (Take("ESCAPE")) {
      expr.operands.push_back(ParseConcat());
    } else if (is_sparks()) {
      expr.operands.push_back({.kind = ExprKind::kString, .offset = expr.offset, .text = "\\"});
    }
  } else {
    if (!Take("IN")) Fail("BETWEEN, IN or LIKE");
    if (AtSubquery()) {
      expr.kind = ExprKind::kInQuery;
      expr.operands.push_back(ParseSubquery());
      return expr;
    }
    Expect("(");
    do {
      expr.operands.push_back(ParseExpr());
    } while (Take(","));
    Expect(")");
  }
  return expr;
}

Expr Grammar::ParseIs(Expr value) {
  Expr expr = Wrap(ExprKind::kIsNull, Advance().offset, std::move(value));
  expr.negated = Take("NOT");
  if (Take("NULL")) return expr;
  if (At("DISTINCT")) Refuse("IS DISTINCT FROM", "compare with = and test both sides with IS NULL");
  if (!AtAny({"TRUE", "FALSE"})) Fail("NULL, TRUE or FALSE");
  expr.kind = ExprKind::kIsBoolean;
  expr.text = AsciiUpper(Advance().text);
  return expr;
}

Expr Grammar::ParseConcat() { return ParseChain(ExprKind::kConcat, {"||"}, &Grammar::ParseSum); }

Expr Grammar::ParseSum() { return ParseChain(ExprKind::kArithmetic, {"+", "-"}, &Grammar::ParseProduct); }

Expr Grammar::ParseProduct() {
  return is_sparks() ? ParseChain(ExprKind::kArithmetic, {"*", "/", "%", "DIV"}, &Grammar::ParseSigned)
                     : ParseChain(ExprKind::kArithmetic, {"*", "/", "%"}, &Grammar::ParseSigned);
}

Expr Grammar::ParseSigned() {
  if (!AtAny({"+", "-"})) return ParseAccess();
  const Token& sign = Advance();
  // The sign is part of a number, or the smallest bigint could not be written.
  if (sign.text == "-" && Peek().kind == TokenKind::kNumber) {
    if (is_sparks()) return ParseSparkNumber("-", sign.offset);
    return {.kind = ExprKind::kNumber, .offset = sign.offset, .text = "-" + Advance().text};
  }
  Expr expr = Wrap(ExprKind::kSign, sign.offset, Nested(&Grammar::ParseSigned));
  expr.text = sign.text;
  return expr;
}

Expr Grammar::ParseAccess() {
  Expr value = ParsePrimary();
  if (At("AT") && At("TIME", 1) && At("ZONE", 2)) {
    throw QueryError(Peek().offset,
                     "AT TIME ZONE is not supported, since no type has a zone; "
                     "use FROM_UNIXTIME(UNIX_TIMESTAMP(x), pattern, zone)");
  }
  const ExprKind kind = value.kind;
  const bool has_parts =
      kind == ExprKind::kColumn || kind == ExprKind::kCall || kind == ExprKind::kCast || kind == ExprKind::kParentheses;
  if (!has_parts || !AtAny({"[", "."})) return value;
  const size_t offset = value.offset;
  Expr access = Wrap(ExprKind::kAccess, offset, std::move(value));
  while (AtAny({"[", "."})) {
    if (Take(".")) {
      access.names.push_back(ParseMember());
      continue;
    }
    access.names.push_back({.offset = Advance().offset});
    access.operands.push_back(ParseExpr());
    Expect("]");
  }
  return access;
}

Name Grammar::ParseMember() {
  if (!AtWordOrName()) Fail("a name after the dot");
  return TakeName();
}

Expr Grammar::TakeLiteral(ExprKind kind) {
  const Token& token = Advance();
  return {.kind = kind, .offset = token.offset, .text = token.text};
}

Expr Grammar::ParsePrimary() {
  const size_t offset = Peek().offset;
  if (std::optional<Expr> own = is_sparks() ? ParseSparkPrimary() : std::nullopt) return *std::move(own);
  if (Peek().kind == TokenKind::kNumber) return TakeLiteral(ExprKind::kNumber);
  if (Peek().kind == TokenKind::kString) return TakeLiteral(ExprKind::kString);
  if (AtAny({"TRUE", "FALSE"})) return TakeLiteral(ExprKind::kBoolean);
  if (Take("NULL")) return {.kind = ExprKind::kNull, .offset = offset};
  if (At("CASE")) return ParseCase();
  if (std::optional<Expr> own = is_flinks() ? ParseFlinkPrimary() : std::nullopt) return *std::move(own);
  if (At("SELECT")) Fail("an expression", "; put a subquery in parentheses");
  if (AtSubquery()) return ParseSubquery();
  if (At("EXISTS") && AtSubquery(1)) {
    Advance();
    return Wrap(ExprKind::kExists, offset, ParseSubquery());
  }
  if (Take("(")) {
    Expr expr = Wrap(ExprKind::kParentheses, offset, ParseExpr());
    if (At(",")) Refuse("a list of values in parentheses", "name each by itself, with EXISTS in place of IN");
    Expect(")");
    return expr;
  }
  if (!AtName()) Fail("an expression", MendOfMissingExpression());
  if (At("INTERVAL") && (Peek(1).kind == TokenKind::kString || Peek(1).kind == TokenKind::kNumber)) {
    return ParseInterval();
  }
  if (AtAny({"DATE", "TIME", "TIMESTAMP"}) && Peek(1).kind == TokenKind::kString) {
    Expr cast{.kind = ExprKind::kCast, .offset = offset, .text = "CAST", .operands = {TakeLiteral(ExprKind::kType)}};
    cast.operands.insert(cast.operands.begin(), TakeLiteral(ExprKind::kString));
    return cast;
  }
  if (Peek().kind == TokenKind::kWord && At("(", 1))
    return AtAny({"CAST", "TRY_CAST"}) ? ParseCast() : ParseCallSuffixes(ParseCall());
  if (AtAny({"CURRENT_DATE", "CURRENT_TIME", "CURRENT_TIMESTAMP"}) && !At(".", 1)) {
    return {.kind = ExprKind::kCall, .offset = offset, .text = Advance().text, .bare = true};
  }
  Expr column{.kind = ExprKind::kColumn, .offset = offset, .names = {TakeName()}};
  while (Take(".")) column.names.push_back(ParseMember());
  return column;
}

Expr Grammar::ParseCase() {
  Expr expr{.kind = ExprKind::kCase, .offset = Advance().offset};
  if (!At("WHEN")) {
    expr.kind = ExprKind::kSimpleCase;
    expr.operands.push_back(ParseExpr());
  }
  do {
    Expect("WHEN");
    expr.operands.push_back(ParseExpr());
    Expect("THEN");
    expr.operands.push_back(ParseExpr());
  } while (At("WHEN"));
  if (Take("ELSE")) expr.operands.push_back(ParseExpr());
  Expect("END");
  return expr;
}

Expr Grammar::ParseCast() {
  Expr cast = TakeLiteral(ExprKind::kCast);
  cast.text = AsciiUpper(cast.text);
  Expect("(");
  cast.operands.push_back(ParseExpr());
  Expect("AS");
  cast.operands.push_back(ParseType());
  Expect(")");
  return cast;
}

/// As in `DECIMAL(10, 2)`, `MAP<STRING, INT>` and `ROW<id INT>`.
Expr Grammar::ParseType() {
  if (Peek().kind != TokenKind::kWord) Fail("a type");
  if (dialect_ != Dialect::kZeta) return ParseFlinkType();  // Spark has the same synonyms.
  const bool is_row = At("ROW");
  Expr type = TakeLiteral(ExprKind::kType);
  if (Take("(")) {
    do {
      if (Peek().kind != TokenKind::kNumber) Fail("a number");
      type.names.push_back(TakeName());
    } while (Take(","));
    Expect(")");
  } else if (Take("<")) {
    do {
      if (is_row && !AtWordOrName()) Fail("the name of a member");
      if (is_row) type.names.push_back(TakeName());
      type.operands.push_back(Nested(&Grammar::ParseType));
    } while (Take(","));
    Expect(">");
  }
  return type;
}

/// The standard's forms with keywords, such as SUBSTRING(s FROM 2), become ordinary calls.
Expr Grammar::ParseCall() {
  Expr call = TakeLiteral(ExprKind::kCall);
  const std::string name = AsciiUpper(call.text);
  Expect("(");
  statement_.calls.push_back(call.text);
  if (name == "TRIM" && !At(")")) {
    ParseTrimArguments(call);
  } else if (name == "EXTRACT") {
    if (!AtName() && Peek().kind != TokenKind::kString) Fail("a field such as YEAR");
    call.names.push_back(TakeName());
    Expect("FROM");
    call.operands.push_back(ParseExpr());
  } else if (!At(")")) {
    call.operands.push_back(ParseFirstArgument(name));
    if (name == "FLOOR" && At("TO")) Refuse("FLOOR(x TO unit)", "write DATE_TRUNC(x, 'unit')");
    if (name == "POSITION" && Take("IN")) call.operands.push_back(ParseExpr());
    if ((name == "SUBSTRING" || name == "SUBSTR") && Take("FROM")) {
      call.operands.push_back(ParseExpr());
      if (Take("FOR")) call.operands.push_back(ParseExpr());
    }
  }
  while (Take(",")) call.operands.push_back(ParseExpr());
  if (!Take(")")) Fail(fmt::format("a comma or the \")\" of {}", name));
  return call;
}

/// `[BOTH | LEADING | TRAILING] [character] FROM text`, or else the first of ordinary arguments.
void Grammar::ParseTrimArguments(Expr& call) {
  const bool is_column = At(")", 1) || At(",", 1) || At(".", 1) || At("||", 1);
  const bool has_side = AtAny({"BOTH", "LEADING", "TRAILING"}) && !is_column;
  if (has_side) {
    if (!At("BOTH")) call.text = At("LEADING") ? "LTRIM" : "RTRIM";
    Advance();
  }
  if (!At("FROM")) call.operands.push_back(ParseExpr());
  if (!has_side && !At("FROM")) return;
  Expect("FROM");
  call.operands.insert(is_sparks() ? call.operands.end() : call.operands.begin(), ParseExpr());
}

/// `INTERVAL '5' MINUTE`, `INTERVAL '100' DAY(3)`, `INTERVAL 5 MINUTES` or `INTERVAL '5 minutes'`.
Expr Grammar::ParseInterval() {
  Expr interval{.kind = ExprKind::kInterval, .offset = Advance().offset};
  const Token& amount = Advance();
  const size_t space = amount.text.find(' ');
  interval.text = amount.text.substr(0, space);
  if (space != std::string::npos && IsIntervalUnit(amount.text.substr(space + 1))) {
    interval.names.push_back({.text = amount.text.substr(space + 1), .offset = amount.offset});
  } else {
    interval.text = amount.text;
    if (Peek().kind != TokenKind::kWord || !IsIntervalUnit(Peek().text)) {
      Fail("MILLISECOND, SECOND, MINUTE, HOUR, DAY, WEEK, MONTH, QUARTER or YEAR");
    }
    interval.names.push_back(TakeName());
    if (At("(") && Peek(1).kind == TokenKind::kNumber && At(")", 2)) {
      for (int i = 0; i < 3; ++i) Advance();
    }
    if (At("TO")) Refuse("an interval of several units", "write it in the smallest");
  }
  IntervalOf(interval);
  return interval;
}

Expr Grammar::ParseFirstArgument(std::string_view function) {
  const size_t offset = Peek().offset;
  if (Take("*")) return {.kind = ExprKind::kStar, .offset = offset};
  if (Take("DISTINCT")) return Wrap(ExprKind::kDistinct, offset, ParseExpr());
  return function == "POSITION" ? Nested(&Grammar::ParseConcat) : ParseExpr();
}

Expr Grammar::ParseCallSuffixes(Expr call) {
  const size_t offset = call.offset;
  if (At("FILTER") && At("(", 1)) {
    Advance();
    Advance();
    Expect("WHERE");
    call = Wrap(ExprKind::kFilter, offset, std::move(call));
    call.operands.push_back(ParseExpr());
    Expect(")");
  }
  if (!At("OVER") || !At("(", 1)) return call;
  if (!EqualsIgnoringCase(call.text, "ROW_NUMBER")) {
    throw QueryError(offset, "only ROW_NUMBER() takes OVER; aggregate with GROUP BY, and join the result to the rows");
  }
  Advance();
  Advance();
  Expr over = Wrap(ExprKind::kOver, offset, std::move(call));
  if (Take("PARTITION")) {
    Expect("BY");
    for (Expr& key : ParseList()) over.operands.push_back(std::move(key));
  }
  for (Expr& key : ParseOrderBy()) over.operands.push_back(std::move(key));
  Expect(")");
  return over;
}

}  // namespace etl::sql

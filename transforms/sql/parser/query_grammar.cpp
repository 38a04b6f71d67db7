#include <fmt/core.h>

#include <algorithm>
#include <memory>
#include <utility>

#include "config/suggest.h"
#include "engine/data/number_text.h"
#include "engine/data/text.h"
#include "transforms/sql/parser/grammar.h"
#include "transforms/sql/query_error.h"

namespace etl::sql {

Statement Grammar::ParseStatement() && {
  statement_.query = ParseQuery();
  Take(";");
  if (Peek().kind != TokenKind::kEnd) FailAfterAlias(last_table_alias_, "WHERE", "the end of the query");
  return std::move(statement_);
}

bool Grammar::AtQuery(size_t ahead) const {
  if (!At("WITH", ahead)) return At("SELECT", ahead);
  if (At("RECURSIVE", ahead + 1)) return true;
  size_t next = ahead + 2;
  if (At("(", next)) {
    while (!At(")", next) && Peek(next).kind != TokenKind::kEnd) ++next;
    ++next;
  }
  return At("AS", next);
}

bool Grammar::AtSubquery(size_t ahead) const {
  static constexpr std::string_view kAfterTerm[] = {")",     "UNION", "INTERSECT", "EXCEPT",
                                                    "ORDER", "LIMIT", "OFFSET",    "FETCH"};
  size_t leading = 0;  // Those of the first parentheses that are still open.
  while (At("(", ahead + leading)) ++leading;
  if (leading == 0 || !AtQuery(ahead + leading)) return false;
  size_t depth = leading;
  for (size_t next = ahead + leading; leading > 1 && Peek(next).kind != TokenKind::kEnd; ++next) {
    if (At("(", next)) ++depth;
    if (At(")", next)) --depth;
    if (depth >= leading) continue;
    leading = depth;
    if (std::ranges::none_of(kAfterTerm, [&](std::string_view word) { return At(word, next + 1); })) return false;
  }
  return true;
}

Query Grammar::ParseQuery() {
  Query query{.dialect = dialect_};
  const size_t outer_names = named_queries_.size();
  if (Take("WITH")) {
    if (At("RECURSIVE") && !At("AS", 1)) Refuse("WITH RECURSIVE", "join the table to itself once for each level");
    do {
      const auto is_taken = [&](const NamedQuery& other) { return EqualsIgnoringCase(other.name.text, Peek().text); };
      if (AtName() && std::ranges::any_of(query.with, is_taken)) {
        throw QueryError(Peek().offset, fmt::format("WITH already has a query named {}", Excerpt(Peek().text)));
      }
      query.with.push_back(ParseNamedQuery());
    } while (Take(","));
  }
  query.terms.push_back(ParseTerm());
  while (Take("UNION")) {
    const bool distinct = !Take("ALL");
    if (distinct) Take("DISTINCT");
    query.terms.push_back(ParseTerm());
    query.terms.back().distinct = distinct;
  }
  if (At("INTERSECT")) Refuse("INTERSECT", "use SELECT DISTINCT with IN or EXISTS");
  if (At("EXCEPT")) Refuse("EXCEPT", "use SELECT DISTINCT with NOT EXISTS");
  if (At("WINDOW")) Refuse("WINDOW", "write the window after OVER");
  query.order_offset = Peek().offset;
  query.order_by = ParseOrderBy();
  ParseLimit(query);
  named_queries_.resize(outer_names);
  return query;
}

Expr Grammar::ParseSubquery() {
  Expr subquery{.kind = ExprKind::kSubquery, .offset = Peek().offset};
  Deepen("query");
  Expect("(");
  subquery.query = std::make_shared<const Query>(ParseQuery());
  subquery.text = text_.substr(subquery.offset, Peek().offset + 1 - subquery.offset);
  Expect(")");
  Rise();
  return subquery;
}

NamedQuery Grammar::ParseNamedQuery() {
  if (!AtName()) Fail("a name for the query");
  NamedQuery named{.name = TakeName()};
  if (At("(")) named.columns = ParseColumnNames();
  Expect("AS");
  named.query = ParseSubquery().query;
  named_queries_.push_back(named.name.text);
  return named;
}

QueryTerm Grammar::ParseTerm() {
  QueryTerm term{.offset = Peek().offset};
  if (At("(")) {
    term.nested = ParseSubquery().query;
  } else {
    term.block = ParseBlock();
  }
  return term;
}

QueryBlock Grammar::ParseBlock() {
  if (At("VALUES")) Refuse("VALUES", "give the rows to a FakeSource, or put them in a file");
  if (!Take("SELECT")) Fail("SELECT", Peek().kind == TokenKind::kWord ? DidYouMean(Peek().text, {"SELECT"}) : "");
  QueryBlock block{.distinct = Take("DISTINCT")};
  std::vector<LateralView> generators;
  do {
    if (!is_sparks() || !ParseSparkGenerator(block, generators)) block.items.push_back(ParseItem());
  } while (Take(","));
  if (!Take("FROM")) FailAfterAlias(block.items.back().alias, "FROM", "a comma or FROM");
  block.from = ParseFrom();
  if (is_sparks()) FinishSparkBlock(block, std::move(generators));
  if (Take("WHERE")) block.where = ParseExpr();
  if (Take("GROUP")) {
    Expect("BY");
    if ((AtAny({"ROLLUP", "CUBE"}) && At("(", 1)) || (At("GROUPING") && At("SETS", 1))) {
      Refuse(At("GROUPING") ? "GROUPING SETS" : AsciiUpper(Peek().text), "join one query for each set by UNION ALL");
    }
    block.group_by = ParseList();
  }
  if (Take("HAVING")) block.having = ParseExpr();
  return block;
}

SelectItem Grammar::ParseItem() {
  SelectItem item{.expr = {.kind = ExprKind::kColumn, .offset = Peek().offset}};
  size_t dot = 1;  // The last of a path. Only in Spark can that lead to a row.
  while (is_sparks() && At(".", dot) && At(".", dot + 2)) dot += 2;
  if (AtName() && At(".", dot) && At("*", dot + 1)) {
    while (!At("*")) {
      item.expr.names.push_back(ParseMember());
      Advance();
    }
  }
  item.star = Take("*");
  if (item.star) return item;
  item.expr = ParseExpr();
  if (Take("AS")) {
    const bool is_text = Peek().kind == TokenKind::kString && !Peek().text.empty();
    if (!AtWordOrName() && !is_text) Fail("a name for the column");
    item.alias = TakeName();
  } else if (AtName()) {
    item.alias = TakeName();
  }
  return item;
}

std::vector<Expr> Grammar::ParseList() {
  std::vector<Expr> list;
  do {
    list.push_back(ParseExpr());
  } while (Take(","));
  return list;
}

std::vector<Expr> Grammar::ParseOrderBy() {
  std::vector<Expr> keys;
  if (!Take("ORDER")) return keys;
  Expect("BY");
  do {
    Expr key{.kind = ExprKind::kSortKey, .offset = Peek().offset};
    key.operands.push_back(ParseExpr());
    key.negated = !Take("ASC") && Take("DESC");
    if (Take("NULLS")) {
      if (!AtAny({"FIRST", "LAST"})) Fail("FIRST or LAST");
      key.text = AsciiUpper(Advance().text);
    }
    keys.push_back(std::move(key));
  } while (Take(","));
  return keys;
}

/// `LIMIT n [OFFSET m]`, or `[OFFSET m ROWS] [FETCH FIRST n ROWS ONLY]`.
void Grammar::ParseLimit(Query& query) {
  if (Take("LIMIT")) query.limit = ParseRowCount();
  if (Take("OFFSET")) {
    query.skipped = ParseRowCount();
    if (!Take("ROWS")) Take("ROW");
  }
  if (query.limit) return;
  if (Take("LIMIT")) {
    query.limit = ParseRowCount();
  } else if (Take("FETCH")) {
    if (!Take("NEXT")) Expect("FIRST");
    query.limit = AtAny({"ROW", "ROWS"}) ? 1 : ParseRowCount();
    if (!Take("ROW")) Expect("ROWS");
    Expect("ONLY");
  }
}

int64_t Grammar::ParseRowCount() {
  constexpr int64_t kMostRows = 1'000'000'000'000'000'000;  // The sum of two still fits.
  const int64_t count = Peek().kind == TokenKind::kNumber ? ParseInteger(Peek().text).value_or(-1) : -1;
  if (count < 0 || count > kMostRows) Fail("a whole number of rows, up to 10^18");
  Advance();
  return count;
}

std::vector<Name> Grammar::ParseColumnNames() {
  std::vector<Name> names;
  Expect("(");
  do {
    if (!AtName()) Fail("the name of a column");
    names.push_back(TakeName());
  } while (Take(","));
  Expect(")");
  return names;
}

}  // namespace etl::sql

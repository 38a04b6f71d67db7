#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "engine/data/text.h"
#include "transforms/sql/parser/grammar.h"
#include "transforms/sql/parser/parser.h"
#include "transforms/sql/query_error.h"

namespace etl::sql {
namespace {

TableRef Over(TableRef::Kind kind, size_t offset, TableRef input) {
  TableRef table{.kind = kind, .offset = offset};
  table.inputs.push_back(std::move(input));
  return table;
}

std::vector<std::string_view> DurationsOf(std::string_view window) {
  if (window == "SESSION") return {"GAP"};
  if (window == "TUMBLE") return {"SIZE", "OFFSET"};
  return {window == "HOP" ? "SLIDE" : "STEP", "SIZE", "OFFSET"};
}

}  // namespace

/// A comma binds less tightly than JOIN.
TableRef Grammar::ParseFrom() {
  TableRef from = ParseJoins();
  int levels = 0;
  for (; At(","); ++levels) {
    Deepen("join");
    if (AtUnnest()) {
      from = ParseUnnest(std::move(from));
      continue;
    }
    from = Over(TableRef::Kind::kJoin, Advance().offset, std::move(from));
    from.inputs.push_back(ParseJoins());
  }
  Rise(levels);
  return from;
}

TableRef Grammar::ParseJoins() {
  TableRef table = ParseTable(false);
  int joins = 0;
  int views = 0;
  while (true) {
    const size_t offset = Peek().offset;
    if (Take("LATERAL")) {
      if (views++ == kMaxNesting) Refuse(fmt::format("more than {} lateral views", kMaxNesting), "split the query");
      table = Over(TableRef::Kind::kLateral, offset, std::move(table));
      table.view = ParseLateralView();
    } else if (!At(",") && AtUnnest()) {
      Deepen("join");
      ++joins;
      table = ParseUnnest(std::move(table));
    } else if (const std::optional<JoinType> type = ParseJoinType()) {
      Deepen("join");
      ++joins;
      table = ParseJoin(std::move(table), *type, offset);
    } else {
      break;
    }
  }
  Rise(joins);
  return table;
}

std::optional<JoinType> Grammar::ParseJoinType() {
  if (At("NATURAL")) Refuse("NATURAL JOIN", "name the columns with JOIN ... USING (a, b)");
  if (!AtAny({"JOIN", "INNER", "LEFT", "RIGHT", "FULL", "CROSS"})) return std::nullopt;
  JoinType type = JoinType::kInner;
  if (At("LEFT")) type = JoinType::kLeft;
  if (At("RIGHT")) type = JoinType::kRight;
  if (At("FULL")) type = JoinType::kFull;
  if (At("CROSS")) type = JoinType::kCross;
  if (!At("JOIN")) Advance();
  if (type != JoinType::kInner && type != JoinType::kCross) Take("OUTER");
  if (AtAny({"SEMI", "ANTI"})) Refuse(AsciiUpper(Peek().text) + " JOIN", "use EXISTS or NOT EXISTS");
  Expect("JOIN");
  return type;
}

TableRef Grammar::ParseJoin(TableRef left, JoinType type, size_t offset) {
  TableRef join = Over(TableRef::Kind::kJoin, offset, std::move(left));
  join.join = type;
  join.inputs.push_back(ParseTable(true));
  if (type == JoinType::kCross) return join;
  if (Take("USING")) {
    join.shared = ParseColumnNames();
  } else {
    if (!Take("ON")) Fail("ON or USING", "; to pair all rows, write CROSS JOIN");
    join.condition = ParseExpr();
  }
  return join;
}

TableRef Grammar::ParseTable(bool awaits_condition) {
  if (AtAny({"UNNEST", "LATERAL"}) && (At("(", 1) || At("TABLE", 1))) {
    Refuse(AsciiUpper(Peek().text) + " in a join", "write FROM table LATERAL VIEW EXPLODE(...) AS name");
  }
  TableRef table = At("(")                     ? ParseParenthesizedTable()
                   : At("TABLE") && At("(", 1) ? ParseWindowFunction()
                                               : ParseNamedTable();
  if (At("FOR") && At("SYSTEM_TIME", 1) && At("AS", 2)) {
    for (const std::string_view word : {"FOR", "SYSTEM_TIME", "AS", "OF"}) Expect(word);
    table.as_of = ParseExpr();
    statement_.looked_up.push_back(table.name);
  }
  ParseTableAlias(table, awaits_condition);
  return table;
}

TableRef Grammar::ParseNamedTable() {
  if (!AtName()) Fail("the name of a table");
  TableRef table{.offset = Peek().offset, .name = TakeName()};
  if (At(".")) Refuse("a table name with a database", "name the step's input");
  const auto is_it = [&](const std::string& name) { return EqualsIgnoringCase(name, table.name.text); };
  if (std::ranges::none_of(named_queries_, is_it)) statement_.tables.push_back(table.name);
  return table;
}

TableRef Grammar::ParseParenthesizedTable() {
  if (AtSubquery()) return {.kind = TableRef::Kind::kSubquery, .offset = Peek().offset, .query = ParseSubquery().query};
  Deepen("join");
  Expect("(");
  if (At("VALUES") && At("(", 1)) Refuse("VALUES", "give the rows to a FakeSource, and name that as an input");
  TableRef table = ParseJoins();
  Expect(")");
  Rise();
  return table;
}

/// `TABLE(HOP(TABLE t [PARTITION BY k], DESCRIPTOR(ts), INTERVAL ..., ...))`
TableRef Grammar::ParseWindowFunction() {
  Advance();
  Advance();
  if (!AtAny({"TUMBLE", "HOP", "CUMULATE", "SESSION"})) Fail("TUMBLE, HOP, CUMULATE or SESSION");
  TableRef window{.kind = TableRef::Kind::kWindow, .offset = Peek().offset, .name = TakeName()};
  Expect("(");
  SkipParameterName("DATA");
  if (!At("(")) Expect("TABLE");
  window.inputs.push_back(At("(") ? ParseParenthesizedTable() : ParseNamedTable());
  if (Take("PARTITION")) {
    Expect("BY");
    const bool in_parentheses = Take("(");
    do {
      window.partition.push_back(ParseExpr());
    } while (!At("DESCRIPTOR", 1) && !At("=", 2) && Take(","));
    if (in_parentheses) Expect(")");
  }
  Expect(",");
  SkipParameterName("TIMECOL");
  Expect("DESCRIPTOR");
  Expect("(");
  window.arguments.push_back(ParseExpr());
  Expect(")");
  for (const std::string_view name : DurationsOf(AsciiUpper(window.name.text))) {
    if (!Take(",")) break;
    SkipParameterName(name);
    window.arguments.push_back(ParseExpr());
  }
  while (Take(",")) window.arguments.push_back(ParseExpr());  // The planner says how many it takes.
  Expect(")");
  Expect(")");
  return window;
}

/// As in `SIZE => INTERVAL '1' HOUR`.
void Grammar::SkipParameterName(std::string_view name) {
  if (!At("=", 1) || !At(">", 2)) return;
  if (!Take(name)) Fail(name, "; named arguments must keep their order");
  Advance();
  Advance();
}

void Grammar::ParseTableAlias(TableRef& table, bool awaits_condition) {
  const bool ends = AtAny({"JOIN", "INNER", "LEFT", "RIGHT", "FULL", "CROSS", "NATURAL", "GROUP", "HAVING", "ORDER",
                           "LIMIT", "OFFSET", "FETCH", "UNION", "INTERSECT", "EXCEPT", "WINDOW"});
  if (ends || (awaits_condition && AtAny({"ON", "USING"}))) return;
  if (Take("AS") && !AtName()) Fail("a name for the table");
  if (!AtName() || At("LATERAL")) return;
  table.alias = last_table_alias_ = TakeName();
  if (table.kind == TableRef::Kind::kSubquery && At("(")) table.columns = ParseColumnNames();
}

LateralView Grammar::ParseLateralView() {
  Expect("VIEW");
  LateralView view{.outer = Take("OUTER")};
  if (!AtAny({"EXPLODE", "POSEXPLODE"})) Fail("EXPLODE or POSEXPLODE");
  view.function = TakeName();
  view.function.text = AsciiUpper(view.function.text);
  Expect("(");
  view.argument = ParseExpr();
  Expect(")");
  if (AtName()) view.alias = TakeName();
  if (is_sparks()) {
    view.keeps_nulls = true;
    if (!At("AS")) {
      if (view.function.text == "POSEXPLODE") view.columns.push_back({.text = "pos", .offset = view.function.offset});
      view.columns.push_back({.text = "col", .offset = view.function.offset});
      return view;
    }
  }
  if (!Take("AS")) Fail("AS and a name for the elements");
  const bool in_parentheses = Take("(");
  do {
    if (!AtName()) Fail("a name for the elements");
    view.columns.push_back(TakeName());
  } while (Take(","));
  if (in_parentheses) Expect(")");
  return view;
}

}  // namespace etl::sql

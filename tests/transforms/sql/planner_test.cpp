// Which parts a query becomes, and which queries are refused. What the parts then compute is in tests/e2e/queries.

#include <absl/strings/str_join.h>
#include <fmt/core.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>
#include <string>
#include <vector>

#include "tests/transforms/harness.h"
#include "transforms/sql/functions/stateful_docs.h"
#include "transforms/sql/parser/parser.h"
#include "transforms/sql/planner/planner.h"
#include "transforms/sql/query_error.h"

namespace etl::test {
namespace {

using testing::HasSubstr;
using testing::Not;

constexpr std::string_view kHourly = "table(tumble(table orders, descriptor(ts), interval '1' hour))";

NamedInput InputOf(std::string name, std::string_view schema, bool changes = false) {
  Table table = *MakeTable(schema);
  if (const auto time = FindField(table.columns, "ts")) table.columns[*time].time = TimeRole::kEvent;
  if (changes) table.primary_key = {"id"};
  return {std::move(name), std::make_shared<const Table>(std::move(table)), changes};
}

/// A query's plan, with the table that each input and part gives.
class Planned {
 public:
  explicit Planned(const std::string& query, bool streaming = true, OutputMode mode = OutputMode::kChanges) {
    const std::vector<NamedInput> inputs = {
        InputOf("orders", "{id = int, city = string, item = string, price = int, ts = timestamp, due = timestamp}"),
        InputOf("parcels", "{id = bigint, weight = double, ts = timestamp}"),
        InputOf("cities", "{id = int, city = string, founded = timestamp}", /*changes=*/true)};
    expansion_ = sql::planner::PlanQuery(sql::ParseStatement(query).query, inputs,
                                         {.execution = {streaming}, .mode = mode}, functions_);
    for (const NamedInput& input : inputs) tables_.push_back(input.table);
    for (const Part& part : expansion_.parts) {
      tables_.push_back(part.keyed ? part.keyed->traits().output
                                   : part.transform->Bind(tables_.at(part.inputs[0]))->output());
    }
  }

  std::string names() const {
    return absl::StrJoin(expansion_.parts, " ",
                         [](std::string* out, const Part& part) { *out += part.name.empty() ? "result" : part.name; });
  }
  const OperatorTraits& traits(std::string_view name) const { return Find(name).keyed->traits(); }
  const Table& result() const { return *tables_.back(); }
  /// The columns that reach a port of an operator.
  Lines port(std::string_view name, size_t index = 0) const {
    return FieldNames(tables_[Find(name).inputs[index]]->columns);
  }

 private:
  const Part& Find(std::string_view name) const {
    for (const Part& part : expansion_.parts) {
      if (part.name == name) return part;
    }
    throw std::invalid_argument("the plan has only " + names());
  }

  FunctionCatalog functions_;
  Expansion expansion_;
  std::vector<TablePtr> tables_;
};

/// The message, after the query from the place of the mistake on.
std::string PlanRefusal(const std::string& query, bool streaming = true) {
  try {
    return "accepted as " + Planned(query, streaming).names();
  } catch (const sql::QueryError& error) {
    return query.substr(error.offset(), 8) + ": " + error.what();
  }
}

std::string Hourly(const std::string& items, const std::string& rest) {
  return "select " + items + " from " + std::string(kHourly) + " " + rest;
}

TEST(SqlPlanner, FoldsFiltersAndProjectionsIntoOnePart) {
  const Planned plan(
      "with dear as (select *, upper(city) as town, lower(item) as unused from orders where price > 9) "
      "select town, sum(price * 2) as total from dear where id > 0 group by town having count(*) > 1");
  EXPECT_EQ(plan.names(), "select aggregate result");
  EXPECT_EQ(plan.port("aggregate"), Lines({"town", "price * 2"}));
  EXPECT_EQ(plan.result().primary_key, Lines({"town"}));
}

TEST(SqlPlanner, KeepsOnlyNeededColumnsInAJoinAndFiltersBeforeIt) {
  const Planned inner("select o.item from orders o, parcels p where o.id = p.id and o.price > 5 and p.weight < 2");
  EXPECT_EQ(inner.port("join", 0), Lines({"item", "TRY_CAST(o.id AS BIGINT)"}));
  EXPECT_EQ(inner.port("join", 1), Lines({"p.id"}));
  const Planned outer(
      "select o.item from orders o left join parcels p on o.id = p.id where o.price > 5 and p.weight is null");
  EXPECT_EQ(outer.port("join", 0), inner.port("join", 0));
  EXPECT_EQ(outer.port("join", 1), Lines({"p.id", "weight"}));
}

TEST(SqlPlanner, GivesAWindowToItsAggregateUnlessItsBoundsAreRead) {
  const std::string groups = "group by window_start, window_end, upper(city)";
  EXPECT_EQ(Planned(Hourly("count(*)", "where price > 1 " + groups)).names(), "select aggregate result");
  const Planned assigned(Hourly("count(*)", "where hour(window_start) > 1 " + groups));
  EXPECT_THAT(assigned.names(), HasSubstr("windows"));
  EXPECT_FALSE(assigned.traits("aggregate").yields_changes);
  EXPECT_TRUE(Planned(Hourly("count(*)", "group by window_start")).traits("aggregate").yields_changes);
}

TEST(SqlPlanner, FindsSessionsBeforeAFilterOnThem) {
  const std::string from =
      "select count(*) from table(session(table orders partition by city, descriptor(ts), interval '1' hour)) ";
  EXPECT_THAT(Planned(from + "group by city, window_start, window_end").names(), Not(HasSubstr("sessions")));
  EXPECT_THAT(Planned(from + "where id > 0 group by city, window_start, window_end").names(), HasSubstr("sessions"));
  EXPECT_THAT(Planned(from + "group by item, window_start, window_end").names(), HasSubstr("sessions"));
}

TEST(SqlPlanner, FollowsTheOutputMode) {
  const std::string query = Hourly("window_start, window_end, count(*) as n", "group by window_start, window_end");
  EXPECT_FALSE(Planned(query).traits("aggregate").yields_changes);
  const Planned updated(query, true, OutputMode::kUpdate);
  EXPECT_TRUE(updated.traits("aggregate").yields_changes);
  EXPECT_EQ(updated.traits("aggregate").grows_with, "");
  const Planned complete(query, true, OutputMode::kComplete);
  EXPECT_NE(complete.traits("aggregate").grows_with, "");
  EXPECT_EQ(complete.result().primary_key, Lines({"window_start", "window_end"}));
}

TEST(SqlPlanner, LetsTimeFreeTheStateOfJoinsAndRanks) {
  const auto is_freed = [](const std::string& query, std::string_view part) {
    return Planned(query).traits(part).grows_with.empty();
  };
  const std::string join = "select item from orders o join parcels p on o.id = p.id and ";
  EXPECT_TRUE(is_freed(join + "p.ts between o.ts and o.ts + interval '1' day", "join"));
  EXPECT_TRUE(is_freed(join + "p.ts + interval '1' hour > o.ts and p.ts <= o.ts", "join"));
  EXPECT_FALSE(is_freed(join + "p.ts > o.ts", "join"));
  EXPECT_FALSE(is_freed(join + "p.ts between o.due and o.due + interval '1' day", "join"));
  const std::string pairs = Hourly("a.id", "a join " + std::string(kHourly) + " b on a.window_start = b.window_start");
  EXPECT_FALSE(is_freed(pairs, "join"));
  EXPECT_TRUE(is_freed(pairs + " and b.window_end = a.window_end", "join"));
  EXPECT_TRUE(is_freed(Hourly("row_number() over (partition by window_end, window_start order by price)", ""), "rank"));
}

TEST(SqlPlanner, KeepsAKeyOnlyIfItIsPassedUnchanged) {
  EXPECT_EQ(Planned("select city as c, count(*) from orders group by city").result().primary_key, Lines({"c"}));
  EXPECT_EQ(Planned("select upper(city) as city, count(*) from orders group by city").result().primary_key, Lines());
  EXPECT_EQ(Planned("select id from cities union all select id from cities").result().primary_key, Lines());
  EXPECT_EQ(Planned("select city, now() as seen from orders group by city having count(*) > 1").result().primary_key,
            Lines({"city"}));
}

TEST(SqlPlanner, NamesTheColumnsOfAStar) {
  EXPECT_EQ(FieldNames(Planned("select * from parcels join cities on true").result().columns),
            Lines({"id", "weight", "ts", "id0", "city", "founded"}));
  EXPECT_EQ(FieldNames(Planned("select * from cities full join parcels using (id)").result().columns),
            Lines({"id", "city", "founded", "weight", "ts"}));
}

TEST(SqlPlanner, FindsAnOuterTableThatAColumnIsNamedAfter) {
  const Planned plan("select item from orders weight where exists (select 1 from parcels where ts = weight.due)");
  EXPECT_EQ(plan.port("join", 0), Lines({"item", "due"}));
}

TEST(SqlPlanner, RefusesWithThePlaceAndTheMend) {
  const std::string window = "select count(*) from table(hop(table orders, descriptor";
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"select city, price from orders group by city", R"(price fr: the column "price" is neither grouped nor)"},
      {"select * from orders group by city", R"(* from o: the column "id" is neither grouped)"},
      {"select id from orders o join parcels p on o.id = p.id",
       "id from : the column \"id\" is ambiguous; write o.id or p.id"},
      {"select p.wieght from orders o, parcels p", R"(wieght f: "p" has no column "wieght"; did you mean "weight"?)"},
      {"select p.id * item from orders o, parcels p", "* item f: * needs numbers"},
      {"select 1 from orders o, parcels p where p.id", "p.id: p.id is of type bigint, not a condition"},
      {"select id from orders where sum(price) > 1",
       "sum(pric: the aggregate sum(price) cannot stand here; filter groups with HAVING"},
      {"select sum(max(id)) from orders", "max(id)): the aggregate max(id) cannot stand here"},
      {"select sum(city) from orders", "sum(city: SUM takes a number"},
      {"select sum(*) from orders", "*) from : only COUNT takes *"},
      {"select listagg(city, item) from orders", "item) fr: the separator must be text"},
      {"select id from orders group by 2", "2: there is no select item 2"},
      {"select id from orders order by id", "order by: a stream never ends, so ORDER BY and OFFSET need a LIMIT"},
      {"select distinct id from orders order by city limit 1", "city lim: after DISTINCT, ORDER BY sees only"},
      {"select row_number() over (order by id) from orders", "row_numb: in a stream, ROW_NUMBER() needs a bound"},
      {"select id from orders union select id, ts from parcels",
       "select i: the sides of UNION must have as many columns"},
      {"select id from orders union select ts from parcels",
       "ts from : the column \"id\" of the UNION is timestamp here"},
      {window + "(due), interval '1' hour, interval '2' hour))", "due), in: due has no watermark"},
      {window + "(city), interval '1' hour, interval '2' hour))", "city), i: a window needs a timestamp"},
      {window + "(ts), interval '2' hour, interval '1' hour))",
       "interval: the size of HOP must be a multiple of its step"},
      {window + "(ts), interval '0' hour, interval '1' hour))", "interval: this duration must be more than zero"},
      {window + "(ts), interval '1' day, interval '1' month))", "interval: months and years differ in length"},
      {window + "(ts), interval '1' second, interval '9' day))", "interval: a row would be in 777600 windows"},
      {window + "(ts), interval '1' hour))", "hop(tabl: after the time, HOP takes the step, the size"},
      {"select count(*) from cities group by tumble(founded, interval '1' day)",
       "founded,: a window cannot take rows that are updated"},
      {"select tumble_end(ts, interval '2' day) from orders group by tumble(ts, interval '1' day)",
       "tumble_e: tumble_end must repeat the arguments"},
      {"select tumble_end(ts, interval '2' day) from orders group by ts", "tumble_e: TUMBLE_END cannot stand here"},
      {"select count(*) from cities where rand() < 0.5",
       "rand() <: rand() gives another value when a row is taken back"},
      {"select max(now()) from cities", "now()) f: now() gives another value"},
      {"select uuid(), count(*) from orders group by city", "uuid(), : uuid() gives another value"},
      {"select (select id, ts from parcels) from orders", "(select : this subquery must select one column"},
      {"select (select max(weight) from parcels p where p.id < o.id) from orders o",
       "< o.id) : a subquery that gives one value"},
      {"select (select price from parcels) from orders", "price fr: price belongs to the query around this one"},
      {"select 1 from orders o join cities for system_time as of o.ts c on c.id = o.id",
       "cities f: \"cities\" cannot be asked by key"},
      {"select count(*) from dual", "dual: \"dual\" is none of this step's inputs"},
  };
  for (const auto& [query, refusal] : cases) EXPECT_THAT(PlanRefusal(query), testing::StartsWith(refusal)) << query;
}

TEST(SqlPlanner, BoundsWhatAQueryCanGrowTo) {
  std::string doubled = "with q0 as (select id from orders)";
  std::string deep = doubled;
  std::string nested = "select id from orders";
  std::string joined = nested;
  for (int i = 1; i <= 120; ++i) {
    const std::string name = ", q" + std::to_string(i);
    const std::string before = "select id from q" + std::to_string(i - 1);
    doubled += fmt::format("{0} as ({1} union all {1})", name, before);
    deep += fmt::format("{} as (select {}{}{} as id from orders)", name, std::string(90, '('), before,
                        std::string(90, ')'));
    nested = fmt::format("select id from ({})", nested);
    joined += " cross join parcels";
  }
  EXPECT_THAT(PlanRefusal(doubled + " select id from q120"), HasSubstr("more than 256 selects"));
  EXPECT_THAT(PlanRefusal(deep + " select id from q120"), HasSubstr("nested too deeply"));
  EXPECT_THAT(PlanRefusal(nested), HasSubstr("nested more than 100 deep"));
  EXPECT_THAT(PlanRefusal(joined), HasSubstr("nested more than 100 deep"));
}

TEST(SqlPlanner, PlansEachExampleOfTheReference) {
  for (const sql::StatefulFunctionDoc& doc : sql::StatefulFunctions()) {
    EXPECT_THAT(std::string(doc.example), HasSubstr(std::string(doc.name()) + "("));
    EXPECT_THAT(PlanRefusal(std::string(doc.example)), testing::StartsWith("accepted")) << doc.example;
  }
}

/// Of valid syntax, with the columns id, city and ts, which may be wrong in any other way.
std::string RandomQuery(std::mt19937& random, int depth) {
  const auto pick = [&](const Lines& choices) { return choices[random() % choices.size()]; };
  if (depth == 0) return pick({"select id, city, ts from orders", "select id, city, founded as ts from cities"});
  const std::string form = pick({
      "select distinct id + 1 as id, city, ts from (@) where id > 0",
      "select count(*) as id, upper(city) as city, max(ts) as ts from (@) group by 2",
      "select sum(id) as id, 'x' as city, min(ts) as ts from (@) having sum(id) > (select count(*) from (@))",
      ("select a.id, b.city, a.ts from (@) a left join (@) b on a.id = b.id and b.ts between a.ts and a.ts + interval "
       "'1' day"),
      "select id, a.city, b.ts from (@) a full join (@) b using (id) where a.city > ''",
      "select * from (@) a where id not in (select id from (@) b where b.city < a.city)",
      "select (select max(id) from (@) b where b.city = a.city) as id, city, ts from (@) a",
      "select * from (@) a where exists (select 1 from (@) b where b.id = a.id limit 1) or id in (select id from (@))",
      ("select rn as id, city, ts from (select *, row_number() over (partition by city order by id) as rn from (@)) "
       "where rn < 3"),
      "(@) union all (@) union (@)",
      "select * from (@) order by lower(city) desc, 1 limit 3 offset 1",
      "select id, word as city, ts from (@) lateral view explode(split(city, ' ')) as word",
      ("with w as (@) select count(*) as id, city, window_time as ts from table(hop(table w, descriptor(ts), interval "
       "'1' day, "
       "interval '2' day)) where id > 0 group by city, window_start, window_end, window_time"),
      ("select max(id) as id, city, session_rowtime(ts, interval '1' day) as ts from (@) group by city, session(ts, "
       "interval '1' day)"),
  });
  std::string query;
  for (const char c : form)
    query += c == '@' ? RandomQuery(random, static_cast<int>(random() % depth)) : std::string(1, c);
  return query;
}

TEST(SqlPlanner, PlansAnyNestingOfQueriesAndRefusesADamagedOneWithItsPlace) {
  std::mt19937 random(1);
  for (int round = 0; round < 100; ++round) {
    std::string query = RandomQuery(random, 3);
    SCOPED_TRACE(query);
    EXPECT_EQ(FieldNames(Planned(query, false).result().columns), Lines({"id", "city", "ts"}));
    EXPECT_THAT(PlanRefusal(query), testing::ContainsRegex("^accepted|has no watermark|a window cannot take rows"));
    for (int damage = 0; damage < 10; ++damage) {
      std::string damaged = query;
      const size_t start = damaged.rfind(' ', random() % damaged.size()) + 1;
      const Lines words = {"", "id", "city", "a.id", "*", "count(*)", "null", "1", "now()", "(", ")", "window_start"};
      damaged.replace(start, damaged.find_first_of(" ,)", start) - start, words[random() % words.size()]);
      EXPECT_NO_THROW(PlanRefusal(damaged, damage % 2 == 0)) << damaged;
    }
  }
}

}  // namespace
}  // namespace etl::test

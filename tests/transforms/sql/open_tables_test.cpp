// Queries over tables whose columns come from the data.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <memory>
#include <string>
#include <utility>

#include "tests/transforms/sql/dialect_harness.h"

namespace etl::test {
namespace {

using sql::Dialect;

TablePtr OpenTable(std::string_view schema) {
  Table table = schema.empty() ? Table() : *MakeTable(schema);
  table.open = true;
  return std::make_shared<const Table>(std::move(table));
}

/// The names, and "..." if more may come.
std::string ShapeOf(const Table& table) {
  std::string shape;
  for (const Field& field : table.columns) shape += field.name + " ";
  return shape + (table.open ? "..." : ".");
}

class OpenTables : public testing::TestWithParam<Dialect> {
 protected:
  static Lines Run(const std::string& query) {
    return RunIn(GetParam(), query, OpenTable(R"({id = int, who = {name = string}, items = "array<{n = int}>"})"),
                 {R"(1, {"name": "Ada"}, [{"n": 2}])"});
  }

  static Table Plan(const std::string& query) {
    return PlanIn(GetParam(), query,
                  {{"t", OpenTable("{id = int, who = {name = string}}")},
                   {"bare", OpenTable("")},
                   {"fixed", MakeTable("{id = int, label = string}")}});
  }
};

TEST_P(OpenTables, WhatTheRowsLackIsNull) {
  for (const std::string item : {"x",
                                 "t.x",
                                 "x.y.z",
                                 "x[1].y",
                                 "who.age",
                                 "who.home.city",
                                 "items[1].m",
                                 "upper(x)",
                                 "x + 1",
                                 "-x",
                                 "x / y",
                                 "x = 1",
                                 "x < 'a'",
                                 "x = y",
                                 "x in (1, 2)",
                                 "x like 'a%'",
                                 "not x",
                                 "cast(x as int)",
                                 "round(x, 1)",
                                 "year(x)",
                                 "md5(x)",
                                 "greatest(x, y)",
                                 "array_contains(x, 1)",
                                 "substring(x, 1, 2)",
                                 "regexp_replace(x, 'a', 'b')",
                                 "get_json_object(x, '$.a')",
                                 "date_format(x, 'yyyy')",
                                 "x + interval '1' day"}) {
    EXPECT_EQ(Run("select " + item + " as v, id from t"), Lines({"null, 1"})) << item;
  }
  EXPECT_EQ(Run("select coalesce(x, id) as v from t where y is null"), Lines({"1"}));
  EXPECT_EQ(Run("select id from t where x > 1 or y"), Lines());
  EXPECT_EQ(Run("select id, e from t lateral view outer explode(x) v as e"), Lines({"1, null"}));
}

TEST_P(OpenTables, EachMissingFieldIsLoggedOnce) {
  const std::string name = "once" + std::to_string(static_cast<int>(GetParam()));
  testing::internal::CaptureStderr();
  Run("select " + name + " from t where " + name + " is null");
  Plan("select count(" + name + ") from t");
  const std::string log = testing::internal::GetCapturedStderr();
  EXPECT_THAT(log, testing::HasSubstr("no row has had the field " + name + " so far; it is null until one does"));
  EXPECT_EQ(log.find(name), log.rfind(name));
}

TEST_P(OpenTables, OnlyAStarKeepsATableOpen) {
  const std::pair<std::string, std::string> cases[] = {
      {"select * from t", "id who ..."},
      {"select t.*, x from t", "id who x ..."},
      {"select id, x from t", "id x ."},
      {"select * from bare", "..."},
      {"select distinct * from bare where x = 1", "..."},
      {"select * from bare order by x limit 1", "..."},
      {"select * from (select * from t) s where s.x = 1 and who.age = 2", "id who ..."},
      {"with w as (select id from t) select * from w", "id ."},
      {"select * from fixed join bare on fixed.id = bare.id", "id label ..."},
      {"select f.* from fixed f join bare using (id)", "id label ."},
      {"select id from fixed f where exists (select * from bare b where b.id = f.id)", "id ."},
      {"select * from bare union select * from bare", "..."},
      {"select * from bare union all select * from t union all select * from fixed", "id who label ..."},
      {"select x, who.age, count(y) as n, sum(y) as s from t group by x, who.age having n > 1 order by s + 1",
       "x age n s ."},
      {"select count(*) as n from bare", "n ."},
  };
  for (const auto& [query, shape] : cases) EXPECT_EQ(ShapeOf(Plan(query)), shape) << query;
  EXPECT_EQ(ShapeOf(*BindIn(GetParam(), "select *, 1 as one from t", *OpenTable(""))->output()), "one ...");
  EXPECT_EQ(ShapeOf(*BindIn(GetParam(), "select x from t", *OpenTable(""))->output()), "x .");
}

TEST_P(OpenTables, AClosedTableStillLacksColumns) {
  for (const std::string query :
       {"select x from (select id from t) s", "select f.x from fixed f join t on f.id = t.id"}) {
    EXPECT_THROW(Plan(query), sql::QueryError) << query;
  }
}

TEST_P(OpenTables, AMissingKeyOfGroupsIsStillTheirKey) {
  const Table groups =
      PlanIn(GetParam(), "select t.x, count(*) as n from t group by x", {{"t", OpenTable("")}}, /*streaming=*/true);
  EXPECT_EQ(groups.primary_key, Lines({"x"}));
}

TEST_P(OpenTables, RowsWithoutColumnsPass) {
  const TablePtr one = MakeTable("{id = int}");
  const Batch rows = MakeBatch(one, {"1", "2"}).WithColumns(OpenTable(""), {});
  EXPECT_EQ(Apply(*BindIn(GetParam(), "select * from t where x is null", *OpenTable("")), rows), Lines({"", ""}));
}

INSTANTIATE_TEST_SUITE_P(Dialects, OpenTables, testing::Values(Dialect::kZeta, Dialect::kFlink, Dialect::kSpark));

}  // namespace
}  // namespace etl::test

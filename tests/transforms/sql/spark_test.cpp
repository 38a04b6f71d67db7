// Spark's dialect. The files in spark/ hold what Spark itself gave; whole queries are in tests/e2e/test_spark_sql.py.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <fstream>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "tests/transforms/sql/dialect_harness.h"
#include "transforms/sql/functions/builtin.h"
#include "transforms/sql/parser/printer.h"

namespace etl::test {
namespace {

using sql::Dialect;
using testing::HasSubstr;

class SparkSql : public testing::Test {
 protected:
  void SetUp() override {
    if (const char* zone = std::getenv("TZ")) outer_zone_ = zone;
    setenv("TZ", "Europe/Berlin", 1);
  }
  void TearDown() override { outer_zone_ ? setenv("TZ", outer_zone_->c_str(), 1) : unsetenv("TZ"); }

  static std::vector<std::pair<std::string, std::string>> Cases(const std::string& file) {
    std::vector<std::pair<std::string, std::string>> cases;
    std::ifstream lines(SQL_CASES_FOLDER "/../spark/" + file);
    for (std::string line; std::getline(lines, line);) {
      const size_t arrow = line.find(" => ");
      if (arrow != std::string::npos) cases.emplace_back(line.substr(0, arrow), line.substr(arrow + 4));
    }
    return cases;
  }

  Lines Select(const std::string& items, size_t rows = 1) const {
    const std::string row =
        R"(7, 5000000000, 2.5, "Abc", "12", true, {"x": 1, "In": {"y": "z"}}, [1, 2], {"k": 1}, "2024-05-17 10:20:30.12")";
    return RunIn(Dialect::kSpark, "select " + items + " from t", table(), Lines(rows, row));
  }

  static TablePtr table() {
    return MakeTable(R"({i = int, l = bigint, d = double, s = string, n = string, b = boolean,
                         r = {x = int, In = {y = string}}, a = "array<int>", m = "map<string, int>", ts = timestamp})");
  }

 private:
  std::optional<std::string> outer_zone_;
};

/// Without its parameters.
std::string SparkNameOf(const Type& type) {
  const std::string name = type.ToString();
  return type.id() == TypeId::kBytes ? "binary" : name.substr(0, name.find_first_of("(<"));
}

TEST_F(SparkSql, ExpressionsGiveWhatSparkGives) {
  const auto cases = Cases("expressions.txt");
  ASSERT_FALSE(cases.empty());
  for (const auto& [expr, outcome] : cases) {
    const size_t space = outcome.find(' ');
    const Lines texts = Select("cast(" + expr + " as string)", 2);
    EXPECT_EQ(texts, Lines(2, outcome.substr(space + 1))) << expr;
    if (texts.size() != 2) continue;
    const auto bound = BindIn(Dialect::kSpark, "select " + expr + " from t", *table());
    EXPECT_EQ(SparkNameOf(bound->output()->columns[0].type), outcome.substr(0, space)) << expr;
  }
}

TEST_F(SparkSql, ColumnsHaveSparksNames) {
  const auto cases = Cases("names.txt");
  ASSERT_FALSE(cases.empty());
  for (const auto& [item, name] : cases) {
    EXPECT_EQ(PlanIn(Dialect::kSpark, "select " + item + " from t", {{"t", table()}}).columns[0].name, name) << item;
  }
}

TEST_F(SparkSql, FunctionsGiveWhatTheirReferenceShows) {
  for (const sql::BuiltinFunction& function : sql::SparkFunctions()) {
    const Lines shown = Select(std::string(function.doc.example_result));
    EXPECT_FALSE(shown[0].starts_with("refused")) << shown[0];
    EXPECT_EQ(Select(std::string(function.doc.example)), shown) << function.doc.example;
  }
}

TEST_F(SparkSql, FailsOrRefusesRatherThanGiveAnotherResult) {
  const std::pair<std::string, std::string> cases[] = {
      {"i + 2147483647", "fails"},
      {"cast(l as int)", "fails"},
      {"soundex(s)", "Spark's function SOUNDEX is not supported"},
      {"cot(0)", "Spark's function COT is not supported"},
      {"rand(42)", "cannot take 1 argument"},
      {"concat(a, a)", "CONCAT needs text here"},
      {"get_json_object(s, '$.a[*]')", "a constant without *"},
      {"regexp_extract(s, 'a')", "the pattern has no group 1"},
      {"unix_timestamp(s, 'YYYY-MM-dd')", "the year is yyyy"},
      {"date_format(ts, 'yyyy-MM-ddTHH')", "put plain text in single quotes"},
      {"named_struct(s, 1)", "each name must be constant text"},
      {"struct(*)", "STRUCT(*) is not supported"},
      {"window(ts, '1 hour')", "WINDOW belongs in GROUP BY"},
      {"explode(a), explode(a)", "a second EXPLODE"},
      {"s.*", "only a table, a view or a row"},
      {"i.x", "is of type int"},
      {"nope", R"(the input has no column "nope")"},
      {"'open\\", "is not closed"},
      {"'\\ud83d'", "half of a UTF-16 surrogate pair"},
  };
  for (const auto& [items, message] : cases)
    EXPECT_THAT(Select(items), testing::ElementsAre(HasSubstr(message))) << items;
}

TEST_F(SparkSql, ANameInItsOwnCaseWinsAndAnyOtherMustBeUnambiguous) {
  const TablePtr twins = MakeTable("{id = int, ID = int}");
  EXPECT_EQ(RunIn(Dialect::kSpark, "select ID, id from t", twins, {"1, 2"}), Lines({"2, 1"}));
  EXPECT_THAT(RunIn(Dialect::kSpark, "select Id from t", twins, {"1, 2"})[0], HasSubstr("ambiguous"));
}

TEST_F(SparkSql, AMissingMemberIsNullAndANullColumnIsAString) {
  EXPECT_EQ(Select("r.nope, r.In.nope.deeper, r.gone[0] as e, s.y, r.nope.*, r.*"),
            Lines({R"(null, null, null, null, 1, {"y":"z"})"}));
  for (const std::string query : {"select null as a, r.nope from t", "select distinct null as a, r.nope from t"}) {
    EXPECT_EQ(Type::Row(PlanIn(Dialect::kSpark, query, {{"t", table()}}).columns).ToString(),
              "{a = string, nope = string}");
  }
}

TEST_F(SparkSql, RowsThatAQueryMakesPassThroughBranchesAndFilters) {
  const std::string query =
      "select if(n > 1, named_struct('n', n, 'one', 1, 'parts', split(s, ',')), null) as r from t where n < 4";
  EXPECT_EQ(RunIn(Dialect::kSpark, query, MakeTable("{n = int, s = string}"),
                  {R"(1, "a")", R"(2, "b,")", R"(4, "c")", "3, null"}),
            Lines({"null", R"({"n":2,"one":1,"parts":["b",""]})", R"({"n":3,"one":1,"parts":null})"}));
}

TEST_F(SparkSql, AnyTextHasALiteral) {
  EXPECT_EQ(Select(sql::SparkString(R"(it's \d\% \u0041)")), Lines({R"("it's \\d\\% \\u0041")"}));
}

TEST_F(SparkSql, IdsDifferBetweenRowsAndLanes) {
  std::set<std::string> ids;
  for (int lane = 0; lane < 2; ++lane) {
    for (const std::string& id : Select("monotonically_increasing_id()", 3)) ids.insert(id);
  }
  EXPECT_EQ(ids.size(), 6U);
}

}  // namespace
}  // namespace etl::test

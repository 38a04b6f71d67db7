#include <algorithm>
#include <memory>
#include <optional>

#include "engine/data/text.h"
#include "engine/formats/json_lexer.h"
#include "engine/plugin/function.h"
#include "tests/fuzz/targets.h"
#include "tests/transforms/harness.h"
#include "transforms/sql/functions/calendar.h"
#include "transforms/sql/functions/date_pattern.h"
#include "transforms/sql/parser/parser.h"
#include "transforms/sql/parser/printer.h"
#include "transforms/sql/planner/planner.h"
#include "transforms/sql/query_error.h"
#include "transforms/text/java_json_path.h"
#include "transforms/text/regex.h"

namespace etl::fuzz {
namespace {

const TablePtr& InputTable() {
  static const TablePtr table = test::MakeTable(R"x({
      day = date, t = time, at = timestamp, s = string, b = boolean, i = int, l = bigint, d = double,
      m = "decimal(38, 10)", x = bytes, a = "array<int>", k = "map<string, string>", r = {s = string}})x");
  return table;
}

const test::Lines kInputRows = {
    R"("2024-02-29", "03:04:05.12", "2024-12-30T00:00", "a é😀,b", true, 2, -3, 1.5, 0.25, "AP8=", [1], {"k": "v"}, ["x"])",
    R"("0001-01-01", "00:00", "9999-12-31T23:59:59.999999999", "", false, -2147483648, -9223372036854775808, "NaN",
       -9999999999999999999999999999.9999999999, "", [], {}, [null])",
    "null, null, null, null, null, null, null, null, null, null, null, null, null",
};

bool FuzzSqlParser(std::string_view input) {
  if (!IsValidUtf8(input)) return false;
  sql::Statement statement;
  try {
    statement = sql::ParseStatement(input);
  } catch (const sql::QueryError& error) {
    Require(error.offset() <= input.size(), "a mistake is within its query");
    return false;
  }
  for (const sql::SelectItem& item : statement.query.terms[0].block.items) {
    if (item.star) continue;
    const std::string text = sql::ToSql(item.expr);
    RequireEqual(sql::ToSql(sql::ParseSelect("select " + text + " from t").items.at(0).expr), text,
                 "an expression is read back from its text");
    Require(IsValidUtf8(sql::Describe(item.expr)), "a description is UTF-8");
  }
  return true;
}

/// Plans the query over two tables, one of which changes, as a batch and as a stream in each output mode.
bool FuzzSqlPlanner(std::string_view input) {
  if (!IsValidUtf8(input)) return false;
  const FunctionCatalog functions;
  Table timed = *InputTable();
  for (Field& field : timed.columns) field.time = field.type == TypeId::kTimestamp ? TimeRole::kEvent : TimeRole::kNone;
  const std::vector<NamedInput> inputs = {{"t", std::make_shared<const Table>(timed)}, {"u", InputTable(), true}};
  try {
    const sql::Statement statement = sql::ParseStatement(input);
    std::vector<sql::planner::PlanSettings> all_settings = {{{false}}, {{true}}, {{true}}, {{true}}};
    all_settings[2].mode = OutputMode::kUpdate;
    all_settings[3].mode = OutputMode::kComplete;
    for (const sql::planner::PlanSettings& settings : all_settings) {
      const Expansion expansion = sql::planner::PlanQuery(statement.query, inputs, settings, functions);
      Require(expansion.parts.back().transform != nullptr, "the last part is a transform");
    }
  } catch (const sql::QueryError& error) {
    Require(error.offset() <= input.size(), "a mistake is within its query");
    return false;
  }
  return true;
}

/// Binds the query and runs it.
bool FuzzSql(std::string_view input) {
  // These two functions of the harness count their calls.
  if (!IsValidUtf8(input) || MentionsIgnoringCase(input, "TICK") || MentionsIgnoringCase(input, "CALLS")) return false;
  for (const sql::BuiltinFunction& function : sql::BuiltinFunctions()) {
    if (!function.doc.varies) continue;
    const std::string_view alias = function.doc.alias;
    if (MentionsIgnoringCase(input, function.name()) || (!alias.empty() && MentionsIgnoringCase(input, alias))) {
      return false;
    }
  }
  std::unique_ptr<BoundTransform> bound;
  try {
    bound = test::Sql(std::string(input)).Bind(InputTable());
  } catch (const JobError& error) {
    Require(IsValidUtf8(error.what()), "a cause is UTF-8");
    return false;
  }
  static const Batch batch = test::MakeBatch(InputTable(), kInputRows);
  test::Lines alone;
  for (RowIndex row = 0; row < batch.size(); ++row) {
    for (std::string& line : test::Apply(*bound, batch.Select({&row, 1}))) alone.push_back(std::move(line));
  }
  Require(std::ranges::all_of(alone, IsValidUtf8), "values and causes are UTF-8");
  Require(test::Apply(*bound, batch) == alone, "a row has the same outcome alone as in a batch");
  return true;
}

/// A pattern, a replacement and a text.
bool FuzzRegex(std::string_view input) {
  if (!IsValidUtf8(input)) return false;
  const std::vector<std::string> lines = SplitInput(input, 3);
  const std::string& text = lines[2];
  std::optional<Regex> regex;
  std::optional<Replacement> replacement;
  try {
    replacement.emplace(lines[1], regex.emplace(lines[0]));
  } catch (const RegexError& error) {
    Require(IsValidUtf8(error.what()), "a cause is UTF-8");
    return false;
  }
  const Replacement::Result result = replacement->Apply(*regex, text, false);
  if (!result.failure.empty()) return false;
  Require(IsValidUtf8(result.text), "a replaced text is UTF-8");
  RequireEqual(Replacement("$0", *regex).Apply(*regex, text, false).text, text,
               "putting each match in its own place changes nothing");
  return true;
}

/// A path and a document.
bool FuzzJsonPath(std::string_view input) {
  if (!IsValidUtf8(input)) return false;
  const std::vector<std::string> lines = SplitInput(input, 2);
  std::optional<JsonPath> path;
  try {
    path = CompileJsonPath(lines[0]);
  } catch (const JsonPathError& error) {
    Require(IsValidUtf8(error.what()), "a cause is UTF-8");
    return false;
  }
  JsonPathEvaluator evaluator;
  const std::string tightened = TightenJson(lines[1]);
  const bool is_json = !evaluator.Parse(lines[1]);
  const bool parsed = !evaluator.Parse(tightened);
  Require(parsed || !is_json, "JSON is still JSON when it is tightened");
  if (!parsed || evaluator.Find(*path)) return false;
  Require(!path->definite() || evaluator.size() <= 1, "a definite path has at most one match");
  const size_t matches = evaluator.size();
  if (evaluator.Wrap()) return false;
  evaluator.Unwrap();
  Require(evaluator.size() == matches, "the array of the matches has an element for each");
  return true;
}

bool FuzzDatePattern(std::string_view input) {
  if (!IsValidUtf8(input)) return false;
  std::optional<sql::DatePattern> pattern;
  try {
    pattern.emplace(input);
  } catch (const ArgumentError& error) {
    Require(IsValidUtf8(error.what()), "a cause is UTF-8");
    return false;
  }
  static const Batch batch = test::MakeBatch(InputTable(), kInputRows);
  for (const ColumnPtr& column : std::span(batch.columns()).first(3)) {
    if (!pattern->WhyNotFor(column->type().id()).empty()) continue;
    std::string text;
    for (const size_t row : {0, 1}) pattern->Append(text, sql::MomentAt(*column, row).value, column->type().id());
    Require(IsValidUtf8(text), "a formatted value is UTF-8");
    for (const std::string_view spelling : {std::string_view(text), input}) {
      const std::optional<Timestamp> value = pattern->Parse(spelling, column->type().id());
      Require(!value || sql::TimestampOfNanos(sql::NanosOf(*value)) == value, "a parsed value is within the calendar");
    }
  }
  return true;
}

}  // namespace

Targets TransformTargets() {
  return {{"sql_parser", FuzzSqlParser}, {"sql_planner", FuzzSqlPlanner}, {"sql", FuzzSql},
          {"regex", FuzzRegex},          {"json_path", FuzzJsonPath},     {"date_pattern", FuzzDatePattern}};
}

}  // namespace etl::fuzz

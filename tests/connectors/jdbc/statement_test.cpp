#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "connectors/jdbc/connection.h"
#include "connectors/jdbc/query.h"
#include "connectors/jdbc/row_encoder.h"
#include "connectors/jdbc/sql_text.h"
#include "connectors/jdbc/target.h"
#include "engine/data/column_builder.h"

namespace etl::jdbc {
namespace {

using ::testing::HasSubstr;

const std::vector<Field> kTwoColumns = {{"id", TypeId::kInt}, {"name", TypeId::kString}};

/// The statement with each value as <column>, and a row that MySQL may repeat in braces.
std::string ShowQuery(Dialect dialect, const std::string& query) {
  try {
    const Statement statement = ParseQuery(dialect, {query}, kTwoColumns);
    if (dialect != Dialect::kMySql) return statement.sql;
    std::string row = statement.mysql.pieces[0];
    for (size_t i = 0; i < statement.slots.size(); ++i)
      row += "<" + statement.slots[i].field.name + ">" + statement.mysql.pieces[i + 1];
    return statement.sql + (statement.mysql.many_rows ? "{" + row + "}" : row) + statement.mysql.tail;
  } catch (const JobError& error) {
    return error.what();
  }
}

TEST(Query, FindsPlaceholdersOnlyInCode) {
  using enum Dialect;
  const struct {
    Dialect dialect;
    const char *query, *want;
  } cases[] = {
      {kMySql, "insert into t (a, b) values (?, upper(?));\n", "insert into t (a, b) values {(<id>, upper(<name>))}"},
      {kMySql, "REPLACE t VALUE(:name,:id,:id) -- done?", "REPLACE t VALUE{(<name>,<id>,<id>)}"},
      {kMySql, "insert t values (?,?) on duplicate key update b = values(b)",
       "insert t values {(<id>,<name>)} on duplicate key update b = values(b)"},
      {kMySql, "insert t values (?) on duplicate key update b = ?",
       "insert t values (<id>) on duplicate key update b = <name>"},
      {kMySql, "insert t values (?,?),(0,0)", "insert t values (<id>,<name>),(0,0)"},
      {kMySql, "insert t values (?,(select ? from t u))", "insert t values (<id>,(select <name> from t u))"},
      {kMySql, "update `a?` set b='?'':x\\\\' # ?\nwhere?and\"?\"=1--?",
       "update `a?` set b='?'':x\\\\' # ?\nwhere <id> and\"?\"=1--<name>"},
      {kMySql, "do @a:=:id", "do @a:=<id>"},
      {kMySql, "do 'a\\', ?, ? -- '",
       "the query has a backslash before a quote, whose meaning depends on sql_mode; double the quote instead"},
      {kPostgres, "select :name::uuid, a[lo:hi], :id", "select $1::uuid, a[lo:hi], $2"},
      {kPostgres, "select $a$?$$?$a$, $$?$$, E'\\'?', '\\', j ?? ? /* /* ? */ ? */ + ?",
       "select $a$?$$?$a$, $$?$$, E'\\'?', '\\', j ? $1 /* /* ? */ ? */ + $2"},
      {kSqlite, "insert into [a?] values (:id, ':id') --:x", "insert into [a?] values (?1, ':id')"},
      {kSqlite, "select :nmae",
       "the query has the placeholder :nmae, but the input has no such column; did you mean \"name\"?"},
      {kSqlite, "select ?, :id", "the query mixes ? and :column; use one kind"},
      {kSqlite, "select ?; select ?", "the query must be one statement"},
      {kSqlite, "-- nothing", "the query must be one statement"},
      {kSqlite, "select ?, '?", "the query has a quote that is not closed"},
      {kSqlite, "select ? /* ?", "the query has a comment that does not end"},
  };
  for (const auto& c : cases) EXPECT_EQ(ShowQuery(c.dialect, c.query), c.want);
  EXPECT_THAT(ShowQuery(kMySql, "do ?, ?, ?"), HasSubstr("has 3 placeholders, but the input has 2 columns"));
}

/// Mostly letters, so that a lone special byte comes at every place in a word of eight.
std::string AwkwardText() {
  const std::string special("'\"\\\0\n\r\t.N?,\x1a\x7f\xa7\xdc", 15);
  return *rc::gen::container<std::string>(
      rc::gen::weightedOneOf<char>({{12, rc::gen::just('a')}, {1, rc::gen::elementOf(special)}}));
}

std::optional<std::string> EncodeText(RowFormat format, const std::string& text) {
  const Field field{"c", TypeId::kString};
  const Statement statement{.format = format, .slots = {{.field = field}}, .mysql = {.pieces = {"", ""}}};
  ColumnBuilder column(field.type);
  column.Append<std::string_view>(text);
  const Batch batch(std::make_shared<Table>(Table{.columns = {field}}), {column.Finish()},
                    Origins(std::vector<Origin>(1)));
  RowEncoder encoder(statement, SIZE_MAX);
  encoder.Bind(batch);
  EncodedRows rows;
  if (!encoder.Append(0, rows)) return std::nullopt;
  return rows.bytes;
}

TEST(RowEncoder, MySqlLiteralsMeanTheSameInEverySqlMode) {
  EXPECT_TRUE(rc::check([] {
    const std::string text = AwkwardText();
    const std::string literal = EncodeText(RowFormat::kMySqlText, text).value();
    RC_ASSERT(literal.find('\\') == std::string::npos);
    const bool hex = literal.starts_with("_utf8mb4 X'");
    std::string read;
    size_t at = literal.find('\'') + 1;
    while (literal.at(at) != '\'' || literal.at(at + 1) == '\'') {
      read += hex ? static_cast<char>(std::stoi(literal.substr(at, 2), nullptr, 16)) : literal[at];
      at += hex || literal[at] == '\'' ? 2 : 1;
    }
    RC_ASSERT(read == text);
    RC_ASSERT(literal.substr(at) == "',");
  }));
}

TEST(RowEncoder, CopyLinesHoldOneWholeValue) {
  EXPECT_TRUE(rc::check([] {
    const std::string text = AwkwardText();
    const std::optional<std::string> line = EncodeText(RowFormat::kCopyText, text);
    RC_ASSERT(line.has_value() == (text.find('\0') == std::string::npos));
    if (!line) return;
    RC_ASSERT(line->find_first_of("\t\r\n") == line->size() - 1);
    std::string read;
    for (size_t at = 0; at + 1 < line->size(); ++at) {
      read += (*line)[at] == '\\' ? std::string("\t\r\n\\").at(std::string("trn\\").find((*line)[++at])) : (*line)[at];
    }
    RC_ASSERT(read == text);
  }));
}

TEST(RowEncoder, ParametersComeBackWhole) {
  EXPECT_TRUE(rc::check([] {
    const std::string text = AwkwardText();
    const std::string encoded = EncodeText(RowFormat::kSqliteParameters, text).value();
    std::string_view row = encoded;
    RC_ASSERT(std::string(Parameter::Take(row).bytes) == text);
    RC_ASSERT(row.empty());
  }));
}

TEST(SqlText, QuotesNamesAndText) {
  EXPECT_EQ(QuoteName(Dialect::kMySql, TableName{"a`b", "c\"d"}), "`a``b`.`c\"d`");
  EXPECT_EQ(QuoteName(Dialect::kPostgres, TableName{"", "c\"d"}), R"("c""d")");
  EXPECT_EQ(QuoteText(Dialect::kPostgres, R"(a\')"), R"(E'a\\''')");
}

TEST(SqlText, MySqlKeysShareTheIndexLimit) {
  const Table table{.columns = {{"n", TypeId::kInt},
                                {.name = "short", .type = TypeId::kString, .length = 3},
                                {"a", TypeId::kString},
                                {"b", TypeId::kBytes},
                                {.name = "note", .type = TypeId::kString, .length = 20'000}},
                    .primary_key = {"n", "short", "a", "b"}};
  EXPECT_THAT(
      CreateTableSql(Dialect::kMySql, {"", "t"}, table, "exact"),
      HasSubstr(
          "(`n` INT NOT NULL, `short` VARCHAR(3) COLLATE exact NOT NULL, `a` VARCHAR(380) COLLATE exact NOT NULL, "
          "`b` VARBINARY(1520) NOT NULL, `note` LONGTEXT, PRIMARY KEY (`n`, `short`, `a`, `b`))"));
  EXPECT_THAT(CreateTableSql(Dialect::kMySql, {"", "t"}, table, ""), HasSubstr("`a` VARBINARY(1520) NOT NULL"));
}

TEST(WritePlan, RoutesOnlyByColumnsThatKeepKeysApart) {
  using enum ColumnKind;
  const ColumnInfo id{.name = "id", .kind = kInteger};
  const ColumnInfo exact{.name = "NAME", .kind = kText};
  const ColumnInfo folded{.name = "NAME", .kind = kText, .blurs_values = true};
  const ColumnInfo serial{.name = "serial", .kind = kInteger, .has_default = true, .counts_up = true};
  const struct {
    const char* why;
    std::vector<size_t> key;
    TableInfo table;
    std::vector<size_t> routing;  // None for a single writer.
  } cases[] = {
      {"an exact key", {0, 1}, {{id, exact}, {{{"NAME", "id"}}}}, {0, 1}},
      {"the exact part of a key", {0, 1}, {{id, folded}, {{{"id", "NAME"}}}}, {0}},
      {"a folded key", {1}, {{id, folded}, {{{"NAME"}}}}, {}},
      {"text into a number", {1}, {{id, {.name = "NAME", .kind = kInteger}}, {{{"NAME"}}}}, {}},
      {"a rival index", {0}, {{id, exact}, {{{"id"}}, {{"NAME"}}}}, {}},
      {"a wider index is no rival", {0}, {{id, exact}, {{{"id"}}, {{"NAME", "id"}}}}, {0}},
      {"nor is a counter", {0}, {{id, exact, serial}, {{{"serial"}}, {{"id"}}}}, {0}},
  };
  for (const auto& c : cases) {
    const WritePlan plan = PlanWrites({.table = {.columns = kTwoColumns}, .key = c.key, .upsert = true}, c.table);
    EXPECT_EQ(plan.single_writer_reason.empty() ? plan.routing_columns : std::vector<size_t>(), c.routing) << c.why;
    EXPECT_EQ(plan.single_writer_reason.empty(), !c.routing.empty()) << c.why;
  }
}

TEST(Query, NamesTheTableThatItWrites) {
  using enum Dialect;
  const struct {
    Dialect dialect;
    std::string query;
    std::string table;
  } cases[] = {
      {kMySql, "insert low_priority ignore into Shop . /* x */ Orders(a) values (?)", "Shop.Orders"},
      {kMySql, "REPLACE `a``b` SET a = ?", "a`b"},
      {kMySql, "delete from t where a = ?", "t"},
      {kMySql, "CALL store(?)", ""},
      {kPostgres, R"(INSERT INTO Db.Shop."Or""ders" VALUES (?))", R"(shop.Or"ders)"},
      {kPostgres, "UPDATE ONLY t SET a = ?", "t"},
      {kPostgres, "WITH x AS (SELECT ?) INSERT INTO t TABLE x", ""},
      {kSqlite, "INSERT OR REPLACE INTO [my t] VALUES (?)", "my t"},
      {kSqlite, "INSERT INTO", ""},
  };
  for (const auto& c : cases) {
    EXPECT_EQ(TableWrittenBy(c.dialect, {c.query, {}}).value_or(TableName()).ToString(), c.table) << c.query;
  }
}

TEST(Fingerprint, IsTheStartOfSha256) { EXPECT_EQ(Fingerprint("abc"), 0xba78'16bf'8f01'cfea); }

TEST(Fault, TellsWhoIsToBlame) {
  for (const int code : {1205, 1213, 2013, 8022, 8028, 9007})
    EXPECT_EQ(MySqlFault(code, "HY000"), Fault::kPassing) << code;
  EXPECT_EQ(MySqlFault(1406, "22001"), Fault::kRow);
  EXPECT_EQ(MySqlFault(1052, "23000"), Fault::kLasting);
  EXPECT_EQ(MySqlFault(1364, "HY000"), Fault::kLasting);  // A column with no default fails every row.
  EXPECT_EQ(PostgresFault("40P01"), Fault::kPassing);
  EXPECT_EQ(PostgresFault("23502"), Fault::kRow);
  EXPECT_EQ(PostgresFault("08P01"), Fault::kLasting);
}

}  // namespace
}  // namespace etl::jdbc

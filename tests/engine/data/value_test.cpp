#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <bit>
#include <cmath>
#include <string>

#include "config/hocon.h"
#include "engine/data/decimal.h"
#include "engine/data/number_text.h"
#include "engine/data/schema_reader.h"
#include "engine/data/temporal.h"
#include "engine/data/value_text.h"

namespace etl {
namespace {

using testing::HasSubstr;

Type TypeNamed(const std::string& name) { return ReadType(Node::String(name)); }

/// The text of the parsed value, or why there is none.
std::string Reparsed(const std::string& type, std::string_view text) {
  ColumnBuilder builder(TypeNamed(type));
  if (!AppendParsed(builder, text)) return WhyNotParsed(builder.type(), text);
  std::string out;
  AppendValueText(out, *builder.Finish(), 0);
  return out;
}

struct TextCase {
  std::string type, text, want;
};

TEST(ValueText, ReadsEachSpellingAndShowsItAsJavaDoes) {
  const TextCase cases[] = {
      {"int", " +007 ", "7"},
      {"int", "3.0", "3"},
      {"int", "12.5e1", "125"},
      {"int", "0e999999999999999999999", "0"},
      {"bigint", "-9223372036854775808.0", "-9223372036854775808"},
      {"boolean", "TRUE", "true"},
      {"boolean", "0", "false"},
      {"double", "100", "100.0"},
      {"double", "-0", "-0.0"},
      {"double", "0.001", "0.001"},
      {"double", ".00099", "9.9E-4"},
      {"double", "9999999.5", "9999999.5"},
      {"double", "1e7", "1.0E7"},
      {"double", "1e-999", "0.0"},
      {"double", "-Infinity", "-Infinity"},
      {"float", "1.1", "1.1"},
      {"float", "16777217", "1.6777216E7"},
      {"decimal(5,2)", "8e1", "80.00"},
      {"decimal(5,2)", "-1.005", "-1.01"},
      {"decimal(5,2)", "-0.004999", "0.00"},
      {"decimal(2,2)", "0.005", "0.01"},
      {"decimal(38,0)", std::string(38, '9'), std::string(38, '9')},
      {"bytes", "aP8=", "[104, -1]"},
      {"date", "2024/2/9", "2024-02-09"},
      {"date", "0001.01.01", "0001-01-01"},
      {"date", "20240229", "2024-02-29"},
      {"date", "2024年3月03日", "2024-03-03"},
      {"time", "7:08", "07:08"},
      {"time", "07:08:00.5", "07:08:00.500"},
      {"time", "23:59:59.0000001", "23:59:59.000000100"},
      {"timestamp", "2024-1-2 3:04", "2024-01-02T03:04"},
      {"timestamp", "2024-01-02", "2024-01-02T00:00"},
      {"timestamp", "1969-12-31T23:59:59.1234", "1969-12-31T23:59:59.123400"},
      {"timestamp", "20240102030405", "2024-01-02T03:04:05"},
      {"timestamp", "2024年01月02日 03时04分05秒", "2024-01-02T03:04:05"},
      {"timestamp", "2024-01-02T03:04:05Z", "2024-01-02T03:04:05"},
      {"timestamp", "2024-01-01T03:04:05+08:00", "2023-12-31T19:04:05"},
      {"timestamp", "2024-01-01 03:04:05 -0330", "2024-01-01T06:34:05"},
  };
  for (const auto& c : cases) EXPECT_EQ(Reparsed(c.type, c.text), c.want) << c.type << " " << c.text;
}

TEST(ValueText, SaysWhyTextIsNoValue) {
  const TextCase cases[] = {
      {"int", "3.9", "has a fraction"},
      {"int", "3000000000", "out of range for int"},
      {"tinyint", "128", "out of range"},
      {"bigint", "9223372036854775808", "out of range"},
      {"int", "", "not a number"},
      {"int", "+-1", "not a number"},
      {"double", "1,5", "not a number"},
      {"double", "inf", "not a number"},
      {"double", "1e999", "out of range"},
      {"float", "1e39", "out of range"},
      {"decimal(5,2)", "999.995", "out of range for decimal(5, 2)"},
      {"boolean", "yes", "not a boolean"},
      {"bytes", "a!", "not Base64"},
      {"date", "2023-02-29", "not a date"},
      {"date", "01/02/2024", "year first"},
      {"date", "2024-01/02", "not a date"},
      {"time", "24:00:00", "not a time"},
      {"time", "01:02:03.0123456789", "9 fraction digits"},
      {"timestamp", "0000-00-00 00:00:00", "not a timestamp"},
      {"timestamp", "1704164645", "not a timestamp"},
      {"timestamp", "1704104645000", "not a timestamp"},
      {"timestamp", "2024-01-02 03:04:05 PST", "not a timestamp"},
      {"timestamp", "0001-01-01T00:00:00+01:00", "not a timestamp"},
  };
  for (const auto& c : cases) EXPECT_THAT(Reparsed(c.type, c.text), HasSubstr(c.want)) << c.type << " " << c.text;
}

RC_GTEST_PROP(ValueText, NumbersComeBackFromTheirText, ()) {
  const auto bits = *rc::gen::resize(100, rc::gen::arbitrary<uint64_t>());
  const auto wide = std::bit_cast<double>(bits);
  const auto narrow = std::bit_cast<float>(static_cast<uint32_t>(bits));
  RC_PRE(!std::isnan(wide) && !std::isnan(narrow));
  std::string text;
  AppendDouble(text, wide);
  RC_ASSERT(*ParseDouble(text) == wide);
  text.clear();
  AppendFloat(text, narrow);
  RC_ASSERT(*ParseFloat(text) == narrow);
}

RC_GTEST_PROP(Decimal, RescalingAgreesWithParsingTheText, (int64_t high, int64_t low)) {
  const auto up_to = [](int most) { return *rc::gen::resize(100, rc::gen::inRange(0, most + 1)); };
  const Decimal value{Int128{high} * low};
  const int from_scale = up_to(38);
  const int precision = up_to(37) + 1;
  const int scale = up_to(precision);
  std::string text;
  AppendDecimal(text, value, from_scale);
  const bool comes_back = ParseDecimal(text, 38, from_scale) == value;
  const bool agrees = ParseDecimal(text, precision, scale) == Rescale(value, from_scale, precision, scale);
  RC_ASSERT(comes_back && agrees);
}

TEST(Temporal, TheUsualSpellingAndAllNearItAreReadAsAnyOther) {
  const std::string usual = "2000-02-29 23:59:59.1234567890";
  for (size_t size = 18; size <= usual.size(); ++size) {
    for (size_t place = 0; place < size; ++place) {
      for (const char byte : std::string_view("01269/:-.T Z\xb0")) {
        const std::string text = usual.substr(0, size).replace(place, 1, 1, byte);
        ASSERT_EQ(ParseTimestamp(text), ParseTimestamp("\t\t" + text)) << text;
      }
    }
  }
}

RC_GTEST_PROP(Temporal, TimestampsComeBackFromEachStyle, ()) {
  const auto between = [](int64_t low, int64_t high) { return *rc::gen::resize(100, rc::gen::inRange(low, high)); };
  const auto step = static_cast<int64_t>(PowerOfTen(static_cast<int>(between(0, 12))));
  const Timestamp value = MakeTimestamp({between(MakeDate(1, 1, 1)->days, MakeDate(9999, 12, 31)->days)},
                                        {between(0, kSecondsPerDay * kNanosPerSecond) / step * step});
  for (const TimeStyle style : {TimeStyle::kJson, TimeStyle::kJava, TimeStyle::kSql}) {
    std::string text;
    AppendTimestamp(text, value, style);
    const bool comes_back = ParseTimestamp(text) == value;
    RC_ASSERT(comes_back);
  }
}

/// The schema's columns as a row type, or the error.
std::string SchemaOutcome(const std::string& schema) {
  Warnings warnings;
  try {
    return Type::Row(ReadSchema(ParseHocon(schema), "t", warnings).columns).ToString();
  } catch (const JobError& error) {
    return error.what();
  }
}

TEST(Schema, ReadsTypesAndNamesMistakes) {
  std::string deep = "int";
  for (int i = 0; i < 32; ++i) deep.insert(0, "array<").push_back('>');
  const std::pair<std::string, std::string> cases[] = {
      {R"(fields { a = LONG, b = "Map < byte,array<Decimal( 5,2 )>>" })",
       "{a = bigint, b = map<tinyint, array<decimal(5, 2)>>}"},
      {R"(fields { r { x = short, n = null }, a.b = time })", "{r = {x = smallint, n = null}, a.b = time}"},
      {R"(fields { r = "{a = int, \"b c\": \"map<string, {d = date}>\"}" })",
       "{r = {a = int, b c = map<string, {d = date}>}}"},
      {"fields { a = strng }", R"(did you mean "string"?)"},
      {R"x(fields { a = "varchar(10)" })x", R"(did you mean "string"?)"},
      {"fields { a = decimal }", "needs a precision and a scale"},
      {R"x(fields { a = "decimal(39, 0)" })x", "from 1 to 38"},
      {R"x(fields { a = "decimal(2, 3)" })x", "from 0 to its precision"},
      {R"(fields { a = "map<string" })", "expected ',' at the end"},
      {R"(fields { a = "map<array<int>, int>" })", "key cannot be array<int>"},
      {R"(fields { a = "int>" })", "unexpected"},
      {"fields { a = \"" + deep + "\" }", "at most 32 levels"},
      {"fields { }", "at least one field"},
      {"table = t", R"(either "fields" or "columns")"},
      {"columns = [{name = a, type = int}, {name = a, type = int}]", "appears twice"},
      {"fields { name = int }, primaryKey { columnNames = [nme] }", R"(did you mean "name"?)"},
  };
  for (const auto& [schema, want] : cases) EXPECT_THAT(SchemaOutcome(schema), HasSubstr(want)) << schema;
}

TEST(Schema, ReadsColumnsAndKeys) {
  Warnings warnings;
  const Table table = ReadSchema(ParseHocon(R"(
    table = shop.orders, comment = Orders
    columns = [{ name = id, type = bigint, nullable = false }
               { name = code, type = string, columnLength = 8, columnScale = 0, defaultValue = none, comment = Code }]
    primaryKey { name = pk, columnNames = [id] }
    constraintKeys = [
      { constraintName = u, constraintType = UNIQUE_KEY, constraintColumns = [{ columnName = code, sortType = ASC }] }
      { constraintName = i, constraintType = INDEX_KEY, constraintColumns = [{ columnName = id }] }])"),
                                 "unused", warnings);
  EXPECT_THAT(warnings.messages(), testing::IsEmpty());
  EXPECT_EQ(table.id, "shop.orders");
  EXPECT_EQ(table.comment, "Orders");
  EXPECT_FALSE(table.columns[0].nullable);
  EXPECT_EQ(table.columns[1].length, 8);
  EXPECT_EQ(table.columns[1].default_value, "none");
  EXPECT_EQ(table.columns[1].comment, "Code");
  EXPECT_EQ(table.primary_key, std::vector<std::string>{"id"});
  EXPECT_EQ(table.unique_keys, std::vector<std::vector<std::string>>{{"code"}});
}

}  // namespace
}  // namespace etl

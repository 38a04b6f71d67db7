#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>
#include <rapidjson/memorystream.h>
#include <rapidjson/reader.h>

#include <numeric>
#include <random>
#include <string>
#include <vector>

#include "engine/data/schema_reader.h"
#include "engine/formats/json_decoder.h"
#include "engine/formats/json_encoder.h"

namespace etl {
namespace {

using namespace std::string_literals;
using testing::HasSubstr;
using Texts = std::vector<std::string>;

/// For each record, its row as JSON or the cause of its refusal. All go into one batch.
Texts Recode(const std::string& row_type, const Texts& records, const FieldUse& use = FieldUse::Whole()) {
  const Type type = ReadType(Node::String(row_type));
  const auto table = std::make_shared<const Table>(Table{.columns = {type.children().begin(), type.children().end()}});
  JsonDecoder decoder(table, use);
  Texts outcomes;
  for (const std::string& record : records) {
    outcomes.push_back(decoder.Add(record, {nullptr, std::ssize(outcomes)}).value_or(""));
  }
  std::vector<size_t> columns(table->columns.size());
  std::iota(columns.begin(), columns.end(), 0);
  const JsonEncoder encoder(*table, columns);
  const Batch batch = decoder.Finish();
  for (size_t row = 0; row < batch.size(); ++row) {
    encoder.AppendRow(outcomes[static_cast<size_t>(batch.origin(row).position)], batch, row);
  }
  return outcomes;
}

std::string RecodeValue(const std::string& type, const std::string& value) {
  return Recode("{v = " + type + "}", {"{\"v\":" + value + "}"})[0];
}

struct JsonCase {
  std::string type, value, want;
};

TEST(Json, ConvertsValues) {
  const JsonCase cases[] = {
      {"string", "1.50", R"("1.5")"},
      {"string", "1e3", R"("1000.0")"},
      {"string", "0.12345678901234567890", R"("0.12345678901234567890")"},
      {"string", "1e999", R"("1e999")"},
      {"string", "18446744073709551615", R"("18446744073709551615")"},
      {"string", "-123456789012345678901234567890", R"("-123456789012345678901234567890")"},
      {"string", R"({ "z": [1.0, {}, []], "a": "\u00e9\n" })", R"("{\"z\":[1.0,{},[]],\"a\":\"é\\n\"}")"},
      {"string", R"({"b":1,"a":{"k":1,"k":2},"b":3})", R"("{\"b\":3,\"a\":{\"k\":2}}")"},
      {"string", R"("\ud83d\ude00\u0000\u001f\/")", R"("😀\u0000\u001F/")"},
      {"string", R"("a\ud83d \ude00\ud83d\u0041\\ud83d")", R"("a� ��A\\ud83d")"},
      {"string", R"("\ude00")", R"("�")"},
      {"string", R"("\ud83d\u0041")", R"("�A")"},
      {"json", R"({ "z": [1.50, 1e3, 123456789012345678901], "a": "\u00e9" })",
       R"({"z":[1.50,1e3,123456789012345678901],"a":"é"})"},
      {"json", R"("12")", R"("12")"},
      {"array<json>", "[null, 0.10, true]", "[null,0.10,true]"},
      {"int", "3.0", "3"},
      {"int", R"(" 007 ")", "7"},
      {"bigint", "9007199254740993.0", "9007199254740993"},
      {"boolean", "1", "true"},
      {"boolean", "false", "false"},
      {"double", "1e7", "1.0E7"},
      {"double", "100000000000000000000", "1.0E20"},
      {"double", R"("NaN")", R"("NaN")"},
      {"float", "1.00000005960464478", "1.0000001"},  // Rounding to a double first would give 1.0.
      {"decimal(38,10)", "1234567890123456789012345678.0123456789", "1234567890123456789012345678.0123456789"},
      {"decimal(5,2)", "80", "80.00"},
      {"bytes", R"("AP8=")", R"("AP8=")"},
      {"date", "20240102", R"("2024-01-02")"},
      {"time", R"("03:04:05.120")", R"("03:04:05.12")"},
      {"timestamp", R"("2024/01/02 03:04")", R"("2024-01-02T03:04:00")"},
      {"null", "7", "null"},
      {"array<int>", R"([1,null,"3"])", "[1,null,3]"},
      {"map<string,int>", R"({"b":"bad","a":2,"b":3,"b":4})", R"({"b":4,"a":2})"},
      {"map<int,double>", R"({"7":1,"8":2,"07":3})", R"({"7":3.0,"8":2.0})"},
      {"{a = int, b = int}", R"({"b":"bad","\u0061":1,"B":5,"b":2})", R"({"a":1,"b":2})"},
      {"{a = int, b = int}", "[1]", R"({"a":1,"b":null})"},
      {"{a = int}", R"({"x":[1e999,99999999999999999999999,"\ud800"]})", R"({"a":null})"},
  };
  for (const auto& c : cases) EXPECT_EQ(RecodeValue(c.type, c.value), "{\"v\":" + c.want + "}") << c.value;
}

TEST(Json, NamesTheFieldAndTheValueThatDoesNotFit) {
  const JsonCase cases[] = {
      {"int", "3.9", R"(field v: "3.9" has a fraction)"},
      {"bigint", "18446744073709551615", R"("18446744073709551615" is out of range for bigint)"},
      {"double", "1e999", "out of range"},
      {"int", "true", "not a number"},
      {"boolean", "2", "not a boolean"},
      {"bytes", "1234", "expected a Base64 string"},
      {"int", "[1.25]", R"(expected int, found "[1.25]")"},
      {"array<int>", "1", "expected an array"},
      {"map<string,int>", "[]", "expected an object"},
      {"{a = int}", R"("x")", R"(expected an object, found the string "x")"},
      {"{m = map<string,array<int>>}", R"({"m":{"k":[1,"x"]}})", R"(field v.m["k"][1]: "x")"},
      {"map<int,int>", R"({"one":1})", R"(field v["one"])"},
  };
  for (const auto& c : cases) EXPECT_THAT(RecodeValue(c.type, c.value), HasSubstr(c.want)) << c.value;
}

TEST(Json, NamesWhatIsWrongWithARecord) {
  const auto nested = [](size_t depth) {
    return "{\"x\":" + std::string(depth - 1, '[') + "1" + std::string(depth - 1, ']') + "}";
  };
  const std::pair<std::string, std::string> cases[] = {
      {"\xEF\xBB\xBF{\"v\":\"a\"} \r\n", R"({"v":"a"})"},
      {R"(["a"])", R"({"v":"a"})"},
      {nested(1000), R"({"v":null})"},
      {nested(1001), "deeper than 1000 levels"},
      {" ", "empty"},
      {"null", "expected a JSON object"},
      {R"([{"v":"a"}])", "array of records"},
      {"\0\0\0\0\7{}"s, "schema registry"},
      {"{} {}", "text follows the value at byte 4"},
      {"{\"x\":\"a\tb\"}", "raw control character"},
      {"{\"x\":\"caf\xE9\"}", "not UTF-8"},
      {R"({"x":"\q"})", "unknown escape"},
      {R"({"x":"a)", "never closed"},
      {R"({"x":[1)", "ends before"},
      {R"({"x":01})", "at byte 6"},
      {R"({'x':1})", "double quotes"},
      {R"({"x":1,})", "missing or out of place"},
      {std::string(kMaxRecordBytes + 1, ' '), "limit is 64 MiB"},
  };
  for (const auto& [record, want] : cases) EXPECT_THAT(Recode("{v = string}", {record})[0], HasSubstr(want));
}

TEST(Json, TakesALargeRecord) {
  const std::string text = '"' + std::string(size_t{16} << 20, 'x') + '"';
  EXPECT_TRUE(RecodeValue("string", text) == "{\"v\":" + text + "}");
}

TEST(Json, ChecksFieldsThatNobodyReads) {
  FieldUse use;
  use.Add(0, FieldUse::Whole());
  EXPECT_THAT(Recode("{a = string, b = int, c = string}", {R"({"a":"x","b":"y"})", R"({"a":"x","c":"z"})"}, use),
              testing::ElementsAre(HasSubstr("field b"), R"({"a":"x","b":null,"c":null})"));
}

TEST(Json, FieldsThatNobodyReadsComeOutAsNullsAndShiftNoOthers) {
  FieldUse use;
  use.Add(std::vector<size_t>{0, 1}, FieldUse::Whole());
  const Texts kinds = {R"({"r":{"n":1,"m":2},"u":{"l":[1]}})", R"({"r":null,"u":null})", R"({"r":{"n":3,"m":"x"}})",
                       R"({"u":{"l":[4,"y"]},"r":{"m":5}})", R"({"r":{"m":6}})"};
  Texts records;
  for (size_t i = 0; i < 40 * kinds.size(); ++i) records.push_back(kinds[i % kinds.size()]);
  const Texts rows = Recode(R"({r = {n = int, m = int}, u = {l = "array<int>"}})", records, use);
  for (size_t i = 0; i < rows.size(); i += kinds.size()) {
    const auto some = std::span(rows).subspan(i, kinds.size());
    EXPECT_THAT(
        Texts(some.begin(), some.end()),
        testing::ElementsAre(R"({"r":{"n":null,"m":2},"u":null})", R"({"r":null,"u":null})", HasSubstr("field r.m"),
                             HasSubstr("field u.l[1]"), R"({"r":{"n":null,"m":6},"u":null})"));
  }
}

RC_GTEST_PROP(Json, AnyAsciiTextComesBack, (const std::vector<uint8_t>& bytes)) {
  std::string text;
  for (const uint8_t byte : bytes) text += static_cast<char>(byte % 128);
  std::string quoted;
  AppendJsonString(quoted, text);
  JsonDecoder decoder(std::make_shared<const Table>(Table{.columns = {{"v", TypeId::kString}}}), FieldUse::Whole());
  RC_ASSERT(!decoder.Add("{\"v\":" + quoted + "}", {}).has_value());
  RC_ASSERT(std::string(decoder.Finish().column(0).Get<std::string_view>(0)) == text);
}

constexpr std::string_view kSampleType = "{m = map<string,double>, d = decimal(9,2), r = {a = array<int>, s = string}}";

/// Valid records with up to three small edits, which leave some of them valid.
Texts MutatedRecords(uint32_t seed) {
  const Texts samples = {
      R"({"m":{"a":1.5,"b":-2,"c":null},"r":{"a":[1,20,3],"s":"é\u00e9\n"},"x":[true,{}]})",
      R"({"r":[[],{"k":0.25}], "d":12.345, "m":{"a":1,"b":2,"a":3e1}})",
      R"({"x":123456789012345678901234567890,"m":{"b":0.1},"y":"\\\"","z":false})",
  };
  const std::string alphabet = "{}[]\",:\\ \t\nabcu0159.-+eE\0\x7F\xC3\xA9"s;
  std::mt19937 random(seed);
  Texts records;
  for (int i = 0; i < 200; ++i) {
    std::string record = samples[random() % samples.size()];
    for (auto edits = random() % 4; edits > 0; --edits) {
      const size_t at = 1 + random() % (record.size() - 1);
      const size_t removed = random() % 2;
      const size_t added = random() % 2;
      record.replace(at, removed, added, alphabet[random() % alphabet.size()]);
    }
    records.push_back(record);
  }
  return records;
}

RC_GTEST_PROP(Json, AcceptsWhatAnotherValidatingParserAccepts, (uint32_t seed)) {
  const Texts records = MutatedRecords(seed);
  const Texts outcomes = Recode("{x = string}", records);
  for (size_t i = 0; i < records.size(); ++i) {
    rapidjson::MemoryStream stream(records[i].data(), records[i].size());
    rapidjson::BaseReaderHandler<> handler;
    const rapidjson::ParseResult result =
        rapidjson::Reader().Parse<rapidjson::kParseValidateEncodingFlag>(stream, handler);
    // Only RapidJSON limits numbers, and only it ends a text at a zero byte.
    if (result.Code() == rapidjson::kParseErrorNumberTooBig) continue;
    const bool valid = !result.IsError() && stream.Tell() == records[i].size();
    if (valid != outcomes[i].starts_with('{')) RC_FAIL(records[i] + " gives " + outcomes[i]);
  }
}

RC_GTEST_PROP(Json, ARecordsOutcomeDoesNotDependOnItsNeighboursAndItsRowComesBack, (uint32_t seed)) {
  Texts records = MutatedRecords(seed);
  records.resize(40);
  const std::string type(kSampleType);
  const Texts together = Recode(type, records);
  for (size_t i = 0; i < records.size(); ++i) {
    RC_ASSERT(together[i] == Recode(type, {records[i]})[0]);
    if (together[i].starts_with('{')) RC_ASSERT(together[i] == Recode(type, {together[i]})[0]);
  }
}

}  // namespace
}  // namespace etl

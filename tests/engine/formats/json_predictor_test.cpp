#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <string>
#include <vector>

#include "engine/data/schema_reader.h"
#include "tests/engine/formats/json_prediction.h"

namespace etl {
namespace {

using Records = std::vector<std::string>;

TablePtr TableOfRow(const std::string& row_type) {
  const Type type = ReadType(Node::String(row_type));
  return std::make_shared<const Table>(Table{.columns = {type.children().begin(), type.children().end()}});
}

/// How many of the records were predicted. All must give what the parser does.
int64_t Hits(const std::string& row_type, const Records& records, const FieldUse& use = FieldUse::Whole()) {
  const PredictionTrial trial = TryPrediction(TableOfRow(row_type), use, records, 3);
  EXPECT_EQ(trial.predicted.size(), trial.parsed.size());
  const auto [predicted, parsed] = std::ranges::mismatch(trial.predicted, trial.parsed);
  if (predicted != trial.predicted.end() && parsed != trial.parsed.end()) {
    ADD_FAILURE() << row_type << ": " << *predicted << "\ninstead of " << *parsed;
  }
  return trial.hits;
}

// clang-format off
const Records kScalars = {
    "null", "true", "false", "0", "-0", "-0.0", "1", "-1", "127", "128", "2147483648", "999999999999999999",
    "9223372036854775807", "-9223372036854775808", "9223372036854775808", "18446744073709551616", "1.0", "1.50", "1e3",
    "1E+2", "1e-400", "1e999", "0.1234567890123456789012", "9007199254740993", "1.00000005960464478", "20240102",
    "01", "-", "1.", ".5", "1e", "+1", "1.2.3", "tru", "nul", "falsey", "NaN", "",
    R"("")", R"("a")", R"("7")", R"(" 7 ")", R"("true")", R"("NaN")", R"("AP8=")", R"("2024-01-02")", R"("03:04:05")",
    R"("2024-01-02T03:04:05.678")", R"("exactly 16 bytes")", R"("a text that is longer than two blocks of bytes")",
    R"("杭州")", R"("\"\\\/\b\f\n\r\t")", R"("\u0000\u007f\u00e9\u4E2D")", R"("é\ud83d\ude00é")", R"("\ud83d")",
    R"("\ude00")", R"("\ud83d\u0041")", R"("\q")", R"("\u12")", R"("\u+123")", R"("\)", R"("open)", "\"\x7f\"", "\"\t\"",
    "\"\xff\"", "\"\xe6\x9d\"", "\"\xed\xa0\x80\"", "\"\xc0\x80\"", "\"\\n\xff\"", "[]", "{}", "[1]", R"({"a":1})"};
// clang-format on

TEST(JsonPredictor, GivesWhatTheParserDoesForEachScalarInEachType) {
  for (const char* type :
       {"string", "json", "boolean", "tinyint", "int", "bigint", "float", "double", "decimal(38,10)", "bytes", "date",
        "time", "timestamp", "null", "array<int>", "map<string,int>", "{a = int}"}) {
    Records records;
    for (const std::string& value : kScalars) {
      records.insert(records.end(), 2, R"({"v":null,"unread":null})");
      records.insert(records.end(), 2, R"({"v":)" + value + R"(,"unread":null})");
      records.push_back(R"({"v":null,"unread":)" + value + "}");
    }
    for (const FieldUse& use : {FieldUse::Whole(), FieldUse()}) {
      EXPECT_GT(Hits(fmt::format("{{v = {}}}", type), records, use), 2 * std::ssize(kScalars)) << type;
    }
  }
}

TEST(JsonPredictor, NeedsOneRecordOfEachShape) {
  const std::string row = R"({a = "array<array<int>>", m = "map<string,string>", r = {x = int, y = string}})";
  EXPECT_EQ(Hits(row, {R"({"a":[[1,2],[3]]})", R"({"a":[[1,2,3,4],[5],[6,7]]})", R"({"a":[[null]]})"}), 2);
  EXPECT_EQ(Hits(row, Records(5, R"( { "m" : { "k" : 1 , "\u00e9" : "b" } , "z" : [ { } , [ ] ] } )")), 4);
  const Records two = {R"({"r":null,"m":{"k":"v"}})", R"({"r":{"y":"b"},"m":{"k":"v"}})"};
  EXPECT_EQ(Hits(row, {two[0], two[1], two[0], two[1], two[1], two[0]}), 4);
}

TEST(JsonPredictor, LeavesRareShapesToTheParser) {
  const std::string row = R"({s = string, m = "map<string,int>", k = "map<int,int>", r = {x = int}})";
  for (const char* record : {R"({"s":"a","s":"b"})", R"({"s":"a","\u0073":"b"})", R"({"m":{"k":1,"\u006b":2}})",
                             R"({"k":{"7":1,"07":2}})", R"({"r":[1]})", R"({"s":{"a":1}})", R"(["a"])"}) {
    EXPECT_EQ(Hits(row, Records(3, record)), 0) << record;
  }
}

TEST(JsonPredictor, RestsWhileShapesKeepChangingAndThenTriesAgain) {
  const TablePtr table = TableOfRow("{s = string}");
  JsonDecoder decoder(table, FieldUse::Whole());
  const auto add = [&](const std::string& record) { ASSERT_EQ(decoder.Add(record, {}), std::nullopt); };
  add(R"({"s":"a"})");
  // So many that all shapes are forgotten, more than once.
  for (int i = 0; i < 300; ++i) add(fmt::format(R"({{"{:030000}":1}})", i));
  for (int i = 0; i < 1000; ++i) add(R"({"s":"a"})");
  EXPECT_EQ(decoder.predicted(), 0);
  for (int i = 0; i < 5000; ++i) add(R"({"s":"a"})");
  EXPECT_GT(decoder.predicted(), 1000);
}

class RecordMaker {
 public:
  static constexpr const char* kRow = R"({s = string, i = int, d = double, a = "array<string>",
      m = "map<string,array<int>>", r = {s = string, r = {i = int}, m = "map<string,string>"}})";

  explicit RecordMaker(unsigned seed) : random_(seed) {}

  std::string Make() {
    std::string record = Object({{"s", Scalar()},
                                 {"i", Number()},
                                 {"z", OneIn(2) ? Scalar() : List(Object({{"q", Scalar()}}))},
                                 {"a", List(Scalar())},
                                 {"m", Object({{"k", List(Number())}, {"l", List(Number())}})},
                                 {"r", Object({{"r", Object({{"i", Number()}})}, {"m", Object({{"k", Scalar()}})}})},
                                 {"d", Number()}});
    constexpr std::string_view kNoise("{}[],:\"\\ 0e-n\0\xe6", 15);
    if (OneIn(20)) record.replace(random_() % record.size(), random_() % 2, random_() % 2, kNoise[random_() % 15]);
    if (OneIn(100)) record.resize(random_() % record.size());
    return OneIn(100) ? record + record : record;
  }

 private:
  bool OneIn(unsigned count) { return random_() % count == 0; }
  std::string Scalar() { return OneIn(10) ? kScalars[random_() % kScalars.size()] : R"("text")"; }
  std::string Number() { return OneIn(60) ? Scalar() : std::to_string(random_() % 1000); }

  std::string List(const std::string& item) {
    std::string list;
    for (size_t count = random_() % 4; count > 0; --count) list += (list.empty() ? "" : ",") + item;
    return "[" + list + "]";
  }

  std::string Object(std::vector<std::pair<std::string, std::string>> members) {
    if (OneIn(100)) return "null";
    if (OneIn(100)) members.erase(members.begin() + static_cast<ptrdiff_t>(random_() % members.size()));
    if (OneIn(200) && !members.empty()) members.emplace_back(members.front().first, Number());
    if (OneIn(200)) std::ranges::shuffle(members, random_);
    std::string object;
    for (const auto& [key, value] : members)
      object += fmt::format(R"({}"{}":{})", object.empty() ? "" : ",", key, value);
    return "{" + object + "}";
  }

  std::mt19937 random_;
};

TEST(JsonPredictor, GivesWhatTheParserDoesForRandomRecords) {
  for (unsigned seed = 0; seed < 20; ++seed) {
    RecordMaker maker(seed);
    Records records(500);
    std::ranges::generate(records, [&] { return maker.Make(); });
    EXPECT_GT(Hits(RecordMaker::kRow, records, seed % 4 == 0 ? FieldUse() : FieldUse::Whole()), 250) << seed;
  }
}

}  // namespace
}  // namespace etl

#include "engine/formats/json_census.h"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <memory>
#include <random>
#include <string>
#include <vector>

#include "engine/formats/json_decoder.h"

namespace etl {
namespace {

std::string TypeOfRecords(const std::vector<std::string>& records) {
  JsonCensus census;
  for (const std::string& record : records) EXPECT_EQ(census.Add(record), std::nullopt) << record;
  return Type::Row(census.Fields()).ToString();
}

std::string RandomObject(std::mt19937& random, int depth);

std::string RandomJson(std::mt19937& random, int depth) {
  constexpr std::array kScalars = {"null",
                                   "true",
                                   "1",
                                   "-9223372036854775808",
                                   "18446744073709551615",
                                   "123456789012345678901234567890",
                                   "0.5",
                                   "1e3",
                                   "\"\"",
                                   R"("}\"")"};
  const size_t choice = random() % (kScalars.size() + (depth > 0 ? 8 : 0));
  if (choice < kScalars.size()) return kScalars.at(choice);
  if (choice % 2 == 0) return RandomObject(random, depth - 1);
  return random() % 4 == 0 ? "[]" : fmt::format("[{}]", RandomJson(random, depth - 1));
}

std::string RandomObject(std::mt19937& random, int depth) {
  std::string members;
  for (size_t count = random() % 4; count > 0; --count) {
    const char key = static_cast<char>('a' + random() % 4);
    members += fmt::format("{}\"{}\": {}", members.empty() ? "" : ", ", key, RandomJson(random, depth));
  }
  return "{" + members + "}";
}

TEST(JsonCensus, WidensAsSparkDoes) {
  EXPECT_EQ(TypeOfRecords({R"({"b": 1, "a": null})", R"({"b": 0.5})"}), "{a = string, b = double}");
  EXPECT_EQ(TypeOfRecords({R"({"a": 1, "b": true})", R"({"a": 18446744073709551616, "b": 1})"}),
            "{a = decimal(38, 0), b = string}");
  EXPECT_EQ(TypeOfRecords({R"({"a": {"y": [1]}, "e": {}})", R"({"a": {"x": []}})"}),
            "{a = {x = array<string>, y = array<bigint>}}");
  EXPECT_EQ(TypeOfRecords({R"({"a": {"y": 1}})", R"({"a": [1]})"}), "{a = string}");
}

TEST(JsonCensus, TakesNothingFromWhatIsNoObject) {
  JsonCensus census;
  for (const char* record : {"", "7", "[{}]", R"({"a": 1, )"}) EXPECT_NE(census.Add(record), std::nullopt) << record;
  EXPECT_EQ(census.changes(), 0);
}

TEST(JsonCensus, ItsColumnsHoldAllRecordsInAnyOrderAndItsSampleStandsForThem) {
  for (unsigned seed = 0; seed < 2000; ++seed) {
    std::mt19937 random(seed);
    std::vector<std::string> records(1 + random() % 4);
    JsonCensus census;
    for (std::string& record : records) census.Add(record = RandomObject(random, 3));

    JsonCensus resumed;
    resumed.Add(census.Sample());
    const size_t changes = resumed.changes();
    JsonDecoder decoder(std::make_shared<const Table>(Table{.columns = census.Fields()}), FieldUse::Whole());
    for (const std::string& record : records) {
      resumed.Add(record);
      ASSERT_EQ(decoder.Add(record, {}), std::nullopt) << "seed " << seed;
    }
    ASSERT_EQ(resumed.changes(), changes) << "seed " << seed;
    ASSERT_EQ(resumed.Sample(), census.Sample()) << "seed " << seed;
    std::ranges::reverse(records);
    ASSERT_EQ(TypeOfRecords(records), Type::Row(census.Fields()).ToString()) << "seed " << seed;

    std::string array;
    for (const std::string& record : records) array += (array.empty() ? " [" : " ,") + record;
    array += ']';
    ASSERT_EQ(ObjectsOfArray(array), std::vector<std::string_view>(records.begin(), records.end())) << "seed " << seed;
  }
}

}  // namespace
}  // namespace etl

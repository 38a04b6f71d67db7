// What the Kafka sink writes, as far as that needs no broker.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <memory>
#include <string>
#include <vector>

#include "connectors/kafka/sink/markers.h"
#include "engine/formats/json_decoder.h"
#include "engine/formats/text_encoder.h"
#include "engine/run_error.h"

namespace etl::kafka {
namespace {

TEST(TextFormat, WritesEachTypeAsSeaTunnelDoes) {
  const Type numbers = Type::Array(TypeId::kInt);
  const struct {
    Type type;
    std::string json, text;
  } cases[] = {
      {TypeId::kString, "null", ""},
      {TypeId::kString, R"("a,\"b")", "a,\"b"},
      {TypeId::kBoolean, "true", "true"},
      {TypeId::kDouble, "1e10", "1.0E10"},
      {Type::Decimal(9, 2), "100.50", "100.5"},
      {Type::Decimal(9, 2), "100", "100"},
      {Type::Decimal(9, 2), "0", "0"},
      {Type::Decimal(9, 0), "100", "100"},
      {TypeId::kBytes, R"("/2E=")", "\377a"},
      {TypeId::kDate, R"("2024-01-02")", "2024-01-02"},
      {TypeId::kTime, R"("03:04:00.999")", "03:04:00"},
      {TypeId::kTimestamp, R"("1969-12-31T23:59:00.5")", "1969-12-31 23:59:00"},
      {numbers, "[1,null,3]", "1\2\0023"},
      {Type::Map(TypeId::kString, TypeId::kInt), R"({"a":1,"b":2})", "a\0031\2b\0032"},
      {Type::Row({{"a", TypeId::kInt}, {"b", numbers}}), R"({"a":1,"b":[2,3]})", "1\0022\0033"},
  };
  for (const auto& c : cases) {
    JsonDecoder decoder(std::make_shared<const Table>(Table{.columns = {{"v", c.type}}}), FieldUse::Whole());
    ASSERT_EQ(decoder.Add(R"({"v":)" + c.json + "}", {}), std::nullopt);
    std::string text;
    TextEncoder(std::vector<size_t>{0, 0}, "0|").AppendRow(text, decoder.Finish(), 0);
    EXPECT_EQ(text, c.text + "0|" + c.text) << c.json;
  }
}

TEST(TextFormat, HasSevenLevels) {
  const auto nested = [](Type type, int levels) {
    while (levels-- > 0) type = Type::Array(type);
    return type;
  };
  const Type map = Type::Map(TypeId::kString, TypeId::kInt);
  EXPECT_TRUE(FitsTextFormat(nested(TypeId::kInt, 7)));
  EXPECT_FALSE(FitsTextFormat(nested(TypeId::kInt, 8)));
  EXPECT_TRUE(FitsTextFormat(nested(map, 5)));
  EXPECT_FALSE(FitsTextFormat(nested(map, 6)));
}

TEST(KafkaMarker, KeepsItsFirstFormat) {
  EXPECT_EQ((MarkerValue{42, "t", "r"}.ToJson()), R"({"format":1,"epoch":42,"transaction":"t","run":"r"})");
  for (const char* text : {"", "7", "{}", R"({"format":1})", R"({"format":1,"epoch":"x"})", R"({"epoch":1})"}) {
    EXPECT_THAT([&] { MarkerValue::Parse(text); },
                testing::ThrowsMessage<RunError>(testing::HasSubstr("cannot be read")))
        << text;
  }
}

TEST(KafkaMarker, IsReadAsItWasWritten) {
  EXPECT_TRUE(rc::check([](Epoch epoch) {
    const auto id = *rc::gen::container<std::string>(rc::gen::inRange<char>(0, 127));
    const MarkerValue read = MarkerValue::Parse(MarkerValue{epoch, id, "r"}.ToJson());
    RC_ASSERT(read.epoch == epoch);
    RC_ASSERT(read.transaction == id);
  }));
}

}  // namespace
}  // namespace etl::kafka

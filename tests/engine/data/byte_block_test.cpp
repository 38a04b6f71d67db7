#include "engine/data/byte_block.h"

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "engine/data/text_stage.h"

namespace etl {
namespace {

TEST(ByteBlock, FindsAByteAtEachPlaceOfATextOfEachSizeAndNoneBesideIt) {
  for (size_t size = 0; size < 50; ++size) {
    std::vector<char> bytes(size + 2, 'a');
    bytes.front() = bytes.back() = '\x80';
    const std::string_view text(&bytes[1], size);
    EXPECT_TRUE(IsAscii(text)) << size;
    for (size_t place = 1; place <= size; ++place) {
      bytes[place] = '\x80';
      EXPECT_FALSE(IsAscii(text)) << size << " " << place;
      bytes[place] = 'a';
    }
  }
}

TEST(ByteBlock, MasksEachByteByItsPlace) {
  const auto bytes = LoadBytes<ByteBlock>("a,\x01\xff....,......,");
  EXPECT_EQ(MaskOf(bytes == ','), 0b1000'0001'0000'0010U);
  EXPECT_EQ(MaskOf(FlagBelow(bytes, ' ')), 0b100U);
}

TEST(TextStage, KeepsTheOrderOfPiecesOfAnySize) {
  std::string staged = "before";
  std::string direct = staged;
  TextStage stage(staged);
  for (const size_t size : {0, 1, 1000, 23, 1, 1024, 1025, 5000, 7}) {
    const std::string piece(size, static_cast<char>('a' + size % 26));
    stage.Add(piece);
    direct += piece;
  }
  EXPECT_EQ(stage.Flush(), direct);
}

}  // namespace
}  // namespace etl

#include "config/duration.h"

#include <gtest/gtest.h>

#include <random>

namespace etl {
namespace {

TEST(Duration, TakesTheCommonSpellings) {
  const std::pair<std::string_view, int64_t> cases[] = {{"0", 0},
                                                        {"250", 250},
                                                        {"500 ms", 500},
                                                        {"5s", 5000},
                                                        {" 1 Minute ", 60'000},
                                                        {"2m", 120'000},
                                                        {"1.1 s", 1100},
                                                        {"1.5 hours", 5'400'000},
                                                        {"2 DAYS", 172'800'000},
                                                        {"3 millis", 3},
                                                        {"1 h 30 m", 5'400'000},
                                                        {"PT1M30S", 90'000},
                                                        {"10MS", 10}};
  for (const auto& [text, ms] : cases) EXPECT_EQ(ParseDuration(text), ms) << text;
}

TEST(Duration, RefusesAllElse) {
  for (const char* text :
       {"", "s", "-1 s", "0.5", "1.2.3 s", "1e3", "1 month", "1 h 30", "PT", "PT5", "nan", "36501 d", "5 mss"}) {
    EXPECT_EQ(ParseDuration(text), std::nullopt) << text;
  }
}

TEST(Duration, ReadsWhatItWrites) {
  std::mt19937_64 random(1);
  for (const int64_t unit : {1, 1000, 60'000, 3'600'000, 86'400'000}) {
    for (int round = 0; round < 200; ++round) {
      const int64_t ms = std::uniform_int_distribution<int64_t>(0, kLongestDurationMs / unit)(random) * unit;
      EXPECT_EQ(ParseDuration(DurationText(ms)), ms);
    }
  }
}

}  // namespace
}  // namespace etl

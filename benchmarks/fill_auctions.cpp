// fill_auctions BROKERS TOPIC PARTITIONS RECORDS
//
// Deals the events of the Nexmark auction site to the partitions in turn. The last record of each partition is of no
// kind, and an hour later, so that every window closes.

#include <fmt/chrono.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <string>

#include "benchmarks/records.h"
#include "benchmarks/tool.h"

namespace etl::bench {
namespace {

// Nexmark's proportions: of 50 events, the first is a person, the next three are auctions, and the rest are bids.
constexpr uint64_t kRound = 50;
constexpr uint64_t kAuctionsInRound = 3;
constexpr uint64_t kEventsInMillisecond = 10;
constexpr uint64_t kFirstId = 1000;
constexpr uint64_t kOpenAuctions = 100;
constexpr uint64_t kActivePeople = 1000;
constexpr uint64_t kIdsAhead = 10;  // An event may name a person or an auction that is yet to come.
constexpr uint64_t kHotEvery = 100;
constexpr uint64_t kChannels = 10'000;

/// Draws that depend only on the seed.
class Dice {
 public:
  explicit Dice(uint64_t seed) : state_(Mix(seed)) {}

  uint64_t Below(uint64_t limit) {
    state_ = Mix(state_);
    return state_ % limit;
  }

  std::string_view OneOf(std::initializer_list<std::string_view> words) { return words.begin()[Below(words.size())]; }

  std::string Letters(uint64_t least, uint64_t most) {
    std::string letters(least + Below(most - least + 1), ' ');
    for (char& letter : letters) letter = static_cast<char>('a' + Below(26));
    return letters;
  }

  /// From 100 to 100 million, with as many in each power of ten.
  int64_t Price() { return std::llround(100 * std::pow(10, static_cast<double>(Below(6'000'000)) / 1e6)); }

  /// One of the `recent` ids up to `newest`, or a little beyond it.
  uint64_t Near(uint64_t newest, uint64_t recent) {
    const uint64_t oldest = newest - std::min(newest, recent);
    return oldest + Below(newest - oldest + 1 + kIdsAhead);
  }

 private:
  uint64_t state_;
};

std::string Moment(uint64_t millis) {
  constexpr time_t kStart = 1'925'035'080;  // 2031-01-01 11:58:00
  return fmt::format("{:%F %T}.{:03}", fmt::gmtime(kStart + static_cast<time_t>(millis / 1000)), millis % 1000);
}

uint64_t Hot(uint64_t newest) { return newest / kHotEvery * kHotEvery; }

// Each draw has a statement of its own, since the order in which arguments are evaluated is the compiler's choice.

std::string Person(uint64_t id, Dice& dice) {
  std::string json = fmt::format(R"({{"id":{},"name":"{} )", kFirstId + id, dice.Letters(4, 6));
  json += fmt::format(R"({}","email":")", dice.Letters(5, 7));
  json += fmt::format(R"({}@example.com","card":")", dice.Letters(3, 6));
  json += fmt::format(R"({:019}","city":")", dice.Below(uint64_t{1} << 62));
  json += fmt::format(R"({}","state":")", dice.OneOf({"Tucson", "Fresno", "Nampa", "Salem", "Spokane", "Casper"}));
  json += fmt::format(R"({}","extra":")", dice.OneOf({"AZ", "CA", "ID", "OR", "WA", "WY"}));
  return json + dice.Letters(110, 165) + R"("})";
}

std::string Auction(uint64_t id, uint64_t newest_person, uint64_t millis, Dice& dice) {
  constexpr uint64_t kMeanMillis = kOpenAuctions * kRound / kAuctionsInRound / kEventsInMillisecond;
  const uint64_t seller = dice.Below(4) > 0 ? Hot(newest_person) : dice.Near(newest_person, kActivePeople);
  const int64_t initial_bid = dice.Price();
  std::string json = fmt::format(R"({{"id":{},"item":"{}",)", kFirstId + id, dice.Letters(3, 19));
  json += fmt::format(R"("description":"{}","initial_bid":{},)", dice.Letters(3, 99), initial_bid);
  json += fmt::format(R"("reserve":{},)", initial_bid + dice.Price());
  json += fmt::format(R"("expires":"{}",)", Moment(millis + 1 + dice.Below(2 * kMeanMillis)));
  json += fmt::format(R"("seller":{},"category":{},"extra":")", kFirstId + seller, 10 + dice.Below(5));
  return json + dice.Letters(312, 468) + R"("})";
}

/// The members `channel` and `url`. The first four channels are the hot ones.
std::string Channel(uint64_t number) {
  constexpr std::array<std::string_view, 4> kHot = {"Google", "Facebook", "Baidu", "Apple"};
  const bool hot = number < kHot.size();
  Dice dice(number);
  std::string json = fmt::format(R"("channel":"{}","url":"https://www.example.com/)",
                                 hot ? std::string(kHot.at(number)) : fmt::format("channel-{}", number));
  for (int folder = 0; folder < 3; ++folder) json += dice.Letters(3, 4) + "/";
  json += "item.htm?query=1";
  if (!hot && dice.Below(10) > 0) json += fmt::format("&channel_id={}", dice.Below(uint64_t{1} << 31));
  return json + '"';
}

std::string Bid(uint64_t newest_auction, uint64_t newest_person, Dice& dice) {
  const uint64_t auction = dice.Below(2) > 0 ? Hot(newest_auction) : dice.Near(newest_auction, kOpenAuctions);
  const uint64_t bidder = dice.Below(4) > 0 ? Hot(newest_person) + 1 : dice.Near(newest_person, kActivePeople);
  const uint64_t channel = dice.Below(2) > 0 ? dice.Below(4) : 4 + dice.Below(kChannels);
  const std::string json = fmt::format(R"({{"auction":{},"bidder":{},"price":{},{},"extra":")", kFirstId + auction,
                                       kFirstId + bidder, dice.Price(), Channel(channel));
  return json + dice.Letters(54, 81) + R"("})";
}

std::string Event(int kind, uint64_t millis, std::string_view body) {
  const auto member = [&](int of) { return kind == of ? body : "null"; };
  return fmt::format(R"({{"kind":{},"ts":"{}","person":{},"auction":{},"bid":{}}})", kind, Moment(millis), member(0),
                     member(1), member(2));
}

std::string MakeEvent(uint64_t number, bool closing) {
  const uint64_t round = number / kRound;
  const uint64_t place = number % kRound;
  const uint64_t millis = number / kEventsInMillisecond;
  Dice dice(number);
  if (closing) return Event(3, millis + 3'600'000, "");
  if (place == 0) return Event(0, millis, Person(round, dice));
  const uint64_t auction = round * kAuctionsInRound + std::min(place, kAuctionsInRound) - 1;
  if (place <= kAuctionsInRound) return Event(1, millis, Auction(auction, round, millis, dice));
  return Event(2, millis, Bid(auction, round, dice));
}

}  // namespace
}  // namespace etl::bench

int main(int argc, char** argv) {
  etl::bench::Require(argc == 5, "usage: fill_auctions BROKERS TOPIC PARTITIONS RECORDS");
  const uint64_t partitions = std::stoull(argv[3]);
  const uint64_t records = std::stoull(argv[4]);
  etl::bench::Deal(argv[1], argv[2], partitions, records,
                   [&](uint64_t number) { return etl::bench::MakeEvent(number, number + partitions >= records); });
}

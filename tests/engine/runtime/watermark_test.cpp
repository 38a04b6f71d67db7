#include <gtest/gtest.h>

#include <algorithm>
#include <chrono>
#include <deque>
#include <random>
#include <thread>

#include "engine/data/column_builder.h"
#include "engine/plan/plan.h"
#include "engine/runtime/watermark_tracker.h"

namespace etl {
namespace {

constexpr int64_t kTestDelay = 10;

/// One lane whose splits are named by their numbers.
class TrackedLane final : public SourceReader {
 public:
  struct Event {
    size_t split;
    int64_t time;
  };

  explicit TrackedLane(size_t splits, const EventTimes& saved = {}, std::optional<int64_t> idle_timeout_ms = {})
      : tracker(MakeWatermarkTracker(
            {.watermark = WatermarkSpec{.field = "ts", .delay_ms = kTestDelay, .idle_timeout_ms = idle_timeout_ms}},
            saved)) {
    for (size_t split = 0; split < splits; ++split)
      open.push_back({splits_.emplace_back(std::to_string(split)).Name()});
    Poll();
  }

  /// Returns the stamp of each row.
  std::vector<int64_t> Pass(const std::vector<Event>& events) {
    ColumnBuilder times(TypeId::kBigInt);
    Origins origins;
    for (const Event& event : events) {
      times.Append(event.time);
      origins.Add({.split = &splits_[event.split]});
    }
    RowErrors errors;
    const Batch stamped = tracker->Observe({table_, {times.Finish()}, std::move(origins)}, errors);
    std::vector<int64_t> stamps(stamped.size());
    for (size_t row = 0; row < stamped.size(); ++row) stamps[row] = stamped.origin(row).watermark_ms;
    return stamps;
  }
  Watermark Poll() { return tracker->Poll(*this); }

  std::optional<Batch> Read(Deadline /*deadline*/) override { return Batch(); }
  Positions Snapshot() override { return {}; }
  std::optional<std::vector<OpenSplit>> OpenSplits() override {
    ++looks;
    return open;
  }

  std::unique_ptr<WatermarkTracker> tracker;
  std::vector<OpenSplit> open;
  int looks = 0;

 private:
  TablePtr table_ = std::make_shared<const Table>(Table{.columns = {{"ts", TypeId::kBigInt}}});
  std::deque<StoredSplit> splits_;
};

TEST(WatermarkTracker, StampsEachRowAsAModelDoesWhateverTheBatchesAndRestores) {
  std::mt19937 random(1);
  for (const size_t splits : {1, 2, 5, 40}) {
    auto lane = std::make_unique<TrackedLane>(splits);
    std::vector<int64_t> greatest(splits, kBeginningOfTime);
    int64_t watermark = kBeginningOfTime;
    for (int64_t now = -1000; now < 3000;) {
      std::vector<TrackedLane::Event> events(1 + random() % 50);
      std::vector<int64_t> stamps;
      for (TrackedLane::Event& event : events) {
        event = {random() % splits, now++ - static_cast<int64_t>(random() % 400)};
        stamps.push_back(event.time - 1 <= watermark ? watermark : kBeginningOfTime);
        greatest[event.split] = std::max(greatest[event.split], event.time);
        if (const int64_t lowest = std::ranges::min(greatest); lowest != kBeginningOfTime)
          watermark = lowest - kTestDelay;
      }
      ASSERT_EQ(lane->Pass(events), stamps);
      if (random() % 10 == 0) lane = std::make_unique<TrackedLane>(splits, lane->tracker->Snapshot());
      ASSERT_EQ(lane->Poll(), Watermark{watermark});
    }
  }
}

TEST(WatermarkTracker, WaitsOnlyForSplitsThatMayGiveRows) {
  TrackedLane lane(2);
  lane.Pass({{0, 100}, {1, 50}});
  EXPECT_EQ(lane.Poll(), Watermark{40});
  lane.open = {{"0"}, {}};
  EXPECT_EQ(lane.Poll(), Watermark{40}) << "input that has not been begun holds it back";
  lane.open = {{"0"}};
  EXPECT_EQ(lane.Poll(), Watermark{90});
  lane.open = {{"0"}, {"1"}};
  EXPECT_EQ(lane.Poll(), Watermark{90}) << "it never falls";
  lane.Pass({{0, 200}});
  lane.open.clear();
  EXPECT_EQ(lane.Poll(), (Watermark{190, true}));
  EXPECT_EQ(lane.tracker->Snapshot(), (EventTimes{{"", 200}})) << "the greatest time outlasts its split";
}

TEST(WatermarkTracker, TimeInLaterStepsIsNotSilence) {
  TrackedLane lane(2, {}, /*idle_timeout_ms=*/390);
  lane.open[1].caught_up = true;
  lane.Poll();
  for (int round = 0; round < 2; ++round) {
    lane.Pass({{0, 100}});
    std::this_thread::sleep_for(std::chrono::milliseconds(200));  // The step that blocks.
    EXPECT_EQ(lane.Poll(), Watermark{});
  }
  while (lane.Poll() == Watermark{}) std::this_thread::sleep_until(lane.tracker->next_poll());
  EXPECT_EQ(lane.Poll(), Watermark{90});
}

TEST(WatermarkTracker, ManySplitsAreNotGoneThroughForEachBatch) {
  constexpr int kPartitions = 1000;
  TrackedLane lane(kPartitions);
  for (int64_t time = 0; time < int64_t{10} * kPartitions; ++time) {
    lane.Pass({{static_cast<size_t>(time % kPartitions), time}});
    ASSERT_EQ(lane.Poll().ms, time + 1 < kPartitions ? kBeginningOfTime : time + 1 - kPartitions - kTestDelay);
  }
  EXPECT_LT(lane.looks, kPartitions);
}

}  // namespace
}  // namespace etl

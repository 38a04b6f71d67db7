#include "engine/runtime/job.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <future>
#include <numeric>

#include "number_plugins.h"

namespace etl {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

Routing BySplit() {
  return {.hash_keys = [](const Batch& batch, std::span<uint64_t> hashes) {
    for (size_t row = 0; row < batch.size(); ++row) hashes[row] = batch.column(0).Get<int64_t>(row) / kNumbersPerSplit;
  }};
}

/// A source that feeds two sinks, one of them through an exchange by key.
struct World {
  Plan MakeNumberPlan(int parallelism) {
    Plan plan{.name = "numbers"};
    plan.env.mode = JobMode::kStreaming;
    plan.env.checkpoint_interval_ms = 1;
    plan.env.buffer_bytes = 1;  // Each batch must wait for the one before it.
    plan.steps.push_back({.name = "in", .consumers = {1, 2}, .source = std::make_unique<NumberSource>(fuse)});
    plan.steps.push_back({.name = "plain", .sink = std::make_unique<NumberSink>(fuse, plain, Routing())});
    plan.steps.push_back({.name = "keyed", .sink = std::make_unique<NumberSink>(fuse, keyed, BySplit())});
    for (PlanStep& step : plan.steps) step.parallelism = parallelism;
    return plan;
  }

  /// Says whether the run finished.
  bool Run(int parallelism) {
    Job job(MakeNumberPlan(parallelism), files);
    try {
      return job.Run({}) == Job::Ending::kFinished;
    } catch (const RunError& error) {
      EXPECT_STREQ(error.what(), "the fuse has blown");
      return false;
    }
  }

  void ExpectEachNumberOnceAndInOrder() const {
    std::vector<int64_t> all(kSplits * kNumbersPerSplit);
    std::iota(all.begin(), all.end(), 0);
    for (std::vector<int64_t> numbers : {plain.visible, keyed.visible}) {
      std::ranges::stable_sort(numbers, {}, [](int64_t number) { return number / kNumbersPerSplit; });
      EXPECT_EQ(numbers, all);
    }
  }

  Fuse fuse;
  MemoryFileSystem files{fuse};
  NumberTarget plain;
  NumberTarget keyed;
};

TEST(Job, AFailureAtAnyStepLosesAndRepeatsNothing) {
  for (const bool lose_power : {false, true}) {
    int64_t steps = 0;
    for (bool finished = false; !finished; ++steps) {
      SCOPED_TRACE(steps);
      World world;
      world.fuse.BlowAfter(steps);
      finished = world.Run(2);
      // The recovery is cut short too, and the parallelism changes twice.
      if (lose_power) world.files.DropUnsynced();
      world.fuse.BlowAfter(steps % 23);
      world.Run(5);
      world.files.DropUnsynced();
      world.fuse.Mend();
      EXPECT_TRUE(world.Run(1));
      world.ExpectEachNumberOnceAndInOrder();
    }
    EXPECT_GT(steps, 80);
  }
}

TEST(Job, AStoppedJobCommitsWhatItReadAndResumes) {
  World world;
  std::stop_source stop;
  stop.request_stop();
  {
    Job job(world.MakeNumberPlan(3), world.files);
    EXPECT_EQ(job.Run(stop.get_token()), Job::Ending::kStopped);
    EXPECT_EQ(job.summary().read, std::ssize(world.keyed.visible));
  }
  EXPECT_TRUE(world.Run(2));
  world.ExpectEachNumberOnceAndInOrder();
}

TEST(Job, ABatchJobWithoutCheckpointsFailsWhenStoppedAndStoresNothing) {
  World world;
  Plan plan = world.MakeNumberPlan(1);
  plan.env.mode = JobMode::kBatch;
  plan.env.checkpoint_interval_ms.reset();
  std::stop_source stop;
  stop.request_stop();
  Job job(std::move(plan), world.files);
  EXPECT_THAT([&] { job.Run(stop.get_token()); }, ThrowsMessage<RunError>(HasSubstr("checkpoint.interval")));
  EXPECT_TRUE(job.Close(kNever));
  EXPECT_TRUE(world.plain.visible.empty());
  EXPECT_FALSE(world.files.Exists(".etl-engine/numbers/metadata"));
}

TEST(Inbox, HoldsASendersLaterRowsUntilAllHaveSentTheBarrier) {
  Inbox inbox(2);
  const auto drain = [&] {
    std::vector<std::string> seen;
    while (true) {
      const Inbox::Message message = inbox.Pop(Clock::now(), {});
      if (message.batch.empty() && !message.barrier) return seen;
      seen.push_back(message.barrier ? "barrier" : std::to_string(message.batch.column(0).Get<int64_t>(0)));
    }
  };
  inbox.Push(0, {.barrier = Barrier{1}});
  inbox.Push(0, {NumberBatch({2})});
  inbox.Push(1, {NumberBatch({1})});
  EXPECT_THAT(drain(), ElementsAre("1"));
  inbox.Push(1, {.barrier = Barrier{1}});
  EXPECT_THAT(drain(), ElementsAre("barrier", "2"));
}

TEST(QueueBudget, AnOversizedBatchPassesAloneAndTheNextWaitsForIt) {
  QueueBudget budget(100);
  QueueBudget::Lease first = budget.Acquire(500, {});
  std::atomic<bool> released = false;
  std::promise<void> started;
  auto second = std::async(std::launch::async, [&] {
    started.set_value();
    const QueueBudget::Lease lease = budget.Acquire(1, {});
    return released.load();
  });
  started.get_future().wait();
  released = true;
  first.reset();
  EXPECT_TRUE(second.get());
}

}  // namespace
}  // namespace etl

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <functional>
#include <set>

#include "engine/checkpoint/resume.h"
#include "engine/runtime/job.h"
#include "engine/runtime/sender_times.h"
#include "number_operators.h"

namespace etl {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::ThrowsMessage;
using testing::UnorderedElementsAreArray;

constexpr int64_t kAllNumbers = kSplits * kNumbersPerSplit;

/// Returns the step's place.
size_t AddStep(Plan& plan, PlanStep step, const std::vector<size_t>& inputs) {
  for (const size_t input : inputs) plan.steps[input].consumers.push_back(plan.steps.size());
  if (step.keyed) step.ports = inputs;
  plan.steps.push_back(std::move(step));
  return plan.steps.size() - 1;
}

size_t AddRemainders(Plan& plan, int64_t divisor, size_t input) {
  return AddStep(
      plan, {.name = "mod" + std::to_string(plan.steps.size()), .transform = std::make_unique<Remainders>(divisor)},
      {input});
}

template <class Worker>
size_t AddOperator(Plan& plan, const std::vector<size_t>& ports, OperatorTraits traits = {}) {
  return AddStep(plan,
                 {.name = "op" + std::to_string(plan.steps.size()),
                  .keyed = std::make_unique<NumberOperator<Worker>>(std::move(traits), ports.size())},
                 ports);
}

/// What a CountingWorker gives for so many rows of each number below `numbers`.
std::vector<int64_t> Counts(int64_t numbers, int64_t rows) {
  std::vector<int64_t> counts;
  for (int64_t number = 0; number < numbers; ++number) {
    for (int64_t count = 1; count <= rows; ++count) counts.push_back(100 * number + count);
  }
  return counts;
}

/// A source of numbers, the steps that `middle` adds, and a sink after the last of those.
struct StatefulWorld {
  explicit StatefulWorld(std::function<void(Plan&)> steps) : middle(std::move(steps)) {}

  Plan MakeNumberPlan(int parallelism) {
    Plan plan{.name = "numbers"};
    plan.env.mode = JobMode::kStreaming;
    plan.env.checkpoint_path = "c";
    plan.env.checkpoint_interval_ms = 1;
    plan.env.buffer_bytes = 1;  // Each batch must wait for the one before it.
    AddStep(plan, {.name = "in", .source = std::make_unique<NumberSource>(fuse)}, {});
    middle(plan);
    AddStep(plan, {.name = "out", .sink = std::make_unique<NumberSink>(fuse, target, Routing())},
            {plan.steps.size() - 1});
    for (PlanStep& step : plan.steps) step.parallelism = parallelism;
    if (plan.steps.front().watermark) plan.steps.front().parallelism = 1;
    if (has_one_worker) plan.steps[1].parallelism = 1;
    return plan;
  }

  /// Says whether the run finished. A batch job that has recorded that is not run again.
  bool Run(int parallelism) {
    if (const auto metadata = folder.ReadMetadata(); metadata && metadata->finished) return true;
    Job job(MakeNumberPlan(parallelism), files);
    try {
      const bool finished = job.Run({}) == Job::Ending::kFinished;
      summary = job.summary();
      return finished;
    } catch (const RunError& error) {
      EXPECT_THAT(error.what(), HasSubstr("the fuse has blown"));
      return false;
    }
  }

  std::function<void(Plan&)> middle;
  bool has_one_worker = false;
  Fuse fuse;
  MemoryFileSystem files{fuse};
  checkpoint::Folder folder{files, "c"};
  NumberTarget target;
  Summary summary;
};

void ExpectAfterAFailureAtAnyStep(const std::function<void(Plan&)>& middle, const std::vector<int64_t>& rows,
                                  bool has_one_worker = false) {
  int64_t steps = 0;
  for (bool finished = false; !finished; ++steps) {
    SCOPED_TRACE(steps);
    StatefulWorld world(middle);
    world.has_one_worker = has_one_worker;
    world.fuse.BlowAfter(steps);
    finished = world.Run(2);
    // The recovery is cut short too, and the parallelism changes twice.
    if (steps % 2 == 0) world.files.DropUnsynced();
    world.fuse.BlowAfter(steps % 61);
    world.Run(5);
    world.files.DropUnsynced();
    world.fuse.Mend();
    ASSERT_TRUE(world.Run(3));
    std::ranges::sort(world.target.visible);
    ASSERT_EQ(world.target.visible, rows);
  }
  EXPECT_GT(steps, 60);
}

void CountRemainders(Plan& plan) { AddOperator<CountingWorker>(plan, {AddRemainders(plan, 6, 0)}); }

TEST(Operators, CountEachRowOnceWhateverFails) { ExpectAfterAFailureAtAnyStep(CountRemainders, Counts(6, 6)); }

TEST(Operators, CombinedRowsReachTheWorkerOfTheirKey) {
  ExpectAfterAFailureAtAnyStep(
      [](Plan& plan) {
        AddStep(plan, {.name = "count", .keyed = std::make_unique<CombiningCounter>()}, {AddRemainders(plan, 3, 0)});
      },
      Counts(3, 12));
}

TEST(Operators, OneSourceFeedsTwoPortsByWaysOfUnequalLength) {
  ExpectAfterAFailureAtAnyStep(
      [](Plan& plan) {
        const size_t direct = AddRemainders(plan, 4, 0);
        const size_t detour = AddRemainders(plan, 4, AddOperator<ForwardingWorker>(plan, {direct}));
        AddOperator<CountingWorker>(plan, {direct, detour});
      },
      Counts(4, 18));
}

TEST(Operators, ABatchJobGivesItsFinalRowsOnce) {
  ExpectAfterAFailureAtAnyStep(
      [](Plan& plan) {
        plan.env.mode = JobMode::kBatch;
        AddOperator<TotalWorker>(plan, {0});
      },
      {kAllNumbers}, /*has_one_worker=*/true);
}

TEST(Operators, AStopIsNotTheEndOfTime) {
  StatefulWorld world([](Plan& plan) { AddOperator<TotalWorker>(plan, {0}); });
  world.has_one_worker = true;
  std::stop_source stop;
  stop.request_stop();
  EXPECT_EQ(Job(world.MakeNumberPlan(1), world.files).Run(stop.get_token()), Job::Ending::kStopped);
  EXPECT_THAT(world.target.visible, IsEmpty());
  EXPECT_TRUE(world.Run(2));
  EXPECT_THAT(world.target.visible, ElementsAre(kAllNumbers));
}

// The one lane reads 0-3, 12-15 and 24-27, then 4-7, 16-19 and 28-31, and so on.
void DropLateNumbers(Plan& plan) {
  plan.steps.front().watermark = WatermarkSpec{.field = "n", .delay_ms = 10};
  AddOperator<PunctualWorker>(plan, {AddOperator<ForwardingWorker>(plan, {0})}, {.can_drop_late = true});
}

TEST(Operators, TheSameRowsAreLateWhateverFails) {
  ExpectAfterAFailureAtAnyStep(
      [](Plan& plan) {
        plan.steps.front().watermark = WatermarkSpec{.field = "n", .delay_ms = 10};
        AddOperator<PunctualWorker>(plan, {0}, {.can_drop_late = true});
      },
      {0, 1, 2, 3, 12, 13, 14, 15, 17, 18, 19, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32, 33, 34, 35});
}

TEST(Operators, TheWatermarkPassesAnOperatorAndLateRowsAreCounted) {
  StatefulWorld world(DropLateNumbers);
  ASSERT_TRUE(world.Run(3));
  EXPECT_EQ(world.summary.ToString(), "36 rows read, 26 written, 0 filtered, 0 rejected, 10 late");
  const auto saved = world.folder.Peek();
  EXPECT_EQ(saved.value().manifest.operators.at("op1").watermark, kAllNumbers - 1 - 10) << "the last finite one";
}

std::stop_source& Alarm() {
  static std::stop_source alarm;
  return alarm;
}

/// Rings a few milliseconds after its first row.
class AlarmWorker final : public OperatorWorker {
 public:
  explicit AlarmWorker(OperatorContext& /*context*/) {}

  void Process(const Arrival& arrival) override { timer_ = timer_.value_or(arrival.watermark + 5); }
  void Advance(int64_t watermark) override {
    if (watermark < timer_.value_or(kEndOfTime)) return;
    timer_.reset();
    Alarm().request_stop();
  }
  std::optional<int64_t> NextTimer() override { return timer_; }

 private:
  std::optional<int64_t> timer_;
};

TEST(Operators, TheClockWakesAWorkerThatGetsNothing) {
  StatefulWorld world([](Plan& plan) {
    plan.env.checkpoint_interval_ms = 3'600'000;  // So the source gives one batch, and no barrier comes.
    AddOperator<AlarmWorker>(plan, {0}, {.goes_by_clock = true});
  });
  Alarm() = {};
  EXPECT_EQ(Job(world.MakeNumberPlan(1), world.files).Run(Alarm().get_token()), Job::Ending::kStopped);
}

TEST(StateFiles, OnlyThoseThatARetainedEpochNamesAreKept) {
  StatefulWorld world([](Plan& plan) { AddOperator<TotalWorker>(plan, {0}); });
  world.has_one_worker = true;
  size_t most = 0;
  for (int run = 0; run < 7; ++run) {
    ASSERT_TRUE(world.Run(1));
    std::set<std::string> named;
    for (const auto& retained : world.folder.RetainedEpochs()) {
      for (const auto& segment : retained.manifest.value().operators.at("op1").segments) named.insert(segment.file);
    }
    EXPECT_THAT(world.files.List("c/state"), UnorderedElementsAreArray(named));
    most = std::max(most, named.size());
  }
  EXPECT_GT(most, 0);
  EXPECT_THAT(world.files.List("c/state"), IsEmpty());
}

TEST(JudgeState, NamesEachEditAndTheMendThatKeepsMost) {
  StatefulWorld world(CountRemainders);
  ASSERT_TRUE(world.Run(1));
  const checkpoint::Saved saved = world.folder.Peek().value();
  const auto obstacles = [&](std::function<void(Plan&)> middle) {
    world.middle = std::move(middle);
    return checkpoint::JudgeEdits(saved, world.MakeNumberPlan(4)).obstacles;
  };
  const auto one = [](const char* edit, const char* mend) {
    return ElementsAre(AllOf(HasSubstr(edit), HasSubstr(mend)));
  };
  EXPECT_THAT(obstacles(CountRemainders), IsEmpty());
  EXPECT_THAT(obstacles([](Plan&) {}), one(R"(state for "op2", which the job has lost)", "--drop-state"));
  EXPECT_THAT(obstacles([](Plan& plan) {
                CountRemainders(plan);
                AddOperator<CountingWorker>(plan, {0});
              }),
              one(R"(no state for the new step "op3")", "--keep-state"));
  EXPECT_THAT(obstacles([](Plan& plan) {
                CountRemainders(plan);
                AddOperator<CountingWorker>(plan, {2});
              }),
              one(R"(no state for the new step "op3")", "--drop-state"));
  EXPECT_THAT(obstacles([](Plan& plan) {
                AddOperator<CountingWorker>(plan, {AddRemainders(plan, 6, 0)}, {.signature = "v2"});
              }),
              one("is now (v2)", "--to-epoch 0"));
  EXPECT_THAT([&] { Job(world.MakeNumberPlan(1), world.files).Run({}); },
              ThrowsMessage<RunError>(HasSubstr("cannot resume")));
}

TEST(CheckBalance, WhatWasSentToAnOperatorMustHaveBeenTaken) {
  StatefulWorld world(CountRemainders);
  const Plan plan = world.MakeNumberPlan(1);
  const EpochLedger ledger = {{"op2", {.in = 5, .out = 1}}};
  EpochReport report{.counts = {{.step = 2, .in_transit = 5}, {.step = 2, .in_transit = -5}}};
  CheckBalance(plan, 1, ledger, report);
  ++report.counts.back().in_transit;
  EXPECT_THAT([&] { CheckBalance(plan, 1, ledger, report); }, ThrowsMessage<RunError>(HasSubstr("differ by 1")));
}

Watermark LowestOf(const std::vector<SenderTimes::Sender>& senders, const std::vector<Watermark>& watermarks) {
  SenderTimes times(senders);
  for (size_t sender = 0; sender < senders.size(); ++sender) times.Note(sender, watermarks[sender]);
  return times.Lowest();
}

TEST(SenderTimes, TheLowestOfThoseThatAreNotIdleCounts) {
  const struct {
    std::vector<Watermark> senders;
    Watermark want;
  } cases[] = {
      {{{7}, {}}, {}},
      {{{7}, {5}}, {5}},
      {{{7}, {5, true}}, {7}},
      {{{kEndOfTime}, {5}}, {5}},
      {{{7, true}, {5, true}}, {7, true}},
      {{{kEndOfTime}, {5, true}}, {5, true}},
      {{{kEndOfTime}, {kEndOfTime}}, {kEndOfTime}},
  };
  for (const auto& c : cases) EXPECT_EQ(LowestOf({{.team = 1}, {.team = 2}}, c.senders), c.want);
}

TEST(SenderTimes, ASenderThatHasYetToHearOfAWakingHoldsTimeBack) {
  const std::vector<SenderTimes::Sender> one_team = {{.team = 1}, {.team = 1}};
  const std::vector<SenderTimes::Sender> lane_and_operator = {{.team = 1}, {.team = 2, .always_holds = true}};
  for (const auto& senders : {one_team, lane_and_operator}) {
    EXPECT_EQ(LowestOf(senders, {{7}, {5, true}}), Watermark{5});
    EXPECT_EQ(LowestOf(senders, {{7, true}, {5, true}}), (Watermark{5, true}));
    EXPECT_EQ(LowestOf(senders, {{kEndOfTime}, {5, true}}).ms, 5);
  }
  EXPECT_EQ(LowestOf({{.team = 1}, {.team = 2}, {.team = 2}}, {{7}, {5, true}, {4, true}}), Watermark{7});
}

TEST(SenderTimes, AnOperatorIsNotIdleUntilItHasHeardThatASharedSourceWoke) {
  const auto woken = [](int64_t first, int64_t shared) {
    return std::make_shared<const Wakings>(Wakings{{{0, 0}, first}, {{1, 0}, shared}});
  };
  SenderTimes times({{.team = 1, .sources = {0, 1}}, {.team = 2, .sources = {1, 2}}});
  times.Note(1, {5, true, woken(0, 0)});
  times.Note(0, {7, false, woken(1, 0)});
  EXPECT_EQ(times.Lowest(), Watermark{7}) << "the other does not hear of that source";
  times.Note(0, {9, false, woken(1, 1)});
  EXPECT_EQ(times.Lowest(), Watermark{5});
  times.Note(0, {20, true, woken(1, 2)});
  times.Note(1, {8, true, woken(0, 1)});
  EXPECT_EQ(times.Lowest(), Watermark{8}) << "the first is idle again, and the other is a waking behind";
  times.Note(1, {15, true, woken(0, 2)});
  EXPECT_EQ(times.Lowest(), (Watermark{20, true}));
}

TEST(SenderTimes, ASourceWithNoSplitStandsWhereEarlierRunsLeftIt) {
  const SenderTimes::Sender steady{.team = 1, .steady_source = 0, .reached_before = 50};
  const SenderTimes::Sender idling{.team = 1, .reached_before = 50};
  EXPECT_EQ(LowestOf({steady, {.team = 2}}, {{kBeginningOfTime, true}, {70}}), Watermark{50});
  EXPECT_EQ(LowestOf({steady, {.team = 2}}, {{10}, {70}}), Watermark{10});
  EXPECT_EQ(LowestOf({idling, {.team = 2}}, {{kBeginningOfTime, true}, {30, true}}), (Watermark{50, true}));
}

TEST(Inbox, AWatermarkReplacesTheOneBeforeItAndPassesNoRowOrBarrier) {
  Inbox inbox(1);
  for (const int64_t time : {1, 2}) inbox.Push(0, {.watermark = Watermark{time}});
  inbox.Push(0, {NumberBatch({9})});
  inbox.Push(0, {.watermark = Watermark{3}});
  inbox.Push(0, {.barrier = Barrier{1}});
  for (const int64_t time : {int64_t{4}, int64_t{5}, kEndOfTime}) inbox.Push(0, {.watermark = Watermark{time}});
  std::vector<std::string> seen;
  while (seen.empty() || seen.back() != "nothing") {
    const Inbox::Message message = inbox.Pop(Clock::now(), {});
    const std::string other = message.barrier ? "barrier" : message.batch.empty() ? "nothing" : "rows";
    seen.push_back(message.watermark ? std::to_string(message.watermark->ms) : other);
  }
  EXPECT_THAT(seen, ElementsAre("2", "rows", "3", "barrier", "5", std::to_string(kEndOfTime), "nothing"));
}

}  // namespace
}  // namespace etl

// The commit protocol, in whole jobs, on a model database and on files that lose what was not synced.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <future>
#include <string>
#include <thread>
#include <vector>

#include "engine/checkpoint/resume.h"
#include "engine/runtime/job.h"
#include "model_target.h"

namespace etl {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

constexpr int64_t kNumbers = kSplits * kNumbersPerSplit;
constexpr const char* kFolder = ".etl-engine/numbers";

bool IsMultipleOf(int divisor, const std::string& value) {
  return value.find(':') == std::string::npos && std::stoi(value) % divisor == 0;
}

/// A source that feeds one sink with a session for each writer, and two that share one with the dead letters.
struct World {
  World() { testing::internal::CaptureStderr(); }
  World(const World&) = delete;
  World& operator=(const World&) = delete;
  ~World() { testing::internal::GetCapturedStderr(); }

  Plan MakeModelPlan(int parallelism) {
    Plan plan{.name = "numbers", .env = env};
    plan.steps.push_back({.name = "in",
                          .consumers = {1, 2, 3},
                          .source = std::make_unique<NumberSource>(fuse, paced && env.checkpoint_interval_ms)});
    const auto add_sink = [&](const std::string& name, const TablePtr& input) {
      plan.steps.push_back({.name = name,
                            .label = name,
                            .input = input,
                            .sink = std::make_unique<ModelSink>(fuse, database, name, input, name != "own")});
    };
    for (const std::string& name : sinks) add_sink(name, NumberTable());
    for (PlanStep& step : plan.steps) step.parallelism = parallelism;
    if (dead_letters) {
      plan.dead_letters = plan.steps.size();
      add_sink("letters", DeadLetterTable());
    }
    return plan;
  }

  /// The failure, or nothing.
  std::string Run(int parallelism) {
    try {
      Job(MakeModelPlan(parallelism), files).Run({});
      return "";
    } catch (const RunError& error) {
      return error.what();
    }
  }

  checkpoint::Manifest LastManifest() { return checkpoint::Store(files, kFolder).Load().value().manifest; }

  /// As `checkpoint rewind --to-epoch LAST`.
  void RewindInPlace() {
    checkpoint::Store store(files, kFolder);
    const std::optional<checkpoint::Saved> saved = store.Load();
    if (!saved) return;
    checkpoint::Manifest rewound = saved->manifest;
    for (const std::string& sink : checkpoint::PendingSinks(rewound)) {
      Job(MakeModelPlan(1), files).Settle(store, *saved, sink);
    }
    ++rewound.epoch;
    rewound.rewound = true;
    rewound.staged.clear();
    for (auto& [name, sink] : rewound.sinks) sink.markers.clear();
    store.Decide(rewound);
  }

  /// Each sink has each number once, or else it has one dead letter; the splits are in order; and the ledger agrees.
  void ExpectExactlyOnce() {
    EXPECT_THAT(database.in_flight, IsEmpty());
    for (const std::string& sink : sinks) {
      std::vector<std::string> all;
      all.reserve(kNumbers);
      for (int64_t number = 0; number < kNumbers; ++number) all.push_back(std::to_string(number));
      std::vector<std::string> found = database.tables[sink];
      std::ranges::stable_sort(found, {}, [](const std::string& value) { return std::stoi(value) / kNumbersPerSplit; });
      EXPECT_TRUE(std::ranges::is_sorted(found, {}, [](const std::string& value) { return std::stoi(value); })) << sink;

      const int64_t stored = std::ssize(found);
      for (const std::string& letter : database.tables["letters"]) {
        if (letter.starts_with(sink + ":")) found.push_back(letter.substr(sink.size() + 1));
      }
      std::ranges::sort(found, {}, [](const std::string& value) { return std::stoi(value); });
      EXPECT_EQ(found, all) << sink;
      if (env.mode == JobMode::kStreaming) {
        EXPECT_EQ(LastManifest().ledger[sink], (checkpoint::RowCounts{kNumbers, stored, 0, kNumbers - stored})) << sink;
      }
    }
    EXPECT_THAT(files.List(std::string(kFolder) + "/spool"), IsEmpty());
  }

  const std::vector<std::string> sinks = {"own", "shared", "shared too"};
  EnvOptions env{.mode = JobMode::kStreaming, .checkpoint_interval_ms = 1, .buffer_bytes = 1};
  bool dead_letters = true;
  bool paced = true;
  Fuse fuse;
  MemoryFileSystem files{fuse};
  ModelDatabase database;
};

TEST(ExactlyOnce, AFailureAtAnyStepLosesAndRepeatsNothing) {
  int64_t steps = 0;
  for (bool finished = false; !finished && !HasFailure(); ++steps) {
    SCOPED_TRACE(steps);
    World world;
    // Some rows are always bad, and some only every other time, as on a replay.
    world.database.refuses = [](const std::string& value, int time) {
      return IsMultipleOf(7, value) || (IsMultipleOf(5, value) && time % 2 == 0);
    };
    world.database.random.seed(steps);
    world.fuse.BlowAfter(steps);
    finished = world.Run(2).empty();
    // The recovery is cut short too, and the parallelism changes twice.
    if (steps % 2 == 0) world.files.DropUnsynced();
    world.fuse.BlowAfter(steps % 89);
    world.Run(3);
    if (steps % 3 > 0) world.files.DropUnsynced();
    world.fuse.Mend();
    EXPECT_EQ(world.Run(1), "");
    world.ExpectExactlyOnce();
  }
  EXPECT_GT(steps, 150);
}

TEST(ExactlyOnce, AReplacedProcessDoesNotResetTheMarkerOfItsSuccessor) {
  World world;
  std::string overtaken;
  world.database.overtake = [&](const std::string& marker) { world.database.markers[overtaken = marker] = 3; };
  EXPECT_THAT(world.Run(1), HasSubstr("another process of this job has committed"));
  EXPECT_EQ(world.database.markers.at(overtaken), 3);
  EXPECT_THAT(world.database.tables, IsEmpty());
}

TEST(ExactlyOnce, AMarkerWhoseCreationWentUnheardIsNoSignOfASuccessor) {
  World world;
  world.database.overtake = [&](const std::string& marker) { world.database.markers[marker] = 0; };
  EXPECT_EQ(world.Run(1), "");
  world.ExpectExactlyOnce();
}

TEST(ExactlyOnce, ARewindAfterAFailureAtAnyStepMakesEachDeadLetterOnce) {
  for (int64_t steps = 0, finished = 0; finished < 10 && !HasFailure(); ++steps) {
    SCOPED_TRACE(steps);
    World world;
    world.env = {.mode = JobMode::kStreaming, .checkpoint_interval_ms = 60'000};
    world.paced = false;
    world.database.lose_next_commit = true;
    world.database.refuses = [](const std::string& value, int time) { return value == "0" && time > 1; };
    world.fuse.BlowAfter(steps);
    if (world.Run(1).empty()) ++finished;
    world.fuse.Mend();
    world.RewindInPlace();
    EXPECT_EQ(world.Run(1), "");
    world.ExpectExactlyOnce();
  }
}

TEST(ExactlyOnce, LostConnectionsAreMendedWithinTheRun) {
  for (unsigned seed = 0; seed < 40 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    World world;
    world.database.refuses = [](const std::string& value, int time) { return IsMultipleOf(3, value) && time > 1; };
    world.database.random.seed(seed);
    world.database.lose_one_call_in = 40;
    EXPECT_EQ(world.Run(2), "");
    world.ExpectExactlyOnce();
  }
}

TEST(ExactlyOnce, ABatchJobWithoutAnIntervalIsAllOrNothingAndLeavesNoMarkers) {
  int64_t steps = 0;
  for (bool finished = false; !finished && !HasFailure(); ++steps) {
    SCOPED_TRACE(steps);
    World world;
    world.env = {};
    world.fuse.BlowAfter(steps);
    finished = world.Run(2).empty();
    if (!finished) world.files.DropUnsynced();
    world.fuse.Mend();
    if (!world.files.Exists(std::string(kFolder) + "/offsets/1")) {
      EXPECT_THAT(world.database.tables, IsEmpty());
    }
    if (!finished) {
      EXPECT_EQ(world.Run(1), "");
    }
    EXPECT_THAT(world.database.markers, IsEmpty());
    world.ExpectExactlyOnce();
  }
  EXPECT_GT(steps, 60);
}

TEST(ExactlyOnce, AnEpochWithoutRowsHasNoTransaction) {
  World world;
  ASSERT_EQ(world.Run(2), "");
  const int commits = world.database.commits;
  const Epoch epoch = world.LastManifest().epoch;
  EXPECT_EQ(world.Run(2), "");
  EXPECT_GT(world.LastManifest().epoch, epoch);
  EXPECT_EQ(world.database.commits, commits);
}

TEST(ExactlyOnce, AWrongMarkerStopsTheJobUntilARewindAcceptsIt) {
  const std::pair<const char*, std::function<void(std::map<std::string, Epoch>&)>> faults[] = {
      {"is missing", [](auto& markers) { markers.erase(markers.begin()); }},
      {"is ahead", [](auto& markers) { markers.begin()->second += 100; }},
      {"is behind", [](auto& markers) { markers.begin()->second -= 1; }},
  };
  for (const auto& [finding, damage] : faults) {
    World world;
    ASSERT_EQ(world.Run(2), "");
    damage(world.database.markers);
    EXPECT_THAT(world.Run(2), AllOf(HasSubstr(finding), HasSubstr("checkpoint rewind")));

    world.RewindInPlace();
    EXPECT_EQ(world.Run(2), "");
    EXPECT_EQ(world.Run(2), "");
    world.ExpectExactlyOnce();
  }
}

TEST(ExactlyOnce, ARowRefusedOnlyOnReplayStopsAJobWithoutDeadLettersWithTwoWaysOut) {
  for (const bool by_dead_letters : {false, true}) {
    World world;
    world.dead_letters = false;
    world.database.lose_next_commit = true;
    world.database.refuses = [](const std::string& value, int time) { return value == "0" && time > 1; };
    for (int run = 0; run < 2; ++run) {
      EXPECT_THAT(world.Run(1), AllOf(HasSubstr("position 0"), HasSubstr("not this one"), HasSubstr("dead_letters")));
    }
    if (by_dead_letters) {
      world.dead_letters = true;
    } else {
      world.database.refuses = ModelDatabase().refuses;
    }
    EXPECT_EQ(world.Run(1), "");
    EXPECT_EQ(world.database.tables["letters"].empty(), !by_dead_letters);
    world.ExpectExactlyOnce();
  }
}

TEST(ExactlyOnce, ARowRefusedOnReplayOfTheLastEpochStillBecomesADeadLetter) {
  World world;
  world.env = {};
  world.database.lose_next_commit = true;
  world.database.refuses = [](const std::string& value, int time) { return value == "0" && time > 1; };
  EXPECT_EQ(world.Run(1), "");
  EXPECT_THAT(world.database.tables["letters"], Not(IsEmpty()));
  world.ExpectExactlyOnce();
}

TEST(RejectLimits, StopTheJobBeforeTheEpochIsDecided) {
  // Three sinks each refuse 6 of the 36 numbers.
  const struct {
    std::optional<int64_t> rows;
    std::optional<double> percent;
    const char* failure;
  } cases[] = {{18, 50, ""}, {17, {}, "reject_limit.rows of 17"}, {{}, 49.9, "18 rows were rejected for 36 records"}};
  for (const auto& limit : cases) {
    World world;
    world.env = {.reject_limit_rows = limit.rows, .reject_limit_percent = limit.percent};
    world.database.refuses = [](const std::string& value, int) { return IsMultipleOf(6, value); };
    const std::string failure = world.Run(2);
    EXPECT_THAT(failure, HasSubstr(limit.failure));
    EXPECT_EQ(failure.empty(), *limit.failure == '\0');
    EXPECT_EQ(world.database.commits > 0, failure.empty());
  }
}

TEST(RejectLimits, ALongGoodPastDoesNotHideABadPresentAndASmallSampleWaits) {
  const EnvOptions env{.reject_limit_percent = 1};
  RejectPolicy policy(env);
  policy.Judge(1'000'000, 0, false);
  policy.Judge(999, 10, false);
  EXPECT_THROW(policy.Judge(1, 1, false), RunError);
}

/// Says that it stored all rows but one, or never returns from its commit.
struct BrokenSink final : Sink {
  struct Writer final : SinkWriter {
    explicit Writer(int64_t lost) : rows(-lost) {}
    void Write(const Batch& batch) override { rows += static_cast<int64_t>(batch.size()); }
    Prepared Prepare(Epoch /*epoch*/) override { return {.rows = std::exchange(rows, 0)}; }
    int64_t rows;
  };

  Guarantee guarantee() const override { return {}; }
  Routing Open(const SinkRun& /*run*/, const Decided& /*decided*/) override { return {}; }
  std::unique_ptr<SinkWriter> CreateWriter(int /*index*/, RowContext& /*context*/) override {
    return std::make_unique<Writer>(lost_rows);
  }
  void Commit(Epoch /*epoch*/, const Staged& /*staged*/) override { released.wait(); }

  int64_t lost_rows = 0;
  std::future<void> released;
};

TEST(Ledger, ASinkThatLosesARowFailsTheCheckpoint) {
  World world;
  Plan plan = world.MakeModelPlan(1);
  auto sink = std::make_unique<BrokenSink>();
  sink->lost_rows = 1;
  plan.steps[1].sink = std::move(sink);
  Job job(std::move(plan), world.files);
  EXPECT_THAT([&] { job.Run({}); },
              testing::ThrowsMessage<RunError>(AllOf(HasSubstr("does not balance"), HasSubstr("\"own\""))));
  EXPECT_TRUE(job.Close(kNever));
  EXPECT_EQ(world.database.commits, 0);
}

TEST(CheckpointTimeout, SparesASpoolThatIsSentAgainForAsLongAsItMoves) {
  for (const bool in_the_next_run : {false, true}) {
    World world;
    world.env = {.checkpoint_timeout_ms = 1500};
    world.dead_letters = false;
    world.database.lose_next_commit = true;
    if (in_the_next_run) {
      world.database.refuses = [](const std::string& value, int time) { return value == "0" && time > 1; };
      ASSERT_THAT(world.Run(1), HasSubstr("not this one"));
    }
    // Each of a spool's three batches takes well under the timeout, and together they take longer.
    int slow_batches = 0;
    world.database.refuses = [&](const std::string& value, int time) {
      if (time > 1 && (value == "0" || value == "4" || value == "8") && slow_batches < 3) {
        ++slow_batches;
        std::this_thread::sleep_for(std::chrono::milliseconds(550));
      }
      return false;
    };
    EXPECT_EQ(world.Run(1), "");
    EXPECT_EQ(slow_batches, 3);
    world.ExpectExactlyOnce();
  }
}

TEST(CheckpointTimeout, NamesACommitThatNeverReturns) {
  World world;
  world.env.checkpoint_timeout_ms = 1500;
  Plan plan = world.MakeModelPlan(1);
  std::promise<void> release;
  auto sink = std::make_unique<BrokenSink>();
  sink->released = release.get_future();
  plan.steps[1].sink = std::move(sink);
  Job job(std::move(plan), world.files);
  EXPECT_THAT([&] { job.Run({}); },
              testing::ThrowsMessage<PassingError>(testing::EndsWith("it is stuck in the commit of own")));
  EXPECT_FALSE(job.Close(Clock::now()));
  release.set_value();
}

}  // namespace
}  // namespace etl

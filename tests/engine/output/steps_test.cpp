#include "engine/output/steps.h"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <map>
#include <random>
#include <set>

#include "../runtime/memory_file_system.h"
#include "engine/data/column_builder.h"
#include "engine/run_error.h"
#include "engine/state/store.h"

namespace etl::output {
namespace {

using enum RowKind;

struct Change {
  RowKind kind;
  int64_t key;
  int64_t value;
};

using Lines = std::vector<std::string>;

Keyed Pairs(std::vector<size_t> key = {0}) {
  const Table table{.columns = {{"k", TypeId::kBigInt}, {"v", TypeId::kBigInt}}};
  return {.table = std::make_shared<const Table>(table), .key = std::move(key)};
}

Batch BatchOf(const std::vector<Change>& changes) {
  ColumnBuilder keys(TypeId::kBigInt);
  ColumnBuilder values(TypeId::kBigInt);
  std::vector<RowKind> kinds;
  for (const Change& change : changes) {
    keys.Append(change.key);
    values.Append(change.value);
    kinds.push_back(change.kind);
  }
  return {Pairs().table, {keys.Finish(), values.Finish()}, Origins(std::vector<Origin>(changes.size())), kinds};
}

/// One worker, and what it has emitted.
class Host final : public OperatorContext {
 public:
  explicit Host(std::unique_ptr<Operator> keyed) : keyed_(std::move(keyed)), worker_(keyed_->CreateWorker(*this)) {}

  Host& Feed(const std::vector<Change>& changes) {
    worker_->Process({.rows = BatchOf(changes)});
    return *this;
  }
  Host& Checkpoint() {
    worker_->OnCheckpoint();
    return *this;
  }

  std::vector<Change> Take() { return std::exchange(emitted_, {}); }
  Lines TakeLines() {
    Lines lines;
    for (const auto& [kind, key, value] : Take()) lines.push_back(fmt::format("{} {} {}", ShortName(kind), key, value));
    return lines;
  }

  state::Tables& state() override { return *store_; }
  void Emit(std::vector<ColumnPtr> columns, size_t rows, std::vector<RowKind> kinds) override {
    kinds.resize(rows, kInsert);
    EXPECT_NE(kinds.back(), kUpdateBefore);
    for (size_t row = 0; row < rows; ++row) {
      emitted_.push_back({kinds[row], columns[0]->Get<int64_t>(row), columns[1]->Get<int64_t>(row)});
    }
  }
  void Forward(const Batch& /*rows*/) override { ADD_FAILURE(); }
  void Reject(const Origin& /*origin*/, std::string_view cause) override { ADD_FAILURE() << cause; }
  void DropLate(const Origin& /*origin*/, int64_t /*time*/, int64_t /*watermark*/, int64_t /*rows*/) override {
    ADD_FAILURE();
  }

 private:
  Fuse fuse_;
  MemoryFileSystem files_{fuse_};
  std::unique_ptr<state::Backend> backend_ = state::MakeBackend(files_, {.memory_bytes = int64_t{1} << 30});
  std::unique_ptr<state::Store> store_ = backend_->Open({.id = "output"});
  std::unique_ptr<Operator> keyed_;
  std::unique_ptr<OperatorWorker> worker_;
  std::vector<Change> emitted_;
};

TEST(MaterializerTest, AnOvertakenRetractionDeletesNothing) {
  Host host(MakeMaterializer(Pairs(), {}));
  EXPECT_EQ(host.Feed({{kInsert, 1, 10}}).TakeLines(), Lines{"+I 1 10"});
  EXPECT_EQ(host.Feed({{kUpdateAfter, 1, 20}}).TakeLines(), Lines{"+U 1 20"});
  EXPECT_EQ(host.Feed({{kUpdateBefore, 1, 10}}).TakeLines(), Lines{});
  EXPECT_EQ(host.Feed({{kUpdateBefore, 1, 20}, {kUpdateAfter, 1, 30}}).TakeLines(), Lines{"+U 1 30"});
  EXPECT_EQ(host.Feed({{kDelete, 1, 30}}).TakeLines(), Lines{"-D 1 30"});
  EXPECT_EQ(host.Feed({{kDelete, 2, 5}}).TakeLines(), Lines{"-D 2 5"});
}

TEST(MaterializerTest, ARetractionWithOtherValuesIsOfTheOnlyRowOfItsKey) {
  Host host(MakeMaterializer(Pairs(), {.knows_all = true}));
  host.Feed({{kInsert, 1, 10}, {kInsert, 1, 20}, {kDelete, 1, 10}}).Take();
  EXPECT_EQ(host.Feed({{kDelete, 1, 21}}).TakeLines(), Lines{"-D 1 20"});
  host.Feed({{kInsert, 1, 10}, {kInsert, 1, 20}});
  EXPECT_THROW(host.Feed({{kDelete, 1, 21}}), RunError);
}

TEST(MaterializerTest, ARetractionOfARowThatMayHaveExpiredDeletesNoOther) {
  Host host(MakeMaterializer(Pairs(), {}));
  EXPECT_EQ(host.Feed({{kInsert, 1, 20}, {kDelete, 1, 10}}).TakeLines(), Lines{"+I 1 20"});
}

TEST(MaterializerTest, TheTargetAlwaysHoldsALiveRowOfEachKey) {
  for (unsigned seed = 0; seed < 20; ++seed) {
    std::mt19937 chance(seed);
    Host host(MakeMaterializer(Pairs(), {.knows_all = seed % 2 == 0}));
    std::map<int64_t, std::multiset<int64_t>> live;
    std::map<int64_t, int64_t> target;
    for (int round = 0; round < 200; ++round) {
      std::vector<Change> changes(1 + chance() % 6);
      for (auto& [kind, key, value] : changes) {
        key = static_cast<int64_t>(chance() % 3);
        value = static_cast<int64_t>(chance() % 3);
        kind = live[key].contains(value) && chance() % 8 > 0 ? kDelete : kInsert;
        kind == kDelete ? live[key].erase(live[key].find(value)) : live[key].insert(value);
      }
      for (const auto& [kind, key, value] : host.Feed(changes).Take()) {
        ASSERT_EQ(target.erase(key) == 0, kind == kInsert) << "seed " << seed;
        if (kind != kDelete) target[key] = value;
      }
      for (const auto& [key, values] : live) {
        ASSERT_TRUE(target.contains(key) ? values.contains(target[key]) : values.empty()) << "seed " << seed;
      }
    }
  }
}

TEST(UpdatesTest, AChangelogGetsTheRowOfTheLastCheckpointAsTheOldOne) {
  Host host(MakeUpdates(Pairs(), {.with_old_rows = true}));
  host.Feed({{kUpdateBefore, 1, 1}, {kUpdateAfter, 1, 2}, {kUpdateBefore, 1, 2}, {kUpdateAfter, 1, 3}});
  EXPECT_EQ(host.TakeLines(), Lines{});
  EXPECT_EQ(host.Checkpoint().TakeLines(), (Lines{"-U 1 1", "+U 1 3"}));
  host.Feed({{kUpdateBefore, 1, 3}, {kUpdateAfter, 1, 4}, {kDelete, 1, 4}});
  EXPECT_EQ(host.Checkpoint().TakeLines(), Lines{"-D 1 3"});
}

TEST(UpdatesTest, ARowThatPassedAFilterOnlyBetweenCheckpointsIsNotTakenBack) {
  Host host(MakeUpdates(Pairs(), {.retracts_all = true, .with_old_rows = true}));
  host.Feed({{kUpdateAfter, 1, 1}, {kUpdateBefore, 1, 1}, {kUpdateAfter, 2, 2}});
  EXPECT_EQ(host.Checkpoint().TakeLines(), Lines{"+I 2 2"});
}

TEST(UpdatesTest, WithoutAKeyRowsAreCounted) {
  Host host(MakeUpdates(Pairs({}), {}));
  host.Feed({{kInsert, 1, 1}, {kInsert, 1, 1}, {kInsert, 2, 2}, {kDelete, 2, 2}, {kDelete, 3, 3}});
  EXPECT_EQ(host.Checkpoint().TakeLines(), (Lines{"-D 3 3", "+I 1 1", "+I 1 1"}));
}

TEST(WholeResultTest, GivesDeletesAndThenAllRowsOnlyAfterAChange) {
  Host host(MakeWholeResult(Pairs(), /*upserts=*/true));
  host.Feed({{kInsert, 3, 1}, {kInsert, 2, 1}, {kInsert, -1, 1}});
  EXPECT_EQ(host.Checkpoint().TakeLines(), (Lines{"+U -1 1", "+U 2 1", "+U 3 1"}));
  EXPECT_EQ(host.Checkpoint().TakeLines(), Lines{});
  host.Feed({{kDelete, 3, 1}, {kUpdateBefore, 2, 1}, {kUpdateAfter, 2, 2}});
  EXPECT_EQ(host.Checkpoint().TakeLines(), (Lines{"-D 3 1", "+U -1 1", "+U 2 2"}));
}

}  // namespace
}  // namespace etl::output

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>
#include <utility>

#include "../../engine/runtime/memory_file_system.h"
#include "engine/data/column_builder.h"
#include "engine/state/codec.h"
#include "engine/state/store.h"
#include "transforms/sql/stateful/aggregate.h"

namespace etl::sql {
namespace {

using KeyAndEnd = std::pair<int64_t, int64_t>;

/// One worker of an aggregate by a number, in windows.
class WindowHost final : public OperatorContext {
 public:
  WindowHost(const Operator& aggregate, std::unique_ptr<state::Store> opened, std::vector<KeyAndEnd>& fired)
      : store(std::move(opened)), fired_(fired) {
    worker = aggregate.CreateWorker(*this);
  }

  state::Tables& state() override { return *store; }
  void Emit(std::vector<ColumnPtr> columns, size_t rows, std::vector<RowKind> /*kinds*/) override {
    for (size_t row = 0; row < rows; ++row) {
      fired_.emplace_back(columns[0]->Get<int64_t>(row), ToMillis(columns[2]->Get<Timestamp>(row)));
    }
  }
  void Forward(const Batch& /*rows*/) override { ADD_FAILURE(); }
  void Reject(const Origin& /*origin*/, std::string_view cause) override { ADD_FAILURE() << cause; }
  void DropLate(const Origin& /*origin*/, int64_t /*time*/, int64_t /*watermark*/, int64_t /*rows*/) override {
    ADD_FAILURE();
  }

  std::unique_ptr<state::Store> store;
  std::unique_ptr<OperatorWorker> worker;

 private:
  std::vector<KeyAndEnd>& fired_;
};

ColumnPtr OneNumber(int64_t number) {
  ColumnBuilder column(TypeId::kBigInt);
  column.Append(number);
  return column.Finish();
}

/// A key of that one of two workers.
int64_t KeyOwnedBy(int worker) {
  state::ByteRows keys;
  for (int64_t key = 0;; ++key) {
    state::EncodeKeys(std::vector{OneNumber(key)}, 1, keys);
    if (state::OwnerOf(state::GroupOf(keys[0]), 2) == worker) return key;
  }
}

/// Two workers each get a row at time 5 and come to those watermarks. One worker then takes over from their checkpoint.
std::vector<KeyAndEnd> FiredAcrossAMerger(WindowSpec::Kind kind, const std::vector<int64_t>& watermarks) {
  const auto table = std::make_shared<const Table>(Table{.columns = {{"k", TypeId::kBigInt}, {"ms", TypeId::kBigInt}}});
  const FunctionCatalog functions;
  const std::unique_ptr<Operator> aggregate =
      MakeAggregate({.input = {table},
                     .keys = {0},
                     .calls = {{.function = "COUNT", .column = "n"}},
                     .window = WindowSpec{.kind = kind, .time_column = 1, .size_ms = 40, .step_ms = 10},
                     .execution = {.streaming = true}},
                    functions);
  Fuse fuse;
  MemoryFileSystem files(fuse);
  const auto backend = state::MakeBackend(files, {1 << 30, 3, "state", testing::TempDir() + "window-restore-spill"});
  std::vector<KeyAndEnd> fired;
  std::vector<state::Segment> saved;
  for (int worker = 0; worker < 2; ++worker) {
    const WindowHost host(*aggregate, backend->Open({"op", state::GroupsOf(worker, 2)}), fired);
    const Batch row(table, {OneNumber(KeyOwnedBy(worker)), OneNumber(5)}, Origins(std::vector<Origin>(1)));
    host.worker->Process({.rows = row});
    host.worker->Advance(watermarks[worker]);
    host.worker->OnCheckpoint();
    const state::Cut cut = host.store->TakeCut(1);
    cut.make_durable();
    saved.insert(saved.end(), cut.segments.begin(), cut.segments.end());
  }
  const WindowHost host(*aggregate, backend->Open({"op", {}, 2, saved}), fired);
  host.worker->Advance(std::ranges::max(watermarks));
  host.worker->Advance(kEndOfTime);
  return fired;
}

TEST(WindowRestore, EachWindowFiresOnceHoweverFarEachWorkerHadCome) {
  std::vector<KeyAndEnd> wanted;
  for (const int64_t end : {10, 20, 30, 40}) {
    for (const int worker : {0, 1}) wanted.emplace_back(KeyOwnedBy(worker), end);
  }
  for (const WindowSpec::Kind kind : {WindowSpec::Kind::kHop, WindowSpec::Kind::kCumulate}) {
    for (const int64_t first : {0, 9, 15, 29, 39, 100}) {
      for (const int64_t second : {0, 9, 25, 100}) {
        EXPECT_THAT(FiredAcrossAMerger(kind, {first, second}), testing::UnorderedElementsAreArray(wanted))
            << first << " and " << second;
      }
    }
  }
}

}  // namespace
}  // namespace etl::sql

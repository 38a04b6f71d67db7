#include "engine/state/store.h"

#include <absl/strings/escaping.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <filesystem>
#include <future>
#include <map>
#include <random>
#include <tuple>

#include "../runtime/memory_file_system.h"
#include "engine/checkpoint/store.h"
#include "engine/stamps.h"

namespace etl::state {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::ThrowsMessage;
using Contents = std::map<std::string, std::string>;

constexpr int64_t kAmple = int64_t{1} << 30;

Key KeyOf(const std::string& bytes) { return {bytes, GroupOf(bytes)}; }

void AddTo(Contents& contents, Key key, std::string_view value) {
  EXPECT_EQ(key.group, GroupOf(key.bytes));
  EXPECT_TRUE(contents.emplace(key.bytes, value).second) << "met twice: " << key.bytes;
}

Contents ContentsOf(HashMap& table) {
  Contents contents;
  table.Scan([&](Key key, std::string_view value) { AddTo(contents, key, value); });
  return contents;
}

void Fill(Map& table, int count, const std::string& value) {
  for (int i = 0; i < count; ++i) table.Put(KeyOf("key" + std::to_string(i)), value);
}

/// The stores of one operator, with what the runtime does around them.
class StoreTest : public testing::Test {
 protected:
  ~StoreTest() override { stores.clear(); }

  /// As after a loss of power.
  void Start(int workers = 1) {
    stores.clear();
    backend.reset();
    files.DropUnsynced();
    backend = MakeBackend(files, {memory_bytes, workers, folder, spill_folder, [this] { return now_ms; }});
    for (int worker = 0; worker < workers; ++worker) {
      stores.push_back(backend->Open({"op", GroupsOf(worker, workers), epoch, saved, ttl_ms, stop.get_token()}));
    }
  }

  void Checkpoint() {
    saved.clear();
    for (const auto& each : stores) {
      const Cut cut = each->TakeCut(epoch);
      cut.make_durable();
      saved.insert(saved.end(), cut.segments.begin(), cut.segments.end());
    }
    ++epoch;
    for (const std::string& name : files.List(folder)) {
      if (std::ranges::count(saved, name, &Segment::file) == 0) files.Remove(folder + "/" + name);
    }
    files.SyncFolder(folder);
  }

  Store& store() { return *stores.front(); }
  Store& Owner(const std::string& key) { return *stores[OwnerOf(GroupOf(key), static_cast<int>(stores.size()))]; }
  std::string Bytes(const Segment& segment) { return files.Read(folder + "/" + segment.file).value(); }

  size_t SavedBytes() {
    size_t bytes = 0;
    for (const Segment& segment : saved) bytes += Bytes(segment).size();
    return bytes;
  }

  void WriteFile(const std::string& name, std::string_view bytes) {
    const auto file = files.Create(folder + "/" + name);
    file->Append(bytes);
    file->Sync();
    files.SyncFolder(folder);
  }

  Fuse fuse;
  MemoryFileSystem files{fuse};
  std::string folder = "state";
  std::string spill_folder = testing::TempDir() + "etl-spill-" + NewId();
  int64_t memory_bytes = kAmple;
  std::optional<int64_t> ttl_ms;
  int64_t now_ms = 1000;
  int64_t epoch = 1;
  std::stop_source stop;
  std::vector<Segment> saved;
  std::unique_ptr<Backend> backend;
  std::vector<std::unique_ptr<Store>> stores;
};

struct Scenario {
  int64_t memory_bytes;
  int keys;
  int steps;
  std::optional<int64_t> ttl_ms;
};

/// Does the same at random to the stores and to plain maps.
class ModelTest : public StoreTest, public testing::WithParamInterface<Scenario> {
 protected:
  static constexpr int kSorted = 3;  // The tables before it are windows of one id.

  struct Value {
    std::string bytes;
    int64_t put_ms;
  };
  using Model = std::map<int, std::map<std::string, Value>>;

  int Below(int limit) { return static_cast<int>(random() % limit); }
  std::string AnyKey() {
    return (Below(4) == 0 ? "\xFF\xFFlong prefix " : "") + std::to_string(Below(GetParam().keys));
  }
  std::string AnyValue() {
    const int size = Below(300) == 0 ? Below(5000) : Below(3) * 4;
    return std::string(size, static_cast<char>(Below(256)));
  }

  static Map& TableIn(Store& owner, int table) {
    return table == kSorted ? static_cast<Map&>(owner.Sorted(1)) : owner.Hashed(0, table - 1);
  }

  bool IsLive(const Value& value) const { return !ttl_ms || now_ms - value.put_ms < *ttl_ms; }

  Contents Expected(int table) {
    Contents contents;
    for (const auto& [key, value] : model[table]) {
      if (IsLive(value)) contents[key] = value.bytes;
    }
    return contents;
  }

  void ChangeOneKey() {
    const int table = Below(kSorted + 1);
    const std::string key = AnyKey();
    Map& map = TableIn(Owner(key), table);
    std::optional<std::string_view> found;
    if (Below(2) == 0) {
      const auto known = model[table].find(key);
      found = map.Find(key);
      ASSERT_EQ(found.has_value(), known != model[table].end() && IsLive(known->second)) << key;
      if (found) {
        ASSERT_EQ(*found, known->second.bytes);
      }
    }
    if (const int choice = Below(10); choice < 2) {
      map.Erase(KeyOf(key));
      model[table].erase(key);
    } else if (choice < 4 && found) {
      PutFound(table, choice == 2 ? key : AnyKey(), found->substr(found->size() / 2));
    } else if (choice < 9) {
      map.Put(KeyOf(key), (model[table][key] = {AnyValue(), now_ms}).bytes);
    }
  }

  void PutFound(int table, const std::string& key, std::string_view found) {
    model[table][key] = {std::string(found), now_ms};
    TableIn(Owner(key), table).Put(KeyOf(key), found);
  }

  void CheckRange() {
    const std::string prefix = AnyKey().substr(0, Below(3));
    const std::string from = Below(2) == 0 ? "" : AnyKey();
    const size_t limit = 1 + Below(20);
    Store& owner = Owner(AnyKey());
    std::vector<std::pair<std::string, std::string>> expected;
    for (auto entry = model[kSorted].lower_bound(std::max(prefix, from));
         entry != model[kSorted].end() && entry->first.starts_with(prefix) && expected.size() < limit; ++entry) {
      if (IsLive(entry->second) && &Owner(entry->first) == &owner)
        expected.emplace_back(entry->first, entry->second.bytes);
    }
    std::vector<std::pair<std::string, std::string>> met;
    owner.Sorted(1).Scan(prefix, from, [&](Key key, std::string_view value) {
      model[0][std::string(key.bytes)] = {std::string(value), now_ms};
      TableIn(owner, 0).Put(key, value);
      met.emplace_back(key.bytes, value);
      return met.size() < limit;
    });
    ASSERT_EQ(met, expected);
    if (Below(2) == 0) return;
    for (const auto& [key, value] : met) {
      owner.Sorted(1).Erase(KeyOf(key));
      model[kSorted].erase(key);
    }
  }

  /// One worker moves a window into the sorted table, and drops it.
  void CloseWindow() {
    const int table = Below(kSorted);
    Store& owner = Owner(AnyKey());
    owner.Hashed(0, table - 1).Scan([&](Key key, std::string_view value) {
      owner.Sorted(1).Put(key, value);
      model[kSorted][std::string(key.bytes)] = {std::string(value), now_ms};
    });
    owner.Drop(0, table - 1);
    EXPECT_NE(owner.FirstWindow(0, table - 1), table - 1);
    std::erase_if(model[table], [&](const auto& entry) { return &Owner(entry.first) == &owner; });
  }

  void CheckAll() {
    for (int table = 0; table <= kSorted; ++table) {
      Contents contents;
      for (const auto& each : stores) {
        if (table == kSorted) {
          each->Sorted(1).Scan("", "", [&](Key key, std::string_view value) {
            AddTo(contents, key, value);
            return true;
          });
        } else if (each->FirstWindow(0, table - 1) == table - 1) {
          each->Hashed(0, table - 1).Scan([&](Key key, std::string_view value) { AddTo(contents, key, value); });
        }
      }
      ASSERT_TRUE(contents == Expected(table)) << "table " << table << " in epoch " << epoch;
    }
  }

  void Step() {
    const int steps = GetParam().steps;
    if (Below(20) == 0) ++now_ms;
    if (Below(50) == 0) CheckRange();
    if (Below(steps / 12) == 0) CloseWindow();
    if (Below(steps / 150) == 0) {
      Checkpoint();
      checkpointed = model;
    }
    if (Below(steps / 10) == 0) {
      CheckAll();
      if (Below(2) == 0) std::ignore = store().TakeCut(epoch);  // Never decided.
      Start(1 + Below(4));
      model = checkpointed;
      CheckAll();
    }
    ChangeOneKey();
  }

  std::mt19937 random{1};
  Model model;
  Model checkpointed;
};

TEST_P(ModelTest, AgreesThroughCutsCrashesAndRescaling) {
  memory_bytes = GetParam().memory_bytes;
  ttl_ms = GetParam().ttl_ms;
  Start(2);
  bool spilled = false;
  for (int step = 0; step < GetParam().steps && !HasFailure(); ++step) {
    Step();
    spilled = spilled || store().usage().disk_bytes > 0;
  }
  CheckAll();
  EXPECT_EQ(spilled, memory_bytes != kAmple);
}

INSTANTIATE_TEST_SUITE_P(Budgets, ModelTest,
                         testing::Values(Scenario{kAmple, 20, 20'000}, Scenario{kAmple, 3000, 30'000},
                                         Scenario{kAmple, 500, 20'000, 100}, Scenario{1, 50, 10'000},
                                         Scenario{30'000, 1000, 30'000}, Scenario{15'000, 500, 20'000, 100}));

TEST_F(StoreTest, ALargeTableSurvivesSplitsSpillsAndPassesThatSpanEpochs) {
  constexpr int kKeys = 40'000;
  for (const int64_t budget : {kAmple, int64_t{2} << 20}) {
    memory_bytes = budget;
    saved.clear();
    Start();
    std::mt19937 random(1);
    Contents expected;
    for (int round = 0; round < 40; ++round) {
      for (int i = 0; i < (round == 0 ? kKeys : 1500); ++i) {
        const std::string key = std::to_string(round == 0 ? i : random() % kKeys);
        const std::string& value = expected[key] = std::string(60, 'v') + std::to_string(round);
        store().Hashed(0).Put(KeyOf(key), value);
        store().Sorted(1).Put(KeyOf(key), value);
      }
      Checkpoint();
    }
    EXPECT_GT(EpochOfFile(saved.front().file), epoch - 40);
    EXPECT_LE(store().usage().memory_bytes, budget);
    Start();
    EXPECT_LE(store().usage().memory_bytes, budget);
    EXPECT_TRUE(ContentsOf(store().Hashed(0)) == expected);
    for (const auto& [key, value] : expected) ASSERT_EQ(store().Sorted(1).Find(key), value);
    store().Drop(0, 0);
    EXPECT_THAT(ContentsOf(store().Hashed(0)), IsEmpty());
  }
}

TEST_F(StoreTest, SpillingGoesOnPastATableThatWasDroppedAndMadeAgain) {
  memory_bytes = 2 << 20;
  for (const int count : {25'000, 30'000}) {
    Start();
    Fill(store().Hashed(0), count, std::string(60, 'v'));
    store().Drop(0, 0);
    Fill(store().Hashed(0), 1, "value");
    Fill(store().Hashed(1), 40'000, std::string(60, 'v'));
    EXPECT_LE(store().usage().memory_bytes, memory_bytes) << count;
  }
}

TEST_F(StoreTest, ExpiryGoesOnPastATableThatWasDroppedAndMadeAgain) {
  ttl_ms = 100;
  for (const int count : {25'000, 30'000}) {
    saved.clear();
    Start();
    Fill(store().Hashed(0), count, std::string(60, 'v'));
    store().Drop(0, 0);
    Fill(store().Hashed(0), 1, "value");
    Fill(store().Hashed(1), 1, "value");
    now_ms += 100;
    Checkpoint();
    Checkpoint();
    EXPECT_THAT(saved, IsEmpty()) << count;
  }
}

TEST_F(StoreTest, CleaningGoesOnPastATableThatWasDroppedAndMadeAgain) {
  Start();
  Fill(store().Hashed(0), 30'000, std::string(60, 'v'));
  for (int round = 0; round < 40; ++round) {
    // The cut before this has begun a pass, and come part of the way through the table.
    if (round == 17) store().Drop(0, 0);
    Fill(store().Hashed(0), 1, std::to_string(round));
    Checkpoint();
    ASSERT_LE(saved.size(), 20) << round;
  }
}

/// An epoch of random changes, made alike to the store and to `expected`.
Cut Churn(Store& store, GroupRange groups, int64_t epoch, Contents& expected) {
  std::mt19937 random(groups.begin + epoch);
  for (int step = 0; step < 15'000; ++step) {
    const std::string key = std::to_string(random() % 12'000);
    if (GroupOf(key) < groups.begin || GroupOf(key) >= groups.end) continue;
    const auto known = expected.find(key);
    const auto value = known == expected.end() ? std::nullopt : std::optional<std::string_view>(known->second);
    EXPECT_EQ(store.Hashed(0).Find(key), value);
    EXPECT_EQ(store.Sorted(1).Find(key), value);
    store.Hashed(2).Put(KeyOf(key), "dropped");
    if (random() % 5 == 0) {
      expected.erase(key);
      store.Hashed(0).Erase(KeyOf(key));
      store.Sorted(1).Erase(KeyOf(key));
    } else {
      const std::string& fresh = expected[key] = std::string(random() % 100, 'v');
      store.Hashed(0).Put(KeyOf(key), fresh);
      store.Sorted(1).Put(KeyOf(key), fresh);
    }
  }
  store.Drop(2, 0);
  EXPECT_TRUE(ContentsOf(store.Hashed(0)) == expected);
  EXPECT_GT(store.usage().disk_bytes, 0);
  return store.TakeCut(epoch);
}

TEST_F(StoreTest, WorkersShareTheBudgetAndTheSpillOnThreadsOfTheirOwn) {
  Contents all;
  for (const int workers : {4, 3, 5}) {
    backend.reset();
    backend = MakeBackend(files, {200'000, workers, folder, spill_folder});
    std::vector<Contents> parts(workers);
    for (const auto& [key, value] : std::exchange(all, {})) parts[OwnerOf(GroupOf(key), workers)][key] = value;
    std::vector<std::future<Cut>> cuts;
    cuts.reserve(workers);
    for (int worker = 0; worker < workers; ++worker) {
      const StoreOptions options{"op", GroupsOf(worker, workers), epoch, saved};
      cuts.push_back(std::async(std::launch::async, [this, options, &own = parts[worker]] {
        return Churn(*backend->Open(options), options.groups, epoch, own);
      }));
    }
    saved.clear();
    for (int worker = 0; worker < workers; ++worker) {
      const Cut cut = cuts[worker].get();
      cut.make_durable();
      saved.insert(saved.end(), cut.segments.begin(), cut.segments.end());
      all.merge(parts[worker]);
    }
    ++epoch;
  }
  Start();
  EXPECT_TRUE(ContentsOf(store().Hashed(0)) == all);
}

/// With a real checkpoint folder, through enough epochs for a pass to end and for the files before it to be pruned.
class CrashTest : public StoreTest {
 protected:
  static constexpr int64_t kLastEpoch = 23;

  /// Each epoch adds a key, and erases the one from three epochs before it.
  static Contents ContentsAt(int64_t last) {
    Contents contents{{"lasting", "value"}};
    for (int64_t key = std::max<int64_t>(last - 2, 1); key <= last; ++key) contents[std::to_string(key)] = "value";
    return contents;
  }

  /// Says whether it came to the end.
  bool RunUntilTheFuseBlows() {
    try {
      checkpoint::Store checkpoints(files, "c");
      store().Hashed(0).Put(KeyOf("lasting"), "value");
      for (; epoch <= kLastEpoch; ++epoch) {
        store().Hashed(0).Put(KeyOf(std::to_string(epoch)), "value");
        store().Hashed(0).Erase(KeyOf(std::to_string(epoch - 3)));
        const Cut cut = store().TakeCut(epoch);
        cut.make_durable();
        checkpoints.Decide({.epoch = epoch, .operators = {{"op", {.segments = cut.segments}}}});
        checkpoints.MarkCommitted(epoch);
      }
      return true;
    } catch (const RunError& error) {
      EXPECT_THAT(error.what(), HasSubstr("the fuse has blown"));
      return false;
    }
  }

  void ExpectEveryRetainedEpochToRestore() {
    for (const auto& retained : checkpoint::Folder(files, "c").RetainedEpochs()) {
      saved = retained.manifest.value().operators.at("op").segments;
      Start(2);
      Contents contents;
      for (const auto& each : stores) contents.merge(ContentsOf(each->Hashed(0)));
      ASSERT_EQ(contents, ContentsAt(retained.epoch));
    }
  }
};

TEST_F(CrashTest, EveryRetainedEpochRestoresAfterACrashAtAnyStep) {
  folder = "c/state";
  bool ended = false;
  for (int64_t steps = 0; !ended && !HasFailure(); ++steps) {
    SCOPED_TRACE(steps);
    for (const char* subfolder : {"c/offsets", "c/commits", "c/state"}) {
      for (const std::string& name : files.List(subfolder)) files.Remove(subfolder + ("/" + name));
      files.SyncFolder(subfolder);
    }
    epoch = 1;
    saved.clear();
    Start();
    fuse.BlowAfter(steps);
    ended = RunUntilTheFuseBlows();
    fuse.Mend();
    // The worst loss of power: the removals of state have reached the disk, and nothing else that was not synced.
    files.SyncFolder(folder);
    files.DropUnsynced();
    ExpectEveryRetainedEpochToRestore();
  }
  EXPECT_FALSE(files.Exists(folder + "/op-1-0.state"));
}

TEST_F(StoreTest, AKeyThatChangesOftenIsWrittenOnce) {
  Start();
  const std::string key = "key";
  for (int i = 0; i < 100'000; ++i) {
    if (i % 3 == 0) store().Hashed(0).Erase(KeyOf(key));
    store().Hashed(0).Put(KeyOf(key), std::to_string(i % 20));
  }
  Checkpoint();
  EXPECT_LT(SavedBytes(), 100);
  EXPECT_LT(store().usage().memory_bytes, 2000);
}

TEST_F(StoreTest, AnUnchangedStateWritesNoFile) {
  Start();
  Fill(store().Hashed(0), 10, "value");
  Checkpoint();
  const std::vector<Segment> before = saved;
  store().Hashed(0).Find("key1");
  store().Hashed(0).Erase(KeyOf("absent"));
  Fill(store().Hashed(1), 10, "gone within the epoch");
  store().Drop(1, 0);
  fuse.BlowAfter(0);
  const Cut cut = store().TakeCut(epoch);
  cut.make_durable();
  EXPECT_EQ(cut.segments, before);
}

TEST_F(StoreTest, ADropIsOneRecordAndAnEmptyStateHasNoFiles) {
  Start();
  Fill(store().Hashed(0, 1), 5000, "value");
  Fill(store().Hashed(0, 2), 1, "value");
  Checkpoint();
  store().Drop(0, 1);
  Checkpoint();
  EXPECT_LT(Bytes(saved.back()).size(), 100);
  Start();
  EXPECT_EQ(store().FirstWindow(0), 2);
  store().Drop(0, 2);
  Checkpoint();
  EXPECT_THAT(saved, IsEmpty());
}

TEST_F(StoreTest, OnlyWindowsThatWereGivenAnEntryAreListed) {
  Start();
  store().Hashed(1, -9).Find("key");
  Fill(store().Hashed(1, -5), 1, "");
  Fill(store().Hashed(1, 7), 1, "");
  Fill(store().Hashed(2, 8), 1, "");
  store().Hashed(1, -5).Erase(KeyOf("key0"));
  EXPECT_EQ(store().FirstWindow(0), std::nullopt);
  EXPECT_EQ(store().FirstWindow(1), -5);
  EXPECT_EQ(store().FirstWindow(1, -4), 7);
  EXPECT_EQ(store().FirstWindow(1, 8), std::nullopt);
}

TEST_F(StoreTest, TheLogStaysInProportionToTheState) {
  Start();
  for (int round = 0; round < 100; ++round) {
    Fill(store().Hashed(0), 1, std::to_string(round));
    Checkpoint();
    ASSERT_LE(saved.size(), 17);
  }
  for (int round = 0; round < 20; ++round) {
    Fill(store().Hashed(0), 1000, std::string(1000, static_cast<char>(round)));
    Checkpoint();
    ASSERT_LT(SavedBytes(), 6'000'000);
  }
}

TEST_F(StoreTest, ManyChangesAreWrittenBeforeTheCut) {
  Start();
  Fill(store().Hashed(0), 4000, std::string(10'000, 'v'));
  ASSERT_EQ(files.List(folder), std::vector<std::string>{"op-1-0.state"});
  EXPECT_GT(Bytes({"op-1-0.state"}).size(), 30'000'000);
}

TEST_F(StoreTest, EntriesExpireByTheirLastPutAcrossRestores) {
  ttl_ms = 100;
  Start();
  Fill(store().Hashed(0), 5000, "old");
  now_ms += 60;
  Fill(store().Hashed(0), 1, "new");
  Checkpoint();
  now_ms += 39;
  Start();
  EXPECT_EQ(store().Hashed(0).Find("key1"), "old");
  ++now_ms;
  EXPECT_EQ(store().Hashed(0).Find("key1"), std::nullopt);
  EXPECT_GT(store().usage().memory_bytes, 100'000);
  Checkpoint();
  EXPECT_LT(store().usage().memory_bytes, 2000);

  ttl_ms.reset();
  now_ms += 1000;
  Start();
  EXPECT_EQ(ContentsOf(store().Hashed(0)), (Contents{{"key0", "new"}}));
}

TEST_F(StoreTest, ANewTimeToLiveCountsFromTheRestore) {
  Start();
  Fill(store().Hashed(0), 1, "value");
  Checkpoint();
  now_ms += 1000;
  ttl_ms = 10;
  Start();
  EXPECT_EQ(store().Hashed(0).Find("key0"), "value");
  now_ms += 10;
  EXPECT_EQ(store().Hashed(0).Find("key0"), std::nullopt);
}

TEST_F(StoreTest, TheSpillFolderExistsOnlyWhileItIsNeeded) {
  std::filesystem::create_directories(spill_folder + "/left over");
  memory_bytes = 100'000;
  Start();
  Fill(store().Hashed(0), 100, "value");
  EXPECT_FALSE(std::filesystem::exists(spill_folder));
  Fill(store().Hashed(0), 10'000, "value");
  EXPECT_TRUE(std::filesystem::exists(spill_folder));
  stores.clear();
  backend.reset();
  EXPECT_FALSE(std::filesystem::exists(spill_folder));
}

TEST_F(StoreTest, AJobWithoutCheckpointsWritesNoLog) {
  folder.clear();
  memory_bytes = 100'000;
  Start();
  fuse.BlowAfter(0);
  Fill(store().Hashed(0), 20'000, "value");
  EXPECT_EQ(ContentsOf(store().Hashed(0)).size(), 20'000);
}

TEST_F(StoreTest, AnyDamageIsRefusedWithTheNameOfTheFile) {
  Start();
  Fill(store().Hashed(0), 3, "value");
  Checkpoint();
  const std::string name = saved.front().file;
  const std::string good = Bytes(saved.front());
  const auto expect_refusal = [&](const std::string& bytes) {
    WriteFile(name, bytes);
    EXPECT_THAT([&] { Start(); }, ThrowsMessage<RunError>(HasSubstr("state/" + name))) << absl::BytesToHexString(bytes);
  };
  for (size_t i = 0; i < good.size(); ++i) {
    expect_refusal(good.substr(0, i));
    expect_refusal(good.substr(0, i) + static_cast<char>(good[i] ^ 1) + good.substr(i + 1));
  }
  expect_refusal(good + "x");

  WriteFile(name, good.substr(0, 8) + '\2' + good.substr(9));
  EXPECT_THAT([&] { Start(); }, ThrowsMessage<RunError>(HasSubstr("has format 2")));
  saved.front().file = "op-7-0.state";
  EXPECT_THAT([&] { Start(); }, ThrowsMessage<RunError>(HasSubstr("state/op-7-0.state is missing")));
  WriteFile("op-7-0.state", good);
  EXPECT_THAT([&] { Start(); }, ThrowsMessage<RunError>(AllOf(HasSubstr("op-7-0.state"), HasSubstr("checksum"))));
}

TEST_F(StoreTest, AFailedJobEndsTheRestore) {
  Start();
  Fill(store().Hashed(0), 1, "value");
  Checkpoint();
  stop.request_stop();
  EXPECT_THROW(Start(), RunError);
}

TEST_F(StoreTest, ReadsFormat1) {
  // Window 5 of table 1 gets a, and is dropped. Window 6 gets a, b and, at 1000 ms, c; b is erased. Sorted table 2 gets
  // d.
  WriteFile("op-1-0.state",
            absl::HexStringToBytes(
                "45544c5354415445010000002800000057312d946eca7cd90004000105000000000000001f0a01610178001400"
                "04000106000000000000001f0a0161036f6e652f000000f90b7eae31e698123f0801620374776f1b0c01630d74"
                "68726565e8030000000000003f100162000401020000000000000000ca0b0164000000000089537253a2b7c518"));
  saved = {{"op-1-0.state"}};
  ttl_ms = 100;
  now_ms = 1050;
  Start();
  EXPECT_EQ(store().FirstWindow(1), 6);
  EXPECT_EQ(ContentsOf(store().Hashed(1, 6)), (Contents{{"a", "one"}, {"c", "three"}}));
  EXPECT_EQ(store().Sorted(2).Find("d"), "");
  now_ms = 1100;
  EXPECT_EQ(ContentsOf(store().Hashed(1, 6)), (Contents{{"a", "one"}}));
}

TEST(StateFile, ItsNameGivesItsEpoch) {
  EXPECT_EQ(EpochOfFile("a-1-12-512.state"), 12);
  for (const char* name : {"", ".state", "a-12.state", "a-x-0.state", "a-1-0", "a--.state", "a-1-0.state.draft"}) {
    EXPECT_EQ(EpochOfFile(name), std::nullopt) << name;
  }
}

}  // namespace
}  // namespace etl::state

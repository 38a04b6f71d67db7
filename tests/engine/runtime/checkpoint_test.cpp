#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <functional>
#include <string>

#include "engine/checkpoint/store.h"
#include "memory_file_system.h"

namespace etl::checkpoint {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

Positions At(int64_t offset) { return {{"t-0", {{"offset", offset}}}}; }

// Files as format 1 has them. Every later release must still read these bytes.
constexpr std::string_view kMetadataV1 = R"({
  "format": 1,
  "job_id": "00ff",
  "streaming": true,
  "finished": false,
  "sources": [
    "Kafka:in"
  ],
  "sinks": [
    "Jdbc<in"
  ],
  "crc32": "92bc8810"
}
)";
constexpr std::string_view kStartV1 = R"({
  "format": 1,
  "start": {
    "t-0": {
      "offset": 3
    }
  },
  "crc32": "a377d990"
}
)";
constexpr std::string_view kManifestV1 = R"({
  "format": 1,
  "epoch": 7,
  "positions": {
    "Kafka:in": {
      "t-0": {
        "cluster": "abc",
        "offset": 9007199254740993
      }
    }
  },
  "staged": {
    "LocalFile<in": [
      "a.json"
    ]
  },
  "crc32": "40163b3c"
}
)";
constexpr std::string_view kCommitV1 = R"({
  "format": 1,
  "committed": 7,
  "crc32": "ad20ec9e"
}
)";

// Files as format 2 has them.
constexpr std::string_view kMetadataV2 = R"({
  "format": 2,
  "job_id": "00ff",
  "streaming": true,
  "finished": false,
  "sources": [
    "Kafka:in"
  ],
  "sinks": [
    "Jdbc<in"
  ],
  "writers": {
    "Jdbc<in": 2
  },
  "crc32": "46c46908"
}
)";
constexpr std::string_view kStartV2 = R"({
  "format": 2,
  "start": {
    "t-0": {
      "offset": 3
    }
  },
  "crc32": "85c8ede9"
}
)";
constexpr std::string_view kManifestV2 = R"({
  "format": 2,
  "epoch": 7,
  "time_ms": 1700000000000,
  "rewound": false,
  "positions": {
    "Kafka:in": {
      "t-0": {
        "offset": 13
      }
    }
  },
  "staged": {
    "Jdbc<in": [
      "0:5"
    ]
  },
  "sinks": {
    "Jdbc<in": {
      "target": "shop.orders",
      "columns": "id bigint",
      "markers": {
        "0": 7,
        "1": 5
      }
    }
  },
  "ledger": {
    "Kafka:in": {
      "in": 10,
      "out": 6,
      "filtered": 3,
      "rejected": 1
    }
  },
  "crc32": "a2b35718"
}
)";
constexpr std::string_view kCommitV2 = R"({
  "format": 2,
  "committed": 7,
  "crc32": "0e766a37"
}
)";

// Files as format 3 has them.
constexpr std::string_view kManifestV3 = R"({
  "format": 3,
  "epoch": 7,
  "time_ms": 1700000000000,
  "rewound": false,
  "positions": {
    "Kafka:in": {
      "t-0": {
        "offset": 13
      }
    }
  },
  "staged": {
    "Jdbc<in": [
      "0:5"
    ]
  },
  "sinks": {
    "Jdbc<in": {
      "target": "shop.orders",
      "columns": "id bigint",
      "markers": {
        "0": 7,
        "1": 5
      }
    }
  },
  "ledger": {
    "Kafka:in": {
      "in": 10,
      "out": 6,
      "filtered": 3,
      "rejected": 1
    }
  },
  "operators": {
    "Sql/aggregate": {
      "signature": "count by id",
      "watermark": -9223372036854775808,
      "segments": [
        {
          "file": "a-7-0.log",
          "first_group": 0,
          "end_group": 512
        }
      ]
    }
  },
  "event_times": {
    "Kafka:in": {
      "t-0": 1500
    }
  },
  "crc32": "3d0f1eac"
}
)";
constexpr std::string_view kCommitV3 = R"({
  "format": 3,
  "committed": 7,
  "crc32": "d994ea6f"
}
)";

// Files as format 4 has them, which is also what this release must write.
constexpr std::string_view kManifestV4 = R"({
  "format": 4,
  "epoch": 7,
  "time_ms": 0,
  "rewound": false,
  "positions": {},
  "staged": {},
  "sinks": {},
  "ledger": {},
  "operators": {},
  "event_times": {},
  "learning": {
    "Json:events": {
      "lesson": "{}",
      "next_lesson": "{\"a\":0}",
      "input": "{content = string}",
      "waiting": [
        {
          "head": "Kafka:in",
          "thread": 1,
          "rows": "AQI="
        }
      ]
    }
  },
  "crc32": "cd421736"
}
)";
constexpr std::string_view kCommitV4 = R"({
  "format": 4,
  "committed": 7,
  "crc32": "93aa6124"
}
)";

constexpr std::string_view kLaterFormat = R"({
  "format": 1000,
  "committed": 7,
  "crc32": "abb1f7b4"
}
)";

TEST(CheckpointFormat, ReadsVersion1) {
  EXPECT_EQ(DecodeMetadata(kMetadataV1, "f"), (Metadata{"00ff", true, false, {"Kafka:in"}, {"Jdbc<in"}}));
  EXPECT_EQ(DecodeStart(kStartV1, "f"), At(3));
  const Positions positions = {{"t-0", {{"cluster", "abc"}, {"offset", 9007199254740993}}}};
  EXPECT_EQ(DecodeManifest(kManifestV1, "f"), (Manifest{7, {{"Kafka:in", positions}}, {{"LocalFile<in", {"a.json"}}}}));
  EXPECT_EQ(DecodeCommit(kCommitV1, "f"), 7);
}

TEST(CheckpointFormat, ReadsVersions2And3) {
  const Metadata metadata{"00ff", true, false, {"Kafka:in"}, {"Jdbc<in"}, {{"Jdbc<in", 2}}};
  Manifest manifest{.epoch = 7,
                    .positions = {{"Kafka:in", At(13)}},
                    .staged = {{"Jdbc<in", {"0:5"}}},
                    .sinks = {{"Jdbc<in", {"shop.orders", "id bigint", {{"0", 7}, {"1", 5}}}}},
                    .ledger = {{"Kafka:in", {.in = 10, .out = 6, .filtered = 3, .rejected = 1}}},
                    .time_ms = 1700000000000};
  EXPECT_EQ(DecodeMetadata(kMetadataV2, "f"), metadata);
  EXPECT_EQ(DecodeStart(kStartV2, "f"), At(3));
  EXPECT_EQ(DecodeManifest(kManifestV2, "f"), manifest);
  EXPECT_EQ(DecodeCommit(kCommitV2, "f"), 7);

  manifest.operators["Sql/aggregate"] = {"count by id", {{"a-7-0.log", {0, 512}}}};
  manifest.event_times["Kafka:in"]["t-0"] = 1500;
  EXPECT_EQ(DecodeManifest(kManifestV3, "f"), manifest);
  EXPECT_EQ(DecodeCommit(kCommitV3, "f"), 7);
  EXPECT_EQ(DecodeManifest(EncodeManifest(manifest), "f"), manifest);
  EXPECT_EQ(DecodeMetadata(EncodeMetadata(metadata), "f"), metadata);
  EXPECT_EQ(DecodeStart(EncodeStart(At(3)), "f"), At(3));
}

TEST(CheckpointFormat, ReadsAndWritesVersion4) {
  const Manifest manifest{
      .epoch = 7, .learning = {{"Json:events", {"{}", R"({"a":0})", "{content = string}", {{"Kafka:in", 1, "AQI="}}}}}};
  EXPECT_EQ(DecodeManifest(kManifestV4, "f"), manifest);
  EXPECT_EQ(EncodeManifest(manifest), kManifestV4);
  EXPECT_EQ(EncodeCommit(7), kCommitV4);
}

TEST(CheckpointFormat, RefusesALaterVersionAndAFileOfAnotherKind) {
  EXPECT_THAT([] { DecodeCommit(kLaterFormat, "f"); }, ThrowsMessage<RunError>(HasSubstr("later release")));
  EXPECT_THAT([] { DecodeManifest(kCommitV1, "f"); }, ThrowsMessage<RunError>(HasSubstr("corrupt")));
}

TEST(CheckpointFormat, NoticesEveryCutAndEveryFlippedBit) {
  for (size_t at = 0; at < kManifestV1.size(); ++at) {
    EXPECT_THROW(DecodeManifest(kManifestV1.substr(0, at), "f"), RunError) << at;
    for (int bit = 0; bit < 8; ++bit) {
      std::string bytes(kManifestV1);
      bytes[at] = static_cast<char>(bytes[at] ^ (1 << bit));
      EXPECT_THROW(DecodeManifest(bytes, "f"), RunError) << at;
    }
  }
}

RC_GTEST_PROP(CheckpointFormat, AnyManifestComesBackEqual, (int64_t number)) {
  const auto any_text = rc::gen::map(rc::gen::container<std::string>(rc::gen::inRange<char>(0, 127)),
                                     [](const std::string& ascii) { return ascii + "é😀"; });
  const std::string name = *any_text;
  const std::string text = *any_text;
  const Staged staged = *rc::gen::container<Staged>(any_text);
  const Manifest manifest{number, {{name, {{text, {{"n", number}, {"t", text}}}}}}, {{name, staged}}};
  RC_ASSERT(DecodeManifest(EncodeManifest(manifest), "f") == manifest);
}

TEST(CheckpointFormat, WritesNothingThatItCouldNotRead) {
  EXPECT_THAT([] { EncodeStart({{"caf\xE9", {}}}); }, ThrowsMessage<RunError>(HasSubstr("not UTF-8")));
}

class StoreTest : public testing::Test {
 protected:
  void RunToEpoch(Epoch last) {
    Store store(files, "c");
    store.RecordStart("in", At(0));
    store.WriteMetadata(metadata);
    for (Epoch epoch = 1; epoch <= last; ++epoch) {
      store.Decide({epoch, {{"in", At(epoch * 10)}}, {{"out", {"staged"}}}});
      store.MarkCommitted(epoch);
    }
  }
  std::optional<Saved> Load() { return Store(files, "c").Load(); }

  Fuse fuse;
  MemoryFileSystem files{fuse};
  Metadata metadata{"id", true, false, {"in"}, {"out"}};
};

TEST_F(StoreTest, GivesTheNewestEpochByNumberAndPrunesOldOnes) {
  EXPECT_FALSE(Load());
  RunToEpoch(12);
  EXPECT_EQ(Load()->manifest, (Manifest{12, {{"in", At(120)}}, {}}));
  EXPECT_THAT(files.List("c/offsets"), ElementsAre("10", "11", "12", "8", "9"));
}

TEST_F(StoreTest, GivesWhatADecidedEpochStagedUntilItIsCommitted) {
  RunToEpoch(2);
  files.Remove("c/commits/2");
  EXPECT_THAT(Load()->manifest.staged["out"], ElementsAre("staged"));
}

TEST_F(StoreTest, ASplitKeepsItsFirstStartUntilAnEpochNamesIt) {
  RunToEpoch(1);
  Store(files, "c").RecordStart("in", {{"t-0", {{"offset", 99}}}, {"t-1", {{"offset", 5}}}});
  Store(files, "c").RecordStart("in", {{"t-1", {{"offset", 6}}}});
  EXPECT_EQ(Load()->manifest.positions["in"], (Positions{{"t-0", {{"offset", 10}}}, {"t-1", {{"offset", 5}}}}));
}

TEST_F(StoreTest, AFinishedJobLeavesNothingToResume) {
  metadata.finished = true;
  RunToEpoch(2);
  EXPECT_FALSE(Load());
  EXPECT_TRUE(files.List("c/offsets").empty());
}

TEST_F(StoreTest, NeverStartsAfreshFromADamagedFolder) {
  const std::function<void(const std::string&)> damages[] = {
      [&](const std::string& path) { files.Remove(path); },
      [&](const std::string& path) { files.Create(path); },
      [&](const std::string& path) { files.Rename("c/offsets/1", path); },
  };
  for (const std::string path : {"c/metadata", "c/sources/in", "c/offsets/3"}) {
    for (const auto& damage : damages) {
      files.Remove(path);
      RunToEpoch(3);
      damage(path);
      EXPECT_THAT([&] { Load(); }, ThrowsMessage<RunError>(AllOf(HasSubstr("corrupt"), HasSubstr(path))));
      files.Remove(path);
    }
  }
}

TEST(AsFileName, KeepsANameInsideItsFolder) {
  EXPECT_EQ(AsFileName("orders 订单.v2"), "orders 订单.v2");
  EXPECT_EQ(AsFileName("../a%b"), "%2E.%2Fa%25b");
}

}  // namespace
}  // namespace etl::checkpoint

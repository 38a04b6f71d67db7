// The Kafka source on librdkafka's mock cluster, for the faults that a real broker cannot be made to show.

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <chrono>
#include <exception>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "connectors/kafka/lane_reader.h"
#include "connectors/kafka/mock_cluster.h"
#include "engine/run_error.h"

namespace etl::kafka {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;
using testing::UnorderedElementsAre;

enum ApiKey : int16_t { kFetch = 1, kListOffsets = 2, kOffsetCommit = 8, kOffsetFetch = 9, kJoinGroup = 11 };

/// A source of one lane on the topic "t", whose partitions 0 and 1 hold two records each and have their own brokers.
class KafkaSourceTest : public testing::Test, public RowContext {
 protected:
  KafkaSourceTest() {
    rd_kafka_mock_topic_create(mock_.get(), "t", 2, 2);
    for (int partition = 0; partition < 2; ++partition) {
      rd_kafka_mock_partition_set_leader(mock_.get(), "t", partition, partition + 1);
      mock_.Append({"t", partition}, std::vector<std::string>{"a", "b"});
    }
  }
  ~KafkaSourceTest() override { Stop(); }

  Positions Start(bool bounded, const std::optional<Positions>& saved = std::nullopt) {
    Stop();
    Warnings warnings;
    settings_ = ResolveSourceSettings(options_, bounded, warnings);
    tracker_.emplace(*settings_, 1, *this);
    Positions positions = tracker_->Start(saved);
    reader_.emplace(*settings_, *tracker_, 0, FetchSize(kPrefetchBytes, settings_->max_fetch_bytes),
                    std::span(&table_, 1), false, /*records_per_epoch=*/SIZE_MAX, *this);
    return positions;
  }

  void Stop() {
    reader_.reset();
    tracker_.reset();
  }

  /// "PARTITION@OFFSET" of the rows up to the end or the count. Throws what fails the job, on any thread.
  std::vector<std::string> Read(size_t count = SIZE_MAX) {
    std::vector<std::string> rows;
    const Deadline deadline = Clock::now() + std::chrono::seconds(60);
    while (rows.size() < count) {
      if (Clock::now() > deadline) throw std::logic_error("the source neither ends nor fails");
      if (const std::scoped_lock lock(mutex_); failure_) std::rethrow_exception(failure_);
      const auto batch = reader_->Read(Clock::now() + std::chrono::milliseconds(50));
      if (!batch) break;
      for (size_t row = 0; row < batch->size(); ++row) {
        const Origin origin = batch->origin(row);
        rows.push_back(fmt::format("{}@{}", static_cast<const Partition*>(origin.split)->id.index, origin.position));
      }
    }
    return rows;
  }

  void FailNext(ApiKey request, rd_kafka_resp_err_t error) {
    rd_kafka_mock_push_request_errors_array(mock_.get(), request, 1, &error);
  }

  void Reject(const Origin& /*origin*/, std::string_view cause) override { ADD_FAILURE() << cause; }
  void CountRead(int64_t /*records*/) override {}
  void CountFiltered(int64_t /*records*/) override { ADD_FAILURE() << "no record is empty"; }
  bool Pause(Clock::duration /*duration*/) override { return true; }
  void Fail(std::exception_ptr failure) override {
    const std::scoped_lock lock(mutex_);
    failure_ = std::move(failure);
  }

  MockCluster mock_{2};
  SourceOptions options_ = [&] {
    SourceOptions options;
    options.servers = {mock_.servers()};
    options.topic = {"t"};
    options.start_mode = StartMode::kEarliest;
    options.config = {{"allow.auto.create.topics", "true"}};
    return options;
  }();
  Warnings warnings_;
  const SourceTable table_ = MakeSourceTable(options_, warnings_);
  std::optional<SourceSettings> settings_;
  std::optional<PartitionTracker> tracker_;
  std::optional<LaneReader> reader_;
  std::mutex mutex_;
  std::exception_ptr failure_;
};

TEST_F(KafkaSourceTest, WorksWithTheLowestApiVersionsOfKafka4) {
  for (const auto& [request, version] : std::initializer_list<std::pair<ApiKey, int16_t>>{
           {kFetch, 4}, {kListOffsets, 1}, {kOffsetCommit, 2}, {kOffsetFetch, 1}, {kJoinGroup, 2}}) {
    const int16_t highest = request == kFetch ? 11 : 5;
    ASSERT_FALSE(rd_kafka_mock_set_apiversion(mock_.get(), request, version, highest));
  }
  Start(/*bounded=*/true);
  EXPECT_THAT(Read(), UnorderedElementsAre("0@0", "0@1", "1@0", "1@1"));
  tracker_->CommitToGroup(reader_->Snapshot(), /*last=*/true);

  mock_.Append({"t", 1}, std::vector<std::string>{"c"});
  options_.start_mode = StartMode::kGroupOffsets;
  Start(/*bounded=*/true);
  EXPECT_THAT(Read(), ElementsAre("1@2"));
}

TEST_F(KafkaSourceTest, ABatchReadsTheOtherPartitionsAndWaitsForALeader) {
  rd_kafka_mock_partition_set_leader(mock_.get(), "t", 1, -1);
  const Positions positions = Start(/*bounded=*/true);
  EXPECT_FALSE(positions.at("t-1").contains("offset"));
  EXPECT_THAT(Read(2), ElementsAre("0@0", "0@1"));
  EXPECT_TRUE(reader_->Read(Clock::now()).has_value());
  rd_kafka_mock_partition_set_leader(mock_.get(), "t", 1, 2);
  EXPECT_THAT(Read(), ElementsAre("1@0", "1@1"));
}

TEST_F(KafkaSourceTest, ABatchFailsIfNoLeaderComes) {
  rd_kafka_mock_partition_set_leader(mock_.get(), "t", 1, -1);
  options_.unavailable_millis = 1;
  Start(/*bounded=*/true);
  EXPECT_THAT([&] { Read(); }, ThrowsMessage<RunError>(HasSubstr("topic t, partition 1 has no leader")));
}

TEST_F(KafkaSourceTest, LatestIsPinnedToTheTimeOfTheStartWhileThereIsNoLeader) {
  rd_kafka_mock_partition_set_leader(mock_.get(), "t", 1, -1);
  options_.start_mode = StartMode::kLatest;
  const Positions positions = Start(/*bounded=*/false);
  EXPECT_EQ(FromPosition(positions.at("t-0"))->cursor, (Cursor{Cursor::From::kOffset, 2}));
  EXPECT_EQ(FromPosition(positions.at("t-1"))->cursor.from, Cursor::From::kTime);
}

TEST_F(KafkaSourceTest, RidesOutABrokersAbsenceAndAChangeOfLeader) {
  Start(/*bounded=*/false);
  Read(4);
  rd_kafka_mock_broker_set_down(mock_.get(), 2);
  rd_kafka_mock_broker_set_up(mock_.get(), 2);
  mock_.Append({"t", 1}, std::vector<std::string>{"c"});
  EXPECT_THAT(Read(1), ElementsAre("1@2"));
  rd_kafka_mock_partition_set_leader(mock_.get(), "t", 1, 1);
  mock_.Append({"t", 1}, std::vector<std::string>{"d"});
  EXPECT_THAT(Read(1), ElementsAre("1@3"));
}

TEST_F(KafkaSourceTest, NamesABrokerThatStaysAway) {
  options_.unavailable_millis = 1;
  Start(/*bounded=*/false);
  Read(4);
  rd_kafka_mock_broker_set_down(mock_.get(), 2);
  const std::string address = mock_.servers().substr(mock_.servers().find(',') + 1);
  EXPECT_THAT([&] { Read(); }, ThrowsMessage<RunError>(AllOf(HasSubstr(address), HasSubstr("gave up"))));
}

TEST_F(KafkaSourceTest, NamesABrokerThatHangs) {
  options_.unavailable_millis = 1;
  Start(/*bounded=*/false);
  rd_kafka_mock_broker_set_rtt(mock_.get(), 1, 600'000);
  const std::string address = mock_.servers().substr(0, mock_.servers().find(','));
  EXPECT_THAT([&] { Read(); }, ThrowsMessage<RunError>(AllOf(HasSubstr(address), HasSubstr("does not answer"))));
}

TEST_F(KafkaSourceTest, NamesWhatIsNotAuthorized) {
  Start(/*bounded=*/false);
  FailNext(kFetch, RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED);
  EXPECT_THAT([&] { Read(); }, ThrowsMessage<RunError>(HasSubstr("grant this user Read")));

  options_.start_mode = StartMode::kGroupOffsets;
  FailNext(kOffsetFetch, RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED);
  EXPECT_THAT([&] { Start(/*bounded=*/false); }, ThrowsMessage<RunError>(HasSubstr("Group authorization failed")));

  rd_kafka_mock_topic_set_error(mock_.get(), "t", RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED);
  EXPECT_THAT([&] { Start(/*bounded=*/false); }, ThrowsMessage<RunError>(HasSubstr("for the topic t")));
}

TEST_F(KafkaSourceTest, StopsAtCorruptRecords) {
  Start(/*bounded=*/false);
  FailNext(kFetch, RD_KAFKA_RESP_ERR_INVALID_MSG);
  EXPECT_THAT([&] { Read(); }, ThrowsMessage<RunError>(HasSubstr("cannot read topic t, partition")));
}

TEST_F(KafkaSourceTest, RefusesTheCheckpointOfAnotherCluster) {
  const Positions saved = {{"t-0", ToPosition({{Cursor::From::kOffset, 1}, "other"})}};
  EXPECT_THAT([&] { Start(/*bounded=*/false, saved); }, ThrowsMessage<RunError>(HasSubstr("cluster \"other\"")));
}

TEST_F(KafkaSourceTest, WakeEndsTheCurrentOrTheNextRead) {
  Start(/*bounded=*/false);
  Read(4);
  const Deadline deadline = Clock::now() + std::chrono::seconds(60);
  for (int i = 0; i < 1000 && Clock::now() < deadline; ++i) {  // Unwoken, each would take a second.
    std::jthread waker([&] { reader_->Wake(); });
    if (i % 2 == 0) waker.join();
    EXPECT_TRUE(reader_->Read(kNever)->empty());
  }
  EXPECT_LT(Clock::now(), deadline);
}

TEST_F(KafkaSourceTest, ASnapshotHoldsJustWhatWasReturned) {
  options_.config.push_back({"max.poll.records", "1"});
  Start(/*bounded=*/true);
  std::vector<std::string> rows = Read(1);
  ASSERT_EQ(rows.size(), 1);
  Start(/*bounded=*/true, reader_->Snapshot());
  for (const std::string& row : Read()) rows.push_back(row);
  EXPECT_THAT(rows, UnorderedElementsAre("0@0", "0@1", "1@0", "1@1"));
}

}  // namespace
}  // namespace etl::kafka

#include "connectors/kafka/mock_cluster.h"

#include <fmt/core.h>

#include "engine/run_error.h"

namespace etl::kafka {
namespace {

constexpr int kMockTimeoutMillis = 30'000;

ClientSettings LoaderSettings() {
  return {.properties = {{"max.in.flight", "1"},
                         {"message.max.bytes", std::to_string(2 * MockCluster::kSafePartitionBytes)},
                         {"queue.buffering.max.messages", "10000000"},
                         {"socket.nagle.disable", "true"}}};
}

}  // namespace

MockCluster::MockCluster(int brokers)
    : producer_(RD_KAFKA_PRODUCER, LoaderSettings()),
      cluster_(rd_kafka_mock_cluster_new(producer_.get(), brokers), rd_kafka_mock_cluster_destroy) {
  if (!cluster_) throw RunError("cannot start the embedded Kafka cluster on the loopback interface");
  rd_kafka_brokers_add(producer_.get(), servers().c_str());
}

void MockCluster::Append(const PartitionId& partition, std::span<const std::string> values) {
  const auto check = [&](rd_kafka_resp_err_t error) {
    if (!error) return;
    throw RunError(
        fmt::format("cannot load {} of the embedded Kafka cluster: {}", partition.Describe(), rd_kafka_err2str(error)));
  };
  const Handle<rd_kafka_topic_t> topic = producer_.Topic(partition.topic);
  const rd_kafka_metadata_t* leaders = nullptr;  // Asking refreshes those that the producer knows.
  check(rd_kafka_metadata(producer_.get(), 0, topic.get(), &leaders, kMockTimeoutMillis));
  rd_kafka_metadata_destroy(leaders);

  int64_t first = 0;
  int64_t end = 0;
  const auto ask_bounds = [&] {
    check(rd_kafka_query_watermark_offsets(producer_.get(), partition.topic.c_str(), partition.index, &first, &end,
                                           kMockTimeoutMillis));
  };
  ask_bounds();
  const int64_t expected_end = end + std::ssize(values);

  for (const std::string& value : values) {
    if (rd_kafka_produce(topic.get(), partition.index, RD_KAFKA_MSG_F_COPY, const_cast<char*>(value.data()),
                         value.size(), nullptr, 0, nullptr)) {
      check(rd_kafka_last_error());
    }
  }
  check(rd_kafka_flush(producer_.get(), kMockTimeoutMillis));
  ask_bounds();
  if (first != 0 || end != expected_end) {
    throw RunError(fmt::format("{} of the embedded Kafka cluster holds the offsets {} to {}, not 0 to {}",
                               partition.Describe(), first, end, expected_end));
  }
}

}  // namespace etl::kafka

#pragma once

#include <memory>
#include <span>
#include <string>

#include "connectors/kafka/client.h"
#include "connectors/kafka/cursor.h"

// Only after rdkafka.h.
#include <librdkafka/rdkafka_mock.h>

namespace etl::kafka {

/// librdkafka's in-process cluster, listening on loopback. Failures throw RunError.
class MockCluster {
 public:
  /// A partition keeps 5 MiB, and silently drops its oldest records beyond that.
  static constexpr size_t kSafePartitionBytes = size_t{4} << 20;

  explicit MockCluster(int brokers);

  rd_kafka_mock_cluster_t* get() const { return cluster_.get(); }
  std::string servers() const { return rd_kafka_mock_cluster_bootstraps(get()); }

  /// Returns once the partition, which must exist, holds these values and still all earlier ones.
  void Append(const PartitionId& partition, std::span<const std::string> values);

 private:
  Client producer_;
  std::unique_ptr<rd_kafka_mock_cluster_t, void (*)(rd_kafka_mock_cluster_t*)> cluster_;
};

}  // namespace etl::kafka

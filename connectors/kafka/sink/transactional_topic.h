#pragma once

#include <chrono>
#include <cstddef>
#include <memory>
#include <mutex>
#include <string>

#include "connectors/kafka/sink/producer.h"
#include "connectors/kafka/sink/settings.h"
#include "engine/exactly_once/target.h"
#include "engine/plugin/sink.h"

namespace etl::kafka {

/// The topics of an exactly-once sink. Each writer has one transactional id, the same in every run.
class TransactionalTopic final : public TransactionalTarget {
 public:
  /// Opens the marker topic through `client`, and fences the writers of earlier runs. `settings` must outlive it.
  TransactionalTopic(const SinkSettings& settings, const Client& client, const SinkRun& run, int writers);

  std::unique_ptr<Session> Connect(const MarkerKey& marker) const override;
  std::unique_ptr<BatchEncoder> CreateEncoder() const override;

 private:
  class TopicSession;

  std::string TransactionalId(const MarkerKey& marker) const;
  /// A producer that has taken over the id, and the timeout of its transactions.
  std::pair<std::unique_ptr<Producer>, std::chrono::milliseconds> TakeOver(const std::string& id) const;
  /// Gives later producers more time than that, if the brokers may allow it.
  void ExtendTimeout(std::chrono::milliseconds too_short) const;

  const SinkSettings& settings_;
  StepContext& context_;
  const size_t buffer_bytes_;  // Of each producer.
  const std::string run_token_;
  const PartitionId markers_;

  mutable std::mutex mutex_;
  mutable std::chrono::milliseconds timeout_;          // Guarded by mutex_.
  mutable std::chrono::milliseconds longest_timeout_;  // Guarded by mutex_.
};

}  // namespace etl::kafka

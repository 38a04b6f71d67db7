#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "connectors/kafka/client.h"
#include "connectors/kafka/sink/settings.h"
#include "engine/plugin/encoded_rows.h"
#include "engine/plugin/step_context.h"

namespace etl::kafka {

struct Record;

/// One connection that writes records, in order, and answers for their delivery. Used by one thread at a time. Every
/// wait is bounded. Once a call has thrown PassingError or RunError, the producer is only fit to be destroyed.
class Producer {
 public:
  struct Transactional {
    std::string id;
    std::chrono::milliseconds timeout;
  };

  /// Connects. Holds about `buffer_bytes` at most, or one record if that is larger. The references must outlive it.
  Producer(const SinkSettings& settings, size_t buffer_bytes, StepContext& context,
           const std::optional<Transactional>& transactional = std::nullopt);
  /// Drops what is undelivered, and aborts an open transaction.
  ~Producer();

  const Client& client() const { return client_; }

  /// Throws RunError if the sink's own topic, if it has one, can take none of its rows.
  void CheckTopic();

  /// Queues the rows of a RecordEncoder, except those that their topic would refuse. Blocks while the queue is full.
  void Send(const EncodedRows& rows, RowErrors& refused);
  /// Queues a record that is no row. Without a value it is a tombstone.
  void SendRecord(const PartitionId& partition, std::string_view key, std::optional<std::string_view> value);
  /// Takes in the brokers' answers without waiting, and returns whether more are due.
  bool Poll();
  /// Returns once the brokers have all that was queued.
  void Flush();
  /// The records that the brokers have acknowledged since the last call.
  int64_t TakeDelivered();

  /// Fences every earlier producer with this transactional id, and waits until its transaction has ended. Returns
  /// false if the brokers allow no transaction as long as this producer's.
  [[nodiscard]] bool InitTransactions();
  void Begin();
  /// Adds a group's offsets to the transaction. Returns false if the member or its generation is a former one.
  [[nodiscard]] bool SendOffsets(const rd_kafka_topic_partition_list_t& offsets,
                                 const rd_kafka_consumer_group_metadata_t* member);
  void Commit();
  /// Whether a commit had to be sent again. The first copy may yet reach the broker, and since it names only the
  /// producer, it would commit whatever transaction is open then. Such a producer must not begin another.
  bool has_stray_commit() const { return client_.transaction_ends_sent() > commits_; }

 private:
  struct Topic {
    Producer* producer;
    Handle<rd_kafka_topic_t> handle;
    std::string problem;  // Why it can take no row of this sink's.
    Deadline inspect_at;
    int32_t partitions = 0;
    bool compacted = false;
    size_t max_batch_bytes = SIZE_MAX;
    size_t queued_bytes = 0;
  };

  static void OnDelivery(rd_kafka_t* client, const rd_kafka_message_t* message, void* opaque);

  Topic& RowTopic(std::string_view name);
  Topic& TopicNamed(std::string_view name);
  Topic& AwaitRowTopic(std::string_view name);
  void Inspect(const std::string& name, Topic& topic);
  std::string Obstacle(const Topic& topic, std::string_view name, const Record& record) const;
  /// The record's bytes must last until HandOver.
  void Queue(Topic& topic, const Record& record);
  void HandOver();
  [[noreturn]] void FailToQueue(const Topic& topic, rd_kafka_resp_err_t error);
  template <class Condition>
  void AwaitDeliveries(Condition condition);
  [[noreturn]] void Fail(rd_kafka_resp_err_t code, std::string_view doing);
  void Check(rd_kafka_error_t* error, std::string_view doing);

  const SinkSettings& settings_;
  StepContext& context_;
  const size_t queue_limit_;
  const std::chrono::milliseconds delivery_timeout_;
  Client client_;
  std::map<std::string, Topic, std::less<>> topics_;

  std::vector<rd_kafka_message_t> gathered_;  // Queued, of one topic, and not yet given to librdkafka.
  size_t queued_memory_ = 0;
  int64_t delivered_ = 0;
  rd_kafka_resp_err_t delivery_error_ = RD_KAFKA_RESP_ERR_NO_ERROR;
  std::string undelivered_to_;
  std::string connection_trouble_;  // The latest since a delivery.
  bool in_transaction_ = false;
  int64_t commits_ = 0;
};

}  // namespace etl::kafka

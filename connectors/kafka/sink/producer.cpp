#include "connectors/kafka/sink/producer.h"

#include <absl/strings/numbers.h>
#include <fmt/core.h>

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "connectors/kafka/sink/failure.h"
#include "connectors/kafka/sink/record_encoder.h"
#include "connectors/kafka/sink/topic_admin.h"
#include "engine/log.h"
#include "engine/run_error.h"

namespace etl::kafka {
namespace {

// At least what a batch, and a record within it, take on the wire beside keys and values.
constexpr size_t kBatchFraming = 64;
constexpr size_t kRecordFraming = 36;
constexpr size_t kHeaderFraming = 10;
/// The memory that librdkafka spends on a queued record beside its bytes.
constexpr size_t kQueuedRecordOverhead = 200;

constexpr int kStepMillis = static_cast<int>(kStepTimeout.count());
constexpr int kAbortMillis = 1000;
constexpr std::chrono::milliseconds kTransactionLinger(100);
/// A topic that could take no row is looked at again after this, since someone may have mended it.
constexpr std::chrono::minutes kProblemLifetime(1);

using KafkaError = std::unique_ptr<rd_kafka_error_t, void (*)(rd_kafka_error_t*)>;

bool IsPurge(rd_kafka_resp_err_t error) {
  return error == RD_KAFKA_RESP_ERR__PURGE_QUEUE || error == RD_KAFKA_RESP_ERR__PURGE_INFLIGHT;
}

size_t WireBytes(const Header& header) {
  return kHeaderFraming + header.name.size() + header.value.value_or("").size();
}

size_t WireBytes(const Record& record) {
  size_t bytes = kRecordFraming + record.key.value_or("").size() + record.value.value_or("").size();
  for (std::string_view rest = record.headers; !rest.empty();) bytes += WireBytes(TakeHeader(rest));
  return bytes;
}

const char* DataOf(std::optional<std::string_view> bytes) { return bytes ? bytes->data() : nullptr; }

/// librdkafka only reads the bytes, though its pointers are not to const.
rd_kafka_message_t MessageOf(const Record& record, void* opaque) {
  return {.payload = const_cast<char*>(DataOf(record.value)),
          .len = record.value.value_or("").size(),
          .key = const_cast<char*>(DataOf(record.key)),
          .key_len = record.key.value_or("").size(),
          ._private = opaque};
}

rd_kafka_resp_err_t Produce(rd_kafka_t* client, rd_kafka_topic_t* topic, const Record& record, void* opaque) {
  static_assert(Record::kAnyPartition == RD_KAFKA_PARTITION_UA);
  rd_kafka_headers_t* const headers = record.headers.empty() ? nullptr : rd_kafka_headers_new(0);
  for (std::string_view rest = record.headers; !rest.empty();) {
    const Header header = TakeHeader(rest);
    rd_kafka_header_add(headers, DataOf(header.name), std::ssize(header.name), DataOf(header.value),
                        std::ssize(header.value.value_or("")));
  }
  const rd_kafka_resp_err_t error = rd_kafka_producev(
      client, RD_KAFKA_VTYPE_RKT, topic, RD_KAFKA_VTYPE_PARTITION, record.partition, RD_KAFKA_VTYPE_MSGFLAGS,
      RD_KAFKA_MSG_F_COPY, RD_KAFKA_VTYPE_TIMESTAMP, record.timestamp_ms, RD_KAFKA_VTYPE_KEY, DataOf(record.key),
      record.key.value_or("").size(), RD_KAFKA_VTYPE_VALUE, DataOf(record.value), record.value.value_or("").size(),
      RD_KAFKA_VTYPE_HEADERS, headers, RD_KAFKA_VTYPE_OPAQUE, opaque, RD_KAFKA_VTYPE_END);
  if (error && headers != nullptr) rd_kafka_headers_destroy(headers);  // Otherwise the message owns them.
  return error;
}

ClientSettings ProducerSettings(const SinkSettings& settings, std::chrono::milliseconds delivery_timeout,
                                const std::optional<Producer::Transactional>& transactional) {
  ClientSettings client = settings.producer;
  auto& properties = client.properties;
  properties["message.max.bytes"] = std::to_string(settings.max_request_bytes);
  properties["batch.size"] = std::to_string(settings.max_batch_bytes);
  properties["message.timeout.ms"] = std::to_string(delivery_timeout.count());
  // These overlook keys and overhead, so the producer keeps its own count.
  properties["queue.buffering.max.kbytes"] = std::to_string(INT32_MAX);
  properties["queue.buffering.max.messages"] = "10000000";
  if (transactional) {
    properties["transactional.id"] = transactional->id;
    properties["transaction.timeout.ms"] = std::to_string(transactional->timeout.count());
    properties.erase("socket.timeout.ms");  // librdkafka fits it into the transaction's.
    // No reader sees a record before the commit, and librdkafka spins through the last millisecond of each lingering.
    if (!properties.contains("queue.buffering.max.ms")) {
      properties.try_emplace("linger.ms", std::to_string(std::min(kTransactionLinger, delivery_timeout / 4).count()));
    }
  }
  return client;
}

}  // namespace

Producer::Producer(const SinkSettings& settings, size_t buffer_bytes, StepContext& context,
                   const std::optional<Transactional>& transactional)
    : settings_(settings),
      context_(context),
      // A record in flight is held twice: in the queue, and in its request.
      queue_limit_(std::min({buffer_bytes / 2, settings.max_buffer_bytes, size_t{1} << 30})),
      delivery_timeout_(transactional ? std::min(settings.delivery_timeout, transactional->timeout)
                                      : settings.delivery_timeout),
      client_(RD_KAFKA_PRODUCER, ProducerSettings(settings, delivery_timeout_, transactional), OnDelivery) {
  const Handle<rd_kafka_topic_t> topic = settings.topic.empty() ? nullptr : client_.Topic(settings.topic);
  client_.Connect(topic.get());
}

Producer::~Producer() {
  rd_kafka_purge(client_.get(), RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_NON_BLOCKING);
  // If this fails, the next claim or the timeout ends the transaction. Until then it holds back the topic's readers.
  if (in_transaction_) rd_kafka_error_destroy(rd_kafka_abort_transaction(client_.get(), kAbortMillis));
  rd_kafka_purge(client_.get(), RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT | RD_KAFKA_PURGE_F_NON_BLOCKING);
  rd_kafka_poll(client_.get(), 0);
}

void Producer::CheckTopic() {
  if (!settings_.topic.empty()) RowTopic(settings_.topic);
}

Producer::Topic& Producer::TopicNamed(std::string_view name) {
  if (const auto found = topics_.find(name); found != topics_.end()) return found->second;
  const std::string text(name);
  return topics_.emplace(text, Topic{this, client_.Topic(text)}).first->second;
}

Producer::Topic& Producer::RowTopic(std::string_view name) {
  Topic& topic = TopicNamed(name);
  if (topic.inspect_at == kNever || Clock::now() < topic.inspect_at) return topic;
  topic.problem.clear();
  Inspect(std::string(name), topic);
  topic.inspect_at = topic.problem.empty() ? kNever : Clock::now() + kProblemLifetime;
  if (name == settings_.topic && !topic.problem.empty()) throw RunError(topic.problem);
  return topic;
}

/// Waits through an outage for as long as a record would.
Producer::Topic& Producer::AwaitRowTopic(std::string_view name) {
  for (const Patience patience(context_, delivery_timeout_);;) {
    try {
      return RowTopic(name);
    } catch (const PassingError&) {
      if (!patience.Retry()) throw;
    }
  }
}

/// Learns beforehand what the topic would refuse, since a broker refuses a whole batch for the sake of one record.
void Producer::Inspect(const std::string& name, Topic& topic) {
  const std::string doing = "cannot write to the topic " + name;
  const TopicAnswer listed = CountPartitions(client_, topic.handle.get(), context_);
  if (listed.error == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART || listed.error == RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION) {
    topic.problem = fmt::format(
        "the topic {} does not exist, and the brokers did not create it; check its name, or create it", name);
    return;
  }
  if (listed.error) ThrowKafkaError(listed.error, doing, listed.detail);
  topic.partitions = listed.partitions;

  TopicAnswer described = DescribeTopic(client_, name, /*expected=*/true, context_);
  const bool withheld = described.error == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED ||
                        described.error == RD_KAFKA_RESP_ERR__UNSUPPORTED_FEATURE;
  if (described.error && !withheld) ThrowKafkaError(described.error, doing, described.detail);
  if (size_t bytes = 0; absl::SimpleAtoi(described.config["max.message.bytes"], &bytes)) topic.max_batch_bytes = bytes;

  topic.compacted = described.config["cleanup.policy"].find("compact") != std::string::npos;

  if (topic.compacted && !settings_.layout.has_key()) {
    topic.problem = fmt::format("the topic {} is compacted, and so needs keys; set partition_key_fields", name);
  } else if (settings_.partition >= topic.partitions) {
    topic.problem =
        fmt::format("the topic {} has no partition {}, only 0 to {}", name, *settings_.partition, topic.partitions - 1);
  } else if (std::ssize(settings_.assign_partitions) >= topic.partitions) {
    topic.problem = fmt::format(
        "assign_partitions needs {} partitions, one of them for other values, and the topic {} "
        "has {}",
        settings_.assign_partitions.size() + 1, name, topic.partitions);
  }
}

void Producer::Send(const EncodedRows& rows, RowErrors& refused) {
  Topic* topic = nullptr;
  std::string_view topic_name;
  for (size_t row = 0; row < rows.size(); ++row) {
    Record record = Record::Parse(rows.Text(row, row + 1));
    if (const std::string_view name = record.topic.empty() ? settings_.topic : record.topic;
        !topic || name != topic_name) {
      HandOver();
      topic = &AwaitRowTopic(name);
      topic_name = name;
    }
    if (std::string obstacle = Obstacle(*topic, topic_name, record); !obstacle.empty()) {
      refused.Add(row, std::move(obstacle));
      continue;
    }
    if (!settings_.assign_partitions.empty()) {
      record.partition = AssignPartition(record.value.value_or(""), settings_.assign_partitions, topic->partitions);
    }
    record.partition = settings_.partition.value_or(record.partition);
    Queue(*topic, record);
  }
  HandOver();
  Poll();
}

/// Why the topic would refuse the record, if it would.
std::string Producer::Obstacle(const Topic& topic, std::string_view name, const Record& record) const {
  if (!topic.problem.empty()) return topic.problem;
  const size_t bytes = kBatchFraming + WireBytes(record);
  if (bytes > topic.max_batch_bytes) {
    return fmt::format("the record takes {} bytes, and max.message.bytes of the topic {} is {}", bytes, name,
                       topic.max_batch_bytes);
  }
  if (bytes > settings_.max_request_bytes) {
    return fmt::format("the record takes {} bytes, and the property max.request.size is {}", bytes,
                       settings_.max_request_bytes);
  }
  if (record.partition >= topic.partitions) {
    return fmt::format("the topic {} has no partition {}, only 0 to {}", name, record.partition, topic.partitions - 1);
  }
  if (topic.compacted && !record.key) return fmt::format("the key is null, and the topic {} is compacted", name);
  return "";
}

void Producer::SendRecord(const PartitionId& partition, std::string_view key, std::optional<std::string_view> value) {
  Topic& topic = TopicNamed(partition.topic);
  if (topic.partitions == 0) {  // Left to itself, librdkafka would look for the leader within a second.
    const TopicAnswer listed = CountPartitions(client_, topic.handle.get(), context_);
    if (listed.error) ThrowKafkaError(listed.error, "cannot write to the topic " + partition.topic, listed.detail);
    topic.partitions = listed.partitions;
  }
  Queue(topic, {.partition = partition.index, .key = key, .value = value});
}

void Producer::Queue(Topic& topic, const Record& record) {
  const size_t bytes = WireBytes(record);
  // librdkafka has one batch size for all topics, and never splits a batch. So where a topic takes less, no more than
  // that is queued for it.
  const size_t topic_limit =
      topic.max_batch_bytes < settings_.max_batch_bytes ? topic.max_batch_bytes - kBatchFraming : SIZE_MAX;
  const auto has_room = [&] {
    return queued_memory_ == 0 || (queued_memory_ + bytes <= queue_limit_ && topic.queued_bytes + bytes <= topic_limit);
  };
  if (!has_room()) {
    HandOver();
    AwaitDeliveries(has_room);
  }

  // librdkafka takes many records in one call for less, but not their headers or times. Given their partitions, it
  // would add one that it does not know yet to the transaction as -1.
  if (record.headers.empty() && record.timestamp_ms == 0 && record.partition == Record::kAnyPartition) {
    gathered_.push_back(MessageOf(record, &topic));
  } else {
    HandOver();
    if (const auto error = Produce(client_.get(), topic.handle.get(), record, &topic)) FailToQueue(topic, error);
  }
  topic.queued_bytes += bytes;
  queued_memory_ += bytes + kQueuedRecordOverhead;
}

void Producer::HandOver() {
  if (gathered_.empty()) return;
  const Topic& topic = *static_cast<Topic*>(gathered_.front()._private);
  rd_kafka_produce_batch(topic.handle.get(), RD_KAFKA_PARTITION_UA, RD_KAFKA_MSG_F_COPY, gathered_.data(),
                         static_cast<int>(gathered_.size()));
  for (const rd_kafka_message_t& message : gathered_) {
    if (message.err) FailToQueue(topic, message.err);
  }
  gathered_.clear();
}

void Producer::FailToQueue(const Topic& topic, rd_kafka_resp_err_t error) {
  Poll();  // A failed delivery tells more.
  Fail(error, fmt::format("cannot write to the topic {}", rd_kafka_topic_name(topic.handle.get())));
}

void Producer::OnDelivery(rd_kafka_t* /*client*/, const rd_kafka_message_t* message, void* /*opaque*/) {
  Topic& topic = *static_cast<Topic*>(message->_private);
  Producer& producer = *topic.producer;
  size_t bytes = kRecordFraming + message->key_len + message->len;
  if (producer.settings_.layout.has_headers()) {
    std::vector<Header> headers;
    ReadHeaders(*message, headers);
    for (const Header& header : headers) bytes += WireBytes(header);
  }
  topic.queued_bytes -= bytes;
  producer.queued_memory_ -= bytes + kQueuedRecordOverhead;
  if (!message->err) {
    ++producer.delivered_;
    producer.connection_trouble_.clear();
  } else if (!producer.delivery_error_ || (IsPurge(producer.delivery_error_) && !IsPurge(message->err))) {
    producer.delivery_error_ = message->err;
    producer.undelivered_to_ = rd_kafka_topic_name(message->rkt);
  }
}

bool Producer::Poll() {
  if (std::string cause = client_.TakeTrouble().cause; !cause.empty()) {
    if (connection_trouble_.empty() && queued_memory_ > 0) LogWarning("Kafka connection {}", cause);
    connection_trouble_ = std::move(cause);
  }
  if (delivery_error_) Fail(delivery_error_, "cannot deliver records to the topic " + undelivered_to_);
  return queued_memory_ > 0;
}

template <class Condition>
void Producer::AwaitDeliveries(Condition condition) {
  // librdkafka gives up on a record first, unless it is in a request that gets no answer.
  const Patience patience(context_, delivery_timeout_ + kStepTimeout);
  while (Poll() && !condition()) {
    if (!patience.Lasts()) Fail(RD_KAFKA_RESP_ERR__TIMED_OUT, "cannot deliver records");
    rd_kafka_flush(client_.get(), 1);  // No batch will grow while this waits, so this ends their lingering.
    if (!condition()) rd_kafka_poll(client_.get(), 20);
  }
}

void Producer::Flush() {
  rd_kafka_flush(client_.get(), 20);
  AwaitDeliveries([&] { return queued_memory_ == 0; });
}

int64_t Producer::TakeDelivered() { return std::exchange(delivered_, 0); }

bool Producer::InitTransactions() {
  KafkaError error(rd_kafka_init_transactions(client_.get(), kStepMillis), rd_kafka_error_destroy);
  if (rd_kafka_error_code(error.get()) == RD_KAFKA_RESP_ERR_INVALID_TRANSACTION_TIMEOUT) return false;
  Check(error.release(), "cannot take over the transactional id");
  return true;
}

void Producer::Begin() {
  Check(rd_kafka_begin_transaction(client_.get()), "cannot begin a transaction");
  in_transaction_ = true;
}

bool Producer::SendOffsets(const rd_kafka_topic_partition_list_t& offsets,
                           const rd_kafka_consumer_group_metadata_t* member) {
  KafkaError error(rd_kafka_send_offsets_to_transaction(client_.get(), &offsets, member, kStepMillis),
                   rd_kafka_error_destroy);
  const rd_kafka_resp_err_t code = rd_kafka_error_code(error.get());
  if (code == RD_KAFKA_RESP_ERR_ILLEGAL_GENERATION || code == RD_KAFKA_RESP_ERR_UNKNOWN_MEMBER_ID) return false;
  Check(error.release(), "cannot send the offsets with the transaction");
  return true;
}

void Producer::Commit() {
  Flush();
  in_transaction_ = false;  // From here on only the marker can tell what has become of it.
  ++commits_;
  Check(rd_kafka_commit_transaction(client_.get(), kStepMillis), "cannot commit the transaction");
}

void Producer::Check(rd_kafka_error_t* error, std::string_view doing) {
  const KafkaError owned(error, rd_kafka_error_destroy);
  if (error) ThrowKafkaError(rd_kafka_error_code(error), doing, rd_kafka_error_string(error));
}

void Producer::Fail(rd_kafka_resp_err_t code, std::string_view doing) {
  // Records are purged or turned away because the producer or its transaction has failed, which says why.
  if (IsPurge(code) || code == RD_KAFKA_RESP_ERR__STATE || code == RD_KAFKA_RESP_ERR__FATAL) {
    char reason[512];
    if (const auto fatal = rd_kafka_fatal_error(client_.get(), reason, sizeof reason)) {
      ThrowKafkaError(fatal, doing, reason);
    }
    if (in_transaction_) Check(rd_kafka_begin_transaction(client_.get()), doing);
  }
  ThrowKafkaError(code, doing,
                  connection_trouble_.empty() ? rd_kafka_err2str(code)
                                              : fmt::format("{} ({})", rd_kafka_err2str(code), connection_trouble_));
}

}  // namespace etl::kafka

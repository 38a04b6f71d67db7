#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "connectors/kafka/client.h"
#include "connectors/kafka/fetch_size.h"
#include "connectors/kafka/source_settings.h"

namespace etl::kafka {

/// Fetches a fixed set of partitions into one bounded queue. Used by one thread, except for Interrupt.
///
/// Each lane has a client of its own. A shared one would leave a lane whose queue is full out of its next request,
/// which the broker then holds for half a second if the other lanes' partitions are quiet. Nothing is ever paused or
/// sought, as librdkafka 2.0 can skip records then: to change anything, make a new fetcher.
class Fetcher {
 public:
  struct Assignment {
    PartitionId partition;
    int64_t offset;
    size_t tag;  ///< The caller's number for the partition.
  };
  static constexpr size_t kNoTag = SIZE_MAX;

  Fetcher(const SourceSettings& settings, const FetchSize& size, std::span<const Assignment> assignments);
  ~Fetcher();

  /// The next record or event, valid until the next call; or nullptr, if none is there now.
  const rd_kafka_message_t* Next() {
    if (next_ == count_ && !Refill(messages_.size(), 0)) return nullptr;
    if (next_ + 1 < count_) Prefetch(*messages_[next_ + 1]);
    return messages_[next_++];
  }

  /// Makes Next return its last message again.
  void PutBack() { --next_; }

  /// The tag of the message's partition, or kNoTag if that has been stopped.
  size_t TagOf(const rd_kafka_message_t& message) {
    if (message.rkt != current_topic_->handle.get() && !SelectTopic(message.rkt)) return kNoTag;
    const auto index = static_cast<size_t>(message.partition);
    return index < current_topic_->tags.size() ? current_topic_->tags[index] : kNoTag;
  }

  /// Waits until Next has something, or Interrupt is called, for at most `millis`. Throws RunError if the client has
  /// been unable to connect for too long.
  void Wait(int millis);
  /// Ends the current Wait. Safe on any thread.
  void Interrupt() { rd_kafka_queue_yield(queue_.get()); }

  /// Stops fetching the message's partition.
  void Stop(const rd_kafka_message_t& message);

  /// Where the partition ended at its last fetch, or 0. Asks no broker.
  int64_t KnownEnd(const PartitionId& partition) const;

  /// The bytes of memory that a byte of response became, whenever enough full responses have come to tell.
  std::optional<double> MeasureExpansion();

 private:
  struct Topic {
    Handle<rd_kafka_topic_t> handle;
    std::vector<size_t> tags;  // By partition.
  };
  struct Tally {
    int64_t records = 0;
    int64_t memory = 0;
    int64_t queued = 0;
    FetchTraffic traffic;
  };

  /// Another thread has received the message, so its bytes are in no cache of this core. GCC would drop a call
  /// to a function that only prefetches.
  [[gnu::always_inline]] static void Prefetch(const rd_kafka_message_t& message) {
    constexpr size_t kLineBytes = 64;
    constexpr size_t kMostBytes = 2048;
    for (size_t at = 0; at < std::min(message.len, kMostBytes); at += kLineBytes) {
      __builtin_prefetch(static_cast<const char*>(message.payload) + at);
    }
  }

  bool Refill(size_t at_most, int millis);
  void ReleaseMessages();
  bool SelectTopic(const rd_kafka_topic_t* handle);
  void CheckConnection();

  const SourceSettings& settings_;
  const int64_t nudge_bytes_;
  Client client_;
  Handle<rd_kafka_queue_t> queue_;
  std::vector<Topic> topics_;
  Topic* current_topic_ = nullptr;

  std::array<rd_kafka_message_t*, 128> messages_{};
  size_t next_ = 0;
  size_t count_ = 0;

  int64_t records_ = 0;
  int64_t memory_ = 0;
  int64_t memory_at_nudge_ = 0;
  Tally at_measurement_;
  int64_t bytes_at_trouble_ = -1;
  Deadline troubled_since_;
  std::string trouble_;
};

}  // namespace etl::kafka

#include "connectors/kafka/fetcher.h"

#include <fmt/core.h>

#include <algorithm>

#include "engine/log.h"
#include "engine/run_error.h"

namespace etl::kafka {
namespace {

constexpr int64_t kResponsesPerMeasurement = 8;

ClientSettings FetchSettings(const SourceSettings& settings, const FetchSize& size, size_t partitions) {
  ClientSettings fetching = settings.client;
  auto& properties = fetching.properties;
  properties["auto.offset.reset"] = "error";
  properties["enable.partition.eof"] = "true";
  // The limit in bytes counts only values, so that in records bounds the rest.
  properties["queued.max.messages.kbytes"] = std::to_string(size.queue_bytes() / 1024);
  properties["queued.min.messages"] = std::to_string(size.queue_bytes() / 1024);
  // A broker still sends a first batch that is larger. The last of these may not exceed the first.
  for (const char* key : {"fetch.max.bytes", "max.partition.fetch.bytes", "message.max.bytes"}) {
    properties[key] = std::to_string(size.fetch_bytes());
  }
  properties["fetch.min.bytes"] = std::to_string(std::clamp<int64_t>(settings.min_fetch_bytes, 1, size.fetch_bytes()));
  // Each request lists all partitions, so an idle lane with many asks less often. A record still ends the wait at once.
  properties.try_emplace("fetch.wait.max.ms", std::to_string(std::clamp<size_t>(4 * partitions, 500, 2000)));
  if (CheckProperty("fetch.queue.backoff.ms", "5").known) properties.try_emplace("fetch.queue.backoff.ms", "5");
  return fetching;
}

}  // namespace

Fetcher::Fetcher(const SourceSettings& settings, const FetchSize& size, std::span<const Assignment> assignments)
    : settings_(settings),
      nudge_bytes_(size.queue_bytes() / 2),
      client_(RD_KAFKA_CONSUMER, FetchSettings(settings, size, assignments.size())),
      queue_(rd_kafka_queue_new(client_.get())) {
  for (const Assignment& assignment : assignments) {
    const PartitionId& partition = assignment.partition;
    Handle<rd_kafka_topic_t> handle = client_.Topic(partition.topic);  // One name always gives the same pointer.
    if (!SelectTopic(handle.get())) current_topic_ = &topics_.emplace_back(Topic{std::move(handle)});
    if (rd_kafka_consume_start_queue(current_topic_->handle.get(), partition.index, assignment.offset, queue_.get())) {
      throw RunError(fmt::format("cannot read {}: {}", partition.Describe(), rd_kafka_err2str(rd_kafka_last_error())));
    }
    std::vector<size_t>& tags = current_topic_->tags;
    tags.resize(std::max(tags.size(), static_cast<size_t>(partition.index) + 1), kNoTag);
    tags[partition.index] = assignment.tag;
  }
}

Fetcher::~Fetcher() {
  ReleaseMessages();
  for (const Topic& topic : topics_) {
    for (size_t index = 0; index < topic.tags.size(); ++index) {
      if (topic.tags[index] != kNoTag) rd_kafka_consume_stop(topic.handle.get(), static_cast<int32_t>(index));
    }
  }
}

bool Fetcher::SelectTopic(const rd_kafka_topic_t* handle) {
  const auto found = std::ranges::find(topics_, handle, [](const Topic& topic) { return topic.handle.get(); });
  if (found == topics_.end()) return false;
  current_topic_ = &*found;
  return true;
}

void Fetcher::ReleaseMessages() {
  for (rd_kafka_message_t* message : std::span(messages_.data(), count_)) rd_kafka_message_destroy(message);
  next_ = count_ = 0;
}

bool Fetcher::Refill(size_t at_most, int millis) {
  ReleaseMessages();
  count_ = std::max<ssize_t>(0, rd_kafka_consume_batch_queue(queue_.get(), millis, messages_.data(), at_most));
  records_ += static_cast<int64_t>(count_);
  for (const rd_kafka_message_t* message : std::span(messages_.data(), count_)) {
    memory_ += static_cast<int64_t>(message->len + message->key_len) + kRecordOverhead;
  }
  // The queue may have been full. Say that it has room well before it runs dry, and again if it does.
  const int64_t taken = memory_ - memory_at_nudge_;
  if (taken >= nudge_bytes_ || (count_ == 0 && taken > 0)) {
    client_.Nudge();
    memory_at_nudge_ = memory_;
  }
  return count_ > 0;
}

void Fetcher::Wait(int millis) {
  if (next_ == count_ && !Refill(1, millis)) CheckConnection();
}

void Fetcher::CheckConnection() {
  const std::string cause = client_.TakeTrouble().cause;
  const int64_t bytes = client_.fetch_traffic().bytes;
  if (!cause.empty()) {
    LogWarning("Kafka connection {}", cause);
    if (bytes != bytes_at_trouble_) troubled_since_ = Clock::now();
    bytes_at_trouble_ = bytes;
    trouble_ = cause;
  }
  if (bytes == bytes_at_trouble_ && Clock::now() - troubled_since_ >= settings_.unavailable_timeout) {
    throw PassingError(fmt::format("cannot fetch from Kafka: {}; gave up after {} ms (unavailable.timeout-millis)",
                                   trouble_, settings_.unavailable_timeout.count()));
  }
}

void Fetcher::Stop(const rd_kafka_message_t& message) {
  if (TagOf(message) == kNoTag) return;
  current_topic_->tags[message.partition] = kNoTag;
  rd_kafka_consume_stop(message.rkt, message.partition);
}

int64_t Fetcher::KnownEnd(const PartitionId& partition) const {
  int64_t first = 0;
  int64_t end = 0;
  rd_kafka_get_watermark_offsets(client_.get(), partition.topic.c_str(), partition.index, &first, &end);
  return std::max<int64_t>(end, 0);
}

std::optional<double> Fetcher::MeasureExpansion() {
  const Tally& before = at_measurement_;
  const FetchTraffic traffic = client_.fetch_traffic();
  const int64_t taken = records_ - before.records;
  if (taken == 0 || traffic.full_responses - before.traffic.full_responses < kResponsesPerMeasurement) {
    return std::nullopt;
  }
  const auto queued = static_cast<int64_t>(rd_kafka_queue_length(queue_.get()));
  const double record_memory = static_cast<double>(memory_ - before.memory) / static_cast<double>(taken);
  const auto received = static_cast<double>(taken + queued - before.queued);
  const double expansion = received * record_memory / static_cast<double>(traffic.bytes - before.traffic.bytes);
  at_measurement_ = {records_, memory_, queued, traffic};
  return expansion;
}

}  // namespace etl::kafka

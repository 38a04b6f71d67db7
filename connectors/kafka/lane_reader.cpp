#include "connectors/kafka/lane_reader.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <utility>

#include "connectors/kafka/kept_message.h"
#include "engine/metrics/timer.h"
#include "engine/run_error.h"

namespace etl::kafka {
namespace {

/// A quiet lane looks this often for new partitions, and for trouble with its connections.
constexpr std::chrono::milliseconds kLongestWait(1000);
constexpr std::chrono::milliseconds kBetweenLooksAtEnds(200);

/// Whether librdkafka goes on by itself from the same offset. The tracker reports these if they last.
bool IsPassing(rd_kafka_resp_err_t error) {
  switch (error) {
    case RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC:
    case RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION:
    case RD_KAFKA_RESP_ERR__TRANSPORT:
    case RD_KAFKA_RESP_ERR__TIMED_OUT:
    case RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART:
    case RD_KAFKA_RESP_ERR_UNKNOWN_LEADER_EPOCH:
    case RD_KAFKA_RESP_ERR_REQUEST_TIMED_OUT:
    case RD_KAFKA_RESP_ERR_NETWORK_EXCEPTION:
      return true;
    default:
      return false;
  }
}

}  // namespace

LaneReader::LaneReader(const SourceSettings& settings, PartitionTracker& tracker, int lane, const FetchSize& fetch_size,
                       std::span<const SourceTable> tables, bool keep_records, size_t records_per_epoch,
                       RowContext& context)
    : settings_(settings),
      tracker_(tracker),
      lane_(lane),
      fetch_size_(fetch_size),
      decoders_(tables.begin(), tables.end()),
      decoder_(&decoders_.front()),
      batch_rows_(settings.max_batch_rows),
      keep_records_(keep_records),
      records_per_epoch_(records_per_epoch),
      context_(context),
      tally_(context) {}

std::optional<Batch> LaneReader::Read(Deadline deadline) {
  if (announcing_ > 0) tracker_.NoteAnnounced(std::exchange(announcing_, 0));
  const bool more_waiting = TakePartitions();
  if (is_followed_ && told_ < readings_.size()) return Batch();  // A split is told of before its first row.
  if (stale_) Reopen();
  if (settings_.settle.bounded && unfinished_ == 0 && !more_waiting) return std::nullopt;

  if (Drain() == 0) {
    Wait(deadline);
    if (Drain() == 0) return Batch();
  }
  PublishProgress();
  if (const auto expansion = fetcher_->MeasureExpansion(); expansion && unfinished_ > 0) {
    stale_ |= fetch_size_.Adapt(*expansion, std::min(unfinished_, tracker_.broker_count()));
  }
  return decoder_->Finish();
}

void LaneReader::PublishProgress() {
  const Deadline now = Clock::now();
  const bool look = now >= next_look_at_ends_;
  if (look) next_look_at_ends_ = now + kBetweenLooksAtEnds;
  for (const Reading& reading : readings_) {
    Partition& partition = *reading.partition;
    partition.progress.store(reading.cursor.value, std::memory_order_relaxed);
    if (look && !reading.cursor.end) partition.fetched_end = fetcher_->KnownEnd(partition.id);
  }
}

std::optional<std::vector<OpenSplit>> LaneReader::OpenSplits() {
  is_followed_ = true;
  const bool more_waiting = TakePartitions();
  for (; told_ < readings_.size(); ++told_) announcing_ += readings_[told_].partition->found_later ? 1 : 0;
  std::vector<OpenSplit> open;
  open.reserve(readings_.size() + 1);
  for (const Reading& reading : readings_) {
    if (!reading.cursor.finished()) open.push_back({reading.partition->Name(), IsCaughtUp(reading)});
  }
  // A new partition's own lane may still count as idle, so the others wait for it until that has spoken.
  if (more_waiting || tracker_.unannounced() > announcing_) open.emplace_back();
  return open;
}

/// The ends lie behind any open transaction, whose rows are merely slow. The cursor passes markers at the end event.
bool LaneReader::IsCaughtUp(const Reading& reading) const {
  const Partition& partition = *reading.partition;
  const int64_t next = reading.cursor.value;
  return fetcher_ && !reading.cursor.end && !tracker_.troubled() && next >= partition.probed_end &&
         next >= fetcher_->KnownEnd(partition.id);
}

void LaneReader::Wake() {
  const std::scoped_lock lock(mutex_);
  woken_ = true;
  if (fetcher_) fetcher_->Interrupt();
  on_wake_.notify_one();
}

Positions LaneReader::Snapshot() {
  epoch_records_ = 0;
  Positions positions;
  for (const Reading& reading : readings_)
    positions[reading.partition->id.Name()] = tracker_.PositionOf(reading.cursor);
  return positions;
}

/// Returns whether more are to come.
bool LaneReader::TakePartitions() {
  const PartitionTracker::Handover handover = tracker_.TakePartitions(lane_);
  for (Partition* partition : handover.partitions) {
    const size_t table = settings_.subscription.TableOf(partition->id.topic).value_or(0);
    readings_.push_back({partition, partition->start, &decoders_[table]});
    stale_ = true;
  }
  return handover.more_waiting;
}

void LaneReader::Reopen() {
  std::vector<Fetcher::Assignment> assignments;
  for (size_t i = 0; i < readings_.size(); ++i) {
    const Reading& reading = readings_[i];
    if (!reading.cursor.finished()) assignments.push_back({reading.partition->id, reading.cursor.value, i});
    // The partitions of an embedded topic are successive pieces of its files.
    if (settings_.embedded && !assignments.empty()) break;
  }
  unfinished_ = static_cast<int>(assignments.size());
  stale_ = false;

  const auto replace = [&](std::unique_ptr<Fetcher> fetcher) {
    const std::scoped_lock lock(mutex_);
    return std::exchange(fetcher_, std::move(fetcher));
  };
  replace(nullptr);  // First, so that two queues are never held at once.
  if (!assignments.empty()) replace(std::make_unique<Fetcher>(settings_, fetch_size_, assignments));
}

void LaneReader::Wait(Deadline deadline) {
  const IdleScope idle;
  const Deadline now = Clock::now();
  const auto wait = std::chrono::ceil<std::chrono::milliseconds>(std::clamp(deadline, now, now + kLongestWait) - now);
  std::unique_lock lock(mutex_);
  const bool wants_records = fetcher_ && epoch_records_ < records_per_epoch_;
  if (!wants_records) on_wake_.wait_for(lock, wait, [&] { return woken_; });
  const bool woken = std::exchange(woken_, false);
  lock.unlock();
  if (wants_records) fetcher_->Wait(woken ? 0 : static_cast<int>(wait.count()));
}

/// Decodes what has been fetched, up to one batch. Returns how many records and events that was.
size_t LaneReader::Drain() {
  size_t taken = 0;
  while (fetcher_ && !stale_ && taken < batch_rows_ && epoch_records_ < records_per_epoch_ && !decoder_->full()) {
    const rd_kafka_message_t* const message = fetcher_->Next();
    if (!message) break;
    ++taken;
    const size_t tag = fetcher_->TagOf(*message);
    Reading* const reading = tag == Fetcher::kNoTag ? nullptr : &readings_[tag];
    if (message->err) [[unlikely]] {
      OnEvent(reading, *message);
      continue;
    }
    if (!reading) continue;

    if (reading->decoder != decoder_ && decoder_->rows() > 0) {
      fetcher_->PutBack();
      break;
    }
    if (message->offset < reading->cursor.end.value_or(INT64_MAX)) Decode(*reading, *message);
    ++epoch_records_;
    Advance(*reading, message->offset + 1, *message);
  }
  tally_.Report();
  return taken;
}

void LaneReader::Decode(const Reading& reading, const rd_kafka_message_t& message) {
  decoder_ = reading.decoder;
  if (decoder_->PassesOver(BytesOf(message.payload, message.len))) return tally_.PassOver();

  const std::string_view value(static_cast<const char*>(message.payload), message.len);
  rd_kafka_timestamp_type_t time_type = RD_KAFKA_TIMESTAMP_NOT_AVAILABLE;
  const int64_t millis = rd_kafka_message_timestamp(&message, &time_type);
  Origin origin{.split = reading.partition,
                .position = message.offset,
                .record = keep_records_ ? value : "",
                .time_ms = millis < 0 ? kNoTime : millis};

  Message& parts = decoder_->message();
  parts.partition = &reading.partition->id;
  // An empty record would count as one that was not kept.
  if (decoder_->reads_envelope() || value.empty() || LooksKept(origin.record)) {
    parts.value = BytesOf(message.payload, message.len);
    parts.timestamp_ms = origin.time_ms;
    parts.log_append_time = time_type == RD_KAFKA_TIMESTAMP_LOG_APPEND_TIME;
    parts.key = BytesOf(message.key, message.key_len);
    ReadHeaders(message, parts.headers);
    if (keep_records_) {
      kept_.clear();
      AppendKeptMessage(kept_, parts);
      origin.record = kept_;
    }
  }
  if (const auto cause = tally_.Decode(*decoder_, value, origin)) context_.Reject(origin, *cause);
}

void LaneReader::Advance(Reading& reading, int64_t offset, const rd_kafka_message_t& message) {
  Cursor& cursor = reading.cursor;
  cursor.value = std::max(cursor.value, offset);
  if (cursor.finished()) [[unlikely]] {
    cursor.value = *cursor.end;
    fetcher_->Stop(message);
    if (--unfinished_ == 0) stale_ = true;
  }
}

void LaneReader::OnEvent(Reading* reading, const rd_kafka_message_t& event) {
  if (IsPassing(event.err) || (!reading && event.rkt && event.partition >= 0)) return;

  if (reading && (event.err == RD_KAFKA_RESP_ERR__PARTITION_EOF || event.err == RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET)) {
    // Both carry the offset of the fetch, which is past any markers and aborted records that were not delivered.
    Advance(*reading, event.offset, event);
    if (event.err == RD_KAFKA_RESP_ERR__PARTITION_EOF || reading->cursor.finished()) return;
    reading->cursor = tracker_.Recover(*reading->partition, reading->cursor);
    stale_ = true;
    return;
  }

  // After any other error, such as a wrong checksum, librdkafka would go on past the records concerned.
  const bool forbidden = event.err == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED;
  throw RunError(
      fmt::format("cannot read {} from Kafka at {}: {}{}",
                  reading ? reading->partition->Describe(reading->cursor.value) : settings_.subscription.text(),
                  settings_.client.servers, rd_kafka_message_errstr(&event),
                  forbidden ? "; grant this user Read on the topic" : ""));
}

}  // namespace etl::kafka

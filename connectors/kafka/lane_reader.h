#pragma once

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "connectors/kafka/fetcher.h"
#include "connectors/kafka/message_decoder.h"
#include "connectors/kafka/partition_tracker.h"
#include "engine/plugin/source.h"

namespace etl::kafka {

/// Reads the partitions that the tracker gives to one lane.
class LaneReader final : public SourceReader {
 public:
  LaneReader(const SourceSettings& settings, PartitionTracker& tracker, int lane, const FetchSize& fetch_size,
             std::span<const SourceTable> tables, bool keep_records, size_t records_per_epoch, RowContext& context);

  std::optional<Batch> Read(Deadline deadline) override;
  void LimitBatch(size_t rows) override { batch_rows_ = std::min(rows, settings_.max_batch_rows); }
  std::optional<std::vector<OpenSplit>> OpenSplits() override;
  void Wake() override;
  Positions Snapshot() override;

 private:
  struct Reading {
    Partition* partition;
    Cursor cursor;
    MessageDecoder* decoder;
  };

  bool TakePartitions();
  bool IsCaughtUp(const Reading& reading) const;
  void Reopen();
  void Wait(Deadline deadline);
  size_t Drain();
  void PublishProgress();
  void Decode(const Reading& reading, const rd_kafka_message_t& message);
  void Advance(Reading& reading, int64_t offset, const rd_kafka_message_t& message);
  void OnEvent(Reading* reading, const rd_kafka_message_t& event);

  const SourceSettings& settings_;
  PartitionTracker& tracker_;
  const int lane_;
  FetchSize fetch_size_;
  std::deque<MessageDecoder> decoders_;  // By table.
  MessageDecoder* decoder_;              // Of the batch being read, which has one table.
  size_t batch_rows_;
  const bool keep_records_;
  const size_t records_per_epoch_;
  size_t epoch_records_ = 0;  // Taken since the last Snapshot.
  RowContext& context_;
  RecordTally tally_;
  std::string kept_;

  std::vector<Reading> readings_;
  size_t told_ = 0;           // How many of them OpenSplits has told of.
  bool is_followed_ = false;  // Whether it is called at all.
  int announcing_ = 0;        // The partitions found later that it has told of since the last Read.
  int unfinished_ = 0;
  bool stale_ = false;  // The fetcher no longer fits the readings or the fetch size.
  Deadline next_look_at_ends_;

  std::mutex mutex_;
  std::unique_ptr<Fetcher> fetcher_;  // Null with nothing to read. Replaced, and used by Wake, under mutex_.
  bool woken_ = false;                // Guarded by mutex_.
  std::condition_variable on_wake_;
};

}  // namespace etl::kafka

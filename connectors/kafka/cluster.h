#pragma once

#include <atomic>
#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "connectors/kafka/client.h"
#include "connectors/kafka/source_settings.h"

namespace etl::kafka {

using Timeout = std::chrono::milliseconds;

/// The address of each partition's leader; empty while it has none.
using Leaders = std::map<PartitionId, std::string>;

/// Each entry gets the `note` as its metadata.
Handle<rd_kafka_topic_partition_list_t> ToList(const std::map<PartitionId, int64_t>& offsets,
                                               std::string_view note = "");
/// `list` may be null.
rd_kafka_resp_err_t FirstError(rd_kafka_resp_err_t overall, const rd_kafka_topic_partition_list_t* list);
/// Whether the user may not use the group, or one of its topics.
bool IsForbidden(rd_kafka_resp_err_t error);

struct GroupCommit {
  int64_t offset = 0;
  std::string note;
};

/// Of those partitions that have one in the client's group. A client that reads committed records waits for the
/// transactions that have sent offsets. Throws RunError if they cannot be had within the timeout.
std::map<PartitionId, GroupCommit> ReadGroupCommits(Client& client, const SourceSettings& settings,
                                                    const std::vector<PartitionId>& partitions, Timeout timeout);

/// What a source asks of the brokers, other than records. Safe on any thread.
///
/// A request that gets no answer in time gives nothing. One that is not authorized throws RunError.
class Cluster {
 public:
  /// Connects, or throws RunError within seconds. `settings` must outlive the cluster.
  explicit Cluster(const SourceSettings& settings);

  const std::string& id() const { return id_; }
  int broker_count() const { return broker_count_; }
  ConnectionTrouble TakeTrouble() { return client_.TakeTrouble(); }

  /// The partitions of those subscribed topics that exist.
  std::optional<Leaders> ListPartitions(Timeout timeout);

  /// These two take partitions of one leader, since one that does not answer fails the whole request.
  std::optional<std::map<PartitionId, int64_t>> EndOffsets(const std::vector<PartitionId>& partitions, Timeout timeout);
  std::optional<std::map<PartitionId, Bounds>> BoundsOf(const std::map<PartitionId, Cursor>& cursors, Timeout timeout);

  /// The group's offsets, of those partitions that have one. Throws RunError if they cannot be had.
  std::map<PartitionId, int64_t> GroupOffsets(const std::vector<PartitionId>& partitions);
  std::map<PartitionId, GroupCommit> GroupCommits(const std::vector<PartitionId>& partitions);

  /// Where `start_mode` has each partition begin. Throws RunError.
  std::map<PartitionId, Cursor> StartCursors(const Leaders& leaders);

  /// Sends the offsets to the group unless it has just got them, and does not wait. Called by one thread at a time.
  /// A failure is logged by a later AwaitCommits.
  void Commit(const std::map<PartitionId, int64_t>& offsets);
  /// Returns whether all commits have been answered.
  bool AwaitCommits(Timeout timeout);

 private:
  bool AddPartitions(rd_kafka_topic_t* only_topic, Timeout timeout, Leaders& leaders);
  void OnCommitted(rd_kafka_resp_err_t error, const rd_kafka_topic_partition_list_t* offsets);

  const SourceSettings& settings_;
  Client client_;  // Reads uncommitted, and so sees the true end of a partition.
  Handle<rd_kafka_queue_t> commit_replies_;
  std::vector<Handle<rd_kafka_topic_t>> listed_topics_;
  std::string id_;
  int broker_count_ = 1;
  std::atomic<int> pending_commits_ = 0;
  std::atomic<int> failed_commits_ = 0;
  struct {
    std::map<PartitionId, int64_t> offsets;
    int failures = 0;  // Before it.
    Deadline at;
  } sent_;  // The last commit.
};

}  // namespace etl::kafka

#include "connectors/kafka/cluster.h"

#include <fmt/core.h>

#include <algorithm>
#include <span>
#include <thread>

#include "engine/log.h"
#include "engine/run_error.h"

namespace etl::kafka {
namespace {

using OffsetMap = std::map<PartitionId, int64_t>;
using PartitionList = Handle<rd_kafka_topic_partition_list_t>;

constexpr std::chrono::seconds kGroupOffsetsTimeout(20);  // A new cluster first creates its topic of offsets.
/// librdkafka matches an answer with its request in quadratic time.
constexpr size_t kMostPartitionsInRequest = 200;
/// Offsets that have not moved are sent again this often, since the brokers forget those of a silent group.
constexpr std::chrono::minutes kCommitRenewal(1);

int Millis(Timeout timeout) { return static_cast<int>(timeout.count()); }

ClientSettings ControlSettings(const SourceSettings& settings) {
  ClientSettings control = settings.client;
  control.properties["isolation.level"] = "read_uncommitted";
  const auto asks_group = [](const StartRule& start) {
    return start.mode == StartMode::kGroupOffsets || start.mode == StartMode::kSpecificOffsets;
  };
  if (settings.commit_on_checkpoint || std::ranges::any_of(settings.starts, asks_group)) {
    control.properties["group.id"] = settings.group;
    control.properties["session.timeout.ms"] = "10000";  // How long a commit waits for the group's coordinator.
  }
  return control;
}

OffsetMap AllAt(std::span<const PartitionId> partitions, int64_t offset) {
  OffsetMap offsets;
  for (const PartitionId& partition : partitions) offsets[partition] = offset;
  return offsets;
}

/// Leaves out the partitions for which the broker had no offset.
OffsetMap FromList(const rd_kafka_topic_partition_list_t& list) {
  OffsetMap offsets;
  for (const auto& entry : std::span(list.elems, list.cnt)) {
    if (entry.offset >= 0) offsets[{entry.topic, entry.partition}] = entry.offset;
  }
  return offsets;
}

std::map<PartitionId, GroupCommit> CommitsOf(const rd_kafka_topic_partition_list_t& list) {
  std::map<PartitionId, GroupCommit> commits;
  for (const auto& entry : std::span(list.elems, list.cnt)) {
    const std::string_view note(static_cast<const char*>(entry.metadata), entry.metadata_size);
    if (entry.offset >= 0) commits[{entry.topic, entry.partition}] = {entry.offset, std::string(note)};
  }
  return commits;
}

/// Each value is a time, or stands for the first or the end offset.
std::optional<OffsetMap> LookUpOffsets(const Client& client, const OffsetMap& times, Timeout timeout) {
  if (times.empty()) return OffsetMap();
  const PartitionList list = ToList(times);
  if (FirstError(rd_kafka_offsets_for_times(client.get(), list.get(), Millis(timeout)), list.get()))
    return std::nullopt;
  return FromList(*list);
}

std::optional<OffsetMap> LookUpEdge(const Client& client, const std::vector<PartitionId>& partitions, int64_t edge,
                                    Timeout timeout) {
  OffsetMap offsets;
  for (std::span rest(partitions); !rest.empty();) {
    const auto some = rest.first(std::min(rest.size(), kMostPartitionsInRequest));
    std::optional<OffsetMap> found = LookUpOffsets(client, AllAt(some, edge), timeout);
    if (!found || found->size() != some.size()) return std::nullopt;
    offsets.merge(*found);
    rest = rest.subspan(some.size());
  }
  return offsets;
}

}  // namespace

PartitionList ToList(const OffsetMap& offsets, std::string_view note) {
  PartitionList list(rd_kafka_topic_partition_list_new(static_cast<int>(offsets.size())));
  for (const auto& [partition, offset] : offsets) {
    auto& entry = *rd_kafka_topic_partition_list_add(list.get(), partition.topic.c_str(), partition.index);
    entry.offset = offset;
    if (note.empty()) continue;
    entry.metadata = rd_kafka_mem_malloc(nullptr, note.size());  // The list frees it.
    entry.metadata_size = note.copy(static_cast<char*>(entry.metadata), note.size());
  }
  return list;
}

rd_kafka_resp_err_t FirstError(rd_kafka_resp_err_t overall, const rd_kafka_topic_partition_list_t* list) {
  for (int i = 0; !overall && list && i < list->cnt; ++i) overall = list->elems[i].err;
  return overall;
}

bool IsForbidden(rd_kafka_resp_err_t error) {
  return error == RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED || error == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED;
}

std::map<PartitionId, GroupCommit> ReadGroupCommits(Client& client, const SourceSettings& settings,
                                                    const std::vector<PartitionId>& partitions, Timeout timeout) {
  if (partitions.empty()) return {};
  const Deadline deadline = Clock::now() + timeout;
  while (true) {
    const PartitionList list = ToList(AllAt(partitions, RD_KAFKA_OFFSET_INVALID));
    const rd_kafka_resp_err_t error = FirstError(rd_kafka_committed(client.get(), list.get(), 2000), list.get());
    if (!error) return CommitsOf(*list);
    const std::string cause = client.TakeTrouble().cause;
    const bool forbidden = IsForbidden(error) || cause.find("authorization") != std::string::npos;
    if (forbidden || Clock::now() >= deadline) {
      const std::string message =
          fmt::format("cannot read the offsets of the consumer group {} from Kafka at {}: {}", settings.group,
                      settings.client.servers, cause.empty() ? rd_kafka_err2str(error) : cause);
      if (forbidden) throw RunError(message);
      throw PassingError(message);
    }
    std::this_thread::sleep_for(Timeout(100));
  }
}

Cluster::Cluster(const SourceSettings& settings)
    : settings_(settings),
      client_(RD_KAFKA_CONSUMER, ControlSettings(settings)),
      commit_replies_(rd_kafka_queue_new(client_.get())) {
  for (const std::string& topic : settings.subscription.topics()) listed_topics_.push_back(client_.Topic(topic));
  const auto metadata = client_.Connect(listed_topics_.empty() ? nullptr : listed_topics_.front().get());
  broker_count_ = std::max(1, metadata->broker_cnt);
  id_ = client_.cluster_id();
}

bool Cluster::AddPartitions(rd_kafka_topic_t* only_topic, Timeout timeout, Leaders& leaders) {
  const rd_kafka_metadata_t* reply = nullptr;
  if (rd_kafka_metadata(client_.get(), only_topic == nullptr, only_topic, &reply, Millis(timeout))) return false;
  const Handle<const rd_kafka_metadata_t> metadata(reply);
  std::map<int32_t, std::string> addresses;
  for (const auto& broker : std::span(metadata->brokers, metadata->broker_cnt)) {
    addresses[broker.id] = fmt::format("{}:{}", broker.host, broker.port);
  }
  for (const auto& topic : std::span(metadata->topics, metadata->topic_cnt)) {
    if (!settings_.subscription.Includes(topic.topic)) continue;
    if (topic.err == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED) {
      throw RunError(fmt::format("Kafka at {} does not authorize this user for the topic {}; grant Describe and Read",
                                 settings_.client.servers, topic.topic));
    }
    for (const auto& partition : std::span(topic.partitions, topic.partition_cnt)) {
      leaders[{topic.topic, partition.id}] = addresses[partition.leader];
    }
  }
  return true;
}

std::optional<Leaders> Cluster::ListPartitions(Timeout timeout) {
  Leaders leaders;
  if (settings_.subscription.is_pattern() && !AddPartitions(nullptr, timeout, leaders)) return std::nullopt;
  for (const auto& topic : listed_topics_) {
    if (!AddPartitions(topic.get(), timeout, leaders)) return std::nullopt;
  }
  if (const std::string now = client_.cluster_id(); now != id_) {
    throw RunError(fmt::format(R"(Kafka at {} was the cluster "{}", and is now "{}", whose offsets mean other records)",
                               settings_.client.servers, id_, now));
  }
  return leaders;
}

std::optional<OffsetMap> Cluster::EndOffsets(const std::vector<PartitionId>& partitions, Timeout timeout) {
  return LookUpEdge(client_, partitions, RD_KAFKA_OFFSET_END, timeout);
}

std::optional<std::map<PartitionId, Bounds>> Cluster::BoundsOf(const std::map<PartitionId, Cursor>& cursors,
                                                               Timeout timeout) {
  std::vector<PartitionId> partitions;
  OffsetMap times;
  bool needs_stable = false;
  for (const auto& [partition, cursor] : cursors) {
    partitions.push_back(partition);
    if (cursor.from == Cursor::From::kTime) times[partition] = cursor.value;
    needs_stable |= cursor.from == Cursor::From::kTime || cursor.from == Cursor::From::kEnd ||
                    (settings_.settle.bounded && !cursor.end);
  }

  // In this order, records that arrive meanwhile cannot put an offset beyond the end, or slip past a time.
  const auto first = LookUpEdge(client_, partitions, RD_KAFKA_OFFSET_BEGINNING, timeout);
  if (!first) return std::nullopt;
  const auto stable = needs_stable && settings_.read_committed ? LookUpEdge(Client(RD_KAFKA_CONSUMER, settings_.client),
                                                                            partitions, RD_KAFKA_OFFSET_END, timeout)
                                                               : EndOffsets(partitions, timeout);
  const auto at_time = stable ? LookUpOffsets(client_, times, timeout) : std::nullopt;
  const auto end = at_time ? EndOffsets(partitions, timeout) : std::nullopt;
  if (!end) return std::nullopt;

  std::map<PartitionId, Bounds> bounds;
  for (const PartitionId& partition : partitions) {
    bounds[partition] = {first->at(partition), stable->at(partition), end->at(partition)};
  }
  for (const auto& [partition, offset] : *at_time) bounds[partition].at_time = offset;
  return bounds;
}

std::map<PartitionId, GroupCommit> Cluster::GroupCommits(const std::vector<PartitionId>& partitions) {
  return ReadGroupCommits(client_, settings_, partitions, kGroupOffsetsTimeout);
}

OffsetMap Cluster::GroupOffsets(const std::vector<PartitionId>& partitions) {
  OffsetMap offsets;
  for (const auto& [partition, commit] : GroupCommits(partitions)) offsets[partition] = commit.offset;
  return offsets;
}

std::map<PartitionId, Cursor> Cluster::StartCursors(const Leaders& leaders) {
  for (const StartRule& rule : settings_.starts) {
    for (const auto& [id, offset] : rule.offsets) {
      if (!leaders.contains(id)) throw RunError(fmt::format("start_mode.offsets: {} does not exist", id.Describe()));
    }
  }
  std::vector<PartitionId> by_group;
  for (const auto& [id, leader] : leaders) {
    if (settings_.StartOf(id.topic).UsesGroupOffset(id)) by_group.push_back(id);
  }
  const auto committed = GroupOffsets(by_group);
  std::map<PartitionId, Cursor> cursors;
  for (const auto& [id, leader] : leaders) {
    const auto found = committed.find(id);
    cursors[id] =
        settings_.StartOf(id.topic).Apply(id, found == committed.end() ? std::nullopt : std::optional(found->second));
  }
  if (committed.size() < by_group.size() && settings_.starts.front().reset == OffsetReset::kLatest) {
    LogWarning(
        "the consumer group {} has no offset for {} partitions of {}, so they start at their end; to read what "
        "they hold, set start_mode = earliest",
        settings_.group, by_group.size() - committed.size(), settings_.subscription.text());
  }
  return cursors;
}

void Cluster::Commit(const OffsetMap& offsets) {
  if (offsets.empty()) return;
  const bool last_was_taken = pending_commits_ == 0 && failed_commits_ == sent_.failures;
  if (last_was_taken && offsets == sent_.offsets && Clock::now() < sent_.at + kCommitRenewal) return;
  sent_ = {offsets, failed_commits_, Clock::now()};
  ++pending_commits_;
  const auto on_reply = [](rd_kafka_t*, rd_kafka_resp_err_t error, rd_kafka_topic_partition_list_t* list, void* self) {
    static_cast<Cluster*>(self)->OnCommitted(error, list);
  };
  const auto error = rd_kafka_commit_queue(client_.get(), ToList(offsets).get(), commit_replies_.get(), on_reply, this);
  if (error) OnCommitted(error, nullptr);
}

void Cluster::OnCommitted(rd_kafka_resp_err_t error, const rd_kafka_topic_partition_list_t* offsets) {
  error = FirstError(error, offsets);
  // Counted always, and logged ever more rarely.
  if (const int failures = error ? ++failed_commits_ : 0; failures > 0 && (failures & (failures - 1)) == 0) {
    LogWarning("cannot commit offsets to the consumer group {} (failure {}): {}{}. The checkpoint is not affected",
               settings_.group, failures, rd_kafka_err2str(error),
               error == RD_KAFKA_RESP_ERR_UNKNOWN_MEMBER_ID ? "; other consumers have joined this group" : "");
  }
  --pending_commits_;
}

bool Cluster::AwaitCommits(Timeout timeout) {
  const Deadline deadline = Clock::now() + timeout;
  rd_kafka_queue_poll_callback(commit_replies_.get(), 0);
  // In short steps, since another thread may be the one to take the reply.
  while (pending_commits_ > 0 && Clock::now() < deadline) rd_kafka_queue_poll_callback(commit_replies_.get(), 20);
  return pending_commits_ == 0;
}

}  // namespace etl::kafka

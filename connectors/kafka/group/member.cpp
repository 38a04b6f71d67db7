#include "connectors/kafka/group/member.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <utility>
#include <vector>

#include "engine/log.h"

namespace etl::kafka {
namespace {

constexpr Timeout kPollWait(100);
constexpr Timeout kAnswerWait(6000);
constexpr Timeout kCommitWait(2000);

PartitionId PartitionOf(std::string_view split) {
  std::optional<PartitionId> id = PartitionId::Parse(split);
  if (!id) throw RunError(fmt::format("{} names no partition", split));
  return *std::move(id);
}

std::vector<PartitionId> PartitionsOf(std::span<const std::string> splits) {
  std::vector<PartitionId> partitions;
  for (const std::string& split : splits) partitions.push_back(PartitionOf(split));
  return partitions;
}

std::vector<PartitionId> PartitionsOf(const Leaders& leaders) {
  std::vector<PartitionId> partitions;
  for (const auto& [id, leader] : leaders) partitions.push_back(id);
  return partitions;
}

}  // namespace

std::map<std::string, std::string> MemberProperties(Properties config) {
  std::map<std::string, std::string> properties;
  for (const std::string key : {"session.timeout.ms", "heartbeat.interval.ms", "max.poll.interval.ms"}) {
    const std::optional<Property> given = TakeProperty(config, key);
    if (!given) continue;
    const std::string problem = CheckProperty(key, given->value).problem;
    if (!problem.empty()) throw JobError(given->where, fmt::format("the property {}: {}", key, problem));
    properties[key] = given->value;
  }
  return properties;
}

std::map<PartitionId, int64_t> ByPartition(const Offsets& offsets) {
  std::map<PartitionId, int64_t> by_partition;
  for (const auto& [split, offset] : offsets) by_partition[PartitionOf(split)] = offset;
  return by_partition;
}

GroupMember::GroupMember(SourceSettings settings, std::map<std::string, std::string> properties)
    : settings_(std::move(settings)),
      properties_(std::move(properties)),
      cluster_(settings_),
      seat_(std::make_unique<Seat>(settings_, properties_)),
      thread_([this](const std::stop_token& stop) {
        try {
          Follow(stop);
        } catch (...) {
          const std::scoped_lock lock(mutex_);
          failure_ = std::current_exception();
          Tell();
        }
      }) {}

void GroupMember::Follow(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    if (Clock::now() >= next_listing_) Subscribe();
    const std::optional<Seat::Rebalance> rebalance = seat_->Poll(kPollWait);
    std::unique_lock lock(mutex_);
    if (!lost_) Apply(rebalance);
    Tell();
    if (!lost_ || !held_.empty()) continue;

    // A new client claims nothing. The old one might join again as the owner of what others have by now.
    lock.unlock();
    seat_.reset();
    seat_ = std::make_unique<Seat>(settings_, properties_);
    topics_.clear();
    next_listing_ = {};
    lock.lock();
    lost_ = owes_answer_ = false;
  }
}

/// Patterns are matched here, since librdkafka's have another syntax.
void GroupMember::Subscribe() {
  const Subscription& subscription = settings_.subscription;
  std::set<std::string> topics(subscription.topics().begin(), subscription.topics().end());
  next_listing_ = kNever;
  if (subscription.is_pattern()) {
    const std::optional<Leaders> listed = cluster_.ListPartitions(kCommitWait);
    next_listing_ = Clock::now() + (listed ? DiscoveryInterval(settings_) : kPollWait);
    if (!listed) return;
    for (const auto& [id, leader] : *listed) topics.insert(id.topic);
  }
  if (topics.empty() || topics == topics_) return;
  seat_->Subscribe(topics);
  topics_ = std::move(topics);
}

void GroupMember::Apply(const std::optional<Seat::Rebalance>& rebalance) {
  using Kind = Seat::Rebalance::Kind;
  const bool is_given = rebalance && rebalance->kind == Kind::kGiven;
  if (is_given && owned_.empty()) member_id_ = seat_->member_id();
  // librdkafka tells of no loss that comes in the midst of a rebalance, but it does drop the member's id.
  const bool has_partitions = is_given || owes_answer_ || !owned_.empty();
  const bool dropped_out = has_partitions && (member_id_.empty() || seat_->member_id() != member_id_);
  if (dropped_out || (rebalance && rebalance->kind == Kind::kLost)) {
    lost_ = true;
    owned_.clear();
    return;
  }

  if (is_given) {
    owned_.insert(rebalance->partitions.begin(), rebalance->partitions.end());
    seat_->Answer();
  } else if (rebalance) {
    for (const PartitionId& id : rebalance->partitions) owned_.erase(id);
    owes_answer_ = true;
  }
  if (owes_answer_ && std::ranges::includes(owned_, held_)) {
    owes_answer_ = false;
    seat_->Answer();
  }
}

void GroupMember::Tell() {
  if (!listener_) return;
  if (failure_) {
    listener_(failure_);
  } else if (lost_ && !held_.empty()) {
    listener_(std::make_exception_ptr(Loss()));
  } else if (owned_ != held_) {
    listener_(nullptr);
  }
}

ShareLost GroupMember::Loss() const {
  return ShareLost(fmt::format("the consumer group {} has gone on without this process", settings_.group));
}

Share GroupMember::Take(Listener listener) {
  const Leaders all = List();
  const std::scoped_lock lock(mutex_);
  if (failure_) std::rethrow_exception(failure_);
  listener_ = std::move(listener);
  held_ = owned_;
  leaves_commits_to_sink_ = false;
  committed_.clear();
  Share share{.member = this,
              .group = settings_.group,
              .input = cluster_.id(),
              .leads = !all.empty() && held_.contains(all.begin()->first)};
  for (const PartitionId& id : held_) share.splits.push_back(id.Name());
  return share;
}

void GroupMember::Release() {
  const std::scoped_lock lock(mutex_);
  listener_ = nullptr;
  held_.clear();
}

Leaders GroupMember::List() {
  std::optional<Leaders> listed = cluster_.ListPartitions(kAnswerWait);
  if (listed) return *std::move(listed);
  throw PassingError(
      fmt::format("Kafka at {} does not answer: {}", settings_.client.servers, cluster_.TakeTrouble().cause));
}

Offsets GroupMember::Resolve(const std::map<PartitionId, Cursor>& cursors) {
  const auto bounds = cluster_.BoundsOf(cursors, kAnswerWait);
  if (!bounds) {
    throw PassingError(fmt::format("cannot find where to begin in {}: a leader in Kafka at {} does not answer",
                                   settings_.subscription.text(), settings_.client.servers));
  }
  Offsets offsets;
  for (const auto& [id, cursor] : cursors) {
    const Settled settled = Settle(id, cursor, bounds->at(id), settings_.settle);
    if (!settled.warning.empty()) Log(LogLevel::kWarning, settled.warning);
    offsets[id.Name()] = settled.cursor.value;
  }
  return offsets;
}

Offsets GroupMember::StartOffsets() { return Resolve(cluster_.StartCursors(List())); }

Offsets GroupMember::FirstOffsets(std::span<const std::string> splits) {
  std::map<PartitionId, Cursor> cursors;
  for (const PartitionId& id : PartitionsOf(splits)) cursors[id] = {Cursor::From::kFirst};
  return Resolve(cursors);
}

bool GroupMember::HasBegun(const Share& /*share*/) { return !cluster_.GroupOffsets(PartitionsOf(List())).empty(); }

Offsets GroupMember::Claim(const Share& share) {
  for (const auto& [id, offset] : cluster_.GroupOffsets(PartitionsOf(share.splits))) committed_[id.Name()] = offset;
  return committed_;
}

std::set<std::string> GroupMember::Notes(const Share& share) {
  std::set<std::string> notes;
  for (const auto& [id, commit] : cluster_.GroupCommits(PartitionsOf(share.splits))) notes.insert(commit.note);
  return notes;
}

Offsets GroupMember::ClaimForTransactions(const Share& share, Timeout patience) {
  leaves_commits_to_sink_ = true;
  ClientSettings stable = settings_.client;
  stable.properties["group.id"] = settings_.group;
  stable.properties["isolation.level"] = "read_committed";
  Client client(RD_KAFKA_CONSUMER, stable);
  Offsets offsets;
  for (const auto& [id, commit] : ReadGroupCommits(client, settings_, PartitionsOf(share.splits), patience)) {
    offsets[id.Name()] = commit.offset;
  }
  return offsets;
}

void GroupMember::RequireShare() const {
  const std::scoped_lock lock(mutex_);
  if (lost_ || seat_->is_lost() || seat_->member_id() != member_id_) throw Loss();
}

GroupMetadata GroupMember::ProveMembership() const {
  GroupMetadata metadata = seat_->metadata();
  RequireShare();  // Afterwards, so that the metadata is that of the member which got the share.
  return metadata;
}

rd_kafka_resp_err_t GroupMember::Send(const Offsets& offsets) {
  if (offsets == committed_) return RD_KAFKA_RESP_ERR_NO_ERROR;
  const rd_kafka_resp_err_t error = seat_->Commit(ByPartition(offsets), kCommitWait);
  if (!error) committed_ = offsets;
  return error;
}

void GroupMember::Commit(const Offsets& offsets) {
  const Deadline deadline = Clock::now() + settings_.unavailable_timeout;
  while (true) {
    RequireShare();
    const rd_kafka_resp_err_t error = Send(offsets);
    if (!error) return;
    const std::string problem =
        fmt::format("cannot commit offsets to the consumer group {}: {}", settings_.group, rd_kafka_err2str(error));
    if (IsForbidden(error)) throw RunError(problem);
    if (Clock::now() >= deadline) throw PassingError(problem);
    std::this_thread::sleep_for(kPollWait);
  }
}

bool GroupMember::TryCommit(const Offsets& offsets) {
  if (leaves_commits_to_sink_) return true;
  const rd_kafka_resp_err_t error = Send(offsets);
  const bool has_failed = error && error != RD_KAFKA_RESP_ERR_REBALANCE_IN_PROGRESS;
  if (has_failed && std::has_single_bit(static_cast<unsigned>(++failed_commits_))) {
    LogWarning("cannot commit offsets to the consumer group {} (failure {}): {}", settings_.group, failed_commits_,
               rd_kafka_err2str(error));
  }
  return !error;
}

Positions GroupMember::ToPositions(const Offsets& offsets) const {
  Positions positions;
  for (const auto& [split, offset] : offsets) {
    positions[split] = ToPosition({{Cursor::From::kOffset, offset}, cluster_.id()});
  }
  return positions;
}

Offsets GroupMember::ToOffsets(const Positions& positions) const {
  Offsets offsets;
  for (const auto& [split, position] : positions) {
    if (const std::optional<SavedCursor> saved = FromPosition(position)) offsets[split] = saved->cursor.value;
  }
  return offsets;
}

}  // namespace etl::kafka

#include "connectors/kafka/partition_tracker.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "engine/checkpoint/format.h"
#include "engine/log.h"
#include "engine/run_error.h"
#include "engine/stamps.h"

namespace etl::kafka {
namespace {

using std::chrono::seconds;

constexpr seconds kRequestTimeout(3);
constexpr seconds kWatchTick(1);
constexpr seconds kProbeInterval(5);
constexpr seconds kReportInterval(30);
constexpr seconds kLongestUnreadCheck(60);
constexpr seconds kLastCommitWait(5);

bool HasTopic(const auto& by_partition, const std::string& topic) {
  const auto next = by_partition.lower_bound({topic, 0});
  return next != by_partition.end() && next->first.topic == topic;
}

}  // namespace

std::string Partition::Describe(int64_t position) const {
  return fmt::format("{}, offset {}", id.Describe(), position);
}

PartitionTracker::PartitionTracker(const SourceSettings& settings, int lanes, StepContext& context)
    : settings_(settings),
      context_(context),
      cluster_(settings),
      cluster_id_(settings.embedded ? "embedded" : cluster_.id()),
      inboxes_(lanes) {}

PartitionTracker::~PartitionTracker() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  on_stop_.notify_all();
  if (watcher_.joinable()) watcher_.join();
}

Positions PartitionTracker::Start(const std::optional<Positions>& saved) {
  const int64_t start_time = UnixMillis();
  ListAtStart();
  if (saved) {
    AddFromCheckpoint(*saved);
  } else {
    AddByStartRule();
  }

  std::string problem = SettleWaiting();
  if (!problem.empty() && context_.Pause(Timeout(500))) {  // A new topic's leaders take a moment.
    leaders_ = cluster_.ListPartitions(kRequestTimeout).value_or(leaders_);
    problem = SettleWaiting();
  }
  const bool none_answers = std::ranges::none_of(partitions_, [](const auto& entry) { return entry.second.settled; });
  const bool all_led = std::ranges::none_of(leaders_, [](const auto& entry) { return entry.second.empty(); });
  if (!problem.empty() && none_answers && all_led) {
    const std::string cause = cluster_.TakeTrouble().cause;
    throw PassingError(
        fmt::format("{}{}{}; check the broker's advertised.listeners", problem, cause.empty() ? "" : ": ", cause));
  }

  Positions positions;
  for (auto& [id, partition] : partitions_) {
    // Without a leader there is no end to ask for, and by the time that there is one, it may have moved.
    if (partition.start.from == Cursor::From::kEnd) partition.start = {Cursor::From::kTime, start_time};
    positions[id.Name()] = PositionOf(partition.start);
  }
  watcher_ = std::thread([this] {
    try {
      Watch();
    } catch (...) {
      if (!stopping_) context_.Fail(std::current_exception());
    }
  });
  return positions;
}

void PartitionTracker::ListAtStart() {
  const std::string& servers = settings_.client.servers;
  auto listed = cluster_.ListPartitions(2 * kRequestTimeout);
  if (!listed)
    throw PassingError(fmt::format("Kafka at {} does not answer: {}", servers, cluster_.TakeTrouble().cause));
  leaders_ = std::move(*listed);

  const Subscription& subscription = settings_.subscription;
  for (const std::string& topic : subscription.topics()) {
    if (HasTopic(leaders_, topic)) continue;
    const std::string problem = fmt::format("the topic {} does not exist in Kafka at {}", topic, servers);
    if (settings_.settle.bounded) throw RunError(problem + "; check its name, or create it");
    if (settings_.discovery_interval) LogWarning("{}; it will be read once it does", problem);
    awaited_topics_.insert(topic);
  }
  if (subscription.is_pattern() && leaders_.empty()) {
    const std::string problem =
        fmt::format("no topic in Kafka at {} matches the pattern {} with its whole name", servers, subscription.text());
    if (!settings_.discovery_interval) throw RunError(problem);
    LogWarning("{}; waiting for one", problem);
  }
}

void PartitionTracker::AddByStartRule() {
  for (const auto& [id, cursor] : cluster_.StartCursors(leaders_)) Add(id, cursor);
}

void PartitionTracker::AddFromCheckpoint(const Positions& saved) {
  std::map<PartitionId, Cursor> cursors;
  for (const auto& [name, position] : saved) {
    const auto id = PartitionId::Parse(name);
    const auto entry = FromPosition(position);
    if (!id || !entry) {
      throw RunError(
          fmt::format("the checkpoint's position of {} is not one that this Kafka source can read; to start "
                      "afresh, remove the job's checkpoint folder. {}",
                      name, checkpoint::kReplayCaution));
    }
    if (entry->cluster != cluster_id_) {
      throw RunError(
          fmt::format("the checkpoint holds offsets of the Kafka cluster \"{}\", but {} is the cluster "
                      "\"{}\"; check bootstrap.servers, or give this run another checkpoint folder",
                      entry->cluster, settings_.client.servers, cluster_id_));
    }
    if (settings_.subscription.Includes(id->topic)) cursors[*id] = entry->cursor;
  }
  if (settings_.embedded) {
    LogWarning(
        "the embedded cluster is new in each run, so its records are all read again, whatever the checkpoint says");
    return AddByStartRule();
  }

  for (const auto& [id, cursor] : cursors) {
    if (leaders_.contains(id)) continue;
    const std::string problem = fmt::format("{} is in the checkpoint, but no longer in Kafka", id.Describe());
    if (settings_.settle.fail_on_data_loss) {
      throw RunError(problem + "; to go on without what it held, set fail_on_data_loss = false");
    }
    LogWarning("{}; going on, since fail_on_data_loss = false", problem);
  }
  for (const auto& [id, leader] : leaders_) {
    if (const auto found = cursors.find(id); found != cursors.end()) {
      Add(id, found->second);
    } else if (settings_.settle.bounded && HasTopic(cursors, id.topic) && cursors.begin()->second.end) {
      LogInfo("{} is newer than this batch, which does not read it", id.Describe());
    } else if (!settings_.settle.shared) {
      LogInfo("{} is new; reading it from its first offset", id.Describe());
      Add(id, {Cursor::From::kFirst});
    }
  }
}

void PartitionTracker::Add(const PartitionId& id, const Cursor& cursor) {
  const std::scoped_lock lock(mutex_);
  const size_t lane = partitions_.size() % inboxes_.size();
  partitions_.try_emplace(id, id, static_cast<int>(lane), cursor);
  ++inboxes_[lane].waiting;
}

/// Hands over each waiting partition whose leader answers. Returns why another must wait on, if one must.
std::string PartitionTracker::SettleWaiting() {
  std::string problem;
  std::map<std::string, std::map<PartitionId, Cursor>> by_leader;
  for (const auto& [id, partition] : partitions_) {
    if (partition.settled) continue;
    if (const auto leader = leaders_.find(id); leader != leaders_.end() && !leader->second.empty()) {
      by_leader[leader->second][id] = partition.start;
    } else {
      problem = LeaderProblem(id);
    }
  }
  for (const auto& [leader, cursors] : by_leader) {
    const auto bounds = stopping_ ? std::nullopt : cluster_.BoundsOf(cursors, kRequestTimeout);
    const auto ends = bounds ? EndsByTime(cursors) : std::nullopt;
    if (!bounds || !ends) {
      problem = LeaderProblem(cursors.begin()->first);
      continue;
    }
    for (const auto& [id, cursor] : cursors) {
      Partition& partition = partitions_.at(id);
      partition.start = SettleAloud(id, cursor, bounds->at(id));
      if (const auto end = ends->find(id); end != ends->end() && end->second.at_time) {
        partition.start.end =
            std::min(partition.start.end, std::max<std::optional<int64_t>>(end->second.at_time, partition.start.value));
      }
      partition.progress = partition.start.value;
      partition.probed_end = bounds->at(id).end;
      partition.settled = true;
    }
    const std::scoped_lock lock(mutex_);
    for (const auto& [id, cursor] : cursors) {
      Partition& partition = partitions_.at(id);
      inboxes_[partition.lane].ready.push_back(&partition);
      --inboxes_[partition.lane].waiting;
      settled_.push_back(&partition);
    }
  }
  return problem;
}

/// Asks where `start_mode.end_timestamp` lies, in the partitions that have one and no end yet.
std::optional<std::map<PartitionId, Bounds>> PartitionTracker::EndsByTime(
    const std::map<PartitionId, Cursor>& cursors) {
  std::map<PartitionId, Cursor> times;
  for (const auto& [id, cursor] : cursors) {
    const std::optional<int64_t> time = settings_.StartOf(id.topic).end_timestamp;
    if (time && !cursor.end) times[id] = {Cursor::From::kTime, *time};
  }
  if (times.empty()) return std::map<PartitionId, Bounds>();
  return cluster_.BoundsOf(times, kRequestTimeout);
}

Cursor PartitionTracker::SettleAloud(const PartitionId& id, const Cursor& cursor, const Bounds& bounds) const {
  SettleRule rule = settings_.settle;
  rule.bounded |= settings_.embedded;  // Its partitions never grow, and each is read to its end before the next.
  const Settled settled = Settle(id, cursor, bounds, rule);
  if (!settled.warning.empty()) Log(LogLevel::kWarning, settled.warning);
  if (!cursor.end && settled.cursor.end && bounds.stable < bounds.end) {
    LogInfo("{}: this batch ends at offset {} of {}, before what is still being written or is in an open transaction",
            id.Describe(), bounds.stable, bounds.end);
  }
  return settled.cursor;
}

std::string PartitionTracker::LeaderProblem(const PartitionId& id) const {
  const auto leader = leaders_.find(id);
  if (leader == leaders_.end())
    return fmt::format("{} no longer exists in Kafka at {}", id.Describe(), settings_.client.servers);
  if (leader->second.empty())
    return fmt::format("{} has no leader in Kafka at {}", id.Describe(), settings_.client.servers);
  return fmt::format("the Kafka broker at {}, which leads {}, does not answer", leader->second, id.Describe());
}

PartitionTracker::Handover PartitionTracker::TakePartitions(int lane) {
  const std::scoped_lock lock(mutex_);
  if (lane >= std::ssize(inboxes_)) return {};
  return {std::exchange(inboxes_[lane].ready, {}), inboxes_[lane].waiting > 0};
}

Cursor PartitionTracker::Recover(const Partition& partition, const Cursor& cursor) {
  const auto bounds = cluster_.BoundsOf({{partition.id, cursor}}, kRequestTimeout);
  const Cursor next = bounds ? SettleAloud(partition.id, cursor, bounds->at(partition.id)) : cursor;
  if (next == cursor) {
    LogWarning("{}: the broker calls it out of range; trying again", partition.Describe(cursor.value));
    context_.Pause(kWatchTick);
  }
  return next;
}

Backlog PartitionTracker::backlog() const {
  Backlog backlog{.unit = "offsets"};
  int64_t left = 0;
  const std::scoped_lock lock(mutex_);
  for (const Partition* partition : settled_) {
    const int64_t next = partition->progress;
    const int64_t present_end = std::max<int64_t>(partition->probed_end, partition->fetched_end);
    const int64_t lag = std::max<int64_t>(0, partition->start.end.value_or(present_end) - next);
    backlog.partitions.push_back({partition->id.topic, partition->id.index, lag});
    backlog.done += next - partition->start.value;
    left += lag;
  }
  if (std::ranges::all_of(inboxes_, [](const Inbox& inbox) { return inbox.waiting == 0; })) backlog.left = left;
  return backlog;
}

void PartitionTracker::CommitToGroup(const Positions& positions, bool last) {
  if (!settings_.commit_on_checkpoint || settings_.settle.shared) return;
  std::map<PartitionId, int64_t> offsets;
  for (const auto& [name, position] : positions) {
    const auto id = PartitionId::Parse(name);
    const auto saved = FromPosition(position);
    if (id && saved && saved->cursor.from == Cursor::From::kOffset && settings_.subscription.Includes(id->topic)) {
      offsets[*id] = saved->cursor.value;
    }
  }
  // While one commit is unanswered, more would only pile up behind it. The next checkpoint makes up for this one.
  if (last || cluster_.AwaitCommits(Timeout(0))) cluster_.Commit(offsets);
  if (last && !cluster_.AwaitCommits(kLastCommitWait)) {
    LogWarning(
        "cannot commit offsets to the consumer group {}: Kafka at {} does not answer. The checkpoint is not "
        "affected",
        settings_.group, settings_.client.servers);
  }
}

bool PartitionTracker::Sleep(Clock::duration duration) {
  std::unique_lock lock(mutex_);
  return !on_stop_.wait_for(lock, duration, [&] { return stopping_.load(); });
}

void PartitionTracker::Watch() {
  const auto& discovery = settings_.discovery_interval;
  const Clock::duration tick = std::clamp<Clock::duration>(discovery.value_or(kWatchTick), Timeout(100), kWatchTick);
  Clock::duration list_interval = discovery.value_or(kProbeInterval);
  Deadline next_list = Clock::now() + list_interval;
  Deadline next_probe = Clock::now();
  Deadline next_warning;
  Deadline troubled_since = kNever;
  std::string last_problem;
  std::string cause;

  while (Sleep(tick)) {
    cluster_.AwaitCommits(Timeout(0));
    const Deadline now = Clock::now();
    const ConnectionTrouble trouble = cluster_.TakeTrouble();
    if (!trouble.cause.empty()) cause = trouble.cause;
    const bool list = troubled_since != kNever || now >= next_list;
    if (!list && now < next_probe && trouble.cause.empty()) continue;

    std::string problem = Inspect(list);
    // A prompt refusal means that the leader has moved or the topic has gone, and a listing tells which.
    if (!problem.empty() && !list && Clock::now() - now < kRequestTimeout) problem = Inspect(/*list=*/true);
    if (stopping_) return;
    troubled_ = !problem.empty();
    next_probe = now + kProbeInterval;
    if (now >= next_list) {
      if (!discovery) list_interval = std::min<Clock::duration>(2 * list_interval, kLongestUnreadCheck);
      next_list = now + list_interval;
    }

    if (problem.empty()) {
      if (troubled_since != kNever) LogInfo("all partitions of {} can be read now", settings_.subscription.text());
      troubled_since = kNever;
      cause.clear();
      continue;
    }
    if (std::string latest = cluster_.TakeTrouble().cause; !latest.empty()) cause = std::move(latest);
    if (std::exchange(last_problem, problem) != problem || troubled_since == kNever) next_warning = now;
    if (troubled_since == kNever) troubled_since = now;
    if (!cause.empty()) problem += fmt::format(" ({})", cause);
    const auto limit = settings_.unavailable_timeout;
    if (Clock::now() - troubled_since >= limit) {
      throw PassingError(fmt::format("{}; gave up after {} ms (unavailable.timeout-millis)", problem, limit.count()));
    }
    if (now >= next_warning) {
      LogWarning("{}; waiting for up to {} ms in all", problem, limit.count());
      next_warning = now + kReportInterval;
    }
  }
}

/// Returns why a partition cannot be read, if one cannot.
std::string PartitionTracker::Inspect(bool list) {
  if (list || !awaited_topics_.empty()) {
    auto listed = cluster_.ListPartitions(kRequestTimeout);
    if (!listed) return fmt::format("Kafka at {} does not answer", settings_.client.servers);
    leaders_ = std::move(*listed);
    Discover();
  }
  if (std::string problem = SettleWaiting(); !problem.empty()) return problem;
  if (std::string problem = ProbeLeaders(); !problem.empty()) return problem;
  if (awaited_topics_.empty() || settings_.discovery_interval) return "";
  return fmt::format("the topic {} does not exist in Kafka at {}", *awaited_topics_.begin(), settings_.client.servers);
}

void PartitionTracker::Discover() {
  if (settings_.settle.bounded) return;
  for (const auto& [id, leader] : leaders_) {
    if (partitions_.contains(id) || settings_.settle.shared) continue;
    if (settings_.discovery_interval || awaited_topics_.contains(id.topic)) {
      LogInfo("{} is new; reading it from its first offset", id.Describe());
      ++unannounced_;
      Add(id, {Cursor::From::kFirst});
      partitions_.at(id).found_later = true;
    } else if (reported_.insert(id).second) {
      LogWarning(
          "{} is new and stays unread until the job restarts; to read such partitions at once, set "
          "partition-discovery.interval-millis",
          id.Describe());
    }
  }
  std::erase_if(awaited_topics_, [&](const std::string& topic) { return HasTopic(leaders_, topic); });
}

/// Asks each leader for its end offsets, which shows that it answers and how far behind the job is.
std::string PartitionTracker::ProbeLeaders() {
  const bool may_vanish = !settings_.settle.fail_on_data_loss && !settings_.settle.bounded;
  std::map<std::string, std::vector<PartitionId>> by_leader;
  for (auto& [id, partition] : partitions_) {
    if (partition.start.end && partition.progress >= *partition.start.end) continue;
    const auto leader = leaders_.find(id);
    if (leader == leaders_.end() && may_vanish) {
      partition.probed_end = 0;
      partition.fetched_end = 0;
      if (reported_.insert(id).second) LogWarning("{}; going on, since fail_on_data_loss = false", LeaderProblem(id));
    } else if (leader == leaders_.end() || leader->second.empty()) {
      return LeaderProblem(id);
    } else {
      by_leader[leader->second].push_back(id);
    }
  }
  for (const auto& [leader, ids] : by_leader) {
    const auto ends = stopping_ ? std::nullopt : cluster_.EndOffsets(ids, kRequestTimeout);
    if (!ends) return LeaderProblem(ids.front());
    for (const auto& [id, end] : *ends) partitions_.at(id).probed_end = end;
  }
  return "";
}

}  // namespace etl::kafka

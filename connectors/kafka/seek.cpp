#include "connectors/kafka/seek.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "connectors/kafka/cluster.h"
#include "engine/data/text.h"
#include "engine/run_error.h"

namespace etl::kafka {
namespace {

using Cursors = std::map<PartitionId, Cursor>;
using SavedCursors = std::map<PartitionId, SavedCursor>;

constexpr std::chrono::seconds kSeekTimeout(5);

/// Of the topics that the source still reads.
SavedCursors SubscribedCursors(const SourceSettings& settings, const Positions& saved) {
  if (settings.embedded) throw RunError("the embedded cluster is new in each run, and is always read from its start");
  SavedCursors cursors;
  for (const auto& [name, position] : saved) {
    const std::optional<PartitionId> id = PartitionId::Parse(name);
    const std::optional<SavedCursor> cursor = FromPosition(position);
    if (!id || !cursor) throw RunError(fmt::format("the position of {} is not one that a Kafka source can read", name));
    if (settings.subscription.Includes(id->topic)) cursors[*id] = *cursor;
  }
  return cursors;
}

/// The partitions of a source as they are now.
class Survey {
 public:
  explicit Survey(const SourceSettings& settings) : settings_(settings), cluster_(settings) {
    std::optional<Leaders> leaders = cluster_.ListPartitions(kSeekTimeout);
    if (!leaders) throw RunError(fmt::format("Kafka at {} does not answer", settings.client.servers));
    leaders_ = std::move(*leaders);
  }

  const std::string& cluster_id() const { return cluster_.id(); }

  /// Where the next run would begin in each partition that it would read.
  Cursors Resume(const SavedCursors& saved) const {
    Cursors cursors;
    for (const auto& [id, leader] : leaders_) {
      const auto next = saved.lower_bound({id.topic, 0});
      const bool topic_is_bounded = next != saved.end() && next->first.topic == id.topic && next->second.cursor.end;
      if (const auto found = saved.find(id); found != saved.end()) {
        cursors[id] = found->second.cluster == cluster_id() ? found->second.cursor : Cursor();
      } else if (!(settings_.settle.bounded && topic_is_bounded)) {
        cursors[id] = Cursor();
      }
    }
    return cursors;
  }

  /// Leaves out the partitions whose leader does not answer.
  std::map<PartitionId, Bounds> BoundsOf(const Cursors& cursors) {
    std::map<std::string, Cursors> by_leader;
    for (const auto& [id, cursor] : cursors) by_leader[leaders_.at(id)][id] = cursor;
    by_leader.erase("");
    std::map<PartitionId, Bounds> bounds;
    for (const auto& [leader, led] : by_leader) {
      if (auto answer = cluster_.BoundsOf(led, kSeekTimeout)) bounds.merge(*answer);
    }
    return bounds;
  }

 private:
  const SourceSettings& settings_;
  Cluster cluster_;
  Leaders leaders_;
};

Progress::Split MeasurePartition(const PartitionId& id, const Cursor& cursor, const Bounds& bounds,
                                 const SettleRule& rule) {
  Progress::Split split{.offset = cursor.value};
  try {
    const Settled settled = Settle(id, cursor, bounds, rule);
    if (cursor.from != Cursor::From::kOffset) split.offset = settled.cursor.value;
    split.problem = settled.warning;
  } catch (const RunError& problem) {
    split.problem = problem.what();
  }
  if (*split.offset <= bounds.end) split.lag = std::max<int64_t>(0, cursor.end.value_or(bounds.end) - *split.offset);
  return split;
}

void AddLags(const SourceSettings& settings, const SavedCursors& saved, Progress& progress) {
  Survey survey(settings);
  const Cursors cursors = survey.Resume(saved);
  const std::map<PartitionId, Bounds> bounds = survey.BoundsOf(cursors);
  for (const auto& [id, cursor] : cursors) {
    Progress::Split& split = progress.splits[id.Name()];
    if (saved.contains(id) && saved.at(id).cluster != survey.cluster_id()) {
      split.problem = fmt::format("the offset belongs to another Kafka cluster, \"{}\"", saved.at(id).cluster);
    } else if (!bounds.contains(id)) {
      split.problem = "its leader does not answer";
    } else {
      split = MeasurePartition(id, cursor, bounds.at(id), settings.settle);
    }
  }
  for (const auto& [id, cursor] : saved) {
    if (!cursors.contains(id)) progress.splits[id.Name()].problem = "it is no longer in Kafka";
  }
}

/// The cursors that the target moves, with the ends that a batch job has set itself.
Cursors Aim(Cursors cursors, const SeekTarget& target) {
  using Kind = SeekTarget::Kind;
  if (target.kind != Kind::kOffsets) {
    const Cursor::From from = target.kind == Kind::kEarliest ? Cursor::From::kFirst
                              : target.kind == Kind::kLatest ? Cursor::From::kEnd
                                                             : Cursor::From::kTime;
    for (auto& [id, cursor] : cursors) cursor = {from, target.time_ms, cursor.end};
    return cursors;
  }
  Cursors named;
  for (const auto& [name, offset] : target.offsets) {
    const std::optional<PartitionId> id = PartitionId::Parse(name);
    if (!id || !cursors.contains(*id)) {
      throw JobError(fmt::format("it reads no partition {}; name one as TOPIC-NUMBER", Excerpt(name)));
    }
    named[*id] = {Cursor::From::kOffset, offset, cursors.at(*id).end};
  }
  return named;
}

}  // namespace

Progress MeasurePartitions(const SourceSettings& settings, const Positions& saved) {
  Progress progress{.unit = "offsets"};
  try {
    const SavedCursors cursors = SubscribedCursors(settings, saved);
    for (const auto& [id, entry] : cursors) {
      Progress::Split& split = progress.splits[id.Name()];
      if (entry.cursor.from == Cursor::From::kOffset) split.offset = entry.cursor.value;
    }
    AddLags(settings, cursors, progress);
  } catch (const RunError& failure) {
    progress.failure = failure.what();
  }
  return progress;
}

Positions SeekPartitions(const SourceSettings& settings, const Positions& saved, const SeekTarget& target) {
  const SavedCursors cursors = SubscribedCursors(settings, saved);
  Survey survey(settings);
  const Cursors aimed = Aim(survey.Resume(cursors), target);
  const std::map<PartitionId, Bounds> all_bounds = survey.BoundsOf(aimed);
  Positions positions = saved;
  for (auto [id, cursor] : aimed) {
    if (!all_bounds.contains(id)) throw RunError(fmt::format("the leader of {} does not answer", id.Describe()));
    const Bounds& bounds = all_bounds.at(id);
    if (cursor.from == Cursor::From::kOffset && (cursor.value < bounds.first || cursor.value > bounds.end)) {
      throw JobError(fmt::format("{} can be read from offsets {} to {}, and not from {}", id.Describe(), bounds.first,
                                 bounds.end, cursor.value));
    }
    if (cursor.end > bounds.end) cursor.end.reset();  // The topic was created again.
    Cursor settled = Settle(id, cursor, bounds, settings.settle).cursor;
    settled.value = std::min(settled.value, settled.end.value_or(settled.value));
    positions[id.Name()] = ToPosition({settled, survey.cluster_id()});
  }
  return positions;
}

}  // namespace etl::kafka

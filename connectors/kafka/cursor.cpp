#include "connectors/kafka/cursor.h"

#include <absl/strings/numbers.h>
#include <fmt/core.h>

#include <algorithm>

#include "engine/run_error.h"

namespace etl::kafka {
namespace {

constexpr int64_t kPositionVersion = 1;

template <class T>
std::optional<T> PositionField(const Position& position, const std::string& key) {
  const auto found = position.find(key);
  if (found == position.end() || !std::holds_alternative<T>(found->second)) return std::nullopt;
  return std::get<T>(found->second);
}

}  // namespace

std::optional<PartitionId> PartitionId::Parse(std::string_view name) {
  const size_t dash = name.rfind('-');
  int32_t number = 0;
  if (dash == std::string_view::npos || dash == 0 || !absl::SimpleAtoi(std::string(name.substr(dash + 1)), &number)) {
    return std::nullopt;
  }
  return PartitionId{std::string(name.substr(0, dash)), number};
}

std::string PartitionId::Name() const { return fmt::format("{}-{}", topic, index); }

std::string PartitionId::Describe() const { return fmt::format("topic {}, partition {}", topic, index); }

Position ToPosition(const SavedCursor& saved) {
  const Cursor& cursor = saved.cursor;
  Position position{{"version", kPositionVersion}, {"cluster", saved.cluster}};
  if (cursor.from == Cursor::From::kOffset) position["offset"] = cursor.value;
  if (cursor.from == Cursor::From::kTime) position["timestamp"] = cursor.value;
  if (cursor.end) position["end"] = *cursor.end;
  return position;
}

std::optional<SavedCursor> FromPosition(const Position& position) {
  const auto cluster = PositionField<std::string>(position, "cluster");
  if (!cluster || PositionField<int64_t>(position, "version") != kPositionVersion) return std::nullopt;
  Cursor cursor;
  if (const auto time = PositionField<int64_t>(position, "timestamp")) cursor = {Cursor::From::kTime, *time};
  if (const auto offset = PositionField<int64_t>(position, "offset")) cursor = {Cursor::From::kOffset, *offset};
  cursor.end = PositionField<int64_t>(position, "end");
  return SavedCursor{cursor, *cluster};
}

bool StartRule::UsesGroupOffset(const PartitionId& partition) const {
  return mode == StartMode::kGroupOffsets || (mode == StartMode::kSpecificOffsets && !offsets.contains(partition));
}

Cursor StartRule::Apply(const PartitionId& partition, std::optional<int64_t> group_offset) const {
  using From = Cursor::From;
  if (mode == StartMode::kEarliest) return {From::kFirst};
  if (mode == StartMode::kLatest) return {From::kEnd};
  if (mode == StartMode::kTimestamp) return {From::kTime, timestamp};
  if (!UsesGroupOffset(partition)) {
    const int64_t offset = offsets.at(partition);
    if (offset >= 0) return {From::kOffset, offset};
    return {offset == kFirstOffset ? From::kFirst : From::kEnd};
  }
  if (group_offset) return {From::kOffset, *group_offset};
  if (reset == OffsetReset::kNone) {
    throw RunError(
        fmt::format("{}: the consumer group has no offset, and auto.offset.reset is none; choose a "
                    "start_mode",
                    partition.Describe()));
  }
  return {reset == OffsetReset::kEarliest ? From::kFirst : From::kEnd};
}

Settled Settle(const PartitionId& partition, Cursor cursor, const Bounds& bounds, const SettleRule& rule) {
  if (cursor.from == Cursor::From::kFirst) cursor.value = bounds.first;
  if (cursor.from == Cursor::From::kTime) cursor.value = bounds.at_time.value_or(bounds.stable);
  if (cursor.from == Cursor::From::kEnd) cursor.value = bounds.stable;
  cursor.from = Cursor::From::kOffset;
  cursor.end = rule.bounded ? std::optional(cursor.end.value_or(bounds.stable)) : std::nullopt;

  const int64_t farthest = std::max(cursor.value, cursor.end.value_or(0));
  if (farthest > bounds.end) {
    throw RunError(
        fmt::format("{}: offset {} is beyond the partition's end, {}. Was the topic deleted and created "
                    "again? {}",
                    partition.Describe(), farthest, bounds.end,
                    rule.shared ? "Stop all of the job's processes, and change its stored offsets"
                                : "Move the job with `etl-engine checkpoint rewind`"));
  }
  if (cursor.value >= bounds.first || cursor.finished()) return {cursor};

  const int64_t next = std::min(bounds.first, cursor.end.value_or(bounds.first));
  const std::string loss = fmt::format(
      "{}: the next offset to read is {}, but the earliest that Kafka still has is "
      "{}, so {} offsets were deleted unread",
      partition.Describe(), cursor.value, bounds.first, next - cursor.value);
  if (rule.fail_on_data_loss) throw RunError(loss + "; to go on without them, set fail_on_data_loss = false");
  cursor.value = next;
  return {cursor, loss + "; going on, since fail_on_data_loss = false"};
}

}  // namespace etl::kafka

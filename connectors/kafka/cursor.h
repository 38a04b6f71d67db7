#pragma once

// Where a partition is read from and up to. These decisions do no I/O.

#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "engine/plugin/source.h"

namespace etl::kafka {

struct PartitionId {
  std::string topic;
  int32_t index = 0;

  /// Reads "orders-2".
  static std::optional<PartitionId> Parse(std::string_view name);
  /// "orders-2", as checkpoints and `start_mode.offsets` have it.
  std::string Name() const;
  /// "topic orders, partition 2".
  std::string Describe() const;

  friend auto operator<=>(const PartitionId&, const PartitionId&) = default;
};

struct Cursor {
  /// All but kOffset still need the partition's leader, to become an offset.
  enum class From { kOffset, kFirst, kTime, kEnd };

  From from = From::kFirst;
  int64_t value = 0;           ///< The next offset to read, or the time in epoch milliseconds.
  std::optional<int64_t> end;  ///< The offset before which a batch job stops.

  bool finished() const { return from == From::kOffset && end && value >= *end; }
  friend bool operator==(const Cursor&, const Cursor&) = default;
};

/// A cursor in a checkpoint. Its `from` is not kEnd, which would mean something else in each run.
struct SavedCursor {
  Cursor cursor;
  std::string cluster;
};

Position ToPosition(const SavedCursor& saved);
/// Nothing if another kind of source wrote the position.
std::optional<SavedCursor> FromPosition(const Position& position);

enum class StartMode { kGroupOffsets, kEarliest, kLatest, kTimestamp, kSpecificOffsets };
enum class OffsetReset { kLatest, kEarliest, kNone };

/// Where a job with no checkpoint begins, in the topics of one table.
struct StartRule {
  static constexpr int64_t kFirstOffset = -2;
  static constexpr int64_t kEndOffset = -1;

  StartMode mode = StartMode::kGroupOffsets;
  int64_t timestamp = 0;
  std::map<PartitionId, int64_t> offsets;  ///< Each may be one of those two.
  OffsetReset reset = OffsetReset::kLatest;
  std::optional<int64_t> end_timestamp;  ///< Only in a batch job.

  /// As in SeaTunnel, a partition that `offsets` leaves out starts at its group's offset.
  bool UsesGroupOffset(const PartitionId& partition) const;
  /// Throws RunError if the group has no offset and `reset` is kNone.
  Cursor Apply(const PartitionId& partition, std::optional<int64_t> group_offset) const;
};

/// What a partition's leader says about it.
struct Bounds {
  int64_t first = 0;
  int64_t stable = 0;  ///< The end of what can be read now: `end`, or the start of an open transaction.
  int64_t end = 0;
  std::optional<int64_t> at_time;  ///< The first offset at or after a kTime cursor's time, if there is one.
};

struct SettleRule {
  bool bounded = false;
  bool fail_on_data_loss = true;
  bool shared = false;  ///< The consumer group gives out the partitions, and there is no checkpoint folder.
};

struct Settled {
  Cursor cursor;        ///< An offset, with an end if the job is bounded.
  std::string warning;  ///< Tells of records that were lost, if the rule allows that.
};

/// Turns a cursor into an offset within the bounds. Throws RunError if it lies beyond them, or if records were lost.
Settled Settle(const PartitionId& partition, Cursor cursor, const Bounds& bounds, const SettleRule& rule);

}  // namespace etl::kafka

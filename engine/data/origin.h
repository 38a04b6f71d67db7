#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "engine/data/column.h"

namespace etl {

/// A part of a source's input that one lane reads in order. It lives until the epoch of its last row is committed.
class Split {
 public:
  virtual ~Split() = default;
  /// The same in every run, and valid UTF-8: "orders-2". Safe on any thread.
  virtual std::string Name() const = 0;
  /// Names a record for a person: "topic orders, partition 2, offset 17". Safe on any thread, and may be slow.
  virtual std::string Describe(int64_t position) const = 0;
};

/// A split that is known only by its stored name, as in a spool or a dead letter.
class StoredSplit final : public Split {
 public:
  explicit StoredSplit(std::string name) : name_(std::move(name)) {}

  std::string Name() const override { return name_; }
  std::string Describe(int64_t position) const override { return name_ + ", position " + std::to_string(position); }

 private:
  std::string name_;
};

/// The stable names of the steps that a row has come through, beginning with its source.
using Route = std::vector<std::string>;

struct LargeRecord;

inline constexpr int64_t kNoTime = INT64_MIN;

/// The record that a row came from.
struct Origin {
  const Split* split = nullptr;
  int64_t position = 0;
  std::string_view record;       // Its bytes, if the job keeps dead letters; else empty.
  const Route* route = nullptr;  // Null until the row has left its source. Lives as long as the run's writers.
  std::string_view part;  // Which of the kept record's rows, by a number for each step that made several: "2.17".
  const LargeRecord* holder = nullptr;  // Owns the record, if that is large.
  int64_t time_ms = kNoTime;            // Since 1970: when the event happened, or else when its message was sent.
  int64_t watermark_ms = INT64_MIN;     // Of its lane just before it, if the row could be late by that.

  std::string Describe() const { return split->Describe(position); }
};

/// The origins of some rows, with the bytes of their records.
class Origins {
 public:
  Origins() = default;
  /// Whatever records these point to must outlive the list.
  explicit Origins(const std::vector<Origin>& origins);
  /// Of that many rows in a row, without records.
  static Origins Numbered(const Split* split, int64_t first_position, size_t rows);
  Origins(Origins&& other) noexcept { *this = std::move(other); }
  Origins& operator=(Origins&& other) noexcept;

  size_t size() const { return places_.size(); }
  Origin operator[](size_t row) const {
    static constexpr Rest kNoRest;
    const Place& place = places_[row];
    const Rest& rest = row < rests_.size() ? rests_[row] : kNoRest;
    return {place.split, place.position, rest.record,   place.route,
            rest.part,   rest.holder,    place.time_ms, rest.watermark_ms};
  }

  /// Copies the record, once for all its parts in a row. A large one that another list holds is shared instead.
  void Add(const Origin& origin) { origin.record.empty() ? Push(origin) : Push(WithKeptRecord(origin)); }
  /// Adds one of several rows that a step makes of one record or row. Its number is the same in every run.
  void AddPart(Origin origin, size_t number);
  /// Takes back all after the first `size`.
  void Truncate(size_t size) {
    places_.resize(size);
    rests_.resize(std::min(size, rests_.size()));
  }
  void Reserve(size_t rows) { places_.reserve(rows); }
  void Clear();

  /// The given rows, in that order. The records stay shared.
  Origins Select(std::span<const RowIndex> rows) const;
  /// As Select, where each is the part with that number of the given row.
  Origins SelectParts(std::span<const RowIndex> rows, std::span<const RowIndex> numbers) const;
  /// Without the last large record if it is shared, so that its many parts do not each fill a buffer.
  size_t RetainedBytes() const {
    return size() * sizeof(Place) + rests_.size() * sizeof(Rest) + record_bytes_ - shared_bytes_;
  }

 private:
  // An origin is held in two parts, since most rows have nothing of the second.
  struct Place {
    const Split* split = nullptr;
    int64_t position = 0;
    const Route* route = nullptr;
    int64_t time_ms = kNoTime;
  };
  struct Rest {
    std::string_view record;
    std::string_view part;
    const LargeRecord* holder = nullptr;
    int64_t watermark_ms = INT64_MIN;
  };

  void Push(const Origin& origin) {
    if (!origin.record.empty() || !origin.part.empty() || origin.watermark_ms != INT64_MIN) PushRest(origin);
    places_.push_back({origin.split, origin.position, origin.route, origin.time_ms});
  }
  void PushRest(const Origin& origin);
  Origin WithKeptRecord(Origin origin);
  std::string_view Keep(std::string_view bytes);

  std::vector<Place> places_;
  std::vector<Rest> rests_;  // Need reach only to the last row that has any.
  std::vector<std::shared_ptr<const void>> records_;
  size_t record_bytes_ = 0;
  size_t shared_bytes_ = 0;
  std::span<char> room_;  // What is unused of the last buffer.
};

}  // namespace etl

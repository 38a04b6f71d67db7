#include "engine/runtime/watermark_tracker.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <set>
#include <unordered_map>
#include <utility>

#include "engine/data/event_time_text.h"
#include "engine/plan/plan.h"
#include "engine/plan/time_field.h"

namespace etl {
namespace {

/// A lane asks its reader about this many splits after every batch, and about more only once in a while.
constexpr size_t kFewSplits = 32;
constexpr std::chrono::milliseconds kBetweenLooks(100);

Batch WithWatermarks(const Batch& batch, std::span<const std::pair<size_t, int64_t>> stamps) {
  Origins origins;
  origins.Reserve(batch.size());
  std::vector<RowKind> kinds;
  for (size_t row = 0; row < batch.size(); ++row) {
    Origin origin = batch.origin(row);
    if (!stamps.empty() && stamps.front().first == row) {
      origin.watermark_ms = stamps.front().second;
      stamps = stamps.subspan(1);
    }
    origins.Add(origin);
    if (batch.has_kinds()) kinds.push_back(batch.kind(row));
  }
  return {batch.table(), batch.columns(), std::move(origins), std::move(kinds)};
}

class LaneWatermark final : public WatermarkTracker {
 public:
  LaneWatermark(WatermarkSpec spec, EventTimes saved) : spec_(std::move(spec)), saved_(std::move(saved)) {
    saved_.erase("");  // Another lane's splits may have made it, so only the operators go by it.
    Follow({OpenSplit()});
  }

  Batch Observe(const Batch& batch, RowErrors& errors) override {
    if (batch.empty()) return batch;
    CountWait();
    has_read_ = true;
    const Column& times = TimesOf(batch);
    stamps_.clear();
    for (size_t row = 0; row < batch.size();) row = ObserveRun(batch, times, row, errors);
    return stamps_.empty() ? batch : WithWatermarks(batch, stamps_);
  }

  Watermark Poll(SourceReader& reader) override {
    if (!has_read_) CountWait();
    polled_at_ = Clock::now();
    if (!has_read_ || splits_.size() <= kFewSplits || polled_at_ >= looked_at_ + kBetweenLooks) Look(reader);
    has_read_ = false;
    // With no split left to wait for, time stands at the latest that any has shown, whichever was the last to go.
    RaiseTo(holding_.empty() ? latest_ : *holding_.begin());
    return {watermark_, holding_.empty()};
  }

  Deadline next_poll() const override {
    const bool may_change = !holding_.empty() && (spec_.idle_timeout_ms || awaits_input_ || polled_at_ != looked_at_);
    return may_change ? polled_at_ + kBetweenLooks : kNever;
  }

  EventTimes Snapshot() const override {
    EventTimes times;
    for (const Followed& split : splits_) {
      if (!is_opaque_ && split.greatest != kBeginningOfTime) times[split.name] = split.greatest;
    }
    if (latest_ != kBeginningOfTime) times[""] = latest_;
    return times;
  }

 private:
  struct Followed {
    std::string name;
    int64_t greatest = kBeginningOfTime;
    bool idle = false;
    std::optional<Clock::duration> quiet_since;  // By waited_. Only while it is caught up.
  };

  const Column& TimesOf(const Batch& batch) {
    if (table_ != batch.table()) path_ = FindTimeField(*batch.table(), spec_);
    table_ = batch.table();
    const Column* column = &batch.column(path_.front());
    for (const size_t member : std::span(path_).subspan(1)) column = column->child(member).get();
    return *column;
  }

  /// Takes in the rows from `row` on that have its split, and returns where they end.
  size_t ObserveRun(const Batch& batch, const Column& times, size_t row, RowErrors& errors) {
    const Split* const origin = batch.origin(row).split;
    Followed* const split = Find(origin);
    int64_t own = kBeginningOfTime;  // A row of no known split moves nothing.
    int64_t others = kBeginningOfTime;
    if (split != nullptr) {
      if (!split->idle) holding_.erase(holding_.find(split->greatest));
      own = split->greatest;
      others = holding_.empty() ? kEndOfTime : *holding_.begin();
    }
    for (; row < batch.size() && batch.origin(row).split == origin; ++row) {
      const std::optional<int64_t> time = EventTimeAt(times, row);
      if (!time || !FitsTimestamp(*time)) [[unlikely]] {
        errors.Add(row, CauseOfNoTime(times, row));
        continue;
      }
      if (*time - 1 <= watermark_) stamps_.emplace_back(row, watermark_);
      own = std::max(own, *time);
      RaiseTo(std::min(own, others));
    }
    latest_ = std::max(latest_, own);
    if (split != nullptr) {
      split->greatest = own;
      split->idle = false;
      split->quiet_since.reset();
      holding_.insert(own);
    }
    return row;
  }

  std::string CauseOfNoTime(const Column& times, size_t row) const {
    if (times.IsNull(row)) return fmt::format("the event time \"{}\" is null", spec_.field);
    return fmt::format("the event time \"{}\" is {}, which as milliseconds since 1970 is outside the years 1 to 9999",
                       spec_.field, times.Get<int64_t>(row));
  }

  void RaiseTo(int64_t time) {
    if (time != kBeginningOfTime) watermark_ = std::max(watermark_, time - spec_.delay_ms);
  }

  Followed* Find(const Split* origin) {
    if (only_ != nullptr) return only_;
    const auto [known, is_new] = by_origin_.try_emplace(origin, nullptr);
    if (is_new && origin != nullptr) {
      const auto found = by_name_.find(origin->Name());
      if (found != by_name_.end()) known->second = found->second;
    }
    return known->second;
  }

  /// Only the wait for a read is silence. One that lasts far past its deadline was spent on a checkpoint instead.
  void CountWait() { waited_ += std::min<Clock::duration>(Clock::now() - polled_at_, 2 * kBetweenLooks); }

  void Look(SourceReader& reader) {
    looked_at_ = polled_at_;
    std::optional<std::vector<OpenSplit>> told = reader.OpenSplits();
    is_opaque_ = !told;
    const std::vector<OpenSplit> open = told ? std::move(*told) : std::vector<OpenSplit>{{.name = "all rows"}};
    if (!std::ranges::equal(open, splits_, {}, &OpenSplit::name, &Followed::name)) Follow(open);
    if (!spec_.idle_timeout_ms) return;
    const std::chrono::milliseconds timeout(*spec_.idle_timeout_ms);
    for (size_t i = 0; i < open.size(); ++i) JudgeIdleness(splits_[i], open[i].caught_up, timeout);
  }

  void JudgeIdleness(Followed& split, bool caught_up, Clock::duration timeout) {
    if (!caught_up) split.quiet_since.reset();
    if (caught_up && !split.quiet_since) split.quiet_since = waited_;
    const bool idle = split.quiet_since && waited_ - *split.quiet_since >= timeout;
    if (std::exchange(split.idle, idle) == idle) return;
    if (idle) {
      holding_.erase(holding_.find(split.greatest));
    } else {
      holding_.insert(split.greatest);
    }
  }

  /// Makes these the lane's splits, in their order. Those that it had before keep what is known of them.
  void Follow(const std::vector<OpenSplit>& open) {
    std::vector<Followed> splits;
    splits.reserve(open.size());
    for (const OpenSplit& split : open) {
      if (const auto known = by_name_.find(split.name); known != by_name_.end()) {
        splits.push_back(*known->second);
      } else {
        const auto saved = saved_.extract(split.name);
        splits.push_back({.name = split.name, .greatest = saved ? saved.mapped() : kBeginningOfTime});
      }
    }
    splits_ = std::move(splits);
    by_name_.clear();
    by_origin_.clear();
    holding_.clear();
    for (Followed& split : splits_) {
      if (!split.name.empty()) by_name_[split.name] = &split;
      if (!split.idle) holding_.insert(split.greatest);
      latest_ = std::max(latest_, split.greatest);
    }
    only_ = by_name_.size() == 1 ? by_name_.begin()->second : nullptr;
    awaits_input_ = by_name_.size() < splits_.size();
  }

  const WatermarkSpec spec_;
  TablePtr table_;            // Of the last batch.
  std::vector<size_t> path_;  // To its event time.
  EventTimes saved_;          // Of the splits that the lane has not had yet.

  std::vector<Followed> splits_;
  std::unordered_map<std::string, Followed*> by_name_;
  std::unordered_map<const Split*, Followed*> by_origin_;
  Followed* only_ = nullptr;  // With one named split, all rows are its own.
  bool is_opaque_ = false;    // The reader cannot tell its splits.
  bool awaits_input_ = false;

  std::multiset<int64_t> holding_;  // The greatest time of each split that is not idle.
  int64_t latest_ = kBeginningOfTime;
  int64_t watermark_ = kBeginningOfTime;
  std::vector<std::pair<size_t, int64_t>> stamps_;  // Rows of the current batch, with the watermark before each.

  bool has_read_ = false;  // Since the last poll.
  Deadline polled_at_ = Clock::now();
  Deadline looked_at_;
  Clock::duration waited_{};
};

}  // namespace

std::unique_ptr<WatermarkTracker> MakeWatermarkTracker(const PlanStep& source, const EventTimes& saved) {
  return std::make_unique<LaneWatermark>(source.watermark.value_or(WatermarkSpec()), saved);
}

}  // namespace etl

#include <algorithm>

#include "transforms/sql/stateful/join/worker.h"

namespace etl::sql::joins {
namespace {

/// An outer row's `matches` are how many of its copies have matched.
///
/// A timer's key is the last time that can match some rows, their port and their head.
class IntervalWorker final : public JoinWorker {
 public:
  IntervalWorker(const JoinSpec& spec, const Table& output, OperatorContext& context)
      : JoinWorker(spec, output, context), timers_(context.state().Sorted(kFirstFreeTable)) {}

  void Process(const Arrival& arrival) override {
    Encode(arrival, spec_.interval ? TimePlace::kAfterKey : TimePlace::kNowhere);
    for (size_t row = 0; row < probers_.size(); ++row) {
      if (spec_.interval) Expire(arrival.WatermarkBefore(row));
      const Prober& prober = probers_[row];
      if (!prober.matchable) {
        if (outer(port_)) ProbeNothing(row);
        continue;
      }
      const bool repeats = !outer(port_) && !Passed(prober) && Keep(prober, false) > 1;
      if (!repeats || !marks()) Probe(row, CandidatesOf(prober));
    }
    Settle();
    released_.Flush();
  }

  void Advance(int64_t watermark) override {
    if (spec_.interval) {
      Expire(watermark);
    } else if (watermark == kEndOfTime) {
      for (const size_t port : {kLeftPort, kRightPort}) {
        if (port != spec_.reference_port) {
          Release(port, {});
        } else if (outer(port)) {
          ShowReference(port);
        }
      }
    }
    released_.Flush();
  }

 private:
  int64_t FirstMatchingTime(const Prober& prober) const {
    return prober.time + (port_ == kLeftPort ? spec_.interval->lowest_ms : -spec_.interval->highest_ms);
  }
  int64_t LastMatchingTime(const Prober& prober) const {
    return prober.time + (port_ == kLeftPort ? spec_.interval->highest_ms : -spec_.interval->lowest_ms);
  }
  bool Passed(const Prober& prober) const { return spec_.interval && LastMatchingTime(prober) < watermark_; }

  SortedRange CandidatesOf(const Prober& prober) {
    if (!spec_.interval) return {.prefix = prober.head()};
    const std::string_view key = prober.head().substr(0, prober.head_size - sizeof(int64_t));
    from_ = until_ = key;
    state::AppendSortable(from_, FirstMatchingTime(prober));
    state::AppendSortable(until_, LastMatchingTime(prober) + 1);
    return {key, from_, until_};
  }

  /// Returns how many copies of the row there now are.
  int64_t Keep(const Prober& prober, bool matched) {
    KeptRow kept = Load(port_, prober);
    ++kept.copies;
    kept.matches += matched ? 1 : 0;
    Save(port_, kept);
    if (spec_.interval && kept.copies == 1) {
      timer_.clear();
      state::AppendSortable(timer_, LastMatchingTime(prober));
      timer_ += static_cast<char>(port_);
      timer_ += prober.head();
      timers_.Put({timer_, prober.key.group}, "");
      first_timer_ = std::min(first_timer_, LastMatchingTime(prober));
    }
    return kept.copies;
  }

  void OnBegin(const Prober& /*prober*/) override { matched_ = false; }

  void OnMatch(const Prober& /*prober*/, const KeptRow& other) override {
    matched_ = true;
    EmitPair(RowKind::kInsert, other.copies);
    if (!outer(other_port()) || other.matches == other.copies) return;
    KeptRow kept = other;
    kept.matches = kept.copies;
    Save(other_port(), kept);
  }

  void OnEnd(const Prober& prober) override {
    if (!outer(port_)) return;
    if ((prober.matchable && !Passed(prober)) || port_ == spec_.reference_port) {
      Keep(prober, matched_);
    } else {
      EmitAlone(RowKind::kInsert, port_, matched_, 1);
    }
  }

  void Expire(int64_t watermark) {
    watermark_ = std::max(watermark_, watermark);
    if (first_timer_ >= watermark_) return;
    Settle();
    const std::string from = SortableBytes(first_timer_);
    const std::string until = SortableBytes(watermark_);
    DrainSorted(timers_, {.from = from, .until = until}, [this](std::span<const DrainedEntry> timers) {
      for (const DrainedEntry& timer : timers) {
        const std::string_view rest = std::string_view(timer.key).substr(sizeof(int64_t));
        Release(rest.front() == 0 ? kLeftPort : kRightPort, rest.substr(1));
      }
    });
    first_timer_ = kEndOfTime;
    timers_.Scan("", until, [this](state::Key key, std::string_view) {
      first_timer_ = state::TakeSortable(key.bytes);
      return false;
    });
  }

  void Release(size_t port, std::string_view head) {
    DrainSorted(side(port), {.prefix = head}, [&](std::span<const DrainedEntry> entries) {
      if (!outer(port)) return;
      for (const DrainedEntry& entry : entries) EmitOuter(port, KeptRow::Parse({entry.key, entry.group}, entry.value));
    });
  }

  /// Emits what Release would, but keeps the rows, as not yet matched.
  void ShowReference(size_t port) {
    std::vector<DrainedEntry> matched;
    for (std::optional<std::string> next = ""; next; matched.clear()) {
      const std::string from = *std::exchange(next, std::nullopt);
      side(port).Scan("", from, [&](state::Key key, std::string_view value) {
        if (matched.size() == kBatchRows) {
          next = key.bytes;
          return false;
        }
        const KeptRow kept = KeptRow::Parse(key, value);
        EmitOuter(port, kept);
        if (kept.matches > 0) matched.push_back({std::string(key.bytes), key.group, std::string(value)});
        return true;
      });
      for (const DrainedEntry& entry : matched) {
        KeptRow kept = KeptRow::Parse({entry.key, entry.group}, entry.value);
        kept.matches = 0;
        Save(port, kept);
      }
    }
  }

  void EmitOuter(size_t port, const KeptRow& kept) {
    EmitReleased(port, kept, true, kept.matches);
    EmitReleased(port, kept, false, kept.copies - kept.matches);
  }

  state::SortedMap& timers_;
  int64_t watermark_ = kBeginningOfTime;
  int64_t first_timer_ = kBeginningOfTime;  // No timer is earlier.
  bool matched_ = false;                    // Of the prober that is being settled.
  std::string from_;
  std::string until_;
  std::string timer_;
};

}  // namespace

std::unique_ptr<OperatorWorker> MakeIntervalWorker(const JoinSpec& spec, const Table& output,
                                                   OperatorContext& context) {
  return std::make_unique<IntervalWorker>(spec, output, context);
}

}  // namespace etl::sql::joins

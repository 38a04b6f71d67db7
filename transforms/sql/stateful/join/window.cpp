#include <algorithm>

#include "transforms/sql/stateful/join/worker.h"

namespace etl::sql::joins {
namespace {

/// Only counts rows until their window closes. Then the left ones probe, and set `matches` in the right ones.
class WindowWorker final : public JoinWorker {
 public:
  WindowWorker(const JoinSpec& spec, const Table& output, OperatorContext& context)
      : JoinWorker(spec, output, context) {}

  void Process(const Arrival& arrival) override {
    Encode(arrival, spec_.by_window ? TimePlace::kBeforeKey : TimePlace::kNowhere);
    for (size_t row = 0; row < probers_.size(); ++row) {
      const Prober& prober = probers_[row];
      if (spec_.by_window && prober.time - 1 <= arrival.WatermarkBefore(row)) {
        context_.DropLate(arrival.rows.origin(row), prober.time - 1, arrival.WatermarkBefore(row), 1);
      } else if (prober.matchable || outer(port_)) {
        KeptRow kept = Load(port_, prober);
        if (prober.retracts && kept.copies == 0) continue;
        kept.copies += prober.retracts ? -1 : 1;
        Save(port_, kept);
      }
    }
  }

  void Advance(int64_t watermark) override {
    if (watermark == kEndOfTime) {
      Close({});
    } else if (spec_.by_window) {
      Close({.from = open_from_, .until = SortableBytes(watermark + 2)});
      open_from_ = SortableBytes(watermark + 2);
    }
    released_.Flush();
  }

  int64_t closed_until() const override { return closed_until_; }

 private:
  void Close(SortedRange windows) {
    port_ = kLeftPort;
    arrived_ = nullptr;
    DrainSorted(side(kLeftPort), windows, [this](std::span<const DrainedEntry> entries) {
      NoteClosed(entries);
      probers_.clear();
      for (const DrainedEntry& entry : entries) {
        probers_.push_back({KeptRow::Parse({entry.key, entry.group}, entry.value)});
      }
      for (size_t row = 0; row < probers_.size(); ++row) Probe(row, {.prefix = probers_[row].head()});
      Settle();
    });
    DrainSorted(side(kRightPort), windows, [this](std::span<const DrainedEntry> entries) {
      NoteClosed(entries);
      if (!outer(kRightPort)) return;
      for (const DrainedEntry& entry : entries) {
        const KeptRow kept = KeptRow::Parse({entry.key, entry.group}, entry.value);
        EmitReleased(kRightPort, kept, kept.matches > 0, kept.copies);
      }
    });
  }

  void NoteClosed(std::span<const DrainedEntry> entries) {
    if (!spec_.by_window) return;
    for (const DrainedEntry& entry : entries) {
      std::string_view key = entry.key;
      const int64_t end = state::TakeSortable(key);
      if (end != kEndOfTime) closed_until_ = std::max(closed_until_, end - 1);
    }
  }

  void OnBegin(const Prober& /*prober*/) override { matched_ = false; }

  void OnMatch(const Prober& prober, const KeptRow& other) override {
    matched_ = true;
    EmitPair(RowKind::kInsert, prober.copies * other.copies);
    if (!outer(kRightPort) || other.matches > 0) return;
    KeptRow kept = other;
    kept.matches = 1;
    Save(kRightPort, kept);
  }

  void OnEnd(const Prober& prober) override {
    if (outer(kLeftPort)) EmitAlone(RowKind::kInsert, kLeftPort, matched_, prober.copies);
  }

  std::string open_from_;  // No key is lower.
  int64_t closed_until_ = kBeginningOfTime;
  bool matched_ = false;  // Of the prober that is being settled.
};

}  // namespace

std::unique_ptr<OperatorWorker> MakeWindowWorker(const JoinSpec& spec, const Table& output, OperatorContext& context) {
  return std::make_unique<WindowWorker>(spec, output, context);
}

}  // namespace etl::sql::joins

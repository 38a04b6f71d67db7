// Aggregates in tumbling, hopping, cumulating and assigned windows.

#include <algorithm>
#include <vector>

#include "transforms/sql/stateful/grouping/combined.h"
#include "transforms/sql/stateful/grouping/group_output.h"
#include "transforms/sql/stateful/windows/slices.h"
#include "transforms/sql/stateful/windows/window_times.h"

namespace etl::sql::grouping {
namespace {

/// A slice outlives the first of its windows, and workers may have come unequally far at a checkpoint. So where windows
/// share slices, each key group that has had a row has a mark of how far it has fired. A restored worker goes on from
/// the lowest of its marks.
class SliceWorker final : public OperatorWorker {
 public:
  SliceWorker(const Layout& layout, OperatorContext& context)
      : layout_(layout),
        context_(context),
        tables_(context.state()),
        times_(*layout.window),
        grid_(*layout.window),
        keeps_marks_(layout.streaming && grid_.MostWindowsOfRow() > 1),
        // A retraction must find the slice that its row went to.
        folds_(grid_.cumulates() && !(layout.streaming && layout.input.changes)),
        slices_(layout, tables_),
        output_(layout, context),
        fired_(tables_, kFiredTable),
        fired_before_(fired_.marks()),
        watermark_(fired_.Highest()) {
    int64_t lowest = watermark_;
    for (const int64_t mark : fired_before_) {
      if (mark != INT64_MIN) lowest = std::min(lowest, mark);
    }
    open_end_ = grid_.FirstOpenEnd(lowest);
  }

  void Process(const Arrival& arrival) override {
    grouper_.Begin(arrival.rows, KeyColumnsOf(layout_, arrival));
    if (layout_.GoesByClock()) {
      GroupByClock(arrival);
    } else {
      GroupByEventTime(arrival);
    }
    Store(arrival);
  }

  void Advance(int64_t watermark) override { Fire(watermark); }

  void OnCheckpoint() override {
    if (keeps_marks_ && watermark_ != kEndOfTime) RaiseMarks();
    if (!layout_.shows_open_windows) return;
    for (const int64_t slice : WindowsBetween(tables_, kChangedTable, INT64_MIN, INT64_MAX)) {
      for (int64_t end = std::max(slice, open_end_); end <= grid_.LastEndOf(slice); end += grid_.step()) {
        ShowChanges(slice, grid_.WindowEndingAt(end));
      }
      tables_.Drop(kChangedTable, slice);
    }
    output_.Flush();
  }

  std::optional<int64_t> NextTimer() override {
    const std::optional<int64_t> end = NextEnd();
    return end ? std::optional(*end - 1) : std::nullopt;
  }

  int64_t closed_until() const override { return closed_until_; }

 private:
  void GroupByClock(const Arrival& arrival) {
    const int64_t first_open = grid_.FirstOpenEnd(std::max(watermark_, arrival.watermark));
    for (RowIndex row = 0; row < arrival.rows.size(); ++row) grouper_.Add(row, first_open);
  }

  void GroupByEventTime(const Arrival& arrival) {
    const Column& times = TimesOf(layout_, arrival);
    for (RowIndex row = 0; row < arrival.rows.size(); ++row) {
      const std::optional<int64_t> time = times_.At(times, row);
      if (!time) {
        if (!times.IsNull(row)) context_.Reject(arrival.rows.origin(row), WindowTimes::CauseOfRejection(times, row));
        continue;
      }
      const int64_t slice = grid_.SliceOf(*time);
      const int64_t watermark =
          layout_.streaming ? std::max(watermark_, arrival.WatermarkBefore(row)) : kBeginningOfTime;
      if (slice - 1 > watermark) [[likely]] {
        grouper_.Add(row, slice);
      } else if (grid_.LastEndOf(slice) - 1 <= watermark) {
        context_.DropLate(arrival.rows.origin(row), *time, watermark, RowsIn(arrival, row));
      } else {
        AddPartlyLate(arrival, row, slice, watermark);
      }
    }
  }

  static int64_t RowsIn(const Arrival& arrival, RowIndex row) {
    return arrival.combined ? Aggregator::RowsOf(arrival.rows.columns().back()->Get<std::string_view>(row)) : 1;
  }

  /// Only some of the row's windows have closed, and it must not count in those.
  void AddPartlyLate(const Arrival& arrival, RowIndex row, int64_t slice, int64_t watermark) {
    const int64_t first_open = grid_.FirstOpenEnd(watermark);
    if (folds_) return grouper_.Add(row, first_open);
    if (first_open > open_end_) {
      Store(arrival);
      Fire(watermark);
    }
    grouper_.Add(row, slice);
  }

  void Store(const Arrival& arrival) {
    slices_.Add(arrival, grouper_);
    for (const Grouper::Group& group : grouper_.groups()) {
      if (keeps_marks_) fired_.Raise(group.key.group, LastFired());
      if (layout_.shows_open_windows) tables_.Hashed(kChangedTable, group.slice).Put(group.key, "");
    }
    grouper_.Clear();
  }

  /// The last millisecond of the window before the first open one.
  int64_t LastFired() const { return open_end_ - grid_.step() - 1; }

  /// So that a group without recent rows does not make a restored worker go through old windows again.
  void RaiseMarks() {
    for (state::KeyGroup group = 0; group < state::kKeyGroups; ++group) {
      if (fired_.marks()[group] != INT64_MIN) fired_.Raise(group, LastFired());
    }
  }

  /// Of the next window that holds anything.
  std::optional<int64_t> NextEnd() {
    const std::optional<int64_t> slice = slices_.First();
    return slice ? std::optional(std::max(*slice, open_end_)) : std::nullopt;
  }

  void Fire(int64_t watermark) {
    for (std::optional<int64_t> end = NextEnd(); end && *end - 1 <= watermark; end = NextEnd()) {
      Close(grid_.WindowEndingAt(*end));
      open_end_ = *end + grid_.step();
      closed_until_ = *end - 1;
    }
    open_end_ = std::max(open_end_, grid_.FirstOpenEnd(watermark));
    watermark_ = std::max(watermark_, watermark);
    output_.Flush();
  }

  void Close(Window window) {
    std::vector<int64_t> slices = slices_.In(window);
    if (folds_ && slices.size() > 1) {
      for (size_t i = 1; i < slices.size(); ++i) slices_.Fold(slices[i], slices[0]);
      slices.resize(1);
    }
    if (layout_.shows_open_windows) {
      CloseShown(window);
    } else {
      slices_.Read(slices, [&](state::Key key, Aggregator& aggregator, Slot slot) {
        if (Claim(key.group, window)) output_.Insert(key.bytes, window, aggregator, slot);
      });
    }
    for (auto slice = slices_.First(); slice && grid_.LastEndOf(*slice) <= window.end; slice = slices_.First()) {
      slices_.Drop(*slice);
    }
  }

  /// Notes that the window fires for that key group. False if it did so in an earlier run.
  bool Claim(state::KeyGroup group, Window window) {
    if (!keeps_marks_) return true;
    fired_.Raise(group, window.end - 1);
    return window.end - 1 > fired_before_[group];
  }

  /// All but the latest changes have been shown, so those are all that is left to emit.
  void CloseShown(Window window) {
    for (const int64_t changed : WindowsBetween(tables_, kChangedTable, window.start + 1, window.end)) {
      ShowChanges(changed, window);
      if (grid_.LastEndOf(changed) <= window.end) tables_.Drop(kChangedTable, changed);
    }
    if (keeps_marks_) {
      tables_.Hashed(kShownTable, window.end).Scan([&](state::Key key, std::string_view) { Claim(key.group, window); });
    }
    tables_.Drop(kShownTable, window.end);
  }

  void ShowChanges(int64_t changed, Window window) {
    const std::vector<int64_t> slices = slices_.In(window);
    state::HashMap& shown = tables_.Hashed(kShownTable, window.end);
    tables_.Hashed(kChangedTable, changed).Scan([&](state::Key key, std::string_view) {
      if (window.end - 1 <= fired_before_[key.group]) return;
      Aggregator& total = slices_.ReadKey(slices, key);
      const std::optional<std::string_view> results =
          total.rows(0) > 0 ? std::optional(total.EncodeResults()[0]) : std::nullopt;
      const std::optional<std::string_view> before = shown.Find(key.bytes);
      if (before == results) return;
      output_.Change(key.bytes, window, before, results);
      if (results) {
        shown.Put(key, *results);
      } else {
        shown.Erase(key);
      }
    });
  }

  const Layout& layout_;
  OperatorContext& context_;
  state::Tables& tables_;
  WindowTimes times_;
  Grid grid_;
  bool keeps_marks_;
  bool folds_;
  Grouper grouper_;
  Slices slices_;
  GroupOutput output_;
  GroupMarks fired_;
  std::vector<int64_t> fired_before_;
  int64_t watermark_;
  int64_t open_end_;  // Every window that ends before this has fired.
  int64_t closed_until_ = kBeginningOfTime;
};

}  // namespace

std::unique_ptr<OperatorWorker> MakeSliceWorker(const Layout& layout, OperatorContext& context) {
  return std::make_unique<SliceWorker>(layout, context);
}

}  // namespace etl::sql::grouping

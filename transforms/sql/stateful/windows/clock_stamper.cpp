// Makes an event time of processing time.

#include <utility>

#include "engine/data/column_builder.h"
#include "transforms/sql/stateful/grouping/group_marks.h"
#include "transforms/sql/stateful/windows/grid.h"

namespace etl::sql {
namespace {

class ClockStampWorker final : public OperatorWorker {
 public:
  ClockStampWorker(const WindowSpec& window, OperatorContext& context)
      : time_column_(window.time_column),
        grid_(window),
        context_(context),
        reached_(context.state(), grouping::kFiredTable) {}

  void Process(const Arrival& arrival) override {
    const Batch& rows = arrival.rows;
    const int64_t now = arrival.watermark + 1;
    reached_.Raise(0, grid_.LastEndOf(grid_.SliceOf(now)) - 1);
    ColumnBuilder times(TypeId::kTimestamp);
    for (size_t row = 0; row < rows.size(); ++row) times.Append(FromMillis(now));
    std::vector<ColumnPtr> columns = rows.columns();
    columns[time_column_] = times.Finish();
    context_.Forward(rows.WithColumns(rows.table(), std::move(columns)));
  }

  void Advance(int64_t watermark) override { ended_ = watermark == kEndOfTime; }

  /// The end of the input closes windows further on, into which the rows of a later run must not fall.
  int64_t closed_until() const override { return ended_ ? reached_.Highest() : kBeginningOfTime; }

 private:
  size_t time_column_;
  grouping::Grid grid_;
  OperatorContext& context_;
  grouping::GroupMarks reached_;  // The last millisecond of any row's window.
  bool ended_ = false;
};

class ClockStamper final : public Operator {
 public:
  ClockStamper(Table table, const WindowSpec& window) : window_(window) {
    for (Field& field : table.columns) field.time = TimeRole::kNone;
    Field& time = table.columns[window.time_column];
    time.time = TimeRole::kEvent;
    traits_.summary = "sets " + time.name + " to the time at which each row arrives";
    traits_.signature = "clock 1";
    traits_.output = std::make_shared<const Table>(std::move(table));
    traits_.keys.resize(1);
    traits_.goes_by_clock = true;
  }

  const OperatorTraits& traits() const override { return traits_; }
  std::unique_ptr<OperatorWorker> CreateWorker(OperatorContext& context) const override {
    return std::make_unique<ClockStampWorker>(window_, context);
  }

 private:
  WindowSpec window_;
  OperatorTraits traits_;
};

}  // namespace

std::unique_ptr<Operator> MakeClockStamper(const Stream& input, const WindowSpec& window) {
  return std::make_unique<ClockStamper>(*input.table, window);
}

}  // namespace etl::sql

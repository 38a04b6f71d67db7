#include "transforms/sql/stateful/window.h"

#include <utility>

#include "engine/plugin/text_budget.h"
#include "transforms/sql/stateful/grouping/group_output.h"
#include "transforms/sql/stateful/grouping/traits.h"
#include "transforms/sql/stateful/windows/window_times.h"

namespace etl::sql {
namespace {

/// A batch that would give more rows than this is split.
constexpr int64_t kMostAssignedRows = 64 * kBatchRows;

class BoundWindowAssigner final : public BoundTransform {
 public:
  BoundWindowAssigner(const Table& input, const WindowSpec& window)
      : time_column_(window.time_column), times_(window), grid_(window), output_(grouping::WithWindowColumns(input)) {
    for (const Field& field : WindowColumns()) bounds_.emplace_back(field.type);
  }

  TablePtr output() const override { return output_; }

  FieldUse InputUse(const FieldUse& output_use) const override {
    FieldUse use;
    for (size_t i = 0; i + bounds_.size() < output_->columns.size(); ++i) {
      if (!output_use.member(i).unused()) use.Add(i, output_use.member(i));
    }
    use.Add(time_column_, FieldUse::Whole());
    return use;
  }

  Batch Apply(const Batch& input, RowErrors& errors) override {
    if (input.size() > 1 && static_cast<int64_t>(input.size()) * grid_.MostWindowsOfRow() > kMostAssignedRows) {
      throw BatchTooLarge();
    }
    rows_.clear();
    numbers_.clear();
    rows_added_ = 0;
    const Column& times = input.column(time_column_);
    for (RowIndex row = 0; row < input.size(); ++row) {
      if (const std::optional<int64_t> time = times_.At(times, row)) {
        Assign(row, *time);
      } else if (!times.IsNull(row)) {
        errors.Add(row, grouping::WindowTimes::CauseOfRejection(times, row));
      }
    }
    const Batch repeated = grid_.MostWindowsOfRow() > 1  ? input.SelectParts(rows_, numbers_)
                           : rows_.size() < input.size() ? input.Select(rows_)
                                                         : input;
    std::vector<ColumnPtr> columns = repeated.columns();
    for (ColumnBuilder& bound : bounds_) columns.push_back(bound.Finish());
    return repeated.WithColumns(output_, std::move(columns));
  }

  size_t rows_added() const override { return rows_added_; }

 private:
  void Assign(RowIndex row, int64_t time) {
    const int64_t slice = grid_.SliceOf(time);
    RowIndex number = 0;
    for (int64_t end = slice; end <= grid_.LastEndOf(slice); end += grid_.step()) {
      rows_.push_back(row);
      numbers_.push_back(number++);
      grouping::AppendWindow(grid_.WindowEndingAt(end), bounds_);
    }
    rows_added_ += number - 1;
  }

  size_t time_column_;
  grouping::WindowTimes times_;
  grouping::Grid grid_;
  TablePtr output_;
  std::vector<ColumnBuilder> bounds_;
  std::vector<RowIndex> rows_;
  std::vector<RowIndex> numbers_;
  size_t rows_added_ = 0;
};

class WindowAssigner final : public Transform {
 public:
  explicit WindowAssigner(const WindowSpec& window) : window_(window) {}

  std::unique_ptr<BoundTransform> Bind(const TablePtr& input) const override {
    return std::make_unique<BoundWindowAssigner>(*input, window_);
  }

 private:
  WindowSpec window_;
};

class SessionAssigner final : public Operator {
 public:
  explicit SessionAssigner(grouping::Layout layout)
      : layout_(std::move(layout)), traits_(grouping::TraitsOfSessionAssigner(layout_)) {}

  const OperatorTraits& traits() const override { return traits_; }
  std::unique_ptr<OperatorWorker> CreateWorker(OperatorContext& context) const override {
    return grouping::MakeSessionRowsWorker(layout_, context);
  }

 private:
  grouping::Layout layout_;
  OperatorTraits traits_;
};

}  // namespace

std::vector<Field> WindowColumns() {
  return {
      {.name = "window_start", .type = TypeId::kTimestamp, .nullable = false},
      {.name = "window_end", .type = TypeId::kTimestamp, .nullable = false},
      {.name = "window_time", .type = TypeId::kTimestamp, .nullable = false, .time = TimeRole::kEvent},
  };
}

std::unique_ptr<Transform> MakeWindowAssigner(const WindowSpec& window) {
  return std::make_unique<WindowAssigner>(window);
}

std::unique_ptr<Operator> MakeSessionAssigner(const Stream& input, std::vector<size_t> keys, const WindowSpec& window,
                                              const Execution& execution) {
  return std::make_unique<SessionAssigner>(grouping::Layout{
      .input = input,
      .keys = std::move(keys),
      .window = window,
      .streaming = execution.streaming,
      .output = grouping::WithWindowColumns(*input.table),
  });
}

}  // namespace etl::sql

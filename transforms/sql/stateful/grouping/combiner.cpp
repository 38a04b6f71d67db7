#include <algorithm>
#include <utility>

#include "transforms/sql/stateful/grouping/aggregator.h"
#include "transforms/sql/stateful/grouping/grouper.h"
#include "transforms/sql/stateful/windows/window_times.h"

namespace etl::sql::grouping {
namespace {

constexpr size_t kFewestRowsToCombine = 16;
constexpr int kLongestRest = 256;  // In batches.

/// Makes the rows that combined.h describes.
class GroupCombiner final : public Combiner {
 public:
  explicit GroupCombiner(const Layout& layout) : layout_(layout), carried_(layout.keys), aggregator_(layout, nullptr) {
    if (layout.window) carried_.push_back(layout.window->time_column);
    Table table{.id = layout.input.table->id};
    for (const size_t column : carried_) table.columns.push_back(layout.input.table->columns[column]);
    table.columns.push_back({.name = "$record", .type = TypeId::kBytes});
    table_ = std::make_shared<const Table>(std::move(table));
  }

  std::optional<Batch> Combine(const Batch& rows) override {
    if (rows.size() < kFewestRowsToCombine) return std::nullopt;
    if (resting_ > 0) {
      --resting_;
      return std::nullopt;
    }
    Group(rows);
    const size_t groups = grouper_.groups().size();
    if (groups == 0 || groups * 2 > rows.size()) {
      resting_ = last_rest_ = std::clamp(last_rest_ * 2, 1, kLongestRest);
      return std::nullopt;
    }
    last_rest_ = 0;
    return Fold(rows);
  }

 private:
  void Group(const Batch& rows) {
    grouper_.Begin(rows, layout_.keys);
    if (!layout_.window) {
      for (RowIndex row = 0; row < rows.size(); ++row) grouper_.Add(row);
      return;
    }
    Grid grid(*layout_.window);
    const WindowTimes window_times(*layout_.window);
    const Column& times = rows.column(layout_.window->time_column);
    for (RowIndex row = 0; row < rows.size(); ++row) {
      const std::optional<int64_t> time = window_times.At(times, row);
      if (!time) {
        if (!times.IsNull(row)) grouper_.AddAlone(row, 0);  // For the worker to reject.
        continue;
      }
      const int64_t slice = grid.SliceOf(*time);
      // The worker must judge by itself each row that may be late.
      if (slice - 1 <= rows.origin(row).watermark_ms) {
        grouper_.AddAlone(row, slice);
      } else {
        grouper_.Add(row, slice);
      }
    }
  }

  Batch Fold(const Batch& rows) {
    aggregator_.Begin(grouper_.groups().size());
    aggregator_.Apply(rows.columns(), grouper_.updates());
    first_rows_.clear();
    for (Slot slot = 0; slot < grouper_.groups().size(); ++slot) {
      first_rows_.push_back(grouper_.groups()[slot].first_row);
      records_.Append<std::string_view>(aggregator_.Save(slot));
    }
    const Batch firsts = rows.WithColumns(table_, state::PickColumns(rows.columns(), carried_)).Select(first_rows_);
    std::vector<ColumnPtr> columns = firsts.columns();
    columns.push_back(records_.Finish());
    return firsts.WithColumns(table_, std::move(columns));
  }

  const Layout& layout_;
  std::vector<size_t> carried_;
  TablePtr table_;
  Grouper grouper_;
  Aggregator aggregator_;
  std::vector<RowIndex> first_rows_;
  ColumnBuilder records_{TypeId::kBytes};
  int resting_ = 0;
  int last_rest_ = 0;
};

}  // namespace

std::unique_ptr<Combiner> MakeCombiner(const Layout& layout) {
  const bool in_sessions = layout.window && layout.window->kind == WindowSpec::Kind::kSession;
  if (layout.input.changes || layout.HasMembers() || layout.GoesByArrival() || layout.GoesByClock() || in_sessions) {
    return nullptr;
  }
  return std::make_unique<GroupCombiner>(layout);
}

}  // namespace etl::sql::grouping

#include "transforms/sql/stateful/rank/worker.h"

namespace etl::sql::ranks {
namespace {

/// A partition's value is the size of its best row's sort key, that key, and the row.
class BestRowWorker final : public RankWorker {
 public:
  BestRowWorker(const Ranking& ranking, OperatorContext& context)
      : RankWorker(ranking, context), emits_changes_(ranking.execution.streaming && !ranking.windowed) {}

  void Process(const Arrival& arrival) override {
    Encode(arrival.rows);
    state::HashMap* table = nullptr;
    int64_t table_window = 0;
    for (size_t row = 0; row < arrival.rows.size(); ++row) {
      const std::optional<int64_t> window = WindowOf(arrival, row);
      if (!window) continue;
      if (table == nullptr || *window != table_window) {
        table_window = *window;
        table = &context_.state().Hashed(kFirstFreeTable, table_window);
        if (row == 0) table->Expect(partitions_.size(), [this](size_t index) { return partitions_[index]; });
      }
      Offer(*table, row);
    }
    output_.Flush();
  }

  void Advance(int64_t watermark) override {
    if (emits_changes_) return;
    while (const std::optional<int64_t> window = NextToClose(kFirstFreeTable, watermark)) {
      context_.state().Hashed(kFirstFreeTable, *window).Scan([this](state::Key, std::string_view value) {
        Emit(RowKind::kInsert, Parse(value).row, 1);
      });
      context_.state().Drop(kFirstFreeTable, *window);
    }
    output_.Flush();
  }

 private:
  struct Best {
    std::string_view sort_key;
    std::string_view row;
  };

  static Best Parse(std::string_view value) {
    const auto size = static_cast<size_t>(state::TakeSortable(value));
    return {value.substr(0, size), value.substr(size)};
  }

  void Offer(state::HashMap& table, size_t row) {
    if (const std::optional<std::string_view> value = table.Find(partitions_[row])) {
      const Best best = Parse(*value);
      const int order = sort_keys_[row].compare(best.sort_key);
      if (order > 0 || (order == 0 && !ranking_.later_first)) return;
      if (emits_changes_ && best.row != rows_[row]) {
        Emit(RowKind::kUpdateBefore, best.row, 1);
        Emit(RowKind::kUpdateAfter, rows_[row], 1);
      }
    } else if (emits_changes_) {
      Emit(RowKind::kInsert, rows_[row], 1);
    }
    value_.clear();
    state::AppendSortable(value_, static_cast<int64_t>(sort_keys_[row].size()));
    value_.append(sort_keys_[row]).append(rows_[row]);
    table.Put(PartitionOf(row), value_);
  }

  bool emits_changes_;
  std::string value_;
};

}  // namespace

std::unique_ptr<OperatorWorker> MakeBestRowWorker(const Ranking& ranking, OperatorContext& context) {
  return std::make_unique<BestRowWorker>(ranking, context);
}

}  // namespace etl::sql::ranks

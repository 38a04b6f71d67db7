#include <algorithm>
#include <span>
#include <utility>

#include "transforms/sql/stateful/rank/changes.h"
#include "transforms/sql/stateful/rank/worker.h"

namespace etl::sql::ranks {
namespace {

/// Tables are scanned upwards only. So the top, which is the rows up to the last rank, is kept with its positions
/// inverted, worst row first; and over changes the rest is kept best row first. A change then reads only the rows at
/// the border between the two, and those that it shifts.
class TopRowsWorker final : public RankWorker {
 public:
  TopRowsWorker(const Ranking& ranking, OperatorContext& context)
      : RankWorker(ranking, context),
        top_(context.state().Sorted(kFirstFreeTable)),
        rest_(context.state().Sorted(kFirstFreeTable + 1)),
        partition_counts_(context.state().Hashed(kFirstFreeTable + 2)),
        by_rank_(ranking.rank_column || ranking.first == ranking.last_rank) {}

  void Process(const Arrival& arrival) override {
    const Batch& batch = arrival.rows;
    Encode(batch);
    for (size_t row = 0; row < batch.size(); ++row) {
      Open(PartitionOf(row));
      if (!TakesRowAway(batch.kind(row))) {
        Add(row);
        EmitChanges(true);
      } else if (batch.kind(row) == RowKind::kUpdateBefore && row + 1 < batch.size() &&
                 batch.kind(row + 1) == RowKind::kUpdateAfter && partitions_[row + 1] == partition_.bytes) {
        const std::optional<int64_t> vacated = Remove(row);
        const std::string before = position_;
        Add(++row);
        EmitChanges(!vacated || position_ < before, vacated);
      } else {
        Remove(row);
        EmitChanges(false);
      }
      Close();
    }
    output_.Flush();
  }

 private:
  struct Placed {
    std::string position;
    std::string row;
  };

  void Open(state::Key partition) {
    partition_ = partition;
    counts_ = {};
    counts_changed_ = top_changed_ = false;
    if (std::optional<std::string_view> value = partition_counts_.Find(partition.bytes)) {
      counts_.arrivals = state::TakeSortable(*value);
      counts_.size = state::TakeSortable(*value);
    }
    if (ranking_.execution.ttl_ms) RestartIfExpired();
  }

  void Close() {
    if (top_changed_ && ranking_.execution.ttl_ms) {
      for (const Placed& placed : WholeTop()) top_.Put(TopKey(placed.position), placed.row);
    }
    if (!top_changed_ && !counts_changed_) return;
    if (counts_.size == 0 && !ranking_.execution.ttl_ms) {
      partition_counts_.Erase(partition_);
      return;
    }
    key_.clear();
    state::AppendSortable(key_, counts_.arrivals);
    state::AppendSortable(key_, counts_.size);
    partition_counts_.Put(partition_, key_);
  }

  /// A top expires as a whole, since ranks with gaps would retract rows that were never emitted.
  void RestartIfExpired() {
    int64_t alive = 0;
    top_.Scan(partition_.bytes, partition_.bytes, [&](state::Key, std::string_view) { return ++alive > 0; });
    if (alive == counts_.size) return;
    EraseSorted(top_, {.prefix = partition_.bytes});
    counts_.size = 0;
    top_changed_ = true;
    while (counts_.size < ranking_.last_rank) {
      const std::optional<Placed> next = TakeBestOfRest();
      if (!next) break;
      AddToTop(next->position, next->row);
    }
    EmitChanges(true);
  }

  void Add(size_t row) {
    position_.clear();
    AppendPosition(position_, row, ++counts_.arrivals);
    if (ranking_.input.changes) {
      NoteArrival(partition_, row, counts_.arrivals);
      counts_changed_ = true;
    }
    if (counts_.size < ranking_.last_rank || !WorstRows(position_, 1).empty()) {
      AddToTop(position_, rows_[row]);
    } else if (ranking_.input.changes) {
      rest_.Put(RestKey(position_), rows_[row]);
    }
  }

  void AddToTop(std::string_view position, std::string_view row) {
    const bool full = counts_.size == ranking_.last_rank;
    const bool counts_ranks = by_rank_ || ranking_.first > 1;
    // The ranks before the first do not show, so of those only the one that sinks into it matters.
    const int64_t wanted = counts_ranks ? counts_.size - ranking_.first + 2 : int64_t{full};
    const std::span<const Placed> sinking = WorstRows(position, wanted);
    const auto holder = [&](int64_t rank) -> std::string_view {  // Once the row is in.
      const auto place = static_cast<size_t>(counts_.size + 1 - rank);
      return place < sinking.size() ? std::string_view(sinking[place].row) : row;
    };
    const int64_t from = std::max(counts_.size + 1 - std::ssize(sinking), ranking_.first);
    const int64_t size = full ? counts_.size : counts_.size + 1;
    if (by_rank_) {
      for (int64_t rank = from; rank <= size; ++rank) {
        changes_.Replace(rank, rank <= counts_.size ? std::optional(holder(rank + 1)) : std::nullopt, holder(rank));
      }
    } else if (from <= size) {
      if (full) changes_.Leave(sinking.front().row);
      changes_.Enter(holder(from));
    }

    if (full && !sinking.empty()) {
      top_.Erase(TopKey(sinking.front().position));
      if (ranking_.input.changes) rest_.Put(RestKey(sinking.front().position), sinking.front().row);
    }
    top_.Put(TopKey(position), row);
    counts_.size = size;
    top_changed_ = true;
  }

  /// Returns a rank if the row was in the top: its own, if the result shows that.
  std::optional<int64_t> Remove(size_t row) {
    while (const std::optional<int64_t> arrival = TakeArrival(partition_, row)) {
      position_.clear();
      AppendPosition(position_, row, *arrival);
      if (const std::optional<std::string_view> kept = top_.Find(TopKey(position_).bytes)) {
        return RemoveFromTop(position_, std::string(*kept));
      }
      if (rest_.Find(RestKey(position_).bytes)) {
        rest_.Erase(RestKey(position_));
        break;
      }
    }
    return std::nullopt;
  }

  int64_t RemoveFromTop(std::string_view position, std::string_view row) {
    const bool counts_ranks = by_rank_ || ranking_.first > 1;
    const std::span<const Placed> rising = WorstRows(position, counts_ranks ? counts_.size - ranking_.first + 1 : 0);
    const std::optional<Placed> next = TakeBestOfRest();
    const auto holder = [&](int64_t rank) -> std::optional<std::string_view> {  // While the row is in.
      if (rank > counts_.size) return next ? std::optional<std::string_view>(next->row) : std::nullopt;
      const auto place = static_cast<size_t>(counts_.size - rank);
      return place < rising.size() ? std::string_view(rising[place].row) : row;
    };
    const int64_t own_rank = counts_.size - std::ssize(rising);
    const int64_t from = std::max(own_rank, ranking_.first);
    if (by_rank_) {
      for (int64_t rank = from; rank <= counts_.size; ++rank) changes_.Replace(rank, holder(rank), holder(rank + 1));
    } else if (from <= counts_.size) {
      changes_.Leave(holder(from).value_or(row));
      if (next) changes_.Enter(next->row);
    }

    top_.Erase(TopKey(position));
    if (next) {
      top_.Put(TopKey(next->position), next->row);
    } else {
      --counts_.size;
    }
    top_changed_ = true;
    return own_rank;
  }

  /// Of the top's rows that are worse than the position, the worst, worst first. Valid until the next call.
  std::span<const Placed> WorstRows(std::string_view position, int64_t most) {
    if (most <= 0) return {};
    size_t count = 0;
    const std::string_view until = TopKey(position).bytes;
    top_.Scan(partition_.bytes, partition_.bytes, [&](state::Key key, std::string_view row) {
      if (!position.empty() && key.bytes >= until) return false;
      if (count == worst_.size()) worst_.emplace_back();
      Placed& placed = worst_[count++];
      placed.row = row;
      placed.position.clear();
      AppendInverted(placed.position, key.bytes.substr(partition_.bytes.size()));
      return std::cmp_less(count, most);
    });
    return {worst_.data(), count};
  }

  std::span<const Placed> WholeTop() { return WorstRows("", counts_.size); }

  std::optional<Placed> TakeBestOfRest() {
    std::optional<Placed> best;
    rest_.Scan(partition_.bytes, partition_.bytes, [&](state::Key key, std::string_view row) {
      best = Placed{std::string(key.bytes.substr(partition_.bytes.size())), std::string(row)};
      return false;
    });
    if (best) rest_.Erase(RestKey(best->position));
    return best;
  }

  static void AppendInverted(std::string& key, std::string_view bytes) {
    const size_t begin = key.size();
    for (char& byte : std::span(key.append(bytes)).subspan(begin)) byte = static_cast<char>(~byte);
  }

  // Each is valid until the next call of either.
  state::Key TopKey(std::string_view position) {
    AppendInverted(key_.assign(partition_.bytes), position);
    return {key_, partition_.group};
  }
  state::Key RestKey(std::string_view position) {
    return {key_.assign(partition_.bytes).append(position), partition_.group};
  }

  void EmitChanges(bool rows_sank, std::optional<int64_t> vacated = std::nullopt) {
    changes_.Flush(rows_sank, vacated,
                   [this](RowKind kind, std::string_view row, int64_t rank) { Emit(kind, row, rank); });
  }

  state::SortedMap& top_;
  state::SortedMap& rest_;
  state::HashMap& partition_counts_;
  bool by_rank_;  // The result shows which row holds each rank.
  RankChanges changes_;
  std::vector<Placed> worst_;  // Never shrinks, so that its strings keep their memory.
  std::string key_;
  std::string position_;  // Of the row last added or removed.

  // Of the open partition.
  state::Key partition_;
  Counts counts_;  // The size is that of the top.
  bool counts_changed_ = false;
  bool top_changed_ = false;
};

}  // namespace

std::unique_ptr<OperatorWorker> MakeTopRowsWorker(const Ranking& ranking, OperatorContext& context) {
  return std::make_unique<TopRowsWorker>(ranking, context);
}

}  // namespace etl::sql::ranks

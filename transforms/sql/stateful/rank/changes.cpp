#include "transforms/sql/stateful/rank/changes.h"

#include <algorithm>
#include <utility>

namespace etl::sql::ranks {
namespace {

void AddUnlessItCancels(std::string_view row, std::vector<std::string>& rows, std::vector<std::string>& opposites) {
  if (const auto opposite = std::ranges::find(opposites, row); opposite != opposites.end()) {
    opposites.erase(opposite);
  } else {
    rows.emplace_back(row);
  }
}

}  // namespace

void RankChanges::Replace(int64_t rank, std::optional<std::string_view> before, std::optional<std::string_view> after) {
  ranks_.push_back({rank, Hold(before), Hold(after)});
}

void RankChanges::Enter(std::string_view row) { AddUnlessItCancels(row, entered_, left_); }
void RankChanges::Leave(std::string_view row) { AddUnlessItCancels(row, left_, entered_); }

RankChanges::Held RankChanges::Hold(std::optional<std::string_view> row) {
  if (!row) return {};
  bytes_ += *row;
  return {bytes_.size() - row->size(), row->size()};
}

std::optional<std::string_view> RankChanges::RowOf(Held held) const {
  if (held.size == Held().size) return std::nullopt;
  return std::string_view(bytes_).substr(held.begin, held.size);
}

void RankChanges::NetRanks() {
  if (!std::ranges::is_sorted(ranks_, {}, &Holders::rank)) std::ranges::stable_sort(ranks_, {}, &Holders::rank);
  size_t count = 0;
  for (const Holders& holders : ranks_) {
    if (count > 0 && ranks_[count - 1].rank == holders.rank) {
      ranks_[count - 1].after = holders.after;
    } else {
      ranks_[count++] = holders;
    }
  }
  ranks_.resize(count);
  std::erase_if(ranks_, [this](const Holders& holders) { return RowOf(holders.before) == RowOf(holders.after); });
}

void RankChanges::EmitRank(const Holders& holders, Emitter emit) const {
  const std::optional<std::string_view> before = RowOf(holders.before);
  const std::optional<std::string_view> after = RowOf(holders.after);
  if (before) emit(after ? RowKind::kUpdateBefore : RowKind::kDelete, *before, holders.rank);
  if (after) emit(before ? RowKind::kUpdateAfter : RowKind::kInsert, *after, holders.rank);
}

void RankChanges::Flush(bool rows_sank, std::optional<int64_t> vacated, Emitter emit) {
  for (const std::string& row : left_) emit(RowKind::kDelete, row, 0);
  for (const std::string& row : entered_) emit(RowKind::kInsert, row, 0);
  NetRanks();
  // A row that moves makes a cycle of ranks, which no order of updates could follow.
  const auto moved = vacated && ranks_.size() > 1 ? std::ranges::find(ranks_, *vacated, &Holders::rank) : ranks_.end();
  if (moved != ranks_.end()) EmitRank({.rank = moved->rank, .before = std::exchange(moved->before, {})}, emit);
  if (!rows_sank) std::ranges::reverse(ranks_);
  for (const Holders& holders : ranks_) EmitRank(holders, emit);
  left_.clear();
  entered_.clear();
  ranks_.clear();
  bytes_.clear();
}

}  // namespace etl::sql::ranks

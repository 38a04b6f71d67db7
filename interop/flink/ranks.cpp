// The ranks, orders and limits of RelationWriter.

#include <fmt/core.h>

#include <algorithm>

#include "interop/flink/keys.h"
#include "interop/flink/relations.h"

namespace etl::flink {

namespace planner = sql::planner;

Rows RelationWriter::KeepTop(Rows rows, const std::string& over, int count) {
  rows.Put("top$$", {"ROW_NUMBER() OVER (" + over + ')', TypeId::kBigInt});
  rows = script_.AddView(rows);
  rows.columns.pop_back();
  rows.conditions.push_back(fmt::format("`top$$` <= {}", count));
  return script_.AddView(rows);
}

/// Since 2.1, Flink expects no better row after the first, unless the order is by one descending key.
bool RelationWriter::IsMistakenForFinal(const planner::RankStep& rank) const {
  if (!script_.streaming() || rank.last != 1 || WindowAmong(rank.partition) != nullptr) return false;
  const planner::RankStep::Key& key = rank.order[0];
  return rank.order.size() > 1 || !(key.order.descending || arrivals_.contains(key.column));
}

Rows RelationWriter::WriteStep(const Relation& relation, const planner::RankStep& rank, const ColumnSet& needed) {
  ColumnSet read = needed;
  read.insert(rank.partition.begin(), rank.partition.end());
  for (const planner::RankStep::Key& key : rank.order) read.insert(key.column);
  Rows rows = script_.Settled(StateInput(*relation.inputs[0], read));
  rows.changes = script_.streaming();
  rows.ranks_windows |= script_.streaming() && WindowAmong(rank.partition) != nullptr;
  std::vector<Rows::SortKey> keys;
  std::vector<std::string> order;
  for (const auto& [column, how] : rank.order) {
    if (!script_.streaming() && arrivals_.contains(column)) throw Unsupported("ORDER BY PROCTIME() in a batch job");
    // Null sorts lowest in Flink too.
    const std::string nulls = !how.nulls_highest ? "" : how.descending ? " NULLS FIRST" : " NULLS LAST";
    keys.push_back({rows.at(column).sql, (how.descending ? "DESC" : "ASC") + nulls});
    order.push_back(keys.back().sql + ' ' + keys.back().direction);
  }
  const std::string order_by = order.empty() ? "" : "ORDER BY " + Joined(order);
  if (rank.column.empty() && rank.partition.empty()) {
    if (!script_.streaming()) rows.order = std::move(keys);
    if (!rank.last && rank.first == 1) return rows;
    const std::string offset = rank.first > 1 ? fmt::format(" OFFSET {}", rank.first - 1) : "";
    const int64_t count = std::min<int64_t>(rank.last.value_or(INT64_MAX), INT32_MAX) - rank.first + 1;
    return script_.AddView(
        fmt::format("{}\n{} LIMIT {}{}", rows.Select(/*hidden=*/true), order_by, std::max<int64_t>(count, 0), offset),
        rows);
  }
  if (order.empty()) throw Unsupported("a rank or a LIMIT for each key without ORDER BY");
  const std::string column = rank.column.empty() ? "rank$$" : rank.column;
  const std::string over = PartitionClause(rows, rank.partition) + order_by;
  if (IsMistakenForFinal(rank)) rows = KeepTop(std::move(rows), over, 2);  // Flink knows that those are replaced.
  rows.Put(column, {"ROW_NUMBER() OVER (" + over + ')', TypeId::kBigInt});
  rows = script_.AddView(rows);
  if (rank.last) {
    rows.conditions.push_back(fmt::format("{} {} {}", Quoted(column), rank.last == 1 ? "=" : "<=", *rank.last));
  }
  if (rank.first > 1) rows.conditions.push_back(fmt::format("{} >= {}", Quoted(column), rank.first));
  return rows;
}

}  // namespace etl::flink

#include "connectors/jdbc/offset_table.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "engine/data/number_text.h"
#include "engine/data/text.h"

namespace etl::jdbc {
namespace {

constexpr int64_t kOffsetFormat = 1;
constexpr std::string_view kOffsetGrant = "SELECT, INSERT and UPDATE";

}  // namespace

Table OffsetColumns() {
  constexpr int64_t kNameLength = 260;  // A topic's longest, with the number of a partition.
  constexpr int64_t kIdLength = 64;
  return {.columns = {{.name = "consumer_group", .type = TypeId::kString, .length = kNameLength},
                      {.name = "topic_partition", .type = TypeId::kString, .length = kNameLength},
                      {.name = "format", .type = TypeId::kInt, .nullable = false},
                      {.name = "cluster_id", .type = TypeId::kString, .nullable = false, .length = kIdLength},
                      {.name = "owner_id", .type = TypeId::kString, .nullable = false, .length = kIdLength},
                      {.name = "next_offset", .type = TypeId::kBigInt, .nullable = false}},
          .primary_key = {"consumer_group", "topic_partition"}};
}

OffsetTable::OffsetTable(Dialect dialect, TableName name)
    : dialect_(dialect), name_(std::move(name)), quoted_(QuoteName(dialect, name_)) {}

bool OffsetTable::Inspect(Connection& connection) const {
  const std::optional<TableInfo> found = connection.Describe(name_);
  if (!found) return false;
  const Table wanted = OffsetColumns();
  for (const Field& field : wanted.columns) {
    if (std::ranges::count(found->columns, field.name, &ColumnInfo::name) > 0) continue;
    throw Unusable(
        fmt::format("it has no column {}; if it serves another purpose, set marker_table to another name", field.name));
  }
  const auto is_key = [&](const UniqueIndex& index) {
    return std::ranges::is_permutation(index.columns, wanted.primary_key);
  };
  if (std::ranges::none_of(found->unique_indexes, is_key)) {
    throw Unusable("it needs PRIMARY KEY (consumer_group, topic_partition)");
  }
  if (!found->transactional) throw Unusable("it has no transactions");
  return true;
}

void OffsetTable::CreateIfMissing(Connection& connection) const {
  if (Inspect(connection)) return;
  try {
    connection.Create(name_, OffsetColumns());
  } catch (const DatabaseError& error) {
    if (error.fault() == Fault::kPassing) throw;
    throw RunError(
        fmt::format("is_exactly_once needs a table of offsets, which cannot be created: {}. Set marker_table to a "
                    "place where it can, or have this run and grant the account {} on it: {}",
                    error.what(), kOffsetGrant, CreateTableSql(dialect_, name_, OffsetColumns(), "utf8mb4_bin")));
  }
}

Offsets OffsetTable::Read(Connection& connection, const Share& share, const std::string& owner) const {
  const std::string sql = fmt::format(
      "SELECT topic_partition, format, cluster_id, next_offset FROM {} WHERE consumer_group = {}{}", quoted_,
      QuoteText(dialect_, share.group), owner.empty() ? "" : " AND owner_id = " + QuoteText(dialect_, owner));
  Offsets offsets;
  for (const std::vector<std::string>& row : Run(connection, sql)) {
    const std::string& split = row.at(0);
    const auto unusable = [&](const std::string& cause) {
      return Unusable(fmt::format("the offset of {} in the group {} {}", Excerpt(split), share.group, cause));
    };
    if (ParseInteger(row.at(1)) != kOffsetFormat) {
      throw unusable(fmt::format("has format {}, and this release reads only format {}; run the release that wrote it",
                                 Excerpt(row[1]), kOffsetFormat));
    }
    if (row.at(2) != share.input) {
      throw unusable(fmt::format("is of the cluster {}, but the job reads {}; check its servers, or use another group",
                                 Excerpt(row[2]), Excerpt(share.input)));
    }
    const std::optional<int64_t> offset = ParseInteger(row.at(3));
    if (!offset || *offset < 0) throw unusable(fmt::format("is {}, which is no offset", Excerpt(row[3])));
    offsets[split] = *offset;
  }
  return offsets;
}

void OffsetTable::Claim(Connection& connection, const Share& share, const std::string& owner) const {
  for (const std::string& split : share.splits) {
    Run(connection,
        fmt::format("UPDATE {} SET owner_id = {} {}", quoted_, QuoteText(dialect_, owner), Where(share, split)));
  }
}

void OffsetTable::Insert(Connection& connection, const Share& share, const std::string& owner,
                         const Offsets& offsets) const {
  for (const auto& [split, offset] : offsets) {
    Run(connection, fmt::format("INSERT INTO {} (consumer_group, topic_partition, format, cluster_id, owner_id, "
                                "next_offset) VALUES ({}, {}, {}, {}, {}, {})",
                                quoted_, QuoteText(dialect_, share.group), QuoteText(dialect_, split), kOffsetFormat,
                                QuoteText(dialect_, share.input), QuoteText(dialect_, owner), offset));
  }
}

bool OffsetTable::Move(Connection& connection, const Share& share, const std::string& owner,
                       const Offsets& offsets) const {
  for (const auto& [split, offset] : offsets) {
    Run(connection, fmt::format("UPDATE {} SET next_offset = {} {} AND owner_id = {}", quoted_, offset,
                                Where(share, split), QuoteText(dialect_, owner)));
  }
  // A row that was updated is locked, so it stays this owner's until the commit.
  return std::ranges::includes(Read(connection, share, owner), offsets);
}

Connection::Rows OffsetTable::Run(Connection& connection, const std::string& sql) const {
  try {
    return connection.Execute(sql);
  } catch (const DatabaseError& error) {
    if (error.fault() == Fault::kPassing) throw;
    // Such as a duplicate key, where another process has inserted the row first.
    if (error.fault() == Fault::kRow) throw DatabaseError(Fault::kPassing, Unusable(error.what()).what());
    throw Unusable(fmt::format("{}; it must exist, and the account needs {} on it", error.what(), kOffsetGrant));
  }
}

std::string OffsetTable::Where(const Share& share, const std::string& split) const {
  return fmt::format("WHERE consumer_group = {} AND topic_partition = {}", QuoteText(dialect_, share.group),
                     QuoteText(dialect_, split));
}

DatabaseError OffsetTable::Unusable(std::string_view cause) const {
  return {Fault::kLasting, fmt::format("cannot use the table of offsets {}: {}", Excerpt(name_.ToString()), cause)};
}

}  // namespace etl::jdbc

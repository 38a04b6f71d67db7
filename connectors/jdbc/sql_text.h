#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "connectors/jdbc/endpoint.h"
#include "engine/data/table.h"

namespace etl::jdbc {

struct TableName {
  std::string schema;  // For MySQL, the database. Empty for the connection's own.
  std::string name;

  /// For messages.
  std::string ToString() const { return schema.empty() ? name : schema + "." + name; }
};

std::string QuoteName(Dialect dialect, std::string_view name);
std::string QuoteName(Dialect dialect, const TableName& table);
/// Quotes each name, and joins them with commas.
std::string QuoteNames(Dialect dialect, std::span<const std::string> names);

/// A string literal that means `text` whatever the session's settings are.
std::string QuoteText(Dialect dialect, std::string_view text);
void AppendMySqlText(std::string& out, std::string_view text);
void AppendHex(std::string& out, std::string_view bytes);

/// A hash that is the same in every release.
uint64_t Fingerprint(std::string_view text);

/// CREATE TABLE IF NOT EXISTS, with keys that tell apart all that differs in a byte. For MySQL, `key_collation` is one
/// that does so; if the server has none, text keys become binary.
std::string CreateTableSql(Dialect dialect, const TableName& name, const Table& table, std::string_view key_collation);
/// The type that it gives each column.
std::vector<std::string> ColumnTypesSql(Dialect dialect, const Table& table, std::string_view key_collation);

/// What follows an INSERT's rows to make it an upsert that sets the columns in `updated`.
std::string OnConflictSql(Dialect dialect, std::span<const std::string> key, std::span<const std::string> updated);

}  // namespace etl::jdbc

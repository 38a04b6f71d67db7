#pragma once

#include <string>

#include "connectors/jdbc/connection.h"
#include "engine/plugin/sharing.h"

namespace etl::jdbc {

Table OffsetColumns();

/// The table with one row for each partition of a consumer group: its next offset, and the run that may move it. Any
/// number of groups may share it. Calls throw DatabaseError.
class OffsetTable {
 public:
  OffsetTable(Dialect dialect, TableName name);

  const TableName& name() const { return name_; }

  /// Returns whether it exists, and throws if it will not do.
  bool Inspect(Connection& connection) const;
  /// Throws RunError, with the statement to run, if it may not.
  void CreateIfMissing(Connection& connection) const;

  /// The offsets of all the group's partitions, or of those that `owner` has. Takes no lock.
  Offsets Read(Connection& connection, const Share& share, const std::string& owner = "") const;

  // In a transaction. Each statement names one row, so that it waits for no other process's.

  /// Makes `owner` the only one that can move those of the share's offsets that exist.
  void Claim(Connection& connection, const Share& share, const std::string& owner) const;
  void Insert(Connection& connection, const Share& share, const std::string& owner, const Offsets& offsets) const;
  /// Returns false, perhaps having moved some, if any is missing or is another's.
  [[nodiscard]] bool Move(Connection& connection, const Share& share, const std::string& owner,
                          const Offsets& offsets) const;

 private:
  Connection::Rows Run(Connection& connection, const std::string& sql) const;
  std::string Where(const Share& share, const std::string& split) const;
  DatabaseError Unusable(std::string_view cause) const;

  Dialect dialect_;
  TableName name_;
  std::string quoted_;
};

}  // namespace etl::jdbc

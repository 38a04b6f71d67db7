#pragma once

#include <optional>
#include <string>

#include "connectors/jdbc/connection.h"
#include "engine/exactly_once/target.h"

namespace etl::jdbc {

/// The table with one row for each exactly-once writer. Any number of jobs may share it. Calls throw DatabaseError.
class MarkerTable {
 public:
  MarkerTable(Dialect dialect, TableName name);

  /// Also checks that an existing one will do. Throws RunError, with the statement to run, if it may not.
  void CreateIfMissing(Connection& connection) const;

  // In a transaction.

  /// Takes the row's lock, and then reads it.
  std::optional<Epoch> Lock(Connection& connection, const MarkerKey& marker) const;
  /// The row must be locked.
  void Update(Connection& connection, const MarkerKey& marker, Epoch epoch) const;
  void Insert(Connection& connection, const MarkerKey& marker, Epoch epoch) const;
  void Delete(Connection& connection, const MarkerKey& marker) const;

 private:
  Connection::Rows Run(Connection& connection, const std::string& sql) const;
  std::string Where(const MarkerKey& marker) const;
  DatabaseError Unusable(std::string_view cause) const;

  Dialect dialect_;
  TableName name_;
  std::string quoted_;
};

}  // namespace etl::jdbc

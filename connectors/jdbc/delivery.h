#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "connectors/jdbc/connection.h"
#include "engine/plugin/step_context.h"

namespace etl::jdbc {

/// Where batches go, and how hard to try.
struct Destination {
  std::string name;  // For messages.
  /// Gives a connection whose statement is prepared. Safe on any thread.
  std::function<std::unique_ptr<Connection>()> connect;
  /// Retrying ends when both of these are used up.
  std::chrono::seconds retry_timeout{0};
  int retries = 0;
};

/// Stores batches over one connection, which it opens when needed. Used by one thread.
class Courier {
 public:
  Courier(Destination destination, RowContext& context) : destination_(std::move(destination)), context_(context) {}

  /// Applies the rows in order, in one transaction, and hands each that the database refuses to the context. Retries
  /// through passing faults. Throws RunError, with the transaction rolled back, at any other or when the job has
  /// failed. Returns how many rows were stored.
  int64_t Deliver(const EncodedRows& rows);

 private:
  void DeliverWithRetries(const EncodedRows& rows);
  void Transact(const EncodedRows& rows);
  void SendAll(const EncodedRows& rows, size_t begin, size_t end);
  void SendAroundBadRows(const EncodedRows& rows);
  void Undo(const std::string& rollback, const DatabaseError& refusal);
  void PauseUnlessFailed(Clock::duration duration);

  const Destination destination_;
  RowContext& context_;
  std::unique_ptr<Connection> connection_;

  // Of the batch being delivered.
  std::vector<bool> rejected_;    // By row. Empty until the database refuses something.
  bool commit_in_doubt_ = false;  // A commit was sent, and its answer was lost.
};

}  // namespace etl::jdbc

#pragma once

#include <cstddef>
#include <memory>

#include "connectors/jdbc/neighbours.h"
#include "engine/exactly_once/target.h"

namespace etl::jdbc {

/// A table or a query, written in one long transaction for each epoch. The neighbours must know its marker table.
class DatabaseTarget final : public TransactionalTarget {
 public:
  DatabaseTarget(Endpoint endpoint, std::shared_ptr<const Statement> statement, size_t max_row_bytes,
                 std::shared_ptr<const Neighbours> neighbours);

  std::unique_ptr<Session> Connect(const MarkerKey& marker) const override;
  std::unique_ptr<BatchEncoder> CreateEncoder() const override;

  const Statement& statement() const { return *statement_; }

 private:
  const Endpoint endpoint_;
  const std::shared_ptr<const Statement> statement_;
  const size_t max_row_bytes_;
  const std::shared_ptr<const Neighbours> neighbours_;
};

}  // namespace etl::jdbc

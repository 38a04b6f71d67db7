#pragma once

#include <cstddef>
#include <memory>

#include "connectors/jdbc/neighbours.h"
#include "connectors/jdbc/offset_table.h"
#include "connectors/jdbc/write_path.h"
#include "engine/exactly_once/shared_transactions.h"
#include "engine/exactly_once/target.h"

namespace etl::jdbc {

/// A table or a query, written in one long transaction for each epoch. The neighbours must know its marker table.
class DatabaseTarget final : public TransactionalTarget {
 public:
  DatabaseTarget(Endpoint endpoint, WritePath path, std::shared_ptr<const Neighbours> neighbours);

  std::unique_ptr<Session> Connect(const MarkerKey& marker) const override;
  std::unique_ptr<BatchEncoder> CreateEncoder() const override;

  /// In place of Connect: a session that keeps a group's offsets in `table`, under a run's own id. This must outlive
  /// it.
  std::unique_ptr<SharedSession> ShareAs(std::string owner, OffsetTable table) const;

  const WritePath& path() const { return path_; }

 private:
  const Endpoint endpoint_;
  const WritePath path_;
  const std::shared_ptr<const Neighbours> neighbours_;
};

}  // namespace etl::jdbc

#pragma once

#include <memory>
#include <vector>

#include "engine/exactly_once/target.h"
#include "engine/plugin/sink.h"

namespace etl {

/// Makes a sink exactly once with nothing but ordinary transactions; docs/exactly-once.md gives the protocol. The sink
/// constructs one in Open, passes the calls of the same names on to it, and destroys it before the target.
class Transactions {
 public:
  /// Recovers: claims every marker that an earlier run may have used, and replays each spool of the decided epoch whose
  /// marker is behind. Then creates the markers of this run. Throws RunError if a marker is missing or is not what the
  /// checkpoint expects.
  Transactions(const TransactionalTarget& target, TransactionalTarget::Settings settings, const SinkRun& run,
               const Decided& decided);
  ~Transactions();

  std::unique_ptr<SinkWriter> CreateWriter(int index, RowContext& context);
  void Commit(Epoch epoch);
  /// Removes the markers.
  void Retire();

 private:
  class Implementation;
  std::unique_ptr<Implementation> implementation_;
};

}  // namespace etl

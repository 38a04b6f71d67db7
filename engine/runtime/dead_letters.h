#pragma once

#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <stop_token>
#include <string>
#include <string_view>

#include "engine/data/column_builder.h"
#include "engine/runtime/ledger.h"

namespace etl {

/// Turns the rejected rows of all threads into rows of the job's dead-letter sink, each in the epoch of its record.
class DeadLetters {
 public:
  /// The ledger's step is that sink, which is open.
  DeadLetters(const Plan& plan, StepLedger& ledger, Epoch first_epoch, std::stop_token failed);

  /// `epoch` is the open one, or the next if the caller has passed the barrier. Safe on any thread, and may block.
  void Add(Epoch epoch, const std::string& stage, const Origin& origin, std::string_view cause);

  /// Call it once all workers have passed the barrier.
  void Prepare(EpochReport& report);

 private:
  struct Pile {
    Pile();

    ColumnBuilder rows;
    Origins origins;
    size_t bytes = 0;
  };

  void WriteOpenPile();

  const Plan& plan_;
  const std::string run_;
  const std::stop_token failed_;
  Account account_;

  std::mutex mutex_;  // Guards all below.
  std::condition_variable_any epoch_opened_;
  std::map<std::string, StoredSplit> splits_;  // A letter may outlive the split of its row, if that came from a spool.
  const std::unique_ptr<SinkWriter> writer_;
  Epoch epoch_;
  int64_t count_ = 0;
  Pile open_;
  Pile early_;  // Of the next epoch.
};

}  // namespace etl

#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <vector>

#include "engine/plan/plan.h"
#include "engine/runtime/exchange.h"
#include "engine/state/codec.h"

namespace etl {

/// One thread's end of the exchange in front of one port of an operator. A port after the last for which the operator
/// lists a key gives its rows to every worker.
class KeyedSender {
 public:
  /// `index` is its queue in each of the inboxes, which go by worker. They, the step and the budget must outlive it.
  KeyedSender(const PlanStep& step, const EnvOptions& env, size_t port, size_t index, std::vector<Inbox*> inboxes,
              QueueBudget& budget);

  /// The step whose rows the port takes.
  size_t feed() const { return feed_; }

  /// Returns how many rows it made of them.
  size_t Send(const Batch& batch, const std::stop_token& failed, Timer& blocked);
  /// Does nothing if the workers know it already.
  void Send(const Watermark& watermark);
  void Send(Barrier barrier);

 private:
  std::optional<Batch> Combine(const Batch& batch);
  void SendByKey(const Inbox::Message& whole, std::span<const ColumnPtr> key);

  size_t feed_;
  size_t index_;
  std::vector<size_t> key_;
  bool to_all_ = false;
  bool may_be_late_;
  std::unique_ptr<Combiner> combiner_;
  std::vector<Inbox*> inboxes_;
  QueueBudget* budget_;
  Watermark sent_;
  state::ByteRows keys_;
  std::vector<std::vector<RowIndex>> rows_by_worker_;
};

}  // namespace etl

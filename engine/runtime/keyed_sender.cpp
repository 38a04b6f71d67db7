#include "engine/runtime/keyed_sender.h"

#include <utility>

#include "engine/state/key_group.h"

namespace etl {

KeyedSender::KeyedSender(const PlanStep& step, const EnvOptions& env, size_t port, size_t index,
                         std::vector<Inbox*> inboxes, QueueBudget& budget)
    : feed_(step.ports[port]),
      index_(index),
      may_be_late_(step.keyed->traits().can_drop_late),
      inboxes_(std::move(inboxes)),
      budget_(&budget),
      rows_by_worker_(inboxes_.size()) {
  const OperatorTraits& traits = step.keyed->traits();
  if (port < traits.keys.size()) key_ = traits.keys[port];
  to_all_ = port > 0 && port >= traits.keys.size();
  if (to_all_) return;
  // A dead letter needs its own record, and a row that goes by the clock has no time until it arrives.
  if (!traits.goes_by_clock && !(may_be_late_ && env.rejects_late_rows)) combiner_ = step.keyed->CreateCombiner();
}

size_t KeyedSender::Send(const Batch& batch, const std::stop_token& failed, Timer& blocked) {
  if (sent_.idle) Send(Watermark{.ms = sent_.ms, .wakings = sent_.wakings});
  const std::optional<Batch> combined = Combine(batch);
  const Batch& rows = combined ? *combined : batch;
  if (rows.empty()) return 0;
  // The pieces of a batch share its text, so one lease covers them all until the last is taken.
  Inbox::Message message{.batch = rows,
                         .lease = budget_->Acquire(rows.RetainedBytes(), failed, &blocked),
                         .combined = combined.has_value()};
  if (to_all_) {
    for (Inbox* inbox : inboxes_) inbox->Push(index_, message);
    return rows.size() * inboxes_.size();
  }
  if (inboxes_.size() == 1) {
    inboxes_.front()->Push(index_, std::move(message));
  } else if (combined) {
    SendByKey(message, std::span(rows.columns()).first(key_.size()));
  } else {
    SendByKey(message, state::PickColumns(rows.columns(), key_));
  }
  return rows.size();
}

void KeyedSender::Send(const Watermark& watermark) {
  if (sent_ == watermark) return;
  sent_ = watermark;
  for (Inbox* inbox : inboxes_) inbox->Push(index_, {.watermark = watermark});
}

void KeyedSender::Send(Barrier barrier) {
  for (Inbox* inbox : inboxes_) inbox->Push(index_, {.barrier = barrier});
}

std::optional<Batch> KeyedSender::Combine(const Batch& batch) {
  if (!combiner_) return std::nullopt;
  // A row that may be late is judged by itself.
  for (size_t row = 0; may_be_late_ && row < batch.size(); ++row) {
    if (batch.origin(row).watermark_ms != kBeginningOfTime) return std::nullopt;
  }
  return combiner_->Combine(batch);
}

void KeyedSender::SendByKey(const Inbox::Message& whole, std::span<const ColumnPtr> key) {
  const Batch& batch = whole.batch;
  const int workers = static_cast<int>(inboxes_.size());
  state::EncodeKeys(key, batch.size(), keys_);
  for (RowIndex row = 0; row < batch.size(); ++row) {
    rows_by_worker_[state::OwnerOf(state::GroupOf(keys_[row]), workers)].push_back(row);
  }
  for (int worker = 0; worker < workers; ++worker) {
    std::vector<RowIndex>& rows = rows_by_worker_[worker];
    if (rows.empty()) continue;
    inboxes_[worker]->Push(index_, {.batch = rows.size() == batch.size() ? batch : batch.Select(rows),
                                    .lease = whole.lease,
                                    .combined = whole.combined});
    rows.clear();
  }
}

}  // namespace etl

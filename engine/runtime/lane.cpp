#include "engine/runtime/lane.h"

#include <algorithm>
#include <utility>

namespace etl {

Lane::Lane(Control& control, Input input, std::vector<Stage> stages, Epoch first_epoch)
    : Chain(control, input.source, std::move(stages), first_epoch), input_(std::move(input)) {
  if (input_.pacer.is_limited()) input_.reader.LimitBatch(input_.pacer.batch_rows());
}

/// A lane without splits says so before another sends a row, or chance would decide whether that row is late.
void Lane::BeforeStart() {
  if (input_.tracker) Announce(input_.tracker->Poll(input_.reader));
}

void Lane::Run() {
  const std::stop_token failed = control().failed();
  const ReadPacer& pacer = input_.pacer;
  const bool is_reference = head().step().is_reference;
  bool may_read = is_reference;
  bool finished = false;
  while (!failed.stop_requested()) {
    PassWaitingRows();
    // Asked before the barrier is, so that no row comes in an earlier epoch than one of a reference.
    may_read = may_read || control().may_stream();
    const bool may_pause = input_.reader.AtPosition();
    if (const std::optional<Barrier> barrier = may_pause ? control().DueBarrier(epoch()) : std::nullopt) {
      PassBarrier(*barrier, Snapshot());
      if (barrier->last) return;
      // No `continue`: a read between any two barriers keeps the job moving, however short the interval.
    }
    const Deadline deadline = TickWriters();
    Enter(head());
    if (!may_read) {
      const IdleScope idle;
      control().WaitForReferences(epoch(), deadline);
    } else if (finished) {
      const IdleScope idle;
      control().WaitForBarrier(epoch(), deadline);
    } else if (may_pause && pacer.is_limited() && Clock::now() < pacer.next_read()) {
      const IdleScope idle;
      control().WaitForBarrier(epoch(), std::min(deadline, pacer.next_read()));
    } else if (!Read(deadline)) {
      finished = true;
      if (input_.reader.NeedsNewPlan()) {
        control().NoteOutdated();
      } else {
        Announce({.ms = kEndOfTime});
        control().NoteFinished();
      }
      if (is_reference) control().NoteReferenceRead();
    }
  }
}

bool Lane::Read(Deadline deadline) {
  PassWaitingRows(/*must=*/true);
  SourceReader& reader = input_.reader;
  WatermarkTracker* const tracker = input_.tracker.get();
  std::optional<Batch> batch = reader.Read(tracker ? std::min(deadline, tracker->next_poll()) : deadline);
  if (!batch) return false;
  if (input_.pacer.is_limited()) {
    input_.pacer.Charge(*batch, Clock::now());
    reader.LimitBatch(input_.pacer.batch_rows());
  }
  if (tracker && !batch->empty()) {
    if (announced_ && announced_->idle) Announce({.ms = announced_->ms});
    if (!head().step().timed_step) batch = StampTimes(*tracker, *batch);
  }
  PassRows(*batch, reader.Branch(), reader.Part());
  if (tracker) {
    Enter(head());
    Announce(tracker->Poll(reader));
  }
  return true;
}

/// Rejects the rows that have no time.
Batch Lane::StampTimes(WatermarkTracker& tracker, const Batch& batch) {
  RowErrors errors;
  Batch stamped = tracker.Observe(batch, errors);
  if (errors.empty()) return stamped;
  for (const RowErrors::Error& error : errors.errors()) head().Reject(batch.origin(error.row), error.cause, error.skip);
  return stamped.Select(errors.Survivors(stamped.size()));
}

void Lane::Announce(Watermark watermark) {
  if (announced_) watermark.wakings = announced_->wakings;
  if (announced_ && announced_->idle && !watermark.idle) {
    watermark.wakings = std::make_shared<const Wakings>(Wakings{{{input_.source, input_.index}, ++wakings_}});
  }
  PassWatermark(watermark);
  if (!input_.tracker || std::exchange(announced_, watermark) == watermark) return;
  head().ledger().monitor().NoteWatermark(input_.source, input_.index,
                                          watermark.idle ? std::nullopt : std::optional(watermark.ms));
}

EpochReport Lane::Snapshot() {
  if (head().step().is_reference) return {};
  return {
      .reads = {{input_.source, input_.reader.Snapshot(), input_.tracker ? input_.tracker->Snapshot() : EventTimes()}}};
}

}  // namespace etl

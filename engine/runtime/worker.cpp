#include "engine/runtime/worker.h"

#include <algorithm>
#include <cassert>
#include <numeric>
#include <utility>

#include "engine/plugin/text_budget.h"

namespace etl {

void Worker::Report(Barrier barrier, EpochReport report) {
  reported_ = barrier.epoch;
  control_.Report(std::move(report));
}

void WriterDriver::Write(const Batch& batch) {
  writer_->Write(batch);
  epoch_rows_ += static_cast<int64_t>(batch.size());
  next_tick_ = writer_->Tick();
}

Deadline WriterDriver::TickIfDue() {
  if (next_tick_ != kNever && next_tick_ <= Clock::now()) next_tick_ = writer_->Tick();
  return next_tick_;
}

EpochReport::Prepared WriterDriver::Prepare(Epoch epoch) {
  return {sink_, std::exchange(epoch_rows_, 0), writer_->Prepare(epoch).staged};
}

Lane::Lane(Control& control, size_t source, SourceReader& reader, std::vector<Stage> stages, Epoch first_epoch)
    : Worker(control), source_(source), reader_(reader), stages_(std::move(stages)), epoch_(first_epoch) {}

void Lane::Run() {
  StepLedger& source = *stages_[source_].ledger;
  const std::stop_token failed = control().failed();
  bool finished = false;
  while (!failed.stop_requested()) {
    if (const std::optional<Barrier> barrier = control().DueBarrier(epoch_)) {
      PassOn(*barrier);
      if (barrier->last) return;
      // No `continue`: a read between any two barriers keeps the job moving, however short the interval.
    }
    const Deadline deadline = TickWriters();
    Enter(source.step());
    if (finished) {
      control().WaitForBarrier(epoch_, deadline);
    } else if (const std::optional<Batch> batch = reader_.Read(deadline)) {
      source.CountRows(static_cast<int64_t>(batch->size()));
      Forward(source.step(), *batch);
    } else {
      finished = true;
      control().NoteLaneFinished();
    }
  }
}

void Lane::CloseWriters() {
  for (Stage& stage : stages_) stage.writer.reset();
}

void Lane::Forward(const PlanStep& from, const Batch& batch) {
  if (batch.empty()) return;
  for (const size_t consumer : from.consumers) {
    Stage& stage = stages_[consumer];
    Enter(stage.ledger->step());
    if (stage.transform) {
      Transform(stage, batch);
    } else if (stage.writer) {
      stage.writer->Write(batch);
    } else {
      stage.sender->Send(batch, control().failed());
    }
  }
}

void Lane::Transform(Stage& stage, const Batch& batch) {
  RowErrors errors;
  Batch output;
  try {
    output = stage.transform->Apply(batch, errors);
  } catch (const BatchTooLarge&) {
    assert(batch.size() > 1);
    std::vector<RowIndex> rows(batch.size());
    std::iota(rows.begin(), rows.end(), RowIndex{0});
    Transform(stage, batch.Select(std::span(rows).first(rows.size() / 2)));
    Transform(stage, batch.Select(std::span(rows).subspan(rows.size() / 2)));
    return;
  }
  for (const RowErrors::Error& error : errors.errors()) stage.ledger->Reject(batch.origin(error.row), error.cause);
  stage.ledger->CountFiltered(static_cast<int64_t>(batch.size() - output.size() - errors.errors().size()));
  Forward(stage.ledger->step(), output);
}

Deadline Lane::TickWriters() {
  Deadline deadline = kNever;
  for (Stage& stage : stages_) {
    if (!stage.writer) continue;
    Enter(stage.ledger->step());
    deadline = std::min(deadline, stage.writer->TickIfDue());
  }
  return deadline;
}

void Lane::PassOn(Barrier barrier) {
  EpochReport report;
  report.reads.push_back({source_, reader_.Snapshot()});
  // Senders first, so that the writers behind them prepare while this lane's own do.
  for (Stage& stage : stages_) {
    if (stage.sender) stage.sender->Send(barrier);
  }
  for (Stage& stage : stages_) {
    if (!stage.writer) continue;
    Enter(stage.ledger->step());
    report.writes.push_back(stage.writer->Prepare(barrier.epoch));
  }
  Report(barrier, std::move(report));
  ++epoch_;
}

SinkWorker::SinkWorker(Control& control, const PlanStep& sink, Inbox& inbox, WriterDriver writer)
    : Worker(control), inbox_(inbox), writer_(std::move(writer)), sink_(sink) {}

void SinkWorker::Run() {
  const std::stop_token failed = control().failed();
  while (!failed.stop_requested()) {
    Enter(sink_);
    const Deadline deadline = writer_->TickIfDue();
    Leave();
    const Inbox::Message message = inbox_.Pop(deadline, failed);
    if (failed.stop_requested()) return;
    Enter(sink_);
    if (!message.batch.empty()) {
      writer_->Write(message.batch);
    } else if (const std::optional<Barrier> barrier = message.barrier) {
      Report(*barrier, {.writes = {writer_->Prepare(barrier->epoch)}});
      if (barrier->last) return;
    }
  }
}

}  // namespace etl

#include "engine/runtime/operator_host.h"

#include <absl/time/clock.h>
#include <absl/time/time.h>
#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <chrono>
#include <numeric>
#include <string>
#include <utility>

#include "engine/data/event_time_text.h"
#include "engine/log.h"
#include "engine/run_error.h"

namespace etl {
namespace {

/// A worker that goes by the clock wakes at each multiple of this, even without a timer: the operators after it wait
/// for its watermark, and the machine's clock may be set meanwhile.
constexpr int64_t kClockTickMs = 1000;

/// In the process's zone, as PROCTIME() has it.
int64_t WallClockMillis() {
  static const absl::TimeZone zone = absl::LocalTimeZone();
  const absl::Time now = absl::Now();
  return absl::ToUnixMillis(now) + int64_t{zone.At(now).offset} * 1000;
}

std::string PlaceOf(const Origin& origin) { return origin.split != nullptr ? origin.Describe() : "a record"; }

std::vector<RowKind> KindsOfRows(const Batch& rows) {
  std::vector<RowKind> kinds;
  for (size_t row = 0; rows.has_kinds() && row < rows.size(); ++row) kinds.push_back(rows.kind(row));
  return kinds;
}

Batch WithJsonRecords(const Batch& rows, const JsonEncoder& encoder) {
  Origins origins;
  origins.Reserve(rows.size());
  std::string record;
  for (size_t row = 0; row < rows.size(); ++row) {
    record.clear();
    encoder.AppendRow(record, rows, row);
    Origin origin = rows.origin(row);
    origin.record = record;
    origins.Add(origin);
  }
  return {rows.table(), rows.columns(), std::move(origins), KindsOfRows(rows)};
}

}  // namespace

OperatorHost::OperatorHost(RunState& run, JobState& job_state, Input input, std::vector<Stage> stages)
    : Chain(run.control, input.step, std::move(stages), run.manifest.epoch + 1),
      env_(run.plan.env),
      input_(std::move(input)),
      traits_(head().step().keyed->traits()),
      kept_(job_state.worker(input_.step, input_.index)),
      emitted_(job_state.emitted(input_.step)),
      takes_cuts_(job_state.takes_cuts() && !traits_.transient),
      progress_(*run.replays),
      senders_(input_.senders),
      gave_final_rows_(kept_.watermark == kEndOfTime) {
  if (!run.plan.dead_letters) return;
  std::vector<size_t> columns(traits_.output->columns.size());
  std::iota(columns.begin(), columns.end(), size_t{0});
  record_encoder_.emplace(*traits_.output, columns);
}

OperatorHost::~OperatorHost() { MeterState({}); }

void OperatorHost::Run() {
  const std::stop_token failed = control().failed();
  Enter(head());
  worker_ = head().step().keyed->CreateWorker(*this);
  PassWaitingRows();
  if (!gave_final_rows_) AdvanceTo(kept_.watermark);
  while (true) {
    PassWaitingRows();
    Announce();
    MeterState(kept_.store->usage());
    const Deadline deadline = NextWake();
    Leave();
    const Inbox::Message message = input_.inbox.Pop(deadline, failed);
    if (failed.stop_requested()) return;
    Enter(head());
    // Rows may yet come in this millisecond.
    if (traits_.goes_by_clock && !ended_) AdvanceTo(WallClockMillis() - 1);
    Take(message);
    if (message.barrier && message.barrier->last) return;
  }
}

Deadline OperatorHost::NextWake() {
  const Deadline tick = TickWriters();
  if (!traits_.goes_by_clock || ended_) return tick;
  const int64_t now = WallClockMillis();
  const int64_t last_of_tick = (FloorDivide(now, kClockTickMs) + 1) * kClockTickMs - 1;
  const int64_t due = std::clamp(worker_->NextTimer().value_or(kEndOfTime), now, last_of_tick) + 1;
  return std::min(tick, Clock::now() + std::chrono::milliseconds(due - now));
}

void OperatorHost::Take(const Inbox::Message& message) {
  if (message.barrier) {
    Checkpoint(*message.barrier);
  } else if (message.watermark) {
    senders_.Note(message.sender, *message.watermark);
    const Watermark lowest = senders_.Lowest();
    if (lowest.ms == kEndOfTime) return Finish();
    if (traits_.goes_by_clock) return;
    idle_ = lowest.idle;
    settled_.idle = settled_.idle && idle_;
    AdvanceTo(lowest.ms);
  } else if (!message.batch.empty()) {
    if (gave_final_rows_) {
      throw RunError(fmt::format(
          "{}: {} gave its final rows before the job was interrupted, and cannot take more input. Begin again with "
          "`etl-engine checkpoint rewind --to-epoch 0`",
          PlaceOf(message.batch.origin(0)), head().step().label));
    }
    PassWaitingRows();
    head().CountTaken(message.batch.size());
    // The stamps of rows speak of event time, which must not move the clock.
    others_ = traits_.goes_by_clock ? kBeginningOfTime : senders_.LowestWithout(message.sender);
    worker_->Process({senders_.port(message.sender), message.batch, message.combined, watermark_, others_});
  }
}

void OperatorHost::AdvanceTo(int64_t watermark) {
  if (watermark <= watermark_) return;
  worker_->Advance(watermark);
  watermark_ = watermark;
}

void OperatorHost::Finish() {
  // So the last watermark before the end is the same whichever sender was the last to end.
  if (!traits_.goes_by_clock) AdvanceTo(senders_.latest());
  Announce();
  if (!gave_final_rows_) worker_->Advance(kEndOfTime);
  gave_final_rows_ = env_.mode == JobMode::kBatch;
  ended_ = true;
  idle_ = false;
  Announce();
  control().NoteFinished();
  if (head().step().is_reference) control().NoteReferenceRead();
}

void OperatorHost::Announce() {
  const Watermark own = traits_.transient && !ended_ ? settled_ : Watermark{ended_ ? kEndOfTime : watermark_, idle_};
  // In a batch job only the end closes a window, so the clock must not pass for a watermark.
  if (env_.mode == JobMode::kStreaming || ended_) PassWatermark({Lagged(own.ms), own.idle, senders_.wakings()});
  if (std::exchange(announced_, own) == own) return;
  head().ledger().monitor().NoteWatermark(input_.step, input_.index, own.idle ? std::nullopt : std::optional(own.ms));
}

void OperatorHost::Checkpoint(Barrier barrier) {
  worker_->OnCheckpoint();
  settled_ = {watermark_, idle_};
  if (takes_cuts_) kept_.cut = kept_.store->TakeCut(barrier.epoch);
  // A window that has been closed must not open again, whether the end of the input or a row's stamp closed it.
  kept_.watermark = env_.mode == JobMode::kStreaming ? std::max(watermark_, worker_->closed_until()) : watermark_;
  if (gave_final_rows_) kept_.watermark = kEndOfTime;
  Announce();
  PassBarrier(barrier);
  Enter(head());
}

void OperatorHost::MeterState(state::Usage usage) {
  head().meter().state_memory_bytes += usage.memory_bytes - metered_.memory_bytes;
  head().meter().state_disk_bytes += usage.disk_bytes - metered_.disk_bytes;
  metered_ = usage;
}

void OperatorHost::Emit(std::vector<ColumnPtr> columns, size_t rows, std::vector<RowKind> kinds) {
  if (rows == 0) return;
  const Batch batch(traits_.output, std::move(columns), Origins::Numbered(&emitted_, emitted_.Number(rows), rows),
                    std::move(kinds));
  PassOutput(record_encoder_ ? WithJsonRecords(batch, *record_encoder_) : batch);
}

/// A stamp tells the next operator how far this one has come, so it may not be ahead of any sender. An operator that
/// waits for the watermark may still owe rows for that time, and so passes on none.
void OperatorHost::Forward(const Batch& rows) {
  const bool waits = traits_.can_drop_late || traits_.watermark_lag_ms != 0 || traits_.transient;
  const int64_t limit = waits ? kBeginningOfTime : others_;
  size_t first = 0;
  while (first < rows.size() && rows.origin(first).watermark_ms <= limit) ++first;
  if (first == rows.size()) return PassOutput(rows.WithColumns(traits_.output, rows.columns()));
  Origins origins;
  origins.Reserve(rows.size());
  for (size_t row = 0; row < rows.size(); ++row) {
    Origin origin = rows.origin(row);
    origin.watermark_ms = std::min(origin.watermark_ms, limit);
    origins.Add(origin);
  }
  PassOutput({traits_.output, rows.columns(), std::move(origins), KindsOfRows(rows)});
}

void OperatorHost::PassOutput(const Batch& rows) {
  // Without this, an emission of millions of rows would run to its end, into queues that no longer hold it back.
  if (control().failed().stop_requested()) throw RunError("the job has failed");
  PassRows(rows);
  // A checkpoint that waits behind a long emission is not stuck.
  if (control().DueBarrier(epoch())) progress_.Note();
  Enter(head());
}

void OperatorHost::DropLate(const Origin& origin, int64_t time_ms, int64_t watermark, int64_t rows) {
  const auto before = static_cast<uint64_t>(head().ledger().CountLate(rows));
  const uint64_t count = before + static_cast<uint64_t>(rows);
  const auto cause = [&] {
    return fmt::format("the row is late: its time is {}, and the watermark had reached {}", EventTimeText(time_ms),
                       EventTimeText(watermark));
  };
  if (env_.rejects_late_rows) {
    head().Reject(origin, cause());
  } else if (std::bit_width(count) > std::bit_width(before)) {  // Each time that the count has doubled.
    LogWarning("{}: {} dropped the row ({} so far): {}", PlaceOf(origin), head().step().label, count, cause());
  }
}

int64_t OperatorHost::Lagged(int64_t watermark) const {
  return watermark == kBeginningOfTime || watermark == kEndOfTime ? watermark : watermark - traits_.watermark_lag_ms;
}

}  // namespace etl

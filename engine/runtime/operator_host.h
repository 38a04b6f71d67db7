#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "engine/formats/json_encoder.h"
#include "engine/runtime/chain.h"
#include "engine/runtime/run_state.h"
#include "engine/runtime/sender_times.h"

namespace etl {

/// Runs one worker of an operator, behind an exchange and at the head of a chain.
class OperatorHost final : public Chain, private OperatorContext {
 public:
  struct Input {
    size_t step;
    int index;  // Among the operator's workers.
    Inbox& inbox;
    std::vector<SenderTimes::Sender> senders;  // By queue.
  };

  OperatorHost(RunState& run, JobState& job_state, Input input, std::vector<Stage> stages);
  ~OperatorHost() override;

  void Run() override;

 private:
  state::Tables& state() override { return *kept_.store; }
  void Emit(std::vector<ColumnPtr> columns, size_t rows, std::vector<RowKind> kinds) override;
  void Forward(const Batch& rows) override;
  void Reject(const Origin& origin, std::string_view cause) override { head().Reject(origin, cause); }
  void DropLate(const Origin& origin, int64_t time_ms, int64_t watermark, int64_t rows) override;

  Deadline NextWake();
  void Take(const Inbox::Message& message);
  void AdvanceTo(int64_t watermark);
  void Finish();
  void Announce();
  void Checkpoint(Barrier barrier);
  void MeterState(state::Usage usage);

  void PassOutput(const Batch& rows);
  int64_t Lagged(int64_t watermark) const;

  const EnvOptions& env_;
  const Input input_;
  const OperatorTraits& traits_;
  WorkerState& kept_;
  EmittedRows& emitted_;
  const bool takes_cuts_;
  ReplayProgress& progress_;
  std::optional<JsonEncoder> record_encoder_;  // Only if the job has dead letters.
  std::unique_ptr<OperatorWorker> worker_;

  SenderTimes senders_;
  int64_t watermark_ = kBeginningOfTime;  // The last that the worker was told, short of kEndOfTime.
  int64_t others_ = kEndOfTime;           // Of the current arrival.
  bool idle_ = false;
  bool ended_ = false;
  bool gave_final_rows_;  // In a batch job, perhaps in an earlier run. It then takes no more.
  /// What a transient operator passes on: its watermark at the last checkpoint, since it may hold any later row.
  Watermark settled_;
  std::optional<Watermark> announced_;
  state::Usage metered_;
};

}  // namespace etl

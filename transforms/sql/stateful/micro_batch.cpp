#include "transforms/sql/stateful/micro_batch.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "engine/data/column_builder.h"

namespace etl::sql {
namespace {

class MicroBatchWorker final : public OperatorWorker {
 public:
  MicroBatchWorker(const Operator& batch, const std::vector<bool>& reference_ports, OperatorContext& context)
      : batch_(batch),
        reference_ports_(reference_ports),
        runs_once_(std::ranges::count(reference_ports, false) == 0),
        context_(context),
        worker_(batch.CreateWorker(context)),
        owes_result_(runs_once_) {}

  void Process(const Arrival& arrival) override {
    const bool is_pulse = arrival.port >= reference_ports_.size();
    owes_result_ = owes_result_ || is_pulse || !reference_ports_[arrival.port];
    if (!is_pulse) worker_->Process({arrival.port, arrival.rows, arrival.combined, clock_, kBeginningOfTime});
  }

  void Advance(int64_t watermark) override {
    if (watermark == kEndOfTime) return EndBatch();
    // As in a batch job, only the clock closes a window early.
    if (batch_.traits().goes_by_clock) worker_->Advance(clock_ = watermark);
  }

  void OnCheckpoint() override {
    if (!runs_once_) EndBatch();
  }

  std::optional<int64_t> NextTimer() override { return worker_->NextTimer(); }

 private:
  void EndBatch() {
    if (!std::exchange(owes_result_, false)) return;
    worker_->Advance(kEndOfTime);
    worker_.reset();
    DropHashedTables();
    worker_ = batch_.CreateWorker(context_);
    if (clock_ != kBeginningOfTime) worker_->Advance(clock_);
  }

  /// The final rows have left the state. What remains of them is hashed: counts, marks and the keys that were seen.
  void DropHashedTables() {
    state::Tables& tables = context_.state();
    for (int number = 0; number <= std::numeric_limits<state::TableId>::max(); ++number) {
      const auto id = static_cast<state::TableId>(number);
      while (const std::optional<int64_t> window = tables.FirstWindow(id)) tables.Drop(id, *window);
    }
  }

  const Operator& batch_;
  const std::vector<bool>& reference_ports_;
  const bool runs_once_;
  OperatorContext& context_;
  std::unique_ptr<OperatorWorker> worker_;
  bool owes_result_;
  int64_t clock_ = kBeginningOfTime;
};

class MicroBatchOperator final : public Operator {
 public:
  MicroBatchOperator(std::unique_ptr<Operator> batch, std::vector<bool> reference_ports, std::string_view when)
      : batch_(std::move(batch)), reference_ports_(std::move(reference_ports)), traits_(batch_->traits()) {
    traits_.summary += when;
    traits_.signature.clear();
    traits_.grows_with.clear();
    traits_.transient = true;
  }

  const OperatorTraits& traits() const override { return traits_; }

  std::unique_ptr<OperatorWorker> CreateWorker(OperatorContext& context) const override {
    return std::make_unique<MicroBatchWorker>(*batch_, reference_ports_, context);
  }

  std::unique_ptr<Combiner> CreateCombiner() const override { return batch_->CreateCombiner(); }

 private:
  std::unique_ptr<Operator> batch_;
  std::vector<bool> reference_ports_;
  OperatorTraits traits_;
};

class BoundPulse final : public BoundTransform {
 public:
  explicit BoundPulse(const Table& input)
      : output_(std::make_shared<const Table>(
            Table{.id = input.id, .columns = {{.name = "(row)", .type = TypeId::kBoolean}}})) {}

  TablePtr output() const override { return output_; }
  FieldUse InputUse(const FieldUse& /*output_use*/) const override { return {}; }
  Batch Apply(const Batch& input, RowErrors& /*errors*/) override {
    return input.WithColumns(output_, {NullColumn(TypeId::kBoolean, input.size())});
  }

 private:
  TablePtr output_;
};

class Pulse final : public Transform {
 public:
  std::unique_ptr<BoundTransform> Bind(const TablePtr& input) const override {
    return std::make_unique<BoundPulse>(*input);
  }
};

}  // namespace

std::unique_ptr<Operator> RunForEachCheckpoint(std::unique_ptr<Operator> batch, std::vector<bool> reference_ports) {
  return std::make_unique<MicroBatchOperator>(std::move(batch), std::move(reference_ports), ", for each checkpoint");
}

std::unique_ptr<Operator> RunOnce(std::unique_ptr<Operator> batch) {
  std::vector<bool> reference_ports(batch->traits().keys.size(), true);
  return std::make_unique<MicroBatchOperator>(std::move(batch), std::move(reference_ports), ", once in each run");
}

std::unique_ptr<Transform> MakePulse() { return std::make_unique<Pulse>(); }

}  // namespace etl::sql

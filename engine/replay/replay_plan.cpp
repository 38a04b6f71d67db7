#include "engine/replay/replay_plan.h"

#include <fmt/core.h>

#include <cassert>
#include <memory>
#include <utility>

#include "engine/replay/known_fields.h"
#include "engine/replay/letter_scan.h"
#include "engine/replay/replay_checkpoint.h"

namespace etl::replay {
namespace {

/// How letters of one address go through the plan.
struct Delivery {
  Path path;
  Route way;  // The names of those steps.
};

/// What the source of a replay shares with its one reader. The splits live as long as the source.
struct LetterInput {
  const Survey& survey;
  std::string job;
  std::map<Address, Delivery> deliveries;  // Of this source's letters only.
  LetterSet done;
  std::map<std::string, StoredSplit> splits;
};

class LetterReader final : public SourceReader {
 public:
  LetterReader(LetterInput& input, const Sink& letters, const Source& original, RowContext& context)
      : input_(input), original_(original), context_(context), tally_(context) {
    if (!input.deliveries.empty()) scan_.emplace(letters.Scan(context));
  }

  std::optional<Batch> Read(Deadline /*deadline*/) override {
    if (!next_ && (!scan_ || !scan_->Fetch())) {
      scan_.reset();
      return std::nullopt;
    }
    delivery_ = nullptr;
    for (; (!delivery_ || !decoder_->full()) && (next_ || (next_ = scan_->Take())); next_.reset()) {
      const Delivery* delivery = DeliveryOf(*next_);
      if (!delivery) continue;
      // Letters keep their order, which matters to an upsert, so one that differs from the batch ends it.
      if (delivery_ && (delivery_->path != delivery->path || part_ != next_->part || split_ != next_->split)) break;
      delivery_ = delivery;
      part_ = next_->part;
      if (!decoder_ || split_ != next_->split) decoder_ = original_.CreateDecoder(split_ = next_->split);
      Decode(*next_);
    }
    tally_.Report();
    return delivery_ ? decoder_->Finish() : Batch();
  }

  std::span<const size_t> Branch() const override {
    return delivery_ ? std::span(delivery_->path).subspan(1) : std::span<const size_t>();
  }

  std::string_view Part() const override { return part_; }

  Positions Snapshot() override { return input_.done.ToPositions(); }

 private:
  /// Null for a letter that is not this reader's to replay. One that came after the survey waits for the next replay.
  const Delivery* DeliveryOf(const DeadLetter& letter) const {
    if (letter.job != input_.job || input_.done.Contains(letter.run, letter.number)) return nullptr;
    const auto waiting = input_.survey.waiting.find(letter.source());
    if (waiting == input_.survey.waiting.end() || !waiting->second.Contains(letter.run, letter.number)) return nullptr;
    const auto delivery = input_.deliveries.find(Address(letter));
    return delivery == input_.deliveries.end() ? nullptr : &delivery->second;
  }

  void Decode(const DeadLetter& letter) {
    input_.done.Add(letter.run, letter.number);
    const StoredSplit& split = input_.splits.try_emplace(letter.split, letter.split).first->second;
    Origin origin{
        .split = &split, .position = letter.position, .record = letter.record, .time_ms = letter.event_time_ms};
    if (const std::optional<std::string> cause = tally_.Decode(*decoder_, letter.record, origin)) {
      origin.part = letter.part;
      if (delivery_->way.size() > 1) origin.route = &delivery_->way;  // The new letter is still for that branch alone.
      context_.Reject(origin, *cause);
    }
  }

  LetterInput& input_;
  const Source& original_;
  RowContext& context_;
  RecordTally tally_;
  std::string split_;
  std::unique_ptr<RecordDecoder> decoder_;  // For that split.
  std::optional<LetterScan> scan_;          // Absent when no more letters will come.
  std::optional<DeadLetter> next_;          // Taken from the scan, and not yet replayed.
  const Delivery* delivery_ = nullptr;      // Of the last batch.
  std::string part_;                        // Likewise.
};

/// Takes the place of a job's source, of which it uses only the decoder.
class LetterSource final : public Source {
 public:
  LetterSource(std::unique_ptr<Source> original, const Sink& letters, LetterInput input)
      : original_(std::move(original)), letters_(letters), input_(std::move(input)) {}

  std::vector<TablePtr> tables() const override { return original_->tables(); }

  Positions Start(const SourceRun& run) override {
    // The survey was taken without the folder's lock, so another replay may have gone further since.
    if (run.saved) input_.done.Add(*run.saved);
    return {};
  }

  std::unique_ptr<SourceReader> CreateReader([[maybe_unused]] int lane, RowContext& context) override {
    assert(lane == 0);
    return std::make_unique<LetterReader>(input_, letters_, *original_, context);
  }

 private:
  std::unique_ptr<Source> original_;
  const Sink& letters_;
  LetterInput input_;
};

}  // namespace

Plan MakeReplayPlan(Plan plan, const Survey& survey, const Renames& renames) {
  const Router router(plan, renames);
  std::map<size_t, std::map<Address, Delivery>> deliveries;  // By source.
  for (const auto& [address, split] : survey.addresses) {
    Delivery delivery{router.PathOf(address)};
    for (const size_t step : delivery.path) delivery.way.push_back(plan.steps[step].name);
    const size_t source = delivery.path.front();
    if (!plan.steps[source].source->CreateDecoder(split)) {
      throw JobError(fmt::format("{} cannot decode the records of dead letters", plan.steps[source].label));
    }
    deliveries[source].emplace(address, std::move(delivery));
  }

  const Sink& letters = *plan.steps[*plan.dead_letters].sink;
  for (size_t index = 0; index < plan.steps.size(); ++index) {
    PlanStep& step = plan.steps[index];
    if (std::exchange(step.lesson, std::nullopt)) step.transform = WithKnownFieldsOnly(std::move(step.transform));
    if (!step.source || step.only_looked_up) continue;
    step.is_reference = false;  // Its letters have positions like any others.
    step.source = std::make_unique<LetterSource>(
        std::move(step.source), letters, LetterInput{survey, plan.name, std::move(deliveries[index]), survey.done});
  }
  return WithReplayCheckpoint(std::move(plan));
}

}  // namespace etl::replay

#include "cli/preview/sampling.h"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <map>
#include <numeric>
#include <utility>

#include "cli/builtin_plugins.h"
#include "cli/preview/watched_source.h"
#include "engine/data/text.h"
#include "engine/plan/reach.h"

namespace etl::preview {
namespace {

/// With that property of Kafka's, a look at a missing topic would create it.
Node WithoutTopicCreation(const Node& block) {
  if (!block.is_object()) return block;
  std::vector<Node::Member> members = block.members();
  std::erase_if(members, [](const Node::Member& member) { return member.key.ends_with("allow.auto.create.topics"); });
  for (Node::Member& member : members) member.value = WithoutTopicCreation(member.value);
  return Node::Object(std::move(members), block.where());
}

/// `defaults_to_group` says that a block without a start_mode starts at its consumer group's offsets.
Node FromTheOldest(const Node& block, bool defaults_to_group, bool streaming) {
  if (!block.is_object()) return block;
  constexpr std::string_view kStartMode = "start_mode";
  std::vector<Node::Member> members = block.members();
  std::erase_if(members, [&](const Node::Member& member) {
    const bool needs_streaming = member.key == "discovery_mode";
    const bool needs_batch = member.key == "start_mode.end_timestamp";
    return member.value.is_null() || (streaming && (needs_streaming || needs_batch));
  });
  bool has_tables = false;
  for (auto& [key, where, value] : members) {
    const std::string word = AsciiUpper(TrimBlanks(value.text()));
    if (key == kStartMode && (word == "LATEST" || word == "GROUP_OFFSETS")) value = Node::String("earliest", where);
    if ((key != "tables_configs" && key != "table_list") || !value.is_list()) continue;
    has_tables = true;
    std::vector<Node> tables = value.items();
    for (Node& table : tables) table = FromTheOldest(table, defaults_to_group, streaming);
    value = Node::List(std::move(tables), value.where());
  }
  if (defaults_to_group && !has_tables && std::ranges::count(members, kStartMode, &Node::Member::key) == 0) {
    members.push_back({std::string(kStartMode), block.where(), Node::String("earliest", block.where())});
  }
  return WithoutTopicCreation(Node::Object(std::move(members), block.where()));
}

void Keep(Sampling& sampling, Sample& sample, const Batch& batch) {
  const std::scoped_lock lock(sampling.mutex);
  if (sample.folded) return sample.folded->Add(batch);
  sample.rows += static_cast<int64_t>(batch.size());
  for (size_t row = 0; row < batch.size() && std::cmp_less(sample.first_rows.size(), sampling.limits.rows); ++row) {
    sample.first_rows.Add(batch, row);
  }
}

void NoteRejection(Sampling& sampling, size_t step, const Origin& origin, std::string_view cause, bool skip) {
  const std::scoped_lock lock(sampling.mutex);
  StepOutcome& outcome = sampling.outcomes[step];
  outcome.rejects_fatally = outcome.rejects_fatally || !skip;
  if (++outcome.rejected <= sampling.limits.rows) {
    outcome.first_rejections.push_back(fmt::format("{}: {}", origin.Describe(), cause));
  }
}

/// One table of a source.
struct Feed {
  Sample* sample;
  std::vector<const Sample*> wanted;  // All that its rows can reach.
  int64_t records = 0;
};
using Feeds = std::map<const Table*, Feed>;

/// Ends its input once no sample lacks rows, or at a limit. It stands between the real reader and the job both ways:
/// the job learns only of the rows that are passed on.
class SamplingReader final : public SourceReader, private RowContext {
 public:
  SamplingReader(Source* source, size_t step, Feeds feeds, Sampling& sampling, RowContext& job)
      : step_(step), feeds_(std::move(feeds)), sampling_(sampling), job_(job) {
    if (source == nullptr) return;
    skips_ = source->skips_bad_records();
    reader_ = source->CreateReader(0, *this);
  }

  std::optional<Batch> Read(Deadline deadline) override {
    if (!reader_) return std::nullopt;
    const PreviewArguments& limits = sampling_.limits;
    if (end_ == kNever) end_ = Clock::now() + std::chrono::seconds(limits.max_seconds);
    if (std::ranges::none_of(feeds_, [&](const auto& feed) { return IsOpen(feed.second); })) return Conclude();
    if (Clock::now() >= end_) return End(Ending::kTimeLimit);

    const int64_t used = feeds_.size() == 1 ? feeds_.begin()->second.records : 0;
    reader_->LimitBatch(std::min(kBatchRows, static_cast<size_t>(limits.max_records - used)));
    const int64_t before = read_;
    std::optional<Batch> batch = reader_->Read(std::min(deadline, end_));
    if (!batch) return End(Ending::kEndOfInput);
    const auto found = feeds_.size() == 1 ? feeds_.begin() : feeds_.find(batch->table().get());
    // A source may give all of one table before the next, so those that are done with are passed over.
    if (found == feeds_.end() || !IsOpen(found->second)) return Batch();
    found->second.records += read_ - before;
    Keep(sampling_, *found->second.sample, *batch);
    job_.CountRead(static_cast<int64_t>(batch->size()));
    return batch;
  }

  void Wake() override {
    if (reader_) reader_->Wake();
  }
  Positions Snapshot() override { return {}; }

 private:
  void Fail(std::exception_ptr failure) override { job_.Fail(std::move(failure)); }
  bool Pause(Clock::duration duration) override { return job_.Pause(duration); }
  void Reject(const Origin& origin, std::string_view cause) override {
    NoteRejection(sampling_, step_, origin, cause, skips_);
  }
  void CountRead(int64_t records) override { read_ += records; }
  void CountFiltered(int64_t /*records*/) override {}

  bool LacksRows(const Feed& feed) const {
    const std::scoped_lock lock(sampling_.mutex);
    return std::ranges::any_of(
        feed.wanted, [&](const Sample* sample) { return sample->has_state || sample->rows < sampling_.limits.rows; });
  }
  bool IsOpen(const Feed& feed) const { return feed.records < sampling_.limits.max_records && LacksRows(feed); }

  std::nullopt_t Conclude() {
    const bool lacks = std::ranges::any_of(feeds_, [&](const auto& feed) { return LacksRows(feed.second); });
    return End(lacks ? Ending::kRecordLimit : Ending::kEnough);
  }

  std::nullopt_t End(Ending ending) {
    const std::scoped_lock lock(sampling_.mutex);
    sampling_.outcomes[step_].ending = ending;
    sampling_.outcomes[step_].taken = read_;
    return std::nullopt;
  }

  size_t step_;
  Feeds feeds_;
  Sampling& sampling_;
  RowContext& job_;
  bool skips_ = false;
  std::atomic<int64_t> read_ = 0;
  Deadline end_ = kNever;
  std::unique_ptr<SourceReader> reader_;  // Null if nothing that is wanted comes from this source.
};

class SamplingSource final : public Source {
 public:
  SamplingSource(std::unique_ptr<Source> source, size_t step, Feeds feeds, Sampling& sampling)
      : source_(std::move(source)), step_(step), feeds_(std::move(feeds)), sampling_(sampling) {}

  std::vector<TablePtr> tables() const override { return source_->tables(); }
  Positions Start(const SourceRun& run) override {
    SourceRun sample = run;
    sample.is_sample = true;
    return is_needed_ ? source_->Start(sample) : Positions();
  }
  std::unique_ptr<SourceReader> CreateReader(int /*lane*/, RowContext& context) override {
    return std::make_unique<SamplingReader>(is_needed_ ? source_.get() : nullptr, step_, feeds_, sampling_, context);
  }

 private:
  std::unique_ptr<Source> source_;
  size_t step_;
  Feeds feeds_;
  Sampling& sampling_;
  bool is_needed_ = std::ranges::any_of(feeds_, [](const auto& feed) { return !feed.second.wanted.empty(); });
};

/// To the job, a row that fails is one that was filtered.
class BoundSampler final : public BoundTransform {
 public:
  BoundSampler(std::unique_ptr<BoundTransform> transform, size_t step, Sample* sample, Sampling& sampling)
      : transform_(std::move(transform)), step_(step), sample_(sample), sampling_(sampling) {}

  TablePtr output() const override { return transform_->output(); }
  FieldUse InputUse(const FieldUse& output_use) const override { return transform_->InputUse(output_use); }
  size_t rows_added() const override { return transform_->rows_added(); }

  Batch Apply(const Batch& input, RowErrors& /*errors*/) override {
    RowErrors errors;
    Batch result = transform_->Apply(input, errors);
    for (const auto& [row, cause, skip] : errors.errors()) {
      NoteRejection(sampling_, step_, input.origin(row), cause, skip);
    }
    if (sample_ == nullptr) return result;
    Keep(sampling_, *sample_, result);
    const std::scoped_lock lock(sampling_.mutex);
    sampling_.outcomes[step_].taken += static_cast<int64_t>(input.size());
    return result;
  }

 private:
  std::unique_ptr<BoundTransform> transform_;
  size_t step_;
  Sample* sample_;  // Null if the transform drops its table, or is an inner part.
  Sampling& sampling_;
};

class SamplingTransform final : public Transform {
 public:
  SamplingTransform(std::unique_ptr<Transform> transform, size_t step, Sample* sample, Sampling& sampling)
      : transform_(std::move(transform)), step_(step), sample_(sample), sampling_(sampling) {}

  std::unique_ptr<BoundTransform> Bind(const TablePtr& input) const override {
    return std::make_unique<BoundSampler>(transform_->Bind(input), step_, sample_, sampling_);
  }

 private:
  std::unique_ptr<Transform> transform_;
  size_t step_;
  Sample* sample_;
  Sampling& sampling_;
};

/// Stands between an operator's worker and the job, to which a row that fails is one that was filtered.
class SamplingWorker final : public OperatorWorker, private OperatorContext {
 public:
  SamplingWorker(const Operator& keyed, size_t step, Sampling& sampling, OperatorContext& job)
      : step_(step), sampling_(sampling), job_(job) {
    worker_ = keyed.CreateWorker(*this);
  }

  void Process(const Arrival& arrival) override { worker_->Process(arrival); }
  void Advance(int64_t watermark) override { worker_->Advance(watermark); }
  void OnCheckpoint() override { worker_->OnCheckpoint(); }
  std::optional<int64_t> NextTimer() override { return worker_->NextTimer(); }

 private:
  state::Tables& state() override { return job_.state(); }
  void Emit(std::vector<ColumnPtr> columns, size_t rows, std::vector<RowKind> kinds) override {
    job_.Emit(std::move(columns), rows, std::move(kinds));
  }
  void Forward(const Batch& rows) override { job_.Forward(rows); }
  void Reject(const Origin& origin, std::string_view cause) override {
    NoteRejection(sampling_, step_, origin, cause, /*skip=*/false);
  }
  void DropLate(const Origin& origin, int64_t time_ms, int64_t watermark, int64_t rows) override {
    job_.DropLate(origin, time_ms, watermark, rows);
  }

  size_t step_;
  Sampling& sampling_;
  OperatorContext& job_;
  std::unique_ptr<OperatorWorker> worker_;
};

class SamplingOperator final : public Operator {
 public:
  SamplingOperator(std::unique_ptr<Operator> keyed, size_t step, Sampling& sampling)
      : keyed_(std::move(keyed)), step_(step), sampling_(sampling) {}

  const OperatorTraits& traits() const override { return keyed_->traits(); }
  std::unique_ptr<OperatorWorker> CreateWorker(OperatorContext& context) const override {
    return std::make_unique<SamplingWorker>(*keyed_, step_, sampling_, context);
  }

 private:
  std::unique_ptr<Operator> keyed_;
  size_t step_;
  Sampling& sampling_;
};

class SamplingWriter final : public SinkWriter {
 public:
  SamplingWriter(Sample& sample, Sampling& sampling) : sample_(sample), sampling_(sampling) {}

  void Write(const Batch& batch) override {
    Keep(sampling_, sample_, batch);
    rows_ += static_cast<int64_t>(batch.size());
  }
  Prepared Prepare(Epoch /*epoch*/) override { return {.rows = std::exchange(rows_, 0)}; }

 private:
  Sample& sample_;
  Sampling& sampling_;
  int64_t rows_ = 0;
};

class SamplingSink final : public Sink {
 public:
  SamplingSink(Sample& sample, Sampling& sampling) : sample_(sample), sampling_(sampling) {}

  Guarantee guarantee() const override { return {.promise = "none"}; }
  Routing Open(const SinkRun& /*run*/, const Decided& /*decided*/) override { return {}; }
  std::unique_ptr<SinkWriter> CreateWriter(int /*index*/, RowContext& /*context*/) override {
    return std::make_unique<SamplingWriter>(sample_, sampling_);
  }

 private:
  Sample& sample_;
  Sampling& sampling_;
};

/// `own` is a source's sample, and `sample_of` has that of each other step.
Feed FeedOf(const Plan& plan, Sample& own, const std::vector<Sample*>& sample_of) {
  Feed feed{&own};
  if (own.wanted) feed.wanted.push_back(&own);
  std::vector<bool> reached(plan.steps.size());
  std::vector<size_t> next = ConsumersOf(plan.steps[own.step], own.table.get());
  while (!next.empty()) {
    const size_t step = next.back();
    next.pop_back();
    if (reached[step]) continue;
    reached[step] = true;
    if (sample_of[step] != nullptr && sample_of[step]->wanted) feed.wanted.push_back(sample_of[step]);
    next.insert(next.end(), plan.steps[step].consumers.begin(), plan.steps[step].consumers.end());
  }
  return feed;
}

/// The step itself, or else the one that ends the block of which it is a part.
size_t ShownStepOf(const Plan& plan, size_t step) {
  while (!plan.steps[step].part.empty()) ++step;
  return step;
}

}  // namespace

Sampling::Sampling(const Plan& plan, PreviewArguments arguments)
    : limits(std::move(arguments)), outcomes(plan.steps.size()) {
  for (size_t index = 0; index < plan.steps.size(); ++index) {
    const PlanStep& step = plan.steps[index];
    if (step.only_looked_up || !step.part.empty()) continue;
    if (step.source) {
      for (const TablePtr& table : step.source->tables()) samples.emplace_back(index, table);
    } else if (const TablePtr& table = step.sink ? step.input : step.output; table && index != plan.dead_letters) {
      Sample& sample = samples.emplace_back(index, table);
      sample.has_state = FollowsOperator(plan, index);
      if (!sample.has_state || step.sink || !step.yields_changes) continue;
      std::vector<size_t> columns(table->columns.size());
      std::iota(columns.begin(), columns.end(), size_t{0});
      sample.folded.emplace(table, std::move(columns), /*is_key=*/false);
    }
  }
}

void Sampling::Settle() {
  for (Sample& sample : samples) {
    if (const auto folded = std::exchange(sample.folded, std::nullopt)) Keep(*this, sample, folded->Rows());
  }
}

Registry WithSourcesReadOnce(const JobSpec& job) {
  const auto batch_job = std::make_shared<JobSpec>(job);
  batch_job->env.mode = JobMode::kBatch;
  Registry registry = BuiltinPlugins();
  for (Plugin<Source>& plugin : registry.sources) {
    const bool has_group = std::ranges::count(plugin.doc.options, "group_offsets", &OptionDoc::default_value) > 0;
    plugin.create = [create = std::move(plugin.create), batch_job, has_group](const PluginContext& context) {
      StepSpec block = context.step;
      block.options = FromTheOldest(block.options, has_group, context.job.env.mode == JobMode::kStreaming);
      return std::make_unique<WatchedSource>(create({*batch_job, block, nullptr, context.functions, context.warnings}));
    };
  }
  return registry;
}

Plan ForSampling(Plan plan, Sampling& sampling) {
  plan.env = {};
  if (std::exchange(plan.dead_letters, std::nullopt)) plan.steps.pop_back();

  std::vector<Sample*> sample_of(plan.steps.size());
  for (Sample& sample : sampling.samples) sample_of[sample.step] = &sample;
  std::map<size_t, Feeds> feeds;
  for (Sample& sample : sampling.samples) {
    if (plan.steps[sample.step].source) feeds[sample.step][sample.table.get()] = FeedOf(plan, sample, sample_of);
  }
  for (size_t index = 0; index < plan.steps.size(); ++index) {
    PlanStep& step = plan.steps[index];
    step.parallelism = 1;
    step.watermark.reset();
    const size_t shown = ShownStepOf(plan, index);
    if (step.source) {
      step.source = std::make_unique<SamplingSource>(std::move(step.source), index, std::move(feeds[index]), sampling);
    } else if (step.transform) {
      step.lesson.reset();  // It shows the columns that were learnt, and learns no more.
      step.transform =
          std::make_unique<SamplingTransform>(std::move(step.transform), shown, sample_of[index], sampling);
    } else if (step.keyed) {
      step.keyed = std::make_unique<SamplingOperator>(std::move(step.keyed), shown, sampling);
    } else {
      step.sink = std::make_unique<SamplingSink>(*sample_of[index], sampling);
    }
  }
  return plan;
}

}  // namespace etl::preview

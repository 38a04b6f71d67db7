#include "cli/testing/case_run.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "cli/builtin_plugins.h"
#include "cli/folded_rows.h"
#include "cli/testing/fixture_source.h"
#include "config/suggest.h"
#include "engine/data/text.h"
#include "engine/plan/reach.h"
#include "engine/runtime/job.h"

namespace etl::testing {
namespace {

/// In the order of RejectedColumn.
const TablePtr& RejectedTable() {
  static const TablePtr table = std::make_shared<const Table>(
      Table{.columns = {{"record", TypeId::kString}, {"stage", TypeId::kString}, {"cause", TypeId::kString}}});
  return table;
}

/// Keeps the rows by their source, since the lanes of several sources run side by side.
class CapturingWriter final : public SinkWriter {
 public:
  CapturingWriter(Output& output, const std::vector<std::string>& steps, std::optional<FoldedRows> folded)
      : output_(output), steps_(steps), folded_(std::move(folded)) {}

  void Write(const Batch& batch) override {
    taken_ += static_cast<int64_t>(batch.size());
    if (folded_) return folded_->Add(batch);
    const auto column = [&](std::string_view name) {
      return batch.columns()[*FindField(batch.table()->columns, name)];
    };
    const Batch shown = output_.rejected
                            ? batch.WithColumns(RejectedTable(), {column("record"), column("stage"), column("cause")})
                            : batch;
    for (size_t row = 0; row < batch.size(); ++row) {
      const std::string source(output_.rejected ? column("source")->Get<std::string_view>(row)
                                                : std::string_view(batch.origin(row).route->front()));
      by_source_[std::ranges::find(steps_, source) - steps_.begin()].push_back(output_.syntax.Write(shown, row));
    }
  }

  /// The whole input is one epoch.
  Prepared Prepare(Epoch /*epoch*/) override {
    for (auto& [source, rows] : by_source_) std::ranges::move(rows, std::back_inserter(output_.rows));
    const Batch result = folded_ ? folded_->Rows() : Batch();
    for (size_t row = 0; row < result.size(); ++row) output_.rows.push_back(output_.syntax.Write(result, row));
    return {.rows = taken_};
  }

 private:
  Output& output_;
  const std::vector<std::string>& steps_;
  std::map<std::ptrdiff_t, std::vector<std::string>> by_source_;
  std::optional<FoldedRows> folded_;
  int64_t taken_ = 0;
};

class CapturingSink final : public Sink {
 public:
  /// `steps` has the stable names of the plan's steps, in their order. With `folded`, it keeps only the final rows.
  CapturingSink(Output& output, std::vector<std::string> steps, std::optional<FoldedRows> folded)
      : output_(output), steps_(std::move(steps)), folded_(std::move(folded)) {}

  Guarantee guarantee() const override { return {.promise = "none"}; }
  Routing Open(const SinkRun& /*run*/, const Decided& /*decided*/) override { return {.single_writer = true}; }
  std::unique_ptr<SinkWriter> CreateWriter(int /*index*/, RowContext& /*context*/) override {
    return std::make_unique<CapturingWriter>(output_, steps_, folded_);
  }

 private:
  Output& output_;
  std::vector<std::string> steps_;
  std::optional<FoldedRows> folded_;
};

/// Present if the sink gets a result that changes. Its changes depend on how rows fall into batches; its end does not.
std::optional<FoldedRows> FoldingFor(const Plan& plan, size_t sink, const std::vector<std::string>& ignored) {
  const auto gives_changes = [&](const PlanStep& feed) {
    return feed.yields_changes && std::ranges::count(feed.consumers, sink) > 0;
  };
  if (!FollowsOperator(plan, sink) || std::ranges::none_of(plan.steps, gives_changes)) return std::nullopt;
  const PlanStep& step = plan.steps[sink];
  const ChangeHandling handling = step.sink->change_handling();
  const bool by_key = handling.kind == ChangeHandling::Kind::kByKey;
  std::vector<size_t> identity;
  for (size_t column = 0; column < step.input->columns.size(); ++column) {
    const std::string& name = step.input->columns[column].name;
    if (by_key ? std::ranges::count(handling.key, name) > 0 : std::ranges::count(ignored, name) == 0) {
      identity.push_back(column);
    }
  }
  return FoldedRows(step.input, std::move(identity), by_key);
}

/// Where the rows of several sources meet, their race would decide which are late. So none of those is.
void DropRacingWatermarks(Plan& plan) {
  std::map<size_t, std::vector<size_t>> sources_by_operator;
  for (size_t source = 0; source < plan.steps.size() && plan.steps[source].source; ++source) {
    const std::vector<bool> reached = ReachedFrom(plan.steps, source);
    for (size_t step = source; step < reached.size(); ++step) {
      if (!reached[step] || !plan.steps[step].keyed) continue;
      const OperatorTraits& traits = plan.steps[step].keyed->traits();
      if (traits.can_drop_late || traits.watermark_lag_ms != 0) sources_by_operator[step].push_back(source);
    }
  }
  for (const auto& [step, sources] : sources_by_operator) {
    if (sources.size() == 1) continue;
    for (const size_t source : sources) plan.steps[source].watermark.reset();
  }
}

/// Each is named after its table, or else its plugin. The sources are the first steps.
std::vector<std::string> SourceNames(const JobSpec& job) {
  std::vector<std::string> names;
  for (const StepSpec& step : job.steps) {
    if (step.kind != StepKind::kSource) break;
    names.push_back(step.output.empty() ? absl::AsciiStrToLower(step.plugin) : step.output);
  }
  return DistinctFileNames(std::move(names));
}

/// "expected", and if the job has several sinks, the table that this one reads; and its plugin, if that is not enough.
std::string ExpectedStem(const JobSpec& job, const StepSpec& sink) {
  if (std::ranges::count(job.steps, StepKind::kSink, &StepSpec::kind) == 1) return "expected";
  std::vector<std::string> inputs;
  for (const size_t input : sink.inputs) {
    if (!job.steps[input].output.empty()) inputs.push_back(job.steps[input].output);
  }
  const bool shares_input = 1 < std::ranges::count_if(job.steps, [&](const StepSpec& other) {
                              return other.kind == StepKind::kSink && other.inputs == sink.inputs;
                            });
  std::string stem = inputs.empty() ? "expected" : "expected." + absl::StrJoin(inputs, "+");
  if (inputs.empty() || shares_input) stem += '.' + absl::AsciiStrToLower(sink.plugin);
  return stem;
}

JobArguments WithVariables(JobArguments job, const CaseSettings& settings) {
  job.variables = settings.variables;
  return job;
}

}  // namespace

CaseRun::CaseRun(JobArguments job, const CaseSettings& settings, const std::string& folder, FileSystem& files)
    : files_(files), folder_(folder), job_(WithVariables(std::move(job), settings)) {
  PlanWithReplacements(settings);
  folder_.CheckClaims();
  CheckIgnored(settings);

  // It was planned as it is written, so that the same checks hold as in production.
  for (PlanStep& step : plan_.steps) step.parallelism = 1;
  plan_.env.mode = JobMode::kBatch;  // Its operators and watermarks stay those of a stream.
  DropRacingWatermarks(plan_);
  plan_.env.state_spill_path.reset();
  plan_.env.checkpoint_interval_ms.reset();
  plan_.env.read_limit_rows.reset();
  plan_.env.read_limit_bytes.reset();
  plan_.env.reject_limit_percent.reset();  // A fixture has far more than its share of bad records.
}

void CaseRun::PlanWithReplacements(const CaseSettings& settings) {
  const JobSpec& job = job_.spec();
  const std::vector<std::string> sources = SourceNames(job);
  for (const auto& [name, schema] : settings.schemas) {
    if (std::ranges::count(sources, name) > 0) continue;
    throw JobError(schema.where(),
                   fmt::format("the job has no source {}; it has {}", Excerpt(name), absl::StrJoin(sources, ", ")));
  }
  Registry plugins = BuiltinPlugins();
  std::vector<std::string> stems;  // In the order of the plan's sinks.
  for (Plugin<Source>& plugin : plugins.sources) {
    plugin.create = [&, real = plugin](const PluginContext& context) {
      if (&context.step == context.job.steps.data()) {  // A job that learns its columns is planned several times.
        stems.clear();
        folder_ = CaseFolder(folder_.path());
      }
      return MakeFixtureSource(real, context, sources[&context.step - context.job.steps.data()], settings, folder_,
                               files_);
    };
  }
  for (Plugin<Sink>& plugin : plugins.sinks) {
    plugin.create = [&, real = plugin](const PluginContext& context) {
      const std::string table = context.all_inputs.size() > 1 ? '.' + context.input->id : "";
      stems.push_back(context.dead_letters ? "rejected" : ExpectedStem(job, context.step) + table);
      return CreateWith(real, context, WithoutConnection(context.step), context.warnings);
    };
  }
  plan_ = job_.NewPlan(plugins, files_);

  stems = DistinctFileNames(std::move(stems));
  std::vector<std::string> ignored;
  ignored.reserve(settings.ignored.size());
  for (const Located<std::string>& column : settings.ignored) ignored.push_back(column.value);
  std::vector<std::string> steps;
  steps.reserve(plan_.steps.size());
  for (const PlanStep& step : plan_.steps) steps.push_back(step.name);
  for (size_t index = 0; index < plan_.steps.size(); ++index) {
    PlanStep& step = plan_.steps[index];
    if (!step.sink) continue;
    const bool rejected = index == plan_.dead_letters;
    // A job that fails has no rows to compare.
    outputs_.push_back({settings.failure ? "" : folder_.Claim(stems[outputs_.size()] + ".jsonl"), step.label,
                        rejected ? RowSyntax(RejectedTable()) : RowSyntax(step.input, ignored), rejected});
    step.sink = std::make_unique<CapturingSink>(outputs_.back(), steps, FoldingFor(plan_, index, ignored));
  }
}

void CaseRun::CheckIgnored(const CaseSettings& settings) const {
  std::vector<std::string> columns;
  for (const Output& output : outputs_) {
    if (!output.rejected) std::ranges::move(FieldNames(output.syntax.table().columns), std::back_inserter(columns));
  }
  for (const auto& [column, where] : settings.ignored) {
    if (std::ranges::count(columns, column) > 0) continue;
    throw JobError(where, fmt::format("no sink gets a column {}{}", Excerpt(column), DidYouMean(column, columns)));
  }
}

std::string CaseRun::Run() {
  const auto monitor = std::make_shared<Monitor>();
  Job job(std::move(plan_), files_, monitor);
  job.Run({});
  const Summary summary = job.summary();
  int64_t written = 0;
  for (const Output& output : outputs_) written += output.rejected ? 0 : std::ssize(output.rows);
  std::string counts = fmt::format("{} read, {} written", summary.read, written);
  if (summary.filtered > 0) counts += fmt::format(", {} filtered", summary.filtered);
  if (summary.rejected > 0) counts += fmt::format(", {} rejected", summary.rejected);
  if (const int64_t late = JobTotals(monitor->Status()).late; late > 0) counts += fmt::format(", {} late", late);
  return counts;
}

}  // namespace etl::testing

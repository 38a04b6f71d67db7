#include "engine/runtime/study.h"

#include <algorithm>
#include <chrono>
#include <map>
#include <memory>
#include <set>
#include <utility>

#include "engine/checkpoint/resume.h"
#include "engine/log.h"
#include "engine/runtime/dataflow.h"
#include "engine/runtime/run_state.h"
#include "engine/stamps.h"

namespace etl {
namespace {

constexpr std::chrono::milliseconds kLookInterval(200);
constexpr size_t kQueueBytes = size_t{16} << 20;

/// The sources, the blocks of the unlearnt steps, and all between them.
JobSpec PartToStudy(const JobSpec& job, const Plan& plan) {
  std::vector<bool> needed(job.steps.size());
  for (const size_t step : plan.unlearnt) needed[plan.steps[step].block] = true;
  for (size_t block = job.steps.size(); block-- > 0;) {
    for (const size_t input : job.steps[block].inputs) needed[input] = needed[input] || needed[block];
  }
  JobSpec part{.name = job.name, .file = job.file, .env = job.env};
  part.env.read_limit_rows = part.env.read_limit_bytes = std::nullopt;
  std::vector<size_t> places(job.steps.size());
  for (size_t block = 0; block < job.steps.size(); ++block) {
    if (!needed[block] && job.steps[block].kind != StepKind::kSource) continue;
    places[block] = part.steps.size();
    for (size_t& input : part.steps.emplace_back(job.steps[block]).inputs) input = places[input];
  }
  return part;
}

class Study {
 public:
  /// With `holds_up_others`, some of the job could run without what this waits for.
  Study(Plan plan, const StudySettings& settings, bool holds_up_others)
      : settings_(settings),
        holds_up_others_(holds_up_others),
        run_(std::move(plan), settings.files, std::make_shared<Monitor>()) {
    run_.policy.PassOverAll();
    for (const size_t step : run_.plan.unlearnt) {
      learners_[step] = run_.plan.steps[step].transform->CreateLearner(run_.plan.steps[step].input);
    }
  }

  ~Study() {
    if (dataflow_) {
      run_.control.Fail(std::make_exception_ptr(std::runtime_error("the study has ended")));
      dataflow_->WakeLanes();
    }
    run_.errands.Join();
    dataflow_.reset();
    run_.monitor->EndRun();
    for (PlanStep& step : run_.plan.steps) step.source.reset();  // Their threads may use the ledgers.
  }

  bool Run(Lessons& lessons) {
    StartSources();
    run_.manifest.operators = checkpoint::DescribeOperators(run_.plan);
    if (std::ranges::any_of(run_.plan.steps, [](const PlanStep& step) { return step.keyed != nullptr; })) {
      run_.state.emplace(run_.plan, run_.files, nullptr, run_.manifest)
          .StartRestoring(run_.errands, run_.control.failed());
      run_.errands.Await(kNever);
    }
    dataflow_ = std::make_unique<Dataflow>(run_, std::map<size_t, Routing>(), kQueueBytes);
    dataflow_->Start();
    if (settings_.is_logged) {
      LogInfo("reading the input, to learn the columns of {}", run_.plan.steps[run_.plan.unlearnt.front()].label);
    }
    for (Barrier barrier; !barrier.last;) {
      const bool finished =
          run_.control.WaitForFinish(dataflow_->heads(), settings_.stop, Clock::now() + kLookInterval);
      if (settings_.stop.stop_requested()) return false;
      barrier = {barrier.epoch + 1, finished};
      Collect(barrier);
      if (HasSeenEnough() || run_.control.outdated()) break;  // A source that needs a new plan reads no further.
    }
    for (const auto& [step, learner] : learners_) lessons[run_.plan.steps[step].name] = learner->lesson();
    return true;
  }

 private:
  void StartSources() {
    std::optional<checkpoint::Store> store;
    checkpoint::Saved saved{.metadata = {.job_id = NewId(), .streaming = true}};
    if (settings_.precedes_stream)
      saved = store.emplace(run_.files, CheckpointFolder(run_.plan)).Load().value_or(saved);
    for (StepLedger& ledger : run_.ledgers) {
      const PlanStep& step = ledger.step();
      if (!step.source) continue;
      const bool has_position = store && !step.is_reference;
      // One that is not read must still begin now, unless it is a table that may only ever be asked by key.
      constexpr size_t kAnyColumn = 0;
      if (step.only_looked_up && (!has_position || step.source->CreateLookup({&kAnyColumn, 1}, {&kAnyColumn, 1})))
        continue;
      const bool resumes = has_position && std::ranges::count(saved.metadata.sources, step.name) > 0;
      SourceRun source_run{
          .lanes = step.parallelism, .checkpointed = has_position, .is_sample = !has_position, .context = ledger};
      if (resumes) source_run.saved = saved.manifest.positions[step.name];
      Positions start = step.source->Start(source_run);
      if (!has_position || resumes) continue;
      // Otherwise a job that starts at the latest record would miss those that it has studied.
      std::erase_if(start, [](const auto& split) { return split.second.empty(); });
      store->RecordStart(step.name, start);
      saved.metadata.sources.push_back(step.name);
      store->WriteMetadata(saved.metadata);
    }
  }

  void Collect(Barrier barrier) {
    run_.control.Inject(barrier);
    dataflow_->WakeLanes();
    const EpochReport report = run_.control.WaitForReports(dataflow_->workers(), kNever).value_or(EpochReport());
    for (const EpochReport::Count& count : report.counts) {
      const PlanStep& step = run_.plan.steps[count.step];
      if (step.source && !step.is_reference) records_ += count.counts.in;
    }
    for (const EpochReport::Study& study : report.studies) {
      if (study.lesson.empty() || !learners_.contains(study.step)) continue;
      learners_[study.step]->Merge(study.lesson);
      taught_.insert(study.step);
    }
  }

  bool HasSeenEnough() const {
    if (settings_.most_records) return records_ >= *settings_.most_records;
    return settings_.precedes_stream && records_ > 0 && (holds_up_others_ || taught_.size() == learners_.size());
  }

  const StudySettings& settings_;
  const bool holds_up_others_;
  RunState run_;
  std::map<size_t, std::unique_ptr<Learner>> learners_;  // By step.
  std::set<size_t> taught_;
  int64_t records_ = 0;
  std::unique_ptr<Dataflow> dataflow_;
};

}  // namespace

bool StudyInput(const JobSpec& job, const Plan& plan, const PlanMaker& make, const StudySettings& settings,
                Lessons& lessons) {
  const auto sinks = std::ranges::count_if(plan.steps, [](const PlanStep& step) { return step.sink != nullptr; });
  const bool has_sink = sinks > (plan.dead_letters ? 1 : 0);
  const auto streams = [&](size_t step) { return !plan.steps[step].is_reference; };
  Plan part = make(PartToStudy(job, plan), lessons);
  for (PlanStep& step : part.steps) step.only_looked_up = step.source && step.consumers.empty();
  return Study(std::move(part), settings, has_sink || std::ranges::count_if(plan.unlearnt, streams) > 1).Run(lessons);
}

}  // namespace etl

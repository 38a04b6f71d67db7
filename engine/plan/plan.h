#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "config/job_spec.h"
#include "engine/plugin/registry.h"

namespace etl {

/// One block of the job, checked against its input. It holds a source, a transform, an operator or a sink. A block that
/// many tables reach is one step for each, so only a source has several. A composite block is one step for each of its
/// parts.
struct PlanStep {
  std::string name;   // Stable while the block keeps its plugin and tables, so a checkpoint can use it: "Kafka:orders".
  std::string label;  // For messages: "Kafka (job.conf:7)".
  std::string plugin;
  Location where;  // Of its block.
  int parallelism = 1;
  bool continues_block = false;  // The step before it is the same sink block, for another table.
  bool shares_rows = false;      // A transform or its side output: the rows that it leaves out go on through the other.
  TablePtr input;                // Null for a source. Of an operator, that of its first port.
  TablePtr output;               // Of an operator, or a transform unless it drops its table.
  std::vector<size_t> consumers;
  std::map<const Table*, std::vector<size_t>> consumers_by_table;  // Only of a source of several tables.

  std::unique_ptr<Source> source;
  std::unique_ptr<Transform> transform;
  std::unique_ptr<Sink> sink;
  std::unique_ptr<Operator> keyed;

  size_t block = 0;           // Its place in JobSpec::steps.
  std::string part;           // As Part::name: empty unless the step is an inner one of its block.
  std::vector<size_t> ports;  // Of an operator: the step that feeds each.
  bool yields_changes = false;
  bool only_looked_up = false;             // A source that is not started, and has no lanes.
  std::optional<WatermarkSpec> watermark;  // Of a source in a streaming job.
  std::optional<size_t> timed_step;        // The transform whose output has that field, unless the source's does.
  TablePtr earlier_input;                  // As in SinkRun.
  bool is_reference = false;               // As in StepSpec.
  std::optional<std::string> lesson;       // Of a transform with a Learner, unless it has yet to learn.
};

/// A job that has passed every check that needs no connection.
struct Plan {
  std::string name;
  EnvOptions env;
  std::vector<PlanStep> steps;         // Each comes after its inputs.
  std::optional<size_t> dead_letters;  // The last step, if it is the sink of all rejected rows, which no step feeds.
  bool replays = false;  // Its sources give dead letters, so its targets hold the job's rows from the first run on.
  std::string table_changes;  // The text of each TableChange that the run begins with.
  std::string halt;           // If not empty, why those stop the job.
  /// The transforms, by step, that have yet to learn their columns. The plan then lacks all that follows them, and can
  /// only be run as a survey.
  std::vector<size_t> unlearnt;
};

/// By the stable name of a source.
using Recall = std::function<Recollection(const std::string& source)>;

/// The lessons of the transforms with a Learner, by their stable names.
using Lessons = std::map<std::string, std::string>;

/// Constructs each plugin, binds it to its input's schema and tells each source which fields are read.
/// Throws one JobError with all the mistakes that it finds. `functions` must outlive the plan.
Plan MakePlan(const JobSpec& job, const Registry& registry, const FunctionCatalog& functions, Warnings& warnings,
              const Recall& recall = nullptr, const Lessons& lessons = {});

/// The steps that take the rows of one of the step's tables.
inline const std::vector<size_t>& ConsumersOf(const PlanStep& step, const Table* table) {
  return step.consumers_by_table.empty() ? step.consumers : step.consumers_by_table.at(table);
}

/// The sinks that rows of a step can reach, each once, in the plan's order.
std::vector<size_t> SinksReachedFrom(const Plan& plan, size_t step);

inline bool IsExactlyOnce(const Guarantee& guarantee) { return guarantee.promise.starts_with("exactly once"); }
inline bool IsAtLeastOnce(const Guarantee& guarantee) { return guarantee.promise.starts_with("at least once"); }
inline bool IsTransactional(const PlanStep& step) { return step.sink && step.sink->guarantee().transactional; }

/// Otherwise the whole input is one epoch.
inline bool HasPeriodicCheckpoints(const Plan& plan) {
  return plan.env.mode == JobMode::kStreaming || plan.env.checkpoint_interval_ms;
}

/// Whether the job keeps a checkpoint folder: it streams, has an interval, or has a transactional sink.
bool TakesCheckpoints(const Plan& plan);

/// `checkpoint.path`, or else a folder under the working directory that is named after the job.
std::string CheckpointFolder(const Plan& plan);

}  // namespace etl

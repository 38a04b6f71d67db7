#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/job_error.h"
#include "config/node.h"
#include "config/options_doc.h"
#include "config/variables.h"

namespace etl {

inline constexpr int kMaxParallelism = 256;

enum class JobMode { kBatch, kStreaming };

/// The `env` section.
struct EnvOptions {
  int parallelism = 1;
  JobMode mode = JobMode::kBatch;
  std::string job_name;  ///< As written, so perhaps empty. JobSpec::name is the one to use.
  std::optional<int64_t> checkpoint_interval_ms;
  int64_t checkpoint_timeout_ms = 600'000;
  std::optional<std::string> checkpoint_path;
  std::optional<int> retry_times;
  int retry_interval_seconds = 3;
  int64_t buffer_bytes = int64_t{64} << 20;
  std::optional<int64_t> reject_limit_rows;
  std::optional<double> reject_limit_percent;
  std::optional<int64_t> read_limit_rows;   ///< In a second, for each lane.
  std::optional<int64_t> read_limit_bytes;  ///< Likewise.
  int64_t state_memory_bytes = int64_t{1} << 30;
  std::optional<std::string> state_spill_path;
  std::optional<int64_t> state_ttl_ms;
  bool rejects_late_rows = false;  ///< They go to the dead letters, and are not only counted.
  bool joins_group = false;        ///< Processes share the partitions through Kafka's consumer group.
};

/// The `watermark` of a source, or of a transform that computes the time.
struct WatermarkSpec {
  std::string field;  ///< A column, or a member of a row by its dotted path.
  Location where;     ///< Of the field's name.
  int64_t delay_ms = 0;
  std::optional<int64_t> idle_timeout_ms;
};

/// What a sink gets of a result that changes. Each asks more of the queries before it than the one above.
enum class OutputMode {
  kChanges,   ///< Each change, as it happens. A sink that names no mode has this one.
  kAppend,    ///< Only rows that are final.
  kUpdate,    ///< At each checkpoint, the rows that have changed, also of windows that are still open.
  kComplete,  ///< At each checkpoint, the whole result.
};

enum class StepKind { kSource, kTransform, kSink };

/// "source", "transform" or "sink".
std::string_view SectionName(StepKind kind);

/// One plugin block.
struct StepSpec {
  StepKind kind = StepKind::kSource;
  std::string plugin;  ///< As written; whether it exists is not yet known.
  Location where;
  std::string output;          ///< The name of the table that it makes. Empty for a sink, and maybe in a simple chain.
  std::vector<size_t> inputs;  ///< Indexes of earlier steps.
  std::optional<int> parallelism;
  Node options;         ///< The block without plugin_name, the table names and parallelism.
  bool broken = false;  ///< A mistake in it has been reported, so it cannot be planned.
  std::optional<WatermarkSpec> watermark;
  OutputMode output_mode = OutputMode::kChanges;
  /// All of its rows come from sources with `reference = true`. Each run reads those whole, before any other source.
  bool is_reference = false;
};

/// A job, whatever language it was written in.
struct JobSpec {
  std::string name;
  std::string file;
  EnvOptions env;
  std::vector<StepSpec> steps;  ///< The sources, then the transforms with each after its inputs, then the sinks.
  std::optional<StepSpec> dead_letters;  ///< The sink of all rejected rows. It has no inputs.
};

/// Parses a job's text: YAML if `path`, which also names the job, ends in .yaml or .yml; else HOCON or JSON. Throws
/// JobError.
JobSpec ParseJob(std::string_view text, const std::string& path, const Variables& variables, Warnings& warnings);

/// The two halves of ParseJob. Other languages are translated to such a tree: `env`, and a list for each section.
/// What is wrong in one block or in the wiring goes to `mistakes`, and the step is marked as broken.
Node ParseJobTree(std::string_view text, const Location& start, const Variables& variables, Warnings& warnings,
                  Mistakes& mistakes);
JobSpec ReadJob(const Node& root, const std::string& path, Warnings& warnings, Mistakes& mistakes);

OptionsDoc EnvOptionsDoc();
/// The options that every source, transform and sink has.
OptionsDoc CommonOptionsDoc();

}  // namespace etl

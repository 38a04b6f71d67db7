#include "config/job_spec.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "config/duration.h"
#include "config/hocon.h"
#include "config/job_text.h"
#include "config/option_spec.h"
#include "config/shade.h"
#include "config/suggest.h"
#include "config/unresolved.h"
#include "config/wiring.h"
#include "config/yaml.h"

namespace etl {
namespace {

constexpr size_t kMaxSteps = 1000;
constexpr int64_t kMaxCheckpointMillis = int64_t{365} * 24 * 3600 * 1000;

enum class Shade { kNone, kBase64 };
enum class LateRows { kDrop, kDeadLetters };

struct EnvSection : EnvOptions {
  Shade shade = Shade::kNone;
  std::vector<std::string> shaded_keys;
  Node dead_letters;
  Node checkpoint_storage;  // The engine reads it, when it mounts the folder.
  std::optional<PositiveDuration> state_ttl;
  Located<LateRows> late_rows{LateRows::kDrop};
};

OptionSpec<EnvSection> EnvSpec() {
  using O = EnvSection;
  OptionSpec<O> spec("env", "The settings of the job as a whole. The section may be left out.");
  spec.Add("parallelism", &O::parallelism, "How many lanes run the job, each on its own thread.")
      .Alias("execution.parallelism")
      .Range(1, kMaxParallelism);
  spec.Add("job.mode", &O::mode, "Whether the job ends with its input, or waits for more.")
      .Choices({{"BATCH", JobMode::kBatch}, {"STREAMING", JobMode::kStreaming}});
  spec.Add("job.name", &O::job_name, "Names the job and its checkpoint folder. The default is the job file's stem.");
  spec.Add("checkpoint.interval", &O::checkpoint_interval_ms,
           "Milliseconds between checkpoints. Without it a streaming job takes one every 10 s, and a batch job none.")
      .Alias("execution.checkpoint.interval")
      .Range(1, kMaxCheckpointMillis);
  spec.Add("checkpoint.timeout", &O::checkpoint_timeout_ms, "Milliseconds that one checkpoint may take.")
      .Range(1, kMaxCheckpointMillis);
  spec.Add("checkpoint.path", &O::checkpoint_path,
           "The checkpoint folder, which may be in `s3://`, `hdfs://` or `webhdfs://`. The default is "
           "`.etl-engine/JOB-NAME` under the working directory.");
  spec.Add("checkpoint.storage", &O::checkpoint_storage,
           "For a folder in a store: its `lease`, and the options by which S3File or HdfsFile reach it.")
      .Example(R"({ fs.s3a.endpoint = "https://minio:9000", lease = "30 seconds" })");
  spec.Add("share_partitions", &O::joins_group,
           "Whether any number of processes may run the job, with Kafka's consumer group sharing out the partitions. "
           "The job then keeps no checkpoint folder, and can have no state.");
  spec.Add("job.retry.times", &O::retry_times,
           "How often in a row a job restarts from its checkpoint after a passing fault. Without it a job that has "
           "begun to run does so 3 times, and one whose first start fails ends at once.")
      .Range(0, std::numeric_limits<int>::max());
  spec.Add("job.retry.interval.seconds", &O::retry_interval_seconds, "Seconds to wait before each restart.")
      .Range(0, kMaxCheckpointMillis / 1000);
  spec.Add("buffer.bytes", &O::buffer_bytes, "The bytes that all of the job's queues together may hold.")
      .Range(1, std::numeric_limits<int64_t>::max());
  spec.Add("dead_letters", &O::dead_letters,
           "One sink block, which takes every rejected row with its original bytes and its cause. Without it the first "
           "bad row ends the job.")
      .Example("{ LocalFile { path = rejected, file_format_type = json } }");
  spec.Add("reject_limit.rows", &O::reject_limit_rows,
           "The job stops when one run has rejected more rows than this. Skipped records count too.")
      .Range(0, std::numeric_limits<int64_t>::max());
  spec.Add("reject_limit.percent", &O::reject_limit_percent,
           "The job stops when more than this share of the records read is rejected or skipped. It is judged before a "
           "checkpoint, once 1,000 records have been read since the last judgement, and over the whole run at the end "
           "of a batch job's input.")
      .Range(0, 100);
  spec.Add("read_limit.rows_per_second", &O::read_limit_rows, "The most rows that each lane reads in a second.")
      .Range(1, std::numeric_limits<int64_t>::max());
  spec.Add("read_limit.bytes_per_second", &O::read_limit_bytes,
           "The most bytes that each lane reads in a second, counted as the size of the rows' values.")
      .Range(1, std::numeric_limits<int64_t>::max());
  spec.Add("state.memory.bytes", &O::state_memory_bytes,
           "The memory that the state of all queries together may take. What does not fit goes to disk.")
      .Range(1, std::numeric_limits<int64_t>::max());
  spec.Add("state.spill.path", &O::state_spill_path,
           "The folder for state that does not fit in memory. The default is inside the checkpoint folder, or in "
           "`$TMPDIR` if that is in a store.");
  spec.Add("state.ttl", &O::state_ttl,
           "In a streaming job, state that no watermark frees is forgotten this long after its last write, by the "
           "machine's clock. Without it, it is kept for good.")
      .Example("\"1 day\"");
  spec.Add("late_rows", &O::late_rows,
           "What becomes of a row that comes after all of its windows have closed. It is counted either way.")
      .Choices({{"drop", LateRows::kDrop}, {"dead_letters", LateRows::kDeadLetters}});
  spec.Add("shade.identifier", &O::shade,
           "With `base64`, the options `password`, `username`, `auth`, `token`, `access_key` and `secret_key` of "
           "sources and sinks are Base64. That is no encryption.")
      .Choices({{"default", Shade::kNone}, {"base64", Shade::kBase64}});
  spec.Add("shade.options", &O::shaded_keys, "Further options that `shade.identifier` applies to.");
  for (const char* key : {"execution.*", "flink.*", "spark.*", "tag_filter", "jars", "savemode.execute.location"}) {
    spec.Ignore(key, "Only a cluster or a JVM reads it.");
  }
  spec.Ignore("shade.properties", "Base64 has no settings.");
  return spec;
}

struct CommonOptions {
  Located<std::string> plugin;
  std::string output;
  Located<std::vector<std::string>> inputs;
  std::optional<int> parallelism;
};

OptionSpec<CommonOptions> CommonSpec(std::string_view name) {
  using O = CommonOptions;
  OptionSpec<O> spec(name, "Every source, transform and sink takes these options, unless one names its kind.");
  spec.Add("plugin_name", &O::plugin, "The plugin, in any letter case. In HOCON it is the block's name.").Required();
  spec.Add("plugin_output", &O::output, "Names the table that a source or a transform makes.")
      .Alias("result_table_name");
  spec.Add("plugin_input", &O::inputs, "The tables that a transform or a sink reads. Several are a union.")
      .Alias("source_table_name");
  spec.Add("parallelism", &O::parallelism, "Overrides the job's parallelism for this step.").Range(1, kMaxParallelism);
  return spec;
}

struct WatermarkOptions {
  Located<std::string> field;
  Duration delay;
  std::optional<PositiveDuration> idle_timeout;
};

OptionSpec<WatermarkOptions> WatermarkOptionSpec() {
  using O = WatermarkOptions;
  OptionSpec<O> spec("this source", "");
  spec.Add(
      "watermark.field", &O::field,
      "Of a source, or of a transform that computes it: the column that holds each row's event time, a timestamp or a "
      "bigint of milliseconds since 1970. A member of a row goes by its dotted path.");
  spec.Add("watermark.delay", &O::delay,
           "How far the watermark of a partition or file stays behind the greatest time that it has shown. Without it, "
           "not at all.")
      .Example("\"1 minute\"");
  spec.Add("watermark.idle_timeout", &O::idle_timeout,
           "A partition that has been read to its end and stays silent this long no longer holds the watermark back. "
           "Without it, it does so until its next row.")
      .Example("\"30 s\"");
  return spec;
}

struct OutputModeOptions {
  OutputMode mode = OutputMode::kChanges;
};

OptionSpec<OutputModeOptions> OutputModeSpec() {
  OptionSpec<OutputModeOptions> spec("this sink", "");
  spec.Add("output_mode", &OutputModeOptions::mode,
           "Of a sink: what it gets of a result that changes. That is only final rows, or at each checkpoint the rows "
           "that have changed, or the whole result. Without it, it gets each change as it happens.")
      .Choices({{"append", OutputMode::kAppend}, {"update", OutputMode::kUpdate}, {"complete", OutputMode::kComplete}});
  return spec;
}

struct ReferenceOptions {
  bool reference = false;
};

OptionSpec<ReferenceOptions> ReferenceSpec() {
  OptionSpec<ReferenceOptions> spec("this source", "");
  spec.Add(
      "reference", &ReferenceOptions::reference,
      "Of a source in a streaming job: each run reads it whole, as a batch job would, and before the other sources. "
      "It serves to join.");
  return spec;
}

bool IsReference(const Node::Member& member) { return member.key == "reference"; }

bool IsOfWatermark(const Node::Member& member) {
  return member.key == "watermark" || member.key.starts_with("watermark.");
}

bool IsOutputMode(const Node::Member& member) { return member.key == "output_mode"; }

/// Those members of the block as an object, or else a null. Throws JobError if the step is not of their `owner` kind.
Node MembersOf(StepKind owner, bool (*is_wanted)(const Node::Member&), StepKind kind, const Node& block) {
  std::vector<Node::Member> members;
  for (const Node::Member& member : block.members()) {
    if (is_wanted(member) && !member.value.is_null()) members.push_back(member);
  }
  if (members.empty()) return {};
  const Location where = members.front().where;
  if (kind != owner) {
    throw JobError(where, fmt::format("\"{}\" is an option of a {}, not of a {}; move it there", members.front().key,
                                      SectionName(owner), SectionName(kind)));
  }
  return Node::Object(std::move(members), where);
}

std::optional<WatermarkSpec> ReadWatermark(StepKind kind, const Node& block) {
  const Node given = MembersOf(kind == StepKind::kTransform ? kind : StepKind::kSource, IsOfWatermark, kind, block);
  if (given.is_null()) return std::nullopt;
  // A misspelt delay would turn rows late, so what is elsewhere a warning is an error here.
  Warnings slips;
  WatermarkOptions options = WatermarkOptionSpec().Parse(given, slips);
  const Node* whole = given.Find("watermark");
  if (options.field.value.empty() && (slips.all().empty() || (whole && !whole->is_object()))) {
    const bool yaml = given.where().file && IsYamlFile(*given.where().file);
    throw JobError(given.where(), fmt::format("a watermark needs the column of the event time, as in {}",
                                              yaml ? "watermark: {field: ts, delay: 1 minute}"
                                                   : R"(watermark { field = ts, delay = "1 minute" })"));
  }
  if (!slips.all().empty()) throw JobError(slips.all().front().where, slips.all().front().message);
  return WatermarkSpec{std::move(options.field.value), options.field.where, options.delay.ms,
                       MillisOf(options.idle_timeout)};
}

std::vector<std::string> CommonKeys() {
  std::vector<std::string> keys;
  for (const OptionDoc& option : CommonSpec("").Doc().options) {
    keys.push_back(option.key);
    keys.insert(keys.end(), option.aliases.begin(), option.aliases.end());
  }
  return keys;
}

/// Parses a block of options that do not depend on each other. Those that are wrong keep their defaults.
/// `required` is what the block cannot be parsed without.
template <class O>
O ParseWhatIsSound(const OptionSpec<O>& spec, const Node& block, const Node::Member* required, Warnings& warnings,
                   Mistakes& mistakes) {
  O options;
  if (mistakes.Try([&] { options = spec.Parse(block, warnings); })) return options;
  const auto parses = [&](std::vector<Node::Member> members) {
    if (required) members.push_back(*required);
    Warnings repeated;
    return Mistakes().Try([&] { options = spec.Parse(Node::Object(members, block.where()), repeated); });
  };
  std::vector<Node::Member> sound;
  for (const Node::Member& member : block.members()) {
    if (sound.size() < kMaxDiagnostics && parses({member})) sound.push_back(member);
  }
  parses(std::move(sound));
  return options;
}

/// A step whose plugin is not known has an empty one, and is broken.
UnwiredStep ReadStep(StepKind kind, const Node& block, Warnings& warnings, Mistakes& mistakes) {
  const std::string subject = fmt::format("this {}", SectionName(kind));
  if (!block.is_object()) {
    if (mistakes.Try([&] { RequireResolved(block); })) {
      mistakes.Add(block.where(),
                   fmt::format("{} must be an object with a plugin_name, not {}", subject, Describe(block.kind())));
    }
    return {.step = {.kind = kind, .broken = true}, .names_known = false};
  }
  static const std::vector<std::string> common_keys = CommonKeys();
  const Node::Member* plugin = block.FindMember("plugin_name");
  std::vector<Node::Member> common_members;
  std::vector<Node::Member> own_members;
  for (const Node::Member& member : block.members()) {
    if (IsOfWatermark(member) || IsOutputMode(member) || IsReference(member)) continue;
    const bool is_common = std::ranges::count(common_keys, member.key) > 0;
    // Without a plugin there are no options of its own, and any key may be the misspelt plugin_name.
    (is_common || !plugin ? common_members : own_members).push_back(member);
  }
  Mistakes own;
  CommonOptions common = ParseWhatIsSound(CommonSpec(subject), Node::Object(std::move(common_members), block.where()),
                                          plugin, warnings, own);
  const bool sound = mistakes.Try([&] { own.ThrowIfAny(); });
  bool broken = !sound && common.plugin.value.empty();
  std::optional<WatermarkSpec> watermark;
  broken |= !mistakes.Try([&] { watermark = ReadWatermark(kind, block); });
  OutputModeOptions output;
  broken |= !mistakes.Try(
      [&] { output = OutputModeSpec().Parse(MembersOf(StepKind::kSink, IsOutputMode, kind, block), warnings); });
  ReferenceOptions source;
  broken |= !mistakes.Try(
      [&] { source = ReferenceSpec().Parse(MembersOf(StepKind::kSource, IsReference, kind, block), warnings); });
  return {{.kind = kind,
           .plugin = std::move(common.plugin.value),
           .where = common.plugin.where,
           .output = kind == StepKind::kSink ? "" : std::move(common.output),
           .parallelism = common.parallelism,
           .options = Node::Object(std::move(own_members), common.plugin.where),
           .broken = broken,
           .watermark = std::move(watermark),
           .output_mode = output.mode,
           .is_reference = source.reference},
          std::move(common.inputs),
          sound};
}

/// Gives the block of `dead_letters { Name { ... } }` the form that it has in YAML and JSON.
Node WithPluginName(const Node& setting) {
  if (setting.Find("plugin_name")) return setting;
  if (setting.items().size() == 1) return setting.items().front();
  if (setting.members().size() != 1 || !setting.members().front().value.is_object()) {
    throw JobError(setting.where(),
                   "dead_letters takes one sink block, as in dead_letters { LocalFile { ... } }, or the options of one "
                   "sink with its plugin_name");
  }
  const auto& [plugin, where, block] = setting.members().front();
  std::vector<Node::Member> members = block.members();
  std::erase_if(members, [](const Node::Member& member) { return member.key == "plugin_name"; });
  members.push_back({"plugin_name", where, Node::String(plugin, where)});
  return Node::Object(std::move(members), where);
}

StepSpec ReadDeadLetterSink(const Node& setting, Warnings& warnings, Mistakes& mistakes) {
  auto [sink, inputs, names_known] = ReadStep(StepKind::kSink, WithPluginName(setting), warnings, mistakes);
  if (!inputs.value.empty()) {
    mistakes.Add(inputs.where, "dead_letters takes the rejected rows of every step; leave plugin_input out");
  }
  if (sink.parallelism.value_or(1) != 1) {
    warnings.Add(sink.where, "parallelism has no effect here: the dead letters have one writer");
  }
  if (sink.output_mode > OutputMode::kAppend) {
    mistakes.Add(sink.where, "dead letters are only ever appended; leave output_mode out");
  }
  sink.parallelism = 1;
  return sink;
}

/// Other top-level keys serve substitutions, but one that looks like a section that is absent is a slip.
const Node::Member* MisspeltSection(const Node& root, const std::string& section) {
  if (root.Find(section)) return nullptr;
  for (const Node::Member& member : root.members()) {
    if (!member.value.is_scalar() && ClosestMatch(member.key, {section})) return &member;
  }
  return nullptr;
}

/// Gives a null for a section that is absent.
Node Section(const Node& root, const std::string& name, Warnings& warnings) {
  if (const Node::Member* slip = MisspeltSection(root, name)) {
    warnings.Add(slip->where, fmt::format(R"(the section "{}" is ignored; did you mean "{}"?)", slip->key, name));
  }
  const Node* section = root.Find(name);
  return section ? *section : Node();
}

void ReadSection(const Node& root, StepKind kind, std::vector<UnwiredStep>& steps, Warnings& warnings,
                 Mistakes& mistakes) {
  const std::string name(SectionName(kind));
  if (const Node::Member* slip = kind == StepKind::kTransform ? nullptr : MisspeltSection(root, name)) {
    throw JobError(slip->where, fmt::format("the job needs a {}; did you mean it by \"{}\"?", name, slip->key));
  }
  const Node section = Section(root, name, warnings);
  RequireResolved(section);
  const bool yaml = root.where().file && IsYamlFile(*root.where().file);
  if (section.is_scalar() || !section.members().empty()) {
    throw JobError(section.where(),
                   fmt::format("the {} section is a list of objects with a plugin_name, not {}{}", name,
                               Describe(section.kind()), yaml ? "; begin each with \"- plugin_name:\"" : ""));
  }
  if (section.items().empty() && kind != StepKind::kTransform) {
    const std::string_view plugin = kind == StepKind::kSource ? "LocalFile" : "Console";
    throw JobError(section.is_null() ? Location{root.where().file} : section.where(),
                   yaml ? fmt::format("the job needs a {0}, as in {0}: [{{plugin_name: {1}}}]", name, plugin)
                        : fmt::format("the job needs a {0}, as in {0} {{ {1} {{}} }}", name, plugin));
  }
  for (const Node& block : section.items()) {
    if (steps.size() == kMaxSteps)
      throw JobError(block.where(), fmt::format("the job has more than {} steps", kMaxSteps));
    steps.push_back(ReadStep(kind, block, warnings, mistakes));
  }
}

std::vector<StepSpec> ReadSteps(const Node& root, Warnings& warnings, Mistakes& mistakes) {
  std::vector<UnwiredStep> steps;
  bool whole = true;
  for (const StepKind kind : {StepKind::kSource, StepKind::kTransform, StepKind::kSink}) {
    whole &= mistakes.Try([&] { ReadSection(root, kind, steps, warnings, mistakes); });
  }
  if (whole) return WireSteps(std::move(steps), warnings, mistakes);
  std::vector<StepSpec> unwired;
  for (UnwiredStep& step : steps) {
    step.step.broken |= step.step.kind != StepKind::kSource;
    unwired.push_back(std::move(step.step));
  }
  return unwired;
}

/// Only in a streaming job does a reference differ from another source.
void FollowReferences(JobSpec& job, Mistakes& mistakes) {
  for (StepSpec& step : job.steps) {
    if (!step.inputs.empty()) {
      step.is_reference = std::ranges::all_of(step.inputs, [&](size_t input) { return job.steps[input].is_reference; });
    }
    step.is_reference &= job.env.mode == JobMode::kStreaming;
    if (step.is_reference && step.kind == StepKind::kSink) {
      mistakes.Add(step.where, fmt::format("{} would get all of its rows again in each run, since they come only from "
                                           "a table that is read whole at each start; write those with a batch job",
                                           step.plugin));
    }
  }
}

}  // namespace

JobSpec ReadJob(const Node& root, const std::string& path, Warnings& warnings, Mistakes& mistakes) {
  const EnvSection env = ParseWhatIsSound(EnvSpec(), Section(root, "env", warnings), nullptr, warnings, mistakes);
  JobSpec job{.file = path, .env = static_cast<const EnvOptions&>(env)};
  if (!env.dead_letters.is_null()) {
    mistakes.Try([&] { job.dead_letters = ReadDeadLetterSink(env.dead_letters, warnings, mistakes); });
  }
  job.env.state_ttl_ms = MillisOf(env.state_ttl);
  job.env.rejects_late_rows = env.late_rows.value == LateRows::kDeadLetters;
  if (job.env.rejects_late_rows && env.dead_letters.is_null()) {
    mistakes.Add(env.late_rows.where, "late_rows = dead_letters needs a sink for them; add dead_letters to env");
  }
  job.name = job.env.job_name.empty() ? std::filesystem::path(path).stem().string() : job.env.job_name;
  job.steps = ReadSteps(root, warnings, mistakes);
  FollowReferences(job, mistakes);
  if (env.shade == Shade::kBase64) {
    const auto decode = [&](StepSpec& step) {
      if (step.kind == StepKind::kTransform) return;
      step.broken |= !mistakes.Try([&] { step.options = DecodeShadedOptions(step.options, env.shaded_keys); });
    };
    std::ranges::for_each(job.steps, decode);
    if (job.dead_letters) decode(*job.dead_letters);
  }
  return job;
}

std::string_view SectionName(StepKind kind) {
  if (kind == StepKind::kSource) return "source";
  return kind == StepKind::kTransform ? "transform" : "sink";
}

Node ParseJobTree(std::string_view text, const Location& start, const Variables& variables, Warnings& warnings,
                  Mistakes& mistakes) {
  Node root = IsYamlFile(*start.file) ? ParseYaml(text, start, variables)
                                      : ParseHoconJob(text, start, variables, warnings, &mistakes);
  if (!root.is_object()) throw JobError(start, "a job is an object with the sections source and sink");
  return root;
}

JobSpec ParseJob(std::string_view text, const std::string& path, const Variables& variables, Warnings& warnings) {
  Mistakes mistakes;
  JobSpec job =
      ReadJob(ParseJobTree(text, StartOf(path, text), variables, warnings, mistakes), path, warnings, mistakes);
  mistakes.ThrowIfAny();
  return job;
}

OptionsDoc EnvOptionsDoc() { return EnvSpec().Doc(); }

OptionsDoc CommonOptionsDoc() {
  OptionsDoc doc = CommonSpec("Common options").Doc();
  for (const OptionsDoc& more : {WatermarkOptionSpec().Doc(), ReferenceSpec().Doc(), OutputModeSpec().Doc()}) {
    doc.options.insert(doc.options.end(), more.options.begin(), more.options.end());
  }
  return doc;
}

}  // namespace etl

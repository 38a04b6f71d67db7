#include "cli/show_command.h"

#include <absl/strings/str_join.h>
#include <rapidjson/prettywriter.h>
#include <rapidjson/stringbuffer.h>

#include <algorithm>
#include <map>
#include <set>

#include "cli/report.h"
#include "config/known_secrets.h"
#include "engine/checkpoint/resume.h"
#include "engine/data/event_time_text.h"
#include "engine/plan/sharing_rules.h"
#include "engine/replay/replay_checkpoint.h"
#include "engine/run_error.h"
#include "engine/stamps.h"

namespace etl {
namespace {

constexpr int64_t kShowFormat = 1;

/// What the checkpoint holds for one operator.
struct SavedState {
  std::optional<int64_t> watermark_ms;
  int64_t files = 0;
  std::optional<int64_t> bytes;  // Unless one of them cannot be opened.
};

SavedState MeasureState(const checkpoint::OperatorState& held, const std::string& folder, FileSystem& files) {
  std::set<std::string> names;
  for (const state::Segment& segment : held.segments) names.insert(segment.file);
  SavedState saved{.files = std::ssize(names)};
  if (held.watermark != kBeginningOfTime && held.watermark != kEndOfTime) saved.watermark_ms = held.watermark;
  try {
    int64_t bytes = 0;
    for (const std::string& name : names) bytes += files.Open(fmt::format("{}/{}", folder, name))->Size();
    saved.bytes = bytes;
  } catch (const RunError&) {
    saved.bytes.reset();
  }
  return saved;
}

/// All that is shown.
struct Status {
  std::string job;
  std::string folder;
  bool held = false;
  std::string_view state = "none";  // Or "finished", "resumable" or "damaged".
  std::string damage;
  checkpoint::Manifest manifest;
  std::map<std::string, Progress> sources;
  std::map<std::string, SavedState> operators;
  std::optional<int64_t> replayed;  // For a replay, in place of the sources: how many letters are done.
  std::vector<checkpoint::Folder::Retained> retained;

  bool resumable() const { return state == "resumable"; }
};

Status Examine(const Plan& plan, FileSystem& files) {
  RequireCheckpointFolder(plan);
  const checkpoint::Folder folder(files, CheckpointFolder(plan));
  Status status{.job = plan.name, .folder = folder.folder(), .held = folder.IsHeld()};
  try {
    std::optional<checkpoint::Saved> saved = folder.Peek();
    if (!saved || (!saved->metadata.finished && checkpoint::StartsOver(*saved, plan))) return status;
    status.state = saved->metadata.finished ? "finished" : "resumable";
    if (saved->metadata.finished) return status;
    if (plan.replays) status.replayed = replay::ReplayedLetters(saved->manifest).size();
    status.manifest = std::move(saved->manifest);
  } catch (const RunError& damage) {
    status.state = "damaged";
    status.damage = FailureText(damage, plan.replays);
  }
  status.retained = folder.RetainedEpochs();
  if (plan.replays) return status;
  for (const auto& [name, held] : status.manifest.operators) {
    status.operators[name] = MeasureState(held, folder.state_folder(), files);
  }
  for (const auto& [name, positions] : status.manifest.positions) {
    const auto step = std::ranges::find(plan.steps, name, &PlanStep::name);
    const bool known = step != plan.steps.end() && step->source;
    status.sources[name] = known ? step->source->Measure(positions) : Progress{.failure = "the job no longer has it"};
  }
  return status;
}

std::optional<int64_t> TotalLag(const Progress& progress) {
  if (!progress.failure.empty()) return std::nullopt;
  int64_t total = 0;
  for (const auto& [name, split] : progress.splits) {
    if (!split.lag) return std::nullopt;
    total += *split.lag;
  }
  return total;
}

void PrintSource(const std::string& name, const Progress& progress) {
  const std::optional<int64_t> lag = TotalLag(progress);
  PrintSafely("\nsource {}: {}{}", name, lag ? fmt::format("lag of {} {}", *lag, progress.unit) : "lag unknown",
              progress.failure.empty() ? "" : ": " + progress.failure);
  TextTable table{{"split", "position", "lag"}};
  for (const auto& [split_name, split] : progress.splits) {
    table.push_back({split_name, NumberCell(split.offset), NumberCell(split.lag), split.problem});
  }
  if (table.size() > 1) PrintTable(table);
}

void PrintState(const std::map<std::string, SavedState>& operators) {
  if (operators.empty()) return;
  PrintLine("\nstate");
  TextTable table{{"step", "files", "bytes", "watermark"}};
  for (const auto& [step, saved] : operators) {
    table.push_back({step, NumberCell(saved.files), NumberCell(saved.bytes),
                     saved.watermark_ms ? EventTimeText(*saved.watermark_ms) : "none"});
  }
  PrintTable(table);
}

void PrintCheckpoint(const Status& status) {
  const checkpoint::Manifest& manifest = status.manifest;
  if (manifest.epoch == 0) {
    PrintLine("epoch 0: no checkpoint yet, so the positions are where the job first started");
  } else {
    PrintSafely("epoch {}: {} {}", manifest.epoch, manifest.rewound ? "rewound" : "taken", WhenText(manifest.time_ms));
  }
  const std::vector<std::string> pending = checkpoint::PendingSinks(manifest);
  PrintSafely("left to commit: {}", pending.empty() ? "nothing" : "rows for " + absl::StrJoin(pending, ", "));
  if (status.replayed) PrintSafely("dead letters replayed: {}", *status.replayed);
  for (const auto& [name, progress] : status.sources) PrintSource(name, progress);
  PrintState(status.operators);
  if (manifest.ledger.empty()) return;
  PrintLine("\nledger, in rows since the job first started");
  TextTable table{{"step", "in", "out", "filtered", "rejected"}};
  for (const auto& [step, rows] : manifest.ledger) {
    table.push_back(
        {step, NumberCell(rows.in), NumberCell(rows.out), NumberCell(rows.filtered), NumberCell(rows.rejected)});
  }
  PrintTable(table);
}

void PrintText(const Status& status) {
  PrintSafely("job \"{}\", folder {}: {} holds it", status.job, status.folder,
              status.held ? "a process" : "no process");
  if (status.state == "none") PrintLine("no checkpoint: the next run starts afresh");
  if (status.state == "finished") PrintLine("the last run finished: the next starts afresh");
  if (!status.damage.empty()) PrintLinesSafely(status.damage);
  if (status.resumable()) PrintCheckpoint(status);
  if (status.retained.empty()) return;
  PrintLine("\nretained epochs");
  TextTable table;
  for (const auto& [epoch, manifest] : status.retained) {
    table.push_back({NumberCell(epoch), !manifest           ? "damaged"
                                        : manifest->rewound ? "rewound " + WhenText(manifest->time_ms)
                                                            : "taken " + WhenText(manifest->time_ms)});
  }
  PrintTable(table);
}

/// What is unknown or empty is null.
class StatusJson {
 public:
  explicit StatusJson(const Status& status) {
    const checkpoint::Manifest& manifest = status.manifest;
    const std::optional<int64_t> time = TimeOf(manifest);
    writer_.SetIndent(' ', 2);
    writer_.StartObject();
    Member("format", kShowFormat).Member("job", status.job).Member("folder", status.folder);
    Member("held", status.held).Member("state", status.state).Member("damage", status.damage);
    Member("epoch", status.resumable() ? std::optional(manifest.epoch) : std::nullopt).Member("time_ms", time);
    Member("age_ms", time ? std::optional(UnixMillis() - *time) : std::nullopt);
    Member("rewound", manifest.rewound).Member("left_to_commit", checkpoint::PendingSinks(manifest));
    Member("sources", status.sources).Member("replayed", status.replayed).Member("operators", status.operators);
    Member("ledger", manifest.ledger).Member("retained", status.retained);
    writer_.EndObject();
  }

  std::string_view text() const { return {buffer_.GetString(), buffer_.GetSize()}; }

 private:
  static std::optional<int64_t> TimeOf(const checkpoint::Manifest& manifest) {
    return manifest.time_ms > 0 ? std::optional(manifest.time_ms) : std::nullopt;
  }

  template <class T>
  StatusJson& Member(std::string_view key, const T& value) {
    writer_.Key(key.data(), static_cast<rapidjson::SizeType>(key.size()));
    Write(value);
    return *this;
  }

  void Write(bool value) { writer_.Bool(value); }
  void Write(int64_t value) { writer_.Int64(value); }
  void Write(std::optional<int64_t> value) { value ? writer_.Int64(*value) : writer_.Null(); }
  void Write(std::string_view text) {
    const std::string masked = MaskSecrets(text);
    text.empty() ? writer_.Null() : writer_.String(masked.data(), static_cast<rapidjson::SizeType>(masked.size()));
  }
  void Write(const Progress::Split& split) {
    writer_.StartObject();
    Member("position", split.offset).Member("lag", split.lag).Member("problem", split.problem);
    writer_.EndObject();
  }
  void Write(const Progress& progress) {
    writer_.StartObject();
    Member("unit", progress.unit).Member("lag", TotalLag(progress)).Member("failure", progress.failure);
    Member("splits", progress.splits);
    writer_.EndObject();
  }
  void Write(const SavedState& saved) {
    writer_.StartObject();
    Member("files", saved.files).Member("bytes", saved.bytes).Member("watermark_ms", saved.watermark_ms);
    writer_.EndObject();
  }
  void Write(const checkpoint::RowCounts& rows) {
    writer_.StartObject();
    Member("in", rows.in).Member("out", rows.out).Member("filtered", rows.filtered).Member("rejected", rows.rejected);
    writer_.EndObject();
  }
  void Write(const checkpoint::Folder::Retained& retained) {
    const std::optional<checkpoint::Manifest>& manifest = retained.manifest;
    writer_.StartObject();
    Member("epoch", retained.epoch).Member("damaged", !manifest);
    Member("time_ms", manifest ? TimeOf(*manifest) : std::nullopt).Member("rewound", manifest && manifest->rewound);
    writer_.EndObject();
  }
  template <class T>
  void Write(const std::vector<T>& list) {
    writer_.StartArray();
    for (const T& item : list) Write(item);
    writer_.EndArray();
  }
  template <class T>
  void Write(const std::map<std::string, T>& map) {
    writer_.StartObject();
    for (const auto& [key, value] : map) Member(MaskSecrets(key), value);
    writer_.EndObject();
  }

  rapidjson::StringBuffer buffer_;
  rapidjson::PrettyWriter<rapidjson::StringBuffer> writer_{buffer_};
};

}  // namespace

ExitStatus ShowCommand(const JobArguments& job_arguments, const ShowArguments& arguments, FileSystem& files) {
  LoadedJob job(job_arguments, LoadedJob::Use::kInspect);
  const Status status = Examine(job.NewPlan(arguments.replay), files);
  arguments.json ? PrintLine(StatusJson(status).text()) : PrintText(status);
  return status.damage.empty() ? kSuccess : kRunFailed;
}

}  // namespace etl

#include "engine/checkpoint/resume.h"

#include <absl/strings/str_join.h>
#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <string_view>

#include "config/known_secrets.h"
#include "engine/plan/reach.h"
#include "engine/run_error.h"
#include "engine/state/store.h"

namespace etl::checkpoint {
namespace {

bool SavesState(const PlanStep& step) { return step.keyed && !step.keyed->traits().transient; }

std::vector<std::string> NamesMissingFrom(const std::vector<std::string>& known, std::vector<std::string> names) {
  std::erase_if(names, [&](const std::string& name) { return std::ranges::count(known, name) > 0; });
  return names;
}

std::string DescribeColumns(const Table& table) {
  return absl::StrJoin(table.columns, ", ", [](std::string* out, const Field& column) {
    *out += fmt::format("{} {}", column.name, column.type.ToString());
  });
}

/// "X" for both "X" and "X#2".
std::string_view WithoutOrdinal(std::string_view name) {
  const size_t last = name.find_last_not_of("0123456789");
  return last != std::string_view::npos && last + 1 < name.size() && name[last] == '#' ? name.substr(0, last) : name;
}

/// "X" for "X[db.table]" too, since a block's steps are named by their tables only while it has several.
std::string_view BlockName(std::string_view name) { return WithoutOrdinal(name).substr(0, name.find('[')); }

void JudgeSources(const Metadata& before, const Metadata& now, Verdict& verdict) {
  const std::vector<std::string> added = NamesMissingFrom(before.sources, now.sources);
  const std::vector<std::string> removed = NamesMissingFrom(now.sources, before.sources);
  if (!added.empty() && !removed.empty()) {
    verdict.obstacles.push_back(fmt::format(
        R"(it has positions for the source "{}", and the job has "{}" instead. Give the source its old table name; )"
        "if it is really another one, add it in one run and remove the old one in the next",
        removed.front(), added.front()));
    return;
  }
  for (const std::string& source : added) {
    verdict.warnings.push_back(fmt::format("the source \"{}\" is new since the checkpoint", source));
  }
  for (const std::string& source : removed) {
    verdict.warnings.push_back(
        fmt::format("the source \"{}\" is gone since the checkpoint; its positions are kept", source));
  }
}

/// Why rows that were staged for `before` cannot go to `now`, if they cannot. Either is null if it is not known.
std::string ChangeThatStrandsRows(const SinkState* before, const SinkState* now) {
  if (!now) return "the job no longer has it";
  if (!before) return "";  // Format 1 does not describe its sinks.
  if (before->target != now->target) {
    return fmt::format("they are for {}, while it now writes to {}", before->target, now->target);
  }
  if (before->columns == now->columns) return "";
  if (before->columns.empty() || now->columns.empty()) return "its guarantee has changed";
  return fmt::format("they have the columns ({}), while it now takes ({})", before->columns, now->columns);
}

const SinkState* FindSink(const std::map<std::string, SinkState>& sinks, const std::string& name) {
  const auto found = sinks.find(name);
  return found == sinks.end() ? nullptr : &found->second;
}

void JudgeSinks(const Saved& saved, const std::map<std::string, SinkState>& sinks, Verdict& verdict) {
  const Manifest& manifest = saved.manifest;
  std::set<std::string> stranded;
  for (const auto& [name, staged] : manifest.staged) {
    const std::string change = ChangeThatStrandsRows(FindSink(manifest.sinks, name), FindSink(sinks, name));
    if (staged.empty() || change.empty()) continue;
    stranded.insert(name);
    verdict.obstacles.push_back(fmt::format(
        "the sink \"{}\" has rows left to commit, and {}. Run the job once as it was, or give those rows up with "
        "`etl-engine checkpoint rewind --to-epoch {} --abandon-pending`",
        name, change, manifest.epoch));
  }
  if (manifest.epoch == 0) return;  // No sink has missed a row.
  for (const auto& [name, now] : sinks) {
    const SinkState* before = FindSink(manifest.sinks, name);
    if (std::ranges::count(saved.metadata.sinks, name) == 0) {
      verdict.warnings.push_back(
          fmt::format("the sink \"{}\" is new since the checkpoint, and gets only later rows", name));
    } else if (before && before->target != now.target && !stranded.contains(name)) {
      verdict.warnings.push_back(
          fmt::format("the sink \"{}\" wrote to {} until the checkpoint; {} gets only later rows", name, before->target,
                      now.target));
    }
  }
}

}  // namespace

Metadata DescribeJob(const Plan& plan) {
  Metadata metadata{.streaming = plan.env.mode == JobMode::kStreaming};
  for (const PlanStep& step : plan.steps) {
    if (step.source && !step.only_looked_up && !step.is_reference) metadata.sources.push_back(step.name);
    if (step.sink) metadata.sinks.push_back(step.name);
    if (step.lesson) metadata.lessons[step.name] = *step.lesson;
  }
  return metadata;
}

std::map<std::string, SinkState> DescribeSinks(const Plan& plan) {
  std::map<std::string, SinkState> sinks;
  for (const PlanStep& step : plan.steps) {
    if (!step.sink) continue;
    sinks[step.name] = {.target = step.sink->target(),
                        .columns = IsTransactional(step) ? DescribeColumns(*step.input) : ""};
  }
  return sinks;
}

std::map<std::string, OperatorState> DescribeOperators(const Plan& plan) {
  std::map<std::string, OperatorState> operators;
  for (const PlanStep& step : plan.steps) {
    if (SavesState(step) && !plan.replays) operators[step.name].signature = MaskSecrets(step.keyed->traits().signature);
  }
  return operators;
}

bool StateFits(const OperatorState& saved, const OperatorState& now) {
  return MaskSecrets(saved.signature) == MaskSecrets(now.signature);
}

void KeepSinkNames(const Saved& saved, Plan& plan) {
  std::set<std::string> taken;
  std::vector<PlanStep*> unnamed;
  for (PlanStep& step : plan.steps) {
    if (step.sink) unnamed.push_back(&step);
  }
  const auto take = [&](PlanStep* step, const std::string& name) {
    if (!taken.insert(name).second) return false;
    step->name = name;
    return true;
  };
  const auto take_by_target = [&](PlanStep* step) {
    return std::ranges::any_of(saved.manifest.sinks, [&](const auto& sink) {
      return BlockName(sink.first) == BlockName(step->name) && sink.second.target == step->sink->target() &&
             take(step, sink.first);
    });
  };
  // Sinks with equal targets, as on two servers, can be told apart only by their order.
  std::erase_if(unnamed, [&](PlanStep* step) {
    const SinkState* before = FindSink(saved.manifest.sinks, step->name);
    return before && before->target == step->sink->target() && take(step, step->name);
  });
  std::erase_if(unnamed, take_by_target);
  std::erase_if(unnamed, [&](PlanStep* step) { return take(step, step->name); });
  for (PlanStep* step : unnamed) {
    const std::string base(WithoutOrdinal(step->name));
    std::string name = base;
    for (int ordinal = 2; !take(step, name); ++ordinal) name = fmt::format("{}#{}", base, ordinal);
  }
}

bool StartsOver(const Saved& saved, const Plan& plan) {
  return !HasPeriodicCheckpoints(plan) && !saved.metadata.streaming && saved.manifest.epoch == 0;
}

Verdict JudgeEdits(const Saved& saved, const Plan& plan) {
  const Metadata job = DescribeJob(plan);
  Verdict verdict;
  if (saved.metadata.streaming != job.streaming) {
    verdict.obstacles.push_back(
        fmt::format("it was written with job.mode = {}. Set that again", job.streaming ? "BATCH" : "STREAMING"));
  }
  // A replay knows its letters by themselves, whichever source they go to.
  if (!plan.replays) JudgeSources(saved.metadata, job, verdict);
  JudgeSinks(saved, DescribeSinks(plan), verdict);
  JudgeState(saved.manifest, plan, verdict);
  return verdict;
}

std::string WhyStateCannotBeKept(const Manifest& manifest, const Plan& plan) {
  std::vector<size_t> kept;
  std::vector<size_t> empty;
  for (size_t index = 0; index < plan.steps.size(); ++index) {
    const PlanStep& step = plan.steps[index];
    if (!SavesState(step)) continue;
    const auto saved = manifest.operators.find(step.name);
    const bool fits = saved != manifest.operators.end() && StateFits(saved->second, {step.keyed->traits().signature});
    (fits ? kept : empty).push_back(index);
  }
  for (const size_t one : kept) {
    for (const size_t other : empty) {
      if (!ReachedFrom(plan.steps, std::min(one, other))[std::max(one, other)]) continue;
      return fmt::format(R"("{}" would remember rows that "{}" does not, and one feeds the other)",
                         plan.steps[one].name, plan.steps[other].name);
    }
  }
  return "";
}

void JudgeState(const Manifest& manifest, const Plan& plan, Verdict& verdict) {
  if (manifest.epoch == 0) return;
  const std::map<std::string, OperatorState> operators = DescribeOperators(plan);
  std::vector<std::string> edits;
  bool some_fits = false;
  for (const auto& [name, now] : operators) {
    const auto before = manifest.operators.find(name);
    if (before == manifest.operators.end()) {
      edits.push_back(fmt::format("it has no state for the new step \"{}\"", name));
    } else if (!StateFits(before->second, now)) {
      edits.push_back(fmt::format("the state of \"{}\" was made for ({}), while the step is now ({})", name,
                                  before->second.signature, now.signature));
    } else {
      some_fits = true;
    }
  }
  for (const auto& [name, before] : manifest.operators) {
    if (!operators.contains(name))
      edits.push_back(fmt::format("it has state for \"{}\", which the job has lost", name));
  }
  if (edits.empty()) return;
  const bool keeps = some_fits && WhyStateCannotBeKept(manifest, plan).empty();
  verdict.obstacles.push_back(fmt::format(
      "{}. Undo the edit; or build the state anew from the input, with `etl-engine checkpoint rewind --to-epoch 0`; or "
      "go on from here {}, with `etl-engine checkpoint rewind --to-epoch {} {}`",
      absl::StrJoin(edits, ", and "), keeps ? "with the state that still fits" : "without state", manifest.epoch,
      keeps ? "--keep-state" : "--drop-state"));
}

void JudgeStateFiles(const Manifest& manifest, FileSystem& files, const Folder& folder, Verdict& verdict) {
  for (const auto& [name, held] : manifest.operators) {
    for (const state::Segment& segment : held.segments) {
      const std::string path = fmt::format("{}/{}", folder.state_folder(), segment.file);
      if (files.Exists(path)) continue;
      verdict.obstacles.push_back(state::DescribeLostFile(path, "is missing"));
      return;
    }
  }
}

void JudgePositions(const Manifest& manifest, const Plan& plan, Verdict& verdict) {
  for (const PlanStep& step : plan.steps) {
    if (!step.source || !manifest.positions.contains(step.name)) continue;
    try {
      step.source->CheckPositions(manifest.positions.at(step.name));
    } catch (const RunError& obstacle) {
      verdict.obstacles.emplace_back(obstacle.what());
    }
  }
}

std::vector<std::string> PendingSinks(const Manifest& manifest) {
  std::vector<std::string> sinks;
  for (const auto& [name, staged] : manifest.staged) {
    if (!staged.empty()) sinks.push_back(name);
  }
  return sinks;
}

std::vector<std::string> CheckResumable(const Saved& saved, const Plan& plan, const std::string& folder) {
  const Verdict verdict = JudgeEdits(saved, plan);
  if (verdict.obstacles.empty()) return verdict.warnings;
  std::string message =
      fmt::format("the {} cannot resume from the checkpoint in {}: {}", plan.replays ? "replay" : "job", folder,
                  absl::StrJoin(verdict.obstacles, ". Also, "));
  if (!plan.replays) {
    message +=
        ". To start afresh instead, remove that folder or give the job another one, by --name or checkpoint.path";
    if (plan.dead_letters) message += fmt::format(". {}", kReplayCaution);
  }
  throw RunError(message);
}

}  // namespace etl::checkpoint

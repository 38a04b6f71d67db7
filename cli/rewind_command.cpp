#include "cli/rewind_command.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_join.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <memory>

#include "cli/report.h"
#include "cli/rewind_report.h"
#include "cli/rewind_state.h"
#include "cli/run_command.h"
#include "engine/checkpoint/resume.h"
#include "engine/data/temporal.h"
#include "engine/data/text.h"
#include "engine/log.h"
#include "engine/plan/sharing_rules.h"
#include "engine/run_error.h"
#include "engine/runtime/job.h"
#include "engine/stamps.h"

namespace etl {
namespace {

using checkpoint::Manifest;

int64_t ParseTimeArgument(const std::string& text) {
  // From 2001 to 2286. Any other length is more likely seconds, or a date without separators: 202401020304.
  constexpr size_t kDigitsOfMillis = 13;
  const auto refuse = [&](std::string_view cause) {
    return JobError(
        fmt::format("--to-time {} {}; write it as 2024-01-02T03:04:05Z, as 2024-01-02T11:04:05+08:00, or in "
                    "milliseconds since 1970",
                    Excerpt(text), cause));
  };
  if (int64_t millis = 0; absl::SimpleAtoi(text, &millis)) {
    if (millis < 0 || std::to_string(millis).size() != kDigitsOfMillis) throw refuse("does not look like milliseconds");
    return millis;
  }
  const std::optional<Timestamp> time = ParseTimestamp(text);
  if (!time) throw refuse("is not a time");
  const size_t zone = text.find_last_of("Zz+-");
  if (zone == std::string::npos || zone < text.find(':')) throw refuse("has no time zone");
  if (time->seconds < 0) throw refuse("is before 1970");
  return time->seconds * 1000 + time->nanos / 1'000'000;
}

/// Nothing if the destination is an epoch.
std::optional<SeekTarget> ParseDestination(const RewindArguments& arguments) {
  using Kind = SeekTarget::Kind;
  const bool given[] = {arguments.earliest, arguments.latest, arguments.time.has_value(), !arguments.offsets.empty(),
                        arguments.epoch.has_value()};
  if (arguments.replay && (!arguments.epoch || arguments.source)) {
    throw JobError("--replay goes with --to-epoch, and without --source: dead letters have no order to move in");
  }
  if (std::ranges::count(given, true) != 1) {
    throw JobError("give just one of --to-earliest, --to-latest, --to-time, --to-offset and --to-epoch");
  }
  if (arguments.epoch) return std::nullopt;
  if (arguments.time) return SeekTarget{Kind::kTime, ParseTimeArgument(*arguments.time)};
  if (arguments.offsets.empty()) return SeekTarget{arguments.earliest ? Kind::kEarliest : Kind::kLatest};
  SeekTarget target{Kind::kOffsets};
  for (const std::string& text : arguments.offsets) {
    const size_t equals = text.rfind('=');
    int64_t offset = 0;
    if (equals == std::string::npos || !absl::SimpleAtoi(text.substr(equals + 1), &offset) || offset < 0) {
      throw JobError(fmt::format("--to-offset {} is not SPLIT=NUMBER, such as orders-2=17", Excerpt(text)));
    }
    if (!target.offsets.emplace(text.substr(0, equals), offset).second) {
      throw JobError(fmt::format("--to-offset names {} twice", Excerpt(text.substr(0, equals))));
    }
  }
  return target;
}

/// --source takes the name in the checkpoint, "Kafka:orders", or just the table's.
std::vector<const PlanStep*> ChooseSources(const Plan& plan, const RewindArguments& arguments) {
  std::vector<const PlanStep*> chosen;
  for (const PlanStep& step : plan.steps) {
    const std::string wanted = arguments.source.value_or(step.name);
    if (!step.source || step.only_looked_up || step.is_reference) continue;
    if (step.name == wanted || step.name == step.plugin + ":" + wanted) chosen.push_back(&step);
  }
  const std::string all = absl::StrJoin(checkpoint::DescribeJob(plan).sources, ", ");
  if (chosen.empty())
    throw JobError(fmt::format("there is no source {}; the job has {}", Excerpt(*arguments.source), all));
  if (chosen.size() > 1 && !arguments.offsets.empty()) throw JobError("--to-offset needs --source, with one of " + all);
  return chosen;
}

bool Confirmed() {
  if (::isatty(STDIN_FILENO) == 0) return false;
  std::fputs("Rewind the job? [y/N] ", stderr);
  std::string answer;
  std::getline(std::cin, answer);
  return EqualsIgnoringCase(TrimBlanks(answer), "y") || EqualsIgnoringCase(TrimBlanks(answer), "yes");
}

class Rewind {
 public:
  Rewind(const JobArguments& job_arguments, const RewindArguments& arguments, FileSystem& files)
      : arguments_(arguments),
        target_(ParseDestination(arguments)),
        files_(files),
        job_(job_arguments, LoadedJob::Use::kInspect),
        plan_(job_.NewPlan(arguments.replay)),
        sources_(ChooseSources(plan_, arguments)) {}

  ExitStatus Run() {
    Load();
    const std::vector<std::string> pending = checkpoint::PendingSinks(saved_.manifest);
    Manifest next = NextEpoch();
    Announce(next, pending);
    if (arguments_.dry_run) return kSuccess;
    if (!arguments_.yes && !Confirmed()) {
      Log(LogLevel::kError, "nothing was changed; add --yes to rewind");
      return kRunFailed;
    }
    if (!pending.empty()) Settle(pending);
    next.time_ms = UnixMillis();
    store_->Decide(next);
    store_->MarkCommitted(next.epoch);
    PrintSafely("rewound: the next {} resumes from epoch {}", plan_.replays ? "replay" : "run", next.epoch);
    return kSuccess;
  }

  /// Whether a target that never answered has left a thread behind. This must not be destroyed then.
  bool stuck() const { return !stuck_.empty(); }

 private:
  void Load() {
    RequireCheckpointFolder(plan_);
    const std::string folder = CheckpointFolder(plan_);
    const auto refuse = [&](std::string_view cause) {
      return RunError(
          fmt::format("there is nothing to rewind in {}: {}, so the next run starts afresh", folder, cause));
    };
    if (!TakesCheckpoints(plan_)) throw refuse("the job takes no checkpoints");
    if (!checkpoint::Folder(files_, folder).ReadMetadata()) throw refuse("no run has begun there");
    store_.emplace(files_, folder);
    saved_.metadata = store_->ReadMetadata().value();
    if (saved_.metadata.finished) throw refuse("the last run finished");
    last_ = store_->LastEpoch();
    try {
      saved_.manifest = store_->ReadEpoch(last_, saved_.metadata);
    } catch (const RunError&) {
      if (!arguments_.epoch || arguments_.epoch == last_ || arguments_.source) throw;
      saved_.manifest = store_->ReadEpoch(store_->LastIntactEpoch(), saved_.metadata);
      saved_.manifest.staged.clear();
    }
    checkpoint::KeepSinkNames(saved_, plan_);
    checkpoint::Saved settled = saved_;
    settled.manifest.staged.clear();
    settled.manifest.operators = checkpoint::DescribeOperators(plan_);  // A rewind is the mend for those.
    checkpoint::CheckResumable(settled, plan_, folder);
  }

  Manifest NextEpoch() {
    Manifest next = saved_.manifest;
    next.epoch = last_ + 1;
    next.rewound = true;
    next.staged.clear();
    for (auto& [name, sink] : next.sinks) sink.markers.clear();
    const Manifest retained = target_ ? Manifest() : ReadRetained(*arguments_.epoch);
    if (plan_.replays) next.positions = retained.positions;  // Those of a renamed source count too.
    for (const PlanStep* step : sources_) {
      if (target_) {
        next.positions[step->name] = Seek(*step, next.positions[step->name]);
      } else if (retained.positions.contains(step->name)) {
        next.positions[step->name] = retained.positions.at(step->name);
      }
    }
    const bool is_whole_epoch = !target_ && sources_.size() == checkpoint::DescribeJob(plan_).sources.size();
    if (!target_) RewindLearning(retained, is_whole_epoch, next);
    state_effect_ = RewindState(plan_, arguments_, is_whole_epoch ? &retained : nullptr, next);
    return next;
  }

  /// Rows that wait lie before the positions of their epoch. From the start again, all that was learnt still holds.
  static void RewindLearning(const Manifest& retained, bool is_whole_epoch, Manifest& next) {
    const auto has_rows = [](const auto& learning) { return !learning.second.waiting.empty(); };
    if (!is_whole_epoch && std::ranges::any_of(retained.learning, has_rows)) {
      throw JobError(fmt::format(
          "epoch {} holds rows that wait for new columns, so all sources go back to it or none; leave --source out",
          retained.epoch));
    }
    if (!is_whole_epoch) return;
    for (auto& [step, learning] : next.learning) learning.waiting.clear();
    for (const auto& [step, learning] : retained.learning) next.learning[step] = learning;
  }

  Manifest ReadRetained(Epoch epoch) const {
    std::vector<Epoch> known{0};
    for (const checkpoint::Folder::Retained& retained : store_->RetainedEpochs()) known.push_back(retained.epoch);
    if (std::ranges::count(known, epoch) == 0) {
      throw JobError(fmt::format("epoch {} is not retained in {}; choose from {}, where 0 is the job's first start",
                                 epoch, store_->folder(), absl::StrJoin(known, ", ")));
    }
    return store_->ReadEpoch(epoch, saved_.metadata);
  }

  Positions Seek(const PlanStep& step, const Positions& from) const {
    try {
      std::optional<Positions> to = step.source->Seek(from, *target_);
      if (!to) throw JobError("it can only go back to an epoch");
      return std::move(*to);
    } catch (const JobError& error) {
      throw JobError(fmt::format("cannot move the source {} there: {}{}", step.name, error.what(),
                                 sources_.size() > 1 ? "; --source moves just one" : ""));
    }
  }

  void Announce(const Manifest& next, const std::vector<std::string>& pending) const {
    PrintSafely("job \"{}\", folder {}: a rewind makes epoch {}", plan_.name, store_->folder(), next.epoch);
    if (target_ && target_->kind == SeekTarget::Kind::kTime) {
      PrintSafely("it goes to the first records at or after {}", UtcText(target_->time_ms));
    }
    const bool damaged = saved_.manifest.epoch != last_;
    if (damaged) {
      PrintSafely(
          "epoch {0} is damaged, so what was read after epoch {1} is repeated; the move from epoch {1} adds this",
          last_, saved_.manifest.epoch);
    }
    if (!pending.empty()) {
      PrintSafely("epoch {} has rows left to commit for {}: they are committed first{}", last_,
                  absl::StrJoin(pending, ", "), arguments_.abandon_pending ? ", and given up wherever that fails" : "");
    }
    PrintMove(plan_, saved_.manifest, next, damaged);
    if (plan_.replays) return;
    if (!state_effect_.empty()) PrintLinesSafely(state_effect_);
    checkpoint::Verdict verdict;
    checkpoint::JudgePositions(next, plan_, verdict);
    checkpoint::JudgeState(next, plan_, verdict);
    checkpoint::JudgeStateFiles(next, files_, *store_, verdict);
    for (const std::string& obstacle : verdict.obstacles) PrintSafely("still in the way afterwards: {}", obstacle);
  }

  /// One sink at a time, so that only the rows of those that fail are given up.
  void Settle(const std::vector<std::string>& pending) {
    std::vector<std::string> failed;
    for (const std::string& sink : pending) {
      if (!SettleSink(sink)) failed.push_back(sink);
    }
    if (!failed.empty() && !arguments_.abandon_pending) {
      throw RunError(
          fmt::format("the job was not rewound, since rows for {} could not be committed; put that "
                      "right, or give them up with --abandon-pending",
                      absl::StrJoin(failed, ", ")));
    }
    for (const std::string& sink : failed) {
      PrintSafely("gave up the rows of epoch {} that {} had not committed; only a move to before them reads them again",
                  last_, sink);
    }
  }

  bool SettleSink(const std::string& sink) {
    auto job = std::make_unique<Job>(job_.NewPlan(arguments_.replay), files_);
    bool settled = true;
    try {
      job->Settle(*store_, saved_, sink);
      PrintSafely("committed the rows of epoch {} for {}", last_, sink);
    } catch (const RunError& failure) {
      Log(LogLevel::kWarning, FailureText(failure, plan_.replays));
      settled = false;
    }
    if (!job->Close(Clock::now() + kClosingGrace)) stuck_.push_back(std::move(job));
    return settled;
  }

  const RewindArguments& arguments_;
  const std::optional<SeekTarget> target_;
  FileSystem& files_;
  LoadedJob job_;
  Plan plan_;
  const std::vector<const PlanStep*> sources_;
  std::optional<checkpoint::Store> store_;
  Epoch last_ = 0;
  checkpoint::Saved saved_;  // Of the last epoch; if that is damaged, of the last intact one.
  std::string state_effect_;
  std::vector<std::unique_ptr<Job>> stuck_;
};

}  // namespace

ExitStatus RewindCommand(const JobArguments& job_arguments, const RewindArguments& arguments, FileSystem& files) {
  Rewind rewind(job_arguments, arguments, files);
  ExitStatus status = kRunFailed;
  try {
    status = rewind.Run();
  } catch (const RunError& failure) {
    Log(LogLevel::kError, FailureText(failure, arguments.replay));
  }
  if (rewind.stuck()) std::_Exit(status);
  return status;
}

}  // namespace etl

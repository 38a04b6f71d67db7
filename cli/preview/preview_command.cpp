#include <absl/cleanup/cleanup.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <cstdlib>
#include <exception>
#include <utility>

#include "cli/preview/commands.h"
#include "cli/preview/plan_text.h"
#include "cli/preview/sampling.h"
#include "cli/quiet_pipe.h"
#include "cli/report.h"
#include "cli/run_command.h"
#include "config/known_secrets.h"
#include "config/suggest.h"
#include "engine/data/text.h"
#include "engine/log_capture.h"
#include "engine/runtime/job.h"

namespace etl::preview {
namespace {

/// What --step may call a sample: its step's name, with or without the table, or the plugin, its output or the table.
std::vector<std::string> NamesOf(const PlanStep& step, const Sample& sample) {
  const std::string name = NameOf(step);
  const std::string block = name.substr(0, name.find_first_of("[#"));
  std::vector<std::string> names = {name, block, step.plugin, step.name};
  if (block.starts_with(step.plugin + ":")) names.push_back(block.substr(step.plugin.size() + 1));
  if (step.source) names.push_back(sample.table->id);
  return names;
}

void ChooseSamples(const Plan& plan, const std::string& name, Sampling& sampling) {
  std::vector<std::string> known;
  std::vector<std::string> steps;
  for (Sample& sample : sampling.samples) {
    const std::vector<std::string> names = NamesOf(plan.steps[sample.step], sample);
    sample.wanted = std::ranges::any_of(names, [&](const std::string& own) { return EqualsIgnoringCase(own, name); });
    known.insert(known.end(), names.begin(), names.end());
    if (steps.empty() || steps.back() != names[1]) steps.push_back(names[1]);
  }
  if (std::ranges::any_of(sampling.samples, &Sample::wanted)) return;
  std::string hint = DidYouMean(name, known);
  if (hint.empty()) hint = "; the steps are " + absl::StrJoin(steps, ", ");
  throw JobError(fmt::format("--step: the job has no step {}{}", Excerpt(name), Visible(hint)));
}

/// Prints what was sampled. It keeps what it needs of the plan, whose plugins the run replaces.
class PreviewReport {
 public:
  PreviewReport(const Plan& plan, const Sampling& sampling) : sampling_(sampling), diverts_(plan.dead_letters) {
    for (const PlanStep& step : plan.steps) {
      steps_.push_back({.kind = KindOf(step),
                        .name = Visible(NameOf(step)),
                        .place = Visible(PlaceOf(step)),
                        .target = step.sink ? step.sink->target() : "",
                        .is_source = step.source != nullptr,
                        .is_sink = step.sink != nullptr,
                        .has_tables = !step.consumers_by_table.empty(),
                        .has_parts = std::ranges::any_of(plan.steps, [&](const PlanStep& other) {
                          return other.block == step.block && !other.part.empty();
                        })});
    }
  }

  void PrintAll() const {
    const std::deque<Sample>& samples = sampling_.samples;
    std::optional<size_t> unreported;  // A step whose rejections come after the last of its tables.
    for (const Sample& sample : samples) {
      if (!sample.wanted) continue;
      if (unreported && unreported != sample.step) PrintRejections(*unreported);
      if (unreported) PrintLine();
      unreported = sample.step;
      PrintSample(sample);
    }
    if (unreported) PrintRejections(*unreported);
    PrintLine();
    for (size_t step = 0; step < steps_.size(); ++step) PrintReading(step);
    if (shows_state_) {
      Say("A query with state shows its final result over these records alone: every window is closed, and no row is "
          "late.");
    }
    Say("Nothing was written or committed.");
  }

 private:
  struct Step {
    std::string_view kind;
    std::string name;
    std::string place;
    std::string target;
    bool is_source;
    bool is_sink;
    bool has_tables;
    bool has_parts;
  };

  void Say(const std::string& text, std::string_view lead = "") const {
    std::string margin(lead);
    for (const std::string& line : WrapToWidth(Visible(MaskSecrets(text)), screen_.width - lead.size())) {
      PrintLine(std::exchange(margin, std::string(lead.size(), ' ')) + line);
    }
  }

  void PrintSample(const Sample& sample) const {
    const Step& step = steps_[sample.step];
    const std::string table = step.has_tables ? fmt::format("[{}]", Visible(sample.table->id)) : "";
    Print("{} {} {}", step.kind, screen_.Bold(step.name + table), screen_.Dim("(" + step.place + ")"));
    // A sink's rows have been shown with the step before it.
    const bool draws = !step.is_sink || sampling_.limits.step;
    if (draws) {
      for (const std::string& line : sample.first_rows.Draw(screen_)) PrintLine(line);
    }
    std::string text = sample.rows == 0 ? "no rows" : Counted(sample.rows, "row");
    if (draws && std::cmp_less(sample.first_rows.size(), sample.rows)) {
      text = fmt::format("the first {} of {}", sample.first_rows.size(), text);
    }
    if (step.is_sink) {
      text += step.target.empty() ? " would reach it" : " would go to " + step.target;
    } else if (const int64_t taken = sampling_.outcomes[sample.step].taken;
               !step.is_source && !step.has_parts && taken != sample.rows) {
      text += fmt::format("; {} came in", Counted(taken, "row"));
    }
    Say(text);
  }

  void PrintRejections(size_t step) const {
    const StepOutcome& outcome = sampling_.outcomes[step];
    if (outcome.rejected == 0) return;
    const bool one = outcome.rejected == 1;
    std::string fate = one ? "a run would skip it" : "a run would skip them";
    if (outcome.rejects_fatally) fate = "a run would fail, since the job has no dead_letters";
    if (diverts_) fate = fmt::format("a run would send {} to the dead letters", one ? "it" : "them");
    Say(fmt::format("{} rejected; {}:", Counted(outcome.rejected, steps_[step].is_source ? "record" : "row"), fate));
    for (const std::string& rejection : outcome.first_rejections) Say(rejection, "  - ");
    const int64_t more = outcome.rejected - std::ssize(outcome.first_rejections);
    if (more > 0) Say("and " + Counted(more, "other"), "  - ");
  }

  void PrintReading(size_t step) const {
    const StepOutcome& outcome = sampling_.outcomes[step];
    const std::string& name = steps_[step].name;
    const std::string read = fmt::format("Read {} of {}", Counted(outcome.taken, "record"), name);
    const std::string_view unfilled = shows_state_ ? "" : " without filling every table";
    const bool shown =
        std::ranges::any_of(sampling_.samples, [&](const Sample& s) { return s.wanted && s.step == step; });
    if (outcome.ending == Ending::kEndOfInput) {
      Say(outcome.taken == 0 ? name + " has no records to read now." : read + ", which is all that it has now.");
    } else if (outcome.ending == Ending::kEnough) {
      Say(read + ".");
    } else if (outcome.ending == Ending::kRecordLimit) {
      Say(fmt::format("{}{}; a higher --max-records reads on.", read, unfilled));
    } else if (outcome.ending == Ending::kTimeLimit) {
      Say(fmt::format("{} in {} s{}; a higher --max-seconds reads on.", read, sampling_.limits.max_seconds, unfilled));
    }
    if (outcome.rejected > 0 && !shown) {
      Say(fmt::format("{} rejected {}; preview that step to see why.", name, Counted(outcome.rejected, "row")));
    }
  }

  const Sampling& sampling_;
  const Screen screen_ = Screen::OfStandardOutput();
  bool diverts_;
  bool shows_state_ = std::ranges::any_of(sampling_.samples, [](const Sample& s) { return s.wanted && s.has_state; });
  std::vector<Step> steps_;
};

/// The runtime would announce that the job is running, which it is not. Warnings are logged once the run has ended.
void RunWithoutNews(Job& job) {
  std::vector<std::pair<LogLevel, std::string>> kept;
  const absl::Cleanup log_kept = [&] {
    for (const auto& [level, message] : kept) Log(level, message);
  };
  const LogCapture capture([&](LogLevel level, std::string_view message) {
    if (level != LogLevel::kInfo) kept.emplace_back(level, message);
  });
  job.Run({});
}

}  // namespace
}  // namespace etl::preview

namespace etl {

ExitStatus PreviewCommand(const JobArguments& arguments, const PreviewArguments& preview) {
  LoadedJob loaded(arguments, LoadedJob::Use::kRun);
  Plan plan = loaded.NewPlanToRun(preview::WithSourcesReadOnce(loaded.spec()), LocalFileSystem(), preview.max_records);
  preview::Sampling sampling(plan, preview);
  if (preview.step) preview::ChooseSamples(plan, *preview.step, sampling);
  const preview::PreviewReport report(plan, sampling);

  Job job(preview::ForSampling(std::move(plan), sampling), LocalFileSystem());
  ExitStatus status = kSuccess;
  try {
    preview::RunWithoutNews(job);
    sampling.Settle();
    const QuietPipe quiet;
    report.PrintAll();
  } catch (const std::exception& failure) {
    Log(LogLevel::kError, FailureText(failure, /*replays=*/false));
    status = dynamic_cast<const JobError*>(&failure) != nullptr ? kJobIsWrong : kRunFailed;
  }
  if (!job.Close(Clock::now() + kClosingGrace)) std::_Exit(status);
  return status;
}

}  // namespace etl

#include "engine/plan/resumed_plan.h"

#include <fmt/core.h>

#include <algorithm>
#include <memory>
#include <optional>
#include <ranges>
#include <utility>

#include "engine/checkpoint/folder.h"
#include "engine/checkpoint/resume.h"
#include "engine/run_error.h"

namespace etl {
namespace {

/// Empty for a job that will not resume, and for a damaged checkpoint, which the run reports.
checkpoint::Manifest ManifestToResume(const JobSpec& job, FileSystem& files) {
  const Plan bare{job.name, job.env};
  if (!HasPeriodicCheckpoints(bare)) return {};
  try {
    checkpoint::Saved saved = checkpoint::Folder(files, CheckpointFolder(bare)).Peek().value_or(checkpoint::Saved());
    if (saved.metadata.finished) return {};
    for (const auto& [step, lesson] : saved.metadata.lessons) saved.manifest.learning.try_emplace(step, lesson);
    return saved.manifest;
  } catch (const PassingError&) {
    throw;  // The run might reach the store, and resume with a plan that is not the checkpoint's.
  } catch (const RunError&) {
    return {};
  }
}

bool HaveSameColumns(const Table& left, const Table& right) {
  return std::ranges::equal(left.columns, right.columns, [](const Field& one, const Field& other) {
    return one.name == other.name && one.type == other.type && one.length == other.length &&
           one.nullable == other.nullable;
  });
}

/// Returns whether any sink has one.
bool FindEarlierInputs(Plan& plan, const Plan& earlier) {
  for (PlanStep& step : plan.steps) {
    for (const PlanStep& before : earlier.steps) {
      const bool is_it = step.sink && before.sink && before.block == step.block && before.input->id == step.input->id;
      if (is_it && !HaveSameColumns(*before.input, *step.input)) step.earlier_input = before.input;
    }
  }
  return std::ranges::any_of(plan.steps, [](const PlanStep& step) { return step.earlier_input != nullptr; });
}

/// Whether the sink would drop a column that another table, such as the next shard, writes there too, or rename a
/// column from or to such a one.
bool TouchesSharedColumn(const Plan& plan, const PlanStep& step) {
  const auto is_touched = [&](const Field& field) {
    const bool was_there = FindField(step.earlier_input->columns, field.name).has_value();
    const std::optional<size_t> now = FindField(step.input->columns, field.name);
    return was_there ? !now : now && step.input->columns[*now].lineage;
  };
  const std::string table = step.sink->altered_table();
  return !table.empty() && std::ranges::any_of(plan.steps, [&](const PlanStep& other) {
    return &other != &step && other.sink && other.sink->altered_table() == table &&
           std::ranges::any_of(other.input->columns, is_touched);
  });
}

std::optional<TableChange> ChangesOfSources(const Plan& plan) {
  std::optional<TableChange> all;
  for (const PlanStep& step : plan.steps) {
    std::optional<TableChange> change = step.source ? step.source->table_change() : std::nullopt;
    if (!change) continue;
    if (!change->consent.empty()) change->consent = fmt::format("{} the option {}", step.label, change->consent);
    if (all) {
      change->text += "; " + all->text;
      if (!all->consent.empty()) change->consent += (change->consent.empty() ? "" : " and ") + all->consent;
      change->alters_targets &= all->alters_targets;
      change->needs_operator |= all->needs_operator;
    }
    all = std::move(change);
  }
  return all;
}

/// Sinks follow wider columns where they can. Unlike a source's change, nothing in a row may drop one.
void FollowLessons(Plan& plan) {
  for (PlanStep& step : plan.steps) {
    if (!step.earlier_input) continue;
    Table kept = *step.earlier_input;
    std::erase_if(kept.columns, [&](const Field& field) { return !FindField(step.input->columns, field.name); });
    step.earlier_input = step.sink->takes_new_columns() ? std::make_shared<const Table>(std::move(kept)) : nullptr;
  }
}

void HaltAtWiderColumns(Plan& plan, const checkpoint::Manifest& manifest, const JobError& mistake) {
  for (const PlanStep& step : plan.steps) {
    const auto learning = manifest.learning.find(step.name);
    if (learning == manifest.learning.end() || learning->second.next_lesson.empty()) continue;
    plan.table_changes = fmt::format("the columns of {}", step.label);
  }
  plan.halt = fmt::format(
      "the job has stopped at a row that widens {}. All before it is committed. To go on, cast the column or give that "
      "step a sample, since the wider columns do not fit: {}",
      plan.table_changes, mistake.what());
}

}  // namespace

Plan MakeResumedPlan(const JobSpec& job, const Registry& registry, const FunctionCatalog& functions, Warnings& warnings,
                     FileSystem& files, const Lessons& studied) {
  checkpoint::Manifest manifest = ManifestToResume(job, files);
  const auto steps = std::views::values(manifest.learning);
  const bool rows_wait = std::ranges::any_of(steps, [](const auto& step) { return !step.waiting.empty(); });
  const bool widens = std::ranges::any_of(steps, [](const auto& step) { return !step.next_lesson.empty(); });
  const bool has_pending = !checkpoint::PendingSinks(manifest).empty();
  const auto make = [&](Warnings& heard, bool before_change) {
    before_change |= has_pending;  // Rows that are left to commit have the earlier columns.
    Lessons lessons = studied;
    for (const auto& [step, learning] : manifest.learning) {
      if (learning.lesson.empty()) continue;
      lessons[step] = before_change || learning.next_lesson.empty() ? learning.lesson : learning.next_lesson;
    }
    const auto recall = [&](const std::string& source) {
      return Recollection{manifest.positions[source], before_change || rows_wait};
    };
    return MakePlan(job, registry, functions, heard, recall, lessons);
  };
  Plan plan;
  try {
    plan = make(warnings, /*before_change=*/false);
  } catch (const JobError& mistake) {
    if (!widens) throw;
    Warnings unheard;
    plan = make(unheard, /*before_change=*/true);  // The commands on its checkpoint still need a plan.
    HaltAtWiderColumns(plan, manifest, mistake);
    return plan;
  }
  const std::optional<TableChange> change = ChangesOfSources(plan);
  if (!change && !widens) return plan;

  const bool reaches_sinks = [&] {
    try {
      Warnings unheard;
      return FindEarlierInputs(plan, make(unheard, /*before_change=*/true));
    } catch (const JobError&) {
      return false;  // The job has been edited to fit the new columns, so its targets are the operator's too.
    }
  }();
  if (!change) {
    FollowLessons(plan);
    return plan;
  }
  plan.table_changes = change->text;
  const auto is_stuck = [&](const PlanStep& step) {
    return step.earlier_input && (!step.sink->takes_new_columns() || TouchesSharedColumn(plan, step));
  };
  if (change->alters_targets && !change->needs_operator && std::ranges::none_of(plan.steps, is_stuck)) return plan;
  for (PlanStep& step : plan.steps) step.earlier_input.reset();
  if (change->consent.empty() || (!reaches_sinks && !change->needs_operator)) return plan;
  const bool advises = !change->needs_operator && !change->advice.empty();
  plan.halt = fmt::format(
      "the job has stopped at a change of {}. All before it is committed. To go on, make the targets fit and "
      "give {}{}{}",
      change->text, change->consent, advises ? "; " : "", advises ? change->advice : "");
  return plan;
}

}  // namespace etl

#include "engine/runtime/waiting_room.h"

#include <absl/strings/escaping.h>
#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "engine/plan/reach.h"
#include "engine/run_error.h"

namespace etl {
namespace {

std::string ColumnsOf(const Table& table) { return Type::Row(table.columns).ToString(); }

}  // namespace

WaitingRoom::WaitingRoom(const Plan& plan, size_t step, const PlanStep& head, int index,
                         const checkpoint::Manifest& saved)
    : index_(step),
      step_(plan.steps[step]),
      can_resume_(HasPeriodicCheckpoints(plan)),
      thread_{.head = head.name, .thread = index},
      learner_(step_.transform->CreateLearner(step_.input)) {
  const auto learning = saved.learning.find(step_.name);
  if (learning == saved.learning.end()) return;
  for (const checkpoint::WaitingRows& kept : learning->second.waiting) {
    if (kept.head == head.name && kept.thread % head.parallelism == index) Restore(kept.rows);
  }
}

void WaitingRoom::Restore(const std::string& encoded) {
  try {
    std::string bytes;
    if (!absl::Base64Unescape(encoded, &bytes)) throw spool_format::Damage("they are not Base64");
    const auto buffer = std::make_shared<Buffer>(bytes.size());
    std::ranges::copy(bytes, buffer->data());
    spool_format::BatchDecoder& decoder = decoders_.emplace_back(step_.input);
    for (spool_format::Input in({buffer->data(), buffer->size()}); !in.empty();) {
      waiting_.push_back(decoder.Decode(in, buffer));
    }
  } catch (const spool_format::Damage& damage) {
    checkpoint::FailDamaged("the rows that wait for " + step_.label, damage.what());
  }
}

bool WaitingRoom::Admits(const Batch& rows) {
  if (!learner_) return true;
  try {
    learner_->Study(rows);
  } catch (const RunError& error) {
    throw RunError(fmt::format("{}: {}", step_.label, error.what()));
  }
  has_studied_ = true;
  if (!step_.lesson) return false;  // The run is a study.
  if (!learner_->outgrown()) return true;
  if (!can_resume_) {
    throw RunError(fmt::format(
        "{}: this row or one after it has a field or a type that {} did not meet when the job began. The input has "
        "changed since, or a step before gives other rows each time; with a checkpoint.interval, a job follows that",
        rows.origin(0).Describe(), step_.label));
  }
  if (!step_.is_reference) waiting_.push_back(rows);  // The next run reads a reference again.
  return false;
}

void WaitingRoom::AddTo(EpochReport& report) const {
  EpochReport::Study& study = report.studies.emplace_back(index_, "", thread_);
  if (has_studied_ && (!step_.lesson || learner_->outgrown())) study.lesson = learner_->lesson();
  spool_format::BatchEncoder encoder;
  spool_format::Output out;
  for (const Batch& rows : waiting_) encoder.Encode(rows, out);
  study.waiting.rows = absl::Base64Escape({out.data(), out.size()});
}

void RequireRoomForWaitingRows(const Plan& plan, const checkpoint::Manifest& saved) {
  for (const auto& [name, learning] : saved.learning) {
    const auto step = std::ranges::find(plan.steps, name, &PlanStep::name);
    for (const checkpoint::WaitingRows& kept : learning.waiting) {
      const auto head = std::ranges::find(plan.steps, kept.head, &PlanStep::name);
      if (step != plan.steps.end() && step->transform && ColumnsOf(*step->input) == learning.input &&
          head != plan.steps.end() && ReachedFrom(plan.steps, head - plan.steps.begin())[step - plan.steps.begin()]) {
        continue;
      }
      throw RunError(fmt::format(
          "the checkpoint holds rows that wait for \"{}\", and the job has been edited there or before it. Run it once "
          "as it was, or go back with `etl-engine checkpoint rewind`",
          name));
    }
  }
}

std::map<std::string, checkpoint::Learning> DescribeLearning(const Plan& plan, const EpochReport& report) {
  std::map<std::string, checkpoint::Learning> all;
  // Only the last step that is outgrown widens, so that no rows that wait find other columns before them.
  bool widens = true;
  for (size_t index = plan.steps.size(); index-- > 0;) {
    const PlanStep& step = plan.steps[index];
    if (std::ranges::count(report.studies, index, &EpochReport::Study::step) == 0) continue;
    checkpoint::Learning& learning =
        all[step.name] = {.lesson = step.lesson.value_or(""), .input = ColumnsOf(*step.input)};
    std::unique_ptr<Learner> wider;
    for (const EpochReport::Study& study : report.studies) {
      if (study.step != index) continue;
      if (!study.waiting.rows.empty()) learning.waiting.push_back(study.waiting);
      if (study.lesson.empty()) continue;
      if (!wider) wider = step.transform->CreateLearner(step.input);
      wider->Merge(study.lesson);
    }
    // A reference is read before any row that waits, so it cannot take its turn.
    if (wider && (widens || step.is_reference)) learning.next_lesson = wider->lesson();
    widens &= learning.waiting.empty();
  }
  return all;
}

}  // namespace etl

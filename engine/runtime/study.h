#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <stop_token>

#include "engine/io/file_system.h"
#include "engine/plan/plan.h"

namespace etl {

struct StudySettings {
  FileSystem& files;
  /// A streaming job is about to run. The study then reads from the job's own positions, which it stores if they are
  /// new, and ends soon after the first rows.
  bool precedes_stream = false;
  std::optional<int64_t> most_records;  // About as many are enough.
  std::stop_token stop;
  bool is_logged = false;
};

/// Plans a job, which is the given one or a part of it, with the lessons so far.
using PlanMaker = std::function<Plan(const JobSpec& job, const Lessons& lessons)>;

/// Reads the input as far as the steps that `plan` has unlearnt, and adds their lessons. It writes no row, and passes
/// over those that fail. Returns false if it was stopped. Throws RunError.
bool StudyInput(const JobSpec& job, const Plan& plan, const PlanMaker& make, const StudySettings& settings,
                Lessons& lessons);

}  // namespace etl

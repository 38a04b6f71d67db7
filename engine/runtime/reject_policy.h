#pragma once

#include <atomic>
#include <cstdint>
#include <string>
#include <string_view>

#include "engine/plan/plan.h"

namespace etl {

class DeadLetters;

/// The one policy for rows that fail: divert, skip, or end the job.
class RejectPolicy {
 public:
  explicit RejectPolicy(const EnvOptions& env) : env_(env) {}

  /// Before the first row. They must outlive the last.
  void DivertTo(DeadLetters& dead_letters) { dead_letters_ = &dead_letters; }

  /// For a run that only looks at the rows. Call it before the first.
  void PassOverAll() { passes_over_all_ = true; }

  /// Throws RunError if the job must end. `skip` is as in RowErrors. Safe on any thread.
  void Reject(const PlanStep& step, Epoch epoch, const Origin& origin, std::string_view cause, bool skip);
  /// The same for a row that a sink refused after its own epoch was decided. The job may no longer have that sink.
  void RejectLate(const std::string& sink, Epoch epoch, const Origin& origin, std::string_view cause);

  /// Takes the figures of an epoch that is about to be decided, and throws RunError if too large a share was rejected.
  void Judge(int64_t read, int64_t rejected, bool input_ended);

 private:
  struct Sample {
    int64_t read = 0;
    int64_t rejected = 0;
  };

  void Count(const std::string& label, const Origin& origin, std::string_view cause);
  void JudgeShare(const Sample& sample) const;

  const EnvOptions& env_;
  DeadLetters* dead_letters_ = nullptr;
  bool passes_over_all_ = false;
  std::atomic<int64_t> rejected_ = 0;
  Sample unjudged_;
  Sample whole_run_;
};

}  // namespace etl

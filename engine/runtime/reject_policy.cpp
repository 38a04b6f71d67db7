#include "engine/runtime/reject_policy.h"

#include <fmt/core.h>

#include <utility>

#include "engine/log.h"
#include "engine/run_error.h"
#include "engine/runtime/dead_letters.h"

namespace etl {
namespace {

/// In fewer records, one bad one would be a large share.
constexpr int64_t kSmallestSample = 1000;

}  // namespace

void RejectPolicy::Reject(const PlanStep& step, Epoch epoch, const Origin& origin, std::string_view cause, bool skip) {
  if (passes_over_all_) return;
  if (dead_letters_ == nullptr && !skip && !(step.source && step.source->skips_bad_records())) {
    throw RunError(fmt::format("{}: {} rejected the row: {}", origin.Describe(), step.label, cause));
  }
  Count(step.label, origin, cause);
  if (dead_letters_ != nullptr) dead_letters_->Add(epoch, step.name, origin, cause);
}

void RejectPolicy::RejectLate(const std::string& sink, Epoch epoch, const Origin& origin, std::string_view cause) {
  if (dead_letters_ == nullptr) {
    throw RunError(
        fmt::format("{}: {} rejected the row in an earlier run, and it has yet to reach the dead letters; set "
                    "env.dead_letters again",
                    origin.Describe(), sink));
  }
  Count(sink, origin, cause);
  dead_letters_->Add(epoch, sink, origin, cause);
}

void RejectPolicy::Count(const std::string& label, const Origin& origin, std::string_view cause) {
  const int64_t count = ++rejected_;
  if (env_.reject_limit_rows && count > *env_.reject_limit_rows) {
    throw RunError(fmt::format("more rows were rejected than the reject_limit.rows of {}. The last: {}: {}: {}",
                               *env_.reject_limit_rows, origin.Describe(), label, cause));
  }
  // A topic of nothing but bad records must not flood the log, nor ever fall silent.
  constexpr int64_t kAlwaysLogged = 100;
  if (count <= kAlwaysLogged || (count & (count - 1)) == 0) {
    LogWarning("{}: {} {} ({} so far): {}", origin.Describe(), label,
               dead_letters_ != nullptr ? "sent the row to the dead letters" : "skipped the record", count, cause);
  }
}

void RejectPolicy::Judge(int64_t read, int64_t rejected, bool input_ended) {
  for (Sample* sample : {&unjudged_, &whole_run_}) {
    sample->read += read;
    sample->rejected += rejected;
  }
  // Each sample stands alone, so that a long good past cannot hide a bad present.
  if (unjudged_.read >= kSmallestSample) JudgeShare(std::exchange(unjudged_, {}));
  if (input_ended) JudgeShare(whole_run_);
}

void RejectPolicy::JudgeShare(const Sample& sample) const {
  if (!env_.reject_limit_percent || sample.read == 0) return;
  const double percent = 100.0 * static_cast<double>(sample.rejected) / static_cast<double>(sample.read);
  if (percent > *env_.reject_limit_percent) {
    throw RunError(
        fmt::format("{} rows were rejected for {} records read ({:.3g}%), more than the reject_limit.percent of {}",
                    sample.rejected, sample.read, percent, *env_.reject_limit_percent));
  }
}

}  // namespace etl

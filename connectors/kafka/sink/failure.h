#pragma once

#include <librdkafka/rdkafka.h>

#include <chrono>
#include <string_view>

#include "engine/plugin/step_context.h"

namespace etl::kafka {

/// Throws "DOING: DETAIL" with the likely mend: RunError if only a change to the job or the cluster can help, and
/// otherwise PassingError.
[[noreturn]] void ThrowKafkaError(rd_kafka_resp_err_t code, std::string_view doing, std::string_view detail);

/// How long one step, such as a commit or the reading of a marker, may go without an answer.
inline constexpr std::chrono::milliseconds kStepTimeout(15'000);

/// Bounds a wait that is made of short ones.
class Patience {
 public:
  explicit Patience(StepContext& context, Clock::duration limit = kStepTimeout) : context_(context), limit_(limit) {}

  /// False past the limit. A job that has failed still gets a second, in which to clean up.
  bool Lasts() const {
    const Clock::duration waited = Clock::now() - start_;
    return waited < limit_ && (waited < std::chrono::seconds(1) || context_.Pause({}));
  }
  /// Pauses briefly before the next try, if there is to be one.
  bool Retry() const;

 private:
  StepContext& context_;
  Clock::duration limit_;
  Deadline start_ = Clock::now();
};

}  // namespace etl::kafka

#pragma once

// For the save mode that leaves a target alone if it holds data.

#include "engine/plugin/registry.h"

namespace etl::output {

/// A run that resumes could not tell its own rows from those that were there. Throws JobError.
inline void RequireOneEpoch(const PluginContext& context) {
  const EnvOptions& env = context.job.env;
  if (env.mode == JobMode::kBatch && !env.checkpoint_interval_ms) return;
  throw JobError(context.step.where,
                 "a save mode that skips a target with data needs a batch job without checkpoints; choose another");
}

/// Counts every row as filtered.
class SkippingWriter final : public SinkWriter {
 public:
  explicit SkippingWriter(RowContext& context) : context_(context) {}

  void Write(const Batch& batch) override { context_.CountFiltered(std::ssize(batch)); }
  Prepared Prepare(Epoch /*epoch*/) override { return {}; }

 private:
  RowContext& context_;
};

}  // namespace etl::output

#pragma once

#include <string>
#include <vector>

#include "config/job_spec.h"

namespace etl {

/// A step whose inputs are still names.
struct UnwiredStep {
  StepSpec step;
  Located<std::vector<std::string>> input_names;
};

/// Connects the steps by SeaTunnel's rules, and orders them as JobSpec::steps. They come as the sources, the transforms
/// and the sinks, with at least one source and one sink. Throws JobError.
std::vector<StepSpec> WireSteps(std::vector<UnwiredStep> steps, Warnings& warnings);

}  // namespace etl

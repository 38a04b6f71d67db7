#pragma once

#include <memory>

#include "engine/plugin/transform.h"

namespace etl::replay {

/// Makes a transform that has a Learner fail the rows that would outgrow it, and learn no more. A replay cannot widen
/// the columns, which belong to the job's own checkpoint.
std::unique_ptr<Transform> WithKnownFieldsOnly(std::unique_ptr<Transform> learning);

}  // namespace etl::replay

#pragma once

// Runs the operators of a batch job within a stream. They are transient: a checkpoint holds nothing of them.

#include <memory>
#include <vector>

#include "engine/plugin/operator.h"
#include "engine/plugin/transform.h"

namespace etl::sql {

/// At each checkpoint the operator gives its final rows and starts anew, if rows have come at any port but the
/// reference ports. It must itself keep what those gave it.
///
/// Any port after the operator's own takes a MakePulse, and so makes it give its result even if it got no rows.
std::unique_ptr<Operator> RunForEachCheckpoint(std::unique_ptr<Operator> batch, std::vector<bool> reference_ports);

/// The operator gives its final rows when its input ends, in every run.
std::unique_ptr<Operator> RunOnce(std::unique_ptr<Operator> batch);

/// Keeps nothing of the rows but that they are there.
std::unique_ptr<Transform> MakePulse();

}  // namespace etl::sql

#pragma once

// Whether a job, which may have been edited, can go on from what earlier runs saved.

#include <map>
#include <string>
#include <vector>

#include "engine/checkpoint/store.h"
#include "engine/plan/plan.h"

namespace etl::checkpoint {

/// Without the job's id and its writers.
Metadata DescribeJob(const Plan& plan);

/// By stable name, and without markers.
std::map<std::string, SinkState> DescribeSinks(const Plan& plan);

/// By stable name, and without state. A replay runs none.
std::map<std::string, OperatorState> DescribeOperators(const Plan& plan);

/// Whether an operator can go on from state that was saved under its name.
bool StateFits(const OperatorState& saved, const OperatorState& now);

/// Sinks of one plugin on one input are named by their order: X, X#2. This gives each the name under which the
/// checkpoint knows its target, so that its pending rows and its markers stay its own when the blocks are rearranged.
void KeepSinkNames(const Saved& saved, Plan& plan);

/// A batch job of one epoch that was never decided has committed nothing, so it need not resume.
bool StartsOver(const Saved& saved, const Plan& plan);

/// What the edits to a job mean for resuming it.
struct Verdict {
  std::vector<std::string> obstacles;  // Going on could lose or repeat rows. Each names its mend.
  std::vector<std::string> warnings;
};

Verdict JudgeEdits(const Saved& saved, const Plan& plan);

/// Why the operators that the saved state still fits cannot keep it while the others begin with none. Empty if they
/// can.
std::string WhyStateCannotBeKept(const Manifest& manifest, const Plan& plan);

/// The part of JudgeEdits that is about operators.
void JudgeState(const Manifest& manifest, const Plan& plan, Verdict& verdict);

/// Adds the first file of the state that is missing. A run finds that, and any damage, as it restores.
void JudgeStateFiles(const Manifest& manifest, FileSystem& files, const Folder& folder, Verdict& verdict);

/// Adds what the sources can tell against the positions without connecting. In a run, their Start does that.
void JudgePositions(const Manifest& manifest, const Plan& plan, Verdict& verdict);

/// The sinks that have rows left to commit.
std::vector<std::string> PendingSinks(const Manifest& manifest);

/// Returns the warnings of JudgeEdits. Throws RunError with all its obstacles, if it has any.
std::vector<std::string> CheckResumable(const Saved& saved, const Plan& plan, const std::string& folder);

}  // namespace etl::checkpoint

#pragma once

// The folders of spills. Each holds a lock while its run lives, so that a later run can tell what a killed one left.

#include <memory>
#include <string>

#include "engine/io/file_system.h"

namespace etl::state {

/// A path in a folder that other jobs may share. No other run has it, not even one from a copy of the same checkpoint.
std::string NewSpillPath(const std::string& parent);

/// Makes the folder, for its owner alone. Throws RunError.
std::unique_ptr<FileLock> MakeSpillFolder(const std::string& folder);

// These two ignore failures: what is left is never read.

void RemoveSpillFolder(const std::string& folder);
/// Removes this user's folders from NewSpillPath whose runs have died.
void RemoveAbandonedSpills(const std::string& parent);

}  // namespace etl::state

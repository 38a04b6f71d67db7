#pragma once

#include <string>
#include <vector>

#include "engine/checkpoint/store.h"

namespace etl::checkpoint {

/// Decides whether a job, which may have been edited, can go on from what earlier runs saved in `folder`.
/// Returns what the user should be warned of. Throws RunError if going on could lose or repeat rows.
std::vector<std::string> CheckResumable(const Saved& saved, const Metadata& job, const std::string& folder);

}  // namespace etl::checkpoint

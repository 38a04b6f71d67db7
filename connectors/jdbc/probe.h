#pragma once

// What `--check --connect` tries. These throw RunError if they cannot log in.

#include <span>

#include "connectors/jdbc/marker_table.h"
#include "connectors/jdbc/offset_table.h"
#include "connectors/jdbc/settings.h"
#include "connectors/jdbc/source/selection.h"
#include "engine/plugin/finding.h"

namespace etl::jdbc {

void ProbeSelections(std::span<const Selection> selections, Findings& findings);

/// `markers` is null unless the sink is exactly once.
void ProbeTarget(const Settings& settings, const MarkerTable* markers, const OffsetTable* offsets, bool resumes,
                 Findings& findings);

}  // namespace etl::jdbc

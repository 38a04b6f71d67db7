#pragma once

// What `--check --connect` tries. These throw RunError if the brokers cannot be reached.

#include <optional>

#include "connectors/kafka/sink/settings.h"
#include "connectors/kafka/source_settings.h"
#include "engine/plugin/finding.h"

namespace etl::kafka {

/// Starts as a run would, up to the first fetch.
void ProbeSource(const SourceOptions& options, SourceSettings settings, const std::optional<Positions>& saved,
                 Findings& findings);

void ProbeSink(const BinaryFormatOptions& format, const SinkSettings& settings, bool has_markers, Findings& findings);

}  // namespace etl::kafka

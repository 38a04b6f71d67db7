#pragma once

// What an operator asks about a stored position. Neither call touches the consumer group.

#include "connectors/kafka/source_settings.h"
#include "engine/plugin/source.h"

namespace etl::kafka {

/// As Source::Measure. The lag runs to the partition's end, or to the end that a batch job has set itself.
Progress MeasurePartitions(const SourceSettings& settings, const Positions& saved);

/// As Source::Seek. Each position that it moves becomes an offset in the cluster that the job names now.
Positions SeekPartitions(const SourceSettings& settings, const Positions& saved, const SeekTarget& target);

}  // namespace etl::kafka

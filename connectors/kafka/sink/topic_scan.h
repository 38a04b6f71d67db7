#pragma once

#include <memory>

#include "connectors/kafka/sink/settings.h"
#include "engine/plugin/sink.h"

namespace etl::kafka {

/// As Sink::Scan, for a sink that writes JSON to one topic. The context must outlive the scan.
std::unique_ptr<RowScan> ScanTopic(const SinkSettings& settings, StepContext& context);

}  // namespace etl::kafka

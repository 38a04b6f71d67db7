#pragma once

#include <memory>
#include <string>

#include "connectors/kafka/sink/settings.h"
#include "engine/exactly_once/shared_transactions.h"

namespace etl::kafka {

/// A session that sends the group's offsets with each transaction. `cluster_id` is that of the sink's brokers, and
/// `settings` must outlive it.
std::unique_ptr<SharedSession> ShareTopic(const SinkSettings& settings, std::string cluster_id, const SinkRun& run);

}  // namespace etl::kafka

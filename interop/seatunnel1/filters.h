#pragma once

#include <optional>
#include <string>
#include <vector>

#include "interop/seatunnel1/connectors.h"
#include "interop/seatunnel1/flow.h"

namespace etl::seatunnel1 {

/// The transform for a filter that works on each event by itself, or nothing if it is none of those. Throws JobError.
std::optional<Block> TranslateRowFilter(PluginBlock& filter);
std::vector<std::string> RowFilterNames();

/// Adds the steps for a filter that is a query, and returns the last; or nothing if it is none of those. `stem` is as
/// in Flow. Throws JobError.
std::optional<Flow::Step> TranslateQueryFilter(PluginBlock& filter, Flow::Step events, const std::string& stem,
                                               Flow& flow, const JobSettings& job);
std::vector<std::string> QueryFilterNames();

}  // namespace etl::seatunnel1

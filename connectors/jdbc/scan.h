#pragma once

#include <memory>
#include <string>

#include "connectors/jdbc/settings.h"
#include "engine/plugin/sink.h"

namespace etl::jdbc {

/// Reads back the table of a sink with generated statements, whose `input` has no bytes and no nested columns. `name`
/// is for messages. Throws RunError, as the scan does.
std::unique_ptr<RowScan> ScanTable(const Settings& settings, TablePtr input, std::string name);

}  // namespace etl::jdbc

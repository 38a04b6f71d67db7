#pragma once

#include <memory>
#include <string>

#include "engine/plugin/sink.h"

namespace etl::file {

/// Reads the rows of the files that are visible in the folder now, but not of those in folders below it.
/// A line that is no row of the table throws RunError.
std::unique_ptr<RowScan> ScanFolder(const std::string& folder, TablePtr table);

}  // namespace etl::file

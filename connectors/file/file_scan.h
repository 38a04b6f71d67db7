#pragma once

#include <memory>
#include <string>

#include "engine/io/remote/store.h"
#include "engine/plugin/sink.h"

namespace etl::file {

/// Reads the rows of the files that are visible in the folder now, but not of those in folders below it.
/// A line that is no row of the table throws RunError. `store` is null for this machine.
std::unique_ptr<RowScan> ScanFolder(const std::string& folder, std::shared_ptr<remote::Store> store, TablePtr table);

}  // namespace etl::file

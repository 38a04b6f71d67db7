#pragma once

#include <memory>

#include "engine/io/file_system.h"
#include "engine/io/remote/store.h"

namespace etl::remote {

/// The store's files under their own names. A new file stays on this machine until it is synced, which uploads it
/// whole; so one that is never synced is scratch, and only Open and Remove know of it. Rename is Store::Move. It has no
/// locks.
std::unique_ptr<FileSystem> FilesOf(std::shared_ptr<Store> store);

}  // namespace etl::remote

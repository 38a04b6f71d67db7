#pragma once

#include "engine/io/file_system.h"

namespace etl {

/// The whole program; returns its exit status. Checkpoints, spools and output files go through `files`.
/// Call it before any thread is started.
int Main(int argc, char** argv, FileSystem& files);

}  // namespace etl

#pragma once

#include <filesystem>
#include <memory>

#include "engine/io/file_system.h"
#include "fault.h"

namespace etl::faults {

/// The real disk with those of the faults that concern files. It keeps an UndoJournal in `journal_folder`.
std::unique_ptr<FileSystem> MakeFaultyDisk(Faults& faults, const std::filesystem::path& journal_folder);

}  // namespace etl::faults

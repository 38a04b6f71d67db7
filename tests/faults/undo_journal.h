#pragma once

#include <cstdint>
#include <filesystem>
#include <initializer_list>

namespace etl::faults {

/// Records on the real disk what a power cut would undo; `power_cut` in tests/e2e/support/faults.py undoes it. Each
/// record is written ahead of its change and restores a state, so it is right however the process dies.
///
///     names/FOLDER/TIME.undo   a line for each name that one change touches: `file`, `folder` or `absent`, and the
///     name names/FOLDER/TIME.LINE   a hard link to the file of that line content/TIME.SIZE        a hard link to a
///     file of which only SIZE bytes are synced
///
/// FOLDER is the folder's absolute path. Paths are absolute and canonical. Used by one thread at a time.
class UndoJournal {
 public:
  using Path = std::filesystem::path;

  explicit UndoJournal(const Path& folder);

  /// Before names in one folder are created, replaced or removed in one atomic step.
  void BeforeChange(std::initializer_list<Path> paths);
  void FolderSynced(const Path& folder);

  /// Before the first write to a new file. Returns the link that the two calls below take.
  Path TrackContent(const Path& file);
  static void ContentSynced(Path& link, int64_t size);
  /// For a file that is closed with all its content synced.
  static void ForgetContent(const Path& link);

 private:
  Path NextStem(const Path& folder);

  Path names_;
  Path content_;
  int64_t last_time_ = 0;
};

}  // namespace etl::faults

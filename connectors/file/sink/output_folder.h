#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <string_view>

#include "connectors/file/sink/settings.h"
#include "engine/plugin/sink.h"

namespace etl::file {

/// Hidden files and _SUCCESS do not count.
bool HoldsFiles(const SinkSettings& settings, FileSystem& files, const std::string& folder);

/// The sink's path with that subfolder, which is one of FolderNaming.
std::string FolderWith(const SinkSettings& settings, std::string_view subfolder);

/// Throws RunError if the save modes forbid a fresh run on the folder as it is. Says whether they let it write.
bool CheckSaveModes(const SinkSettings& settings, const std::string& folder, FileSystem& files);

/// The folder of one sink in one run. A file is staged there under a hidden name, and committed by a rename.
///
/// A checkpoint lists a file as "NAME", if `.NAME.staged` becomes NAME; or as "STEM/PATH", if `.STEM.staged` becomes
/// PATH, which may lie in a partition. Safe on any thread.
class OutputFolder {
 public:
  /// Applies the save modes, unless the run resumes. Throws RunError.
  OutputFolder(const SinkSettings& settings, const SinkRun& run);

  FileSystem& files() const { return files_; }
  bool HasFiles() const;
  /// Whether the save mode has the run write nothing.
  bool is_skipped() const { return is_skipped_; }
  /// Where the files of the epoch go, the same for all writers. It is empty, or ends in a slash.
  std::string SubfolderOf(Epoch epoch) const;

  FileKey KeyFor(Epoch epoch, int writer, size_t number, size_t number_in_partition) const;
  /// How a checkpoint lists the file, given its path below the folder.
  static std::string Entry(const FileKey& key, const std::string& path);
  /// Also for a name that begins with a stem and is never committed.
  std::string StagedPath(std::string_view entry) const;

  /// Makes the staged names durable.
  void Sync() const;
  /// May be repeated.
  void Commit(const Staged& entries) const;
  /// Leaves alone the files of other sinks and jobs.
  void DropStaged() const;

 private:
  std::string FinalPath(std::string_view entry) const;
  void ApplySaveModes(const SinkSettings& settings, const std::string& folder);
  void Empty(const std::string& folder) const;

  const SinkSettings& settings_;
  FileSystem& files_;
  std::string spool_;
  std::string path_;
  std::string lead_;
  uint32_t run_;
  Epoch first_commit_;  // 0 if the job has had that.
  bool is_skipped_ = false;
  mutable std::mutex naming_subfolder_;
  mutable std::map<Epoch, std::string> subfolders_;  // Of the last epochs. Guarded by naming_subfolder_.
  /// A staged name must not be gone durably before the partition's new name is there durably.
  mutable std::mutex moving_;
};

}  // namespace etl::file

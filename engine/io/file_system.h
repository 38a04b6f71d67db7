#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace etl {

/// A new file, written from its start. Destroying it closes it, and promises nothing about what was not synced.
class WritableFile {
 public:
  virtual ~WritableFile() = default;
  virtual void Append(std::string_view bytes) = 0;
  /// Makes the content durable. The file's name is durable only after its folder is synced.
  virtual void Sync() = 0;
  /// Begins to write out, so that Sync has less to wait for, and lets old content leave the cache. Promises nothing.
  virtual void StartSync() {}
};

/// A file that is read in pieces. It shows what has been appended so far.
class ReadableFile {
 public:
  virtual ~ReadableFile() = default;
  virtual int64_t Size() = 0;
  /// Fewer bytes than `size` only at the end of the file.
  virtual std::string ReadAt(int64_t offset, size_t size) = 0;
};

/// Held until it is destroyed or the process ends.
class FileLock {
 public:
  virtual ~FileLock() = default;
};

/// All access to files that must survive a crash goes through here, so that tests can drop what was not synced.
/// Safe on any thread. A failure throws RunError with the path and the cause.
class FileSystem {
 public:
  virtual ~FileSystem() = default;

  /// The whole file, or nothing if it does not exist.
  virtual std::optional<std::string> Read(const std::string& path) = 0;
  virtual std::unique_ptr<ReadableFile> Open(const std::string& path) = 0;
  virtual bool Exists(const std::string& path) = 0;
  /// The names in a folder, sorted; none if the folder does not exist.
  virtual std::vector<std::string> List(const std::string& folder) = 0;

  /// Replaces any file of that name.
  virtual std::unique_ptr<WritableFile> Create(const std::string& path) = 0;
  /// Atomic, and replaces any file named `to`.
  virtual void Rename(const std::string& from, const std::string& to) = 0;
  /// Removes a file or an empty folder, if it exists.
  virtual void Remove(const std::string& path) = 0;
  /// Creates the folder and its missing parents, durably.
  virtual void CreateFolders(const std::string& folder) = 0;
  /// Makes the creations, renames and removals in the folder durable.
  virtual void SyncFolder(const std::string& folder) = 0;

  /// Creates the file if need be and locks it; null if another holder has the lock.
  virtual std::unique_ptr<FileLock> TryLock(const std::string& path) = 0;
};

FileSystem& LocalFileSystem();

/// Whether any process holds the lock that LocalFileSystem().TryLock takes. Neither takes it nor creates the file.
bool IsLocked(const std::string& path);

}  // namespace etl

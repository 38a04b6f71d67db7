#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "engine/checkpoint/remote/lease.h"
#include "engine/io/remote/scratch.h"

namespace etl::checkpoint {

/// The files of a checkpoint folder in a store, as the holder of its lease sees and changes them. Paths are below the
/// folder. Others see no change before Publish. Safe on any thread, and must outlive the files that it creates.
class HeldFiles {
 public:
  HeldFiles(IndexLog log, std::unique_ptr<Lease> lease);
  HeldFiles(const HeldFiles&) = delete;
  HeldFiles& operator=(const HeldFiles&) = delete;
  /// Publishes what is left as it lets the lease go, since callers do not sync the removal of what is merely useless.
  ~HeldFiles();

  Lease& lease() const { return *lease_; }

  std::vector<std::string> Paths();
  /// Null if there is no such file.
  std::unique_ptr<ReadableFile> Open(const std::string& path);
  /// The file stays on this machine until it is synced, which uploads it as a new blob.
  std::unique_ptr<WritableFile> Create(const std::string& path);
  void Rename(const std::string& from, const std::string& to);
  void Remove(const std::string& path);
  /// Makes all synced files, renames and removals durable in one step. Throws if the lease is lost, even with no
  /// change.
  void Publish();

 private:
  struct File {
    Blob blob;                               // Without a name until it is synced.
    std::shared_ptr<remote::Scratch> local;  // Null once only the store has it.
    bool is_removed = false;
  };
  class Writer;

  BlobsByPath SyncedFiles() const;
  void Upload(File& file, remote::Scratch& content);
  void Unlink(const std::string& path);
  void Drop(const Blob& blob);

  const IndexLog log_;
  std::mutex publishing_;  // Keeps the versions in order. It is taken before mutex_.
  std::mutex mutex_;       // Guards the next four, and each File.
  std::map<std::string, std::shared_ptr<File>> files_;
  std::vector<std::string> dropped_;  // Paths of blobs that the next index will not name.
  bool is_changed_ = false;
  int64_t blobs_named_ = 0;
  const std::unique_ptr<Lease> lease_;
};

}  // namespace etl::checkpoint

#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "engine/checkpoint/remote/held_files.h"
#include "engine/io/file_system.h"

namespace etl::checkpoint {

/// One checkpoint folder in a store, as a FileSystem. Its only lock is the lease on all of it. Without that it can only
/// be read, and each call sees the latest index.
///
/// It promises less than a disk in one way: a synced file is durable only after the next SyncFolder, even if one came
/// before. And more: every SyncFolder covers all folders, and throws if the lease is lost.
class LeasedFolder final : public FileSystem {
 public:
  LeasedFolder(std::shared_ptr<remote::Store> store, std::string folder, std::chrono::milliseconds lease);

  /// By the clocks of two machines, so only for people.
  bool SeemsHeld();
  /// For as long as the present lock lives.
  void OnLoss(LossHandler handler);

  /// Of the last lease, or 0. TryLock throws if another process has held the folder since.
  int64_t term() const { return term_; }
  void RecallTerm(int64_t term) { term_ = std::max(term_.load(), term); }

  std::optional<std::string> Read(const std::string& path) override;
  std::unique_ptr<ReadableFile> Open(const std::string& path) override;
  bool Exists(const std::string& path) override;
  std::vector<std::string> List(const std::string& folder) override;
  std::unique_ptr<WritableFile> Create(const std::string& path) override;
  void Rename(const std::string& from, const std::string& to) override;
  void Remove(const std::string& path) override;
  void CreateFolders(const std::string& /*folder*/) override {}
  void SyncFolder(const std::string& folder) override;
  std::unique_ptr<FileLock> TryLock(const std::string& path) override;

 private:
  std::string Below(const std::string& path) const;
  std::shared_ptr<HeldFiles> Held();
  std::shared_ptr<HeldFiles> RequireHeld();
  FolderIndex Latest();
  std::vector<std::string> Paths();
  std::unique_ptr<ReadableFile> Find(const std::string& path);

  const IndexLog log_;
  const std::string holder_;
  const std::chrono::milliseconds lease_;
  std::atomic<int64_t> term_ = 0;
  std::mutex mutex_;  // Guards the next two.
  std::weak_ptr<HeldFiles> held_;
  FolderIndex seen_;
};

}  // namespace etl::checkpoint

#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "engine/io/file_system.h"
#include "engine/run_error.h"

namespace etl {

/// Lets so many steps pass, and fails every one after them, as a machine does that has lost its power.
class Fuse {
 public:
  void BlowAfter(int64_t steps) { steps_left_ = steps; }
  void Mend() { steps_left_ = INT64_MAX; }
  void Step() {
    if (steps_left_-- <= 0) throw RunError("the fuse has blown");
  }

 private:
  std::atomic<int64_t> steps_left_ = INT64_MAX;
};

/// Files that know what of them was synced. Each change is a step of the fuse. Folders always exist.
class MemoryFileSystem final : public FileSystem {
 public:
  explicit MemoryFileSystem(Fuse& fuse) : fuse_(fuse) {}

  void DropUnsynced() {
    const std::lock_guard lock(mutex_);
    names_ = durable_names_;
    for (const auto& [path, file] : names_) file->bytes = file->durable_bytes;
  }

  std::optional<std::string> Read(const std::string& path) override {
    const std::lock_guard lock(mutex_);
    if (!names_.contains(path)) return std::nullopt;
    return names_[path]->bytes;
  }
  std::unique_ptr<ReadableFile> Open(const std::string& path) override {
    const std::lock_guard lock(mutex_);
    if (!names_.contains(path)) throw RunError("cannot open " + path);
    return std::make_unique<Reader>(*this, names_[path]);
  }
  bool Exists(const std::string& path) override { return Read(path).has_value(); }
  std::vector<std::string> List(const std::string& folder) override {
    const std::lock_guard lock(mutex_);
    const std::string lead = folder.ends_with('/') ? folder : folder + "/";
    std::set<std::string> names;
    for (const auto& [path, file] : names_) {
      if (path.starts_with(lead)) names.insert(path.substr(lead.size(), path.find('/', lead.size()) - lead.size()));
    }
    return {names.begin(), names.end()};
  }
  std::unique_ptr<WritableFile> Create(const std::string& path) override {
    const std::unique_lock lock = BeginChange();
    return std::make_unique<Writer>(*this, names_[path] = std::make_shared<Content>());
  }
  void Rename(const std::string& from, const std::string& to) override {
    const std::unique_lock lock = BeginChange();
    names_[to] = names_.at(from);
    names_.erase(from);
  }
  void Remove(const std::string& path) override {
    const std::unique_lock lock = BeginChange();
    names_.erase(path);
  }
  void CreateFolders(const std::string& /*folder*/) override {}
  void SyncFolder(const std::string& folder) override {
    const std::unique_lock lock = BeginChange();
    std::erase_if(durable_names_, [&](const auto& entry) { return IsIn(folder, entry.first); });
    for (const auto& entry : names_) {
      if (IsIn(folder, entry.first)) durable_names_.insert(entry);
    }
  }
  std::unique_ptr<FileLock> TryLock(const std::string& path) override {
    const std::lock_guard lock(mutex_);
    durable_names_[path] = names_[path] = std::make_shared<Content>();
    return std::make_unique<FileLock>();
  }

 private:
  struct Content {
    std::string bytes;
    std::string durable_bytes;
  };

  class Writer final : public WritableFile {
   public:
    Writer(MemoryFileSystem& files, std::shared_ptr<Content> content) : files_(files), content_(std::move(content)) {}
    void Append(std::string_view bytes) override {
      const std::unique_lock lock = files_.BeginChange();
      content_->bytes += bytes;
    }
    void Sync() override {
      const std::unique_lock lock = files_.BeginChange();
      content_->durable_bytes = content_->bytes;
    }

   private:
    MemoryFileSystem& files_;
    std::shared_ptr<Content> content_;
  };

  class Reader final : public ReadableFile {
   public:
    Reader(MemoryFileSystem& files, std::shared_ptr<Content> content) : files_(files), content_(std::move(content)) {}
    int64_t Size() override {
      const std::lock_guard lock(files_.mutex_);
      return std::ssize(content_->bytes);
    }
    std::string ReadAt(int64_t offset, size_t size) override {
      const std::lock_guard lock(files_.mutex_);
      return offset < std::ssize(content_->bytes) ? content_->bytes.substr(offset, size) : "";
    }

   private:
    MemoryFileSystem& files_;
    std::shared_ptr<Content> content_;
  };

  static bool IsIn(const std::string& folder, const std::string& path) {
    const std::string parent = path.substr(0, path.rfind('/'));
    return parent == folder || parent + "/" == folder;
  }

  std::unique_lock<std::mutex> BeginChange() {
    fuse_.Step();
    return std::unique_lock(mutex_);
  }

  Fuse& fuse_;
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<Content>> names_;
  std::map<std::string, std::shared_ptr<Content>> durable_names_;
};

}  // namespace etl

#include "engine/io/remote/files.h"

#include <fmt/core.h>

#include <map>
#include <mutex>
#include <utility>

#include "engine/io/remote/reader.h"
#include "engine/io/remote/scratch.h"

namespace etl::remote {
namespace {

class StoreFiles final : public FileSystem {
 public:
  explicit StoreFiles(std::shared_ptr<Store> store) : store_(std::move(store)) {}

  std::optional<std::string> Read(const std::string& path) override {
    if (!Exists(path)) return std::nullopt;
    const std::unique_ptr<ReadableFile> file = Open(path);
    return file->ReadAt(0, static_cast<size_t>(file->Size()));
  }

  std::unique_ptr<ReadableFile> Open(const std::string& path) override {
    if (const std::scoped_lock lock(mutex_); unsynced_.contains(path)) {
      return std::make_unique<SharedReader>(unsynced_.at(path));
    }
    const std::optional<Entry> entry = store_->Stat(path);
    if (!entry) throw FileGone(fmt::format("cannot open {}: it does not exist", path));
    return std::make_unique<Reader>(store_, path, entry->size, entry->version);
  }

  bool Exists(const std::string& path) override { return store_->Stat(path).has_value(); }

  std::vector<std::string> List(const std::string& folder) override {
    std::vector<std::string> names;
    for (Entry& entry : store_->List(folder)) names.push_back(std::move(entry.name));
    return names;
  }

  std::unique_ptr<WritableFile> Create(const std::string& path) override {
    const std::scoped_lock lock(mutex_);
    return std::make_unique<Upload>(*this, path, unsynced_[path] = std::make_shared<Scratch>());
  }

  void Rename(const std::string& from, const std::string& to) override { store_->Move(from, to); }

  void Remove(const std::string& path) override {
    if (!Forget(path)) store_->Remove(path);
  }

  void CreateFolders(const std::string& folder) override { store_->MakeFolders(folder); }
  void SyncFolder(const std::string& /*folder*/) override {}

  std::unique_ptr<FileLock> TryLock(const std::string& path) override {
    throw RunError(fmt::format("cannot lock {}: the store has no locks", path));
  }

 private:
  class Upload final : public WritableFile {
   public:
    Upload(StoreFiles& files, std::string path, std::shared_ptr<Scratch> content)
        : files_(files), path_(std::move(path)), content_(std::move(content)) {}

    void Append(std::string_view bytes) override { content_->Append(bytes); }
    void Sync() override {
      files_.store_->Put(path_, *content_);
      files_.Forget(path_);
    }

   private:
    StoreFiles& files_;
    std::string path_;
    std::shared_ptr<Scratch> content_;
  };

  bool Forget(const std::string& path) {
    const std::scoped_lock lock(mutex_);
    return unsynced_.erase(path) > 0;
  }

  std::shared_ptr<Store> store_;
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<Scratch>> unsynced_;  // Guarded by mutex_.
};

}  // namespace

std::unique_ptr<FileSystem> FilesOf(std::shared_ptr<Store> store) {
  return std::make_unique<StoreFiles>(std::move(store));
}

}  // namespace etl::remote

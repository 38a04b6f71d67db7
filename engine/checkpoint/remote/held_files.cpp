#include "engine/checkpoint/remote/held_files.h"

#include <fmt/core.h>

#include <utility>

#include "engine/io/remote/reader.h"

namespace etl::checkpoint {

class HeldFiles::Writer final : public WritableFile {
 public:
  Writer(HeldFiles& files, std::shared_ptr<File> file)
      : files_(files), file_(std::move(file)), content_(file_->local) {}

  void Append(std::string_view bytes) override { content_->Append(bytes); }
  void Sync() override { files_.Upload(*file_, *content_); }

 private:
  HeldFiles& files_;
  std::shared_ptr<File> file_;
  std::shared_ptr<remote::Scratch> content_;
};

HeldFiles::HeldFiles(IndexLog log, std::unique_ptr<Lease> lease) : log_(std::move(log)), lease_(std::move(lease)) {
  for (const auto& [path, blob] : lease_->published()) files_[path] = std::make_shared<File>(File{blob});
}

HeldFiles::~HeldFiles() { lease_->Release(SyncedFiles(), dropped_); }

std::vector<std::string> HeldFiles::Paths() {
  const std::scoped_lock lock(mutex_);
  std::vector<std::string> paths;
  paths.reserve(files_.size());
  for (const auto& [path, file] : files_) paths.push_back(path);
  return paths;
}

std::unique_ptr<ReadableFile> HeldFiles::Open(const std::string& path) {
  const std::scoped_lock lock(mutex_);
  const auto found = files_.find(path);
  if (found == files_.end()) return nullptr;
  const File& file = *found->second;
  if (file.local) return std::make_unique<remote::SharedReader>(file.local);
  return std::make_unique<remote::Reader>(log_.store(), log_.PathOfBlob(file.blob.name), file.blob.size);
}

std::unique_ptr<WritableFile> HeldFiles::Create(const std::string& path) {
  const std::scoped_lock lock(mutex_);
  Unlink(path);
  files_[path] = std::make_shared<File>(File{.local = std::make_shared<remote::Scratch>()});
  return std::make_unique<Writer>(*this, files_[path]);
}

void HeldFiles::Rename(const std::string& from, const std::string& to) {
  const std::scoped_lock lock(mutex_);
  auto moved = files_.extract(from);
  if (!moved) throw RunError(fmt::format("cannot rename {}/{}: it does not exist", log_.folder(), from));
  Unlink(to);
  files_[to] = std::move(moved.mapped());
  is_changed_ = true;
}

void HeldFiles::Remove(const std::string& path) {
  const std::scoped_lock lock(mutex_);
  Unlink(path);
}

void HeldFiles::Publish() {
  const std::scoped_lock in_order(publishing_);
  std::unique_lock lock(mutex_);
  const bool is_changed = std::exchange(is_changed_, false);
  const std::vector<std::string> dropped = std::exchange(dropped_, {});
  BlobsByPath synced = SyncedFiles();
  lock.unlock();
  is_changed ? lease_->Publish(std::move(synced), dropped) : lease_->Confirm();
}

BlobsByPath HeldFiles::SyncedFiles() const {
  BlobsByPath synced;
  for (const auto& [path, file] : files_) {
    if (!file->blob.name.empty()) synced[path] = file->blob;
  }
  return synced;
}

void HeldFiles::Upload(File& file, remote::Scratch& content) {
  constexpr int64_t kLargestKeptBytes = int64_t{64} << 10;  // Each epoch reads the manifests of the last ones.
  std::unique_lock lock(mutex_);
  Blob blob{IndexLog::BlobName(lease_->term(), ++blobs_named_), content.Size()};
  lock.unlock();
  log_.store()->Put(log_.PathOfBlob(blob.name), content);
  lock.lock();
  if (file.is_removed) return Drop(blob);
  Drop(std::exchange(file.blob, std::move(blob)));
  if (file.blob.size > kLargestKeptBytes) file.local.reset();
  is_changed_ = true;
}

void HeldFiles::Unlink(const std::string& path) {
  const auto gone = files_.extract(path);
  if (!gone) return;
  gone.mapped()->is_removed = true;
  Drop(gone.mapped()->blob);
}

void HeldFiles::Drop(const Blob& blob) {
  if (blob.name.empty()) return;
  dropped_.push_back(log_.PathOfBlob(blob.name));
  is_changed_ = true;
}

}  // namespace etl::checkpoint

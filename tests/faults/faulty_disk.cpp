#include "faulty_disk.h"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <mutex>
#include <system_error>
#include <utility>

#include "engine/run_error.h"
#include "undo_journal.h"

namespace etl::faults {
namespace {

using Path = std::filesystem::path;

/// One spelling for each file or folder.
Path Canonical(const std::string& path) {
  const Path canonical = std::filesystem::weakly_canonical(std::filesystem::absolute(path));
  return canonical.has_filename() ? canonical : canonical.parent_path();
}

/// The faults of one file or folder.
class PathFaults {
 public:
  PathFaults(Faults& faults, std::string path) : path_(std::move(path)) {
    const std::string canonical = Canonical(path_);
    for (Fault& fault : faults) {
      if (canonical.find(fault.subject) != std::string::npos) faults_.push_back(&fault);
    }
  }

  /// How many of `size` more bytes fit.
  int64_t Reserve(int64_t size) const {
    for (Fault* fault : faults_) {
      if (fault->action != Action::kFill) continue;
      const int64_t room = fault->number - fault->count.fetch_add(size);
      if (room >= size) continue;
      fault->Report();
      return std::max<int64_t>(room, 0);
    }
    return size;
  }

  void BeforeSync() const {
    for (Fault* fault : faults_) {
      if (fault->action != Action::kFailSync || ++fault->count != fault->number) continue;
      fault->Report();
      Fail("sync", EIO);
    }
  }

  /// `bytes` lie at `offset` in their file. A fault's own offset is taken modulo `wrap`.
  void Flip(Action action, std::string& bytes, int64_t offset, int64_t wrap) const {
    for (Fault* fault : faults_) {
      if (fault->action != action || bytes.empty()) continue;
      const int64_t index = fault->number % wrap - offset;
      if (index < 0 || index >= std::ssize(bytes)) continue;
      bytes[static_cast<size_t>(index)] ^= 1;
      fault->Report();
    }
  }

  [[noreturn]] void Fail(std::string_view action, int error) const {
    throw RunError(fmt::format("cannot {} {}: {}", action, path_, std::generic_category().message(error)));
  }

 private:
  std::string path_;
  std::vector<Fault*> faults_;
};

class FaultyReader final : public ReadableFile {
 public:
  FaultyReader(std::unique_ptr<ReadableFile> file, PathFaults faults)
      : file_(std::move(file)), faults_(std::move(faults)) {}

  int64_t Size() override { return file_->Size(); }

  std::string ReadAt(int64_t offset, size_t size) override {
    std::string bytes = file_->ReadAt(offset, size);
    faults_.Flip(Action::kFlipRead, bytes, offset, Size());
    return bytes;
  }

 private:
  std::unique_ptr<ReadableFile> file_;
  PathFaults faults_;
};

class FaultyWriter final : public WritableFile {
 public:
  FaultyWriter(std::unique_ptr<WritableFile> file, PathFaults faults, Path link, std::mutex& journal_mutex)
      : file_(std::move(file)), faults_(std::move(faults)), link_(std::move(link)), journal_mutex_(journal_mutex) {}

  ~FaultyWriter() override {
    const std::lock_guard lock(journal_mutex_);
    if (synced_ == size_) UndoJournal::ForgetContent(link_);
  }

  void Append(std::string_view bytes) override {
    std::string stored(bytes.substr(0, static_cast<size_t>(faults_.Reserve(std::ssize(bytes)))));
    faults_.Flip(Action::kFlipWrite, stored, size_, INT64_MAX);
    file_->Append(stored);
    size_ += std::ssize(stored);
    if (stored.size() < bytes.size()) faults_.Fail("write", ENOSPC);
  }

  void Sync() override {
    faults_.BeforeSync();
    file_->Sync();
    const std::lock_guard lock(journal_mutex_);
    synced_ = size_;
    UndoJournal::ContentSynced(link_, synced_);
  }

  void StartSync() override { file_->StartSync(); }

 private:
  std::unique_ptr<WritableFile> file_;
  PathFaults faults_;
  Path link_;
  std::mutex& journal_mutex_;
  int64_t size_ = 0;
  int64_t synced_ = 0;
};

class FaultyDisk final : public FileSystem {
 public:
  FaultyDisk(Faults& faults, const Path& journal_folder) : faults_(faults), journal_(journal_folder) {}

  std::optional<std::string> Read(const std::string& path) override {
    std::optional<std::string> bytes = disk_.Read(path);
    if (bytes) PathFaults(faults_, path).Flip(Action::kFlipRead, *bytes, 0, std::ssize(*bytes));
    return bytes;
  }

  std::unique_ptr<ReadableFile> Open(const std::string& path) override {
    return std::make_unique<FaultyReader>(disk_.Open(path), PathFaults(faults_, path));
  }

  bool Exists(const std::string& path) override { return disk_.Exists(path); }
  std::vector<std::string> List(const std::string& folder) override { return disk_.List(folder); }

  std::unique_ptr<WritableFile> Create(const std::string& path) override {
    const std::lock_guard lock(mutex_);
    journal_.BeforeChange({Canonical(path)});
    disk_.Remove(path);  // Truncating would also empty the journal's link to the old file.
    std::unique_ptr<WritableFile> file = disk_.Create(path);
    return std::make_unique<FaultyWriter>(std::move(file), PathFaults(faults_, path), journal_.TrackContent(path),
                                          mutex_);
  }

  void Rename(const std::string& from, const std::string& to) override {
    const std::lock_guard lock(mutex_);
    const Path source = Canonical(from);
    const Path target = Canonical(to);
    if (source.parent_path() == target.parent_path()) {
      journal_.BeforeChange({source, target});
    } else {
      journal_.BeforeChange({source});
      journal_.BeforeChange({target});
    }
    disk_.Rename(from, to);
  }

  void Remove(const std::string& path) override {
    const std::lock_guard lock(mutex_);
    if (disk_.Exists(path)) journal_.BeforeChange({Canonical(path)});
    disk_.Remove(path);
  }

  void CreateFolders(const std::string& folder) override {
    if (disk_.Exists(folder)) return;
    const Path parent = Canonical(folder).parent_path();
    CreateFolders(parent);
    const std::lock_guard lock(mutex_);
    journal_.FolderSynced(parent);  // First, so that a folder of the same name that was removed leaves no records.
    disk_.CreateFolders(folder);
  }

  void SyncFolder(const std::string& folder) override {
    PathFaults(faults_, folder).BeforeSync();
    disk_.SyncFolder(folder);
    const std::lock_guard lock(mutex_);
    journal_.FolderSynced(Canonical(folder));
  }

  std::unique_ptr<FileLock> TryLock(const std::string& path) override {
    const std::lock_guard lock(mutex_);
    if (!disk_.Exists(path)) journal_.BeforeChange({Canonical(path)});
    return disk_.TryLock(path);
  }

 private:
  FileSystem& disk_ = LocalFileSystem();
  Faults& faults_;
  std::mutex mutex_;  // Makes a record and its change one step.
  UndoJournal journal_;
};

}  // namespace

std::unique_ptr<FileSystem> MakeFaultyDisk(Faults& faults, const std::filesystem::path& journal_folder) {
  return std::make_unique<FaultyDisk>(faults, journal_folder);
}

}  // namespace etl::faults

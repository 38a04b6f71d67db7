#include "engine/io/file_system.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <system_error>
#include <utility>

#include "engine/run_error.h"

namespace etl {
namespace {

constexpr off_t kCachedTailBytes = 32 << 20;

[[noreturn]] void FailOn(std::string_view action, const std::string& path, int error = errno) {
  throw RunError(fmt::format("cannot {} {}: {}", action, path, std::generic_category().message(error)));
}

class OpenFile final : public WritableFile, public ReadableFile, public FileLock {
 public:
  OpenFile(std::string path, int flags)
      : path_(std::move(path)), descriptor_(::open(path_.c_str(), flags | O_CLOEXEC, 0666)) {
    if (descriptor_ < 0) FailOn("open", path_);
  }
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;
  ~OpenFile() override { ::close(descriptor_); }

  std::string ReadAll() {
    std::string content;
    char block[16384];
    while (const ssize_t count = ::read(descriptor_, block, sizeof block)) {
      if (count < 0) FailOn("read", path_);
      content.append(block, static_cast<size_t>(count));
    }
    return content;
  }

  int64_t Size() override {
    struct stat status{};
    if (::fstat(descriptor_, &status) != 0) FailOn("look up", path_);
    return status.st_size;
  }

  std::string ReadAt(int64_t offset, size_t size) override {
    std::string bytes(size, '\0');
    size_t filled = 0;
    while (filled < size) {
      const ssize_t count = ::pread(descriptor_, &bytes[filled], size - filled, offset + static_cast<off_t>(filled));
      if (count < 0) FailOn("read", path_);
      if (count == 0) break;
      filled += static_cast<size_t>(count);
    }
    bytes.resize(filled);
    return bytes;
  }

  void Append(std::string_view bytes) override {
    while (!bytes.empty()) {
      const ssize_t count = ::write(descriptor_, bytes.data(), bytes.size());
      if (count < 0) FailOn("write", path_);
      bytes.remove_prefix(static_cast<size_t>(count));
    }
  }

  void Sync() override {
    if (::fsync(descriptor_) != 0) FailOn("sync", path_);
  }

  void StartSync() override {
    if (::sync_file_range(descriptor_, 0, 0, SYNC_FILE_RANGE_WRITE) != 0 && errno != ENOSYS) FailOn("sync", path_);
    // What is long written leaves the cache. Its pages then serve the next writes, which is cheaper than new ones.
    const off_t old = ::lseek(descriptor_, 0, SEEK_CUR) - kCachedTailBytes;
    if (old > 0) ::posix_fadvise(descriptor_, 0, old, POSIX_FADV_DONTNEED);
  }

  /// The lock belongs to the open file, as flock's does, but others can ask about it without taking it.
  bool TryLock() {
    struct flock whole_file{.l_type = F_WRLCK};
    if (::fcntl(descriptor_, F_OFD_SETLK, &whole_file) == 0) return true;
    if (errno != EAGAIN && errno != EACCES) FailOn("lock", path_);
    return false;
  }

  bool IsLockedByOther() {
    struct flock whole_file{.l_type = F_WRLCK};
    if (::fcntl(descriptor_, F_OFD_GETLK, &whole_file) != 0) FailOn("test the lock of", path_);
    return whole_file.l_type != F_UNLCK;
  }

 private:
  std::string path_;
  int descriptor_;
};

class PosixFileSystem final : public FileSystem {
 public:
  std::optional<std::string> Read(const std::string& path) override {
    if (!Exists(path)) return std::nullopt;
    return OpenFile(path, O_RDONLY).ReadAll();
  }

  std::unique_ptr<ReadableFile> Open(const std::string& path) override {
    return std::make_unique<OpenFile>(path, O_RDONLY);
  }

  bool Exists(const std::string& path) override {
    if (::access(path.c_str(), F_OK) == 0) return true;
    if (errno != ENOENT) FailOn("look up", path);
    return false;
  }

  std::vector<std::string> List(const std::string& folder) override {
    std::vector<std::string> names;
    if (!Exists(folder)) return names;
    std::error_code error;
    for (std::filesystem::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
      names.push_back(entry->path().filename());
    }
    if (error) FailOn("list", folder, error.value());
    std::ranges::sort(names);
    return names;
  }

  std::unique_ptr<WritableFile> Create(const std::string& path) override {
    return std::make_unique<OpenFile>(path, O_WRONLY | O_CREAT | O_TRUNC);
  }

  void Rename(const std::string& from, const std::string& to) override {
    if (std::rename(from.c_str(), to.c_str()) != 0) FailOn("rename a file to", to);
  }

  void Remove(const std::string& path) override {
    if (std::remove(path.c_str()) != 0 && errno != ENOENT) FailOn("remove", path);
  }

  void CreateFolders(const std::string& folder) override {
    if (Exists(folder)) return;
    const std::string parent = std::filesystem::absolute(folder).parent_path();
    CreateFolders(parent);
    std::error_code error;
    std::filesystem::create_directory(folder, error);
    if (error) FailOn("create the folder", folder, error.value());
    SyncFolder(parent);
  }

  void SyncFolder(const std::string& folder) override { OpenFile(folder, O_RDONLY | O_DIRECTORY).Sync(); }

  std::unique_ptr<FileLock> TryLock(const std::string& path) override {
    auto file = std::make_unique<OpenFile>(path, O_WRONLY | O_CREAT);
    if (!file->TryLock()) return nullptr;
    return file;
  }
};

}  // namespace

FileSystem& LocalFileSystem() {
  static PosixFileSystem files;
  return files;
}

bool IsLocked(const std::string& path) {
  return LocalFileSystem().Exists(path) && OpenFile(path, O_RDONLY).IsLockedByOther();
}

}  // namespace etl

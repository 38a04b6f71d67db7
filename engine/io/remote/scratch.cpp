#include "engine/io/remote/scratch.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <system_error>
#include <utility>

#include "engine/run_error.h"

namespace etl::remote {
namespace {

constexpr size_t kScratchMemoryBytes = size_t{256} << 10;

std::string ScratchFolder() {
  std::error_code missing;
  const std::string folder = std::filesystem::temp_directory_path(missing);
  return missing ? "/tmp" : folder;
}

[[noreturn]] void FailInScratch(std::string_view action, int error = errno) {
  throw RunError(fmt::format("cannot {} a file that waits in {} for its upload: {}; set TMPDIR to a folder with room",
                             action, ScratchFolder(), std::generic_category().message(error)));
}

void WriteScratch(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(descriptor, bytes.data(), bytes.size());
    if (count < 0) FailInScratch("write");
    bytes.remove_prefix(static_cast<size_t>(count));
  }
}

}  // namespace

Scratch::~Scratch() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

void Scratch::Append(std::string_view bytes) {
  const std::scoped_lock lock(mutex_);
  if (descriptor_ < 0 && memory_.size() + bytes.size() > kScratchMemoryBytes) {
    std::string path = ScratchFolder() + "/etl-engine-upload-XXXXXX";
    descriptor_ = ::mkostemp(path.data(), O_CLOEXEC);
    if (descriptor_ < 0) FailInScratch("create");
    ::unlink(path.c_str());
    WriteScratch(descriptor_, std::exchange(memory_, {}));
  }
  if (descriptor_ < 0) {
    memory_ += bytes;
  } else {
    WriteScratch(descriptor_, bytes);
  }
  size_ += std::ssize(bytes);
}

int64_t Scratch::Size() {
  const std::scoped_lock lock(mutex_);
  return size_;
}

std::string Scratch::ReadAt(int64_t offset, size_t size) {
  const std::scoped_lock lock(mutex_);
  if (offset >= size_) return "";
  if (descriptor_ < 0) return memory_.substr(static_cast<size_t>(offset), size);
  std::string bytes(std::min(size, static_cast<size_t>(size_ - offset)), '\0');
  for (size_t filled = 0; filled < bytes.size();) {
    const ssize_t count =
        ::pread(descriptor_, &bytes[filled], bytes.size() - filled, offset + static_cast<off_t>(filled));
    if (count <= 0) FailInScratch("read", count < 0 ? errno : EIO);
    filled += static_cast<size_t>(count);
  }
  return bytes;
}

}  // namespace etl::remote

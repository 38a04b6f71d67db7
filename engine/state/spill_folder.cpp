#include "engine/state/spill_folder.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <string_view>
#include <system_error>
#include <vector>

#include "engine/run_error.h"
#include "engine/stamps.h"

namespace etl::state {
namespace {

constexpr std::string_view kSpillPrefix = "etl-engine-spill-";
constexpr std::string_view kSpillLock = "in-use";

std::string SpillLockPath(const std::string& folder) { return fmt::format("{}/{}", folder, kSpillLock); }

/// As many as can be listed.
std::vector<std::filesystem::path> PathsIn(const std::string& folder) {
  std::vector<std::filesystem::path> paths;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    paths.push_back(entry->path());
  }
  return paths;
}

bool IsAbandoned(const std::string& folder) {
  struct stat status{};
  if (::lstat(folder.c_str(), &status) != 0 || !S_ISDIR(status.st_mode) || status.st_uid != ::geteuid()) return false;
  try {
    return LocalFileSystem().Exists(SpillLockPath(folder)) && !IsLocked(SpillLockPath(folder));
  } catch (const RunError&) {
    return false;  // Another run is removing it.
  }
}

}  // namespace

std::string NewSpillPath(const std::string& parent) { return fmt::format("{}/{}{}", parent, kSpillPrefix, NewId()); }

std::unique_ptr<FileLock> MakeSpillFolder(const std::string& folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  // It holds rows, and may lie in a folder that all users share.
  if (!error) std::filesystem::permissions(folder, std::filesystem::perms::owner_all, error);
  if (error) {
    throw RunError(
        fmt::format("cannot make the folder {} for the state that does not fit in memory: {}. Set state.spill.path to "
                    "another one, or raise state.memory.bytes",
                    folder, error.message()));
  }
  // The file gets its name once it is locked, so no other run ever finds it free.
  const std::string draft = SpillLockPath(folder) + ".draft";
  std::unique_ptr<FileLock> lock = LocalFileSystem().TryLock(draft);
  if (!lock) throw RunError("another process is using the spill folder " + folder);
  LocalFileSystem().Rename(draft, SpillLockPath(folder));
  return lock;
}

void RemoveSpillFolder(const std::string& folder) {
  std::error_code ignored;
  // The lock's file goes last, so that the next run ends a removal that was cut short.
  if (!std::filesystem::is_symlink(folder, ignored)) {
    for (const std::filesystem::path& path : PathsIn(folder)) {
      if (path.filename().string() != kSpillLock) std::filesystem::remove_all(path, ignored);
    }
  }
  std::filesystem::remove_all(folder, ignored);
}

void RemoveAbandonedSpills(const std::string& parent) {
  for (const std::filesystem::path& path : PathsIn(parent)) {
    if (path.filename().string().starts_with(kSpillPrefix) && IsAbandoned(path)) RemoveSpillFolder(path);
  }
}

}  // namespace etl::state

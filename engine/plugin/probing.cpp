#include "engine/plugin/probing.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <system_error>

#include "engine/checkpoint/remote/mounts.h"
#include "engine/io/remote/url.h"
#include "engine/log_capture.h"
#include "engine/run_error.h"

namespace etl {

bool Attempt(Findings& findings, const std::function<void()>& part) {
  const LogCapture capture([&](LogLevel level, std::string_view message) {
    if (level != LogLevel::kInfo) findings.push_back(Doubtful(std::string(message)));
  });
  try {
    part();
    return true;
  } catch (const JobError& error) {
    for (const Diagnostic& mistake : error.mistakes()) findings.push_back(Faulty(mistake.message, mistake.where));
  } catch (const std::exception& error) {
    findings.push_back(Faulty(error.what()));
  }
  return false;
}

Finding ProbeFolder(const std::string& path) {
  if (remote::IsRemote(path)) {
    try {
      const bool exists = checkpoint::MountedFiles().Exists(path);
      return Fine(fmt::format("folder {} {}", path, exists ? "can be read" : "would be created"));
    } catch (const RunError& error) {
      return Faulty(error.what());
    }
  }
  namespace fs = std::filesystem;
  std::error_code ignored;
  fs::path nearest = path;
  while (nearest.has_relative_path() && !fs::exists(fs::symlink_status(nearest, ignored))) {
    nearest = nearest.parent_path();
  }
  const bool exists = nearest == path;
  if (nearest.empty()) nearest = ".";
  const std::string cannot = fmt::format("cannot {} the folder {}", exists ? "write to" : "create", path);
  if (!fs::is_directory(nearest, ignored)) {
    return Faulty(fmt::format("{}: {} is not a folder; choose another path", cannot, nearest.native()));
  }
  if (::faccessat(AT_FDCWD, nearest.c_str(), W_OK | X_OK, AT_EACCESS) != 0) {
    const std::string cause = std::generic_category().message(errno);
    return Faulty(
        fmt::format("{}: {}; let this user write to {}, or choose another path", cannot, cause, nearest.native()));
  }
  return Fine(fmt::format("folder {} {}", path, exists ? "is writable" : "would be created"));
}

}  // namespace etl

// etl-engine-faults: the engine with the faults that its environment names. See docs/fault-testing.md.

#include <fmt/core.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <stdexcept>
#include <thread>

#include "cli/exit_status.h"
#include "cli/program.h"
#include "engine/checkpoint/remote/mounts.h"
#include "engine/crash_point.h"
#include "engine/log.h"
#include "fault.h"
#include "faulty_disk.h"

namespace etl::faults {
namespace {

struct Setup {
  Faults faults;
  std::filesystem::path folder;
  std::unique_ptr<FileSystem> disk;
  std::array<std::atomic<bool>, kCrashPointNames.size()> passed{};
};

/// Never destroyed: a paused thread may outlive main.
Setup& setup = *new Setup;

void WaitForRelease(const Fault& fault) {
  const std::filesystem::path release = setup.folder / fmt::format("release {} {}", ::getpid(), fault.line);
  while (!std::filesystem::remove(release)) std::this_thread::sleep_for(std::chrono::milliseconds(2));
}

void OnCrashPoint(CrashPoint point) {
  const auto index = static_cast<size_t>(point);
  const std::string_view name = kCrashPointNames[index];
  if (!setup.passed[index].exchange(true)) LogInfo("first pass of the crash point {}", name);
  for (Fault& fault : setup.faults) {
    if (!fault.AtCrashPoint() || fault.subject != name || ++fault.count != fault.number) continue;
    fault.Report();
    if (fault.action == Action::kPause) {
      WaitForRelease(fault);
    } else {
      std::raise(fault.action == Action::kKill ? SIGKILL : SIGSTOP);
    }
  }
}

void SetUp() {
  const char* const lines = std::getenv("ETL_FAULTS");
  const char* const folder = std::getenv("ETL_FAULTS_FOLDER");
  if (folder == nullptr) throw std::invalid_argument("set ETL_FAULTS_FOLDER to a folder for the record of the disk");
  setup.faults = ParseFaults(lines == nullptr ? "" : lines);
  setup.folder = folder;
  setup.disk = MakeFaultyDisk(setup.faults, setup.folder / "journal");
  crash_point_hook = OnCrashPoint;
}

}  // namespace
}  // namespace etl::faults

int main(int argc, char** argv) {
  if (argc == 2 && std::string_view(argv[1]) == "--list-crash-points") {
    for (const std::string_view name : etl::kCrashPointNames) fmt::print("{}\n", name);
    return etl::kSuccess;
  }
  try {
    etl::faults::SetUp();
  } catch (const std::exception& error) {
    etl::Log(etl::LogLevel::kError, error.what());
    return etl::kJobIsWrong;
  }
  return etl::Main(argc, argv, *etl::checkpoint::WithMounts(*etl::faults::setup.disk));
}

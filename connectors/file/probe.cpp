#include "connectors/file/probe.h"

#include <fmt/core.h>

#include "connectors/file/sink/output_folder.h"
#include "engine/plugin/probing.h"

namespace etl::file {
namespace {

constexpr int64_t kMostFilesNamed = 10;

void ProbeFiles(const TableInput& input, Findings& findings) {
  const std::vector<InputFile> files = input.ListFiles();
  if (files.empty()) {
    findings.push_back(input.watch()
                           ? Fine(input.path() + " holds no file yet, and would be watched")
                           : Doubtful(input.path() + " holds no file to read; check the path and its filters"));
    return;
  }
  int64_t bytes = 0;
  int64_t failures = 0;
  for (const InputFile& file : files) {
    bytes += file.size;
    if (file.size == 0) continue;
    try {
      FileReader reader(file);
      // A store is asked only by a read, which takes too long to do for each of many files.
      if (file.store && &file - files.data() < kMostFilesNamed) reader.ReadBlock(0, 1);
      if (const std::optional<std::string> cause = input.CheckPartitions(file.path)) throw RunError(*cause);
    } catch (const RunError& error) {
      const bool is_followed = input.watch() && dynamic_cast<const FileMoved*>(&error) != nullptr;
      if (!is_followed && ++failures <= kMostFilesNamed) findings.push_back(Faulty(error.what()));
    }
  }
  if (failures > kMostFilesNamed) {
    findings.push_back(
        Faulty(fmt::format("{} has {} more that cannot be read", input.path(), failures - kMostFilesNamed)));
  } else if (failures == 0) {
    findings.push_back(Fine(fmt::format("{}: {} of {} can be read", input.path(), Counted(std::ssize(files), "file"),
                                        Counted(bytes, "byte"))));
  }
}

}  // namespace

void ProbeInput(const TableInput& input, Findings& findings) {
  Attempt(findings, [&] { ProbeFiles(input, findings); });
}

void ProbeOutput(const SinkSettings& settings, bool resumes, Findings& findings) {
  Finding folder =
      settings.store ? Fine(fmt::format("folder {} can be read", settings.path)) : ProbeFolder(settings.path);
  const bool applies_save_modes = !resumes && folder.verdict == Finding::Verdict::kFine;
  Attempt(findings, [&] {
    if (settings.store) settings.store->Stat(settings.path);
    FileSystem& files = settings.store ? *settings.store_files : LocalFileSystem();
    const std::string path = FolderWith(settings, settings.folders.NewSubfolder());
    const bool is_skipped = applies_save_modes && !CheckSaveModes(settings, path, files);
    findings.push_back(std::move(folder));
    if (is_skipped) {
      findings.push_back(
          Doubtful(fmt::format("by its save mode, a run would write nothing to {}, which holds files", path)));
    }
    if (!applies_save_modes || !settings.empties_folder() || !HoldsFiles(settings, files, path)) return;
    findings.push_back(
        Doubtful(fmt::format("a run would delete the files in {}, since {}", path,
                             settings.data_mode == DataSaveMode::kDrop ? "data_save_mode is DROP_DATA"
                                                                       : "schema_save_mode is RECREATE_SCHEMA")));
  });
}

}  // namespace etl::file

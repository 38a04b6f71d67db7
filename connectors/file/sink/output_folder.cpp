#include "connectors/file/sink/output_folder.h"

#include <absl/strings/str_replace.h>
#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <random>
#include <set>
#include <vector>

#include "connectors/file/sink/side_by_side.h"
#include "engine/checkpoint/remote/mounts.h"
#include "engine/crash_point.h"
#include "engine/log.h"
#include "engine/run_error.h"

namespace etl::file {
namespace {

constexpr std::string_view kStagedSuffix = ".staged";

/// Only names and kinds. A link to a folder is not one.
std::vector<remote::Entry> EntriesOf(const SinkSettings& settings, FileSystem& files, const std::string& folder) {
  if (settings.store) return settings.store->List(folder);
  std::vector<remote::Entry> entries;
  for (const std::string& name : files.List(folder)) {
    std::error_code ignored;
    const auto status = std::filesystem::symlink_status(fmt::format("{}/{}", folder, name), ignored);
    entries.push_back({.name = name, .is_folder = std::filesystem::is_directory(status)});
  }
  return entries;
}

/// HDFS allows no colon in a name. The source reads the escape back.
std::string PathBelow(const SinkSettings& settings, std::string_view names) {
  const std::string plain(names);
  const bool escapes = remote::ServiceOf(settings.path) == remote::Service::kHdfs;
  return fmt::format("{}/{}", settings.path, escapes ? absl::StrReplaceAll(plain, {{":", "%3A"}}) : plain);
}

}  // namespace

bool HoldsFiles(const SinkSettings& settings, FileSystem& files, const std::string& folder) {
  return std::ranges::any_of(EntriesOf(settings, files, folder), [&](const remote::Entry& entry) {
    if (entry.name.starts_with('.') || entry.name == "_SUCCESS") return false;
    return !entry.is_folder || HoldsFiles(settings, files, fmt::format("{}/{}", folder, entry.name));
  });
}

std::string FolderWith(const SinkSettings& settings, std::string_view subfolder) {
  return subfolder.empty() ? settings.path : PathBelow(settings, subfolder.substr(0, subfolder.size() - 1));
}

bool CheckSaveModes(const SinkSettings& settings, const std::string& folder, FileSystem& files) {
  if (settings.schema_mode == SchemaSaveMode::kMustExist && !files.Exists(settings.path)) {
    throw RunError(fmt::format(
        "the folder {} does not exist, and schema_save_mode is ERROR_WHEN_SCHEMA_NOT_EXIST; create it first",
        settings.path));
  }
  if (settings.data_mode == DataSaveMode::kAppend || settings.empties_folder() || !HoldsFiles(settings, files, folder))
    return true;
  if (settings.data_mode == DataSaveMode::kSkipUnlessEmpty) return false;
  throw RunError(
      fmt::format("the folder {} holds files already, and the save mode is to fail if data exists; move them, or "
                  "choose another mode",
                  folder));
}

OutputFolder::OutputFolder(const SinkSettings& settings, const SinkRun& run)
    : settings_(settings),
      files_(settings.store ? *settings.store_files : run.files),
      spool_(run.spool),
      path_(settings.path),
      lead_(fmt::format("part-{}-{}-", run.job_id, run.sink_id)),
      run_(std::random_device()()),
      first_commit_(run.resumes ? 0 : run.first_epoch) {
  if (!run.resumes) ApplySaveModes(settings, FolderWith(settings, SubfolderOf(run.first_epoch)));
  files_.CreateFolders(path_);
}

bool OutputFolder::HasFiles() const { return HoldsFiles(settings_, files_, path_); }

std::string OutputFolder::SubfolderOf(Epoch epoch) const {
  const std::scoped_lock lock(naming_subfolder_);
  subfolders_.erase(subfolders_.begin(), subfolders_.lower_bound(epoch - 1));  // No writer is further behind.
  const auto [entry, is_new] = subfolders_.try_emplace(epoch);
  if (is_new) entry->second = settings_.folders.NewSubfolder();
  return entry->second;
}

FileKey OutputFolder::KeyFor(Epoch epoch, int writer, size_t number, size_t number_in_partition) const {
  return {lead_, run_, epoch, writer, number, number_in_partition, epoch == first_commit_};
}

std::string OutputFolder::Entry(const FileKey& key, const std::string& path) {
  const std::string stem = FileNaming::Stem(key);
  // A long extension would leave no room for the marks of a staged name.
  return path.starts_with(stem) && path.size() < stem.size() + 32 ? path : fmt::format("{}/{}", stem, path);
}

std::string OutputFolder::StagedPath(std::string_view entry) const {
  return PathBelow(settings_, fmt::format(".{}{}", entry.substr(0, entry.find('/')), kStagedSuffix));
}

std::string OutputFolder::FinalPath(std::string_view entry) const {
  const size_t slash = entry.find('/');
  return PathBelow(settings_, slash == std::string_view::npos ? entry : entry.substr(slash + 1));
}

void OutputFolder::Sync() const {
  const std::scoped_lock lock(moving_);
  files_.SyncFolder(path_);
}

void OutputFolder::Commit(const Staged& entries) const {
  if (entries.empty()) return;
  const std::scoped_lock lock(moving_);
  std::set<std::string> distinct;
  for (const std::string& entry : entries) {
    const std::string path = FinalPath(entry);
    if (path.rfind('/') > path_.size()) distinct.insert(path.substr(0, path.rfind('/')));
  }
  const std::vector<std::string> partitions(distinct.begin(), distinct.end());
  SyncSideBySide(partitions.size(), [&](size_t number) { files_.CreateFolders(partitions[number]); });
  for (const std::string& entry : entries) {
    if (files_.Exists(StagedPath(entry))) {
      files_.Rename(StagedPath(entry), FinalPath(entry));
      Pass(CrashPoint::kFileRenamed);
    } else if (!files_.Exists(FinalPath(entry))) {
      throw RunError(fmt::format(
          "cannot commit {}: it is gone, and its rows will not be read again. Restore it; or, if it was committed "
          "and then moved away, leave an empty file named {}",
          StagedPath(entry), FinalPath(entry)));
    }
  }
  SyncSideBySide(partitions.size(), [&](size_t number) { files_.SyncFolder(partitions[number]); });
  files_.SyncFolder(path_);
}

void OutputFolder::DropStaged() const {
  const std::vector<std::string> names = files_.List(path_);
  checkpoint::ConfirmLease(spool_);  // After the listing, which then has no file of a process that has taken over.
  for (const std::string& name : names) {
    // A store's draft of a staged file has more after that name.
    const bool is_staged =
        settings_.store ? name.find(kStagedSuffix) != std::string::npos : name.ends_with(kStagedSuffix);
    if (name.starts_with("." + lead_) && is_staged) files_.Remove(FinalPath(name));
  }
}

void OutputFolder::ApplySaveModes(const SinkSettings& settings, const std::string& folder) {
  is_skipped_ = !CheckSaveModes(settings, folder, files_);
  if (is_skipped_) LogWarning("the folder {} holds files, so by its save mode nothing is written to it", folder);
  if (settings.empties_folder() && files_.Exists(folder)) Empty(folder);
}

/// What is hidden stays: it may be a checkpoint folder, or what another job has staged.
void OutputFolder::Empty(const std::string& folder) const {
  const std::vector<remote::Entry> entries = EntriesOf(settings_, files_, folder);
  checkpoint::ConfirmLease(spool_);  // As in DropStaged.
  for (const remote::Entry& entry : entries) {
    if (entry.name.starts_with('.')) continue;
    const std::string path = fmt::format("{}/{}", folder, entry.name);
    if (entry.is_folder) {
      Empty(path);
      if (!files_.List(path).empty()) continue;
    }
    files_.Remove(path);
  }
  files_.SyncFolder(folder);
}

}  // namespace etl::file

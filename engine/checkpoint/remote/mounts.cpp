#include "engine/checkpoint/remote/mounts.h"

#include <fmt/core.h>

#include <map>
#include <mutex>
#include <utility>

#include "config/duration.h"
#include "engine/checkpoint/remote/leased_folder.h"
#include "engine/io/remote/options.h"
#include "engine/run_error.h"

namespace etl::checkpoint {
namespace {

constexpr int64_t kDefaultLeaseMs = 20'000;

struct StorageOptions : remote::StoreOptions {
  std::optional<PositiveDuration> lease;
};

OptionSpec<StorageOptions> StorageSpec() {
  OptionSpec<StorageOptions> spec("checkpoint.storage", "How to reach a checkpoint folder in S3 or HDFS.");
  spec.Add("lease", &StorageOptions::lease,
           "How long a process must be silent before another takes its folder over; by default 20 seconds.")
      .Example("\"1 minute\"");
  remote::DeclareStoreOptions(spec, remote::Service::kNone);
  return spec;
}

class Mounts {
 public:
  /// A folder that is mounted already stays as it is.
  void Add(const std::shared_ptr<remote::Store>& store, const std::string& folder, std::chrono::milliseconds lease) {
    const std::scoped_lock lock(mutex_);
    folders_.try_emplace(folder + '/', store, folder, lease);
  }

  /// The innermost that holds the path.
  LeasedFolder& FolderOf(const std::string& path) {
    const std::scoped_lock lock(mutex_);
    LeasedFolder* innermost = nullptr;
    for (auto& [lead, folder] : folders_) {
      if ((path + '/').starts_with(lead)) innermost = &folder;
    }
    if (innermost != nullptr) return *innermost;
    throw RunError(fmt::format("cannot use {} here; give a path on this machine", path));
  }

 private:
  std::mutex mutex_;
  std::map<std::string, LeasedFolder> folders_;  // By path, with a final slash. Guarded by mutex_.
};

Mounts& MountsOfProcess() {
  static auto* const mounts = new Mounts;  // Never destroyed: at exit, OpenSSL would end before its connections.
  return *mounts;
}

class FilesByPath final : public FileSystem {
 public:
  explicit FilesByPath(FileSystem& local) : local_(local) {}

  std::optional<std::string> Read(const std::string& path) override { return For(path).Read(path); }
  std::unique_ptr<ReadableFile> Open(const std::string& path) override { return For(path).Open(path); }
  bool Exists(const std::string& path) override { return For(path).Exists(path); }
  std::vector<std::string> List(const std::string& folder) override { return For(folder).List(folder); }
  std::unique_ptr<WritableFile> Create(const std::string& path) override { return For(path).Create(path); }
  void Rename(const std::string& from, const std::string& to) override { For(from).Rename(from, to); }
  void Remove(const std::string& path) override { For(path).Remove(path); }
  void CreateFolders(const std::string& folder) override { For(folder).CreateFolders(folder); }
  void SyncFolder(const std::string& folder) override { For(folder).SyncFolder(folder); }
  std::unique_ptr<FileLock> TryLock(const std::string& path) override { return For(path).TryLock(path); }

 private:
  FileSystem& For(const std::string& path) {
    return remote::IsRemote(path) ? MountsOfProcess().FolderOf(path) : local_;
  }

  FileSystem& local_;
};

}  // namespace

FileSystem& MountedFiles() {
  static FilesByPath files(LocalFileSystem());
  return files;
}

std::unique_ptr<FileSystem> WithMounts(FileSystem& local) { return std::make_unique<FilesByPath>(local); }

std::optional<std::string> MountFolderOfJob(const Node& env, Warnings& warnings) {
  const Node* const spill = env.Find("state.spill.path");
  if (spill != nullptr && remote::IsRemote(spill->text())) {
    throw JobError(spill->where(), "state.spill.path must be a folder on this machine; no checkpoint needs its files");
  }
  const Node* const path = env.Find("checkpoint.path");
  const Node* const storage = env.Find("checkpoint.storage");
  if (path == nullptr || !remote::IsRemote(path->text())) {
    const std::string_view scheme = path != nullptr ? remote::Url(path->text()).scheme : "";
    if (scheme.empty() || scheme == "file") return std::nullopt;
    throw JobError(path->where(), fmt::format("checkpoint.path cannot be in {}://; give a folder on this machine, or "
                                              "one in s3://, hdfs:// or webhdfs://",
                                              scheme));
  }
  const StorageOptions options = StorageSpec().Parse(storage != nullptr ? *storage : Node(), warnings);
  std::string folder = remote::NormalUrl({path->text(), path->where()});
  const std::shared_ptr<remote::Store> store = remote::OpenStore(folder, options);
  const std::chrono::milliseconds lease(MillisOf(options.lease).value_or(kDefaultLeaseMs));
  MountsOfProcess().Add(store, folder, lease);
  MountsOfProcess().Add(store, folder + "/replay", lease);  // A replay runs beside the job, under a lease of its own.
  return folder;
}

OptionsDoc StorageOptionsDoc() { return StorageSpec().Doc(); }

bool IsLeased(const std::string& folder) { return MountsOfProcess().FolderOf(folder).SeemsHeld(); }

void ConfirmLease(const std::string& path) {
  if (remote::IsRemote(path)) MountsOfProcess().FolderOf(path).SyncFolder(path);
}

int64_t LeaseTerm(const std::string& folder) {
  return remote::IsRemote(folder) ? MountsOfProcess().FolderOf(folder).term() : 0;
}

void RecallLeaseTerm(const std::string& folder, int64_t term) {
  if (remote::IsRemote(folder)) MountsOfProcess().FolderOf(folder).RecallTerm(term);
}

void OnLossOfLease(const std::string& folder, LossHandler handler) {
  if (remote::IsRemote(folder)) MountsOfProcess().FolderOf(folder).OnLoss(std::move(handler));
}

}  // namespace etl::checkpoint

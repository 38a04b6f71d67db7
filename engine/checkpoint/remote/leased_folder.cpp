#include "engine/checkpoint/remote/leased_folder.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <set>
#include <utility>

#include "engine/io/remote/reader.h"
#include "engine/io/remote/url.h"
#include "engine/stamps.h"

namespace etl::checkpoint {
namespace {

std::string NewHolderName() {
  char host[256] = "";
  ::gethostname(&host[0], sizeof host - 1);
  return fmt::format("process {} on {} ({})", ::getpid(), remote::PercentEncoded(&host[0]), NewId());
}

struct HeldLock final : FileLock {
  explicit HeldLock(std::shared_ptr<HeldFiles> held) : files(std::move(held)) {}
  std::shared_ptr<HeldFiles> files;
};

}  // namespace

LeasedFolder::LeasedFolder(std::shared_ptr<remote::Store> store, std::string folder, std::chrono::milliseconds lease)
    : log_(std::move(store), std::move(folder)), holder_(NewHolderName()), lease_(lease) {}

bool LeasedFolder::SeemsHeld() {
  const FolderIndex index = Latest();
  return !index.holder.empty() && UnixMillis() - index.time_ms < index.lease_ms;
}

void LeasedFolder::OnLoss(LossHandler handler) { RequireHeld()->lease().OnLoss(std::move(handler)); }

std::optional<std::string> LeasedFolder::Read(const std::string& path) {
  const std::unique_ptr<ReadableFile> file = Find(path);
  if (!file) return std::nullopt;
  return file->ReadAt(0, static_cast<size_t>(file->Size()));
}

std::unique_ptr<ReadableFile> LeasedFolder::Open(const std::string& path) {
  std::unique_ptr<ReadableFile> file = Find(path);
  if (!file) throw RunError(fmt::format("cannot open {}: it does not exist", path));
  return file;
}

bool LeasedFolder::Exists(const std::string& path) {
  const std::string below = Below(path);
  // As on a disk, the lock is there from the first time that it is taken.
  if (below.empty() || below == "lock") return Held() || Latest().sequence > 0;
  const std::string lead = below + '/';
  return std::ranges::any_of(Paths(), [&](const std::string& file) { return file == below || file.starts_with(lead); });
}

std::vector<std::string> LeasedFolder::List(const std::string& folder) {
  std::string lead = Below(folder);
  if (!lead.empty()) lead += '/';
  std::set<std::string> names;
  for (const std::string& file : Paths()) {
    if (file.starts_with(lead)) names.insert(file.substr(lead.size(), file.find('/', lead.size()) - lead.size()));
  }
  return {names.begin(), names.end()};
}

std::unique_ptr<WritableFile> LeasedFolder::Create(const std::string& path) {
  return RequireHeld()->Create(Below(path));
}

void LeasedFolder::Rename(const std::string& from, const std::string& to) {
  RequireHeld()->Rename(Below(from), Below(to));
}

void LeasedFolder::Remove(const std::string& path) { RequireHeld()->Remove(Below(path)); }

void LeasedFolder::SyncFolder(const std::string& /*folder*/) { RequireHeld()->Publish(); }

std::unique_ptr<FileLock> LeasedFolder::TryLock(const std::string& /*path*/) {
  if (Held()) return nullptr;
  std::unique_ptr<Lease> lease = Lease::Take(log_, holder_, lease_, term_);
  if (!lease) return nullptr;
  term_ = lease->term();
  auto held = std::make_shared<HeldFiles>(log_, std::move(lease));
  const std::scoped_lock lock(mutex_);
  held_ = held;
  return std::make_unique<HeldLock>(std::move(held));
}

std::string LeasedFolder::Below(const std::string& path) const {
  std::string below = path.substr(std::min(path.size(), log_.folder().size() + 1));
  if (below.ends_with('/')) below.pop_back();
  return below;
}

std::shared_ptr<HeldFiles> LeasedFolder::Held() {
  const std::scoped_lock lock(mutex_);
  return held_.lock();
}

std::shared_ptr<HeldFiles> LeasedFolder::RequireHeld() {
  std::shared_ptr<HeldFiles> held = Held();
  if (!held) throw RunError(fmt::format("cannot write to {} without its lease", log_.folder()));
  return held;
}

FolderIndex LeasedFolder::Latest() {
  const std::scoped_lock lock(mutex_);
  return seen_ = log_.Latest(seen_);
}

std::vector<std::string> LeasedFolder::Paths() {
  if (const std::shared_ptr<HeldFiles> held = Held()) return held->Paths();
  std::vector<std::string> paths;
  for (const auto& [path, blob] : Latest().files) paths.push_back(path);
  return paths;
}

std::unique_ptr<ReadableFile> LeasedFolder::Find(const std::string& path) {
  if (const std::shared_ptr<HeldFiles> held = Held()) return held->Open(Below(path));
  const FolderIndex index = Latest();
  const auto found = index.files.find(Below(path));
  if (found == index.files.end()) return nullptr;
  return std::make_unique<remote::Reader>(log_.store(), log_.PathOfBlob(found->second.name), found->second.size);
}

}  // namespace etl::checkpoint

#include "engine/checkpoint/store.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <utility>

#include "engine/run_error.h"

namespace etl::checkpoint {
namespace {

constexpr std::string_view kSources = "sources";
constexpr std::string_view kOffsets = "offsets";
constexpr std::string_view kCommits = "commits";
constexpr std::string_view kSpool = "spool";
constexpr Epoch kRetainedEpochs = 5;

}  // namespace

Store::Store(FileSystem& files, std::string folder) : files_(files), folder_(std::move(folder)) {
  RefuseForeignFolder();
  files_.CreateFolders(folder_);
  lock_ = files_.TryLock(folder_ + "/lock");
  if (!lock_) {
    throw RunError(
        fmt::format("another process is using the checkpoint folder {}; stop it first, or give this job "
                    "another --name or checkpoint.path",
                    folder_));
  }
  for (const std::string_view subfolder : {kSources, kOffsets, kCommits}) {
    files_.CreateFolders(fmt::format("{}/{}", folder_, subfolder));
  }
}

std::string Store::spool_folder() const { return fmt::format("{}/{}", folder_, kSpool); }

std::optional<Saved> Store::Load() {
  const std::string metadata_path = folder_ + "/metadata";
  const std::optional<std::string> bytes = files_.Read(metadata_path);
  if (!bytes && !(Epochs(kOffsets).empty() && Epochs(kCommits).empty())) FailDamaged(metadata_path, "it is missing");
  Saved saved;
  if (bytes) saved.metadata = DecodeMetadata(*bytes, metadata_path);
  if (!bytes || saved.metadata.finished) {
    Clear();
    return std::nullopt;
  }
  saved.manifest = LoadLastEpoch();
  for (const std::string& source : saved.metadata.sources) {
    const std::string path = StartPath(source);
    saved.manifest.positions[source].merge(DecodeStart(ReadExpected(path), path));
  }
  return saved;
}

void Store::RecordStart(const std::string& source, const Positions& positions) {
  const std::string path = StartPath(source);
  const std::optional<std::string> bytes = files_.Read(path);
  Positions starts = bytes ? DecodeStart(*bytes, path) : Positions();
  const size_t known = starts.size();
  starts.insert(positions.begin(), positions.end());
  if (!bytes || starts.size() > known) WriteAtomically(path, EncodeStart(starts));
}

void Store::ReplaceStart(const std::string& source, const Positions& positions) {
  WriteAtomically(StartPath(source), EncodeStart(positions));
}

void Store::WriteMetadata(const Metadata& metadata) {
  WriteAtomically(folder_ + "/metadata", EncodeMetadata(metadata));
}

void Store::Decide(const Manifest& manifest) {
  WriteAtomically(PathOf(kOffsets, std::to_string(manifest.epoch)), EncodeManifest(manifest));
}

void Store::MarkCommitted(Epoch epoch) {
  WriteAtomically(PathOf(kCommits, std::to_string(epoch)), EncodeCommit(epoch));
  for (const std::string_view subfolder : {kCommits, kOffsets}) {
    for (const Epoch old : Epochs(subfolder)) {
      if (old <= epoch - kRetainedEpochs) files_.Remove(PathOf(subfolder, std::to_string(old)));
    }
  }
}

void Store::RefuseForeignFolder() const {
  for (const std::string_view subfolder : {kSources, kOffsets, kCommits, kSpool}) {
    const std::vector<std::string> names = files_.List(PathOf(subfolder, ""));
    // Clear would delete them. A job creates its lock before any of these, and never removes it.
    if (names.empty() || files_.Exists(folder_ + "/lock") || files_.Exists(folder_ + "/metadata")) continue;
    throw RunError(fmt::format("{} is not a checkpoint folder, yet it holds {}; set checkpoint.path to a new folder",
                               folder_, PathOf(subfolder, names.front())));
  }
}

std::string Store::PathOf(std::string_view subfolder, std::string_view name) const {
  return fmt::format("{}/{}/{}", folder_, subfolder, name);
}

std::string Store::StartPath(const std::string& source) const { return PathOf(kSources, AsFileName(source)); }

std::string Store::ReadExpected(const std::string& path) const {
  std::optional<std::string> bytes = files_.Read(path);
  if (!bytes) FailDamaged(path, "it is missing");
  return std::move(*bytes);
}

void Store::WriteAtomically(const std::string& path, std::string_view bytes) {
  const std::string parent = path.substr(0, path.rfind('/'));
  const std::string draft = parent + "/.draft";
  const std::unique_ptr<WritableFile> file = files_.Create(draft);
  file->Append(bytes);
  file->Sync();
  files_.Rename(draft, path);
  files_.SyncFolder(parent);
}

std::vector<Epoch> Store::Epochs(std::string_view subfolder) const {
  std::vector<Epoch> epochs;
  for (const std::string& name : files_.List(PathOf(subfolder, ""))) {
    Epoch epoch = 0;
    std::from_chars(name.data(), name.data() + name.size(), epoch);
    if (epoch > 0 && std::to_string(epoch) == name) epochs.push_back(epoch);
  }
  std::ranges::sort(epochs);
  return epochs;
}

Manifest Store::LoadLastEpoch() const {
  // A crash can leave a rename visible and not yet durable. Nothing may be committed on the strength of that.
  files_.SyncFolder(PathOf(kOffsets, ""));

  const std::vector<Epoch> decided = Epochs(kOffsets);
  const std::vector<Epoch> committed = Epochs(kCommits);
  const Epoch last_committed = committed.empty() ? 0 : committed.back();
  const Epoch last = std::max(decided.empty() ? 0 : decided.back(), last_committed);
  if (last == 0) return {};

  const std::string path = PathOf(kOffsets, std::to_string(last));
  Manifest manifest = DecodeManifest(ReadExpected(path), path);
  if (manifest.epoch != last) FailDamaged(path, fmt::format("it holds epoch {}", manifest.epoch));
  if (last_committed == last) {
    const std::string commit_path = PathOf(kCommits, std::to_string(last));
    if (DecodeCommit(ReadExpected(commit_path), commit_path) != last)
      FailDamaged(commit_path, "it holds another epoch");
    manifest.staged.clear();
  }
  return manifest;
}

void Store::Clear() {
  // The metadata that voids these files must be durable before they go.
  files_.SyncFolder(folder_);
  for (const std::string_view subfolder : {kCommits, kOffsets, kSources}) {
    for (const std::string& name : files_.List(PathOf(subfolder, ""))) files_.Remove(PathOf(subfolder, name));
    files_.SyncFolder(PathOf(subfolder, ""));
  }
}

std::string AsFileName(std::string_view name) {
  std::string escaped;
  for (const char letter : name) {
    const auto byte = static_cast<unsigned char>(letter);
    if (letter == '/' || letter == '%' || byte < ' ' || (letter == '.' && escaped.empty())) {
      escaped += fmt::format("%{:02X}", byte);
    } else {
      escaped += letter;
    }
  }
  return escaped;
}

}  // namespace etl::checkpoint

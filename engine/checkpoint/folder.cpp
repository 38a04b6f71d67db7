#include "engine/checkpoint/folder.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <utility>

#include "engine/checkpoint/remote/mounts.h"
#include "engine/io/remote/url.h"
#include "engine/run_error.h"

namespace etl::checkpoint {

Folder::Folder(FileSystem& files, std::string folder) : files_(files), folder_(std::move(folder)) {}

std::string Folder::spool_folder() const { return fmt::format("{}/{}", folder_, kSpool); }

std::string Folder::state_folder() const { return fmt::format("{}/{}", folder_, kState); }

std::string Folder::spill_folder() const { return fmt::format("{}/{}", folder_, kSpill); }

bool Folder::IsHeld() const { return remote::IsRemote(folder_) ? IsLeased(folder_) : IsLocked(LockPath()); }

std::optional<Saved> Folder::Peek() const {
  RefuseForeignFolder();
  // A running job may prune a file between its listing and its reading. Real damage is there every time.
  for (int tries_left = 20;; --tries_left) {
    try {
      return Read();
    } catch (const PassingError&) {
      throw;
    } catch (const RunError&) {
      if (tries_left == 0) throw;
    }
  }
}

std::optional<Saved> Folder::Read() const {
  const std::optional<Metadata> metadata = ReadMetadata();
  if (!metadata) return std::nullopt;
  if (metadata->finished) return Saved{*metadata};
  const Epoch last = LastEpoch();
  try {
    return Saved{*metadata, ReadEpoch(last, *metadata)};
  } catch (const PassingError&) {
    throw;  // A store that is away is no damage.
  } catch (const RunError& damage) {
    const Epoch intact = LastIntactEpoch();
    if (intact == last) throw;
    throw RunError(fmt::format("{}. Or go back to an intact epoch, with `etl-engine checkpoint rewind --to-epoch {}`",
                               damage.what(), intact));
  }
}

std::optional<Metadata> Folder::ReadMetadata() const {
  const std::optional<std::string> bytes = files_.Read(MetadataPath());
  if (bytes) return DecodeMetadata(*bytes, MetadataPath());
  if (LastEpoch() > 0) FailDamaged(MetadataPath(), "it is missing");
  return std::nullopt;
}

Epoch Folder::LastEpoch() const {
  Epoch last = 0;
  for (const std::string_view subfolder : {kOffsets, kCommits}) {
    for (const Epoch epoch : Epochs(subfolder)) last = std::max(last, epoch);
  }
  return last;
}

Epoch Folder::LastIntactEpoch() const {
  Epoch last = 0;
  for (const Retained& retained : RetainedEpochs()) {
    if (retained.manifest) last = retained.epoch;
  }
  return last;
}

Manifest Folder::ReadEpoch(Epoch epoch, const Metadata& metadata) const {
  Manifest manifest = epoch > 0 ? ReadManifest(epoch) : Manifest();
  for (const std::string& source : metadata.sources) {
    const std::string path = StartPath(source);
    manifest.positions[source].merge(DecodeStart(ReadExpected(path), path));
  }
  return manifest;
}

Manifest Folder::ReadManifest(Epoch epoch) const {
  const std::string path = PathOf(kOffsets, std::to_string(epoch));
  Manifest manifest = DecodeManifest(ReadExpected(path), path);
  if (manifest.epoch != epoch) FailDamaged(path, fmt::format("it holds epoch {}", manifest.epoch));
  const std::string commit_path = PathOf(kCommits, std::to_string(epoch));
  if (const std::optional<std::string> commit = files_.Read(commit_path)) {
    if (DecodeCommit(*commit, commit_path) != epoch) FailDamaged(commit_path, "it holds another epoch");
    manifest.staged.clear();
  }
  return manifest;
}

std::vector<Folder::Retained> Folder::RetainedEpochs() const {
  std::vector<Retained> retained;
  for (const Epoch epoch : Epochs(kOffsets)) {
    try {
      retained.push_back({epoch, ReadManifest(epoch)});
    } catch (const PassingError&) {
      throw;
    } catch (const RunError&) {
      if (files_.Exists(PathOf(kOffsets, std::to_string(epoch)))) retained.push_back({epoch});
    }
  }
  return retained;
}

void Folder::RefuseForeignFolder() const {
  for (const std::string_view subfolder : {kSources, kOffsets, kCommits, kSpool, kState, kSpill}) {
    const std::vector<std::string> names = files_.List(PathOf(subfolder, ""));
    // A new job would delete them. A job creates its lock before any of these, and never removes it.
    if (names.empty() || files_.Exists(LockPath()) || files_.Exists(MetadataPath())) continue;
    throw RunError(fmt::format("{} is not a checkpoint folder, yet it holds {}; set checkpoint.path to a new folder",
                               folder_, PathOf(subfolder, names.front())));
  }
}

std::string Folder::PathOf(std::string_view subfolder, std::string_view name) const {
  return fmt::format("{}/{}/{}", folder_, subfolder, name);
}

std::string Folder::StartPath(const std::string& source) const { return PathOf(kSources, AsFileName(source)); }

std::string Folder::ReadExpected(const std::string& path) const {
  std::optional<std::string> bytes = files_.Read(path);
  if (!bytes) FailDamaged(path, "it is missing");
  return std::move(*bytes);
}

std::vector<Epoch> Folder::Epochs(std::string_view subfolder) const {
  return ListEpochs(files_, PathOf(subfolder, ""));
}

std::vector<Epoch> ListEpochs(FileSystem& files, const std::string& folder) {
  std::vector<Epoch> epochs;
  for (const std::string& name : files.List(folder)) {
    Epoch epoch = 0;
    std::from_chars(name.data(), name.data() + name.size(), epoch);
    if (epoch > 0 && std::to_string(epoch) == name) epochs.push_back(epoch);
  }
  std::ranges::sort(epochs);
  return epochs;
}

std::string StepId(std::string_view name) {
  uint32_t hash = 2166136261U;  // FNV-1a.
  for (const char letter : name) hash = (hash ^ static_cast<unsigned char>(letter)) * 16777619U;
  return fmt::format("{:08x}", hash);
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

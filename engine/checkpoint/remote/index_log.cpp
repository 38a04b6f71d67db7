#include "engine/checkpoint/remote/index_log.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <set>

#include "engine/checkpoint/format.h"
#include "engine/run_error.h"

namespace etl::checkpoint {
namespace {

/// Numbers are padded, so that a listing that misses an index because it was pruned still comes to its successor.
constexpr size_t kNumberDigits = 20;

/// The number that a name of ours begins with, or 0 for any other name.
int64_t LeadingNumber(const std::string& name) {
  int64_t number = 0;
  const char* const end = std::from_chars(name.data(), name.data() + name.size(), number).ptr;
  return end - name.data() == kNumberDigits ? std::max<int64_t>(number, 0) : 0;
}

/// Drafts do not count.
const remote::Entry* HighestIndex(const std::vector<remote::Entry>& entries) {
  const remote::Entry* highest = nullptr;
  for (const remote::Entry& entry : entries) {
    if (LeadingNumber(entry.name) > 0 && entry.name.substr(kNumberDigits) == ".json") highest = &entry;
  }
  return highest;
}

}  // namespace

FolderIndex IndexLog::Latest(const FolderIndex& known) const {
  // The holder may prune an index between its listing and its reading.
  for (int64_t missed = 0;;) {
    const int64_t sequence = LatestSequence();
    if (sequence == 0) {
      RequireNoRemains();
      return {};
    }
    if (sequence == known.sequence) return known;
    const std::string path = PathOfIndex(sequence);
    if (const std::optional<std::string> bytes = ReadWhole(path)) {
      FolderIndex index = DecodeIndex(*bytes, path);
      if (index.sequence != sequence) FailDamaged(path, "it holds another index");
      return index;
    }
    if (std::exchange(missed, sequence) == sequence) FailDamaged(path, "it is listed, but cannot be read");
  }
}

int64_t IndexLog::LatestSequence() const {
  const std::vector<remote::Entry> entries = store_->List(folder_ + "/index");
  const remote::Entry* const highest = HighestIndex(entries);
  return highest != nullptr ? LeadingNumber(highest->name) : 0;
}

std::optional<std::vector<std::string>> IndexLog::Append(const FolderIndex& index) const {
  const std::string path = PathOfIndex(index.sequence);
  const std::string bytes = EncodeIndex(index);
  if (!store_->PutIfAbsent(path, bytes) && ReadWhole(path) != bytes) return std::nullopt;
  // After a long pause, the number may have been free only because its first index was pruned.
  const std::vector<remote::Entry> entries = store_->List(folder_ + "/index");
  const remote::Entry* const highest = HighestIndex(entries);
  const int64_t latest = highest != nullptr ? LeadingNumber(highest->name) : 0;
  if (latest > index.sequence) return std::nullopt;
  if (latest < index.sequence) {
    throw RunError(fmt::format("the store does not list {} once it is written, so it cannot hold checkpoints", path));
  }
  std::vector<std::string> outdated;
  for (const remote::Entry& entry : entries) {
    const int64_t number = LeadingNumber(entry.name);
    if (number > 0 && number < index.sequence) outdated.push_back(fmt::format("{}/index/{}", folder_, entry.name));
  }
  return outdated;
}

void IndexLog::RequireExclusiveWrites(const FolderIndex& index) const {
  if (!store_->PutIfAbsent(PathOfIndex(index.sequence), EncodeIndex(index))) return;
  throw RunError(
      fmt::format("the store of {} ignores the condition If-None-Match, so it could not keep a second process out; "
                  "upgrade it, or set checkpoint.path to another place",
                  folder_));
}

std::string IndexLog::BlobName(int64_t term, int64_t number) {
  return fmt::format("{:0{}}-{}", term, kNumberDigits, number);
}

std::vector<std::string> IndexLog::Orphans(const FolderIndex& index) const {
  std::set<std::string> named;
  for (const auto& [path, blob] : index.files) named.insert(blob.name);
  std::vector<std::string> orphans;
  for (const remote::Entry& entry : store_->List(folder_ + "/blobs")) {
    const int64_t term = LeadingNumber(entry.name);
    if (term > 0 && term < index.term && !named.contains(entry.name)) orphans.push_back(PathOfBlob(entry.name));
  }
  return orphans;
}

std::string IndexLog::PathOfIndex(int64_t sequence) const {
  return fmt::format("{}/index/{:0{}}.json", folder_, sequence, kNumberDigits);
}

std::optional<std::string> IndexLog::ReadWhole(const std::string& path) const {
  const std::optional<remote::Entry> entry = store_->Stat(path);
  if (!entry) return std::nullopt;
  return entry->size == 0 ? "" : store_->Get(path, 0, static_cast<size_t>(entry->size), "");
}

/// A job never starts afresh in silence.
void IndexLog::RequireNoRemains() const {
  const auto is_ours = [](const remote::Entry& entry) { return LeadingNumber(entry.name) > 0; };
  if (std::ranges::any_of(store_->List(folder_ + "/blobs"), is_ours) && LatestSequence() == 0) {
    FailDamaged(folder_ + "/index", "it is missing");
  }
  if (store_->Stat(folder_ + "/metadata")) {
    throw RunError(
        fmt::format("{} is laid out like a checkpoint folder on a disk, which a store cannot use; set checkpoint.path "
                    "to a new folder, or to a copy on this machine",
                    folder_));
  }
}

}  // namespace etl::checkpoint

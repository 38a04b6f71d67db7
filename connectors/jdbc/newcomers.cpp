#include "connectors/jdbc/newcomers.h"

#include <fmt/core.h>

#include <cstring>
#include <functional>
#include <utility>
#include <vector>

#include "connectors/jdbc/sql_text.h"
#include "engine/run_error.h"

namespace etl::jdbc {
namespace {

constexpr size_t kNewcomersKept = 100'000;

// The file is a row of 64-bit words: the format, the owner, three for each newcomer, and a fingerprint of all those.
constexpr uint64_t kMovesFormat = 1;
constexpr size_t kWordsOfNewcomer = 3;

uint64_t HashOfKey(const Change& change) { return std::hash<std::string_view>()(change.key); }

std::string_view BytesOfWords(const std::vector<uint64_t>& words, size_t count) {
  return {reinterpret_cast<const char*>(words.data()), count * sizeof(uint64_t)};
}

}  // namespace

void Newcomers::Load(const SinkRun& run, std::string_view statement) {
  if (run.spool.empty()) return;
  files_ = &run.files;
  folder_ = run.spool;
  path_ = fmt::format("{}/{}.moves", folder_, run.sink_id);
  owner_ = Fingerprint(fmt::format("{} {}", run.job_id, statement));
  const std::optional<std::string> bytes = files_->Read(path_);
  if (!bytes) return;

  std::vector<uint64_t> words(bytes->size() / sizeof(uint64_t));
  if (!words.empty()) std::memcpy(words.data(), bytes->data(), words.size() * sizeof(uint64_t));
  if (words.empty() || words.size() % kWordsOfNewcomer != 0 || words[0] != kMovesFormat ||
      words.back() != Fingerprint(BytesOfWords(words, words.size() - 1))) {
    throw RunError(
        fmt::format("{} is damaged, or of a later release. Remove it to go on; if the job stopped amid "
                    "updates that move rows onto each other's keys, one of those rows may then be deleted",
                    path_));
  }
  if (words[1] != owner_) return files_->Remove(path_);
  const std::scoped_lock lock(mutex_);
  keys_move_ = true;
  for (size_t at = 2; at + 1 < words.size(); at += kWordsOfNewcomer) {
    Add(words[at], {words[at + 1], static_cast<int64_t>(words[at + 2])});
  }
}

void Newcomers::Save() {
  const std::scoped_lock lock(mutex_);
  if (files_ == nullptr || !keys_move_ || !unsaved_) return;
  std::vector<uint64_t> words{kMovesFormat, owner_};
  for (const ByKey* newcomers : {&earlier_, &recent_}) {
    for (const auto& [key, newcomer] : *newcomers) {
      words.insert(words.end(), {key, newcomer.image, static_cast<uint64_t>(newcomer.position)});
    }
  }
  words.push_back(Fingerprint(BytesOfWords(words, words.size())));

  files_->CreateFolders(folder_);
  const std::string draft = path_ + ".draft";
  const std::unique_ptr<WritableFile> file = files_->Create(draft);
  file->Append(BytesOfWords(words, words.size()));
  file->Sync();
  files_->Rename(draft, path_);
  files_->SyncFolder(folder_);
  unsaved_ = false;
}

bool Newcomers::AreNeeded() {
  const std::scoped_lock lock(mutex_);
  return keys_move_ && !(recent_.empty() && earlier_.empty());
}

void Newcomers::Note(const Change& change, int64_t position, bool displaces) {
  const std::scoped_lock lock(mutex_);
  if (!displaces && recent_.empty() && earlier_.empty()) return;
  const uint64_t key = HashOfKey(change);
  const bool known = earlier_.erase(key) + recent_.erase(key) > 0;
  if (displaces) Add(key, {change.head.image, position});
  unsaved_ |= known || displaces;
}

bool Newcomers::HaveReplaced(const Change& leaving, int64_t position) {
  const uint64_t key = HashOfKey(leaving);
  const std::scoped_lock lock(mutex_);
  keys_move_ = true;
  for (const ByKey* newcomers : {&recent_, &earlier_}) {
    const auto found = newcomers->find(key);
    if (found == newcomers->end()) continue;
    return found->second.image != leaving.head.image || found->second.position == position;
  }
  return false;
}

void Newcomers::Add(uint64_t key, Newcomer newcomer) {
  if (recent_.size() == kNewcomersKept) earlier_ = std::exchange(recent_, {});
  recent_[key] = newcomer;
}

}  // namespace etl::jdbc

#include "undo_journal.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <string>
#include <system_error>

#include "engine/io/file_system.h"

namespace etl::faults {

namespace fs = std::filesystem;

UndoJournal::UndoJournal(const Path& folder) : names_(folder / "names"), content_(folder / "content") {
  fs::create_directories(content_);
}

void UndoJournal::BeforeChange(std::initializer_list<Path> paths) {
  const Path mirror = names_ / paths.begin()->parent_path().relative_path();
  fs::create_directories(mirror);
  Path record = NextStem(mirror);
  std::string lines;
  int line = 0;
  for (const Path& path : paths) {
    const fs::file_status status = fs::status(path);
    const char* was = fs::is_directory(status) ? "folder" : fs::exists(status) ? "file" : "absent";
    if (fs::is_regular_file(status)) fs::create_hard_link(path, record.replace_extension(std::to_string(line)));
    lines += fmt::format("{} {}\n", was, path.filename().string());
    ++line;
  }
  LocalFileSystem().Create(record.replace_extension("undo"))->Append(lines);
}

void UndoJournal::FolderSynced(const Path& folder) {
  const Path mirror = names_ / folder.relative_path();
  // Oldest first, and records before their links: a kill in between leaves the folder synced up to some change.
  for (const std::string& name : LocalFileSystem().List(mirror)) {
    if (name.ends_with(".undo")) fs::remove(mirror / name);
  }
  for (const std::string& name : LocalFileSystem().List(mirror)) {
    if (!fs::is_directory(folder / name)) fs::remove_all(mirror / name);  // A link, or the records of a removed folder.
  }
  for (const std::string& name : LocalFileSystem().List(content_)) {
    if (fs::hard_link_count(content_ / name) == 1) fs::remove(content_ / name);  // No cut can bring that file back.
  }
}

UndoJournal::Path UndoJournal::TrackContent(const Path& file) {
  Path link = NextStem(content_).replace_extension("0");
  fs::create_hard_link(file, link);
  return link;
}

void UndoJournal::ContentSynced(Path& link, int64_t size) {
  const Path before = link;
  link.replace_extension(std::to_string(size));
  if (fs::exists(before)) fs::rename(before, link);
}

void UndoJournal::ForgetContent(const Path& link) {
  std::error_code ignored;  // A link that stays has nothing to undo.
  fs::remove(link, ignored);
}

UndoJournal::Path UndoJournal::NextStem(const Path& folder) {
  // This clock is the same for all processes, so the records of successive runs sort too.
  last_time_ = std::max<int64_t>(last_time_ + 1, std::chrono::steady_clock::now().time_since_epoch().count());
  return folder / fmt::format("{:020}", last_time_);
}

}  // namespace etl::faults

#include "connectors/file/input_file.h"

#include <absl/strings/escaping.h>
#include <absl/strings/numbers.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <cerrno>
#include <system_error>
#include <utility>

#include "engine/data/text.h"
#include "engine/io/file_system.h"
#include "engine/io/remote/reader.h"
#include "engine/run_error.h"

namespace etl::file {
namespace {

constexpr int64_t kBlockBytes = int64_t{128} << 10;

std::string CannotRead(const std::string& path, std::string_view cause) {
  return fmt::format("cannot read {}: {}", path, cause);
}

[[noreturn]] void FailWithErrno(const std::string& path) {
  const int error = errno;
  const std::string message = CannotRead(path, std::generic_category().message(error));
  if (error == ENOENT) throw FileMoved(message);
  throw RunError(message);
}

int64_t Nanoseconds(const statx_timestamp& time) {
  constexpr int64_t kMostSeconds = 9'000'000'000;
  return std::clamp<int64_t>(time.tv_sec, 0, kMostSeconds) * 1'000'000'000 + time.tv_nsec;
}

FileIdentity IdentityOf(const struct statx& status) {
  return {static_cast<int64_t>(status.stx_ino),
          (status.stx_mask & STATX_BTIME) != 0 ? Nanoseconds(status.stx_btime) : 0};
}

bool IsLeftOut(std::string_view name) { return name.starts_with('.') || name == "_SUCCESS"; }

InputFile& AddFile(const std::string& path, const std::string& name, std::vector<InputFile>& files) {
  InputFile& file = files.emplace_back();
  file.path = path;
  file.name = name.empty() ? path.substr(path.rfind('/') + 1) : name;
  if (!IsValidUtf8(file.name)) file.name = absl::CHexEscape(file.name);
  return file;
}

/// HDFS has ids that a rename keeps. S3 has no renames, so there a file is its path and its content.
FileIdentity IdentityInStore(const std::string& path, const remote::Entry& entry, const remote::Store& store) {
  if (int64_t id = 0; store.has_folders() && absl::SimpleAtoi(entry.version, &id)) return {id};
  const auto checksum = [](const std::string& text) {
    return uint64_t{crc32_z(0, reinterpret_cast<const Bytef*>(text.data()), text.size())};
  };
  return {static_cast<int64_t>((checksum(path) << 32 | checksum(entry.version)) >> 1)};
}

void CollectFromStore(const std::string& path, const std::string& name, const remote::Entry& entry,
                      const ListingRules& rules, std::vector<InputFile>& files) {
  if (entry.is_folder) {
    if (!name.empty() && !rules.enters(name)) return;
    const std::string name_lead = name.empty() ? "" : name + '/';
    for (const remote::Entry& inner : rules.store->List(path)) {
      if (IsLeftOut(inner.name)) continue;
      // Two slashes in a key make a folder without a name, whose files must not pass for those beside it.
      const std::string inner_name = name_lead.empty() && inner.name.empty() ? "/" : name_lead + inner.name;
      CollectFromStore(path + '/' + inner.name, inner_name, inner, rules, files);
    }
  } else if (rules.takes(path)) {
    InputFile& file = AddFile(path, name, files);
    file.size = entry.size;
    file.modified_ns = std::clamp<int64_t>(entry.modified_ms, 0, INT64_MAX / 1'000'000) * 1'000'000;
    file.identity = IdentityInStore(path, entry, *rules.store);
    file.store = rules.store;
    file.version = entry.version;
  }
}

void CollectFiles(const std::string& path, const std::string& name, const ListingRules& rules,
                  std::vector<InputFile>& files) {
  struct statx status{};
  if (::statx(AT_FDCWD, path.c_str(), 0, STATX_BASIC_STATS | STATX_BTIME, &status) != 0) {
    // An entry that went while its folder was being listed is no fault, but a broken link is.
    if (struct stat link{}; errno == ENOENT && !name.empty() && ::lstat(path.c_str(), &link) != 0) return;
    FailWithErrno(path);
  }
  if (S_ISDIR(status.stx_mode)) {
    if (!name.empty() && !rules.enters(name)) return;
    const std::string path_lead = path.ends_with('/') ? path : path + '/';
    const std::string name_lead = name.empty() ? "" : name + '/';
    for (const std::string& entry : LocalFileSystem().List(path)) {
      if (IsLeftOut(entry)) continue;
      CollectFiles(path_lead + entry, name_lead + entry, rules, files);
    }
    return;
  }
  if (!rules.takes(path)) return;
  if (!S_ISREG(status.stx_mode)) {
    throw RunError(
        CannotRead(path, "it is a pipe or a device, which cannot be split or resumed; save the input to a file first"));
  }
  InputFile& file = AddFile(path, name, files);
  file.size = static_cast<int64_t>(status.stx_size);
  file.modified_ns = Nanoseconds(status.stx_mtime);
  file.identity = IdentityOf(status);
}

/// Nothing if the file cannot be read any more.
std::optional<int64_t> LineAt(const InputFile& file, int64_t position) {
  try {
    FileReader reader(file);
    int64_t feeds = 0;
    int64_t returns = 0;
    for (int64_t offset = 0; offset < position;) {
      const std::string_view block = reader.ReadBlock(offset, position);
      feeds += std::ranges::count(block, '\n');
      if (feeds == 0) returns += std::ranges::count(block, '\r');
      offset += std::ssize(block);
    }
    return 1 + (feeds > 0 ? feeds : returns);
  } catch (const RunError&) {
    return std::nullopt;
  }
}

}  // namespace

std::string InputFile::Describe(int64_t position) const {
  const std::optional<int64_t> line = has_lines && !store ? LineAt(*this, position) : std::nullopt;
  return line ? fmt::format("{}, line {}", path, *line) : fmt::format("{}, byte offset {}", path, position);
}

std::vector<InputFile> FindInputFiles(const std::string& path, bool recursive) {
  return FindInputFiles(path, {.enters = [&](const std::string& /*name*/) { return recursive; },
                               .takes = [](const std::string& /*path*/) { return true; }});
}

std::vector<InputFile> FindInputFiles(const std::string& path, const ListingRules& rules) {
  std::vector<InputFile> files;
  if (!rules.store) {
    CollectFiles(path, "", rules, files);
  } else if (const std::optional<remote::Entry> entry = rules.store->Stat(path)) {
    CollectFromStore(path, "", *entry, rules, files);
  } else if (!rules.may_vanish || rules.store->has_folders()) {
    throw FileMoved(CannotRead(path, "there is no such file or folder"));
  }
  return files;
}

FileReader::FileReader(const InputFile& file) : file_(file) {
  if (file.store) {
    in_store_ = std::make_unique<remote::Reader>(file.store, file.path, file.size, file.version);
    return;
  }
  descriptor_ = ::open(file.path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor_ < 0) FailWithErrno(file.path);
  struct statx status{};
  if (::statx(descriptor_, "", AT_EMPTY_PATH, STATX_INO | STATX_BTIME, &status) != 0 ||
      IdentityOf(status) != file.identity) {
    ::close(descriptor_);
    throw FileMoved(CannotRead(file.path, "another file has replaced it since the job found it"));
  }
}

FileReader::~FileReader() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

void FileReader::Read(int64_t offset, std::span<char> buffer) const {
  if (in_store_) {
    try {
      if (in_store_->ReadAt(offset, buffer.size()).copy(buffer.data(), buffer.size()) == buffer.size()) return;
    } catch (const remote::FileGone& gone) {
      throw FileMoved(gone.what());
    }
    throw FileMoved(CannotRead(file_.path, "it is shorter than the job has read it"));
  }
  while (!buffer.empty()) {
    const ssize_t count = ::pread(descriptor_, buffer.data(), buffer.size(), offset);
    if (count < 0) FailWithErrno(file_.path);
    if (count == 0) throw FileMoved(CannotRead(file_.path, "it has been cut short since the job found it"));
    buffer = buffer.subspan(static_cast<size_t>(count));
    offset += count;
  }
}

std::string_view FileReader::ReadBlock(int64_t begin, int64_t end) {
  block_.resize(static_cast<size_t>(std::min(end - begin, kBlockBytes)));
  Read(begin, block_);
  return block_;
}

int64_t FileReader::NextLineStart(int64_t offset) {
  if (offset == 0 || offset >= file_.size) return std::min(offset, file_.size);
  for (--offset; offset < file_.size;) {
    const std::string_view block = ReadBlock(offset, file_.size);
    const size_t line_break = block.find('\n');
    if (line_break != std::string_view::npos) return offset + static_cast<int64_t>(line_break) + 1;
    offset += std::ssize(block);
  }
  return file_.size;
}

}  // namespace etl::file

#include "connectors/file/input_file.h"

#include <absl/strings/escaping.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>
#include <utility>

#include "engine/data/text.h"
#include "engine/io/file_system.h"
#include "engine/run_error.h"

namespace etl::file {
namespace {

constexpr int64_t kBlockBytes = int64_t{128} << 10;

[[noreturn]] void FailToRead(const std::string& path, std::string_view cause) {
  throw RunError(fmt::format("cannot read {}: {}", path, cause));
}

std::string LastSystemError() { return std::generic_category().message(errno); }

void CollectFiles(const std::string& path, const std::string& name, std::vector<InputFile>& files) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0) FailToRead(path, LastSystemError());
  if (S_ISDIR(status.st_mode)) {
    const std::string path_lead = path.ends_with('/') ? path : path + '/';
    const std::string name_lead = name.empty() ? "" : name + '/';
    for (const std::string& entry : LocalFileSystem().List(path)) {
      if (!entry.starts_with('.') && entry != "_SUCCESS") CollectFiles(path_lead + entry, name_lead + entry, files);
    }
    return;
  }
  if (!S_ISREG(status.st_mode)) {
    FailToRead(path, "it is a pipe or a device, which cannot be split or resumed; save the input to a file first");
  }
  InputFile& file = files.emplace_back();
  file.path = path;
  file.name = name.empty() ? path.substr(path.rfind('/') + 1) : name;
  if (!IsValidUtf8(file.name)) file.name = absl::CHexEscape(file.name);
  file.size = status.st_size;
  file.inode = status.st_ino;
}

}  // namespace

std::string InputFile::Describe(int64_t position) const {
  try {
    FileReader reader(*this);
    int64_t line = 1;
    for (int64_t offset = 0; offset < position;) {
      const std::string_view block = reader.ReadBlock(offset, position);
      line += std::ranges::count(block, '\n');
      offset += std::ssize(block);
    }
    return fmt::format("{}, line {}", path, line);
  } catch (const RunError&) {
    return fmt::format("{}, byte offset {}", path, position);
  }
}

std::vector<InputFile> FindInputFiles(const std::string& path) {
  std::vector<InputFile> files;
  CollectFiles(path, "", files);
  return files;
}

FileReader::FileReader(const InputFile& file)
    : file_(file), descriptor_(::open(file.path.c_str(), O_RDONLY | O_CLOEXEC)) {
  if (descriptor_ < 0) FailToRead(file.path, LastSystemError());
  if (struct stat status{}; ::fstat(descriptor_, &status) != 0 || status.st_ino != file.inode) {
    ::close(descriptor_);
    FailToRead(file.path, "another file has replaced it since the job started");
  }
}

FileReader::~FileReader() { ::close(descriptor_); }

void FileReader::Read(int64_t offset, size_t size, std::string& out) const {
  out.resize(out.size() + size);
  while (size > 0) {
    const ssize_t count = ::pread(descriptor_, out.data() + out.size() - size, size, offset);
    if (count < 0) FailToRead(file_.path, LastSystemError());
    if (count == 0) FailToRead(file_.path, "it has been cut short since the job started");
    size -= static_cast<size_t>(count);
    offset += count;
  }
}

std::string_view FileReader::ReadBlock(int64_t begin, int64_t end) {
  block_.clear();
  Read(begin, static_cast<size_t>(std::min(end - begin, kBlockBytes)), block_);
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

void CheckIsUtf8Text(const InputFile& file) {
  constexpr std::string_view kWide = "it is UTF-16 or UTF-32; convert it to UTF-8, as `iconv -f UTF-16 -t UTF-8` does";
  constexpr std::pair<std::string_view, std::string_view> kSignatures[] = {
      {"\xFF\xFE", kWide},
      {"\xFE\xFF", kWide},
      {"\x1F\x8B", "it is compressed with gzip; unpack it first"},
      {"\x28\xB5\x2F\xFD", "it is compressed with zstd; unpack it first"},
      {"\xFD\x37zX", "it is compressed with xz; unpack it first"},
      {"BZh", "it is compressed with bzip2; unpack it first"},
      {"PK\3\4", "it is a zip archive or a spreadsheet, not JSON Lines"},
      {"PAR1", "it is Parquet, not JSON Lines"},
  };
  FileReader reader(file);
  const std::string_view start = reader.ReadBlock(0, std::min<int64_t>(file.size, 4));
  for (const auto& [signature, cause] : kSignatures) {
    if (start.starts_with(signature)) FailToRead(file.path, cause);
  }
  const auto zeros = std::ranges::count(start, '\0');
  if (zeros == 2 || zeros == 3) FailToRead(file.path, kWide);
}

LineReader::LineReader(const InputFile& file, int64_t begin, int64_t end, size_t longest_line)
    : file_(file), reader_(file), next_read_(begin), end_(end), longest_line_(longest_line) {}

std::string_view LineReader::Next() {
  size_t line_break = buffer_.find('\n', taken_);
  while (line_break == std::string::npos && next_read_ < end_) {
    buffer_.erase(0, std::exchange(taken_, 0));
    const size_t searched = buffer_.size();
    if (searched > longest_line_) {
      throw RunError(fmt::format("{}: the line is longer than the limit of {} MiB; each record must have its own line",
                                 file_.Describe(next_read_ - std::ssize(buffer_)), longest_line_ >> 20));
    }
    const int64_t size = std::min(end_ - next_read_, kBlockBytes);
    reader_.Read(next_read_, static_cast<size_t>(size), buffer_);
    next_read_ += size;
    line_break = buffer_.find('\n', searched);
  }
  const size_t begin = std::exchange(taken_, line_break == std::string::npos ? buffer_.size() : line_break + 1);
  return std::string_view(buffer_).substr(begin, taken_ - begin);
}

}  // namespace etl::file

#include "connectors/file/file_range.h"

#include <fmt/core.h>
#include <zlib.h>

#include <algorithm>
#include <set>
#include <variant>

#include "engine/run_error.h"

namespace etl::file {
namespace {

constexpr int64_t kSmallestRangeBytes = int64_t{4} << 20;
constexpr int64_t kMostRangesOfFile = 256;  // Each takes room in every checkpoint.
constexpr int64_t kPositionVersion = 1;

FileRange RangeFromPosition(const std::string& name, const Position& position) {
  const auto number = [&](const std::string& key) {
    const auto found = position.find(key);
    const int64_t* value = found == position.end() ? nullptr : std::get_if<int64_t>(&found->second);
    if (value == nullptr) throw RunError(fmt::format("the checkpoint's position of {} has no \"{}\"", name, key));
    return *value;
  };
  if (number("version") != kPositionVersion) {
    throw RunError(fmt::format("the checkpoint's position of {} comes from a newer release", name));
  }
  return {.begin = number("begin"),
          .next = number("next"),
          .end = number("end"),
          .checksum = static_cast<uint32_t>(number("crc32"))};
}

/// The saved ranges of the file, up to the last of which anything was read.
std::vector<FileRange> BegunRanges(const InputFile& file, const Positions& saved) {
  std::vector<FileRange> ranges;
  while (true) {
    const auto found = saved.find(FileRange{.file = &file, .index = ranges.size()}.Name());
    if (found == saved.end()) break;
    FileRange range = RangeFromPosition(found->first, found->second);
    range.file = &file;
    range.index = ranges.size();
    ranges.push_back(range);
  }
  while (!ranges.empty() && ranges.back().next == ranges.back().begin) ranges.pop_back();
  return ranges;
}

bool IsUnchanged(const FileRange& range, FileReader& reader) {
  if (range.next > range.file->size || reader.NextLineStart(range.begin) != range.begin) return false;
  FileRange again{.next = range.begin};
  while (again.next < range.next) {
    const std::string_view block = reader.ReadBlock(again.next, range.next);
    again.AddToChecksum(block);
    again.next += std::ssize(block);
  }
  return again.checksum == range.checksum;
}

std::vector<FileRange> CutFile(const InputFile& file, const Positions& saved) {
  FileReader reader(file);
  std::vector<FileRange> ranges = BegunRanges(file, saved);
  if (!std::ranges::all_of(ranges, [&](const FileRange& range) { return IsUnchanged(range, reader); })) {
    throw RunError(fmt::format(
        "cannot resume: {} has changed where the job had already read it. Restore the file, or remove the checkpoint "
        "folder to read all the input again",
        file.path));
  }
  if (ranges.empty()) ranges.push_back({.file = &file});

  const int64_t range_bytes = std::max(kSmallestRangeBytes, file.size / kMostRangesOfFile + 1);
  while (true) {
    const int64_t end = ranges.back().end = reader.NextLineStart(ranges.back().next + range_bytes);
    if (end == file.size) return ranges;
    ranges.push_back({.file = &file, .index = ranges.size(), .begin = end, .next = end});
  }
}

/// A file may be taken away only once it has been read to its end.
void CheckNoFileIsGone(std::span<const InputFile> files, const Positions& saved) {
  std::set<std::string_view> names;
  for (const InputFile& file : files) names.insert(file.name);
  for (const auto& [split, position] : saved) {
    const std::string_view name = std::string_view(split).substr(0, split.rfind('#'));
    const FileRange range = RangeFromPosition(split, position);
    if (range.next < range.end && !names.contains(name)) {
      throw RunError(fmt::format(
          "cannot resume: the file {} is gone, and the job had not read all of it. Restore the file, or remove the "
          "checkpoint folder to read all the input again",
          name));
    }
  }
}

}  // namespace

std::string FileRange::Name() const { return fmt::format("{}#{}", file->name, index); }

Position FileRange::ToPosition() const {
  return {{"version", kPositionVersion}, {"begin", begin}, {"next", next}, {"end", end}, {"crc32", int64_t{checksum}}};
}

void FileRange::AddToChecksum(std::string_view bytes) {
  checksum = static_cast<uint32_t>(crc32_z(checksum, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()));
}

std::vector<FileRange> CutIntoRanges(std::span<const InputFile> files, const Positions& saved) {
  CheckNoFileIsGone(files, saved);
  std::vector<FileRange> all;
  for (const InputFile& file : files) {
    std::vector<FileRange> ranges = CutFile(file, saved);
    // A checkpoint keeps each name that it once held, so those of a file that has shrunk become empty ranges.
    FileRange spare{.file = &file, .index = ranges.size()};
    for (; saved.contains(spare.Name()); ++spare.index) ranges.push_back(spare);
    all.insert(all.end(), ranges.begin(), ranges.end());
  }
  return all;
}

}  // namespace etl::file

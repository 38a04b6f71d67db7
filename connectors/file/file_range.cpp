#include "connectors/file/file_range.h"

#include <fmt/core.h>
#include <zlib.h>

#include <algorithm>
#include <map>
#include <set>
#include <variant>

#include "config/job_error.h"
#include "engine/data/text.h"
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

uint32_t ChecksumOf(FileReader& reader, int64_t begin, int64_t end) {
  FileRange range{.next = begin};
  while (range.next < end) {
    const std::string_view block = reader.ReadBlock(range.next, end);
    range.AddToChecksum(block);
    range.next += std::ssize(block);
  }
  return range.checksum;
}

bool IsUnchanged(const FileRange& range, FileReader& reader) {
  return range.next <= range.file->size && reader.NextLineStart(range.begin) == range.begin &&
         ChecksumOf(reader, range.begin, range.next) == range.checksum;
}

std::string FileOfSplit(const std::string& split) { return split.substr(0, split.rfind('#')); }

std::set<std::string> NamesOf(std::span<const InputFile> files) {
  std::set<std::string> names;
  for (const InputFile& file : files) names.insert(file.name);
  return names;
}

std::vector<FileRange> CutFile(const InputFile& file, const Positions& saved) {
  FileReader reader(file);
  std::vector<FileRange> ranges = BegunRanges(file, saved);
  if (!std::ranges::all_of(ranges, [&](const FileRange& range) { return IsUnchanged(range, reader); })) {
    throw RunError(fmt::format(
        "cannot resume: {} has changed where the job had already read it. Restore the file, or move the job with "
        "`etl-engine checkpoint rewind`",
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
  const std::set<std::string> names = NamesOf(files);
  for (const auto& [split, position] : saved) {
    const std::string name = FileOfSplit(split);
    const FileRange range = RangeFromPosition(split, position);
    if (range.next < range.end && !names.contains(name)) {
      throw RunError(fmt::format(
          "cannot resume: the file {} is gone, and the job had not read all of it. Restore the file, or move the "
          "job with `etl-engine checkpoint rewind`",
          name));
    }
  }
}

/// Makes the file's first range hold all that precedes the offset, and empties its others.
void MoveFile(const InputFile& file, int64_t offset, Positions& positions) {
  FileReader reader(file);
  if (const int64_t line_start = reader.NextLineStart(offset); line_start != offset) {
    throw JobError(fmt::format("no line of {} starts at byte {}; {} {}", file.path, offset,
                               offset > file.size ? "its size is" : "the next one starts at", line_start));
  }
  const FileRange read{.file = &file, .next = offset, .end = file.size, .checksum = ChecksumOf(reader, 0, offset)};
  positions[read.Name()] = read.ToPosition();
  for (FileRange spare{.file = &file, .index = 1}; positions.contains(spare.Name()); ++spare.index) {
    positions[spare.Name()] = spare.ToPosition();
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

Progress MeasureFiles(const std::string& path, const Positions& saved) {
  Progress progress{.unit = "bytes"};
  std::map<std::string, int64_t> unread;
  for (const auto& [split, position] : saved) {
    const FileRange range = RangeFromPosition(split, position);
    std::optional<int64_t>& offset = progress.splits[FileOfSplit(split)].offset;
    offset = offset.value_or(0) + range.next - range.begin;
    unread[FileOfSplit(split)] += range.end - range.next;
  }
  try {
    for (const InputFile& file : FindInputFiles(path)) {
      unread.erase(file.name);
      Progress::Split& split = progress.splits[file.name];
      split.offset = split.offset.value_or(0);
      if (file.size >= *split.offset) split.lag = file.size - *split.offset;
      if (!split.lag) split.problem = "the file is now shorter than what was read of it";
    }
  } catch (const RunError& failure) {
    progress.failure = failure.what();
    return progress;
  }
  for (const auto& [name, bytes] : unread) {
    progress.splits[name].lag = bytes;
    if (bytes > 0) progress.splits[name].problem = "the file is gone, and the job had not read all of it";
  }
  return progress;
}

Positions SeekFiles(std::span<const InputFile> files, const Positions& saved, const SeekTarget& target) {
  using Kind = SeekTarget::Kind;
  if (target.kind == Kind::kTime) throw JobError("the lines of a file have no time");
  Positions positions = saved;
  if (target.kind == Kind::kOffsets) {
    for (const auto& [name, offset] : target.offsets) {
      const auto file = std::ranges::find(files, name, &InputFile::name);
      if (file == files.end()) throw JobError(fmt::format("it reads no file named {}", Excerpt(name)));
      MoveFile(*file, offset, positions);
    }
    return positions;
  }
  const std::set<std::string> names = NamesOf(files);
  for (auto& [split, position] : positions) {
    if (names.contains(FileOfSplit(split))) continue;
    FileRange gone = RangeFromPosition(split, position);  // Its rest is given up.
    gone.end = gone.next;
    position = gone.ToPosition();
  }
  for (const InputFile& file : files) MoveFile(file, target.kind == Kind::kLatest ? file.size : 0, positions);
  return positions;
}

}  // namespace etl::file

#include "connectors/file/source/range_checks.h"

#include <fmt/core.h>

#include <algorithm>

namespace etl::file {
namespace {

constexpr int64_t kSmallestRangeBytes = int64_t{4} << 20;
constexpr int64_t kMostRangesOfFile = 256;  // Each takes room in every checkpoint.

uint32_t ChecksumOf(FileReader& reader, int64_t begin, int64_t end) {
  FileRange range{.next = begin};
  while (range.next < end) {
    const std::string_view block = reader.ReadBlock(range.next, end);
    range.AddToChecksum(block);
    range.next += std::ssize(block);
  }
  return range.checksum;
}

/// Whether the bytes just before the offset end a record, or with `or_after` those that follow it do.
bool IsBetweenRecords(FileReader& reader, const Framing& framing, int64_t offset, int64_t size, bool or_after) {
  if (offset == 0 || offset == size) return true;
  const std::string& delimiter = framing.row_delimiter;
  const auto is_delimiter = [&](std::string_view text) {
    return delimiter.empty() ? text == "\n" || text == "\r" : text == delimiter;
  };
  const int64_t length = std::max<int64_t>(std::ssize(delimiter), 1);
  return is_delimiter(reader.ReadBlock(std::max<int64_t>(offset - length, 0), offset)) ||
         (or_after && is_delimiter(reader.ReadBlock(offset, std::min(offset + length, size))));
}

}  // namespace

bool HoldsWhatWasRead(const FileLayout& layout, const InputFile& file, std::span<const FileRange> ranges) {
  if (ranges.empty()) return true;
  if (ranges.front().records.has_value() == layout.IsSeekable(file)) return false;
  if (layout.IsSeekable(file)) {
    FileReader reader(file);
    return std::ranges::all_of(ranges, [&](const FileRange& range) {
      return range.next <= file.size && IsBetweenRecords(reader, layout.framing, range.begin, file.size, false) &&
             ChecksumOf(reader, range.begin, range.next) == range.checksum;
    });
  }
  FileRange again = layout.WholeRange(file);
  RangeReader reader(layout, again, {});
  while (again.records < ranges.front().records) {
    if (file.size == 0 || reader.Next() == nullptr) return false;
  }
  return again.checksum == ranges.front().checksum;
}

uint32_t ChecksumBefore(const InputFile& file, int64_t offset) {
  constexpr int64_t kBytes = int64_t{64} << 10;
  FileReader reader(file);
  return ChecksumOf(reader, std::max<int64_t>(offset - kBytes, 0), offset);
}

void CheckRecordHasNotGrown(const FileLayout& layout, const InputFile& file, int64_t offset) {
  FileReader reader(file);
  if (IsBetweenRecords(reader, layout.framing, offset, file.size, true)) return;
  throw RunError(fmt::format(
      "{}: the record has grown since the job read it as the last of its file. Move the job past it with `etl-engine "
      "checkpoint rewind`; and raise file_settle_time, or write files under a name that begins with a dot and rename "
      "them",
      file.Describe(offset)));
}

void CutLastRange(const FileLayout& layout, std::vector<FileRange>& ranges) {
  const InputFile& file = *ranges.back().file;
  const int64_t range_bytes = std::max(kSmallestRangeBytes, file.size / kMostRangesOfFile + 1);
  if (ranges.back().next + range_bytes >= file.size) return;
  FileReader lines(file);
  FileRange scanned = ranges.back();
  RangeReader records(layout, scanned, {.keep_checksum = false});
  while (ranges.back().next + range_bytes < file.size) {
    const int64_t target = ranges.back().next + range_bytes;
    // Only a pass from a known start tells which line breaks are inside quotes.
    while (!layout.framing.is_by_line() && scanned.next < target) records.Next();
    const int64_t end = layout.framing.is_by_line() ? lines.NextLineStart(target) : scanned.next;
    if (end == file.size) return;
    ranges.back().end = end;
    ranges.push_back({.file = &file, .index = ranges.size(), .begin = end, .next = end, .end = file.size});
  }
}

FileRange ReadUpTo(const FileLayout& layout, const InputFile& file, int64_t offset, bool growing) {
  FileRange range = layout.WholeRange(file);
  if (offset == 0) return range;
  if (layout.IsSeekable(file) && layout.framing.is_by_line() && !growing) {
    FileReader reader(file);  // This way also leads past a line that is too long to read.
    range.next = reader.NextLineStart(offset);
    range.checksum = ChecksumOf(reader, 0, range.next);
    return range;
  }
  RangeReader reader(layout, range, {.growing = growing});
  while ((range.records || range.next < offset) && reader.Next() != nullptr) {
  }
  return range;
}

}  // namespace etl::file

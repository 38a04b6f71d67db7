#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "connectors/file/input_file.h"
#include "engine/plugin/source.h"

namespace etl::file {

/// Whole lines of a file, which one lane reads in order.
struct FileRange {
  /// Such as "day1/orders.json#0".
  std::string Name() const;
  Position ToPosition() const;
  void AddToChecksum(std::string_view bytes);

  const InputFile* file = nullptr;
  size_t index = 0;  // Among the ranges of its file.
  int64_t begin = 0;
  int64_t next = 0;  // The first byte that has not been read.
  int64_t end = 0;
  uint32_t checksum = 0;  // The CRC-32 of the bytes from `begin` to `next`.
};

/// Cuts the files into ranges, in a way that depends only on their content and on the `saved` positions.
///
/// What an earlier run has read must be unchanged, or this throws RunError. All that follows the last byte read is cut
/// afresh, so a file may have grown, or have been mended there.
std::vector<FileRange> CutIntoRanges(std::span<const InputFile> files, const Positions& saved);

/// As Source::Measure, with one split for each file at or below `path`: how many of its bytes were read.
Progress MeasureFiles(const std::string& path, const Positions& saved);

/// As Source::Seek. An offset counts bytes, and must be the start of a line.
Positions SeekFiles(std::span<const InputFile> files, const Positions& saved, const SeekTarget& target);

}  // namespace etl::file

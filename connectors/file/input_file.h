#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/data/batch.h"

namespace etl::file {

/// A file as it was when the source found it. A position in it is a byte offset.
struct InputFile final : Split {
  std::string Name() const override { return name; }
  /// Gives the path and the line, which it counts by reading the file up to there.
  std::string Describe(int64_t position) const override;

  std::string path;
  std::string name;  // Below the source's path, and valid UTF-8.
  int64_t size = 0;
  uint64_t inode = 0;
};

/// The file at `path`, or the files below it in the order of their names, less hidden ones and _SUCCESS.
/// Throws RunError if something there is missing, or is neither a file nor a folder.
std::vector<InputFile> FindInputFiles(const std::string& path);

/// Reads a file at any offset. A failure throws RunError, as does a file that has been replaced or cut short.
class FileReader {
 public:
  explicit FileReader(const InputFile& file);
  FileReader(const FileReader&) = delete;
  FileReader& operator=(const FileReader&) = delete;
  ~FileReader();

  /// Appends exactly `size` bytes.
  void Read(int64_t offset, size_t size, std::string& out) const;

  /// The next piece of the bytes from `begin` to `end`: at least one, unless there are none. Valid until the next call.
  std::string_view ReadBlock(int64_t begin, int64_t end);

  /// The first start of a line at or after `offset`, or else the end of the file.
  int64_t NextLineStart(int64_t offset);

 private:
  const InputFile& file_;
  int descriptor_;
  std::string block_;
};

/// Throws RunError, naming what the file is instead, if its first bytes show that it is not UTF-8 text.
void CheckIsUtf8Text(const InputFile& file);

/// Streams the lines of a part of a file. Its memory grows only with the longest line.
class LineReader {
 public:
  /// A line longer than `longest_line` throws RunError.
  LineReader(const InputFile& file, int64_t begin, int64_t end, size_t longest_line);

  /// The next line with its line break, if it has one; empty at the end. Valid until the next call.
  std::string_view Next();

 private:
  const InputFile& file_;
  FileReader reader_;
  int64_t next_read_;
  int64_t end_;
  size_t longest_line_;
  std::string buffer_;  // The bytes just before next_read_.
  size_t taken_ = 0;
};

}  // namespace etl::file

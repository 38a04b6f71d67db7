#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "connectors/file/source/archive_reader.h"
#include "connectors/file/source/byte_streams.h"
#include "connectors/file/source/file_filter.h"
#include "connectors/file/source/file_range.h"
#include "connectors/file/source/record_cutter.h"

namespace etl::file {

/// How the files of a table hold their records.
struct FileLayout {
  /// Of the file or member of that name. Never kByName.
  Compression CompressionOf(std::string_view name) const {
    if (compression != Compression::kByName) return compression;
    return name.ends_with(".gz")    ? Compression::kGzip
           : name.ends_with(".zst") ? Compression::kZstd
                                    : Compression::kNone;
  }
  /// Whether a record is found by its offset in the file.
  bool IsSeekable(const InputFile& file) const {
    return archive == Archive::kNone && CompressionOf(file.path) == Compression::kNone && charset.is_utf8() &&
           container == nullptr;
  }
  /// A range of the whole file, of which nothing has been read.
  FileRange WholeRange(const InputFile& file) const {
    return {.file = &file, .end = file.size, .records = IsSeekable(file) ? std::nullopt : std::optional<int64_t>(0)};
  }

  Archive archive = Archive::kNone;    // Never kGzip, which is a compression.
  std::optional<NamePattern> members;  // Present for an archive.
  bool reads_hidden_members = false;
  Compression compression = Compression::kNone;  // Of the file, or of each member.
  std::optional<int64_t> max_unpacked_bytes;
  const InputFormat* container = nullptr;  // If its files are not text.
  Charset charset;
  Framing framing;
  size_t longest_record = kMaxRecordBytes;
};

/// A member of an archive, or all of a file that is not seekable. A position in it is the number of a line or record.
class UnpackedSplit final : public Split {
 public:
  static constexpr std::string_view kBeforeMember = "//";  // No path has it.

  UnpackedSplit(const InputFile& file, std::string member) : file_(file), member_(std::move(member)) {}

  std::string Name() const override;
  std::string Describe(int64_t position) const override;

 private:
  const InputFile& file_;
  std::string member_;
};

struct FileRecord {
  std::string_view text;
  const Split* split = nullptr;
  int64_t position = 0;
  bool is_first = false;  // Of its file or member.
  bool is_old = false;    // An earlier reader took it, and this one passes it on the way to its place.
};

/// Gives the records of a range, and moves the range past each. Failures throw RunError with their place.
class RangeReader {
 public:
  struct Mode {
    bool keep_checksum = true;
    bool growing = false;                         // The range then ends before a record that lacks its end.
    std::deque<UnpackedSplit>* splits = nullptr;  // Keeps the records' splits, if they must outlive the reader.
  };

  /// The references outlive the reader. Throws FileMoved if the file is not there any more.
  RangeReader(const FileLayout& layout, FileRange& range, Mode mode);
  RangeReader(const RangeReader&) = delete;
  RangeReader& operator=(const RangeReader&) = delete;

  /// Blank lines too. Valid until the next call; null at the end.
  const FileRecord* Next();

 private:
  bool NextByOffset();
  bool NextByCount();
  bool NextOfMember();
  bool OpenNextMember();
  std::optional<std::string> FindNextMember();

  const FileLayout& layout_;
  FileRange& range_;
  Mode mode_;
  bool seekable_;
  FileRecord record_;
  std::deque<UnpackedSplit> own_splits_;
  int64_t records_ = 0;
  int64_t members_ = 0;
  std::string left_out_;  // The first member that was not read.
  int64_t next_position_ = 0;

  FileBytes bytes_;
  UnpackLimit limit_;
  std::optional<ArchiveReader> archive_;
  std::unique_ptr<ByteStream> decompressed_;
  std::unique_ptr<ByteStream> text_;
  std::optional<RecordCutter> cutter_;
  std::unique_ptr<ContainerReader> container_;
};

}  // namespace etl::file

#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "engine/data/batch.h"
#include "engine/io/remote/store.h"
#include "engine/run_error.h"

namespace etl::file {

/// What stays the same when a file is renamed. The inode alone will not do, since a new file soon gets it again.
struct FileIdentity {
  int64_t inode = 0;
  int64_t born_ns = 0;  // Zero if the file system does not tell.

  friend auto operator<=>(const FileIdentity&, const FileIdentity&) = default;
};

/// A file as it was when the source found it. A position in it is a byte offset.
struct InputFile final : Split {
  std::string Name() const override { return name; }
  /// Gives the path and the line, which it counts by reading the file up to there; in a store, the offset.
  std::string Describe(int64_t position) const override;

  std::string path;
  std::string name;  // Below the source's path, and valid UTF-8.
  int64_t size = 0;
  int64_t modified_ns = 0;  // Since 1970.
  FileIdentity identity;
  bool has_lines = true;                 // Whether line breaks end its records.
  std::shared_ptr<remote::Store> store;  // Null on this machine.
  std::string version;                   // In the store.
};

/// A file is no longer what it was when it was found.
class FileMoved : public RunError {
 public:
  using RunError::RunError;
};

/// The file at `path`, or the files below it in the order of their names, less hidden ones and _SUCCESS.
/// Throws RunError if something there is missing, or is neither a file nor a folder.
std::vector<InputFile> FindInputFiles(const std::string& path, bool recursive = true);

struct ListingRules {
  std::function<bool(const std::string& name)> enters;  // A folder, by its path below the one that is listed.
  std::function<bool(const std::string& path)> takes;   // Anything else. What it does not take is no fault.
  std::shared_ptr<remote::Store> store;                 // Null for this machine.
  bool may_vanish = false;  // Whether a path in a store without folders may have nothing below it.
};
std::vector<InputFile> FindInputFiles(const std::string& path, const ListingRules& rules);

/// Reads a file at any offset. A failure throws RunError: FileMoved if the file is gone, replaced or cut short.
class FileReader {
 public:
  explicit FileReader(const InputFile& file);
  FileReader(const FileReader&) = delete;
  FileReader& operator=(const FileReader&) = delete;
  ~FileReader();

  /// Fills the buffer.
  void Read(int64_t offset, std::span<char> buffer) const;

  /// The next piece of the bytes from `begin` to `end`: at least one, unless there are none. Valid until the next call.
  std::string_view ReadBlock(int64_t begin, int64_t end);

  /// The first start of a line at or after `offset`, or else the end of the file.
  int64_t NextLineStart(int64_t offset);

 private:
  const InputFile& file_;
  int descriptor_ = -1;
  std::unique_ptr<ReadableFile> in_store_;  // In place of the descriptor.
  std::string block_;
};

}  // namespace etl::file

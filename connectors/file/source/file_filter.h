#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "connectors/file/input_file.h"
#include "connectors/file/source/options.h"
#include "engine/data/name_pattern.h"

namespace etl::file {

/// Whether the pattern matches the whole of the path, or of its last part.
bool MatchesNameOrPath(const NamePattern& pattern, std::string_view path);

/// Which files a table has, and in what order.
class FileFilter {
 public:
  /// Throws JobError.
  explicit FileFilter(const SourceOptions& options);

  const std::string& path() const { return path_; }
  /// As FindInputFiles.
  std::vector<InputFile> List() const;

 private:
  bool Takes(const InputFile& file) const;

  std::string path_;
  std::optional<NamePattern> pattern_;
  std::optional<NamePattern> folder_pattern_;
  std::string extension_;
  std::vector<std::string> partitions_;
  int64_t modified_from_ns_;
  int64_t modified_before_ns_;
  bool recursive_;
  bool newest_first_;
};

}  // namespace etl::file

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
  /// Whether anything is at the path.
  bool Exists() const;
  /// In a store without folders, so is a path with nothing at it.
  bool IsFolder() const;
  /// As FindInputFiles, with ListingRules::may_vanish.
  std::vector<InputFile> List(bool may_vanish = false) const;

 private:
  bool Takes(const InputFile& file) const;

  std::string path_;
  std::shared_ptr<remote::Store> store_;  // Null for this machine.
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

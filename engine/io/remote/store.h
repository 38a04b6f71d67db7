#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/io/file_system.h"

namespace etl::remote {

struct Entry {
  std::string name;  // Within its folder. Only a listing gives it.
  bool is_folder = false;
  int64_t size = 0;
  int64_t modified_ms = 0;  // Since 1970.
  std::string version;      // Differs once another file has taken its place.
};

/// One bucket of S3, or one HDFS. A path is a whole URL in the form of NormalUrl, so messages can quote it.
///
/// Each call is tried again after a passing fault, and has its effect once even if an answer was lost. A fault that
/// outlasts the retries throws PassingError, and the call may or may not have had its effect; any other throws
/// RunError. Safe on any thread.
class Store {
 public:
  virtual ~Store() = default;

  /// Otherwise a folder exists just as long as a file is below it.
  virtual bool has_folders() const = 0;

  virtual std::optional<Entry> Stat(const std::string& path) = 0;
  /// Sorted by name; nothing if the folder does not exist.
  virtual std::vector<Entry> List(const std::string& folder) = 0;
  /// Exactly those bytes, at least one. Nothing if the file is gone, is too short, or is no longer of `version`, unless
  /// that is empty.
  virtual std::optional<std::string> Get(const std::string& path, int64_t offset, size_t size,
                                         const std::string& version) = 0;

  /// The file appears whole, and replaces any of that name. A killed process may leave a file whose name is that of
  /// `path` with more after it.
  virtual void Put(const std::string& path, ReadableFile& content) = 0;
  /// As Put, but replaces nothing. False if the file exists, which a try whose answer was lost may have brought about.
  virtual bool PutIfAbsent(const std::string& path, std::string_view bytes) = 0;
  /// `to` appears whole, and replaces any file of that name. A crash may leave `from` too; then move it again.
  virtual void Move(const std::string& from, const std::string& to) = 0;
  /// Removes a file or an empty folder, if it exists.
  virtual void Remove(const std::string& path) = 0;
  virtual void MakeFolders(const std::string& folder) = 0;
};

}  // namespace etl::remote

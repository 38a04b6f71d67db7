#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "engine/checkpoint/remote/index.h"
#include "engine/io/remote/store.h"

namespace etl::checkpoint {

/// The objects of a checkpoint folder in a store: numbered indexes, of which the highest counts, and the blobs that
/// they name. The store lets only one process create each number, which is all the locking there is. Throws RunError.
class IndexLog {
 public:
  IndexLog(std::shared_ptr<remote::Store> store, std::string folder)
      : store_(std::move(store)), folder_(std::move(folder)) {}

  const std::shared_ptr<remote::Store>& store() const { return store_; }
  const std::string& folder() const { return folder_; }

  /// `known` saves reading an index again.
  FolderIndex Latest(const FolderIndex& known = {}) const;
  int64_t LatestSequence() const;

  /// Writes the index, which must follow the latest. If it then is the latest, returns the paths of those before it.
  /// Otherwise another process has the folder, and may or may not have seen this index.
  std::optional<std::vector<std::string>> Append(const FolderIndex& index) const;
  /// Throws unless the store refuses to create this appended index a second time.
  void RequireExclusiveWrites(const FolderIndex& index) const;

  static std::string BlobName(int64_t term, int64_t number);
  std::string PathOfBlob(const std::string& name) const { return folder_ + "/blobs/" + name; }
  /// The paths of the blobs that earlier terms wrote and the index does not name. No later index can name them.
  std::vector<std::string> Orphans(const FolderIndex& index) const;

 private:
  std::string PathOfIndex(int64_t sequence) const;
  std::optional<std::string> ReadWhole(const std::string& path) const;
  void RequireNoRemains() const;

  std::shared_ptr<remote::Store> store_;
  std::string folder_;
};

}  // namespace etl::checkpoint

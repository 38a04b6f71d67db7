#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/exactly_once/target.h"
#include "engine/io/file_system.h"

namespace etl {

/// A job's spools, in a folder for each epoch.
///
/// Beside a spool may lie its late refusals: rows that the target took at first, and refused when they were sent again
/// after their writer had prepared. They wait there until the next epoch has made dead letters of them.
class SpoolFolder {
 public:
  SpoolFolder(FileSystem& files, std::string path) : files_(files), path_(std::move(path)) {}

  FileSystem& files() const { return files_; }
  std::string FolderOf(Epoch epoch) const;
  std::string SpoolOf(Epoch epoch, const MarkerKey& writer) const;

  /// Late refusals are a spool of this table, whose one column is the cause.
  static const TablePtr& RefusalTable();
  /// Where a replay collects them.
  std::string RefusalDraftOf(Epoch epoch, const MarkerKey& writer) const;
  /// Durably makes the draft count, or if it is not `drafted`, says that there are none. For a decided epoch, just
  /// before its commit.
  void PublishRefusals(Epoch epoch, const MarkerKey& writer, bool drafted) const;

  using RefusalHandler = std::function<void(const std::string& sink, const Origin& origin, std::string_view cause)>;
  /// Goes through the late refusals of all epochs that are still here.
  void ForEachRefusal(const RefusalHandler& handler) const;

  /// Durably removes the folders of the epochs that the predicate picks.
  void RemoveEpochs(const std::function<bool(Epoch)>& predicate) const;
  /// Removes the spools of a committed epoch, and leaves its late refusals. Says whether there are any.
  bool RemoveSpools(Epoch epoch) const;
  std::vector<Epoch> Epochs() const;

 private:
  FileSystem& files_;
  std::string path_;
};

}  // namespace etl

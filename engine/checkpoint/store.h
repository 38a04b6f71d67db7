#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/checkpoint/format.h"
#include "engine/io/file_system.h"

namespace etl::checkpoint {

/// What earlier runs left for this one to resume from.
struct Saved {
  Metadata metadata;
  /// The last decided epoch, or epoch 0, with a position for every split that was ever started.
  /// It stages nothing if every sink is known to have committed it.
  Manifest manifest;
};

/// One job's checkpoint folder, locked for as long as this lives. Each write is atomic, and durable when it returns.
/// Throws RunError on any failure.
class Store {
 public:
  Store(FileSystem& files, std::string folder);

  const std::string& folder() const { return folder_; }
  std::string spool_folder() const;

  /// Nothing if no run has begun here, or the last one finished; the folder is then cleared for a new job.
  std::optional<Saved> Load();

  /// Remembers where the splits of a source begin. Those that were recorded before keep their first start.
  void RecordStart(const std::string& source, const Positions& positions);
  /// Forgets where they began before.
  void ReplaceStart(const std::string& source, const Positions& positions);
  /// Call it after RecordStart for each of its sources.
  void WriteMetadata(const Metadata& metadata);
  /// After this, the epoch's rows will be committed, by this run or the next.
  void Decide(const Manifest& manifest);
  /// Every sink has committed the epoch. Also prunes old epochs.
  void MarkCommitted(Epoch epoch);

 private:
  void RefuseForeignFolder() const;
  std::string PathOf(std::string_view subfolder, std::string_view name) const;
  std::string StartPath(const std::string& source) const;
  std::string ReadExpected(const std::string& path) const;
  void WriteAtomically(const std::string& path, std::string_view bytes);
  std::vector<Epoch> Epochs(std::string_view subfolder) const;
  Manifest LoadLastEpoch() const;
  void Clear();

  FileSystem& files_;
  std::string folder_;
  std::unique_ptr<FileLock> lock_;
};

/// A name as one component of a path: `/`, `%`, control characters and a leading dot are percent-encoded.
std::string AsFileName(std::string_view name);

}  // namespace etl::checkpoint

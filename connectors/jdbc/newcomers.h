#pragma once

#include <cstdint>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>

#include "connectors/jdbc/change_encoder.h"
#include "engine/plugin/sink.h"

namespace etl::jdbc {

/// The rows that an update has moved onto a key that was taken.
///
/// `SET id = id + 1` may be logged with the lowest id first. Row 1 then arrives at key 2 before row 2 leaves it, and
/// that -U must not delete the newcomer. Safe on any thread.
///
/// Nothing is undone at a rollback or a restart. What is noted too early about a key does no harm, since the change
/// that it came from is applied again, and settles that key.
class Newcomers {
 public:
  /// Reads what earlier runs of the job have saved, unless their `statement` was another. Throws RunError.
  void Load(const SinkRun& run, std::string_view statement);
  /// Durably, if the job has checkpoints. Must come between an epoch's last change and its decision.
  void Save();
  /// Whether a later change may need what is known here.
  bool AreNeeded();

  /// The change is stored. `displaces` says whether it is such a row.
  void Note(const Change& change, int64_t position, bool displaces);
  /// Whether this -U is of the row that a newcomer has replaced. One record never updates a row twice.
  bool HaveReplaced(const Change& leaving, int64_t position);

 private:
  struct Newcomer {
    uint64_t image;
    int64_t position;
  };
  using ByKey = std::unordered_map<uint64_t, Newcomer>;

  void Add(uint64_t key, Newcomer newcomer);

  // Set by Load.
  FileSystem* files_ = nullptr;
  std::string folder_;
  std::string path_;
  uint64_t owner_ = 0;

  std::mutex mutex_;  // Guards the rest.
  ByKey recent_;
  ByKey earlier_;  // Dropped when `recent_` is full.
  bool unsaved_ = false;
  bool keys_move_ = false;  // Until a -U comes, they are only updates that lack their old rows, and not worth saving.
};

}  // namespace etl::jdbc

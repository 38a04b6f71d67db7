#pragma once

// The runtime's side of state: its memory, its disk and its checkpoints.

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "engine/io/file_system.h"
#include "engine/state/tables.h"

namespace etl::state {

struct Usage {
  int64_t memory_bytes = 0;
  int64_t disk_bytes = 0;  // Of what did not fit in memory. The files of checkpoints do not count.
};

/// What a worker's state was at a barrier.
struct Cut {
  std::vector<Segment> segments;  // Read in this order, they give the state.
  /// Must have returned before the epoch is decided. Any thread may call it, while the worker goes on.
  std::function<void()> make_durable;
};

/// The state of one worker of one operator. Used by one thread at a time.
class Store : public Tables {
 public:
  /// Ends that epoch. Takes a time that is bounded whatever the size of the state. Needs a checkpoint folder.
  virtual Cut TakeCut(int64_t epoch) = 0;
  virtual Usage usage() const = 0;
};

struct StoreOptions {
  std::string id;  // Tells the job's operators apart, and may be part of a file's name.
  GroupRange groups;
  int64_t first_epoch = 1;
  /// The segments of all of the operator's workers at the last checkpoint, however many those were.
  std::vector<Segment> saved;
  std::optional<int64_t> ttl_ms;
  std::stop_token failed;  // Ends a long restore, with a RunError.
  bool transient = false;  // It logs nothing, and takes no cut.
};

struct BackendOptions {
  int64_t memory_bytes = 0;  // For all stores together.
  int stores = 1;            // How many will be opened.
  std::string folder;        // For the files of checkpoints, or empty if the job takes none.
  std::string spill_folder;  // Made when first needed, and of no use after the run. Whatever it holds is removed.
  std::function<int64_t()> now_ms;  // The clock of expiry, if it is not the system's.
};

/// What the stores of one run share. Safe on any thread, and outlives them.
class Backend {
 public:
  virtual ~Backend() = default;

  /// Reads the saved state of its groups. Throws RunError, naming the file, if one is damaged or missing.
  virtual std::unique_ptr<Store> Open(const StoreOptions& options) = 0;
};

std::unique_ptr<Backend> MakeBackend(FileSystem& files, BackendOptions options);

/// The epoch in which a file of the state folder was written, or nothing if that is no such name.
std::optional<int64_t> EpochOfFile(std::string_view name);

/// The message, with the ways out, for a file of the state folder. `fault` is as "is missing".
std::string DescribeLostFile(std::string_view path, std::string_view fault);

}  // namespace etl::state

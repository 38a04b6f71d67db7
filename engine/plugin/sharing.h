#pragma once

// What plugins bring to a job whose processes share its input; docs/consumer-groups.md gives the protocol. A process
// reads one share in each run, and a change of its share ends that run.

#include <cstdint>
#include <exception>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "engine/plugin/source.h"
#include "engine/run_error.h"

namespace etl {

/// The next offset to read, by the name of its split.
using Offsets = std::map<std::string, int64_t>;

/// The process can commit no more for its share. It goes on with what the group gives it next.
class ShareLost : public PassingError {
 public:
  using PassingError::PassingError;
};

class Membership;

/// The splits that the group has given to one run.
struct Share {
  Membership* member = nullptr;
  std::string group;
  std::string input;  // Tells inputs apart whose splits have the same names.
  std::vector<std::string> splits;
  bool leads = false;  // It has the first split of all, and so decides where a new group starts.
};

/// Where the offsets of a group are kept. Used by one thread at a time, and only for a share that has splits.
class OffsetStore {
 public:
  virtual ~OffsetStore() = default;

  /// Whether it has an offset for any split, in this share or another.
  virtual bool HasBegun(const Share& share) = 0;
  /// Waits until no earlier owner of the splits can commit any more, and only then reads their offsets.
  virtual Offsets Claim(const Share& share) = 0;
  /// Stores all of the offsets or none. They are the claimed share's, or those with which the group begins. After a
  /// failure only the next Claim can tell which it was.
  virtual void Commit(const Offsets& offsets) = 0;
};

/// The place of one process in its group. It outlasts the runs and their plans, and destroying it leaves the group.
/// As a store it has the group's own offsets. Calls come one at a time.
class Membership : public OffsetStore {
 public:
  /// Hears, on any thread, that the share is to change: null if the run may still commit, and else why not.
  using Listener = std::function<void(std::exception_ptr failure)>;

  /// What the group has given to the process by now, perhaps nothing. It gives up none of that until Release.
  virtual Share Take(Listener listener) = 0;
  /// The run can commit no more. The listener is not called after this.
  virtual void Release() = 0;

  /// Where the job's options have it begin, in the splits of all shares.
  virtual Offsets StartOffsets() = 0;
  virtual Offsets FirstOffsets(std::span<const std::string> splits) = 0;

  /// As Commit, but tries only briefly. Says whether it has succeeded.
  virtual bool TryCommit(const Offsets& offsets) = 0;

  virtual Positions ToPositions(const Offsets& offsets) const = 0;
  virtual Offsets ToOffsets(const Positions& positions) const = 0;
};

/// A Source that processes can share. In such a job it reads just the splits of SourceRun::saved.
class SharedSource {
 public:
  virtual ~SharedSource() = default;

  /// Why its options do not allow that, with the mend. Empty if they do.
  virtual std::string ObstacleToSharing() const = 0;
  /// Connects, and begins to join.
  virtual std::unique_ptr<Membership> Join() const = 0;
};

/// A Sink that has a say in whether its job may be shared. Any other may be, unless it is exactly once.
class SharedSink {
 public:
  virtual ~SharedSink() = default;

  /// As in SharedSource.
  virtual std::string ObstacleToSharing() const = 0;
  /// Of an open, transactional sink in such a job. Its Commit also commits the rows of the epoch.
  virtual OffsetStore& offset_store() = 0;
};

}  // namespace etl

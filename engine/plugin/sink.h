#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "engine/data/batch.h"
#include "engine/io/file_system.h"
#include "engine/plugin/step_context.h"

namespace etl {

/// Names of what a sink has stored but not yet made visible, such as files. The epoch's checkpoint holds them.
using Staged = std::vector<std::string>;

/// One stream of rows into a sink. All calls come from one thread. Destroying it drops what was not prepared.
class SinkWriter {
 public:
  virtual ~SinkWriter() = default;

  /// Takes rows of the current epoch; the batch is not empty. Blocks while the target is slow, which slows the source.
  virtual void Write(const Batch& batch) = 0;

  /// Called after each Write, and when the time that it last returned has come. Returns when to be called next.
  virtual Deadline Tick() { return kNever; }

  /// Ends the epoch. Returns only when every row written so far is durable in the target or has been rejected.
  virtual Staged Prepare(Epoch epoch) = 0;
};

/// How rows reach the writers of a sink.
struct Routing {
  /// Fills in one well-mixed hash for each row; rows with equal hashes reach one writer, in order. Called on all lanes
  /// at once. Without it, any writer may take any row.
  std::function<void(const Batch& batch, std::span<uint64_t> hashes)> hash_keys;
  /// Whether the target takes only one writer, whatever the job's parallelism.
  bool single_writer = false;
};

/// What a sink learns about the run before its first row.
struct SinkRun {
  std::string id;       // Of this sink of this job: letters, digits and '-'. The same in every run that resumes.
  Epoch first_epoch;    // Of this run. A run that did not decide this epoch may have staged some of it.
  int parallelism;      // The most writers that the sink will be asked for.
  size_t buffer_bytes;  // What all its writers together may hold in memory. Outranks the sink's own batch size.
  FileSystem& files;
  StepContext& context;
};

/// Where rows go. Constructing one checks its options against its input and connects to nothing.
///
/// All calls but the writers' come from one thread. Writers are destroyed before their sink.
class Sink {
 public:
  virtual ~Sink() = default;

  /// The input fields that it reads.
  virtual FieldUse InputUse() const { return FieldUse::Whole(); }

  /// Connects, and creates the target if it is missing. `decided` is what the last decided epoch staged, if its commit
  /// may not have finished: commit it, then drop whatever else earlier runs with this id left staged.
  virtual Routing Open(const SinkRun& run, const Staged& decided) = 0;

  /// Writers count from 0.
  virtual std::unique_ptr<SinkWriter> CreateWriter(int index) = 0;

  /// The epoch is decided: makes visible, durably, what all writers staged in it. They write the next one meanwhile.
  virtual void Commit(Epoch /*epoch*/, const Staged& /*staged*/) {}

  /// The run has failed and no later run will resume it: drops all that is staged. The writers are gone by now.
  virtual void Abandon() {}
};

}  // namespace etl

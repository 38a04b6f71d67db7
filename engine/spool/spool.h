#pragma once

// A spool holds the rows that one writer was given in one epoch, so that they can be sent again without being computed
// again. docs/checkpoint-format.md describes the file.

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/data/batch.h"
#include "engine/io/file_system.h"

namespace etl {

/// Whose rows a spool holds.
struct SpoolHeader {
  std::string sink;  // Its stable name.
  int64_t writer = 0;
  int64_t epoch = 0;

  friend bool operator==(const SpoolHeader&, const SpoolHeader&) = default;
};

/// Writes a spool. Every failure throws RunError. Used by one thread.
class SpoolWriter {
 public:
  /// Replaces any file at `path`. All batches will have the columns of `table`.
  SpoolWriter(FileSystem& files, const std::string& path, const SpoolHeader& header, const Table& table);
  ~SpoolWriter();

  /// Stores the rows with their kinds and origins. Rows are numbered from 0 through the whole spool.
  void Append(const Batch& batch);
  /// Hands all that was appended to the file system, where a reader can see it, and returns the file's size.
  int64_t Flush();
  /// Ends the spool and makes its content durable. `rejected` are the numbers, ascending, of rows never to be sent.
  void Seal(std::span<const int64_t> rejected);

 private:
  class Implementation;
  std::unique_ptr<Implementation> implementation_;
};

/// Reads a spool in bounded memory. Throws RunError, naming the file, if it is missing or damaged, comes from a later
/// release, or has other columns than `table`; no row of a damaged part is returned. Used by one thread.
class SpoolReader {
 public:
  /// Reads a sealed spool, which must be whole; or, of one that is still being written, up to a size that Flush gave.
  SpoolReader(FileSystem& files, const std::string& path, TablePtr table, std::optional<int64_t> flushed_size = {});
  ~SpoolReader();

  const SpoolHeader& header() const;
  /// As given to Seal; empty if the spool is read up to a flushed size.
  const std::vector<int64_t>& rejected() const;

  /// The next rows, rejected ones too, or nothing at the end. Their splits and routes live as long as the reader.
  std::optional<Batch> Next();

 private:
  class Implementation;
  std::unique_ptr<Implementation> implementation_;
};

}  // namespace etl

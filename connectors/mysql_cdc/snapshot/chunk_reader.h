#pragma once

#include <atomic>
#include <future>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "connectors/mysql_cdc/doorbell.h"
#include "connectors/mysql_cdc/snapshot/key_order.h"
#include "connectors/mysql_cdc/snapshot/packed_rows.h"

namespace etl::cdc {

/// The rows of a range of keys. Each chunk is as it was at some moment after the position that was asked for.
struct Window {
  static constexpr size_t kUsualBytes = size_t{8} << 20;
  static constexpr size_t kMostBytes = size_t{64} << 20;

  Key up_to;  // Without values if the range has no end.
  std::vector<PackedRows> chunks;
  bool too_large = false;  // Then rows are missing.
};

/// Reads chunks side by side, each on a thread and a session of its own.
class ChunkReader {
 public:
  struct Request {
    TableState table;  // The window begins after its `read_to`. If it has no key, the window is all of it.
    KeyOrder order;
    BinlogPosition after;
    size_t chunk_rows;
  };

  /// Rings when a window is ready.
  ChunkReader(jdbc::Endpoint endpoint, size_t chunks, Doorbell& doorbell);
  ~ChunkReader();

  size_t chunks() const { return sessions_.size() - 1; }

  /// One at a time.
  void Begin(Request request);
  bool busy() const { return reader_.joinable(); }
  /// Nothing until it is ready. Throws jdbc::DatabaseError and RunError.
  std::optional<Window> Take();

 private:
  Window Read(const Request& request);
  /// Nothing if it is too large.
  std::optional<PackedRows> ReadChunk(size_t session, const std::string& sql, size_t most_bytes);
  Server& Session(size_t index);

  const jdbc::Endpoint endpoint_;
  Doorbell& doorbell_;
  std::mutex mutex_;                               // Guards the pointers to the sessions.
  std::vector<std::unique_ptr<Server>> sessions_;  // The first finds the bounds of the chunks.
  std::atomic<bool> closing_ = false;
  std::future<Window> window_;
  std::thread reader_;
};

}  // namespace etl::cdc

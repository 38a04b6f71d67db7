#pragma once

#include <cstddef>
#include <exception>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "connectors/mysql_cdc/parcel.h"
#include "connectors/mysql_cdc/snapshot/chunk_reader.h"

namespace etl::cdc {

/// Weaves the rows that the tables hold into the stream of their changes, with no lock. It goes in rounds:
///
/// 1. The stream waits between two transactions, and a window of the next keys is read.
/// 2. The stream goes on to where the binlog ended after that. A change to a row that has gone out is passed on, one
///    in the window is made there, and one beyond it is dropped.
/// 3. The window is now just as the table is at that place, and goes out as inserts.
///
/// Making a change that the window already has does no harm, since each holds the whole row.
class Snapshot {
 public:
  /// All that it is given outlives it. It moves the tables' states. Every call may throw jdbc::DatabaseError.
  Snapshot(std::vector<TableState>& tables, Server& server, ChunkReader& reader, size_t chunk_rows);

  bool complete() const { return !reader_.busy() && !round_end_; }
  /// Whether the stream must wait.
  bool IsReading();
  /// Where the stream has to come to, if it need not wait.
  const std::optional<Coordinates>& round_end() const { return round_end_; }

  /// Whether any change to the table could matter now.
  bool Wants(size_t table) const { return tables_[table].has_sent_rows() || (window_ && table == table_); }
  /// For a table whose snapshot is not done. The change is held until Release.
  void Hold(size_t table, const Change& change);
  void Release(ParcelBuilder& out);
  /// The table has changed in a way that no event shows, so a window of it is of no use.
  void Spoil(size_t table) { spoiled_ |= table == table_; }

  /// At the round's end, after Release. Begins the next, with chunks of at most so many rows. Gives the table that has
  /// moved, if one has.
  std::optional<size_t> EndRound(const BinlogPosition& position, size_t most_rows, ParcelBuilder& out);

 private:
  struct Held {
    struct Entry {
      std::optional<size_t> before;  // Places in `rows`.
      std::optional<size_t> after;
      int64_t position;
      int64_t time_ms;
    };

    PackedRows rows;
    std::vector<Entry> changes;
  };

  void Sort(size_t table, const Held& held, ParcelBuilder& out);
  void SendWindow(ParcelBuilder& out);
  void FitChunks();
  const KeyOrder& OrderOf(size_t table);

  std::vector<TableState>& tables_;
  Server& server_;
  ChunkReader& reader_;
  const size_t most_chunk_rows_;
  std::map<size_t, KeyOrder> orders_;
  std::map<size_t, Held> held_;

  std::optional<size_t> table_;  // Of the round. The first has none, and only lets the stream catch up.
  size_t chunk_rows_ = 0;
  int spoiled_rounds_ = 0;
  std::optional<Coordinates> round_end_;
  std::optional<Window> window_;
  std::exception_ptr failure_;  // Of the read. It is void if the stream meets a change of the table's columns.
  bool spoiled_ = false;
  PackedRows patches_;
  std::map<std::string, std::optional<size_t>> patched_;  // By the key's identity: its last row, unless it is gone.
};

}  // namespace etl::cdc

#pragma once

#include <absl/time/time.h>

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "connectors/jdbc/source/row_builder.h"
#include "connectors/mysql_cdc/captured_table.h"

namespace etl::cdc {

/// The rows of one table. A position is a place in the binlog, or minus the row's number in the snapshot.
class TableSplit final : public Split {
 public:
  /// `binlog` is the name of any of the server's files.
  TableSplit(std::string table, std::string_view binlog);

  static int64_t FirstPositionOf(std::string_view file);

  std::string Name() const override { return table_; }
  std::string Describe(int64_t position) const override;

 private:
  std::string table_;
  std::string file_stem_;
};

/// An insert, a delete or an update: an image that it lacks has no cells.
struct Change {
  std::span<const jdbc::Cell> before;
  std::span<const jdbc::Cell> after;
  int64_t position = 0;
  int64_t time_ms = 0;
};

/// The rows between two positions of the source. Each table's are in order.
struct Parcel {
  struct BadRow {
    Origin origin;  // Without its record.
    std::string record;
    std::string cause;
  };

  std::deque<Batch> batches;
  std::vector<BadRow> bad_rows;
  Positions positions;  // After the rows: those that have moved.
};

/// What makes rows of changes. All of it outlives the builders.
struct RowLayout {
  std::span<const CapturedTable> tables;
  std::span<const TableSplit> splits;  // One for each table.
  absl::TimeZone zone;
  bool keeps_records = false;
};

class ParcelBuilder {
 public:
  explicit ParcelBuilder(const RowLayout& layout) : layout_(layout) {}

  /// If only one image of an update is a good row, it becomes a delete or an insert.
  void Add(size_t table, const Change& change);
  Parcel Finish();

 private:
  struct OpenBatch {
    jdbc::RowBuilder rows;
    std::vector<RowKind> kinds;
  };

  bool AddRow(size_t table, OpenBatch& batch, RowKind kind, std::span<const jdbc::Cell> row, const Change& change);
  std::span<const jdbc::Cell> InJobsZone(const TableDefinition& table, std::span<const jdbc::Cell> row);
  void Close(OpenBatch& batch);

  const RowLayout& layout_;
  std::map<size_t, OpenBatch> open_;
  Parcel parcel_;
  std::string record_;
  std::vector<jdbc::Cell> shifted_;
  std::vector<std::string> shifted_texts_;
};

/// Reads the records of dead letters: ["+I",{...}], with the row as the Jdbc source keeps it. The table outlives it.
std::unique_ptr<RecordDecoder> CreateChangeDecoder(const CapturedTable& table);

}  // namespace etl::cdc

#pragma once

#include <span>
#include <string>
#include <vector>

#include "connectors/jdbc/connection.h"
#include "connectors/mysql_cdc/binlog/bytes.h"
#include "connectors/mysql_cdc/binlog/charsets.h"
#include "connectors/mysql_cdc/binlog/table_map.h"
#include "connectors/mysql_cdc/schema/definition.h"

namespace etl::cdc {

/// A row in the texts that a snapshot's query gets for it. From there on the two take one way, so they cannot differ.
struct TextRow {
  std::vector<jdbc::Cell> cells;  // They view the event, or `texts`.
  std::vector<std::string> texts;
};

/// Reads the images of rows in the layout of one table map.
class RowDecoder {
 public:
  /// Throws BinlogError if the layout is not that of the definition. The charsets outlive it.
  RowDecoder(std::vector<StoredColumn> layout, const TableDefinition& table, Charsets& charsets);

  size_t columns() const { return columns_.size(); }

  /// Takes one image, which has every column. Throws BinlogError.
  std::span<const jdbc::Cell> Read(ByteReader& images, TextRow& row) const;

 private:
  struct Column {
    StoredColumn stored;
    ColumnDefinition defined;
    CharsetMap* charset;
  };

  static std::string_view ReadValue(const Column& column, ByteReader& bytes, std::string& text);
  static std::string_view ReadSized(const Column& column, std::string_view bytes, std::string& text);

  std::vector<Column> columns_;
};

}  // namespace etl::cdc

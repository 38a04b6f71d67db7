#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "connectors/jdbc/sql_text.h"

namespace etl::cdc {

/// The server's codes for how a column is stored.
enum class StoredType : uint8_t {
  kTiny = 1,
  kShort = 2,
  kLong = 3,
  kFloat = 4,
  kDouble = 5,
  kOldTimestamp = 7,
  kLongLong = 8,
  kMedium = 9,
  kDate = 10,
  kOldTime = 11,
  kOldDateTime = 12,
  kYear = 13,
  kVarchar = 15,
  kBit = 16,
  kTimestamp = 17,
  kDateTime = 18,
  kTime = 19,
  kVector = 242,
  kJson = 245,
  kDecimal = 246,
  kEnum = 247,
  kSet = 248,
  kBlob = 252,
  kVarString = 253,
  kChar = 254,
  kGeometry = 255,
};

struct StoredColumn {
  StoredType type{};
  int size = 0;    // The bytes of a value, or for one of varying size of its length. Of a decimal, its digits.
  int digits = 0;  // After the point.
  // Only with binlog_row_metadata = FULL.
  std::string name;
  std::vector<std::string> labels;  // In the column's charset.
};

/// Of the body of a table map. Both throw BinlogError.
jdbc::TableName ReadMappedName(std::string_view body);
std::vector<StoredColumn> ReadMappedColumns(std::string_view body);

}  // namespace etl::cdc

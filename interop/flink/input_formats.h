#pragma once

#include <string>
#include <vector>

#include "engine/data/table.h"
#include "interop/flink/block_options.h"
#include "interop/flink/script.h"

namespace etl::flink {

/// How Flink reads a format. What its own reader would convert otherwise is declared as text, and converted in SQL.
struct Reading {
  std::vector<std::string> declared;  // The columns of CREATE TABLE.
  Properties properties;
  Rows rows;  // Over those columns.
};

enum class Carrier { kFile, kMessage };

/// `field_delimiter`, whose default is the same for reading and for writing.
std::string TakeDelimiter(bool is_csv, Carrier carrier, BlockOptions& options);

/// Throws Unsupported.
Reading ReadFormat(const std::string& format, const Table& table, bool has_schema, Carrier carrier,
                   BlockOptions& options);

}  // namespace etl::flink

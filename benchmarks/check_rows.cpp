// check_rows < JSON-LINES
//
// Prints the count and the checksum of the rows, as fill_topic computes it.

#include <simdjson.h>

#include <iostream>
#include <string>

#include "benchmarks/records.h"
#include "benchmarks/tool.h"

int main() {
  using namespace etl::bench;
  std::ios::sync_with_stdio(false);
  simdjson::dom::parser parser;
  Row row;
  uint64_t count = 0;
  uint64_t checksum = 0;
  for (std::string line; std::getline(std::cin, line); ++count) {
    simdjson::dom::object object;
    Require(parser.parse(line).get(object) == simdjson::SUCCESS, "a row is no JSON object");
    for (size_t i = 0; i < row.size(); ++i) {
      std::string_view value;
      Require(object[kColumns.at(i)].get(value) == simdjson::SUCCESS, "a row lacks one of its strings");
      row.at(i) = value;
    }
    checksum += RowChecksum(row);
  }
  fmt::print("{} {}\n", count, checksum);
}

// fill_topic BROKERS TOPIC PARTITIONS RECORDS
//
// Deals the records to the partitions in turn, and prints the checksum that a table of their rows must have.

#include <string>

#include "benchmarks/records.h"
#include "benchmarks/tool.h"

namespace etl::bench {
namespace {

void FillTopic(const char* brokers, const char* name, uint64_t partitions, uint64_t records) {
  uint64_t checksum = 0;
  Deal(brokers, name, partitions, records, [&](uint64_t number) {
    const Row row = MakeRow(number);
    checksum += RowChecksum(row);
    return MakeMessage(number, row);
  });
  fmt::print("{}\n", checksum);
}

}  // namespace
}  // namespace etl::bench

int main(int argc, char** argv) {
  etl::bench::Require(argc == 5, "usage: fill_topic BROKERS TOPIC PARTITIONS RECORDS");
  etl::bench::FillTopic(argv[1], argv[2], std::stoull(argv[3]), std::stoull(argv[4]));
}

// fill_topic BROKERS TOPIC PARTITIONS RECORDS
//
// Deals the records to the partitions in turn, and prints the checksum that a table of their rows must have.

#include <openssl/evp.h>

#include <string>

#include "benchmarks/records.h"
#include "benchmarks/tool.h"

namespace etl::bench {
namespace {

/// The first 32 bits of the SHA-256 of the values joined by bars, which MySQL and PostgreSQL can both compute.
uint64_t RowChecksum(const Row& row) {
  std::string joined = row[0];
  for (size_t i = 1; i < row.size(); ++i) joined += "|" + row[i];
  unsigned char digest[EVP_MAX_MD_SIZE];
  Require(EVP_Digest(joined.data(), joined.size(), digest, nullptr, EVP_sha256(), nullptr) == 1, "no SHA-256");
  return uint64_t{digest[0]} << 24 | uint64_t{digest[1]} << 16 | uint64_t{digest[2]} << 8 | digest[3];
}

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

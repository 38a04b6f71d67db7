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
  rd_kafka_t* producer = NewKafkaClient(
      RD_KAFKA_PRODUCER, {{"bootstrap.servers", brokers}, {"enable.idempotence", "true"}, {"linger.ms", "20"}});
  rd_kafka_topic_t* topic = rd_kafka_topic_new(producer, name, nullptr);
  uint64_t checksum = 0;
  for (uint64_t number = 0; number < records; ++number) {
    const Row row = MakeRow(number);
    checksum += RowChecksum(row);
    std::string message = MakeMessage(number, row);
    while (rd_kafka_produce(topic, static_cast<int32_t>(number % partitions), RD_KAFKA_MSG_F_COPY, message.data(),
                            message.size(), nullptr, 0, nullptr) != 0) {
      Require(rd_kafka_last_error() == RD_KAFKA_RESP_ERR__QUEUE_FULL, rd_kafka_err2str(rd_kafka_last_error()));
      rd_kafka_poll(producer, 10);
    }
  }
  Require(rd_kafka_flush(producer, 60'000) == RD_KAFKA_RESP_ERR_NO_ERROR, "the broker did not take every record");
  fmt::print("{}\n", checksum);
}

}  // namespace
}  // namespace etl::bench

int main(int argc, char** argv) {
  etl::bench::Require(argc == 5, "usage: fill_topic BROKERS TOPIC PARTITIONS RECORDS");
  etl::bench::FillTopic(argv[1], argv[2], std::stoull(argv[3]), std::stoull(argv[4]));
}

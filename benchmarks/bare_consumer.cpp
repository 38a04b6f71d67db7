// bare_consumer BROKERS TOPIC PARTITIONS RECORDS parse|discard
//
// The least that any engine must do with the topic: take each message and, if asked, parse it with simdjson's DOM.

#include <simdjson.h>

#include <string>

#include "benchmarks/tool.h"

namespace etl::bench {
namespace {

void Drain(const char* brokers, const char* name, int partitions, int64_t records, bool parse) {
  rd_kafka_t* consumer = NewKafkaClient(RD_KAFKA_CONSUMER, {{"bootstrap.servers", brokers},
                                                            {"enable.auto.offset.store", "false"},
                                                            {"fetch.max.bytes", "4194304"},
                                                            {"fetch.wait.max.ms", "10"},
                                                            {"queued.max.messages.kbytes", "16384"}});
  rd_kafka_topic_t* topic = rd_kafka_topic_new(consumer, name, nullptr);
  rd_kafka_queue_t* queue = rd_kafka_queue_new(consumer);
  for (int partition = 0; partition < partitions; ++partition) {
    Require(rd_kafka_consume_start_queue(topic, partition, 0, queue) == 0, "cannot start consuming");
  }
  simdjson::dom::parser parser;
  while (records > 0) {
    rd_kafka_message_t* message = rd_kafka_consume_queue(queue, 5);
    if (message == nullptr) {
      // After its queue was full the client stops fetching for a second, unless a request wakes it.
      int64_t low = 0;
      int64_t high = 0;
      rd_kafka_query_watermark_offsets(consumer, name, 0, &low, &high, 1000);
      continue;
    }
    if (message->err != RD_KAFKA_RESP_ERR_NO_ERROR) Require(false, rd_kafka_message_errstr(message));
    if (parse) {
      const auto document = parser.parse(static_cast<const char*>(message->payload), message->len);
      Require(document.error() == simdjson::SUCCESS, "a message is not JSON");
    }
    rd_kafka_message_destroy(message);
    --records;
  }
}

}  // namespace
}  // namespace etl::bench

int main(int argc, char** argv) {
  etl::bench::Require(argc == 6, "usage: bare_consumer BROKERS TOPIC PARTITIONS RECORDS parse|discard");
  etl::bench::Drain(argv[1], argv[2], std::stoi(argv[3]), std::stoll(argv[4]), std::string_view(argv[5]) == "parse");
  std::_Exit(0);  // The client's threads still run.
}

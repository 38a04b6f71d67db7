#pragma once

// What the benchmark's programs share. Each takes its arguments by position, and ends at the first failure.

#include <fmt/core.h>
#include <librdkafka/rdkafka.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>

namespace etl::bench {

inline void Require(bool holds, std::string_view cause) {
  if (holds) return;
  fmt::print(stderr, "{}\n", cause);
  std::_Exit(1);
}

inline rd_kafka_t* NewKafkaClient(rd_kafka_type_t type,
                                  std::initializer_list<std::pair<const char*, const char*>> settings) {
  char cause[512] = "";
  rd_kafka_conf_t* conf = rd_kafka_conf_new();
  for (const auto& [key, value] : settings) {
    const rd_kafka_conf_res_t result = rd_kafka_conf_set(conf, key, value, cause, sizeof cause);
    Require(result == RD_KAFKA_CONF_OK, cause);
  }
  rd_kafka_t* client = rd_kafka_new(type, conf, cause, sizeof cause);
  Require(client != nullptr, cause);
  return client;
}

/// Sends the messages numbered from 0 to the partitions in turn, and waits until the broker has them all.
inline void Deal(const char* brokers, const char* name, uint64_t partitions, uint64_t records,
                 const std::function<std::string(uint64_t number)>& make) {
  rd_kafka_t* producer = NewKafkaClient(
      RD_KAFKA_PRODUCER, {{"bootstrap.servers", brokers}, {"enable.idempotence", "true"}, {"linger.ms", "20"}});
  rd_kafka_topic_t* topic = rd_kafka_topic_new(producer, name, nullptr);
  for (uint64_t number = 0; number < records; ++number) {
    std::string message = make(number);
    while (rd_kafka_produce(topic, static_cast<int32_t>(number % partitions), RD_KAFKA_MSG_F_COPY, message.data(),
                            message.size(), nullptr, 0, nullptr) != 0) {
      Require(rd_kafka_last_error() == RD_KAFKA_RESP_ERR__QUEUE_FULL, rd_kafka_err2str(rd_kafka_last_error()));
      rd_kafka_poll(producer, 10);
    }
  }
  Require(rd_kafka_flush(producer, 60'000) == RD_KAFKA_RESP_ERR_NO_ERROR, "the broker did not take every record");
}

}  // namespace etl::bench

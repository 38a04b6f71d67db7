#pragma once

// What the benchmark's programs share. Each takes its arguments by position, and ends at the first failure.

#include <fmt/core.h>
#include <librdkafka/rdkafka.h>

#include <cstdio>
#include <cstdlib>
#include <initializer_list>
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

}  // namespace etl::bench

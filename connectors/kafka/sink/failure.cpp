#include "connectors/kafka/sink/failure.h"

#include <fmt/core.h>

#include <optional>
#include <thread>

#include "engine/run_error.h"

namespace etl::kafka {
namespace {

/// Nothing if the error may pass. The mend may be empty.
std::optional<std::string_view> MendOf(rd_kafka_resp_err_t code) {
  switch (code) {
    case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
      return "; check this user's rights on the topic";
    case RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED:
      return "; grant this user Read on the consumer group";
    case RD_KAFKA_RESP_ERR_TRANSACTIONAL_ID_AUTHORIZATION_FAILED:
      return "; grant this user Write on the transactional ids that begin with transaction_prefix";
    case RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED:
      return "; check this user's rights, such as IdempotentWrite on the cluster";
    case RD_KAFKA_RESP_ERR_INVALID_TRANSACTION_TIMEOUT:
      return "; set the property transaction.timeout.ms to at most the brokers' transaction.max.timeout.ms";
    case RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE:
    case RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE:
      return "; set the property max.request.size to the topic's max.message.bytes";
    case RD_KAFKA_RESP_ERR_INVALID_RECORD:
      return "; a compacted topic needs partition_key_fields";
    case RD_KAFKA_RESP_ERR_INVALID_TIMESTAMP:
      return "; check this machine's clock";
    case RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION:
    case RD_KAFKA_RESP_ERR_INVALID_CONFIG:
    case RD_KAFKA_RESP_ERR_INVALID_REQUEST:
    case RD_KAFKA_RESP_ERR_POLICY_VIOLATION:
    case RD_KAFKA_RESP_ERR_INVALID_REPLICATION_FACTOR:
    case RD_KAFKA_RESP_ERR_UNSUPPORTED_VERSION:
    case RD_KAFKA_RESP_ERR_UNSUPPORTED_COMPRESSION_TYPE:
    case RD_KAFKA_RESP_ERR_UNSUPPORTED_FOR_MESSAGE_FORMAT:
    case RD_KAFKA_RESP_ERR__UNSUPPORTED_FEATURE:
    case RD_KAFKA_RESP_ERR__AUTHENTICATION:
    case RD_KAFKA_RESP_ERR__INVALID_ARG:
      return "";
    default:
      return std::nullopt;
  }
}

}  // namespace

void ThrowKafkaError(rd_kafka_resp_err_t code, std::string_view doing, std::string_view detail) {
  if (const auto mend = MendOf(code)) throw RunError(fmt::format("{}: {}{}", doing, detail, *mend));
  throw PassingError(fmt::format("{}: {}", doing, detail));
}

bool Patience::Retry() const {
  std::this_thread::sleep_for(std::chrono::milliseconds(25));
  return Lasts();
}

}  // namespace etl::kafka

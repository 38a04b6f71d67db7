#pragma once

#include <librdkafka/rdkafka.h>

#include <cstdint>
#include <memory>
#include <string>

#include "connectors/kafka/client_settings.h"

namespace etl::kafka {

struct HandleDeleter {
  void operator()(rd_kafka_conf_t* conf) const { rd_kafka_conf_destroy(conf); }
  void operator()(rd_kafka_topic_t* topic) const { rd_kafka_topic_destroy(topic); }
  void operator()(rd_kafka_queue_t* queue) const { rd_kafka_queue_destroy(queue); }
  void operator()(rd_kafka_topic_partition_list_t* list) const { rd_kafka_topic_partition_list_destroy(list); }
  void operator()(const rd_kafka_metadata_t* metadata) const { rd_kafka_metadata_destroy(metadata); }
};

/// Owns an object of librdkafka's. It must be destroyed before its client.
template <class T>
using Handle = std::unique_ptr<T, HandleDeleter>;

struct PropertyCheck {
  bool known = true;
  std::string problem;  ///< Why the value is refused. Free of secrets: librdkafka quotes only choices and numbers.
};

/// What the installed librdkafka makes of one property.
PropertyCheck CheckProperty(const std::string& key, const std::string& value);

/// Throws RunError if librdkafka would refuse the settings as a whole. Connects to nothing.
void CheckSettings(const ClientSettings& settings);

/// What went wrong with a client's connections.
struct ConnectionTrouble {
  std::string cause;      ///< The latest, beginning with the broker's address. Empty if there was none.
  bool refused = false;   ///< TLS or SASL failed, which waiting is unlikely to mend.
  bool all_down = false;  ///< Every known broker has been tried.
};

/// The answers to a client's fetch requests so far.
struct FetchTraffic {
  int64_t bytes = 0;
  int64_t full_responses = 0;  ///< Those of at least half of `fetch.max.bytes`.
};

/// One librdkafka client, whose notices go to our log. Safe on any thread.
class Client {
 public:
  using OnDelivery = void (*)(rd_kafka_t* client, const rd_kafka_message_t* message, void* opaque);

  /// Begins to connect when first used. Throws RunError.
  Client(rd_kafka_type_t type, const ClientSettings& settings, OnDelivery on_delivery = nullptr);
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;
  /// Waits two seconds at most, whatever the brokers and the name service do.
  ~Client();

  rd_kafka_t* get() const { return handle_; }
  Handle<rd_kafka_topic_t> Topic(const std::string& name) const;

  /// Waits for the first answer, about that topic or else about all. Throws within seconds: RunError if TLS or SASL
  /// fails, and otherwise PassingError.
  Handle<const rd_kafka_metadata_t> Connect(rd_kafka_topic_t* topic);

  /// The trouble since the last call. Call it now and then, or the reports pile up.
  ConnectionTrouble TakeTrouble();
  FetchTraffic fetch_traffic() const;
  /// The requests so far to commit or abort a transaction, librdkafka's own retries included.
  int64_t transaction_ends_sent() const;
  /// Whether it has asked to join its group, and has yet to hear of its partitions.
  bool is_joining() const;
  /// As of the last answer to a request for metadata.
  std::string cluster_id() const;

  /// Makes the client's threads look again, at once, at whether its queues have room. Sends nothing.
  void Nudge();

  struct State;

 private:
  std::shared_ptr<State> state_;
  rd_kafka_t* handle_;
};

/// What to add to a failed login's message when it may be a known fault of librdkafka's; usually nothing.
std::string LoginHint(const std::string& mechanism, int library_version);

}  // namespace etl::kafka

#include "connectors/kafka/client.h"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/numbers.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <syslog.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>

#include "engine/log.h"
#include "engine/run_error.h"

namespace etl::kafka {

/// What librdkafka's callbacks touch. It outlives a client whose threads are slow to end.
struct Client::State {
  std::string servers;
  std::string mechanism;
  std::string username;
  std::string password;
  size_t fetch_max_bytes = 0;
  std::atomic<int64_t> fetched_bytes = 0;
  std::atomic<int64_t> full_responses = 0;
  std::atomic<int64_t> transaction_ends_sent = 0;
  std::atomic<bool> joining = false;

  std::mutex mutex;
  ConnectionTrouble trouble;  // Guarded by mutex.
  bool destroyed = false;     // Guarded by mutex.
  std::condition_variable on_destroyed;
};

namespace {

constexpr int16_t kFetchApiKey = 1;
constexpr int16_t kJoinGroupApiKey = 11;
constexpr int16_t kSyncGroupApiKey = 14;
constexpr int16_t kEndTxnApiKey = 26;
constexpr std::chrono::seconds kDestroyWait(2);

void OnLog(const rd_kafka_t* /*client*/, int level, const char* facility, const char* message) {
  const std::string_view kind = facility;
  if (kind == "FAIL" && level < LOG_DEBUG) return;  // OnError hears of it too.
  if (kind == "CONFWARN" && level >= LOG_NOTICE) return;
  Log(level <= LOG_WARNING ? LogLevel::kWarning : LogLevel::kInfo, fmt::format("librdkafka: {}", message));
}

void OnError(rd_kafka_t* /*client*/, int code, const char* reason, void* opaque) {
  auto& state = *static_cast<Client::State*>(opaque);
  const std::scoped_lock lock(state.mutex);
  ConnectionTrouble& trouble = state.trouble;
  if (code == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN) {
    trouble.all_down = true;
  } else if (code == RD_KAFKA_RESP_ERR__AUTHENTICATION) {
    trouble.cause = fmt::format("{}: authentication failed; check the user, the password and sasl.mechanism{}", reason,
                                LoginHint(state.mechanism, rd_kafka_version()));
    trouble.refused = true;
  } else if (code == RD_KAFKA_RESP_ERR__SSL) {
    trouble.cause = fmt::format(
        "{}: TLS failed; check the trust store, the key store, the host's name, and that this port takes TLS", reason);
    trouble.refused = true;
  } else if (!trouble.refused) {
    // A port without TLS may close in good order, which librdkafka does not count as a failure of TLS.
    const bool in_handshake = std::string_view(reason).find("SSL_HANDSHAKE") != std::string_view::npos;
    trouble.cause = in_handshake ? fmt::format("{}; check that this port takes TLS", reason) : reason;
  }
}

rd_kafka_resp_err_t OnResponse(rd_kafka_t* /*client*/, int /*socket*/, const char* /*broker*/, int32_t /*broker_id*/,
                               int16_t api_key, int16_t /*api_version*/, int32_t /*correlation_id*/, size_t size,
                               int64_t /*round_trip*/, rd_kafka_resp_err_t error, void* opaque) {
  auto& state = *static_cast<Client::State*>(opaque);
  if (api_key == kSyncGroupApiKey && !error) state.joining = false;
  if (api_key == kFetchApiKey && !error) {
    state.fetched_bytes += static_cast<int64_t>(size);
    if (size * 2 >= state.fetch_max_bytes) ++state.full_responses;
  }
  return RD_KAFKA_RESP_ERR_NO_ERROR;
}

rd_kafka_resp_err_t OnRequest(rd_kafka_t* /*client*/, int /*socket*/, const char* /*broker*/, int32_t /*broker_id*/,
                              int16_t api_key, int16_t /*api_version*/, int32_t /*correlation_id*/, size_t /*size*/,
                              void* opaque) {
  auto& state = *static_cast<Client::State*>(opaque);
  if (api_key == kJoinGroupApiKey) state.joining = true;
  if (api_key == kEndTxnApiKey) ++state.transaction_ends_sent;
  return RD_KAFKA_RESP_ERR_NO_ERROR;
}

rd_kafka_resp_err_t OnNew(rd_kafka_t* client, const rd_kafka_conf_t* /*conf*/, void* opaque, char* /*error*/,
                          size_t /*error_size*/) {
  if (const auto error = rd_kafka_interceptor_add_on_request_sent(client, "etl-engine", OnRequest, opaque))
    return error;
  return rd_kafka_interceptor_add_on_response_received(client, "etl-engine", OnResponse, opaque);
}

void SetProperty(rd_kafka_conf_t* conf, const std::string& key, const std::string& value) {
  char error[512];
  if (rd_kafka_conf_set(conf, key.c_str(), value.c_str(), error, sizeof error) != RD_KAFKA_CONF_OK) {
    throw RunError(fmt::format("librdkafka refuses the setting {}: {}", key, error));
  }
}

rd_kafka_t* NewHandle(rd_kafka_type_t type, Handle<rd_kafka_conf_t> conf, const ClientSettings& settings) {
  for (const auto& [key, value] : settings.properties) SetProperty(conf.get(), key, value);

  // Before 2.8, librdkafka sends a certificate's chain only if it comes from a file.
  const std::string& chain = settings.certificate_chain;
  const int file = chain.empty() ? -1 : memfd_create("certificates", MFD_CLOEXEC);
  const absl::Cleanup close_file = [file] {
    if (file >= 0) close(file);
  };
  if (!chain.empty()) {
    if (file < 0 || write(file, chain.data(), chain.size()) != std::ssize(chain)) {
      throw RunError("cannot hand the certificate chain to librdkafka: " + std::generic_category().message(errno));
    }
    SetProperty(conf.get(), "ssl.certificate.location", fmt::format("/proc/self/fd/{}", file));
  }

  char error[512];
  rd_kafka_t* const handle = rd_kafka_new(type, conf.get(), error, sizeof error);
  if (!handle) throw RunError(fmt::format("librdkafka refuses the properties: {}", error));
  std::ignore = conf.release();  // The client owns it now.
  return handle;
}

}  // namespace

PropertyCheck CheckProperty(const std::string& key, const std::string& value) {
  const Handle<rd_kafka_conf_t> conf(rd_kafka_conf_new());
  char error[512];
  const rd_kafka_conf_res_t result = rd_kafka_conf_set(conf.get(), key.c_str(), value.c_str(), error, sizeof error);
  return {.known = result != RD_KAFKA_CONF_UNKNOWN, .problem = result == RD_KAFKA_CONF_INVALID ? error : ""};
}

void CheckSettings(const ClientSettings& settings) {
  ClientSettings offline = settings;
  // A client with SASL would run kinit, or ask for a token.
  offline.properties["security.protocol"] = settings.Get("security.protocol").ends_with("SSL") ? "SSL" : "PLAINTEXT";
  offline.properties.erase("sasl.mechanism");
  Handle<rd_kafka_conf_t> conf(rd_kafka_conf_new());
  rd_kafka_conf_set_log_cb(conf.get(), [](const rd_kafka_t*, int, const char*, const char*) {});
  rd_kafka_destroy(NewHandle(RD_KAFKA_CONSUMER, std::move(conf), offline));
}

Client::Client(rd_kafka_type_t type, const ClientSettings& settings, OnDelivery on_delivery)
    : state_(std::make_shared<State>()) {
  state_->servers = settings.servers;
  state_->mechanism = settings.Get("sasl.mechanism");
  state_->username = settings.Get("sasl.username");
  state_->password = settings.Get("sasl.password");
  std::ignore = absl::SimpleAtoi(settings.Get("fetch.max.bytes"), &state_->fetch_max_bytes);

  Handle<rd_kafka_conf_t> conf(rd_kafka_conf_new());
  if (!settings.servers.empty()) SetProperty(conf.get(), "bootstrap.servers", settings.servers);
  rd_kafka_conf_set_opaque(conf.get(), state_.get());
  rd_kafka_conf_set_log_cb(conf.get(), OnLog);
  rd_kafka_conf_set_error_cb(conf.get(), OnError);
  if (on_delivery) rd_kafka_conf_set_dr_msg_cb(conf.get(), on_delivery);
  rd_kafka_conf_interceptor_add_on_new(conf.get(), "etl-engine", OnNew, state_.get());
  handle_ = NewHandle(type, std::move(conf), settings);
}

Client::~Client() {
  std::thread destroyer([handle = handle_, state = state_] {
    rd_kafka_destroy_flags(handle, RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE);
    const std::scoped_lock lock(state->mutex);
    state->destroyed = true;
    state->on_destroyed.notify_one();
  });
  std::unique_lock lock(state_->mutex);
  if (state_->on_destroyed.wait_for(lock, kDestroyWait, [&] { return state_->destroyed; })) {
    destroyer.join();
  } else {
    destroyer.detach();
  }
}

Handle<rd_kafka_topic_t> Client::Topic(const std::string& name) const {
  Handle<rd_kafka_topic_t> topic(rd_kafka_topic_new(handle_, name.c_str(), nullptr));
  if (!topic) throw RunError(fmt::format("cannot use the topic {}: {}", name, rd_kafka_err2str(rd_kafka_last_error())));
  return topic;
}

Handle<const rd_kafka_metadata_t> Client::Connect(rd_kafka_topic_t* topic) {
  ConnectionTrouble latest{.cause = "no answer"};
  bool all_down = false;
  // The first waits are short, so that a refusal is reported at once.
  for (const int millis : {250, 750, 2000, 5000}) {
    const rd_kafka_metadata_t* reply = nullptr;
    if (!rd_kafka_metadata(handle_, topic == nullptr, topic, &reply, millis)) {
      return Handle<const rd_kafka_metadata_t>(reply);
    }
    const ConnectionTrouble trouble = TakeTrouble();
    if (!trouble.cause.empty()) latest = trouble;
    all_down |= trouble.all_down;
    if (all_down && (trouble.refused || millis >= 2000)) break;
  }
  const std::string message = fmt::format("cannot connect to Kafka at {}: {}", state_->servers, latest.cause);
  if (latest.refused) throw RunError(message);
  throw PassingError(message);
}

ConnectionTrouble Client::TakeTrouble() {
  rd_kafka_poll(handle_, 0);
  const std::scoped_lock lock(state_->mutex);
  return std::exchange(state_->trouble, {});
}

FetchTraffic Client::fetch_traffic() const { return {state_->fetched_bytes, state_->full_responses}; }

int64_t Client::transaction_ends_sent() const { return state_->transaction_ends_sent; }

bool Client::is_joining() const { return state_->joining; }

std::string Client::cluster_id() const {
  char* const text = rd_kafka_clusterid(handle_, 0);
  std::string id = text ? text : "";
  rd_kafka_mem_free(handle_, text);
  return id;
}

void Client::Nudge() {
  // Before 2.2, a thread that finds a queue full sleeps for a second. Of the calls that wake it, this is the only one
  // that neither waits for a broker nor discards what was fetched. The credentials stay as they are.
  rd_kafka_error_destroy(rd_kafka_sasl_set_credentials(handle_, state_->username.c_str(), state_->password.c_str()));
}

std::string LoginHint(const std::string& mechanism, int library_version) {
  const std::string version =
      fmt::format("{}.{}.{}", library_version >> 24, library_version >> 16 & 0xFF, library_version >> 8 & 0xFF);
  if (mechanism.starts_with("SCRAM") && library_version < 0x02060100) {
    return fmt::format(
        ". Kafka 4 refuses every SCRAM login of librdkafka {}, even with the right password: build "
        "with librdkafka 2.6.1 or later",
        version);
  }
  if ((mechanism.empty() || mechanism == "GSSAPI") && library_version < 0x020B0000) {
    return fmt::format(
        ". Kerberos fails between Kafka 4.0.0 and librdkafka {}: it needs broker 4.0.1+ or librdkafka "
        "2.11+",
        version);
  }
  return "";
}

}  // namespace etl::kafka

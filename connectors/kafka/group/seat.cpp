#include "connectors/kafka/group/seat.h"

#include <fmt/core.h>

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

#include "engine/log.h"
#include "engine/run_error.h"

namespace etl::kafka {
namespace {

using Event = std::unique_ptr<rd_kafka_event_t, void (*)(rd_kafka_event_t*)>;

constexpr std::chrono::seconds kLeaveWait(3);

Event NextEvent(rd_kafka_queue_t* queue, Timeout timeout) {
  return {rd_kafka_queue_poll(queue, static_cast<int>(timeout.count())), rd_kafka_event_destroy};
}

ClientSettings MemberSettings(const SourceSettings& settings, const std::map<std::string, std::string>& given) {
  ClientSettings member = settings.client;
  auto& properties = member.properties;
  properties.insert(given.begin(), given.end());
  properties["group.id"] = settings.group;
  properties["partition.assignment.strategy"] = "cooperative-sticky";
  properties["enabled_events"] = std::to_string(RD_KAFKA_EVENT_REBALANCE);
  const Timeout looks = std::clamp(DiscoveryInterval(settings), Timeout(1000), Timeout(3'600'000));
  properties.try_emplace("topic.metadata.refresh.interval.ms", std::to_string(looks.count()));
  return member;
}

void KeepUntilExit(std::unique_ptr<Client> client) {
  static auto* const kept = new std::vector<std::unique_ptr<Client>>();
  kept->push_back(std::move(client));
}

/// Nothing if the error may pass.
std::optional<std::string_view> MendOfJoin(rd_kafka_resp_err_t error) {
  switch (error) {
    case RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
      return "grant this user Read on the group and its topics";
    case RD_KAFKA_RESP_ERR_INVALID_SESSION_TIMEOUT:
      return "set the property session.timeout.ms within the brokers' group.min.session.timeout.ms and its maximum";
    case RD_KAFKA_RESP_ERR_INCONSISTENT_GROUP_PROTOCOL:
    case RD_KAFKA_RESP_ERR_INVALID_GROUP_ID:
      return "give the job a consumer.group that no other program uses";
    case RD_KAFKA_RESP_ERR_GROUP_MAX_SIZE_REACHED:
      return "start fewer processes";
    default:
      return std::nullopt;
  }
}

}  // namespace

Timeout DiscoveryInterval(const SourceSettings& settings) {
  return settings.discovery_interval.value_or(Timeout(30'000));
}

Seat::Seat(const SourceSettings& settings, const std::map<std::string, std::string>& properties)
    : settings_(settings),
      client_(std::make_unique<Client>(RD_KAFKA_CONSUMER, MemberSettings(settings, properties))),
      events_(rd_kafka_queue_get_consumer(client_->get())) {}

Seat::~Seat() {
  Leave();
  // librdkafka 2.0 aborts the process if a client is destroyed between joining and its first assignment. Such a seat
  // has had nothing to lose, so it ends only when the process does.
  if (!was_assigned_) KeepUntilExit(std::move(client_));
}

void Seat::Leave() {
  if (rd_kafka_error_t* error = rd_kafka_consumer_close_queue(client_->get(), events_.get())) {
    rd_kafka_error_destroy(error);
    return;
  }
  // A client that is closing takes any answer as giving up all.
  const auto give_up = [&] { rd_kafka_assign(client_->get(), nullptr); };
  if (unanswered_) give_up();
  const Deadline deadline = Clock::now() + kLeaveWait;
  while (rd_kafka_consumer_closed(client_->get()) == 0 && Clock::now() < deadline) {
    if (rd_kafka_event_type(NextEvent(events_.get(), Timeout(10)).get()) == RD_KAFKA_EVENT_REBALANCE) give_up();
  }
}

void Seat::Subscribe(const std::set<std::string>& topics) {
  const Handle<rd_kafka_topic_partition_list_t> list(rd_kafka_topic_partition_list_new(1));
  for (const std::string& topic : topics) {
    rd_kafka_topic_partition_list_add(list.get(), topic.c_str(), RD_KAFKA_PARTITION_UA);
  }
  if (const rd_kafka_resp_err_t error = rd_kafka_subscribe(client_->get(), list.get())) {
    throw RunError(fmt::format("cannot join the consumer group {}: {}", settings_.group, rd_kafka_err2str(error)));
  }
}

std::optional<Seat::Rebalance> Seat::Poll(Timeout timeout) {
  client_->TakeTrouble();  // The source reports brokers that are away.
  const Event event = NextEvent(events_.get(), timeout);
  if (rd_kafka_event_type(event.get()) == RD_KAFKA_EVENT_ERROR) OnError(event.get());
  if (rd_kafka_event_type(event.get()) != RD_KAFKA_EVENT_REBALANCE) return std::nullopt;

  using Kind = Rebalance::Kind;
  const bool given = rd_kafka_event_error(event.get()) == RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS;
  Rebalance rebalance{.kind = given ? Kind::kGiven : is_lost() ? Kind::kLost : Kind::kRevoked};
  const rd_kafka_topic_partition_list_t* const list = rd_kafka_event_topic_partition_list(event.get());
  for (const auto& entry : std::span(list->elems, list->cnt)) {
    rebalance.partitions.insert({entry.topic, entry.partition});
  }
  unanswered_ = rebalance.kind;
  was_assigned_ = true;
  return rebalance;
}

void Seat::OnError(rd_kafka_event_t* event) const {
  const rd_kafka_resp_err_t error = rd_kafka_event_error(event);
  const std::string problem = fmt::format("the consumer group {} in Kafka at {}: {}", settings_.group,
                                          settings_.client.servers, rd_kafka_event_error_string(event));
  if (const auto mend = MendOfJoin(error)) throw RunError(fmt::format("{}; {}", problem, *mend));
  if (rd_kafka_event_error_is_fatal(event) != 0) throw RunError(problem);
  if (error != RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART) Log(LogLevel::kWarning, problem);
}

void Seat::Answer() {
  const Handle<rd_kafka_topic_partition_list_t> none(rd_kafka_topic_partition_list_new(0));
  const bool given = std::exchange(unanswered_, std::nullopt) == Rebalance::Kind::kGiven;
  const std::unique_ptr<rd_kafka_error_t, void (*)(rd_kafka_error_t*)> error(
      (given ? rd_kafka_incremental_assign : rd_kafka_incremental_unassign)(client_->get(), none.get()),
      rd_kafka_error_destroy);
  if (error) {
    throw RunError(fmt::format("cannot follow a rebalance of the consumer group {}: {}", settings_.group,
                               rd_kafka_error_string(error.get())));
  }
}

std::string Seat::member_id() const {
  char* const text = rd_kafka_memberid(client_->get());
  std::string id = text != nullptr ? text : "";
  rd_kafka_mem_free(client_->get(), text);
  return id;
}

GroupMetadata Seat::metadata() const {
  return {rd_kafka_consumer_group_metadata(client_->get()), rd_kafka_consumer_group_metadata_destroy};
}

rd_kafka_resp_err_t Seat::Commit(const std::map<PartitionId, int64_t>& offsets, Timeout timeout) const {
  if (client_->is_joining()) return RD_KAFKA_RESP_ERR_REBALANCE_IN_PROGRESS;
  const Handle<rd_kafka_queue_t> replies(rd_kafka_queue_new(client_->get()));
  if (const auto error =
          rd_kafka_commit_queue(client_->get(), ToList(offsets).get(), replies.get(), nullptr, nullptr)) {
    return error;
  }
  const Event reply = NextEvent(replies.get(), timeout);
  if (!reply) return RD_KAFKA_RESP_ERR__TIMED_OUT;
  return FirstError(rd_kafka_event_error(reply.get()), rd_kafka_event_topic_partition_list(reply.get()));
}

}  // namespace etl::kafka

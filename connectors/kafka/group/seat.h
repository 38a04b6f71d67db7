#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "connectors/kafka/cluster.h"

namespace etl::kafka {

/// How often a member looks for new topics and partitions.
Timeout DiscoveryInterval(const SourceSettings& settings);

/// Tells the brokers which member of which generation commits.
using GroupMetadata =
    std::unique_ptr<rd_kafka_consumer_group_metadata_t, void (*)(rd_kafka_consumer_group_metadata_t*)>;

/// One client in a consumer group, which rebalances cooperatively. Poll and Answer come from one thread, and the rest
/// is safe on any.
///
/// It only holds partitions, and fetches none: the lanes do. librdkafka tracks what the group has assigned apart from
/// what it is told to fetch, so each rebalance is answered with an empty list.
class Seat {
 public:
  struct Rebalance {
    enum class Kind { kGiven, kRevoked, kLost };

    Kind kind;
    std::set<PartitionId> partitions;
  };

  /// `settings` must outlive the seat. `properties` are those of a member, such as its session's timeout.
  Seat(const SourceSettings& settings, const std::map<std::string, std::string>& properties);
  /// Leaves the group, and waits a few seconds at most for that.
  ~Seat();

  void Subscribe(const std::set<std::string>& topics);

  /// The group waits for the answer to a rebalance. Throws RunError if it will not have this member.
  std::optional<Rebalance> Poll(Timeout timeout);
  void Answer();

  /// Empty while it is no member. One that has dropped out never gets its id back.
  std::string member_id() const;
  bool is_lost() const { return rd_kafka_assignment_lost(client_->get()) != 0; }
  GroupMetadata metadata() const;

  /// Sends nothing, and gives REBALANCE_IN_PROGRESS, while the client is joining anew. The request would wait behind
  /// that with the old generation, at whose refusal librdkafka 2.0 drops all partitions.
  rd_kafka_resp_err_t Commit(const std::map<PartitionId, int64_t>& offsets, Timeout timeout) const;

 private:
  void Leave();
  void OnError(rd_kafka_event_t* event) const;

  const SourceSettings& settings_;
  std::unique_ptr<Client> client_;
  Handle<rd_kafka_queue_t> events_;
  std::optional<Rebalance::Kind> unanswered_;
  bool was_assigned_ = false;
};

}  // namespace etl::kafka

#pragma once

#include <exception>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <stop_token>
#include <string>
#include <thread>

#include "connectors/kafka/group/seat.h"
#include "engine/plugin/sharing.h"

namespace etl::kafka {

/// The keys of `kafka.config` that only a member of a group reads. Throws JobError.
std::map<std::string, std::string> MemberProperties(Properties config);

std::map<PartitionId, int64_t> ByPartition(const Offsets& offsets);

/// A process in its consumer group. A thread of its own follows the rebalances, and answers one that takes partitions
/// away only once no run holds them.
class GroupMember final : public Membership {
 public:
  /// Connects. Throws RunError.
  GroupMember(SourceSettings settings, std::map<std::string, std::string> properties);

  Share Take(Listener listener) override;
  void Release() override;

  Offsets StartOffsets() override;
  Offsets FirstOffsets(std::span<const std::string> splits) override;

  bool HasBegun(const Share& share) override;
  Offsets Claim(const Share& share) override;
  void Commit(const Offsets& offsets) override;
  bool TryCommit(const Offsets& offsets) override;

  Positions ToPositions(const Offsets& offsets) const override;
  Offsets ToOffsets(const Positions& positions) const override;

  // For a sink that sends the offsets with its transactions.

  /// What the last commits of the share's partitions hold beside their offsets.
  std::set<std::string> Notes(const Share& share);
  /// As Claim, but waits for any transaction that has sent an offset to end. This run's commits are the sink's.
  Offsets ClaimForTransactions(const Share& share, Timeout patience);
  /// The brokers refuse it once the group has gone on to another generation. Throws ShareLost.
  GroupMetadata ProveMembership() const;

 private:
  void Follow(const std::stop_token& stop);
  void Subscribe();
  void Apply(const std::optional<Seat::Rebalance>& rebalance);
  void Tell();
  ShareLost Loss() const;
  void RequireShare() const;
  rd_kafka_resp_err_t Send(const Offsets& offsets);
  Leaders List();
  Offsets Resolve(const std::map<PartitionId, Cursor>& cursors);

  const SourceSettings settings_;
  const std::map<std::string, std::string> properties_;
  Cluster cluster_;
  std::unique_ptr<Seat> seat_;  // Replaced only while no run holds a partition, and a run that holds none leaves it be.

  // The run's own.
  Offsets committed_;
  bool leaves_commits_to_sink_ = false;
  int failed_commits_ = 0;

  // The thread's own.
  std::set<std::string> topics_;
  Deadline next_listing_;

  mutable std::mutex mutex_;  // Guards all below but the thread.
  std::string member_id_;     // Under which it got the partitions.
  std::set<PartitionId> owned_;
  std::set<PartitionId> held_;  // By the run.
  bool owes_answer_ = false;    // To a revocation.
  bool lost_ = false;           // The seat is to be replaced.
  std::exception_ptr failure_;
  Listener listener_;
  std::jthread thread_;
};

}  // namespace etl::kafka

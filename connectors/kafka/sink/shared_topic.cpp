#include "connectors/kafka/sink/shared_topic.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "connectors/kafka/group/member.h"
#include "connectors/kafka/sink/failure.h"
#include "connectors/kafka/sink/producer.h"
#include "engine/crash_point.h"

namespace etl::kafka {
namespace {

/// An offset's metadata is this, which holds its version, and then the transactional id that committed it.
constexpr std::string_view kNoteLead = "etl-engine 1 ";

/// Each run has a transactional id of its own, which it notes with its offsets before it reads a row. A run ends before
/// it gives up any partition, so the next owner may take that id over: this ends what a dead process has left open,
/// which would else hold back the topic's readers until its timeout.
class SharedTopic final : public SharedSession {
 public:
  SharedTopic(const SinkSettings& settings, std::string cluster_id, const SinkRun& run)
      : settings_(settings),
        cluster_id_(std::move(cluster_id)),
        id_(fmt::format("{}-group-{}", settings.transaction_prefix, run.job_id)),
        buffer_bytes_(run.buffer_bytes / 2),
        context_(run.context) {}

  bool HasBegun(const Share& share) override { return share.member->HasBegun(share); }

  Offsets Claim(const Share& share) override {
    member_ = dynamic_cast<GroupMember*>(share.member);
    if (member_ == nullptr || share.input != cluster_id_) {
      throw RunError(
          "with share_partitions, EXACTLY_ONCE must write to the cluster that the job reads, since a transaction spans "
          "no two; use AT_LEAST_ONCE, one process, or --engine flink");
    }
    const std::string ours = fmt::format("{}{}-group-", kNoteLead, settings_.transaction_prefix);
    for (const std::string& note : member_->Notes(share)) {
      if (!note.starts_with(ours)) continue;
      member_->ProveMembership();  // One that has dropped out would fence the rightful owner.
      TakeOver(note.substr(kNoteLead.size()));
    }
    splits_ = share.splits;
    producer_ = TakeOver(id_);
    return member_->ClaimForTransactions(share, settings_.transaction_timeout + kStepTimeout);
  }

  void Send(const EncodedRows& rows, RowErrors& refused) override {
    Begin();
    producer_->Send(rows, refused);
  }

  void Flush() override { producer_->Flush(); }

  void Commit(const Offsets& offsets) override {
    Begin();
    // The start of another's partition names no id, or its owner would fence this process.
    Offsets own;
    Offsets others;
    for (const auto& split : offsets) (std::ranges::count(splits_, split.first) > 0 ? own : others).insert(split);
    if (!others.empty()) SendOffsets(others, "");
    if (others.empty() || !own.empty()) SendOffsets(own, std::string(kNoteLead) + id_);
    Pass(CrashPoint::kCommitDue);
    producer_->Commit();
    in_transaction_ = false;
  }

 private:
  void SendOffsets(const Offsets& offsets, const std::string& note) {
    if (producer_->SendOffsets(*ToList(ByPartition(offsets), note), member_->ProveMembership().get())) return;
    throw ShareLost("the consumer group was rebalanced, and has refused this process's offsets");
  }

  std::unique_ptr<Producer> TakeOver(const std::string& id) const {
    const Timeout timeout = settings_.transaction_timeout;
    auto producer =
        std::make_unique<Producer>(settings_, buffer_bytes_, context_, Producer::Transactional{id, timeout});
    if (producer->InitTransactions()) return producer;
    ThrowKafkaError(RD_KAFKA_RESP_ERR_INVALID_TRANSACTION_TIMEOUT, "cannot use transactions",
                    fmt::format("the brokers allow no transaction of {} ms", timeout.count()));
  }

  void Begin() {
    if (std::exchange(in_transaction_, true)) return;
    if (producer_->has_stray_commit()) producer_ = TakeOver(id_);
    producer_->Begin();
  }

  const SinkSettings& settings_;
  const std::string cluster_id_;
  const std::string id_;
  const size_t buffer_bytes_;
  StepContext& context_;
  GroupMember* member_ = nullptr;
  std::vector<std::string> splits_;
  std::unique_ptr<Producer> producer_;
  bool in_transaction_ = false;
};

}  // namespace

std::unique_ptr<SharedSession> ShareTopic(const SinkSettings& settings, std::string cluster_id, const SinkRun& run) {
  return std::make_unique<SharedTopic>(settings, std::move(cluster_id), run);
}

}  // namespace etl::kafka

#include "connectors/kafka/sink/transactional_topic.h"

#include <fmt/core.h>

#include <algorithm>
#include <future>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include "connectors/kafka/sink/failure.h"
#include "connectors/kafka/sink/markers.h"
#include "connectors/kafka/sink/record_encoder.h"
#include "engine/log.h"
#include "engine/run_error.h"
#include "engine/stamps.h"

namespace etl::kafka {
namespace {

/// The same for all the Kafka sinks of one run.
std::string RunToken(SharedBySinks& shared) {
  std::shared_ptr<void>& token = shared["kafka.run"];
  if (!token) token = std::make_shared<std::string>(NewId());
  return *static_cast<const std::string*>(token.get());
}

}  // namespace

/// Fencing stands in for the marker's lock: after Claim nobody else can move the marker, or else this session can no
/// longer commit. So its value is kept here, and its record is written last, just before the commit. A transaction is
/// then open in the marker topic for a moment, rather than for an epoch.
class TransactionalTopic::TopicSession final : public Session {
 public:
  TopicSession(const TransactionalTopic& target, const MarkerKey& marker)
      : target_(target), marker_(marker), id_(target.TransactionalId(marker)) {}

  ~TopicSession() override {
    // A first transaction is a replay, or an epoch that will be replayed: it must not meet the same end each time.
    if (!has_committed_rows_ && began_ && Clock::now() - *began_ >= timeout_) target_.ExtendTimeout(timeout_);
  }

  std::optional<Epoch> Claim(const MarkerKey& marker) override {
    std::tie(producer_, timeout_) = target_.TakeOver(id_);
    // What an earlier run of this job left open, perhaps in a sink that is not open yet, would stay until its timeout.
    const auto end_leftover = [&](const MarkerValue& open) {
      if (open.run != target_.run_token_ && open.transaction != id_) target_.TakeOver(open.transaction);
    };
    epoch_ = ReadMarker(target_.settings_, target_.markers_, marker, end_leftover, target_.context_);
    return epoch_;
  }

  void SetMarker(const MarkerKey& /*marker*/, Epoch epoch) override {
    BeginTransaction();
    CommitWithMarker(epoch);
  }

  void RemoveMarker(const MarkerKey& /*marker*/) override {
    BeginTransaction();
    CommitWithMarker(std::nullopt);
  }

  void Begin() override {
    BeginTransaction();
    began_ = Clock::now();
  }

  bool MoveMarker(const MarkerKey& /*marker*/, Epoch from, Epoch to) override {
    next_epoch_ = to;
    return epoch_ == from;
  }

  void Send(const TransactionalTarget& /*target*/, const EncodedRows& rows, RowErrors& refused) override {
    producer_->Send(rows, refused);
  }

  void Flush() override { producer_->Flush(); }

  void Commit() override {
    producer_->Flush();
    CommitWithMarker(next_epoch_);
    has_committed_rows_ = true;
  }

 private:
  void BeginTransaction() {
    if (producer_->has_stray_commit()) Claim(marker_);  // Which fences it.
    producer_->Begin();
  }

  void CommitWithMarker(std::optional<Epoch> epoch) {
    const std::string value = MarkerValue{epoch.value_or(0), id_, target_.run_token_}.ToJson();
    producer_->SendRecord(target_.markers_, MarkerName(marker_),
                          epoch ? std::optional<std::string_view>(value) : std::nullopt);
    producer_->Commit();
    epoch_ = epoch;
  }

  const TransactionalTopic& target_;
  const MarkerKey marker_;
  const std::string id_;
  std::unique_ptr<Producer> producer_;
  std::chrono::milliseconds timeout_{};
  std::optional<Epoch> epoch_;
  Epoch next_epoch_ = 0;
  std::optional<Deadline> began_;
  bool has_committed_rows_ = false;
};

TransactionalTopic::TransactionalTopic(const SinkSettings& settings, const Client& client, const SinkRun& run,
                                       int writers)
    : settings_(settings),
      context_(run.context),
      buffer_bytes_(run.buffer_bytes / writers / 2),  // The other half is for rows on their way from the spool.
      run_token_(RunToken(run.shared)),
      markers_(OpenMarkerTopic(client, settings.marker_topic, run.job_id, run.context)),
      timeout_(settings.transaction_timeout),
      longest_timeout_(std::max(timeout_, kLongestTransaction)) {
  // Ending an open transaction takes half a second, so end them side by side before the markers are claimed in turn.
  constexpr int kAtOnce = 32;
  for (int first = 0; first < run.earlier_writers; first += kAtOnce) {
    std::vector<std::future<void>> fences;
    for (int writer = first; writer < std::min(first + kAtOnce, run.earlier_writers); ++writer) {
      fences.push_back(std::async(std::launch::async, [&, writer] {
        try {
          TakeOver(TransactionalId({run.job_id, run.sink_id, writer}));
        } catch (const PassingError& error) {
          LogWarning("{}; trying again", error.what());
        }
      }));
    }
    for (std::future<void>& fence : fences) fence.get();
  }
}

std::unique_ptr<Session> TransactionalTopic::Connect(const MarkerKey& marker) const {
  return std::make_unique<TopicSession>(*this, marker);
}

std::unique_ptr<BatchEncoder> TransactionalTopic::CreateEncoder() const {
  return std::make_unique<RecordEncoder>(settings_);
}

std::string TransactionalTopic::TransactionalId(const MarkerKey& marker) const {
  return fmt::format("{}-{}-{}-{}", settings_.transaction_prefix, marker.job_id, marker.sink_id, marker.writer);
}

std::pair<std::unique_ptr<Producer>, std::chrono::milliseconds> TransactionalTopic::TakeOver(
    const std::string& id) const {
  std::unique_lock lock(mutex_);
  const std::chrono::milliseconds timeout = timeout_;
  lock.unlock();
  auto producer = std::make_unique<Producer>(settings_, buffer_bytes_, context_, Producer::Transactional{id, timeout});
  if (producer->InitTransactions()) return {std::move(producer), timeout};

  const std::string refusal = fmt::format("the brokers allow no transaction of {} ms", timeout.count());
  if (timeout == settings_.transaction_timeout) {
    ThrowKafkaError(RD_KAFKA_RESP_ERR_INVALID_TRANSACTION_TIMEOUT, "cannot use transactions", refusal);
  }
  lock.lock();
  timeout_ = longest_timeout_ = std::max(settings_.transaction_timeout, timeout / 2);
  throw PassingError(refusal);
}

void TransactionalTopic::ExtendTimeout(std::chrono::milliseconds too_short) const {
  const std::scoped_lock lock(mutex_);
  const std::chrono::milliseconds longer = std::min(2 * too_short, longest_timeout_);
  if (longer <= timeout_) return;
  timeout_ = longer;
  LogWarning("a Kafka transaction outlasted its timeout of {} ms; the next get {} ms", too_short.count(),
             longer.count());
}

}  // namespace etl::kafka

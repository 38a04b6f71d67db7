#include "engine/exactly_once/transactions.h"

#include <algorithm>
#include <map>
#include <utility>

#include "config/job_spec.h"
#include "engine/exactly_once/spooling_writer.h"
#include "engine/log.h"

namespace etl {

class Transactions::Implementation {
 public:
  Implementation(const TransactionalTarget& target, TransactionalTarget::Settings settings, const SinkRun& run,
                 const Decided& decided)
      : settings_(std::move(settings)),
        spools_(run.files, run.spool),
        replays_(ReplayProgress::Of(run.shared)),
        context_(run.context),
        first_epoch_(run.first_epoch),
        buffer_bytes_(run.buffer_bytes / settings_.writers) {
    std::map<int, Epoch> uncommitted;
    for (const std::string& name : decided.staged) {
      const StagedSpool staged = StagedSpool::Parse(name);
      uncommitted[staged.writer] = staged.previous;
    }
    const int cut_off = std::max(run.earlier_writers, uncommitted.empty() ? 0 : uncommitted.rbegin()->first + 1);
    const int active = std::max(settings_.writers, cut_off);
    for (int index = 0; index < kMaxParallelism; ++index) {
      if (index >= active && !decided.markers.contains(std::to_string(index))) continue;
      const MarkerKey key{run.job_id, run.sink_id, index};
      participants_.emplace(index, Participant{target, settings_, spools_, *replays_, run.name, key, run.diverts});
    }

    // All are fenced before any replays, since an old session may hold locks on the rows of another's spool.
    std::vector<Recovering> writers(active);
    for (int index = 0; index < active; ++index) {
      Recovering& writer = writers[index];
      writer.participant = &participants_.at(index);
      writer.committer = std::make_unique<Committer>(context_);
      writer.found = writer.committer->Claim(writer.committer->Join(*writer.participant, 0));
      if (uncommitted.contains(index)) writer.previous = uncommitted[index];
    }
    for (const Recovering& writer : writers) CheckMarker(writer, decided);
    for (Recovering& writer : writers) Settle(writer);

    writers.resize(settings_.writers);
    for (Recovering& writer : writers) seats_.push_back(Seat(writer, run));
  }

  /// A shared channel ends with the first of its sinks, since its thread may be using any of them.
  ~Implementation() {
    StopChannels();
    for (const SpoolingWriter::Seat& seat : seats_) seat.channel->committer().DropSession();
  }

  std::unique_ptr<SinkWriter> CreateWriter(int index, RowContext& context) {
    return std::make_unique<SpoolingWriter>(seats_.at(index), first_epoch_, buffer_bytes_, context);
  }

  void Commit(Epoch epoch) {
    for (const SpoolingWriter::Seat& seat : seats_) seat.channel->BeginCommit(epoch);
    for (const SpoolingWriter::Seat& seat : seats_) seat.channel->AwaitCommit(epoch);
  }

  void Retire() {
    StopChannels();
    for (const auto& [index, participant] : participants_) {
      if (std::cmp_less(index, seats_.size())) {
        seats_[index].channel->committer().RemoveMarker(seats_[index].member);
      } else {
        Committer committer(context_);
        committer.RemoveMarker(committer.Join(participant, 0));
      }
    }
  }

 private:
  /// A writer of this run or of the last. It is the one member of its committer.
  struct Recovering {
    const Participant* participant = nullptr;
    std::unique_ptr<Committer> committer;
    std::optional<Epoch> found;
    std::optional<Epoch> previous;  // Its marker before the last epoch, if it may have to commit that yet.
  };

  Epoch last_epoch() const { return first_epoch_ - 1; }

  void CheckMarker(const Recovering& writer, const Decided& decided) const {
    if (writer.previous && writer.found == writer.previous) return;
    const auto known = decided.markers.find(std::to_string(writer.participant->key.writer));
    if (known != decided.markers.end()) {
      if (writer.found != known->second) FailOnMarker(*writer.participant, writer.found, known->second);
    } else if (writer.found > last_epoch() && !decided.rewound) {
      FailOnMarker(*writer.participant, writer.found, last_epoch());
    }
  }

  void Settle(Recovering& writer) const {
    if (!writer.found) return;
    writer.committer->Expect(0, *writer.found);
    if (writer.found == writer.previous) {
      LogInfo("{}: sending the rows of checkpoint {} again, which writer {} had not committed", settings_.name,
              last_epoch(), writer.participant->key.writer);
      writer.committer->Recover(0, last_epoch());
      writer.found = last_epoch();
    } else if (*writer.found > last_epoch()) {  // Only after a rewind.
      writer.committer->SetMarker(0, last_epoch());
      writer.found = last_epoch();
    }
  }

  SpoolingWriter::Seat Seat(Recovering& writer, const SinkRun& run) const {
    if (!writer.found) writer.committer->SetMarker(0, 0);
    const Epoch marker = writer.found.value_or(0);
    std::shared_ptr<void> unshared;
    std::shared_ptr<void>& slot =
        settings_.share_key.empty() ? unshared : run.shared["Transactions " + settings_.share_key];
    if (const auto channel = std::static_pointer_cast<Channel>(slot)) {
      return {writer.participant, channel, channel->committer().Join(*writer.participant, marker), marker};
    }
    const auto channel = std::make_shared<Channel>(std::move(writer.committer), first_epoch_, context_, run.failed);
    slot = channel;
    return {writer.participant, channel, 0, marker};
  }

  void StopChannels() {
    for (const SpoolingWriter::Seat& seat : seats_) seat.channel->Stop();
  }

  const TransactionalTarget::Settings settings_;
  const SpoolFolder spools_;
  const std::shared_ptr<ReplayProgress> replays_;
  StepContext& context_;
  const Epoch first_epoch_;
  const size_t buffer_bytes_;
  std::map<int, Participant> participants_;  // Every writer that may have a marker.
  std::vector<SpoolingWriter::Seat> seats_;  // The writers of this run.
};

Transactions::Transactions(const TransactionalTarget& target, TransactionalTarget::Settings settings,
                           const SinkRun& run, const Decided& decided)
    : implementation_(std::make_unique<Implementation>(target, std::move(settings), run, decided)) {}

Transactions::~Transactions() = default;

std::unique_ptr<SinkWriter> Transactions::CreateWriter(int index, RowContext& context) {
  return implementation_->CreateWriter(index, context);
}

void Transactions::Commit(Epoch epoch) { implementation_->Commit(epoch); }

void Transactions::Retire() { implementation_->Retire(); }

}  // namespace etl

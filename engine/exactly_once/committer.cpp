#include "engine/exactly_once/committer.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "engine/crash_point.h"
#include "engine/data/column_builder.h"
#include "engine/formats/json_encoder.h"
#include "engine/log.h"
#include "engine/plugin/retry.h"
#include "engine/run_error.h"

namespace etl {
namespace {

/// An error whose message names its sink already.
struct NamedError : RunError {
  using RunError::RunError;
};

/// Collects the rows of one spool that the target refuses after their writer has prepared.
class LateRefusals {
 public:
  LateRefusals(const Participant& participant, Epoch epoch) : participant_(participant), epoch_(epoch) {}

  void Add(const Batch& batch, size_t row, std::string cause) {
    const Origin origin = batch.origin(row);
    if (!participant_.diverts) {
      throw RunError(fmt::format(
          "{}: the target took this row at first, and refuses it now that checkpoint {} is sent again: {}. Change the "
          "target so that it takes the row, or set env.dead_letters if the job has none, and start the job again",
          origin.Describe(), epoch_, cause));
    }
    if (origin.record.empty()) AppendRow(cause, batch, row);
    if (!draft_) {
      draft_.emplace(participant_.spools.files(), participant_.spools.RefusalDraftOf(epoch_, participant_.key),
                     participant_.HeaderOf(epoch_), *SpoolFolder::RefusalTable());
    }
    ColumnBuilder causes(TypeId::kString, 1);
    causes.Append(std::string_view(cause));
    draft_->Append(Batch(SpoolFolder::RefusalTable(), {causes.Finish()}, Origins({origin})));
  }

  /// Says whether there are any.
  bool Seal() {
    if (draft_) draft_->Seal({});
    return draft_.has_value();
  }

 private:
  /// For a row that was spooled while the job had no dead letters, this is all that is left.
  static void AppendRow(std::string& cause, const Batch& batch, size_t row) {
    std::vector<size_t> columns(batch.columns().size());
    std::iota(columns.begin(), columns.end(), 0);
    cause += "; its record was not kept, but the row was ";
    JsonEncoder(*batch.table(), columns).AppendRow(cause, batch, row);
  }

  const Participant& participant_;
  Epoch epoch_;
  std::optional<SpoolWriter> draft_;
};

/// Encodes the whole of a batch, as its writer did, and sends the rows that were not `rejected` since. Returns those of
/// them that either step refused.
RowErrors SendBatch(Session& session, const TransactionalTarget& target, BatchEncoder& encoder, const Batch& batch,
                    const std::function<bool(RowIndex)>& rejected) {
  EncodedRows all;
  RowErrors unencoded;
  encoder.Encode(batch, all, unencoded);
  RowErrors refused;
  for (const RowErrors::Error& error : unencoded.errors()) {
    if (!rejected(error.row)) refused.Add(error.row, error.cause);
  }

  EncodedRows rows;
  std::vector<RowIndex> sent;
  const std::vector<RowIndex> encoded = unencoded.Survivors(batch.size());
  for (size_t row = 0; row < encoded.size(); ++row) {
    if (rejected(encoded[row])) continue;
    rows.bytes += all.Text(row, row + 1);
    rows.EndRow(all.origins[row]);
    sent.push_back(encoded[row]);
  }
  if (sent.empty()) return refused;
  RowErrors refused_by_target;
  session.Send(target, rows, refused_by_target);
  for (const RowErrors::Error& error : refused_by_target.errors()) refused.Add(sent[error.row], error.cause);
  return refused;
}

/// Counts the withheld rows into the number of an encoded one.
int64_t NumberAmongAll(const Parcel& parcel, int64_t row) {
  // The i-th withheld row has withheld[i] - i encoded ones before it.
  const auto precedes = [&](const int64_t& withheld) { return withheld - (&withheld - parcel.withheld.data()) <= row; };
  return row + (std::ranges::partition_point(parcel.withheld, precedes) - parcel.withheld.begin());
}

}  // namespace

Committer::Member Committer::Join(const Participant& participant, Epoch marker) {
  members_.push_back({.participant = participant, .marker = marker});
  return members_.size() - 1;
}

std::optional<Epoch> Committer::Claim(Member member) {
  std::optional<Epoch> found;
  Persist(members_[member], [&] { found = ReadMarker(members_[member]); });
  return found;
}

void Committer::Expect(Member member, Epoch marker) { members_[member].marker = marker; }

void Committer::SetMarker(Member member, Epoch marker) {
  State& state = members_[member];
  Persist(state, [&] {
    if (const std::optional<Epoch> found = state.claimed ? std::nullopt : ReadMarker(state);
        found && found != marker && found != state.marker) {
      throw RunError("another process of this job has committed to the target meanwhile");
    }
    session_->SetMarker(state.participant.key, marker);
  });
  state.marker = marker;
  Pass(CrashPoint::kMarkerCreated);
}

void Committer::RemoveMarker(Member member) {
  State& state = members_[member];
  Persist(state, [&] {
    if (!state.claimed) ReadMarker(state);
    session_->RemoveMarker(state.participant.key);
  });
}

void Committer::Recover(Member member, Epoch epoch) {
  epoch_ = epoch;
  members_[member].share = Share{.closed = true};
  Commit();
}

void Committer::Send(Member member, const Parcel& parcel) {
  State& state = members_[member];
  epoch_ = parcel.epoch;
  RowErrors refused;
  Persist(state, [&] {
    GiveUpIfJobFailed();
    Restore();
    Enter(state);
    refused = {};
    session_->Send(state.participant.target, parcel.rows, refused);
  });
  Pass(CrashPoint::kRowsSent);

  Share& share = state.share ? *state.share : state.share.emplace(Share{});
  if (!refused.empty()) state.refusals.emplace_back();
  for (const RowErrors::Error& error : refused.errors()) {
    share.rejected.insert(share.rows + NumberAmongAll(parcel, error.row));
    state.refusals.back().origins.Add(parcel.rows.origins[error.row]);
    state.refusals.back().causes.push_back(error.cause);
  }
  for (const int64_t row : parcel.withheld) share.rejected.insert(share.rows + row);
  share.rows += static_cast<int64_t>(parcel.rows.size() + parcel.withheld.size());
  share.spool_size = parcel.spool_size;
}

Receipt Committer::Close(Member member) {
  State& state = members_[member];
  if (!state.share) return {};
  Persist(state, [&] {
    Restore();
    session_->Flush();
  });
  Share& share = *state.share;
  share.closed = true;
  return {share.rows - std::ssize(share.rejected), {share.rejected.begin(), share.rejected.end()}};
}

void Committer::Commit() {
  const auto has_share = [](const State& state) { return state.share.has_value(); };
  const auto first = std::ranges::find_if(members_, has_share);
  if (first == members_.end()) return;
  decided_ = true;
  Persist(*first, [&] {
    Restore();
    if (std::ranges::none_of(members_, has_share)) return;
    bool replayed = false;
    for (const State& state : members_) {
      if (!state.replayed) continue;
      state.participant.spools.PublishRefusals(epoch_, state.participant.key, state.drafted_refusals);
      replayed = true;
    }
    Pass(CrashPoint::kCommitDue);
    session_->Commit();
    Pass(replayed ? CrashPoint::kReplayCommitted : CrashPoint::kWriterCommitted);
  });
  decided_ = false;
  for (State& state : members_) {
    if (state.share) state.marker = epoch_;
    state.share.reset();
    state.in_transaction = state.replayed = false;
  }
}

std::vector<Refusals> Committer::TakeRefusals(Member member) { return std::exchange(members_[member].refusals, {}); }

void Committer::Persist(State& state, const std::function<void()>& attempt) {
  const TransactionalTarget::Settings& settings = state.participant.settings;
  Retries retries(settings.retry_timeout, settings.retries);
  const auto named = [&](const RunError& error) {
    return fmt::format("{}: {}", current_->participant.settings.name, error.what());
  };
  while (true) {
    current_ = &state;
    try {
      attempt();
      if (retries.count() > 0) LogInfo("{}: the connection works again", settings.name);
      return;
    } catch (const PassingError& error) {
      DropSession();
      if (retries.exhausted())
        throw PassingError(fmt::format("{}; gave up after {} retries", named(error), retries.count()));
      GiveUpIfJobFailed();
      LogWarning("{}; retrying on a new connection", named(error));
    } catch (const NamedError&) {
      DropSession();
      throw;
    } catch (const RunError& error) {
      DropSession();
      throw RunError(named(error));
    }
    context_.Pause(retries.Next());
    GiveUpIfJobFailed();
  }
}

void Committer::DropSession() {
  session_.reset();
  for (State& state : members_) state.claimed = state.in_transaction = state.replayed = false;
}

std::optional<Epoch> Committer::ReadMarker(State& state) {
  current_ = &state;
  if (!session_) session_ = state.participant.target.Connect(state.participant.key);
  const std::optional<Epoch> found = session_->Claim(state.participant.key);
  state.claimed = true;
  Pass(CrashPoint::kMarkerClaimed);
  return found;
}

/// Brings the session to where the last one was: all markers claimed, and all that was sent in its transaction.
void Committer::Restore() {
  const State* const caller = current_;
  for (State& state : members_) {
    if (state.claimed) continue;
    const std::optional<Epoch> found = ReadMarker(state);
    if (decided_ && state.share && found == epoch_) {  // Only the answer to the commit was lost.
      state.marker = epoch_;
      state.share.reset();
    }
    if (found != state.marker) FailOnMarker(state.participant, found, state.marker);
  }
  for (State& state : members_) {
    if (state.share && !state.in_transaction) Replay(state);
  }
  current_ = caller;
}

void Committer::Enter(State& state) {
  if (state.in_transaction) return;
  if (std::ranges::none_of(members_, &State::in_transaction)) session_->Begin();
  if (!session_->MoveMarker(state.participant.key, state.marker, epoch_)) {
    // A new session finds out what it holds instead.
    throw PassingError(fmt::format("the marker of writer {} no longer holds checkpoint {}",
                                   state.participant.key.writer, state.marker));
  }
  state.in_transaction = true;
  Pass(CrashPoint::kMarkerMoved);
}

void Committer::Replay(State& state) {
  current_ = &state;
  const Participant& participant = state.participant;
  Share& share = state.share.value();
  const std::string path = participant.spools.SpoolOf(epoch_, participant.key);
  const auto spool =
      std::make_shared<SpoolReader>(participant.spools.files(), path, participant.settings.input, share.spool_size);
  if (spool->header() != participant.HeaderOf(epoch_)) {
    throw RunError(fmt::format("the spool {} is damaged: it holds another writer's or another epoch's rows", path));
  }
  share.rejected.insert(spool->rejected().begin(), spool->rejected().end());

  Enter(state);
  const std::unique_ptr<BatchEncoder> encoder = participant.target.CreateEncoder();
  LateRefusals late(participant, epoch_);
  int64_t first_row = 0;
  while (const std::optional<Batch> spooled = spool->Next()) {
    GiveUpIfJobFailed();
    const Batch& batch = *spooled;
    const auto rejected = [&](RowIndex row) { return share.rejected.contains(first_row + row); };
    const RowErrors refused = SendBatch(*session_, participant.target, *encoder, batch, rejected);
    if (!refused.empty() && !share.closed) state.refusals.push_back({.spool = spool});
    for (const RowErrors::Error& error : refused.errors()) {
      if (share.closed) {
        late.Add(batch, error.row, error.cause);
        continue;
      }
      share.rejected.insert(first_row + error.row);
      state.refusals.back().origins.Add(batch.origin(error.row));
      state.refusals.back().causes.push_back(error.cause);
    }
    first_row += static_cast<int64_t>(spooled->size());
    participant.replays.Note();
  }
  if (share.closed) session_->Flush();
  state.drafted_refusals = late.Seal();
  state.replayed = true;
  Pass(CrashPoint::kSpoolReplayed);
}

void Committer::GiveUpIfJobFailed() {
  if (!context_.Pause({}))
    throw NamedError(current_->participant.settings.name + ": gave up, since the job has failed");
}

void FailOnMarker(const Participant& participant, std::optional<Epoch> found, Epoch expected) {
  std::string fault;
  if (!found) {
    fault = "is missing: it was deleted, or this is not the database or cluster that the job wrote to";
  } else if (*found > expected) {
    fault = fmt::format(
        "is ahead, at checkpoint {} instead of {}: the checkpoint folder is an older copy, or a copy of it is in use "
        "elsewhere, so going on would repeat rows",
        *found, expected);
  } else {
    fault = fmt::format(
        "is behind, at checkpoint {} instead of {}: the target has lost commits, as in a restore or a failover, so "
        "going on would leave a gap",
        *found, expected);
  }
  throw NamedError(fmt::format(
      "{}: the marker of writer {} (job {}, sink {}) {}. Put that right; or accept the target as it is, with "
      "`etl-engine checkpoint rewind --to-epoch N`, where N is the last epoch in `etl-engine checkpoint show`",
      participant.settings.name, participant.key.writer, participant.key.job_id, participant.key.sink_id, fault));
}

}  // namespace etl

#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string_view>
#include <vector>

#include "engine/exactly_once/participant.h"

namespace etl {

/// Takes the rows of some writers through one session, in one transaction for each epoch. Whenever the session is lost
/// it opens another, asks the markers what became of the transaction, and sends the spools again if need be.
///
/// Used by one thread at a time. Calls retry through passing faults, and throw RunError when they give up.
class Committer {
 public:
  /// Members are numbered from 0 in the order in which they join.
  using Member = size_t;

  explicit Committer(StepContext& context) : context_(context) {}

  /// `marker` is what its marker must hold. The participant must outlive all later calls.
  Member Join(const Participant& participant, Epoch marker);

  // Outside an epoch.

  /// Fences earlier sessions of the marker, and reads it.
  std::optional<Epoch> Claim(Member member);
  /// Takes it from now on that the marker holds `marker`.
  void Expect(Member member, Epoch marker);
  void SetMarker(Member member, Epoch marker);
  void RemoveMarker(Member member);
  /// Commits the sealed spool of a decided epoch, unless the marker says that it has been.
  void Recover(Member member, Epoch epoch);

  // An epoch.

  void Send(Member member, const Parcel& parcel);
  /// Returns once the target has taken or refused all of the member's rows. Any that it refuses later are late
  /// refusals.
  Receipt Close(Member member);
  /// The epoch is decided.
  void Commit();

  /// Aborts any open transaction. The next call connects again.
  void DropSession();

  /// What has been refused since the last call, other than late.
  std::vector<Refusals> TakeRefusals(Member member);

 private:
  /// A member's part in the open epoch.
  struct Share {
    std::optional<int64_t> spool_size;  // Up to which the target has been given the spool; absent for a sealed one.
    int64_t rows = 0;
    std::set<int64_t> rejected;
    bool closed = false;
  };

  struct State {
    const Participant& participant;
    Epoch marker;
    std::optional<Share> share;
    std::vector<Refusals> refusals;
    // Of the current session.
    bool claimed = false;
    bool in_transaction = false;
    bool replayed = false;
    bool drafted_refusals = false;
  };

  void Persist(State& state, const std::function<void()>& attempt);
  std::optional<Epoch> ReadMarker(State& state);
  void Restore();
  void Enter(State& state);
  void Replay(State& state);
  void GiveUpIfJobFailed();

  StepContext& context_;
  std::deque<State> members_;
  std::unique_ptr<Session> session_;
  const State* current_ = nullptr;  // Whose work the session is doing, for messages.
  Epoch epoch_ = 0;
  bool decided_ = false;
};

/// Throws the RunError for a marker that is missing, or that holds another epoch than the `expected` one.
[[noreturn]] void FailOnMarker(const Participant& participant, std::optional<Epoch> found, Epoch expected);

}  // namespace etl

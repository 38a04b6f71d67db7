#pragma once

#include <cstddef>
#include <memory>
#include <stop_token>

#include "engine/plugin/sharing.h"
#include "engine/runtime/run_state.h"

namespace etl {

/// What stands in for the checkpoint folder when processes share a job: it holds the share of one run, and keeps its
/// offsets in the transactional sink if there is one, and else in the group.
class GroupRun {
 public:
  /// Joins the group unless `membership` is set. The plan must have passed CheckSharingRules, its sinks must be open,
  /// and both arguments must outlive this.
  GroupRun(RunState& run, std::unique_ptr<Membership>& membership);
  /// Lets the share go, so the sinks must be closed by now.
  ~GroupRun();

  /// Takes the share, and puts where it is to be read from in the manifest. That is stored before any row is read.
  void Begin(const std::stop_token& stop);

  /// Stores the manifest's positions. Every sink has prepared the rows before them.
  void Commit(bool last);

 private:
  bool AwaitLeader(const std::stop_token& stop);
  Offsets ClaimOffsets();
  void AlignGroup();

  RunState& run_;
  const PlanStep& source_;
  Membership& member_;
  OffsetStore* const sink_store_;  // Null without a transactional sink.
  OffsetStore& store_;
  Share share_;
  Offsets stored_;    // In the sink.
  Offsets in_group_;  // As far as this run has put them there.
};

}  // namespace etl

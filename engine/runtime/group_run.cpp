#include "engine/runtime/group_run.h"

#include <absl/strings/str_join.h>

#include <algorithm>
#include <iterator>

#include "engine/counted.h"
#include "engine/log.h"
#include "engine/plan/sharing_rules.h"

namespace etl {
namespace {

constexpr std::chrono::milliseconds kBetweenLooksForLeader(100);

Membership& Joined(const PlanStep& source, std::unique_ptr<Membership>& membership) {
  if (!membership) membership = dynamic_cast<const SharedSource&>(*source.source).Join();
  return *membership;
}

OffsetStore* StoreOfSink(const Plan& plan) {
  const auto step = std::ranges::find_if(plan.steps, IsTransactional);
  return step == plan.steps.end() ? nullptr : &dynamic_cast<SharedSink&>(*step->sink).offset_store();
}

Offsets Moved(const Offsets& now, const Offsets& before) {
  Offsets moved;
  std::ranges::set_difference(now, before, std::inserter(moved, moved.end()));
  return moved;
}

}  // namespace

GroupRun::GroupRun(RunState& run, std::unique_ptr<Membership>& membership)
    : run_(run),
      source_(*std::ranges::find_if(run.plan.steps, IsStream)),
      member_(Joined(source_, membership)),
      sink_store_(StoreOfSink(run.plan)),
      store_(sink_store_ != nullptr ? *sink_store_ : member_) {}

GroupRun::~GroupRun() { member_.Release(); }

void GroupRun::Begin(const std::stop_token& stop) {
  share_ = member_.Take([&control = run_.control](const std::exception_ptr& failure) {
    failure ? control.Fail(failure) : control.NoteOutdated();
  });
  if (!share_.splits.empty() && AwaitLeader(stop)) stored_ = ClaimOffsets();
  if (sink_store_ != nullptr && !stored_.empty()) AlignGroup();
  run_.manifest.positions[source_.name] = member_.ToPositions(stored_);

  const auto describe = [](std::string* text, const auto& split) {
    *text += fmt::format("{} from {}", split.first, split.second);
  };
  LogInfo("in the consumer group {}, this process reads {}{}{}", share_.group,
          Counted(std::ssize(stored_), "partition"), stored_.empty() ? "" : ": ",
          absl::StrJoin(stored_, ", ", describe));
}

/// One process stores the start of all splits at once. So "latest" is one moment, and a split without an offset is
/// known to have come later. Returns false if the run is to end meanwhile.
bool GroupRun::AwaitLeader(const std::stop_token& stop) {
  while (!share_.leads && !store_.HasBegun(share_)) {
    if (!run_.control.Pause(kBetweenLooksForLeader) || run_.control.outdated() || stop.stop_requested()) return false;
  }
  return true;
}

Offsets GroupRun::ClaimOffsets() {
  Offsets offsets = store_.Claim(share_);
  if (offsets.empty() && share_.leads && !store_.HasBegun(share_)) {
    LogInfo("the consumer group {} has no offsets yet, so it begins where the job's options say", share_.group);
    offsets = member_.StartOffsets();
  }
  std::vector<std::string> added;
  for (const std::string& split : share_.splits) {
    if (offsets.contains(split)) continue;
    LogInfo("{} is new; reading it from its first offset", split);
    added.push_back(split);
  }
  if (!added.empty()) offsets.merge(member_.FirstOffsets(added));
  store_.Commit(offsets);
  std::erase_if(offsets, [&](const auto& split) { return std::ranges::count(share_.splits, split.first) == 0; });
  return offsets;
}

/// The group's offsets only follow the sink's. If they are ahead, somebody else has moved one of the two.
void GroupRun::AlignGroup() {
  for (const auto& [split, in_group] : member_.Claim(share_)) {
    if (in_group <= stored_.at(split)) continue;
    LogWarning(
        "the consumer group {} is at {} in {}, but the sink has stored {}, which outranks it; if the job has run "
        "otherwise meanwhile, it writes the rows between them again",
        share_.group, in_group, split, stored_.at(split));
  }
  if (member_.TryCommit(stored_)) in_group_ = stored_;
}

void GroupRun::Commit(bool last) {
  const Offsets offsets = member_.ToOffsets(run_.manifest.positions.at(source_.name));
  if (sink_store_ != nullptr) {
    sink_store_->Commit(Moved(offsets, stored_));
    stored_ = offsets;
  } else if (last && !offsets.empty()) {
    return member_.Commit(offsets);  // Or the next owner would repeat rows.
  }
  // A later checkpoint makes up for one that the group has missed.
  if (offsets != in_group_ && member_.TryCommit(offsets)) in_group_ = offsets;
}

}  // namespace etl

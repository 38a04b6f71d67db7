#include "engine/plan/sharing_rules.h"

#include <fmt/core.h>

#include <algorithm>
#include <string_view>
#include <vector>

#include "engine/plan/reference_rules.h"
#include "engine/plugin/sharing.h"

namespace etl {
namespace {

class SharingRules {
 public:
  explicit SharingRules(const Plan& plan) : plan_(plan), feeds_(TraceFeeds(plan)) {}

  void Check() {
    std::vector<bool> takes_changes(plan_.steps.size());
    for (size_t index = 0; index < plan_.steps.size(); ++index) {
      const PlanStep& step = plan_.steps[index];
      for (const size_t consumer : step.consumers) {
        if (step.yields_changes) takes_changes[consumer] = true;
      }
      if (IsStream(step)) CheckStream(step);
      if (step.keyed && feeds_[index].stream) CheckOperator(step);
      if (step.lesson || std::ranges::count(plan_.unlearnt, index) > 0) {
        Refuse(step, "learns its columns from the data, so each process would find others", "declare the columns");
      }
      if (index == plan_.dead_letters) {
        Refuse(step, "cannot keep dead letters, which need a checkpoint folder",
               "skip bad records with format_error_handle_way = skip");
      } else if (step.sink) {
        CheckSink(step, takes_changes[index]);
      }
    }
    mistakes_.ThrowIfAny();
  }

 private:
  void CheckStream(const PlanStep& step) {
    const auto* source = dynamic_cast<const SharedSource*>(step.source.get());
    if (source == nullptr) {
      Refuse(step, "has no consumer group, so each process would read all of it",
             "give it reference = true if the stream is only joined with it");
    } else if (plan_.env.mode != JobMode::kStreaming) {
      Refuse(step, "has no end on which the processes of a BATCH job could agree", "set job.mode = STREAMING");
    } else if (++streams_ > 1) {
      Refuse(step, "is a second stream, and a process joins one group", "read both in one source, with tables_configs");
    } else {
      Object(step, source->ObstacleToSharing());
    }
  }

  /// A transient operator with just these two ports joins each row of the stream with a reference. One that also gives
  /// the reference's unmatched rows has a further port.
  void CheckOperator(const PlanStep& step) {
    const auto is_reference = [&](size_t port) { return feeds_[port].reference; };
    const bool joins_reference = step.ports.size() == 2 && std::ranges::any_of(step.ports, is_reference);
    if (step.keyed->traits().transient && joins_reference) return;
    Refuse(step, "keeps state, and each process would see only some of the rows");
  }

  void CheckSink(const PlanStep& step, bool takes_changes) {
    const auto* sink = dynamic_cast<const SharedSink*>(step.sink.get());
    const Guarantee guarantee = step.sink->guarantee();
    const bool replaces = step.sink->change_handling().kind == ChangeHandling::Kind::kByKey || takes_changes;
    if (sink != nullptr) Object(step, sink->ObstacleToSharing());
    if (sink == nullptr && IsExactlyOnce(guarantee)) {
      Refuse(step, "cannot commit offsets with its rows, nor keep processes from replacing each other's output");
    } else if (guarantee.transactional && ++transactional_ > 1) {
      Refuse(step, "is a second exactly-once sink or table, and the offsets can be in only one transaction",
             "make it a job of its own, with another group");
    } else if (sink != nullptr && !guarantee.transactional && replaces) {
      Refuse(step, "replaces rows by key, and a process that has lost its partition could put an old row over a newer",
             "set " + guarantee.strengthen);
    }
  }

  void Object(const PlanStep& step, const std::string& obstacle) {
    if (!obstacle.empty()) Refuse(step, obstacle);
  }

  void Refuse(const PlanStep& step, std::string_view cause, std::string_view mend = "") {
    mistakes_.Add(step.where, fmt::format("with share_partitions, {} {}{}{}. As it is, the job runs in one process, or "
                                          "on Flink with --engine flink",
                                          step.plugin, cause, mend.empty() ? "" : "; ", mend));
  }

  const Plan& plan_;
  const std::vector<Feed> feeds_;
  int streams_ = 0;
  int transactional_ = 0;
  Mistakes mistakes_;
};

}  // namespace

void CheckSharingRules(const Plan& plan) {
  if (!plan.env.joins_group) return;
  SharingRules(plan).Check();
  if (std::ranges::none_of(plan.steps, IsStream)) throw JobError("share_partitions needs a source that is a stream");
}

void RequireCheckpointFolder(const Plan& plan) {
  if (!plan.env.joins_group) return;
  throw JobError(
      "with share_partitions, the job has no checkpoint folder: its offsets are in its consumer group, or in the "
      "database of its exactly-once sink");
}

}  // namespace etl

#include "engine/runtime/chain.h"

#include <fmt/core.h>

#include <algorithm>
#include <cassert>
#include <numeric>
#include <ranges>
#include <utility>

#include "engine/plugin/text_budget.h"
#include "engine/run_error.h"

namespace etl {
namespace {

/// Whether the row that is the part `inner` is the row `outer`, or is made of it.
bool HoldsPart(std::string_view outer, std::string_view inner) {
  return outer.empty() || inner == outer || (inner.starts_with(outer) && inner[outer.size()] == '.');
}

}  // namespace

Chain::Chain(Control& control, size_t head, std::vector<Stage> stages, Epoch first_epoch)
    : Worker(control),
      head_(head),
      stages_(std::move(stages)),
      epoch_(first_epoch),
      way_{{stages_[head].account->step().name}} {
  if (this->head().step().is_reference) control.AddReferenceWorker();
}

void Chain::CloseWriters() {
  for (Stage& stage : stages_) stage.writer.reset();
}

void Chain::PassWaitingRows(bool must) {
  if (has_passed_waiting_rows_) return;
  if (!must && control().has_references() && (!control().may_stream() || control().DueBarrier(epoch()))) return;
  has_passed_waiting_rows_ = true;
  // The rows that have come furthest are the oldest.
  for (Stage& stage : std::views::reverse(stages_)) {
    if (!stage.room) continue;
    for (const Batch& rows : stage.room->TakeRows()) {
      Enter(*stage.account);
      if (!Admit(stage, rows)) continue;
      Way& way = waiting_ways_.emplace_back(*rows.origin(0).route);
      way.route.push_back(stage.account->step().name);
      stage.account->CountIn(rows.size());
      Transform(stage, rows, way, {});
    }
  }
  Enter(head());
}

bool Chain::Admit(Stage& stage, const Batch& rows) {
  if (!stage.room || stage.room->Admits(rows)) return true;
  if (stage.room->outgrown()) control().NoteOutdated();
  return false;
}

void Chain::PassRows(const Batch& batch, Branch branch, std::string_view part) {
  wanted_part_ = part;
  const Batch rows = KeepWantedPart(batch);
  if (rows.size() < batch.size()) head().CountFiltered(static_cast<int64_t>(batch.size() - rows.size()));
  head().CountOut(rows.size());
  Forward(head(), rows, way_, branch);
}

void Chain::PassWatermark(const Watermark& watermark) {
  // It must not overtake rows that wait, nor the end of the input close a result without them.
  const auto holds_rows = [](const Stage& stage) {
    return stage.room && (!stage.room->empty() || stage.room->outgrown());
  };
  if (std::ranges::any_of(stages_, holds_rows)) return;
  for (Stage& stage : stages_) {
    for (KeyedSender& port : stage.ports) port.Send(watermark);
  }
}

/// A replay wants only one of a record's rows, since the others have been delivered or have letters of their own.
Batch Chain::KeepWantedPart(const Batch& batch) const {
  const std::string_view wanted = wanted_part_;
  if (wanted.empty() || batch.empty()) return batch;
  std::vector<RowIndex> rows;
  for (RowIndex row = 0; row < batch.size(); ++row) {
    const std::string_view part = batch.origin(row).part;
    if (HoldsPart(part, wanted) || HoldsPart(wanted, part)) rows.push_back(row);
  }
  return batch.Select(rows);
}

void Chain::Forward(Account& from, const Batch& rows, Way& way, Branch branch) {
  if (rows.empty()) return;
  std::optional<size_t> bytes = from.CountValueBytes(rows);
  const Batch batch = rows.WithRoute(way.route);
  const std::vector<size_t>& consumers = ConsumersOf(from.step(), batch.table().get());
  if (!branch.empty() && std::ranges::count(consumers, branch.front()) == 0) {
    throw RunError(fmt::format("{}: it now belongs to the table {}, which does not lead to {}",
                               batch.origin(0).Describe(), batch.table()->id,
                               stages_[branch.front()].account->step().label));
  }
  for (const size_t consumer : branch.empty() ? Branch(consumers) : branch.first(1)) {
    Stage& stage = stages_[consumer];
    // A step behind an exchange has threads of its own, so handing it the rows is the work of the step before.
    Enter(stage.account->step(), &(stage.is_remote() ? from : *stage.account).meter().busy);
    if (!Admit(stage, batch)) continue;
    stage.account->CountIn(batch.size());
    if (stage.writer || stage.sender) bytes = stage.account->CountValueBytes(batch, bytes);
    if (stage.transform) {
      Way& onward = way.onward[consumer];
      if (onward.route.empty()) {
        onward.route = way.route;
        onward.route.push_back(stage.account->step().name);
      }
      Transform(stage, batch, onward, branch.empty() ? branch : branch.subspan(1));
    } else if (stage.writer) {
      stage.writer->Write(batch);
    } else if (stage.sender) {
      stage.sender->Send(batch, control().failed(), from.meter().blocked);
    }
    for (KeyedSender& port : stage.ports) {
      if (port.feed() != from.ledger().index()) continue;
      stage.account->CountSent(port.Send(batch, control().failed(), from.meter().blocked));
    }
  }
}

void Chain::Transform(Stage& stage, const Batch& batch, Way& way, Branch branch) {
  RowErrors errors;
  Batch output;
  try {
    output = KeepWantedPart(stage.transform->Apply(batch, errors));
  } catch (const BatchTooLarge&) {
    assert(batch.size() > 1);
    std::vector<RowIndex> rows(batch.size());
    std::iota(rows.begin(), rows.end(), RowIndex{0});
    Transform(stage, batch.Select(std::span(rows).first(rows.size() / 2)), way, branch);
    Enter(*stage.account);
    Transform(stage, batch.Select(std::span(rows).subspan(rows.size() / 2)), way, branch);
    return;
  }
  const size_t added = stage.transform->rows_added();
  stage.account->CountIn(added);
  if (!errors.empty()) Reject(stage, batch, errors, way, branch);
  stage.account->CountFiltered(static_cast<int64_t>(batch.size() + added - output.size() - errors.errors().size()));
  if (stage.tracker != nullptr) {
    RowErrors timeless;
    output = stage.tracker->Observe(output, timeless);
    Reject(stage, output, timeless, way, branch);
    if (!timeless.empty()) output = output.Select(timeless.Survivors(output.size()));
  }
  stage.account->CountOut(output.size());
  Forward(*stage.account, output, way, branch);
}

void Chain::Reject(Stage& stage, const Batch& batch, const RowErrors& errors, const Way& way, Branch branch) const {
  // A replayed row that fails short of its goal is still for that branch alone. See DeadLetter::Way.
  Route whole_way = way.route;
  for (const size_t step : branch) whole_way.push_back(stages_[step].account->step().name);
  for (const RowErrors::Error& error : errors.errors()) {
    Origin origin = batch.origin(error.row);
    if (!branch.empty()) origin.route = &whole_way;
    if (wanted_part_.size() > origin.part.size()) origin.part = wanted_part_;
    stage.account->Reject(origin, error.cause, error.skip);
  }
}

Deadline Chain::TickWriters() {
  Deadline deadline = kNever;
  for (Stage& stage : stages_) {
    if (!stage.writer) continue;
    Enter(*stage.account);
    deadline = std::min(deadline, stage.writer->TickIfDue());
  }
  return deadline;
}

void Chain::PassBarrier(Barrier barrier, EpochReport report) {
  // Senders first, so that the writers behind them prepare while this thread's own do.
  for (Stage& stage : stages_) {
    if (stage.sender) stage.sender->Send(barrier);
    for (KeyedSender& port : stage.ports) port.Send(barrier);
  }
  for (Stage& stage : stages_) {
    if (!stage.writer) continue;
    Enter(*stage.account);
    stage.writer->Prepare(barrier.epoch, report);
  }
  for (Stage& stage : stages_) {
    if (stage.account != nullptr) stage.account->Close(report);
    if (stage.room) stage.room->AddTo(report);
  }
  Report(barrier, std::move(report));
  ++epoch_;
}

}  // namespace etl

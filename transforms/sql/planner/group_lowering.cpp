#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "transforms/sql/planner/lowering.h"
#include "transforms/sql/query_error.h"

namespace etl::sql::planner {
namespace {

bool IsSession(const WindowStep& window) { return window.spec.kind == WindowSpec::Kind::kSession; }

WindowSpec SpecOver(const Pipe& pipe, const WindowStep& window) {
  WindowSpec spec = window.spec;
  spec.time_column = pipe.Place(window.time);
  return spec;
}

TimeRole RoleOf(const Pipe& pipe, const std::string& column) { return pipe.table->columns[pipe.Place(column)].time; }

std::vector<std::string> InOrder(const WindowBounds& bounds) { return {bounds.start, bounds.end, bounds.time}; }

}  // namespace

/// Takes a settled pipe.
void Lowering::CheckWindow(const Pipe& pipe, const WindowStep& window) const {
  const bool closes = streaming() && (!keeps_windows() || IsSession(window));
  if (closes && pipe.changes) {
    throw QueryError(window.time_offset,
                     "a window cannot take rows that are updated or deleted; group by DATE_TRUNC of the time "
                     "instead, or put the window before the step that makes the changes");
  }
  if (closes && RoleOf(pipe, window.time) == TimeRole::kNone) {
    throw QueryError(
        window.time_offset,
        fmt::format(
            "{} has no watermark, so its windows would never close; give the source watermark {{ field = ..., delay = "
            "\"1 minute\" }} and pass that column on unchanged, or use PROCTIME()",
            window.time_text));
  }
}

void Lowering::ForgetEventTimes(Pipe& pipe) const {
  if (!settings_.in_micro_batches) return;
  Table table = *pipe.table;
  for (Field& field : table.columns) field.time = TimeRole::kNone;
  pipe.table = std::make_shared<const Table>(std::move(table));
}

void Lowering::AssignWindows(Pipe& pipe, const WindowStep& window) {
  Stream input = parts_.Settle(pipe, IsSession(window));
  CheckWindow(pipe, window);
  const bool by_clock = streaming() && RoleOf(pipe, window.time) == TimeRole::kProcessing;
  if (by_clock && !IsSession(window) && !keeps_windows() && operators_above_ > 0) {
    input = parts_.Settle(pipe);
    pipe = parts_.Add("clock", pipe.sources, MakeClockStamper(input, SpecOver(pipe, window)), 0, {});
    input.table = pipe.table;
  }
  const size_t first = pipe.items.size();
  const bool by_watermark =
      (streaming() && RoleOf(pipe, window.time) == TimeRole::kEvent) || (by_clock && IsSession(window));
  if (IsSession(window)) {
    auto sessions =
        MakeSessionAssigner(input, pipe.Places(window.partition), SpecOver(pipe, window), settings_.execution);
    pipe = parts_.Add("sessions", pipe.sources, std::move(sessions), first, InOrder(window.bounds));
    ForgetEventTimes(pipe);
  } else {
    std::unique_ptr<Transform> assigner = MakeWindowAssigner(SpecOver(pipe, window));
    Table output = Renamed(*assigner->Bind(input.table)->output(), first, InOrder(window.bounds));
    if (!by_watermark) output.columns.back().time = TimeRole::kNone;
    if (window.spec.kind != WindowSpec::Kind::kTumble) {
      output.primary_key.clear();
      output.unique_keys.clear();
    }
    parts_.Add("windows", pipe, std::move(assigner), std::move(output));
  }
  if (by_watermark) pipe.windows.push_back(window.bounds);
}

Pipe Lowering::LowerStep(const Relation& relation, const WindowStep& window, const ColumnSet& needed) {
  ColumnSet read = needed;
  read.insert(window.time);
  if (IsSession(window)) read.insert(window.partition.begin(), window.partition.end());
  Pipe pipe = LowerInput(*relation.inputs[0], read);
  AssignWindows(pipe, window);
  return pipe;
}

Pipe Lowering::LowerStep(const Relation& relation, const AggregateStep& aggregate, const ColumnSet& needed) {
  std::vector<Aggregation> calls = aggregate.calls;
  std::erase_if(calls, [&](const Aggregation& call) { return !needed.contains(call.call.column); });
  if (calls.empty() && aggregate.keys.empty() && !aggregate.window) calls = aggregate.calls;
  ColumnSet read(aggregate.keys.begin(), aggregate.keys.end());
  for (const Aggregation& call : calls) {
    read.insert(call.arguments.begin(), call.arguments.end());
    if (call.filter) read.insert(*call.filter);
  }
  if (aggregate.window) read.insert(aggregate.window->time);
  Pipe pipe = LowerInput(*relation.inputs[0], read);
  if (!aggregate.window || IsSession(*aggregate.window) || !(pipe.changes || keeps_windows())) {
    return Aggregate(std::move(pipe), aggregate, calls);
  }
  // Such windows are groups like any other.
  const WindowBounds& bounds = aggregate.window->bounds;
  AssignWindows(pipe, *aggregate.window);
  AggregateStep plain{.keys = aggregate.keys};
  plain.keys.insert(plain.keys.end(), {bounds.start, bounds.end});
  if (needed.contains(bounds.time)) plain.keys.push_back(bounds.time);
  return Aggregate(std::move(pipe), plain, calls);
}

Pipe Lowering::Aggregate(Pipe pipe, const AggregateStep& step, std::span<const Aggregation> calls) {
  AggregateSpec spec{.input = parts_.Settle(pipe), .execution = settings_.execution};
  spec.keys = pipe.Places(step.keys);
  for (const Aggregation& call : calls) {
    AggregateCall& placed = spec.calls.emplace_back(call.call);
    placed.arguments = pipe.Places(call.arguments);
    if (call.filter) placed.filter = pipe.Place(*call.filter);
  }
  const WindowBounds* window = pipe.changes || keeps_windows() ? nullptr : pipe.WindowAmong(step.keys);
  if (step.window) {
    CheckWindow(pipe, *step.window);
    spec.window = SpecOver(pipe, *step.window);
    window = streaming() && RoleOf(pipe, step.window->time) != TimeRole::kNone ? &step.window->bounds : nullptr;
  } else if (window != nullptr) {
    spec.window = {.kind = WindowSpec::Kind::kAssigned, .time_column = pipe.Place(window->end)};
  }
  if (keeps_windows()) spec.execution.ttl_ms.reset();
  // A later operator gets only closed windows, so that it can close its own.
  spec.shows_open_windows =
      streaming() && spec.window && settings_.mode >= OutputMode::kUpdate && operators_above_ == 0;
  Pipe groups = parts_.Add("aggregate", pipe.sources, MakeAggregate(std::move(spec), columns_.functions()),
                           step.keys.size(), step.window ? InOrder(step.window->bounds) : std::vector<std::string>());
  if (window != nullptr) groups.windows = {*window};
  if (step.keys.empty() && !step.window) give_without_rows_.insert(groups.sources[0]);
  ForgetEventTimes(groups);
  return groups;
}

}  // namespace etl::sql::planner

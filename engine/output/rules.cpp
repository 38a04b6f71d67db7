#include "engine/output/rules.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>

#include "engine/output/sink_input.h"
#include "engine/output/steps.h"
#include "engine/plugin/passage.h"

namespace etl::output {
namespace {

constexpr std::string_view kGiveItAKey = "give the sink a key (primary_keys, or partition_key_fields)";

void NoteUpdater(const PlanStep& step, const EnvOptions& env, Upstream& found) {
  const OperatorTraits& traits = step.keyed->traits();
  // An operator whose state time frees has no time to live of its own.
  const std::optional<int64_t> ttl_ms = traits.ttl_ms || !traits.grows_with.empty() ? traits.ttl_ms : env.state_ttl_ms;
  if (found.updater.empty()) found.ttl_ms = ttl_ms;
  found.ttl_ms = ttl_ms && found.ttl_ms ? std::max(ttl_ms, found.ttl_ms) : std::nullopt;
  found.updater = step.label;
}

/// Only Sql drops a key whose column it overwrites.
void NoteTransform(const PlanStep& step, Upstream& found) {
  if (step.plugin == "FilterRowKind") {
    found.filters_kinds = true;
  } else if (step.plugin != "Sql") {
    found.may_rewrite_key = true;
  }
}

Upstream TraceUpstream(const Plan& plan, const TableInput& input) {
  Upstream found{.has_union = input.feeds.size() > 1};
  std::set<std::pair<size_t, bool>> open;  // A step, and whether its changes would reach the sink.
  for (const TableFlow& feed : input.feeds) open.emplace(feed.step, feed.changes);
  while (!open.empty()) {
    const auto [index, reaches] = open.extract(std::prev(open.end())).value();
    const PlanStep& step = plan.steps[index];
    const bool changes = reaches && step.yields_changes;
    if (step.source) found.has_source = true;
    if (step.source && changes) found.has_source_changes = true;
    if (step.keyed && changes) NoteUpdater(step, plan.env, found);
    if (!step.transform) continue;
    NoteTransform(step, found);
    std::ptrdiff_t feeds = 0;
    for (size_t earlier = 0; earlier < index; ++earlier) {
      const std::ptrdiff_t links = std::ranges::count(plan.steps[earlier].consumers, index);
      if (links > 0) open.emplace(earlier, changes);
      feeds += links;
    }
    found.has_union = found.has_union || feeds > 1;
  }
  return found;
}

bool Expires(const PlanStep& step) { return step.keyed && step.keyed->traits().ttl_ms.has_value(); }

std::vector<size_t> PlacesOf(const std::vector<std::string>& names, const Table& table) {
  std::vector<size_t> places;
  for (const std::string& name : names) {
    if (const auto place = FindField(table.columns, name)) places.push_back(*place);
  }
  return places;
}

bool AppendsResults(const StepSpec& block) {
  OptionSpec<ResultLogOptions> spec(block.plugin, "");
  DeclareResultLogOptions(spec);
  spec.Ignore("*", "they are the sink's");
  Warnings given_by_sink;
  return spec.Parse(block.options, given_by_sink).appends_results;
}

/// Such a sink only shows or counts its rows.
bool StoresNothing(const Sink& sink) {
  return sink.change_handling().kind == ChangeHandling::Kind::kChangelog && sink.target().empty();
}

}  // namespace

Rules::Rules(const JobSpec& job, const StepSpec& block, const Plan& plan, const TableInput& input)
    : job_(job),
      block_(block),
      table_(input.table),
      feeds_(input.feeds.size()),
      changes_(input.changes),
      upstream_(TraceUpstream(plan, input)),
      expires_(job.env.state_ttl_ms.has_value() || std::ranges::any_of(plan.steps, Expires)) {}

StepSpec Rules::BlockOfSink() const {
  StepSpec block = block_;
  if (block.output_mode == OutputMode::kChanges && is_updated()) block.output_mode = OutputMode::kUpdate;
  return block;
}

bool Rules::gives_changes() const { return (changes_ || repeats_result()) && !logs_results(); }

bool Rules::logs_results() const { return block_.output_mode >= OutputMode::kUpdate && AppendsResults(block_); }

bool Rules::repeats_result() const {
  return block_.output_mode == OutputMode::kComplete && job_.env.mode == JobMode::kStreaming;
}

bool Rules::doubts_key() const {
  // Without its retractions, a row can be known by nothing but its key.
  return upstream_.has_union || (upstream_.may_rewrite_key && !upstream_.filters_kinds && is_updated());
}

std::vector<Part> Rules::PartsBefore(const Sink& sink) const {
  const OutputMode mode = block_.output_mode;
  if (mode < OutputMode::kUpdate && AppendsResults(block_)) {
    Refuse("has append_results, which needs output_mode = update or complete");
  }
  if (mode == OutputMode::kChanges && !is_updated()) return {};
  CheckMode(sink);
  const bool logs = logs_results();
  if (changes_ && !logs) CheckChanges(sink);
  if (changes_) CheckGuarantee(sink);
  if (!changes_ && !repeats_result()) return {};

  const ChangeHandling handling = sink.change_handling();
  const bool by_key = !logs && handling.kind == ChangeHandling::Kind::kByKey;
  const std::vector<std::string> own_key = doubts_key() || !changes_ ? std::vector<std::string>() : table_->primary_key;
  const Keyed rows{.table = table_, .key = PlacesOf(by_key ? handling.key : own_key, *table_)};
  if (changes_ && rows.key.empty() && mode != OutputMode::kChanges) RequireRetractions();

  std::vector<Part> parts;
  if (by_key && is_updated() && !IsUnique(handling.key)) {
    RequireRetractions();
    const LiveRows live{.ttl_ms = mode == OutputMode::kComplete ? std::nullopt : upstream_.ttl_ms,
                        .knows_all = !expires_};
    parts.push_back({.name = "materialize", .keyed = MakeMaterializer(rows, live)});
  }
  if (mode == OutputMode::kComplete) {
    parts.push_back({.name = "complete", .keyed = MakeWholeResult(rows, /*upserts=*/by_key)});
  } else if (mode == OutputMode::kUpdate) {
    const Updates style{.retracts_all = !by_key && !upstream_.filters_kinds,
                        .with_old_rows = !by_key && !logs && !StoresNothing(sink),
                        .inserts_repeat = expires_};
    parts.push_back({.name = "update", .keyed = MakeUpdates(rows, style)});
  } else if (by_key && parts.empty()) {
    parts.push_back({.name = "upsert", .transform = MakeUpserts(rows.key)});
  }
  if (logs) parts.push_back({.name = "append", .transform = MakeAdditions()});
  // An operator's port takes one step.
  if (feeds_ > 1 && !parts.empty() && parts.front().keyed) {
    parts.insert(parts.begin(), {.name = "union", .transform = std::make_unique<Passage>()});
  }
  return parts;
}

void Rules::CheckMode(const Sink& sink) const {
  const OutputMode mode = block_.output_mode;
  const ChangeHandling::Kind kind = sink.change_handling().kind;
  if (mode == OutputMode::kComplete && upstream_.has_source) {
    Refuse(
        "has output_mode = complete, which is only for the result of a query with state, such as a GROUP BY; "
        "remove the option");
  }
  if (mode == OutputMode::kUpdate && upstream_.has_source_changes) {
    Refuse(
        "has output_mode = update, which keeps the last change of each key. That is wrong for a source's own changes, "
        "in which a row may arrive at a key before another has left it; remove the option, to write them as they come");
  }
  if (repeats_result() && !logs_results() && kind != ChangeHandling::Kind::kByKey && !StoresNothing(sink)) {
    Refuse(
        fmt::format("has output_mode = complete, but cannot replace what it has written, so it would store the result "
                    "again at each checkpoint. Write to the console, or to a table or a topic of plain rows and {}",
                    kGiveItAKey));
  }
}

void Rules::CheckChanges(const Sink& sink) const {
  const ChangeHandling::Kind kind = sink.change_handling().kind;
  const std::string_view final_rows =
      is_updated() ? "group by a window, whose rows are final unless a sink asks for update or complete; or " : "";
  constexpr std::string_view kAsRows = "put a RowKindExtractor before the sink, to store each change as a row";
  if (block_.output_mode == OutputMode::kAppend) {
    Refuse(fmt::format("has output_mode = append, but {}. Choose another mode; or {}{}", Cause(), final_rows, kAsRows));
  }
  if (kind == ChangeHandling::Kind::kNone) {
    Refuse(
        fmt::format("can only append, but {}. For a table or a topic, {}; for a topic or files, write debezium_json "
                    "or canal_json; or {}{}",
                    Cause(), kGiveItAKey, final_rows, kAsRows));
  }
  if (kind == ChangeHandling::Kind::kByKey && upstream_.has_source_changes) {
    Refuse(
        fmt::format("gets the changes of a source beside those of {}, and cannot tell which row a delete of the source "
                    "means; give each its own sink",
                    upstream_.updater));
  }
}

/// A resumed query reaches its result by other changes, so it need not overwrite all that a crashed run wrote.
void Rules::CheckGuarantee(const Sink& sink) const {
  if (const Guarantee guarantee = sink.guarantee(); IsAtLeastOnce(guarantee) && !StoresNothing(sink)) {
    Refuse(
        fmt::format("writes at least once, but {}, so a crash could leave a row that the result does not hold; set {}",
                    Cause(), guarantee.strengthen));
  }
}

void Rules::RequireRetractions() const {
  if (!upstream_.filters_kinds) return;
  Refuse(fmt::format(
      "has no key that is the result's own, so it needs every retraction of {}; remove the FilterRowKind between them",
      upstream_.updater));
}

void Rules::Refuse(const std::string& why) const { throw JobError(block_.where, block_.plugin + " " + why); }

std::string Rules::Cause() const {
  return is_updated() ? upstream_.updater + " updates rows that it has given" : "its source gives updates and deletes";
}

bool Rules::IsUnique(const std::vector<std::string>& key) const {
  const auto is_in_key = [&](const std::string& column) { return std::ranges::count(key, column) > 0; };
  return !doubts_key() && !table_->primary_key.empty() && std::ranges::all_of(table_->primary_key, is_in_key);
}

}  // namespace etl::output

#include "transforms/sql/stateful/grouping/traits.h"

#include <fmt/format.h>

#include <utility>

#include "config/duration.h"

namespace etl::sql::grouping {
namespace {

std::string WindowInWords(const WindowSpec& window) {
  const std::string size = DurationText(window.size_ms);
  const std::string offset = window.offset_ms == 0 ? "" : ", offset by " + DurationText(window.offset_ms);
  switch (window.kind) {
    case WindowSpec::Kind::kTumble:
      return fmt::format("in tumbling windows of {}{}", size, offset);
    case WindowSpec::Kind::kHop:
      return fmt::format("in windows of {} that hop by {}{}", size, DurationText(window.step_ms), offset);
    case WindowSpec::Kind::kCumulate:
      return fmt::format("in windows that grow by {} to {}{}", DurationText(window.step_ms), size, offset);
    case WindowSpec::Kind::kSession:
      return fmt::format("in sessions with a gap of {}", size);
    default:
      return "in the windows of its input";
  }
}

std::string KeyNames(const Layout& layout) {
  std::vector<std::string> names;
  names.reserve(layout.keys.size());
  for (const size_t key : layout.keys) names.push_back(layout.input.table->columns[key].name);
  return fmt::format("{}", fmt::join(names, ", "));
}

std::string Summarize(const Layout& layout, std::string work) {
  if (!layout.keys.empty()) work += " by " + KeyNames(layout);
  if (layout.window) work += ", " + WindowInWords(*layout.window);
  if (layout.GoesByClock()) work += " of processing time";
  return work;
}

std::string SignatureOfColumns(const Layout& layout, std::span<const size_t> places) {
  std::vector<std::string> columns;
  for (const size_t place : places) {
    const Field& field = layout.input.table->columns[place];
    columns.push_back(field.name + " " + field.type.ToString());
  }
  return fmt::format("({})", fmt::join(columns, ", "));
}

std::string SignatureOfCall(const Layout& layout, const Call& call) {
  std::string text = call.function + (call.distinct ? " DISTINCT " : "") + SignatureOfColumns(layout, call.arguments);
  if (call.function == "LISTAGG") text += fmt::format(" joined by '{}'", call.separator);
  if (call.HasSeenValues()) text += " in a set";
  if (call.filter) text += " FILTER " + SignatureOfColumns(layout, {&*call.filter, 1});
  if (call.user != nullptr) {
    text +=
        fmt::format(" with state version {}{}", call.user->state_version(), call.KeepsValues() ? ", recomputed" : "");
  }
  return text + " as " + call.result_type.ToString();
}

OperatorTraits CommonTraits(const Layout& layout, std::string_view name) {
  OperatorTraits traits;
  traits.signature =
      fmt::format("{} {}, {} over {}, by {}", name, kLayoutVersion, layout.streaming ? "streaming" : "batch",
                  layout.input.changes ? "changes" : "inserts", SignatureOfColumns(layout, layout.keys));
  if (layout.window) {
    traits.signature +=
        ", " + WindowInWords(*layout.window) + " on " +
        (layout.GoesByClock() ? "the clock" : SignatureOfColumns(layout, {&layout.window->time_column, 1}));
  }
  if (layout.shows_open_windows) traits.signature += ", shown while open";
  traits.output = layout.output;
  traits.keys = {layout.keys};
  traits.goes_by_clock = layout.GoesByClock();
  traits.can_drop_late = layout.CanBeLate();
  return traits;
}

std::string GrowthOf(const Layout& layout) {
  std::vector<std::string> causes;
  if (!layout.keys.empty()) causes.push_back("each distinct " + KeyNames(layout));
  for (const Call& call : layout.calls) {
    if (call.HasMembers()) causes.push_back("the values of " + call.text);
  }
  return fmt::format("{}", fmt::join(causes, " and "));
}

bool YieldsChanges(const Layout& layout) { return layout.streaming && (!layout.window || layout.shows_open_windows); }

Field PlainCopy(const Field& field) {
  Field copy = field;
  copy.time = TimeRole::kNone;
  return copy;
}

void AppendWindowColumns(Table& table, TimeRole role) {
  for (Field& field : WindowColumns()) table.columns.push_back(std::move(field));
  table.columns.back().time = role;
}

}  // namespace

OperatorTraits TraitsOfAggregate(const Layout& layout, const Execution& execution) {
  OperatorTraits traits = CommonTraits(layout, "aggregate");
  std::vector<std::string> texts;
  for (const Call& call : layout.calls) {
    texts.push_back(call.text);
    traits.signature += "; " + SignatureOfCall(layout, call);
  }
  traits.summary = Summarize(layout, texts.empty() ? "distinct rows" : fmt::format("{}", fmt::join(texts, ", ")));
  traits.yields_changes = YieldsChanges(layout);
  // Over inserts, a distinct row never changes and never goes.
  if (layout.calls.empty() && !layout.window && !layout.input.changes) traits.yields_changes = false;
  if (!layout.window) {
    traits.grows_with = GrowthOf(layout);
    traits.ttl_ms = execution.ttl_ms;
  }
  return traits;
}

OperatorTraits TraitsOfSessionAssigner(const Layout& layout) {
  OperatorTraits traits = CommonTraits(layout, "sessions");
  for (size_t column = 0; column < layout.input.table->columns.size(); ++column) {
    traits.signature += "; " + SignatureOfColumns(layout, {&column, 1});
  }
  traits.summary = Summarize(layout, "rows");
  return traits;
}

TablePtr WithWindowColumns(const Table& input) {
  Table table{.id = input.id};
  for (const Field& field : input.columns) table.columns.push_back(PlainCopy(field));
  AppendWindowColumns(table, TimeRole::kEvent);
  return std::make_shared<const Table>(std::move(table));
}

TablePtr OutputOfAggregate(const Layout& layout) {
  Table table{.id = layout.input.table->id};
  const bool keeps_time = layout.window && !layout.shows_open_windows;
  for (const size_t key : layout.keys) {
    const Field& field = layout.input.table->columns[key];
    table.columns.push_back(keeps_time && !layout.AddsWindowColumns() ? field : PlainCopy(field));
  }
  // Also after windows of the clock, which is then the watermark.
  if (layout.AddsWindowColumns()) AppendWindowColumns(table, keeps_time ? TimeRole::kEvent : TimeRole::kNone);
  if (YieldsChanges(layout)) {
    table.primary_key = FieldNames(table.columns);
    if (layout.AddsWindowColumns()) table.primary_key.pop_back();
  }
  for (const Call& call : layout.calls) {
    table.columns.push_back({.name = call.column, .type = call.result_type, .nullable = call.kind != Function::kCount});
  }
  return std::make_shared<const Table>(std::move(table));
}

}  // namespace etl::sql::grouping

#include "transforms/table_choice.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "config/suggest.h"
#include "config/unresolved.h"
#include "engine/data/text.h"
#include "engine/plugin/passage.h"
#include "transforms/columns.h"

namespace etl {
namespace {

constexpr std::string_view kTableTransformKey = "table_transform";
constexpr std::string_view kTableRegexKey = "table_match_regex";
constexpr std::string_view kTablePathKey = "table_path";
constexpr std::string_view kMatchModeKey = "rule_match_mode";

Node WithoutKeys(const Node& block, std::initializer_list<std::string_view> keys) {
  std::vector<Node::Member> members = block.members();
  std::erase_if(members, [&](const Node::Member& member) { return std::ranges::count(keys, member.key) > 0; });
  return Node::Object(std::move(members), block.where());
}

/// One of the options that choose among tables, if the block has any.
const Node::Member* FindChoice(const Node& block) {
  for (const std::string_view key : {kTableTransformKey, kTableRegexKey, kMatchModeKey}) {
    if (const Node::Member* member = block.FindMember(key)) return member;
  }
  return nullptr;
}

/// The entry of `table_transform` for the context's input, if there is one.
const Node* FindTableEntry(const Node& list, const PluginContext& context) {
  if (!list.is_list()) throw JobError(list.where(), "table_transform is a list, as in [{ table_path = db.t, ... }]");
  std::vector<std::string> ids;
  for (const TablePtr& table : context.all_inputs) ids.push_back(table->id);
  const Node* found = nullptr;
  for (const Node& entry : list.items()) {
    const Node* path = entry.Find(kTablePathKey);
    if (path == nullptr || !path->is_scalar()) {
      throw JobError(entry.where(), "each entry of table_transform needs the option \"table_path\"");
    }
    if (std::ranges::count(ids, path->text()) == 0) {
      context.warnings.Add(path->where(), fmt::format("the input has no table {}{}", Excerpt(path->text()),
                                                      DidYouMean(path->text(), ids)));
    } else if (path->text() == context.input->id) {
      const Node* mode = context.step.options.Find(kMatchModeKey);
      if (found && !(mode && EqualsIgnoringCase(mode->text(), "FIRST_MATCH"))) {
        throw JobError(path->where(), fmt::format("table_transform names {} twice; to apply both, use two transforms",
                                                  Excerpt(path->text())));
      }
      if (!found) found = &entry;
    }
  }
  return found;
}

bool MatchesTableId(const Node& pattern, const std::string& id) {
  if (!pattern.is_scalar()) throw JobError(pattern.where(), "table_match_regex is one regular expression");
  return MatchesWholeName({pattern.text(), pattern.where()}, id);
}

/// Nothing if the table is to pass unchanged.
std::optional<Node> OptionsForTable(const PluginContext& context, bool inherits_policy) {
  const Node& block = context.step.options;
  const auto is_inherited = [inherits_policy](const Node::Member& member) {
    return inherits_policy && member.key.starts_with("row_error_handle_way");
  };
  const Node* entries = block.Find(kTableTransformKey);
  for (const Node* own : {entries, block.Find(kTableRegexKey)}) {
    if (own) RequireAllResolved(*own);
  }
  if (!context.input) {  // The job is wrong before this step, and the block is only being checked.
    return entries ? std::nullopt : std::optional(WithoutKeys(block, {kTableRegexKey, kMatchModeKey}));
  }
  if (const Node* entry = entries ? FindTableEntry(*entries, context) : nullptr) {
    std::vector<Node::Member> members = WithoutKeys(*entry, {kTablePathKey}).members();
    for (const Node::Member& member : block.members()) {
      if (is_inherited(member) && !entry->Find(member.key)) members.push_back(member);
    }
    return Node::Object(std::move(members), entry->where());
  }
  if (const Node* pattern = block.Find(kTableRegexKey); pattern && !MatchesTableId(*pattern, context.input->id)) {
    const auto matches = [&](const TablePtr& table) { return MatchesTableId(*pattern, table->id); };
    if (!entries && std::ranges::none_of(context.all_inputs, matches)) {
      context.warnings.Add(pattern->where(), fmt::format("table_match_regex matches no whole table id, such as {}",
                                                         Excerpt(context.all_inputs.front()->id)));
    }
    return std::nullopt;
  }
  Node common = WithoutKeys(block, {kTableTransformKey, kTableRegexKey, kMatchModeKey});
  if (entries && std::ranges::all_of(common.members(), is_inherited)) return std::nullopt;
  return common;
}

}  // namespace

Plugin<Transform> WithTableChoice(Plugin<Transform> plugin) {
  const bool inherits_policy = plugin.doc.name == "DataValidator";  // So that one error table serves all entries.
  const auto compose = plugin.compose;
  if (compose) {
    plugin.compose = [compose](const PluginContext& context) {
      return FindChoice(context.step.options) ? nullptr : compose(context);
    };
  }
  plugin.create = [create = std::move(plugin.create), compose,
                   inherits_policy](const PluginContext& context) -> std::unique_ptr<Transform> {
    std::optional<Node> options = OptionsForTable(context, inherits_policy);
    if (!options) return std::make_unique<Passage>();
    StepSpec step = context.step;
    step.options = std::move(*options);
    if (const Node::Member* choice = FindChoice(context.step.options);
        choice && compose && compose({context.job, step, nullptr, context.functions, context.warnings})) {
      throw JobError(choice->where,
                     fmt::format("{} goes only with a simple query, which has no state, join or subquery; "
                                 "choose the tables with a TableFilter before this step",
                                 choice->key));
    }
    return create({context.job, step, context.input, context.functions, context.warnings, context.dead_letters,
                   context.changes, context.all_inputs, /*recall=*/nullptr, context.lesson});
  };
  return plugin;
}

OptionsDoc TableChoiceDoc() {
  return {.name = "Options of every transform",
          .summary = "They choose its settings for each table. A table that they do not select passes unchanged.",
          .options = {{.key = std::string(kTableTransformKey),
                       .type = "block",
                       .doc = "A list of complete settings, each for the one table that its `table_path` names.",
                       .example = "[{ table_path = shop.users, include_fields = [id, name] }]"},
                      {.key = std::string(kTableRegexKey),
                       .type = "string",
                       .doc = "The block's own settings apply to the tables whose whole id matches this."},
                      {.key = std::string(kMatchModeKey),
                       .type = "string",
                       .doc = "With `FIRST_MATCH`, a table may have several entries, of which the first counts."}}};
}

}  // namespace etl

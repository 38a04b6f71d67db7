#include "interop/seatunnel1/plugin_block.h"

#include <fmt/core.h>

#include <algorithm>

#include "config/suggest.h"
#include "config/unresolved.h"
#include "engine/data/number_text.h"
#include "engine/data/text.h"

namespace etl::seatunnel1 {

PluginBlock::PluginBlock(const Node& block) : where_(block.where()) {
  RequireAllResolved(block);
  AddFlat("", block);
  const std::string name = Require("plugin_name").text();
  name_ = name.substr(name.rfind('.') + 1);
}

void PluginBlock::AddFlat(const std::string& prefix, const Node& object) {
  for (const Node::Member& member : object.members()) {
    const std::string key = prefix + member.key;
    if (member.value.is_object()) {
      AddFlat(key + ".", member.value);
    } else if (!member.value.is_null()) {
      std::erase_if(left_, [&](const Node::Member& earlier) { return earlier.key == key; });
      left_.push_back({key, member.where, member.value});
    }
  }
}

bool PluginBlock::Is(std::string_view plugin) const { return EqualsIgnoringCase(name_, plugin); }

const Node* PluginBlock::Peek(std::string_view key) const {
  const auto found = std::ranges::find(left_, key, &Node::Member::key);
  return found == left_.end() ? nullptr : &found->value;
}

std::optional<Node> PluginBlock::TakeAny(std::string_view key) {
  asked_.emplace_back(key);
  const auto found = std::ranges::find(left_, key, &Node::Member::key);
  if (found == left_.end()) return std::nullopt;
  Node value = std::move(found->value);
  left_.erase(found);
  return value;
}

std::optional<Node> PluginBlock::Take(std::string_view key) {
  std::optional<Node> value = TakeAny(key);
  if (value && !value->has_text()) {
    throw JobError(value->where(), fmt::format("\"{}\" takes one value, not {}", key, Describe(value->kind())));
  }
  return value;
}

Node PluginBlock::Take(std::string_view key, std::string fallback) {
  return Take(key).value_or(Node::String(std::move(fallback), where_));
}

Node PluginBlock::Require(std::string_view key) {
  std::optional<Node> value = Take(key);
  if (!value) FailForLackOf(key);
  return *std::move(value);
}

void PluginBlock::FailForLackOf(std::string_view key) const {
  const std::string need = fmt::format("{} needs the option \"{}\"", name_.empty() ? "the block" : name_, key);
  for (const Node::Member& slip : left_) {
    if (ClosestMatch(slip.key, {std::string(key)}) == nullptr) continue;
    throw JobError(slip.where, fmt::format("{}; did you mean it by \"{}\"?", need, slip.key));
  }
  throw JobError(where_, need);
}

std::vector<Node> PluginBlock::TakeList(std::string_view key) {
  const std::optional<Node> value = TakeAny(key);
  if (!value) return {};
  if (!value->is_list()) return {*value};
  for (const Node& item : value->items()) {
    if (!item.is_scalar()) throw JobError(item.where(), fmt::format("\"{}\" takes a list of texts", key));
  }
  return value->items();
}

std::vector<Node> PluginBlock::RequireList(std::string_view key) {
  const Node* given = Peek(key);
  if (given != nullptr && given->is_list() && given->items().empty()) {
    throw JobError(given->where(), fmt::format("\"{}\" must not be empty", key));
  }
  std::vector<Node> items = TakeList(key);
  if (items.empty()) FailForLackOf(key);
  return items;
}

std::optional<int64_t> PluginBlock::TakeNumber(std::string_view key) {
  const std::optional<Node> value = Take(key);
  if (!value) return std::nullopt;
  if (const std::optional<int64_t> number = ParseInteger(value->text())) return number;
  throw JobError(value->where(), fmt::format("\"{}\" takes a whole number", key));
}

std::optional<bool> PluginBlock::TakeFlag(std::string_view key) {
  if (Peek(key) == nullptr) {
    asked_.emplace_back(key);
    return std::nullopt;
  }
  return !TakeChoice(key, {{"false", ""}, {"true", "yes"}}).empty();
}

std::string PluginBlock::TakeChoice(std::string_view key, Choices choices) {
  const std::optional<Node> value = Take(key);
  std::string known;
  for (const auto& [spelling, meaning] : choices) {
    if (!value || EqualsIgnoringCase(TrimBlanks(value->text()), spelling)) return std::string(meaning);
    known += fmt::format("{}{}", known.empty() ? "" : ", ", spelling);
  }
  throw JobError(value->where(),
                 fmt::format("\"{}\" can be {}{}", key, choices.size() > 1 ? "one of " : "only ", known));
}

std::vector<Node::Member> PluginBlock::TakeAll(std::string_view prefix) {
  std::vector<Node::Member> taken;
  std::erase_if(left_, [&](const Node::Member& member) {
    if (member.key.starts_with(prefix)) taken.push_back({member.key.substr(prefix.size()), member.where, member.value});
    return member.key.starts_with(prefix);
  });
  return taken;
}

void PluginBlock::WarnOfRest(Warnings& warnings) const {
  for (const Node::Member& member : left_) {
    warnings.Add(member.where, fmt::format("{} has no option {}, so it is ignored{}", name_, Excerpt(member.key),
                                           DidYouMean(member.key, asked_)));
  }
}

}  // namespace etl::seatunnel1

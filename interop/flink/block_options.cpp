#include "interop/flink/block_options.h"

#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include <algorithm>

#include "engine/data/text.h"
#include "interop/flink/sql_text.h"

namespace etl::flink {

std::vector<std::pair<std::string, const Node*>> Leaves(const Node& object, const std::string& prefix) {
  std::vector<std::pair<std::string, const Node*>> leaves;
  for (const Node::Member& member : object.members()) {
    if (member.value.is_object()) {
      std::ranges::move(Leaves(member.value, prefix + member.key + '.'), std::back_inserter(leaves));
    } else if (!member.value.is_null()) {
      leaves.emplace_back(prefix + member.key, &member.value);
    }
  }
  return leaves;
}

const Node* BlockOptions::Take(std::string_view key) {
  taken_.emplace(key);
  const Node* value = options_.Find(key);
  if (value != nullptr && value->is_object()) taken_.insert(std::string(key) + ".*");
  return value == nullptr || value->is_null() ? nullptr : value;
}

std::string BlockOptions::TakeText(std::string_view key, std::string_view fallback) {
  const Node* value = Take(key);
  return value != nullptr ? value->text() : std::string(fallback);
}

std::string BlockOptions::TakeWord(std::string_view key, std::string_view fallback) {
  return absl::AsciiStrToLower(TakeText(key, fallback));
}

bool BlockOptions::TakeFlag(std::string_view key, bool fallback) {
  const std::string word = TakeWord(key, fallback ? "true" : "false");
  return word == "true" || word == "yes" || word == "on";
}

std::vector<std::string> BlockOptions::TakeList(std::string_view key) {
  const Node* value = Take(key);
  if (value == nullptr) return {};
  if (!value->is_list()) return {value->text()};
  std::vector<std::string> texts;
  for (const Node& item : value->items()) texts.push_back(item.text());
  return texts;
}

std::vector<std::pair<std::string, std::string>> BlockOptions::TakePairs(std::string_view key) {
  const std::string prefix = std::string(key) + '.';
  taken_.insert(prefix + '*');
  std::vector<std::pair<std::string, std::string>> pairs;
  for (const auto& [path, value] : Leaves(options_)) {
    if (path.starts_with(prefix)) pairs.emplace_back(path.substr(prefix.size()), value->text());
  }
  return pairs;
}

std::string BlockOptions::TakeOneOf(std::string_view key, std::initializer_list<std::string_view> words) {
  const std::string given = TakeText(key, *words.begin());
  for (const std::string_view word : words) {
    if (EqualsIgnoringCase(word, given)) return std::string(word);
  }
  throw Unsupported(fmt::format("{} = {}", key, Excerpt(given)));
}

void BlockOptions::Ignore(std::initializer_list<std::string_view> keys) {
  for (const std::string_view key : keys) taken_.emplace(key);
}

void BlockOptions::RefuseRest() const {
  for (const auto& leaf : Leaves(options_)) {
    const std::string& path = leaf.first;
    const auto covers = [&](std::string_view key) {
      return key == path || (key.ends_with('*') && path.starts_with(key.substr(0, key.size() - 1)));
    };
    if (std::ranges::none_of(taken_, covers)) throw Unsupported("the option " + Excerpt(path));
  }
}

}  // namespace etl::flink

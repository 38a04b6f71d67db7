#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "interop/block.h"

namespace etl::seatunnel1 {

/// An input, a filter or an output as it was written. Each option is taken once, and all that takes one throws JobError
/// if it is wrong. A key is flat: `consumer { group.id = g }` has the key "consumer.group.id".
class PluginBlock {
 public:
  /// `block` is an object with a plugin_name.
  explicit PluginBlock(const Node& block);

  /// As written, without any Java package.
  const std::string& name() const { return name_; }
  const Location& where() const { return where_; }
  /// In any letter case.
  bool Is(std::string_view plugin) const;
  /// Null if the option is absent or has been taken.
  const Node* Peek(std::string_view key) const;

  /// A scalar.
  std::optional<Node> Take(std::string_view key);
  Node Take(std::string_view key, std::string fallback);
  Node Require(std::string_view key);
  /// Of scalars. One that stands alone is a list of one, and an absent option an empty list.
  std::vector<Node> TakeList(std::string_view key);
  std::vector<Node> RequireList(std::string_view key);
  std::optional<int64_t> TakeNumber(std::string_view key);
  std::optional<bool> TakeFlag(std::string_view key);
  /// Of any kind, but an object.
  std::optional<Node> TakeAny(std::string_view key);

  using Choices = std::initializer_list<std::pair<std::string_view, std::string_view>>;
  /// What stands beside the option's value, in any letter case, or else beside the first choice.
  std::string TakeChoice(std::string_view key, Choices choices);
  /// All whose keys begin so, without that.
  std::vector<Node::Member> TakeAll(std::string_view prefix);

  void WarnOfRest(Warnings& warnings) const;

 private:
  void AddFlat(const std::string& prefix, const Node& object);
  [[noreturn]] void FailForLackOf(std::string_view key) const;

  std::string name_;
  Location where_;
  std::vector<Node::Member> left_;
  std::vector<std::string> asked_;
};

}  // namespace etl::seatunnel1

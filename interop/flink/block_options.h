#pragma once

#include <initializer_list>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "config/node.h"

namespace etl::flink {

/// The options of a block that its plugin has accepted. One that is neither taken nor ignored is refused, so an option
/// that a plugin gains later is never dropped in silence.
class BlockOptions {
 public:
  explicit BlockOptions(const Node& options) : options_(options) {}

  const Node* Take(std::string_view key);
  std::string TakeText(std::string_view key, std::string_view fallback = "");
  /// In lower case.
  std::string TakeWord(std::string_view key, std::string_view fallback = "");
  bool TakeFlag(std::string_view key, bool fallback = false);
  std::vector<std::string> TakeList(std::string_view key);
  /// An object's scalars, by their dotted paths.
  std::vector<std::pair<std::string, std::string>> TakePairs(std::string_view key);
  /// Throws Unsupported unless the option is absent or one of these words, of which the first is then returned.
  std::string TakeOneOf(std::string_view key, std::initializer_list<std::string_view> words);
  /// For options that change no result. A key may end in `*`.
  void Ignore(std::initializer_list<std::string_view> keys);

  /// Throws Unsupported.
  void RefuseRest() const;

 private:
  const Node& options_;
  std::set<std::string> taken_;
};

/// Every value that is no object, by its dotted path.
std::vector<std::pair<std::string, const Node*>> Leaves(const Node& object, const std::string& prefix = "");

}  // namespace etl::flink

#pragma once

// What the inputs and outputs share. All throws JobError.

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "interop/seatunnel1/connectors.h"

namespace etl::seatunnel1 {

inline constexpr char kMessageField[] = "raw_message";

/// The options below a prefix that the release hands on to Spark, which takes them in any letter case.
class SparkOptions {
 public:
  SparkOptions(PluginBlock& block, std::string prefix);

  /// The value of the first of these spellings.
  std::optional<Node> Take(std::initializer_list<std::string_view> keys);
  std::optional<Node> Take(std::string_view key) { return Take({key}); }
  std::optional<Node> TakeFlag(std::string_view key);
  std::optional<Node> TakeNumber(std::string_view key, int64_t least);
  /// Those that cannot change the result.
  void Ignore(std::initializer_list<std::string_view> keys);
  /// Those that would change it, unless they have the `harmless` value.
  void Refuse(std::initializer_list<std::string_view> keys, std::string_view instead,
              std::optional<std::string_view> harmless = std::nullopt);

  std::vector<Node::Member> TakeRest();
  void WarnOfRest(Warnings& warnings) const;

 private:
  std::string plugin_;
  std::string prefix_;
  std::vector<Node::Member> left_;
  std::vector<std::string> asked_;
};

/// What `format`, `serializer` and `charset` say.
struct Serializer {
  enum class Format { kText, kRaw, kJson, kCsv };

  Format format;
  Location where;  // Of the option that named the format.
  bool in_archive = false;
  std::optional<Node> charset;
};

/// Messages have neither csv nor archives.
enum class Carrier { kFiles, kMessages };
Serializer TakeSerializer(PluginBlock& block, Serializer::Format fallback, Carrier carrier);

/// The value of the option `key`, without `file:` and a last slash.
Node PathOf(const Node& given, std::string_view key);
Node TakePath(PluginBlock& block);

std::optional<Node> TakeCsvDelimiter(SparkOptions& options);

/// A Jdbc source or sink with the block's address and account.
Block DatabaseBlock(PluginBlock& block);

/// For a plugin that we lack. `kind` is "input" or "output".
[[noreturn]] void RefusePlugin(const PluginBlock& block, std::string_view kind, const std::vector<std::string>& known);

// The larger inputs, as TranslateInput.
std::vector<Block> ReadFiles(PluginBlock& input, JobSettings& job);
std::vector<Block> WatchFiles(PluginBlock& input, JobSettings& job);
std::vector<Block> ReadKafka(PluginBlock& input, JobSettings& job);

/// A source's `schema` of the one string kMessageField.
Block MessageSchema(const Location& where);
/// The transform that puts the fields of the JSON in kMessageField in the place of the row.
Block JsonEvents(const Location& where);

}  // namespace etl::seatunnel1

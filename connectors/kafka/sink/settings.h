#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "config/option_spec.h"
#include "connectors/kafka/client_settings.h"
#include "connectors/kafka/sink/message_layout.h"
#include "connectors/kafka/source_settings.h"
#include "engine/output/sink_input.h"
#include "engine/plugin/registry.h"

namespace etl::kafka {

enum class Semantics { kNone, kAtLeastOnce, kExactlyOnce };

/// A Kafka sink's block, as written.
struct SinkOptions : FormatOptions, output::ResultLogOptions {
  Located<std::string> servers;
  Located<std::string> topic;
  Semantics semantics = Semantics::kNone;
  std::string transaction_prefix = "etl-engine";
  Located<std::string> marker_topic{"etl-engine-markers"};
  Located<std::vector<std::string>> key_fields;
  Located<std::vector<std::string>> value_fields;
  Located<std::vector<std::string>> header_fields;
  Properties message_columns;
  bool json_key = false;
  bool upserts = false;
  std::optional<int> partition;
  Located<std::vector<std::string>> assign_partitions;
  int unavailable_millis = 120'000;
  Properties config;
};

OptionSpec<SinkOptions> SinkOptionSpec();

/// The longest transaction that a broker allows by default.
inline constexpr std::chrono::milliseconds kLongestTransaction(900'000);

/// A Kafka sink's block, checked and translated.
struct SinkSettings {
  /// For reading `topic` from its start, committed records only.
  SourceSettings Reading(const std::string& topic_name) const;

  TablePtr input;
  std::string topic;  ///< Empty if each row names its own.
  std::optional<size_t> topic_column;
  MessageLayout layout;
  bool writes_plain_json = false;  ///< Whether each value is a JSON object of all columns.
  std::optional<int32_t> partition;
  std::vector<std::string> assign_partitions;

  bool exactly_once = false;
  std::string transaction_prefix;
  std::string marker_topic;
  std::chrono::milliseconds transaction_timeout{};

  ClientSettings producer;  ///< Lacks the limits and times below, and all about transactions.
  SourceSettings reading;
  size_t max_request_bytes = size_t{1} << 20;
  size_t max_batch_bytes = 1'000'000;
  size_t max_buffer_bytes = SIZE_MAX;
  std::chrono::milliseconds delivery_timeout{};
  std::chrono::milliseconds unavailable_timeout{};
};

/// Connects to nothing. Throws JobError.
SinkSettings ResolveSinkSettings(const SinkOptions& options, const PluginContext& context);

}  // namespace etl::kafka

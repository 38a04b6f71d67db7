#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/job_spec.h"
#include "config/node.h"
#include "config/option_spec.h"
#include "connectors/kafka/client_settings.h"
#include "connectors/kafka/cursor.h"
#include "connectors/kafka/subscription.h"
#include "engine/formats/catalog.h"

namespace etl::kafka {

enum class FormatErrorWay { kFail, kSkip };

/// What a source says of one table, in its block or in an entry of `tables_configs`.
struct TableOptions : FormatOptions {
  Located<std::string> topic;
  bool pattern = false;
  std::optional<Node> schema;
  bool is_native = false;
  Properties message_columns;
  Located<std::vector<std::string>> header_fields;
  StartMode start_mode = StartMode::kGroupOffsets;
  std::optional<int64_t> start_timestamp;
  std::optional<Located<int64_t>> end_timestamp;
  Located<Properties> start_offsets;
};

/// A Kafka source's block, as written.
struct SourceOptions : TableOptions {
  Located<std::string> servers;
  std::optional<Node> tables;
  FormatErrorWay format_error_way = FormatErrorWay::kFail;
  Located<std::string> group{"SeaTunnel-Consumer-Group"};
  bool commit_on_checkpoint = true;
  int64_t discovery_millis = -1;
  bool fail_on_data_loss = true;
  std::optional<int64_t> records_per_checkpoint;
  int unavailable_millis = 120'000;
  Properties config;
  std::optional<Located<std::string>> embedded_servers;
};

inline constexpr std::string_view kEmbeddedClusterKey = "embedded_cluster";

OptionSpec<SourceOptions> SourceOptionSpec();
bool IsKafkaSource(const StepSpec& step);

/// The entries of `tables_configs`, or else the block's own one table. Throws JobError.
std::vector<TableOptions> TablesOf(const SourceOptions& options, Warnings& warnings);

/// A Kafka source's block, checked and translated.
struct SourceSettings {
  /// The topic is one of the subscription's.
  const StartRule& StartOf(std::string_view topic) const { return starts[subscription.TableOf(topic).value_or(0)]; }

  Subscription subscription;
  ClientSettings client;
  std::vector<StartRule> starts;  ///< By table.
  SettleRule settle;
  std::string group;
  bool commit_on_checkpoint = true;
  bool read_committed = true;
  bool embedded = false;
  std::optional<std::chrono::milliseconds> discovery_interval;
  std::chrono::milliseconds unavailable_timeout{};
  size_t max_batch_rows = kBatchRows;
  std::optional<int64_t> records_per_checkpoint;  ///< Of all lanes together.
  int64_t min_fetch_bytes = 1;
  int64_t max_fetch_bytes = int64_t{1} << 20;
};

/// Connects to nothing. Throws JobError.
SourceSettings ResolveSourceSettings(const SourceOptions& options, bool bounded, Warnings& warnings);

}  // namespace etl::kafka

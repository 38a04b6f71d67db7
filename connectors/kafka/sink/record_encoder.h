#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>

#include "connectors/kafka/sink/settings.h"
#include "engine/exactly_once/target.h"
#include "engine/formats/json_encoder.h"
#include "engine/formats/text_encoder.h"

namespace etl::kafka {

/// What one row becomes.
struct Record {
  std::string_view topic;  ///< Empty for the sink's own.
  std::optional<std::string_view> key;
  std::string_view value;

  /// Points into a row of a RecordEncoder's.
  static Record Parse(std::string_view encoded);
};

/// Turns rows into records. Safe on any thread.
///
/// An encoded row is the topic's length in a byte, the topic, the key's length as an int32_t, the key, and the value.
class RecordEncoder final : public BatchEncoder {
 public:
  /// The settings must outlive the encoder.
  explicit RecordEncoder(const SinkSettings& settings);

  void Encode(const Batch& batch, EncodedRows& out, RowErrors& refused) override;
  /// As Routing::hash_keys. Rows whose keys are written alike have one hash.
  void HashKeys(const Batch& batch, std::span<uint64_t> hashes) const;

 private:
  using FormatEncoder = std::variant<JsonEncoder, TextEncoder>;

  std::string TopicProblem(const Column& column, size_t row, std::string_view name) const;

  const SinkSettings& settings_;
  FormatEncoder key_;
  FormatEncoder value_;
};

/// The partition that `assign_partitions` picks for a value, as in SeaTunnel. There are more partitions than texts.
int32_t AssignPartition(std::string_view value, std::span<const std::string> texts, int32_t partitions);

}  // namespace etl::kafka

#include "connectors/kafka/sink/record_encoder.h"

#include <fmt/core.h>

#include <bit>
#include <cstring>
#include <functional>
#include <numeric>
#include <vector>

#include "engine/data/text.h"
#include "engine/data/value_text.h"

namespace etl::kafka {
namespace {

constexpr int32_t kNoKey = -1;

std::variant<JsonEncoder, TextEncoder> EncoderOf(const SinkSettings& settings, std::span<const size_t> columns) {
  if (settings.format == Format::kText) return TextEncoder(columns, settings.field_delimiter);
  return JsonEncoder(*settings.input, columns);
}

std::vector<size_t> EveryColumn(const Table& table) {
  std::vector<size_t> columns(table.columns.size());
  std::iota(columns.begin(), columns.end(), 0);
  return columns;
}

void AppendFormatted(std::string& out, const std::variant<JsonEncoder, TextEncoder>& encoder, const Batch& batch,
                     size_t row) {
  std::visit([&](const auto& format) { format.AppendRow(out, batch, row); }, encoder);
}

/// Java's String.hashCode, which runs over UTF-16 code units.
uint32_t JavaHashCode(std::string_view utf8) {
  uint32_t hash = 0;
  for (size_t at = 0; at < utf8.size();) {
    const auto lead = static_cast<unsigned char>(utf8[at++]);
    const int ones = std::countl_one(lead);
    uint32_t point = lead & (0x7FU >> ones);
    for (int i = 1; i < ones && at < utf8.size(); ++i) point = point << 6 | (static_cast<uint32_t>(utf8[at++]) & 0x3F);
    if (point > 0xFFFF) {
      hash = 31 * hash + 0xD7C0 + (point >> 10);
      point = 0xDC00 + (point & 0x3FF);
    }
    hash = 31 * hash + point;
  }
  return hash;
}

}  // namespace

Record Record::Parse(std::string_view encoded) {
  const auto take = [&](size_t size) {
    const std::string_view part = encoded.substr(0, size);
    encoded.remove_prefix(size);
    return part;
  };
  Record record{.topic = take(static_cast<unsigned char>(take(1).front()))};
  int32_t key_size = 0;
  std::memcpy(&key_size, take(sizeof key_size).data(), sizeof key_size);
  if (key_size != kNoKey) record.key = take(static_cast<uint32_t>(key_size));
  record.value = encoded;
  return record;
}

RecordEncoder::RecordEncoder(const SinkSettings& settings)
    : settings_(settings),
      key_(EncoderOf(settings, settings.key_columns)),
      value_(EncoderOf(settings, EveryColumn(*settings.input))) {}

void RecordEncoder::Encode(const Batch& batch, EncodedRows& out, RowErrors& refused) {
  std::string topic;
  std::string key;
  for (size_t row = 0; row < batch.size(); ++row) {
    if (settings_.topic_column) {
      const Column& column = batch.column(*settings_.topic_column);
      topic.clear();
      AppendValueText(topic, column, row);
      if (const std::string problem = TopicProblem(column, row, topic); !problem.empty()) {
        refused.Add(row, fmt::format("the column {}, which names the topic, {}",
                                     settings_.input->columns[*settings_.topic_column].name, problem));
        continue;
      }
    }
    key.clear();
    if (!settings_.key_columns.empty()) AppendFormatted(key, key_, batch, row);
    const int32_t key_size = settings_.key_columns.empty() ? kNoKey : static_cast<int32_t>(key.size());

    out.bytes += static_cast<char>(topic.size());
    out.bytes += topic;
    out.bytes.append(reinterpret_cast<const char*>(&key_size), sizeof key_size);
    out.bytes += key;
    AppendFormatted(out.bytes, value_, batch, row);
    out.EndRow(batch.origin(row));
  }
}

std::string RecordEncoder::TopicProblem(const Column& column, size_t row, std::string_view name) const {
  if (column.IsNull(row)) return "is null";
  if (!IsTopicName(name)) return fmt::format("is {}: {}", Excerpt(name), kTopicNameRule);
  if (name == settings_.marker_topic || IsInternalTopic(name)) {
    return fmt::format("is {}, which is not for rows", Excerpt(name));
  }
  return "";
}

void RecordEncoder::HashKeys(const Batch& batch, std::span<uint64_t> hashes) const {
  std::string key;
  for (size_t row = 0; row < hashes.size(); ++row) {
    key.clear();
    AppendFormatted(key, key_, batch, row);
    hashes[row] = std::hash<std::string>()(key);
  }
}

int32_t AssignPartition(std::string_view value, std::span<const std::string> texts, int32_t partitions) {
  const auto assigned = static_cast<int32_t>(texts.size());
  for (int32_t i = 0; i < assigned; ++i) {
    if (value.find(texts[i]) != std::string_view::npos) return i;
  }
  return assigned + static_cast<int32_t>(JavaHashCode(value) & INT32_MAX) % (partitions - assigned);
}

}  // namespace etl::kafka

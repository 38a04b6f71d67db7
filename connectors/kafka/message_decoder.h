#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "connectors/kafka/source_table.h"
#include "engine/data/column_builder.h"

namespace etl::kafka {

/// A message, as far as columns can show it. Its offset is its origin's position.
struct Message {
  const PartitionId* partition = nullptr;
  std::optional<std::string_view> value;
  // The rest is set only for a decoder that reads_envelope.
  int64_t timestamp_ms = kNoTime;
  bool log_append_time = false;
  std::optional<std::string_view> key;
  std::vector<Header> headers;
};

/// Decodes the messages of one table. Before each Add, fill in `message()`; the record is then its value.
class MessageDecoder final : public RecordDecoder {
 public:
  /// The table must outlive the decoder.
  explicit MessageDecoder(const SourceTable& table);

  Message& message() { return message_; }
  /// Whether a column needs the key, the headers or the timestamp.
  bool reads_envelope() const { return reads_envelope_; }
  /// Whether a message with that value, such as a tombstone, rightly gives no row.
  bool PassesOver(std::optional<std::string_view> value) const {
    return values_ != nullptr && !shows_tombstones_ && IsTombstone(value);
  }

  [[nodiscard]] std::optional<std::string> Add(std::string_view record, const Origin& origin) override;
  size_t rows() const override { return (values_ ? values_->rows() : 0) + origins_.size(); }
  bool full() const override;
  Batch Finish() override;

 private:
  bool IsTombstone(std::optional<std::string_view> value) const {
    return !value || (value->empty() && !table_.reads_empty);
  }
  /// Puts a row of nulls at the place of each tombstone.
  Batch WithTombstones(const Batch& values);
  std::optional<std::string> DecodeMembers(std::string_view value);
  std::optional<std::string> AppendAttribute(const MessageColumn& column, int64_t offset, ColumnBuilder& builder);
  std::optional<std::string> AppendHeaders(ColumnBuilder& map);

  const SourceTable& table_;
  std::unique_ptr<RecordDecoder> values_;
  std::unique_ptr<RecordDecoder> members_;  // Null unless a column is a member of the value.
  Batch message_members_;
  bool reads_envelope_ = false;
  bool shows_tombstones_ = false;
  Message message_;

  ColumnBuilder attributes_;              // A row for each message.
  std::vector<RowIndex> message_of_row_;  // A message may give any number of rows.
  Origins origins_;                       // Of the rows that `values_` does not have.
  std::vector<size_t> tombstones_;        // With `values_`, the places of those.
  size_t bytes_ = 0;
};

}  // namespace etl::kafka

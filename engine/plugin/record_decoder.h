#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "engine/data/batch.h"
#include "engine/plugin/step_context.h"

namespace etl {

/// Turns the bytes of records into batches of one table.
class RecordDecoder {
 public:
  virtual ~RecordDecoder() = default;

  /// Adds all the record's rows, which may be none, to the batch being built; or adds nothing, and returns the cause.
  /// Several rows of one record are told apart by Origins::AddPart.
  [[nodiscard]] virtual std::optional<std::string> Add(std::string_view record, const Origin& origin) = 0;

  /// Of the batch being built.
  virtual size_t rows() const = 0;
  /// Whether that batch has reached kBatchRows or kBatchBytes.
  virtual bool full() const = 0;

  /// Returns the batch, which may be empty, and begins the next.
  virtual Batch Finish() = 0;
};

/// Accounts for the records that a reader takes. One that gives several rows counts as read once for each.
class RecordTally {
 public:
  explicit RecordTally(RowContext& context) : context_(context) {}

  /// As RecordDecoder::Add. The caller rejects the record if there is a cause.
  [[nodiscard]] std::optional<std::string> Decode(RecordDecoder& decoder, std::string_view record,
                                                  const Origin& origin) {
    const size_t before = decoder.rows();
    std::optional<std::string> cause = decoder.Add(record, origin);
    const auto rows = static_cast<int64_t>(decoder.rows() - before);
    bytes_ += static_cast<int64_t>(record.size());
    read_ += rows > 0 ? rows : 1;
    if (rows == 0 && !cause) ++filtered_;
    return cause;
  }
  /// Counts a record that rightly gives no row, such as a tombstone.
  void PassOver() {
    ++read_;
    ++filtered_;
  }
  /// Tells the context. Call it before Read returns.
  void Report() {
    context_.CountRead(std::exchange(read_, 0));
    context_.CountRecordBytes(std::exchange(bytes_, 0));
    if (filtered_ > 0) context_.CountFiltered(std::exchange(filtered_, 0));
  }

 private:
  RowContext& context_;
  int64_t read_ = 0;
  int64_t filtered_ = 0;
  int64_t bytes_ = 0;
};

}  // namespace etl

#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "engine/data/batch.h"

namespace etl {

/// Turns the bytes of records into batches of one table.
class RecordDecoder {
 public:
  virtual ~RecordDecoder() = default;

  /// Adds the record's row to the batch being built; or adds nothing, and returns the cause.
  [[nodiscard]] virtual std::optional<std::string> Add(std::string_view record, Origin origin) = 0;

  /// Whether that batch has reached kBatchRows or kBatchBytes.
  virtual bool full() const = 0;

  /// Returns the batch, which may be empty, and begins the next.
  virtual Batch Finish() = 0;
};

}  // namespace etl

#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "engine/data/batch.h"

namespace etl {

/// A larger record is a bad one.
inline constexpr size_t kMaxJsonRecordBytes = size_t{64} << 20;

/// Turns JSON records into batches of a table. Every record is validated whole, also where no column reads it.
class JsonDecoder {
 public:
  /// Fields outside `use` are checked like the others, but may come out as nulls.
  JsonDecoder(TablePtr table, const FieldUse& use);
  ~JsonDecoder();

  /// Adds the record's row to the batch being built; or adds nothing, and returns the cause.
  [[nodiscard]] std::optional<std::string> Add(std::string_view record, Origin origin);

  /// Of the batch being built.
  size_t rows() const;
  /// Whether that batch has reached kBatchRows or kBatchBytes.
  bool full() const;

  /// Returns the batch, which may be empty, and begins the next.
  Batch Finish();

 private:
  class Implementation;
  std::unique_ptr<Implementation> implementation_;
};

}  // namespace etl

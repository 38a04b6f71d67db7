#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "engine/data/batch.h"
#include "engine/formats/format.h"

namespace etl {

/// Turns JSON records into batches of a table. Every record is validated whole, also where no column reads it.
class JsonDecoder final : public RecordDecoder {
 public:
  /// Fields outside `use` are checked like the others, but may come out as nulls.
  JsonDecoder(TablePtr table, const FieldUse& use, size_t max_record_bytes = kMaxRecordBytes);
  ~JsonDecoder() override;

  /// From now on, a value that its column would alter makes a bad record.
  void RequireExactValues();
  /// How many records so far had a known shape, and so needed no parser.
  int64_t predicted() const;

  [[nodiscard]] std::optional<std::string> Add(std::string_view record, const Origin& origin) override;
  size_t rows() const override;
  bool full() const override;
  Batch Finish() override;

 private:
  class Implementation;
  std::unique_ptr<Implementation> implementation_;
};

}  // namespace etl

#pragma once

#include <cstddef>
#include <memory>
#include <optional>

#include "engine/plugin/sink.h"
#include "engine/runtime/dead_letter_table.h"

namespace etl::replay {

/// The letters of a scan of their sink, one by one.
class LetterScan {
 public:
  explicit LetterScan(std::unique_ptr<RowScan> rows) : rows_(std::move(rows)) {}

  /// Waits for more rows, if all have been taken. Returns false at the end. There may be none even so.
  bool Fetch() {
    if (row_ < batch_.size()) return true;
    std::optional<Batch> batch = rows_->Next();
    if (!batch) return false;
    batch_ = std::move(*batch);
    row_ = 0;
    return true;
  }

  /// The next of the letters that were fetched. Throws as ReadDeadLetter.
  std::optional<DeadLetter> Take() {
    if (row_ == batch_.size()) return std::nullopt;
    return ReadDeadLetter(batch_, row_++);
  }

 private:
  std::unique_ptr<RowScan> rows_;
  Batch batch_;
  size_t row_ = 0;
};

}  // namespace etl::replay

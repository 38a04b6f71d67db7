#pragma once

#include <etl/udf.h>

#include <memory>
#include <vector>

#include "engine/data/batch.h"

namespace etl {

/// The memory that a UDF writes one result into. It becomes a column without a copy, once its values have been checked
/// against all that the engine takes for granted of a column.
class ResultColumn {
 public:
  /// Points `output`, whose type must be set, at `size` nulls. `output` must outlive this.
  ResultColumn(Type type, EtlUdfOutput& output, size_t size);

  EtlUdfOutput* abi() const { return output_; }

  /// Gives false unless `list` is an array or a map within this result, and a range can count that far.
  bool Reserve(const EtlUdfOutput* list, size_t count);

  /// Adds each row with an invalid value to `failures`. All rows in there become null. `text` is what strings may point
  /// into.
  ColumnPtr Finish(const std::vector<BufferPtr>& text, RowErrors& failures);

 private:
  bool IsValid(size_t index) const { return (validity_->data<uint64_t>()[index / 64] >> (index % 64) & 1) != 0; }
  void Grow(size_t capacity);

  void Check(size_t size, RowErrors& failures);
  void CheckScalars(RowErrors& failures);
  void CheckRows(RowErrors& failures);
  void CheckLists(RowErrors& failures);
  template <class T, class Predicate>
  void CheckEach(RowErrors& failures, Predicate is_sound);

  ColumnPtr Seal(const std::vector<BufferPtr>& text);

  Type type_;
  EtlUdfOutput* output_;
  size_t size_;
  size_t capacity_ = 0;
  std::shared_ptr<Buffer> values_;
  std::shared_ptr<Buffer> validity_;
  std::vector<EtlUdfOutput> child_outputs_;
  std::vector<ResultColumn> children_;
};

}  // namespace etl

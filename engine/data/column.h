#pragma once

#include <cassert>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "engine/data/type.h"
#include "engine/data/values.h"

namespace etl {

/// Uninitialized bytes, aligned for any value. Written once, then shared between columns.
class Buffer {
 public:
  explicit Buffer(size_t size) : bytes_(std::make_unique_for_overwrite<char[]>(size)), size_(size) {}

  template <class T = char>
  T* data() {
    return reinterpret_cast<T*>(bytes_.get());
  }
  template <class T = char>
  const T* data() const {
    return reinterpret_cast<const T*>(bytes_.get());
  }
  size_t size() const { return size_; }

 private:
  std::unique_ptr<char[]> bytes_;
  size_t size_;
};

class Column;
using BufferPtr = std::shared_ptr<const Buffer>;
using ColumnPtr = std::shared_ptr<const Column>;

/// The bytes that one value of the type takes in a column; 0 for a row or the null type.
size_t ValueWidth(TypeId type);

/// Reads the values of a column as T (see values.h), with no call or branch for the column's shape.
/// Valid while the column lives. A null's value is zero, or empty.
template <class T>
class ColumnView {
 public:
  ColumnView(const Stored<T>* values, const uint64_t* validity, size_t row_mask)
      : values_(values), validity_(validity), row_mask_(row_mask) {}

  T operator[](size_t row) const { return values_[row & row_mask_]; }
  bool IsNull(size_t row) const {
    row &= row_mask_;
    return validity_ != nullptr && (validity_[row / 64] >> (row % 64) & 1) == 0;
  }

 private:
  const Stored<T>* values_;
  const uint64_t* validity_;
  size_t row_mask_;
};

/// The values of one field in many rows. Immutable, so any number of batches and threads may share it.
///
/// A constant column stores one value for all its rows. The members of a null row are null too, so a child of a row
/// column can stand as a column by itself.
class Column {
 public:
  struct Parts {
    Type type;
    size_t size = 0;
    bool constant = false;
    BufferPtr values;
    BufferPtr validity;  // A set bit is a value, lowest bit first. Absent when there is no null.
    std::vector<ColumnPtr> children;
    std::vector<BufferPtr> text;  // Keeps alive what the strings point into.
  };

  explicit Column(Parts parts) : parts_(std::move(parts)) {}

  const Parts& parts() const { return parts_; }
  const Type& type() const { return parts_.type; }
  size_t size() const { return parts_.size; }
  bool is_constant() const { return parts_.constant; }
  const ColumnPtr& child(size_t index) const { return parts_.children[index]; }

  /// The value of a row is stored at `row & row_mask()`.
  size_t row_mask() const { return parts_.constant ? 0 : SIZE_MAX; }
  const void* values() const { return parts_.values ? parts_.values->data() : nullptr; }
  const uint64_t* validity() const { return parts_.validity ? parts_.validity->data<uint64_t>() : nullptr; }

  template <class T>
  ColumnView<T> View() const {
    assert(sizeof(Stored<T>) == ValueWidth(type().id()));
    return {static_cast<const Stored<T>*>(values()), validity(), row_mask()};
  }
  template <class T>
  T Get(size_t row) const {
    return View<T>()[row];
  }
  bool IsNull(size_t row) const { return ColumnView<char>(nullptr, validity(), row_mask()).IsNull(row); }

 private:
  Parts parts_;
};

/// A constant column of nulls.
ColumnPtr NullColumn(const Type& type, size_t size);

/// A constant column that repeats the first row of `column`. Copies nothing.
ColumnPtr Broadcast(const Column& column, size_t size);

/// The same values under a type that is stored alike and holds them all, such as int as bigint. Copies nothing.
ColumnPtr Retype(const Column& column, Type type);

/// The given rows, in that order. Text and the elements of arrays and maps stay shared.
ColumnPtr Gather(const Column& column, std::span<const RowIndex> rows);

/// The memory that the columns keep alive, with each shared buffer counted once.
size_t RetainedBytes(std::span<const ColumnPtr> columns);

}  // namespace etl

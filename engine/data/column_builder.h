#pragma once

#include <algorithm>
#include <array>
#include <cassert>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>
#include <type_traits>
#include <vector>

#include "engine/data/byte_block.h"
#include "engine/data/column.h"

namespace etl {

/// Makes a column by appending one value after another, with no allocation for each.
///
/// A nested value is built inside out: append to the children, then call EndRow or EndList.
class ColumnBuilder {
 public:
  explicit ColumnBuilder(Type type, size_t expected_rows = 0);
  ColumnBuilder(ColumnBuilder&&) = default;
  ColumnBuilder& operator=(ColumnBuilder&&) = default;

  const Type& type() const { return type_; }
  size_t size() const { return size_; }
  ColumnBuilder& child(size_t index) { return children_[index]; }

  /// T is the type's own from values.h. Text is copied.
  template <class T>
  void Append(T value) {
    if constexpr (std::is_convertible_v<T, std::string_view>) {
      const std::string_view text = value;
      CopyBytes(text, AppendText(text.size()));
    } else {
      Store(value);
    }
  }

  /// Appends a string of that size, and returns its bytes for the caller to fill.
  char* AppendText(size_t size) {
    if (size >= text_room_) [[unlikely]] {
      AddTextBuffer(size);
    }
    char* const bytes = text_cursor_;
    text_cursor_ += size;
    text_room_ -= size;
    Store(StringRef({bytes, size}));
    return bytes;
  }

  /// Appends text without copying it. It must be static, or lie in something given to Retain.
  void AppendBorrowed(std::string_view text) { Store(StringRef(text)); }

  /// Keeps the text of the column and of its children alive for the column being built. Holds until Finish.
  void Retain(const Column& column);
  void Retain(BufferPtr text);

  void AppendNull() {
    if (null_bits_.size() <= size_ / 64) [[unlikely]] {
      GrowNullBits();
    }
    null_bits_[size_ / 64] |= uint64_t{1} << (size_ % 64);
    if (!children_.empty() || width_ == 0) return EndNestedNull();
    width_ == 16 ? Store(std::array<char, 16>{}) : width_ == 8 ? Store(std::array<char, 8>{}) : Store(false);
  }

  /// Appends a copy of one value of a column of the same type, nested or null too.
  void AppendFrom(const Column& column, size_t row);

  /// Ends a row, once each child has been given one value.
  void EndRow() { ++size_; }

  /// Ends an array or map of all that its children were given since the last one.
  void EndList();

  /// Says of a member of a row that nothing will read it. Values may then be appended to it or not, and it comes out as
  /// nulls.
  void Discard() { discarded_ = true; }
  bool discarded() const { return discarded_; }

  /// Takes back all values after the first `size`, and any nested value that was begun and not ended.
  void Truncate(size_t size);

  /// Returns the column, and leaves the builder empty and expecting as many rows again.
  ColumnPtr Finish();

 private:
  template <class T>
  void Store(T value) {
    assert(sizeof(T) == width_);
    if (size_ == capacity_) [[unlikely]] {
      Grow();
    }
    reinterpret_cast<T*>(slots_)[size_++] = value;
  }

  void Grow();
  void GrowNullBits();
  void EndNestedNull();
  void AddTextBuffer(size_t at_least);
  RowIndex ListEnd() const;
  BufferPtr FinishValidity() const;
  ColumnPtr FinishAsNulls(size_t size);

  Type type_;
  bool discarded_ = false;
  size_t width_;
  size_t size_ = 0;
  size_t capacity_ = 0;
  size_t expected_rows_;
  std::shared_ptr<Buffer> values_;
  char* slots_ = nullptr;
  std::vector<uint64_t> null_bits_;  // Need reach only to the last null, so that a value costs no bit.
  std::vector<ColumnBuilder> children_;
  std::vector<BufferPtr> text_;
  char* text_cursor_ = nullptr;
  size_t text_room_ = 0;
  size_t next_text_size_;
};

}  // namespace etl

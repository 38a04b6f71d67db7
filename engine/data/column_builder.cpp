#include "engine/data/column_builder.h"

#include <cstring>
#include <utility>

namespace etl {
namespace {

constexpr size_t kFirstTextBufferSize = 256;
// Small enough to waste little in a batch of many columns, and for malloc to reuse it without a system call.
constexpr size_t kLargestTextBufferSize = size_t{32} << 10;
constexpr size_t kFirstCapacity = 8;

bool IsList(const Type& type) { return type.id() == TypeId::kArray || type.id() == TypeId::kMap; }

}  // namespace

ColumnBuilder::ColumnBuilder(Type type, size_t expected_rows)
    : type_(std::move(type)),
      width_(ValueWidth(type_.id())),
      expected_rows_(expected_rows),
      next_text_size_(kFirstTextBufferSize) {
  children_.reserve(type_.children().size());
  for (const Field& field : type_.children()) children_.emplace_back(field.type, expected_rows);
}

void ColumnBuilder::Retain(const Column& column) {
  for (const BufferPtr& text : column.parts().text) Retain(text);
  for (const ColumnPtr& member : column.parts().children) Retain(*member);
}

void ColumnBuilder::Retain(BufferPtr text) {
  if (std::ranges::find(text_, text) == text_.end()) text_.push_back(std::move(text));
}

void ColumnBuilder::GrowNullBits() { null_bits_.resize(std::max(size_, expected_rows_) / 64 + 1); }

void ColumnBuilder::EndNestedNull() {
  if (IsList(type_)) return EndList();
  for (ColumnBuilder& member : children_) {
    if (!member.discarded_) member.AppendNull();
  }
  ++size_;
}

void ColumnBuilder::AppendFrom(const Column& column, size_t row) {
  if (column.IsNull(row)) {
    AppendNull();
  } else if (type_.id() == TypeId::kString || type_.id() == TypeId::kBytes) {
    Append(column.Get<std::string_view>(row));
  } else if (type_.id() == TypeId::kRow) {
    for (size_t i = 0; i < children_.size(); ++i) children_[i].AppendFrom(*column.child(i), row);
    EndRow();
  } else if (IsList(type_)) {
    const auto range = column.Get<Range>(row);
    for (size_t i = 0; i < children_.size(); ++i) {
      for (RowIndex element = range.begin; element < range.end; ++element) {
        children_[i].AppendFrom(*column.child(i), element);
      }
    }
    EndList();
  } else {
    if (size_ == capacity_) Grow();
    const char* value = static_cast<const char*>(column.values()) + (row & column.row_mask()) * width_;
    std::memcpy(slots_ + size_++ * width_, value, width_);
  }
}

void ColumnBuilder::EndList() { Store(Range{ListEnd(), static_cast<RowIndex>(children_[0].size())}); }

void ColumnBuilder::Truncate(size_t size) {
  assert(size <= size_);
  size_ = size;
  if (null_bits_.size() > size / 64) {
    null_bits_.resize(size / 64 + 1);
    null_bits_.back() &= (uint64_t{1} << (size % 64)) - 1;
  }
  for (ColumnBuilder& member : children_) member.Truncate(member.discarded_ ? 0 : IsList(type_) ? ListEnd() : size);
}

ColumnPtr ColumnBuilder::Finish() {
  Column::Parts parts{.type = type_, .size = size_, .validity = FinishValidity()};
  parts.values = std::exchange(values_, nullptr);
  parts.text = std::exchange(text_, {});
  parts.children.reserve(children_.size());
  for (ColumnBuilder& member : children_) {
    parts.children.push_back(member.discarded_ ? member.FinishAsNulls(size_) : member.Finish());
  }

  expected_rows_ = std::exchange(size_, 0);
  capacity_ = 0;
  slots_ = nullptr;
  null_bits_.clear();
  text_cursor_ = nullptr;
  text_room_ = 0;
  next_text_size_ = std::max(kFirstTextBufferSize, next_text_size_ / 4);
  return std::make_shared<const Column>(std::move(parts));
}

ColumnPtr ColumnBuilder::FinishAsNulls(size_t size) {
  Truncate(0);
  AppendNull();
  text_.clear();
  return Broadcast(*Finish(), size);
}

void ColumnBuilder::Grow() {
  capacity_ = capacity_ == 0 ? std::max(expected_rows_, kFirstCapacity) : capacity_ * 2;
  auto grown = std::make_shared<Buffer>(capacity_ * width_);
  std::copy_n(slots_, size_ * width_, grown->data());
  values_ = std::move(grown);
  slots_ = values_->data();
}

void ColumnBuilder::AddTextBuffer(size_t at_least) {
  auto buffer = std::make_shared<Buffer>(std::max(at_least, next_text_size_));
  text_cursor_ = buffer->data();
  text_room_ = buffer->size();
  text_.push_back(std::move(buffer));
  next_text_size_ = std::min(next_text_size_ * 2, kLargestTextBufferSize);
}

RowIndex ColumnBuilder::ListEnd() const {
  return size_ == 0 ? 0 : reinterpret_cast<const Range*>(slots_)[size_ - 1].end;
}

BufferPtr ColumnBuilder::FinishValidity() const {
  if (std::ranges::all_of(null_bits_, [](uint64_t word) { return word == 0; })) return nullptr;
  const size_t words = (size_ + 63) / 64;
  auto validity = std::make_shared<Buffer>(words * sizeof(uint64_t));
  for (size_t i = 0; i < words; ++i)
    validity->data<uint64_t>()[i] = i < null_bits_.size() ? ~null_bits_[i] : UINT64_MAX;
  return validity;
}

}  // namespace etl

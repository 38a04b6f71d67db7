#include "engine/data/column.h"

#include <algorithm>
#include <cstring>

#include "engine/data/column_builder.h"

namespace etl {
namespace {

template <size_t kWidth>
BufferPtr GatherValuesOfWidth(const Buffer& values, std::span<const RowIndex> rows) {
  auto gathered = std::make_shared<Buffer>(rows.size() * kWidth);
  char* out = gathered->data();
  for (const RowIndex row : rows) {
    std::memcpy(out, values.data() + row * kWidth, kWidth);
    out += kWidth;
  }
  return gathered;
}

BufferPtr GatherValues(const Column& column, std::span<const RowIndex> rows) {
  const BufferPtr& values = column.parts().values;
  if (!values) return nullptr;
  const size_t width = ValueWidth(column.type().id());
  if (width == 1) return GatherValuesOfWidth<1>(*values, rows);
  return width == 8 ? GatherValuesOfWidth<8>(*values, rows) : GatherValuesOfWidth<16>(*values, rows);
}

BufferPtr GatherValidity(const Column& column, std::span<const RowIndex> rows) {
  if (column.validity() == nullptr) return nullptr;
  const size_t words = (rows.size() + 63) / 64;
  auto gathered = std::make_shared<Buffer>(words * sizeof(uint64_t));
  auto* bits = gathered->data<uint64_t>();
  const uint64_t* const validity = column.validity();
  bool has_nulls = false;
  for (size_t word = 0; word < words; ++word) {
    const std::span<const RowIndex> some = rows.subspan(word * 64, std::min<size_t>(rows.size() - word * 64, 64));
    uint64_t nulls = 0;
    for (size_t i = 0; i < some.size(); ++i) nulls |= (~validity[some[i] / 64] >> (some[i] % 64) & 1) << i;
    bits[word] = ~nulls;
    has_nulls |= nulls != 0;
  }
  return has_nulls ? gathered : nullptr;
}

void CollectBuffers(const Column& column, std::vector<const Buffer*>& buffers) {
  const Column::Parts& parts = column.parts();
  if (parts.values) buffers.push_back(parts.values.get());
  if (parts.validity) buffers.push_back(parts.validity.get());
  for (const BufferPtr& text : parts.text) buffers.push_back(text.get());
  for (const ColumnPtr& child : parts.children) CollectBuffers(*child, buffers);
}

}  // namespace

size_t ValueWidth(TypeId type) {
  switch (type) {
    case TypeId::kNull:
    case TypeId::kRow:
      return 0;
    case TypeId::kBoolean:
      return 1;
    case TypeId::kDecimal:
    case TypeId::kString:
    case TypeId::kBytes:
    case TypeId::kTimestamp:
      return 16;
    default:
      return 8;
  }
}

ColumnPtr NullColumn(const Type& type, size_t size) {
  ColumnBuilder builder(type, 1);
  builder.AppendNull();
  return Broadcast(*builder.Finish(), size);
}

ColumnPtr Broadcast(const Column& column, size_t size) {
  Column::Parts parts = column.parts();
  parts.size = size;
  parts.constant = true;
  if (parts.type.id() == TypeId::kRow) {
    for (ColumnPtr& child : parts.children) child = Broadcast(*child, size);
  }
  return std::make_shared<const Column>(std::move(parts));
}

ColumnPtr Retype(const Column& column, Type type) {
  assert(ValueWidth(type.id()) == ValueWidth(column.type().id()));
  Column::Parts parts = column.parts();
  parts.type = std::move(type);
  return std::make_shared<const Column>(std::move(parts));
}

ColumnPtr Gather(const Column& column, std::span<const RowIndex> rows) {
  if (column.is_constant()) return Broadcast(column, rows.size());
  Column::Parts parts = column.parts();
  parts.size = rows.size();
  parts.values = GatherValues(column, rows);
  parts.validity = GatherValidity(column, rows);
  if (parts.type.id() == TypeId::kRow) {
    for (ColumnPtr& child : parts.children) child = Gather(*child, rows);
  }
  return std::make_shared<const Column>(std::move(parts));
}

size_t RetainedBytes(std::span<const ColumnPtr> columns) {
  std::vector<const Buffer*> buffers;
  for (const ColumnPtr& column : columns) CollectBuffers(*column, buffers);
  std::ranges::sort(buffers);
  buffers.erase(std::ranges::unique(buffers).begin(), buffers.end());
  size_t bytes = 0;
  for (const Buffer* buffer : buffers) bytes += buffer->size();
  return bytes;
}

}  // namespace etl

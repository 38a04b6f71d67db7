#include "udf/result_column.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <limits>

#include "engine/data/byte_block.h"
#include "engine/data/decimal.h"
#include "engine/data/temporal.h"
#include "engine/data/text.h"

namespace etl {
namespace {

size_t ValidityWords(size_t size) { return (size + 63) / 64; }

std::shared_ptr<Buffer> ZeroExtended(const Buffer* old, size_t size) {
  auto buffer = std::make_shared<Buffer>(size);
  char* const rest = old ? std::copy_n(old->data(), old->size(), buffer->data()) : buffer->data();
  std::fill(rest, buffer->data() + size, 0);
  return buffer;
}

}  // namespace

ResultColumn::ResultColumn(Type type, EtlUdfOutput& output, size_t size)
    : type_(std::move(type)), output_(&output), size_(size), child_outputs_(type_.children().size()) {
  output.children = child_outputs_.data();
  children_.reserve(child_outputs_.size());
  for (size_t i = 0; i < child_outputs_.size(); ++i) {
    child_outputs_[i].type = &output.type->children[i];
    children_.emplace_back(type_.children()[i].type, child_outputs_[i], 0);
  }
  Grow(size);
}

void ResultColumn::Grow(size_t capacity) {
  if (validity_ && capacity <= capacity_) return;
  if (const size_t width = ValueWidth(type_.id())) {
    values_ = ZeroExtended(values_.get(), capacity * width);
    output_->values = values_->data();
  }
  validity_ = ZeroExtended(validity_.get(), ValidityWords(capacity) * sizeof(uint64_t));
  output_->validity = validity_->data<uint64_t>();
  if (type_.id() == TypeId::kRow) {
    for (ResultColumn& field : children_) field.Grow(capacity);
  }
  output_->capacity = capacity_ = capacity;
}

bool ResultColumn::Reserve(const EtlUdfOutput* list, size_t count) {
  if (list != output_) {
    return std::ranges::any_of(children_, [&](ResultColumn& child) { return child.Reserve(list, count); });
  }
  constexpr size_t kMaxElements = std::numeric_limits<RowIndex>::max();
  if (children_.empty() || type_.id() == TypeId::kRow || count > kMaxElements) return false;
  if (count <= children_[0].capacity_) return true;
  const size_t capacity = std::clamp(children_[0].capacity_ * 2, count, kMaxElements);
  // The first child's capacity is the list's, so it grows last in case memory runs out.
  for (size_t i = children_.size(); i > 0; --i) children_[i - 1].Grow(capacity);
  return true;
}

ColumnPtr ResultColumn::Finish(const std::vector<BufferPtr>& text, RowErrors& failures) {
  Check(size_, failures);
  return Seal(text);
}

void ResultColumn::Check(size_t size, RowErrors& failures) {
  size_ = size;
  if (!type_.IsNested()) {
    CheckScalars(failures);
  } else if (type_.id() == TypeId::kRow) {
    CheckRows(failures);
  } else {
    CheckLists(failures);
  }
  for (const RowErrors::Error& failure : failures.errors()) {
    validity_->data<uint64_t>()[failure.row / 64] &= ~(uint64_t{1} << (failure.row % 64));
  }
}

template <class T, class Predicate>
void ResultColumn::CheckEach(RowErrors& failures, Predicate is_sound) {
  const T* const values = values_->data<T>();
  const uint64_t* const validity = validity_->data<uint64_t>();
  for (size_t i = 0, size = size_; i < size; ++i) {
    if ((validity[i / 64] >> (i % 64) & 1) == 0 || is_sound(values[i])) [[likely]] {
      continue;
    }
    const bool is_string = type_.id() == TypeId::kString;
    failures.Add(i, is_string ? "the result is not valid UTF-8" : "the result is out of range for " + type_.ToString());
  }
}

void ResultColumn::CheckScalars(RowErrors& failures) {
  static const Date first_day = *MakeDate(1, 1, 1);
  static const Date last_day = *MakeDate(9999, 12, 31);
  switch (type_.id()) {
    case TypeId::kNull:
      std::fill_n(validity_->data(), validity_->size(), 0);
      return;
    case TypeId::kBoolean:
      return CheckEach<uint8_t>(failures, [](uint8_t value) { return value <= 1; });
    case TypeId::kFloat:
      for (double& value : std::span(values_->data<double>(), size_)) value = static_cast<float>(value);
      return;
    case TypeId::kDouble:
    case TypeId::kBigInt:
      return;
    case TypeId::kDecimal:
      return CheckEach<Int128>(
          failures, [limit = PowerOfTen(type_.precision())](Int128 value) { return value > -limit && value < limit; });
    case TypeId::kString:
      return CheckEach<StringRef>(
          failures, [](StringRef text) { return text.data ? IsAscii(text) || IsValidUtf8(text) : text.size == 0; });
    case TypeId::kBytes:
      return CheckEach<StringRef>(failures, [](StringRef bytes) { return bytes.data || bytes.size == 0; });
    case TypeId::kDate:
      return CheckEach<Date>(failures, [](Date date) { return date >= first_day && date <= last_day; });
    case TypeId::kTime:
      return CheckEach<Time>(
          failures, [](Time time) { return time.nanos >= 0 && time.nanos < kSecondsPerDay * kNanosPerSecond; });
    case TypeId::kTimestamp:
      return CheckEach<Timestamp>(failures, [](Timestamp value) {
        return value.nanos >= 0 && value.nanos < kNanosPerSecond && value.seconds >= first_day.days * kSecondsPerDay &&
               value.seconds < (last_day.days + 1) * kSecondsPerDay;
      });
    default:
      return CheckEach<int64_t>(failures, [id = type_.id()](int64_t value) { return FitsInteger(id, value); });
  }
}

void ResultColumn::CheckRows(RowErrors& failures) {
  for (ResultColumn& field : children_) {
    RowErrors field_failures;
    field.Check(size_, field_failures);
    for (const auto& [row, cause, skip] : field_failures.errors()) {
      if (IsValid(row)) failures.Add(row, cause);
    }
  }
}

void ResultColumn::CheckLists(RowErrors& failures) {
  const Range* const ranges = values_->data<Range>();
  size_t elements = 0;
  CheckEach<Range>(failures, [&](Range range) {
    if (range.begin > range.end || range.end > children_[0].capacity_) return false;
    elements = std::max<size_t>(elements, range.end);
    return true;
  });

  for (ResultColumn& child : children_) {
    RowErrors element_failures;
    child.Check(elements, element_failures);
    const bool holds_keys = type_.id() == TypeId::kMap && &child == children_.data();
    for (size_t i = 0; holds_keys && i < elements; ++i) {
      if (!child.IsValid(i)) element_failures.Add(i, "the result is a map with a null key");
    }
    const std::vector<RowErrors::Error>& errors = element_failures.errors();
    for (size_t row = 0; !errors.empty() && row < size_; ++row) {
      const auto first = std::ranges::lower_bound(errors, ranges[row].begin, {}, &RowErrors::Error::row);
      if (IsValid(row) && first != errors.end() && first->row < ranges[row].end) failures.Add(row, first->cause);
    }
  }
}

ColumnPtr ResultColumn::Seal(const std::vector<BufferPtr>& text) {
  const uint64_t* const validity = validity_->data<uint64_t>();
  const size_t words = ValidityWords(size_);
  const size_t width = ValueWidth(type_.id());
  bool has_null = false;
  for (size_t word = 0; word < words; ++word) {
    for (uint64_t nulls = ~validity[word]; nulls != 0; nulls &= nulls - 1) {
      const size_t index = word * 64 + std::countr_zero(nulls);
      if (index >= size_) break;
      has_null = true;
      if (width > 0) std::memset(values_->data() + index * width, 0, width);
    }
  }

  Column::Parts parts{.type = type_, .size = size_, .values = values_, .validity = has_null ? validity_ : nullptr};
  if (type_.id() == TypeId::kString || type_.id() == TypeId::kBytes) parts.text = text;
  for (ResultColumn& child : children_) {
    for (size_t word = 0; type_.id() == TypeId::kRow && word < words; ++word) {
      child.validity_->data<uint64_t>()[word] &= validity[word];
    }
    parts.children.push_back(child.Seal(text));
  }
  return std::make_shared<const Column>(std::move(parts));
}

}  // namespace etl

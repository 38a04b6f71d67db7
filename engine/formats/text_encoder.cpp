#include "engine/formats/text_encoder.h"

#include <algorithm>
#include <utility>

#include "engine/data/temporal.h"
#include "engine/data/value_text.h"

namespace etl {
namespace {

// The parts of a column's value are separated by the first of these, and each deeper level by the next character.
constexpr char kFirstTextSeparator = '\x02';
constexpr char kLastTextSeparator = '\x08';

char Deeper(char separator) { return static_cast<char>(separator + 1); }

bool HasSeparators(const Type& type, char separator) {
  if (!type.IsNested()) return true;
  if ((type.id() == TypeId::kMap ? Deeper(separator) : separator) > kLastTextSeparator) return false;
  return std::ranges::all_of(type.children(),
                             [&](const Field& child) { return HasSeparators(child.type, Deeper(separator)); });
}

void AppendTextField(std::string& out, const Column& column, size_t row, char separator) {
  const TypeId type = column.IsNull(row) ? TypeId::kNull : column.type().id();
  switch (type) {
    case TypeId::kNull:
      return;
    case TypeId::kBytes:
      out += column.Get<std::string_view>(row);
      return;
    case TypeId::kDecimal:
      AppendValueText(out, column, row);
      if (column.type().scale() > 0) {
        out.resize(out.find_last_not_of('0') + 1);
        if (out.back() == '.') out.pop_back();
      }
      return;
    case TypeId::kTime:
      return AppendTime(out, {column.Get<Time>(row).nanos / kNanosPerSecond * kNanosPerSecond}, TimeStyle::kSql);
    case TypeId::kTimestamp:
      return AppendTimestamp(out, {column.Get<Timestamp>(row).seconds, 0}, TimeStyle::kSql);
    case TypeId::kArray:
    case TypeId::kMap: {
      const auto range = column.Get<Range>(row);
      for (RowIndex element = range.begin; element < range.end; ++element) {
        if (element > range.begin) out += separator;
        AppendTextField(out, *column.child(0), element, Deeper(separator));
        if (type == TypeId::kArray) continue;
        out += Deeper(separator);
        AppendTextField(out, *column.child(1), element, Deeper(separator));
      }
      return;
    }
    case TypeId::kRow:
      for (size_t member = 0; member < column.parts().children.size(); ++member) {
        if (member > 0) out += separator;
        AppendTextField(out, *column.child(member), row, Deeper(separator));
      }
      return;
    default:
      return AppendValueText(out, column, row);
  }
}

}  // namespace

bool FitsTextFormat(const Type& type) { return HasSeparators(type, kFirstTextSeparator); }

TextEncoder::TextEncoder(std::span<const size_t> columns, std::string delimiter)
    : columns_(columns.begin(), columns.end()), delimiter_(std::move(delimiter)) {}

void TextEncoder::AppendRow(std::string& out, const Batch& batch, size_t row) const {
  for (size_t i = 0; i < columns_.size(); ++i) {
    if (i > 0) out += delimiter_;
    AppendTextField(out, batch.column(columns_[i]), row, kFirstTextSeparator);
  }
}

}  // namespace etl

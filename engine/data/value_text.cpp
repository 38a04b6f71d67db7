#include "engine/data/value_text.h"

#include <absl/strings/escaping.h>
#include <fmt/core.h>

#include <algorithm>
#include <optional>

#include "engine/data/decimal.h"
#include "engine/data/number_text.h"
#include "engine/data/temporal.h"
#include "engine/data/text.h"
#include "engine/data/text_stage.h"
#include "engine/formats/json_text.h"

namespace etl {
namespace {

void AppendBytesText(std::string& out, std::string_view bytes) {
  out += '[';
  for (size_t i = 0; i < bytes.size(); ++i) {
    if (i > 0) out += ", ";
    AppendInteger(out, static_cast<int8_t>(bytes[i]));
  }
  out += ']';
}

void AppendListText(std::string& out, const Column& list, Range range) {
  const bool is_map = list.type().id() == TypeId::kMap;
  out += is_map ? '{' : '[';
  for (RowIndex element = range.begin; element < range.end; ++element) {
    if (element > range.begin) out += ", ";
    AppendValueText(out, *list.child(0), element);
    if (is_map) {
      out += '=';
      AppendValueText(out, *list.child(1), element);
    }
  }
  out += is_map ? '}' : ']';
}

void AppendRowText(std::string& out, const Column& column, size_t row) {
  TextStage stage(out);
  stage.Add("SeaTunnelRow{tableId=, kind=+I, fields=[");
  for (size_t i = 0; i < column.parts().children.size(); ++i) {
    if (i > 0) stage.Add(", ");
    const Column& member = *column.child(i);
    if (member.type().id() == TypeId::kString && !member.IsNull(row)) {
      stage.Add(member.Get<std::string_view>(row));
    } else {
      AppendValueText(stage.Flush(), member, row);
    }
  }
  stage.Add("]}");
  stage.Flush();
}

template <class T>
bool AppendIfPresent(ColumnBuilder& builder, const std::optional<T>& value) {
  if (value) builder.Append(*value);
  return value.has_value();
}

bool AppendFromBase64(ColumnBuilder& builder, std::string_view text) {
  thread_local std::string bytes;
  if (!absl::Base64Unescape({text.data(), text.size()}, &bytes)) return false;
  builder.Append(std::string_view(bytes));
  return true;
}

bool AppendFromJson(ColumnBuilder& builder, std::string_view text) {
  std::string compact;
  if (CompactJson(text, compact)) return false;
  if (compact == "null") {
    builder.AppendNull();
  } else {
    builder.Append(std::string_view(compact));
  }
  return true;
}

}  // namespace

void AppendValueText(std::string& out, const Column& column, size_t row) {
  switch (column.IsNull(row) ? TypeId::kNull : column.type().id()) {
    case TypeId::kNull:
      out += "null";
      return;
    case TypeId::kBoolean:
      out += column.Get<bool>(row) ? "true" : "false";
      return;
    case TypeId::kTinyInt:
    case TypeId::kSmallInt:
    case TypeId::kInt:
    case TypeId::kBigInt:
      return AppendInteger(out, column.Get<int64_t>(row));
    case TypeId::kFloat:
      return AppendFloat(out, static_cast<float>(column.Get<double>(row)));
    case TypeId::kDouble:
      return AppendDouble(out, column.Get<double>(row));
    case TypeId::kDecimal:
      return AppendDecimal(out, column.Get<Decimal>(row), column.type().scale());
    case TypeId::kString:
      out += column.Get<std::string_view>(row);
      return;
    case TypeId::kBytes:
      return AppendBytesText(out, column.Get<std::string_view>(row));
    case TypeId::kDate:
      return AppendDate(out, column.Get<Date>(row));
    case TypeId::kTime:
      return AppendTime(out, column.Get<Time>(row), TimeStyle::kJava);
    case TypeId::kTimestamp:
      return AppendTimestamp(out, column.Get<Timestamp>(row), TimeStyle::kJava);
    case TypeId::kArray:
    case TypeId::kMap:
      return AppendListText(out, column, column.Get<Range>(row));
    case TypeId::kRow:
      return AppendRowText(out, column, row);
  }
}

ColumnPtr ToTextColumn(const ColumnPtr& column) {
  if (column->type().id() == TypeId::kString) return column;
  const size_t stored_rows = column->is_constant() ? 1 : column->size();
  ColumnBuilder builder(TypeId::kString, stored_rows);
  std::string text;
  for (size_t row = 0; row < stored_rows; ++row) {
    if (column->IsNull(row)) {
      builder.AppendNull();
      continue;
    }
    text.clear();
    AppendValueText(text, *column, row);
    builder.Append(std::string_view(text));
  }
  return column->is_constant() ? Broadcast(*builder.Finish(), column->size()) : builder.Finish();
}

bool AppendParsed(ColumnBuilder& builder, std::string_view text) {
  const Type& type = builder.type();
  switch (type.id()) {
    case TypeId::kBoolean:
      return AppendIfPresent(builder, ParseBoolean(text));
    case TypeId::kTinyInt:
    case TypeId::kSmallInt:
    case TypeId::kInt:
    case TypeId::kBigInt: {
      const std::optional<int64_t> value = ParseInteger(text);
      return value && FitsInteger(type.id(), *value) && AppendIfPresent(builder, value);
    }
    case TypeId::kFloat:
      return AppendIfPresent<double>(builder, ParseFloat(text));
    case TypeId::kDouble:
      return AppendIfPresent(builder, ParseDouble(text));
    case TypeId::kDecimal:
      return AppendIfPresent(builder, ParseDecimal(text, type.precision(), type.scale()));
    case TypeId::kString:
      if (type.IsJson()) return AppendFromJson(builder, text);
      builder.Append(text);
      return true;
    case TypeId::kBytes:
      return AppendFromBase64(builder, text);
    case TypeId::kDate:
      return AppendIfPresent(builder, ParseDate(text));
    case TypeId::kTime:
      return AppendIfPresent(builder, ParseTime(text));
    case TypeId::kTimestamp:
      return AppendIfPresent(builder, ParseTimestamp(text));
    default:
      return false;
  }
}

std::string WhyNotParsed(const Type& type, std::string_view text) {
  const std::string value = Excerpt(text);
  if (std::string compact; type.IsJson()) {
    return fmt::format("{} is not valid JSON: {}", value, CompactJson(text, compact).value_or(""));
  }
  if (type.IsNumeric()) {
    const std::optional<NumberDigits> number = ParseDigits(text);
    if (!number) return fmt::format("{} is not a number, as {} needs", value, type.ToString());
    if (type.IsInteger() && !number->IsWhole()) {
      return fmt::format("{} has a fraction, which {} cannot hold", value, type.ToString());
    }
    return fmt::format("{} is out of range for {}", value, type.ToString());
  }
  switch (type.id()) {
    case TypeId::kBoolean:
      return value + " is not a boolean: true, false, 1 or 0";
    case TypeId::kBytes:
      return value + " is not Base64, as bytes needs";
    case TypeId::kDate:
      return value + " is not a date that exists, written year first as in 2024-01-31";
    case TypeId::kTime:
      return value + " is not a time that exists, written as in 23:59:00 with at most 9 fraction digits";
    case TypeId::kTimestamp:
      return value + " is not a timestamp that exists, written year first as in 2024-01-31 23:59:00";
    default:
      return fmt::format("{} is not a value of the type {}", value, type.ToString());
  }
}

}  // namespace etl

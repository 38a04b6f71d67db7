#include "engine/formats/json_encoder.h"

#include <absl/strings/escaping.h>
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>

#include "engine/data/byte_block.h"
#include "engine/data/temporal.h"
#include "engine/data/text_stage.h"
#include "engine/data/value_text.h"
#include "engine/formats/json_scalar.h"

namespace etl {
namespace {

bool NeedsEscape(char byte) { return static_cast<unsigned char>(byte) < ' ' || byte == '"' || byte == '\\'; }

size_t UnescapedLength(std::string_view text) {
  size_t length = 0;
  while (length < text.size() && !AnyFlagged(text.substr(length, kBlockBytes), FlagEscaped)) length += kBlockBytes;
  while (length < text.size() && !NeedsEscape(text[length])) ++length;
  return std::min(length, text.size());
}

void AppendEscape(std::string& out, char byte) {
  constexpr std::string_view kBytes = "\"\\\b\f\n\r\t";
  constexpr std::string_view kLetters = "\"\\bfnrt";
  const size_t index = kBytes.find(byte);
  out += '\\';
  if (index == std::string_view::npos) {
    out += fmt::format("u{:04X}", static_cast<int>(byte));
  } else {
    out += kLetters[index];
  }
}

void AppendQuotedText(std::string& out, const Column& column, size_t row) {
  out += '"';
  AppendValueText(out, column, row);
  out += '"';
}

void AppendNested(std::string& out, const Column& column, size_t row, TimeStyle timestamps, bool omits_nulls);

void AppendValue(std::string& out, const Column& column, size_t row, TimeStyle timestamps, bool omits_nulls) {
  if (column.type().IsNested() && !column.IsNull(row)) return AppendNested(out, column, row, timestamps, omits_nulls);
  AppendJson(out, column, row, timestamps);
}

void AppendJsonList(std::string& out, const Column& list, Range range, TimeStyle timestamps, bool omits_nulls) {
  const bool is_map = list.type().id() == TypeId::kMap;
  out += is_map ? '{' : '[';
  for (RowIndex element = range.begin; element < range.end; ++element) {
    if (element > range.begin) out += ',';
    if (is_map) AppendJsonKey(out, *list.child(0), element);
    AppendValue(out, *list.child(is_map ? 1 : 0), element, timestamps, omits_nulls);
  }
  out += is_map ? '}' : ']';
}

void AppendNested(std::string& out, const Column& column, size_t row, TimeStyle timestamps, bool omits_nulls) {
  if (column.type().id() != TypeId::kRow) {
    return AppendJsonList(out, column, column.Get<Range>(row), timestamps, omits_nulls);
  }
  const std::span<const Field> fields = column.type().children();
  out += '{';
  const size_t start = out.size();
  for (size_t i = 0; i < fields.size(); ++i) {
    if (omits_nulls && column.child(i)->IsNull(row)) continue;
    if (out.size() > start) out += ',';
    AppendJsonString(out, fields[i].name);
    out += ':';
    AppendValue(out, *column.child(i), row, timestamps, omits_nulls);
  }
  out += '}';
}

/// Adds the most usual values, and says whether this is one.
bool StagePlainJson(TextStage& stage, const Column& column, size_t row) {
  if (column.type().id() != TypeId::kString || column.type().IsJson() || column.IsNull(row)) return false;
  const auto text = column.Get<std::string_view>(row);
  if (AnyFlagged(text, [](ByteBlock bytes) { return FlagEscaped(bytes); })) return false;
  stage.Add("\"");
  stage.Add(text);
  stage.Add("\"");
  return true;
}

}  // namespace

void AppendJsonString(std::string& out, std::string_view text) {
  out += '"';
  for (size_t length = UnescapedLength(text); length < text.size(); length = UnescapedLength(text)) {
    out += text.substr(0, length);
    AppendEscape(out, text[length]);
    text.remove_prefix(length + 1);
  }
  out += text;
  out += '"';
}

void AppendJson(std::string& out, const Column& column, size_t row, TimeStyle timestamps) {
  switch (column.IsNull(row) ? TypeId::kNull : column.type().id()) {
    case TypeId::kString:
      if (!column.type().IsJson()) return AppendJsonString(out, column.Get<std::string_view>(row));
      out += column.Get<std::string_view>(row);
      return;
    case TypeId::kBytes: {
      const auto bytes = column.Get<std::string_view>(row);
      return AppendJsonString(out, absl::Base64Escape({bytes.data(), bytes.size()}));
    }
    case TypeId::kFloat:
    case TypeId::kDouble:
      if (!std::isfinite(column.Get<double>(row))) return AppendQuotedText(out, column, row);
      return AppendValueText(out, column, row);
    case TypeId::kDate:
      return AppendQuotedText(out, column, row);
    case TypeId::kTime:
      out += '"';
      AppendTime(out, column.Get<Time>(row), TimeStyle::kJson);
      out += '"';
      return;
    case TypeId::kTimestamp:
      out += '"';
      AppendTimestamp(out, column.Get<Timestamp>(row), timestamps);
      out += '"';
      return;
    case TypeId::kArray:
    case TypeId::kMap:
    case TypeId::kRow:
      return AppendNested(out, column, row, timestamps, /*omits_nulls=*/false);
    default:
      return AppendValueText(out, column, row);
  }
}

void AppendJsonKey(std::string& out, const Column& keys, size_t row) {
  const size_t start = out.size();
  AppendJson(out, keys, row);
  if (out[start] != '"') out.insert(start, 1, '"').push_back('"');
  out += ':';
}

JsonEncoder::JsonEncoder(const Table& table, std::span<const size_t> columns, TimeStyle timestamps, bool omits_nulls)
    : timestamps_(timestamps), omits_nulls_(omits_nulls) {
  for (const size_t column : columns) {
    std::string lead = members_.empty() ? "" : ",";
    AppendJsonString(lead, table.columns[column].name);
    members_.push_back({std::move(lead) + ':', column});
  }
}

void JsonEncoder::AppendRow(std::string& out, const Batch& batch, size_t row) const {
  if (omits_nulls_) return AppendRowWithoutNulls(out, batch, row);
  TextStage stage(out);
  stage.Add("{");
  for (const Member& member : members_) {
    stage.Add(member.lead);
    const Column& column = batch.column(member.column);
    if (!StagePlainJson(stage, column, row)) AppendJson(stage.Flush(), column, row, timestamps_);
  }
  stage.Add("}");
  stage.Flush();
}

void JsonEncoder::AppendRowWithoutNulls(std::string& out, const Batch& batch, size_t row) const {
  TextStage stage(out);
  stage.Add("{");
  bool is_first = true;
  for (const Member& member : members_) {
    const Column& column = batch.column(member.column);
    if (column.IsNull(row)) continue;
    const bool drops_comma = std::exchange(is_first, false) && member.lead.starts_with(',');
    stage.Add(std::string_view(member.lead).substr(drops_comma ? 1 : 0));
    if (!StagePlainJson(stage, column, row)) AppendValue(stage.Flush(), column, row, timestamps_, /*omits_nulls=*/true);
  }
  stage.Add("}");
  stage.Flush();
}

}  // namespace etl

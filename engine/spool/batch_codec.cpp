#include "engine/spool/batch_codec.h"

#include <algorithm>
#include <limits>
#include <memory>
#include <span>
#include <vector>

#include "engine/data/byte_block.h"

namespace etl::spool_format {
namespace {

// The byte that begins a row. What it does not call new is as in the batch's row before, or absent in the first.
constexpr uint8_t kKindBits = 3;
constexpr uint8_t kNewSplit = 4;
constexpr uint8_t kNewRoute = 8;
constexpr uint8_t kNewRecord = 16;
constexpr uint8_t kNewPart = 32;  // Since format 2, like the next.
constexpr uint8_t kNewTime = 64;

// The byte that begins a column.
constexpr uint8_t kConstantColumn = 1;
constexpr uint8_t kColumnHasNulls = 2;

/// The step between two positions, as a number that is small for a short step either way.
uint64_t StepBetween(int64_t from, int64_t to) {
  const uint64_t difference = static_cast<uint64_t>(to) - static_cast<uint64_t>(from);
  return difference << 1 ^ (0 - (difference >> 63));
}

int64_t AfterStep(int64_t from, uint64_t step) {
  return static_cast<int64_t>(static_cast<uint64_t>(from) + (step >> 1 ^ (0 - (step & 1))));
}

bool SameRecord(std::string_view left, std::string_view right) {
  return left.size() == right.size() && (left.empty() || left.data() == right.data());
}

void EncodeColumn(const Column& column, size_t rows, Output& out);

void EncodeValidity(const uint64_t* validity, size_t rows, Output& out) {
  out.Bytes(validity, rows / 8);
  if (rows % 8 != 0) {
    const uint8_t last = reinterpret_cast<const uint8_t*>(validity)[rows / 8];
    out.Fixed(static_cast<uint8_t>(last & ((1u << rows % 8) - 1)));
  }
}

void EncodeTexts(std::span<const StringRef> texts, Output& out) {
  size_t size = texts.size() * kLongestNumber;
  for (const StringRef& text : texts) size += text.size;
  char* cursor = out.Room(size);
  for (const StringRef& text : texts) cursor = PutText(cursor, text);
  out.Keep(cursor);
}

/// The lists' lengths, then the elements that they use and no others.
void EncodeLists(const Column& column, size_t rows, Output& out) {
  const std::span lists(static_cast<const Range*>(column.values()), rows);
  size_t elements = 0;
  bool in_order = true;
  for (const Range& list : lists) {
    out.Number(list.end - list.begin);
    in_order &= list.begin == elements || list.begin == list.end;
    elements += list.end - list.begin;
  }
  std::vector<RowIndex> used;
  if (!in_order) {
    used.reserve(elements);
    for (const Range& list : lists) {
      for (RowIndex element = list.begin; element < list.end; ++element) used.push_back(element);
    }
  }
  for (const ColumnPtr& child : column.parts().children) {
    EncodeColumn(in_order ? *child : *Gather(*child, used), elements, out);
  }
}

/// Writes the first `rows` values.
void EncodeColumn(const Column& column, size_t rows, Output& out) {
  if (rows == 0) return;
  const bool constant = column.is_constant();
  const bool has_nulls = column.validity() != nullptr;
  out.Fixed(static_cast<uint8_t>((constant ? kConstantColumn : 0) | (has_nulls ? kColumnHasNulls : 0)));
  if (constant) rows = 1;
  if (has_nulls) EncodeValidity(column.validity(), rows, out);
  switch (column.type().id()) {
    case TypeId::kString:
    case TypeId::kBytes:
      return EncodeTexts({static_cast<const StringRef*>(column.values()), rows}, out);
    case TypeId::kArray:
    case TypeId::kMap:
      return EncodeLists(column, rows, out);
    case TypeId::kRow:
      for (const ColumnPtr& member : column.parts().children) EncodeColumn(*member, rows, out);
      return;
    default:
      return out.Bytes(column.values(), rows * ValueWidth(column.type().id()));
  }
}

/// A copy of `bytes`, padded with zeros to whole words.
BufferPtr PaddedCopy(std::string_view bytes) {
  auto buffer = std::make_shared<Buffer>((bytes.size() + 7) / 8 * 8);
  std::fill(CopyBytes(bytes, buffer->data()), buffer->data() + buffer->size(), 0);
  return buffer;
}

BufferPtr DecodeTexts(size_t rows, Input& in) {
  in.Expect(rows);
  auto values = std::make_shared<Buffer>(rows * sizeof(StringRef));
  for (StringRef& text : std::span(values->data<StringRef>(), rows)) text = in.Text();
  return values;
}

BufferPtr DecodeRanges(size_t rows, Input& in, RowIndex& elements) {
  in.Expect(rows);
  auto values = std::make_shared<Buffer>(rows * sizeof(Range));
  for (Range& list : std::span(values->data<Range>(), rows)) {
    const uint64_t length = in.Number();
    if (length > std::numeric_limits<RowIndex>::max() - elements) throw Damage("a column has too many elements");
    list = {elements, static_cast<RowIndex>(elements + length)};
    elements = list.end;
  }
  return values;
}

BufferPtr DecodeFixed(TypeId type, size_t rows, Input& in) {
  const std::string_view bytes = in.Bytes(rows * ValueWidth(type));
  if (type == TypeId::kBoolean && std::ranges::any_of(bytes, [](char byte) { return byte != 0 && byte != 1; })) {
    throw Damage("a boolean is neither true nor false");
  }
  return bytes.empty() ? nullptr : PaddedCopy(bytes);
}

ColumnPtr DecodeColumn(const Type& type, size_t rows, Input& in, const BufferPtr& bytes) {
  const uint8_t shape = rows == 0 ? 0 : in.Fixed<uint8_t>();
  if (shape > (kConstantColumn | kColumnHasNulls)) throw Damage("a column has an unknown shape");
  const bool constant = (shape & kConstantColumn) != 0;
  Column::Parts parts{.type = type, .size = constant ? 1 : rows};
  if ((shape & kColumnHasNulls) != 0) parts.validity = PaddedCopy(in.Bytes((parts.size + 7) / 8));
  RowIndex child_rows = 0;
  switch (type.id()) {
    case TypeId::kString:
    case TypeId::kBytes:
      parts.values = DecodeTexts(parts.size, in);
      parts.text = {bytes};
      break;
    case TypeId::kArray:
    case TypeId::kMap:
      parts.values = DecodeRanges(parts.size, in, child_rows);
      break;
    case TypeId::kRow:
      child_rows = static_cast<RowIndex>(parts.size);
      break;
    default:
      parts.values = DecodeFixed(type.id(), parts.size, in);
  }
  for (const Field& child : type.children()) parts.children.push_back(DecodeColumn(child.type, child_rows, in, bytes));
  auto column = std::make_shared<const Column>(std::move(parts));
  return constant ? Broadcast(*column, rows) : column;
}

/// Writes the number of a split or route, counted from 1, and returns whether this is its first occurrence.
template <class Name>
bool EncodeName(const Name& name, std::map<Name, uint64_t>& numbers, uint64_t& number, Output& out) {
  const auto [entry, added] = numbers.try_emplace(name, numbers.size() + 1);
  number = entry->second;
  out.Number(number);
  return added;
}

}  // namespace

void BatchEncoder::Encode(const Batch& batch, Output& out) {
  const size_t rows = batch.size();
  out.Number(rows);
  numbers_by_address_.clear();
  Origin last;
  for (size_t row = 0; row < rows; ++row) {
    const Origin origin = batch.origin(row);
    const bool new_split = origin.split != last.split;
    const bool new_route = origin.route != last.route;
    const bool new_record = !SameRecord(origin.record, last.record);
    const bool new_part = origin.part != last.part;
    const bool new_time = origin.time_ms != last.time_ms;
    char* const start = out.Room(1 + kLongestNumber);
    *start = static_cast<char>(static_cast<uint8_t>(batch.kind(row)) | (new_split ? kNewSplit : 0) |
                               (new_route ? kNewRoute : 0) | (new_record ? kNewRecord : 0) | (new_part ? kNewPart : 0) |
                               (new_time ? kNewTime : 0));
    out.Keep(PutNumber(start + 1, StepBetween(last.position, origin.position)));
    if (new_split) EncodeSplit(origin.split, out);
    if (new_route) EncodeRoute(origin.route, out);
    if (new_record) out.Text(origin.record);
    if (new_part) out.Text(origin.part);
    if (new_time) out.Number(StepBetween(last.time_ms, origin.time_ms));
    last = origin;
  }
  for (const ColumnPtr& column : batch.columns()) EncodeColumn(*column, rows, out);
}

void BatchEncoder::EncodeSplit(const Split* split, Output& out) {
  uint64_t& number = numbers_by_address_[split];
  if (split == nullptr || number != 0) return out.Number(number);
  const std::string name = split->Name();
  if (EncodeName(name, split_numbers_, number, out)) out.Text(name);
}

void BatchEncoder::EncodeRoute(const Route* route, Output& out) {
  uint64_t& number = numbers_by_address_[route];
  if (route == nullptr || number != 0) return out.Number(number);
  if (!EncodeName(*route, route_numbers_, number, out)) return;
  out.Number(route->size());
  for (const std::string& step : *route) out.Text(step);
}

Batch BatchDecoder::Decode(Input& in, const BufferPtr& bytes) {
  const size_t rows = in.Count();
  if (rows > std::numeric_limits<RowIndex>::max()) throw Damage("a batch has too many rows");
  Origins origins;
  origins.Reserve(rows);
  std::vector<RowIndex> origin_of_row(rows);  // The many rows that one record may give share one copy of it.
  std::vector<RowKind> kinds;
  Origin origin;
  for (size_t row = 0; row < rows; ++row) {
    const auto flags = in.Fixed<uint8_t>();
    if (flags > (kKindBits | kNewSplit | kNewRoute | kNewRecord | kNewPart | kNewTime))
      throw Damage("a row has unknown flags");
    if ((flags & kKindBits) != 0) {
      kinds.resize(rows, RowKind::kInsert);
      kinds[row] = static_cast<RowKind>(flags & kKindBits);
    }
    const uint64_t step = in.Number();
    origin.position = AfterStep(origin.position, step);
    if ((flags & kNewSplit) != 0) origin.split = DecodeSplit(in);
    if ((flags & kNewRoute) != 0) origin.route = DecodeRoute(in);
    if ((flags & kNewRecord) != 0) {
      origin.record = in.Text();
      origin.holder = nullptr;
    }
    if ((flags & kNewPart) != 0) origin.part = in.Text();
    if ((flags & kNewTime) != 0) origin.time_ms = AfterStep(origin.time_ms, in.Number());
    if (origin.record.empty() && !origin.part.empty()) throw Damage("a row is a part of no record");
    if (row == 0 || step != 0 || (flags & ~kKindBits) != 0) origins.Add(origin);
    origin_of_row[row] = static_cast<RowIndex>(origins.size() - 1);
    origin.record = origins[origins.size() - 1].record;
    origin.holder = origins[origins.size() - 1].holder;
  }
  if (origins.size() != rows) origins = origins.Select(origin_of_row);
  std::vector<ColumnPtr> columns;
  columns.reserve(table_->columns.size());
  for (const Field& field : table_->columns) columns.push_back(DecodeColumn(field.type, rows, in, bytes));
  return {table_, std::move(columns), std::move(origins), std::move(kinds)};
}

const Split* BatchDecoder::DecodeSplit(Input& in) {
  const uint64_t number = in.Number();
  if (number == splits_.size() + 1) splits_.emplace_back(std::string(in.Text()));
  if (number > splits_.size()) throw Damage("a row comes from an unknown split");
  return number == 0 ? nullptr : &splits_[number - 1];
}

const Route* BatchDecoder::DecodeRoute(Input& in) {
  const uint64_t number = in.Number();
  if (number == routes_.size() + 1) {
    for (std::string& step : routes_.emplace_back(in.Count())) step = in.Text();
  }
  if (number > routes_.size()) throw Damage("a row comes by an unknown route");
  return number == 0 ? nullptr : &routes_[number - 1];
}

}  // namespace etl::spool_format

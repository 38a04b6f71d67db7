// docs/checkpoint-format.md gives the encodings.

#include "engine/state/codec.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <memory>
#include <type_traits>
#include <utility>

#include "engine/data/byte_block.h"
#include "engine/state/numbers.h"

namespace etl::state {
namespace {

enum class Form { kKey, kRow };

constexpr char kNullTag = 0;
constexpr char kHighNullTag = '\xFF';
constexpr char kValueTag = 1;
constexpr char kEndTag = 0;
constexpr char kEscape = 1;
constexpr int kZeroTag = 0x80;
constexpr uint64_t kSignBit = uint64_t{1} << 63;
constexpr uint64_t kOneNan = 0x7FF8'0000'0000'0000;

char* PutBigEndian(char* out, uint64_t bits) {
  bits = __builtin_bswap64(bits);
  std::memcpy(out, &bits, sizeof bits);
  return out + sizeof bits;
}

uint64_t TakeBigEndian(const char*& in) {
  uint64_t bits = 0;
  std::memcpy(&bits, in, sizeof bits);
  in += sizeof bits;
  return __builtin_bswap64(bits);
}

/// The bytes that are left without those that only repeat the sign.
int SignificantBytes(int64_t value) {
  return static_cast<int>(std::bit_width(static_cast<uint64_t>(value < 0 ? ~value : value)) + 7) / 8;
}

int SignificantBytes(Int128 value) {
  const Int128 magnitude = value < 0 ? ~value : value;
  const auto high = static_cast<uint64_t>(magnitude >> 64);
  return static_cast<int>(high != 0 ? 64 + std::bit_width(high) + 7
                                    : std::bit_width(static_cast<uint64_t>(magnitude)) + 7) /
         8;
}

template <class Integer>
char* PutInteger(char* out, Integer value) {
  const int bytes = SignificantBytes(value);
  *out = static_cast<char>(value < 0 ? kZeroTag - 1 - bytes : kZeroTag + bytes);
  for (int i = bytes; i > 0; --i, value >>= 8) out[i] = static_cast<char>(value);
  return out + 1 + bytes;
}

template <class Integer>
Integer TakeInteger(const char*& in) {
  const int tag = static_cast<uint8_t>(*in++);
  Integer value = tag < kZeroTag ? -1 : 0;
  for (int left = tag < kZeroTag ? kZeroTag - 1 - tag : tag - kZeroTag; left > 0; --left) {
    value = value << 8 | static_cast<uint8_t>(*in++);
  }
  return value;
}

/// Size, Put and Take for a value that is not null. Its first byte is neither of the tags of null.
template <Form, class T>
struct Scalar {
  static size_t Size(T value) { return 1 + SignificantBytes(std::bit_cast<Integer>(value)); }
  static char* Put(char* out, T value) { return PutInteger(out, std::bit_cast<Integer>(value)); }
  static void Take(const char*& in, ColumnBuilder& column) { column.Append(T{TakeInteger<Integer>(in)}); }

  using Integer = std::conditional_t<std::is_same_v<T, Decimal>, Int128, int64_t>;
};

template <Form Kind>
struct Scalar<Kind, bool> {
  static size_t Size(bool /*value*/) { return 1; }
  static char* Put(char* out, bool value) {
    *out = value ? 2 : 1;
    return out + 1;
  }
  static void Take(const char*& in, ColumnBuilder& column) { column.Append(*in++ == 2); }
};

template <Form Kind>
struct Scalar<Kind, Timestamp> {
  static size_t Size(Timestamp value) { return 2 + SignificantBytes(value.seconds) + SignificantBytes(value.nanos); }
  static char* Put(char* out, Timestamp value) { return PutInteger(PutInteger(out, value.seconds), value.nanos); }
  static void Take(const char*& in, ColumnBuilder& column) {
    const auto seconds = TakeInteger<int64_t>(in);
    column.Append(Timestamp{seconds, TakeInteger<int64_t>(in)});
  }
};

template <Form Kind>
struct Scalar<Kind, double> {
  static size_t Size(double /*value*/) { return 1 + sizeof(double); }
  static char* Put(char* out, double value) {
    auto bits = std::bit_cast<uint64_t>(value);
    if (Kind == Form::kKey && value == 0) bits = 0;
    if (Kind == Form::kKey && std::isnan(value)) bits = kOneNan;
    *out = kValueTag;
    return PutBigEndian(out + 1, (bits & kSignBit) != 0 ? ~bits : bits | kSignBit);
  }
  static void Take(const char*& in, ColumnBuilder& column) {
    const uint64_t bits = TakeBigEndian(++in);
    column.Append(std::bit_cast<double>((bits & kSignBit) != 0 ? bits ^ kSignBit : ~bits));
  }
};

template <>
struct Scalar<Form::kKey, std::string_view> {
  static bool IsEscaped(char byte) { return static_cast<uint8_t>(byte) <= kEscape; }

  static bool HasEscaped(std::string_view text) {
    return AnyFlagged(text, [](ByteBlock bytes) { return FlagBelow(bytes, kEscape + 1); });
  }

  static size_t Size(std::string_view text) {
    return 2 + text.size() + (HasEscaped(text) ? std::ranges::count_if(text, IsEscaped) : 0);
  }
  static char* Put(char* out, std::string_view text) {
    *out++ = kValueTag;
    if (!HasEscaped(text)) out = CopyBytes(std::exchange(text, {}), out);
    for (char byte : text) {
      if (IsEscaped(byte)) {
        *out++ = kEscape;
        ++byte;
      }
      *out++ = byte;
    }
    *out = kEndTag;
    return out + 1;
  }
  static void Take(const char*& in, ColumnBuilder& column) {
    const std::string_view escaped(in + 1);
    in += escaped.size() + 2;
    if (escaped.find(kEscape) == std::string_view::npos) return column.Append(escaped);
    std::string text;
    for (size_t i = 0; i < escaped.size(); ++i) {
      text += escaped[i] == kEscape ? static_cast<char>(escaped[++i] - 1) : escaped[i];
    }
    column.Append(std::string_view(text));
  }
};

template <>
struct Scalar<Form::kRow, std::string_view> {
  static size_t Size(std::string_view text) { return NumberSize(text.size() + 1) + text.size(); }
  static char* Put(char* out, std::string_view text) { return CopyBytes(text, PutNumber(out, text.size() + 1)); }
  static void Take(const char*& in, ColumnBuilder& column) {
    const size_t size = TakeNumber(in) - 1;
    column.Append(std::string_view(in, size));
    in += size;
  }
};

/// Calls `use` with a value of the C++ type of a column. False for the null type and nested ones.
template <class Use>
bool WithScalarType(TypeId type, Use use) {
  switch (type) {
    case TypeId::kBoolean:
      use(bool{});
      return true;
    case TypeId::kTinyInt:
    case TypeId::kSmallInt:
    case TypeId::kInt:
    case TypeId::kBigInt:
      use(int64_t{});
      return true;
    case TypeId::kFloat:
    case TypeId::kDouble:
      use(double{});
      return true;
    case TypeId::kDecimal:
      use(Decimal{});
      return true;
    case TypeId::kString:
    case TypeId::kBytes:
      use(std::string_view{});
      return true;
    case TypeId::kDate:
      use(Date{});
      return true;
    case TypeId::kTime:
      use(Time{});
      return true;
    case TypeId::kTimestamp:
      use(Timestamp{});
      return true;
    default:
      return false;
  }
}

bool HoldsNull(const Column& column, size_t row) { return column.type().id() == TypeId::kNull || column.IsNull(row); }

template <Form Kind>
size_t ValueSize(const Column& column, size_t row) {
  size_t size = 1;
  const auto measure = [&]<class T>(T) { size = Scalar<Kind, T>::Size(column.Get<T>(row)); };
  if (HoldsNull(column, row) || WithScalarType(column.type().id(), measure)) return size;
  if (column.type().id() == TypeId::kRow) {
    for (const ColumnPtr& member : column.parts().children) size += ValueSize<Kind>(*member, row);
    return size;
  }
  const auto range = column.Get<Range>(row);
  for (RowIndex element = range.begin; element < range.end; ++element) {
    ++size;
    for (const ColumnPtr& child : column.parts().children) size += ValueSize<Kind>(*child, element);
  }
  return size + 1;
}

template <Form Kind>
char* PutValue(char* out, const Column& column, size_t row, char null_tag) {
  if (HoldsNull(column, row)) {
    *out = null_tag;
    return out + 1;
  }
  const auto put = [&]<class T>(T) { out = Scalar<Kind, T>::Put(out, column.Get<T>(row)); };
  if (WithScalarType(column.type().id(), put)) return out;
  *out++ = kValueTag;
  if (column.type().id() == TypeId::kRow) {
    for (const ColumnPtr& member : column.parts().children) out = PutValue<Kind>(out, *member, row, null_tag);
    return out;
  }
  const auto range = column.Get<Range>(row);
  for (RowIndex element = range.begin; element < range.end; ++element) {
    *out++ = kValueTag;
    for (const ColumnPtr& child : column.parts().children) out = PutValue<Kind>(out, *child, element, null_tag);
  }
  *out = kEndTag;
  return out + 1;
}

template <Form Kind>
void TakeValue(const char*& in, ColumnBuilder& column) {
  if (*in == kNullTag) {
    ++in;
    return column.AppendNull();
  }
  if (WithScalarType(column.type().id(), [&]<class T>(T) { Scalar<Kind, T>::Take(in, column); })) return;
  ++in;
  const size_t children = column.type().children().size();
  const auto take_children = [&] {
    for (size_t i = 0; i < children; ++i) TakeValue<Kind>(in, column.child(i));
  };
  if (column.type().id() == TypeId::kRow) {
    take_children();
    return column.EndRow();
  }
  while (*in++ != kEndTag) take_children();
  column.EndList();
}

template <Form Kind>
void AddSizes(const Column& column, std::span<size_t> sizes) {
  const auto add = [&]<class T>(T) {
    const ColumnView<T> values = column.View<T>();
    for (size_t row = 0; row < sizes.size(); ++row) {
      sizes[row] += values.IsNull(row) ? 1 : Scalar<Kind, T>::Size(values[row]);
    }
  };
  if (WithScalarType(column.type().id(), add)) return;
  for (size_t row = 0; row < sizes.size(); ++row) sizes[row] += ValueSize<Kind>(column, row);
}

/// Writes each row's value at its place in `bytes`, and moves that place on.
template <Form Kind>
void PutColumn(const Column& column, Order order, char* bytes, std::span<size_t> places) {
  const char null_tag = order.nulls_highest ? kHighNullTag : kNullTag;
  const auto put_each = [&](auto put) {
    for (size_t row = 0; row < places.size(); ++row) {
      char* const begin = bytes + places[row];
      char* const end = put(begin, row);
      if (order.descending) std::transform(begin, end, begin, [](char byte) { return static_cast<char>(~byte); });
      places[row] = end - bytes;
    }
  };
  const auto put_scalars = [&]<class T>(T) {
    put_each([null_tag, values = column.View<T>()](char* out, size_t row) {
      if (!values.IsNull(row)) return Scalar<Kind, T>::Put(out, values[row]);
      *out = null_tag;
      return out + 1;
    });
  };
  if (WithScalarType(column.type().id(), put_scalars)) return;
  put_each([&](char* out, size_t row) { return PutValue<Kind>(out, column, row, null_tag); });
}

template <Form Kind>
void EncodeColumns(std::span<const ColumnPtr> columns, size_t rows, ByteRows& encoded, std::span<const Order> orders) {
  // A row's end is first its size, then its start, and reaches its place as the columns are written.
  encoded.offsets.assign(rows + 1, 0);
  const std::span<size_t> ends = std::span(encoded.offsets).subspan(1);
  for (const ColumnPtr& column : columns) AddSizes<Kind>(*column, ends);
  size_t total = 0;
  for (size_t& end : ends) total += std::exchange(end, total);
  encoded.bytes.resize(total);
  for (size_t i = 0; i < columns.size(); ++i) {
    PutColumn<Kind>(*columns[i], i < orders.size() ? orders[i] : Order{}, encoded.bytes.data(), ends);
  }
}

template <Form Kind>
std::string_view DecodeColumns(std::string_view bytes, std::span<ColumnBuilder> columns) {
  const char* const begin = std::to_address(bytes.begin());
  const char* in = begin;
  for (ColumnBuilder& column : columns) TakeValue<Kind>(in, column);
  return bytes.substr(in - begin);
}

}  // namespace

void EncodeKeys(std::span<const ColumnPtr> columns, size_t rows, ByteRows& keys, std::span<const Order> orders) {
  EncodeColumns<Form::kKey>(columns, rows, keys, orders);
}

std::string_view DecodeKey(std::string_view bytes, std::span<ColumnBuilder> columns) {
  return DecodeColumns<Form::kKey>(bytes, columns);
}

void EncodeRows(std::span<const ColumnPtr> columns, size_t rows, ByteRows& encoded) {
  EncodeColumns<Form::kRow>(columns, rows, encoded, {});
}

std::string_view DecodeRow(std::string_view bytes, std::span<ColumnBuilder> columns) {
  return DecodeColumns<Form::kRow>(bytes, columns);
}

void AppendSortable(std::string& key, int64_t number) {
  char bytes[sizeof number];
  PutBigEndian(bytes, static_cast<uint64_t>(number) ^ kSignBit);
  key.append(bytes, sizeof bytes);
}

int64_t TakeSortable(std::string_view& key) {
  const char* in = &key.front();
  key.remove_prefix(sizeof(int64_t));
  return static_cast<int64_t>(TakeBigEndian(in) ^ kSignBit);
}

std::vector<ColumnPtr> PickColumns(std::span<const ColumnPtr> columns, std::span<const size_t> places) {
  std::vector<ColumnPtr> picked;
  picked.reserve(places.size());
  for (const size_t place : places) picked.push_back(columns[place]);
  return picked;
}

}  // namespace etl::state

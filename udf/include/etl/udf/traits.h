// How each C++ type is read from a column and written to a result. Include <etl/udf.h> for it.

#pragma once

#include "values.h"

#include <algorithm>
#include <new>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

namespace etl::udf::internal {

/// Fills the result of one call.
class Writer {
 public:
  explicit Writer(EtlUdfCall& call) : call_(&call) {}

  template <class Stored>
  static void Store(EtlUdfOutput& output, size_t index, const Stored& value) {
    static_cast<Stored*>(output.values)[index] = value;
    etl_udf_set_valid(&output, index);
  }

  /// Text that lies in an argument is borrowed, and any other is copied.
  void StoreText(EtlUdfOutput& output, size_t index, std::string_view text) {
    const bool stays = text.empty() || Holds(block_, text) || FindBlock(text);
    Store(output, index, EtlUdfText{stays ? text.data() : Copy(text), text.size()});
  }

  const char* Copy(std::string_view text) {
    if (text.size() > room_) {
      const size_t size = std::max(text.size(), chunk_size_);
      char* const chunk = call_->allocate_text(call_, size);
      if (!chunk) throw std::bad_alloc();
      cursor_ = chunk;
      room_ = size;
      chunk_size_ = std::min(chunk_size_ * 2, size_t{32} << 10);
    }
    room_ -= text.size();
    return std::exchange(cursor_, std::copy(text.begin(), text.end(), cursor_));
  }

  /// Stores an array or a map of `count` nulls, and gives the index of the first in its children.
  size_t StoreList(EtlUdfOutput& list, size_t index, size_t count) {
    auto used = std::find_if(lists_.begin(), lists_.end(), [&](const auto& entry) { return entry.first == &list; });
    if (used == lists_.end()) used = lists_.insert(used, {&list, 0});
    const size_t begin = used->second;
    if (begin + count > list.children[0].capacity && !call_->reserve(call_, &list, begin + count)) {
      throw std::length_error("the results of one batch hold too many elements");
    }
    used->second += count;
    Store(list, index, EtlUdfRange{static_cast<uint32_t>(begin), static_cast<uint32_t>(begin + count)});
    return begin;
  }

 private:
  static bool Holds(const EtlUdfText& block, std::string_view text) {
    const uintptr_t offset = reinterpret_cast<uintptr_t>(text.data()) - reinterpret_cast<uintptr_t>(block.data);
    return offset < block.size;
  }

  bool FindBlock(std::string_view text) {
    for (size_t i = 0; i < call_->borrowable_count; ++i) {
      if (!Holds(call_->borrowable[i], text)) continue;
      block_ = call_->borrowable[i];
      return true;
    }
    return false;
  }

  EtlUdfCall* call_;
  EtlUdfText block_{};  // Where the last borrowed text lay, and the next most likely does.
  char* cursor_ = nullptr;
  size_t room_ = 0;
  size_t chunk_size_ = 1024;
  std::vector<std::pair<const EtlUdfOutput*, size_t>> lists_;  // How many elements each has been given.
};

template <class T>
void Write(Writer& writer, EtlUdfOutput& output, size_t index, const T& value) {
  Traits<T>::Write(writer, output, index, value);
}

/// For a scalar that stands for the types `kFirst` to `kLast`, and as a result is the last unless told otherwise.
template <class T, class Stored, int kFirst, int kLast = kFirst>
struct ScalarTraits {
  static bool Matches(const EtlUdfType& type) { return type.id >= kFirst && type.id <= kLast; }
  static std::optional<Type> Default() { return Type(kLast); }
  static T Read(const EtlUdfColumn& column, size_t index) { return static_cast<T>(At<Stored>(column, index)); }
  static void Write(Writer& /*writer*/, EtlUdfOutput& output, size_t index, const T& value) {
    Writer::Store<Stored>(output, index, value);
  }
};

template <>
struct Traits<bool> : ScalarTraits<bool, uint8_t, ETL_UDF_BOOLEAN> {
  static std::string Name() { return "boolean"; }
};
template <>
struct Traits<int32_t> : ScalarTraits<int32_t, int64_t, ETL_UDF_TINYINT, ETL_UDF_INT> {
  static std::string Name() { return "int"; }
};
template <>
struct Traits<int64_t> : ScalarTraits<int64_t, int64_t, ETL_UDF_TINYINT, ETL_UDF_BIGINT> {
  static std::string Name() { return "bigint"; }
};
template <>
struct Traits<float> : ScalarTraits<float, double, ETL_UDF_FLOAT> {
  static std::string Name() { return "float"; }
};
template <>
struct Traits<double> : ScalarTraits<double, double, ETL_UDF_FLOAT, ETL_UDF_DOUBLE> {
  static std::string Name() { return "double"; }
};
template <>
struct Traits<Date> : ScalarTraits<Date, Date, ETL_UDF_DATE> {
  static std::string Name() { return "date"; }
};
template <>
struct Traits<Time> : ScalarTraits<Time, Time, ETL_UDF_TIME> {
  static std::string Name() { return "time"; }
};
template <>
struct Traits<Timestamp> : ScalarTraits<Timestamp, Timestamp, ETL_UDF_TIMESTAMP> {
  static std::string Name() { return "timestamp"; }
};

template <>
struct Traits<Decimal> {
  static std::string Name() { return "decimal"; }
  static bool Matches(const EtlUdfType& type) { return type.id == ETL_UDF_DECIMAL; }
  static std::optional<Type> Default() { return std::nullopt; }
  static Decimal Read(const EtlUdfColumn& column, size_t index) {
    return {At<EtlUdfInt128>(column, index), column.type->scale};
  }
  static void Write(Writer& /*writer*/, EtlUdfOutput& output, size_t index, Decimal value) {
    for (; value.scale > output.type->scale && value.unscaled % 10 == 0; --value.scale) value.unscaled /= 10;
    for (; value.scale < output.type->scale; ++value.scale) {
      if (__builtin_mul_overflow(value.unscaled, 10, &value.unscaled)) break;
    }
    if (value.scale != output.type->scale) throw std::range_error("the result does not fit its decimal type");
    Writer::Store(output, index, value.unscaled);
  }
};

template <>
struct Traits<std::string_view> {
  static std::string Name() { return "string"; }
  static bool Matches(const EtlUdfType& type) { return type.id == ETL_UDF_STRING; }
  static std::optional<Type> Default() { return Type(ETL_UDF_STRING); }
  static std::string_view Read(const EtlUdfColumn& column, size_t index) {
    const auto& text = At<EtlUdfText>(column, index);
    return {text.data, text.size};
  }
  static void Write(Writer& writer, EtlUdfOutput& output, size_t index, std::string_view value) {
    writer.StoreText(output, index, value);
  }
};

/// Also stands for bytes, so that a function can give bytes that it has made.
template <>
struct Traits<std::string> : Traits<std::string_view> {
  static bool Matches(const EtlUdfType& type) { return type.id == ETL_UDF_STRING || type.id == ETL_UDF_BYTES; }
  static std::string Read(const EtlUdfColumn& column, size_t index) {
    return std::string(Traits<std::string_view>::Read(column, index));
  }
  static void Write(Writer& writer, EtlUdfOutput& output, size_t index, const std::string& value) {
    Writer::Store(output, index, EtlUdfText{writer.Copy(value), value.size()});
  }
};

template <>
struct Traits<Bytes> {
  static std::string Name() { return "bytes"; }
  static bool Matches(const EtlUdfType& type) { return type.id == ETL_UDF_BYTES; }
  static std::optional<Type> Default() { return Type(ETL_UDF_BYTES); }
  static Bytes Read(const EtlUdfColumn& column, size_t index) {
    return {Traits<std::string_view>::Read(column, index)};
  }
  static void Write(Writer& writer, EtlUdfOutput& output, size_t index, Bytes value) {
    writer.StoreText(output, index, value.data);
  }
};

template <class T>
struct Traits<std::optional<T>> : Traits<T> {
  static std::optional<T> Read(const EtlUdfColumn& column, size_t index) { return ReadNullable<T>(column, index); }
  static void Write(Writer& writer, EtlUdfOutput& output, size_t index, const std::optional<T>& value) {
    if (value) Traits<T>::Write(writer, output, index, *value);
  }
};

inline void CopyValue(Writer& writer, EtlUdfOutput& output, size_t to, const EtlUdfColumn& column, size_t from) {
  if (etl_udf_is_null(&column, from)) return;
  const EtlUdfType& type = *column.type;
  if (type.id != output.type->id || type.child_count != output.type->child_count) {
    throw std::invalid_argument("the result is not of the function's result type");
  }
  switch (type.id) {
    case ETL_UDF_BOOLEAN:
      return Writer::Store(output, to, At<uint8_t>(column, from));
    case ETL_UDF_FLOAT:
    case ETL_UDF_DOUBLE:
      return Writer::Store(output, to, At<double>(column, from));
    case ETL_UDF_DECIMAL:
      return Write(writer, output, to, Traits<Decimal>::Read(column, from));
    case ETL_UDF_STRING:
    case ETL_UDF_BYTES:
      return Writer::Store(output, to, At<EtlUdfText>(column, from));
    case ETL_UDF_TIMESTAMP:
      return Writer::Store(output, to, At<Timestamp>(column, from));
    case ETL_UDF_ARRAY:
    case ETL_UDF_MAP: {
      const EtlUdfRange range = At<EtlUdfRange>(column, from);
      const size_t first = writer.StoreList(output, to, range.end - range.begin);
      for (size_t child = 0; child < type.child_count; ++child) {
        for (size_t i = range.begin; i < range.end; ++i) {
          CopyValue(writer, output.children[child], first + (i - range.begin), column.children[child], i);
        }
      }
      return;
    }
    case ETL_UDF_ROW:
      for (size_t i = 0; i < type.child_count; ++i) CopyValue(writer, output.children[i], to, column.children[i], from);
      return etl_udf_set_valid(&output, to);
    default:
      return Writer::Store(output, to, At<int64_t>(column, from));
  }
}

template <class View>
struct ViewTraits {
  static std::optional<Type> Default() { return std::nullopt; }
  static View Read(const EtlUdfColumn& column, size_t index) { return View(column, index); }
  static void Write(Writer& writer, EtlUdfOutput& output, size_t index, const Value& value) {
    CopyValue(writer, output, index, value.column(), value.index());
  }
};

template <class... T>
std::string Names() {
  std::string names;
  ((names += (names.empty() ? "" : ", ") + Traits<T>::Name()), ...);
  return names;
}

/// Whether the first of `count` types are accepted as T.
template <class... T>
bool StartsWith([[maybe_unused]] const EtlUdfType* types, size_t count) {
  return (count + 1 > sizeof...(T)) && (Accepts<T>(*types++) && ...);
}

/// As StartsWith for all the children of a result's type, where the null type has no room for a value.
template <class... T>
bool HasChildren(const EtlUdfType& type, int id) {
  const EtlUdfType* child = type.children;
  return type.id == id && type.child_count == sizeof...(T) && (Traits<T>::Matches(*child++) && ...);
}

template <>
struct Traits<Value> : ViewTraits<Value> {
  static std::string Name() { return "any"; }
  static bool Matches(const EtlUdfType& /*type*/) { return true; }
};
template <class T>
struct Traits<Array<T>> : ViewTraits<Array<T>> {
  static std::string Name() { return "array<" + Names<T>() + ">"; }
  static bool Matches(const EtlUdfType& type) { return type.id == ETL_UDF_ARRAY && StartsWith<T>(type.children, 1); }
};
template <class K, class V>
struct Traits<Map<K, V>> : ViewTraits<Map<K, V>> {
  static std::string Name() { return "map<" + Names<K, V>() + ">"; }
  static bool Matches(const EtlUdfType& type) { return type.id == ETL_UDF_MAP && StartsWith<K, V>(type.children, 2); }
};
template <class... T>
struct Traits<Row<T...>> : ViewTraits<Row<T...>> {
  static std::string Name() { return "{" + Names<T...>() + (sizeof...(T) > 0 ? ", ...}" : "...}"); }
  static bool Matches(const EtlUdfType& type) {
    return type.id == ETL_UDF_ROW && StartsWith<T...>(type.children, type.child_count);
  }
};

template <class T>
struct Traits<std::vector<T>> {
  static bool Matches(const EtlUdfType& type) { return HasChildren<T>(type, ETL_UDF_ARRAY); }
  static std::optional<Type> Default() {
    const std::optional<Type> element = Traits<T>::Default();
    return element ? std::optional(Type::ArrayOf(*element)) : std::nullopt;
  }
  static void Write(Writer& writer, EtlUdfOutput& output, size_t index, const std::vector<T>& elements) {
    size_t next = writer.StoreList(output, index, elements.size());
    for (const T& element : elements) internal::Write(writer, output.children[0], next++, element);
  }
};

template <class K, class V>
struct Traits<std::vector<std::pair<K, V>>> {
  static bool Matches(const EtlUdfType& type) { return HasChildren<K, V>(type, ETL_UDF_MAP); }
  static std::optional<Type> Default() {
    const std::optional<Type> key = Traits<K>::Default();
    const std::optional<Type> value = Traits<V>::Default();
    return key && value ? std::optional(Type::MapOf(*key, *value)) : std::nullopt;
  }
  static void Write(Writer& writer, EtlUdfOutput& output, size_t index, const std::vector<std::pair<K, V>>& entries) {
    size_t next = writer.StoreList(output, index, entries.size());
    for (const auto& [key, value] : entries) {
      internal::Write(writer, output.children[0], next, key);
      internal::Write(writer, output.children[1], next++, value);
    }
  }
};

template <class... T>
struct Traits<std::tuple<T...>> {
  static bool Matches(const EtlUdfType& type) { return HasChildren<T...>(type, ETL_UDF_ROW); }
  static std::optional<Type> Default() { return std::nullopt; }
  static void Write(Writer& writer, EtlUdfOutput& output, size_t index, const std::tuple<T...>& fields) {
    EtlUdfOutput* child = output.children;
    std::apply([&](const T&... field) { (internal::Write(writer, *child++, index, field), ...); }, fields);
    etl_udf_set_valid(&output, index);
  }
};

template <class T>
struct TakesNull : std::false_type {};
template <class T>
struct TakesNull<std::optional<T>> : std::true_type {};

}  // namespace etl::udf::internal

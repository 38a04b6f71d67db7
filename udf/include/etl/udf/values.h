// The C++ types of arguments and results. Include <etl/udf.h> for it.

#pragma once

#include "abi.h"

#include <algorithm>
#include <cstring>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

namespace etl::udf {

struct Decimal {
  EtlUdfInt128 unscaled;  ///< The value times ten to the scale.
  int scale;
};
struct Bytes {
  std::string_view data;
};
struct Date {
  int64_t days;  ///< Since 1970-01-01.
};
struct Time {
  int64_t nanos;  ///< Since midnight.
};
using Timestamp = EtlUdfTimestamp;

/// A type that owns its parts, for computing a result type.
struct Type {
  Type(int type_id) : id(type_id) {}
  explicit Type(const EtlUdfType& type)
      : id(type.id), precision(type.precision), scale(type.scale), name(type.name ? type.name : "") {
    for (size_t i = 0; i < type.child_count; ++i) children.emplace_back(type.children[i]);
  }
  static Type DecimalOf(int digits, int fraction_digits) {
    return Type(EtlUdfType{ETL_UDF_DECIMAL, digits, fraction_digits, nullptr, 0, nullptr});
  }
  static Type ArrayOf(const Type& element) { return Nested(ETL_UDF_ARRAY, {{"", element}}); }
  static Type MapOf(const Type& key, const Type& value) { return Nested(ETL_UDF_MAP, {{"", key}, {"", value}}); }
  static Type RowOf(const std::vector<std::pair<std::string, Type>>& fields) { return Nested(ETL_UDF_ROW, fields); }

  int id;
  int precision = 0;
  int scale = 0;
  std::string name;  ///< Of a field of a row.
  std::vector<Type> children;

 private:
  static Type Nested(int type_id, const std::vector<std::pair<std::string, Type>>& parts) {
    Type type(type_id);
    for (const auto& part : parts) type.children.emplace_back(part.second).name = part.first;
    return type;
  }
};

namespace internal {

/// Ties a C++ type to the column types that it stands for. Each specialization has `Name` and `Matches`, `Read` if it
/// can be an argument, and `Write` and `Default` (the result type, if there is only one) if it can be a result.
template <class T>
struct Traits;

template <class T>
bool Accepts(const EtlUdfType& type) {
  return type.id == ETL_UDF_NULL || Traits<T>::Matches(type);
}

template <class T>
std::optional<T> ReadNullable(const EtlUdfColumn& column, size_t index) {
  if (etl_udf_is_null(&column, index)) return std::nullopt;
  return Traits<T>::Read(column, index);
}

template <class Stored>
const Stored& At(const EtlUdfColumn& column, size_t index) {
  return static_cast<const Stored*>(column.values)[index & column.index_mask];
}

}  // namespace internal

/// A value of any type, other than null. Like all views of an argument, it is valid only during the call.
class Value {
 public:
  Value(const EtlUdfColumn& column, size_t index) : column_(&column), index_(index) {}

  const EtlUdfType& type() const { return *column_->type; }
  const EtlUdfColumn& column() const { return *column_; }
  size_t index() const { return index_; }

  template <class T>
  bool Is() const {
    return internal::Traits<T>::Matches(type());
  }
  /// Throws unless Is<T>().
  template <class T>
  T As() const {
    if (!Is<T>()) throw std::invalid_argument("expected " + internal::Traits<T>::Name());
    return internal::Traits<T>::Read(*column_, index_);
  }

 private:
  const EtlUdfColumn* column_;
  size_t index_;
};

template <class T = Value>
class Array : public Value {
 public:
  Array(const EtlUdfColumn& array, size_t at) : Value(array, at), range_(internal::At<EtlUdfRange>(array, at)) {}

  size_t size() const { return range_.end - range_.begin; }
  /// `i` must be below size().
  std::optional<T> operator[](size_t i) const {
    return internal::ReadNullable<T>(column().children[0], range_.begin + i);
  }

 private:
  EtlUdfRange range_;
};

/// A map's entries, in order.
template <class K = Value, class V = Value>
class Map : public Value {
 public:
  Map(const EtlUdfColumn& map, size_t at) : Value(map, at), range_(internal::At<EtlUdfRange>(map, at)) {}

  size_t size() const { return range_.end - range_.begin; }
  /// `i` must be below size().
  K key(size_t i) const { return internal::Traits<K>::Read(column().children[0], range_.begin + i); }
  std::optional<V> value(size_t i) const { return internal::ReadNullable<V>(column().children[1], range_.begin + i); }

  /// A quick test that both maps, of one call, begin with the same `count` keys. It may miss equal strings, since it
  /// compares where they are stored; but rows that were read one after another mostly share their keys.
  bool SharesKeysWith(const Map& other, size_t count) const {
    static_assert(std::is_same_v<K, std::string_view>);
    const EtlUdfColumn& keys = column().children[0];
    if (&keys != other.column().children || !keys.index_mask || count > std::min(size(), other.size())) return false;
    const auto* texts = static_cast<const EtlUdfText*>(keys.values);
    return count == 0 || std::memcmp(texts + range_.begin, texts + other.range_.begin, count * sizeof *texts) == 0;
  }

 private:
  EtlUdfRange range_;
};

/// A row whose first fields have the types `Leading`. Row<> is any row.
template <class... Leading>
class Row : public Value {
 public:
  using Value::Value;

  size_t size() const { return type().child_count; }
  template <size_t kIndex>
  auto Get() const {
    using T = std::tuple_element_t<kIndex, std::tuple<Leading...>>;
    return internal::ReadNullable<T>(column().children[kIndex], index());
  }
  /// `i` must be below size().
  std::optional<Value> operator[](size_t i) const {
    return internal::ReadNullable<Value>(column().children[i], index());
  }
  /// Throws if the row has no such field.
  std::optional<Value> Field(std::string_view name) const {
    for (size_t i = 0; i < size(); ++i) {
      if (type().children[i].name == name) return (*this)[i];
    }
    throw std::invalid_argument("the row has no field \"" + std::string(name) + "\"");
  }
};

}  // namespace etl::udf

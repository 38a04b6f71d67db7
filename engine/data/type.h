#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace etl {

/// SeaTunnel's types. values.h says how a column holds each.
enum class TypeId : uint8_t {
  kNull,
  kBoolean,
  kTinyInt,
  kSmallInt,
  kInt,
  kBigInt,
  kFloat,
  kDouble,
  kDecimal,
  kString,
  kBytes,
  kDate,
  kTime,
  kTimestamp,
  kArray,
  kMap,
  kRow,
};

inline constexpr int kMaxDecimalPrecision = 38;

struct Field;

/// The type of a column. Immutable, and cheap to copy.
class Type {
 public:
  Type() = default;
  /// Any type that has no parameters.
  Type(TypeId id) : id_(id) {}
  static Type Decimal(int precision, int scale);
  /// A string that holds one compact JSON value. Whatever does not ask IsJson treats it as that text.
  static Type Json();
  static Type Array(Type element);
  static Type Map(Type key, Type value);
  static Type Row(std::vector<Field> fields);

  TypeId id() const { return id_; }
  int precision() const { return precision_; }
  int scale() const { return scale_; }
  /// A row's fields, an array's element, or a map's key and value, in the order of a column's children.
  std::span<const Field> children() const;

  bool IsInteger() const { return id_ >= TypeId::kTinyInt && id_ <= TypeId::kBigInt; }
  bool IsFloating() const { return id_ == TypeId::kFloat || id_ == TypeId::kDouble; }
  bool IsNumeric() const { return id_ >= TypeId::kTinyInt && id_ <= TypeId::kDecimal; }
  bool IsJson() const { return json_; }
  bool IsNested() const { return id_ >= TypeId::kArray; }

  /// The spelling of a job file: "decimal(10, 2)", "map<string, int>", "{id = int}".
  std::string ToString() const;

  /// Compares the names and types of fields, and none of their other properties.
  friend bool operator==(const Type& left, const Type& right);

 private:
  Type(TypeId id, std::vector<Field> children);

  TypeId id_ = TypeId::kNull;
  uint8_t precision_ = 0;
  uint8_t scale_ = 0;
  bool json_ = false;
  std::shared_ptr<const std::vector<Field>> children_;
};

enum class TimeRole : uint8_t {
  kNone,
  kEvent,       // The watermark speaks of its values.
  kProcessing,  // It holds the time at which the row passed.
};

/// A column of a table, or a member of a row. From `nullable` to `comment` it serves only to create a table in a
/// database.
struct Field {
  std::string name;
  Type type;
  bool nullable = true;
  std::optional<int64_t> length;
  std::optional<std::string> default_value;
  std::string comment;
  TimeRole time = TimeRole::kNone;
  /// Only in the plans on both sides of a TableChange: the same for a column in each, whatever its name.
  std::optional<size_t> lineage;
};

/// Names are case-sensitive.
std::optional<size_t> FindField(std::span<const Field> fields, std::string_view name);
std::vector<std::string> FieldNames(std::span<const Field> fields);

/// Whether an integer type can hold the value.
constexpr bool FitsInteger(TypeId type, int64_t value) {
  switch (type) {
    case TypeId::kTinyInt:
      return value >= INT8_MIN && value <= INT8_MAX;
    case TypeId::kSmallInt:
      return value >= INT16_MIN && value <= INT16_MAX;
    case TypeId::kInt:
      return value >= INT32_MIN && value <= INT32_MAX;
    default:
      return true;
  }
}

}  // namespace etl

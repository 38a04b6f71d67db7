#pragma once

// Brings in simdjson, so only .cpp files include it.

#include <simdjson.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "engine/data/column_builder.h"
#include "engine/data/table.h"
#include "engine/formats/json_document.h"

namespace etl {

/// Appends a number as a string column has it. A fraction is respelt as Java's double, unless that changes its value.
void AppendNumberAsText(std::string& out, std::string_view written);

/// Finds the field that each key of an object names. Records mostly repeat their keys, so it first tries the key that
/// last stood in the same place. The fields outlive it.
class FieldFinder {
 public:
  static constexpr size_t kNoField = SIZE_MAX;

  explicit FieldFinder(std::span<const Field> fields) {
    for (size_t i = 0; i < fields.size(); ++i) fields_.emplace(fields[i].name, i);
  }

  size_t Find(std::string_view key) const {
    const auto found = fields_.find(key);
    return found == fields_.end() ? kNoField : found->second;
  }

  size_t Find(std::string_view key, size_t place) {
    if (place < seen_.size() && seen_[place].first == key) return seen_[place].second;
    const size_t field = Find(key);
    if (place < kMostPlaces && key.size() <= kLongestKey) {
      if (place == seen_.size()) seen_.emplace_back();
      if (place < seen_.size()) seen_[place] = std::pair(key, field);
    }
    return field;
  }

 private:
  static constexpr size_t kMostPlaces = 1024;
  static constexpr size_t kLongestKey = 256;

  std::unordered_map<std::string_view, size_t> fields_;
  std::vector<std::pair<std::string, size_t>> seen_;
};

struct JsonEntry {
  std::string_view key;
  simdjson::dom::element value;
  std::string_view identity;  // The key as its type spells it: "7" and "07" are one int.
  bool superseded = false;
};

struct JsonTarget;

/// Converts the values of one target, apart from nulls, where a format spells them in a way of its own.
class JsonRule {
 public:
  virtual ~JsonRule() = default;
  /// As JsonConverter::Convert.
  virtual bool Convert(simdjson::dom::element value, JsonTarget& target) const = 0;
};

/// Where the values of one field go, and what is remembered about them between records. The builder must not move.
struct JsonTarget {
  /// Fields outside `use` are checked like the others, but may come out as nulls.
  JsonTarget(ColumnBuilder& column, const FieldUse& use);

  /// Call after each Finish of the builder, which gives its text away.
  void ForgetKeys();
  /// Null for the converter's own rules.
  void SetRule(const JsonRule* own_rule);
  /// Whether it gets a null whatever the value. Any value makes a string, so one that nobody reads needs no check.
  bool TakesNothing() const { return type == TypeId::kNull || (type == TypeId::kString && !used); }

  ColumnBuilder* builder;
  TypeId type;
  bool used;
  bool copies_strings = false;  // It is a plain string that somebody reads.
  const JsonRule* rule = nullptr;
  std::vector<JsonTarget> children;

  // Of a row.
  FieldFinder finder;
  std::vector<std::optional<simdjson::dom::element>> members;

  // Of a map.
  std::vector<std::string_view> distinct_keys;  // The string keys of an earlier map, in the builder's own text.
  std::vector<JsonEntry> entries;
};

/// The rules that turn an element of a document into a value of a column.
///
/// After each Parse call Begin, then convert. A method that returns false has left the builders in the middle of a
/// value, so truncate them. If wants_digits(), truncate them too, parse again with the digits kept, and start over.
class JsonConverter {
 public:
  using Element = simdjson::dom::element;

  explicit JsonConverter(const JsonDocument& document) : document_(document) {}

  /// From now on it refuses what WhyAltered does, and an array for a row; and a string keeps a number as it is written.
  void RequireExactValues() { exact_ = true; }

  void Begin() { wants_digits_ = false; }

  /// Begins, and converts the whole document as one row.
  bool ConvertRecord(JsonTarget& row);

  /// Appends one value. A target of Type::Json() takes any, as compact text with its numbers as they are written.
  bool Convert(Element value, JsonTarget& target) {
    std::string_view text;
    if (target.copies_strings && value.get(text) == simdjson::SUCCESS) {
      target.builder->Append(text);
      return true;
    }
    return ConvertOther(value, target);
  }

  /// As Convert for a value that is not null, but passes over the target's own rule.
  bool ConvertPlain(Element value, JsonTarget& target);
  /// Appends a map that is written as `[[key, value], ...]`.
  bool ConvertPairs(simdjson::dom::array pairs, JsonTarget& map);

  /// As AppendParsed.
  bool ConvertText(std::string_view text, ColumnBuilder& builder);

  /// Whether the conversion needed digits that the document did not keep. Its outcome then counts for nothing.
  bool wants_digits() const { return wants_digits_; }
  /// Why the last method failed, and in which field.
  std::string Cause() const;

  /// The spelling of an element of the kind DOUBLE.
  std::string_view Digits(Element number);

  enum class Numbers { kAsJava, kAsWritten };
  /// The value as compact JSON. Valid until the next call.
  std::string_view AsJsonText(Element value, Numbers numbers = Numbers::kAsJava);

  /// Of equal keys, the first keeps its place and takes the value of the last.
  void MergeEqualKeys(std::span<JsonEntry> entries);

  // For a caller with rules of its own. Each returns false.
  bool Fail(std::string cause);
  bool Mismatch(Element value, std::string_view expected);
  /// Puts a step such as ".name" or "[2]" in front of the failure's path, on the way out of the recursion.
  bool Within(std::string_view step);

 private:
  bool ConvertOther(Element value, JsonTarget& target);
  bool ConvertScalar(Element value, ColumnBuilder& builder);
  bool ConvertRow(Element value, JsonTarget& row);
  bool ConvertArray(simdjson::dom::array items, JsonTarget& array);
  bool ConvertMap(simdjson::dom::object object, JsonTarget& map);
  bool ConvertEntries(JsonTarget& map);
  bool IdentifyKeys(const Type& type, std::span<JsonEntry> entries);
  void AppendJsonText(Element value, Numbers numbers);
  void AppendObjectText(simdjson::dom::object object, Numbers numbers);
  bool WithinKey(std::string_view key);

  const JsonDocument& document_;
  bool exact_ = false;
  bool wants_digits_ = false;
  std::string cause_;
  std::string path_;

  // Scratch space.
  std::string text_;
  std::vector<size_t> order_;
  ColumnPtr identities_;
};

}  // namespace etl

#include "engine/formats/json_decoder.h"

#include <fmt/core.h>
#include <simdjson.h>

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <span>
#include <unordered_map>
#include <utility>
#include <vector>

#include "engine/data/column_builder.h"
#include "engine/data/number_text.h"
#include "engine/data/text.h"
#include "engine/data/value_text.h"
#include "engine/formats/json_document.h"
#include "engine/formats/json_encoder.h"

namespace etl {
namespace {

namespace dom = simdjson::dom;
using JsonKind = dom::element_type;

/// A fraction is respelt as Java's double would be, unless that changes its value.
void AppendNumberAsText(std::string& out, std::string_view written) {
  const bool is_fraction = written.find_first_of(".eE") != std::string_view::npos;
  if (const std::optional<double> value = is_fraction ? ParseDouble(written) : std::nullopt) {
    const size_t start = out.size();
    AppendDouble(out, *value);
    if (ParseDigits(std::string_view(out).substr(start)) == ParseDigits(written)) return;
    out.resize(start);
  }
  out += written;
}

/// Finds the field that each key of an object names. Records mostly repeat their keys, so it first tries the key that
/// last stood in the same place.
class FieldFinder {
 public:
  static constexpr size_t kNoField = SIZE_MAX;

  explicit FieldFinder(std::span<const Field> fields) {
    for (size_t i = 0; i < fields.size(); ++i) fields_.emplace(fields[i].name, i);
  }

  size_t Find(std::string_view key, size_t place) {
    if (place < seen_.size() && seen_[place].first == key) return seen_[place].second;
    const auto found = fields_.find(key);
    const size_t field = found == fields_.end() ? kNoField : found->second;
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

struct MapEntry {
  std::string_view key;
  dom::element value;
  std::string_view identity;  // The key as its type spells it: "7" and "07" are one int.
  bool superseded = false;
};

/// Where the values of one field go, and what is remembered about them between records.
struct JsonTarget {
  JsonTarget(ColumnBuilder& column, const FieldUse& use)
      : builder(&column), type(column.type().id()), used(!use.unused()), finder(column.type().children()) {
    for (size_t i = 0; i < column.type().children().size(); ++i) {
      children.emplace_back(column.child(i), type == TypeId::kRow ? use.member(i) : use);
    }
    if (type == TypeId::kRow) members.resize(children.size());
  }

  /// Call when the builder has given its text away.
  void ForgetKeys() {
    distinct_keys.clear();
    for (JsonTarget& child : children) child.ForgetKeys();
  }

  ColumnBuilder* builder;
  TypeId type;
  bool used;
  std::vector<JsonTarget> children;

  // Of a row.
  FieldFinder finder;
  std::vector<std::optional<dom::element>> members;

  // Of a map.
  std::vector<std::string_view> distinct_keys;  // The string keys of an earlier map, in the builder's own text.
  std::vector<MapEntry> entries;
};

/// The rules that turn a JSON value into a value of a column. A method that returns false has left the builders
/// in the middle of a value.
class JsonConverter {
 public:
  explicit JsonConverter(const JsonDocument& document) : document_(document) {}

  bool ConvertRecord(JsonTarget& row) {
    wants_digits_ = false;
    const dom::element record = document_.root();
    if (record.is_object()) return ConvertRow(record, row);
    if (!record.is_array()) return Mismatch(record, "a JSON object");
    for (const dom::element item : dom::array(record)) {
      if (!item.is_object()) return ConvertRow(record, row);
    }
    return Fail("the record is a JSON array of records; give each by itself, as `jq -c '.[]'` does");
  }

  /// Whether the conversion needed digits that the document did not keep. Its outcome then counts for nothing.
  bool wants_digits() const { return wants_digits_; }

  std::string Cause() const {
    return path_.empty() ? cause_ : fmt::format("field {}: {}", std::string_view(path_).substr(1), cause_);
  }

 private:
  bool Convert(dom::element value, JsonTarget& target) {
    std::string_view text;
    if (target.type == TypeId::kString && target.used && value.get(text) == simdjson::SUCCESS) {
      target.builder->Append(text);
      return true;
    }
    return ConvertOther(value, target);
  }

  bool ConvertOther(dom::element value, JsonTarget& target) {
    // Any value makes a string, so one that nobody reads needs no check.
    if (value.is_null() || target.type == TypeId::kNull || (target.type == TypeId::kString && !target.used)) {
      target.builder->AppendNull();
      return true;
    }
    switch (target.type) {
      case TypeId::kRow:
        return ConvertRow(value, target);
      case TypeId::kMap:
        return value.is_object() ? ConvertMap(dom::object(value), target) : Mismatch(value, "an object");
      case TypeId::kArray:
        return value.is_array() ? ConvertArray(dom::array(value), target) : Mismatch(value, "an array");
      case TypeId::kString:
        target.builder->Append(AsJsonText(value));
        return true;
      default:
        return ConvertScalar(value, *target.builder);
    }
  }

  /// A scalar is read from its text, whatever its kind. The first two cases only spare the way through text.
  bool ConvertScalar(dom::element value, ColumnBuilder& builder) {
    const Type& type = builder.type();
    const JsonKind kind = value.type();
    if (kind == JsonKind::INT64 && type.IsInteger() && FitsInteger(type.id(), int64_t(value))) {
      builder.Append(int64_t(value));
      return true;
    }
    if (kind == JsonKind::DOUBLE && type.id() == TypeId::kDouble && !document_.has_digits()) {
      builder.Append(double(value));
      return true;
    }
    if (kind == JsonKind::STRING) return ConvertText(std::string_view(value), builder);
    if (kind == JsonKind::OBJECT || kind == JsonKind::ARRAY || type.id() == TypeId::kBytes) {
      return Mismatch(value, type.id() == TypeId::kBytes ? "a Base64 string" : type.ToString());
    }
    return ConvertText(kind == JsonKind::DOUBLE ? Digits(value) : AsJsonText(value), builder);
  }

  bool ConvertText(std::string_view text, ColumnBuilder& builder) {
    return AppendParsed(builder, text) || Fail(WhyNotParsed(builder.type(), text));
  }

  bool ConvertRow(dom::element value, JsonTarget& row) {
    // Collecting the members first lets the last of two equal keys win.
    std::ranges::fill(row.members, std::nullopt);
    size_t place = 0;
    if (value.is_object()) {
      for (const dom::key_value_pair member : dom::object(value)) {
        const size_t field = row.finder.Find(member.key, place++);
        if (field != FieldFinder::kNoField) row.members[field] = member.value;
      }
    } else if (value.is_array()) {
      for (const dom::element item : dom::array(value)) {
        if (place < row.members.size()) row.members[place++] = item;
      }
    } else {
      return Mismatch(value, "an object");
    }

    for (size_t i = 0; i < row.members.size(); ++i) {
      if (!row.members[i]) {
        row.children[i].builder->AppendNull();
      } else if (!Convert(*row.members[i], row.children[i])) {
        return Within("." + row.builder->type().children()[i].name);
      }
    }
    row.builder->EndRow();
    return true;
  }

  bool ConvertArray(dom::array items, JsonTarget& array) {
    size_t index = 0;
    for (const dom::element item : items) {
      if (!Convert(item, array.children[0])) return Within(fmt::format("[{}]", index));
      ++index;
    }
    array.builder->EndList();
    return true;
  }

  bool ConvertMap(dom::object object, JsonTarget& map) {
    if (!RepeatsKeys(object, map.distinct_keys)) return ConvertMapWithNewKeys(object, map);
    auto key = map.distinct_keys.begin();
    for (auto entry = object.begin(); entry != object.end(); ++entry, ++key) {
      map.children[0].builder->AppendBorrowed(*key);
      if (!Convert(entry.value(), map.children[1])) return WithinKey(*key);
    }
    map.builder->EndList();
    return true;
  }

  /// Whether the object's keys are the first ones of `keys`.
  static bool RepeatsKeys(dom::object object, std::span<const std::string_view> keys) {
    auto key = keys.begin();
    for (auto entry = object.begin(); entry != object.end(); ++entry, ++key) {
      if (key == keys.end() || entry.key() != *key) return false;
    }
    return true;
  }

  bool ConvertMapWithNewKeys(dom::object object, JsonTarget& map) {
    ColumnBuilder& keys = *map.children[0].builder;
    const bool string_keys = keys.type().id() == TypeId::kString;
    map.entries.clear();
    for (const dom::key_value_pair entry : object) map.entries.push_back({entry.key, entry.value, entry.key});
    if (!string_keys && !IdentifyKeys(keys.type(), map.entries)) return false;
    MergeEqualKeys(map.entries);

    map.distinct_keys.clear();
    for (const MapEntry& entry : map.entries) {
      if (entry.superseded) continue;
      if (string_keys) {
        char* const stored = keys.AppendText(entry.key.size());
        map.distinct_keys.emplace_back(stored, entry.key.copy(stored, entry.key.size()));
      } else if (!ConvertText(entry.key, keys)) {
        return WithinKey(entry.key);
      }
      if (!Convert(entry.value, map.children[1])) return WithinKey(entry.key);
    }
    map.builder->EndList();
    return true;
  }

  bool IdentifyKeys(const Type& type, std::span<MapEntry> entries) {
    ColumnBuilder keys(type, entries.size());
    for (const MapEntry& entry : entries) {
      if (!ConvertText(entry.key, keys)) return WithinKey(entry.key);
    }
    identities_ = ToTextColumn(keys.Finish());
    for (size_t i = 0; i < entries.size(); ++i) entries[i].identity = identities_->Get<std::string_view>(i);
    return true;
  }

  /// Of equal keys, the first keeps its place and takes the value of the last.
  void MergeEqualKeys(std::span<MapEntry> entries) {
    order_.resize(entries.size());
    std::iota(order_.begin(), order_.end(), 0);
    std::ranges::sort(order_, [entries](size_t left, size_t right) {
      const int order = entries[left].identity.compare(entries[right].identity);
      return order != 0 ? order < 0 : left > right;
    });
    for (size_t i = 1; i < order_.size(); ++i) {
      MapEntry& later = entries[order_[i - 1]];
      MapEntry& earlier = entries[order_[i]];
      if (earlier.identity != later.identity) continue;
      earlier.value = later.value;
      later.superseded = true;
    }
  }

  std::string_view Digits(dom::element number) {
    if (document_.has_digits()) return document_.Digits(number);
    wants_digits_ = true;
    return "0";
  }

  /// The value as compact JSON. Valid until the next call.
  std::string_view AsJsonText(dom::element value) {
    text_.clear();
    AppendJsonText(value);
    return text_;
  }

  void AppendJsonText(dom::element value) {
    switch (value.type()) {
      case JsonKind::OBJECT:
        return AppendObjectText(dom::object(value));
      case JsonKind::ARRAY:
        text_ += '[';
        for (const dom::element item : dom::array(value)) {
          if (text_.back() != '[') text_ += ',';
          AppendJsonText(item);
        }
        text_ += ']';
        return;
      case JsonKind::STRING:
        return AppendJsonString(text_, std::string_view(value));
      case JsonKind::INT64:
        return AppendInteger(text_, int64_t(value));
      case JsonKind::UINT64:
        text_ += std::to_string(uint64_t(value));
        return;
      case JsonKind::DOUBLE:
        return AppendNumberAsText(text_, Digits(value));
      case JsonKind::BOOL:
        text_ += bool(value) ? "true" : "false";
        return;
      default:
        text_ += "null";
    }
  }

  void AppendObjectText(dom::object object) {
    std::vector<MapEntry> members;
    members.reserve(object.size());
    for (const dom::key_value_pair member : object) members.push_back({member.key, member.value, member.key});
    MergeEqualKeys(members);
    text_ += '{';
    for (const MapEntry& member : members) {
      if (member.superseded) continue;
      if (text_.back() != '{') text_ += ',';
      AppendJsonString(text_, member.key);
      text_ += ':';
      AppendJsonText(member.value);
    }
    text_ += '}';
  }

  bool Fail(std::string cause) {
    cause_ = std::move(cause);
    path_.clear();
    return false;
  }

  bool Mismatch(dom::element value, std::string_view expected) {
    if (value.is_string()) {
      return Fail(fmt::format("expected {}, found the string {}", expected, Excerpt(std::string_view(value))));
    }
    return Fail(fmt::format("expected {}, found {}", expected, Excerpt(AsJsonText(value))));
  }

  /// Puts a step in front of the failure's path, on the way out of the recursion.
  bool Within(std::string_view step) {
    path_.insert(0, step);
    return false;
  }
  bool WithinKey(std::string_view key) { return Within("[" + Excerpt(key) + "]"); }

  const JsonDocument& document_;
  bool wants_digits_ = false;
  std::string cause_;
  std::string path_;

  // Scratch space.
  std::string text_;
  std::vector<size_t> order_;
  ColumnPtr identities_;
};

}  // namespace

class JsonDecoder::Implementation {
 public:
  Implementation(TablePtr table, const FieldUse& use, size_t max_record_bytes)
      : max_record_bytes_(max_record_bytes),
        table_(std::move(table)),
        builder_(Type::Row(table_->columns)),
        target_(builder_, use) {}

  std::optional<std::string> Add(std::string_view record, Origin origin) {
    if (record.size() > max_record_bytes_) {
      return fmt::format("the record has {} bytes, and the limit is {} MiB", record.size(), max_record_bytes_ >> 20);
    }
    if (record.starts_with(kByteOrderMark)) record.remove_prefix(kByteOrderMark.size());
    if (std::optional<std::string> fault = document_.Parse(record, keep_digits_)) return "not valid JSON: " + *fault;

    // The text of a row that is taken back stays in the builders, so it counts too.
    bytes_ += record.size();
    const bool converted = converter_.ConvertRecord(target_);
    if (converted && !converter_.wants_digits()) {
      origins_.Add(origin);
      return std::nullopt;
    }
    builder_.Truncate(origins_.size());
    if (!converter_.wants_digits()) return converter_.Cause();
    keep_digits_ = true;
    return Add(record, origin);
  }

  size_t rows() const { return origins_.size(); }
  bool full() const { return rows() >= kBatchRows || bytes_ >= kBatchBytes; }

  Batch Finish() {
    Batch batch(table_, builder_.Finish()->parts().children, std::exchange(origins_, {}));
    origins_.Reserve(batch.size());
    bytes_ = 0;
    keep_digits_ = false;
    target_.ForgetKeys();
    document_.Shrink();
    return batch;
  }

 private:
  size_t max_record_bytes_;
  TablePtr table_;
  ColumnBuilder builder_;
  JsonTarget target_;
  JsonDocument document_;
  JsonConverter converter_{document_};
  Origins origins_;
  size_t bytes_ = 0;
  bool keep_digits_ = false;  // Once one record of a batch needs them, the others are spared a second parse.
};

JsonDecoder::JsonDecoder(TablePtr table, const FieldUse& use, size_t max_record_bytes)
    : implementation_(std::make_unique<Implementation>(std::move(table), use, max_record_bytes)) {}

JsonDecoder::~JsonDecoder() = default;

std::optional<std::string> JsonDecoder::Add(std::string_view record, Origin origin) {
  return implementation_->Add(record, origin);
}

size_t JsonDecoder::rows() const { return implementation_->rows(); }

bool JsonDecoder::full() const { return implementation_->full(); }

Batch JsonDecoder::Finish() { return implementation_->Finish(); }

}  // namespace etl

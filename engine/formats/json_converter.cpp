#include "engine/formats/json_converter.h"

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <numeric>

#include "engine/data/number_text.h"
#include "engine/data/text.h"
#include "engine/data/value_text.h"
#include "engine/formats/exact_values.h"
#include "engine/formats/json_encoder.h"

namespace etl {
namespace {

namespace dom = simdjson::dom;
using JsonKind = dom::element_type;

/// Whether the object's keys are the first ones of `keys`.
bool RepeatsKeys(dom::object object, std::span<const std::string_view> keys) {
  auto key = keys.begin();
  for (auto entry = object.begin(); entry != object.end(); ++entry, ++key) {
    if (key == keys.end() || entry.key() != *key) return false;
  }
  return true;
}

}  // namespace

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

JsonTarget::JsonTarget(ColumnBuilder& column, const FieldUse& use)
    : builder(&column), type(column.type().id()), used(!use.unused()), finder(column.type().children()) {
  for (size_t i = 0; i < column.type().children().size(); ++i) {
    children.emplace_back(column.child(i), type == TypeId::kRow ? use.member(i) : use);
  }
  if (type == TypeId::kRow) members.resize(children.size());
  SetRule(nullptr);
}

void JsonTarget::SetRule(const JsonRule* own_rule) {
  rule = own_rule;
  copies_strings = type == TypeId::kString && used && !builder->type().IsJson() && rule == nullptr;
}

void JsonTarget::ForgetKeys() {
  distinct_keys.clear();
  for (JsonTarget& child : children) child.ForgetKeys();
}

std::string JsonConverter::Cause() const {
  if (path_.empty()) return cause_;
  return fmt::format("field {}: {}", std::string_view(path_).substr(path_.starts_with('.') ? 1 : 0), cause_);
}

bool JsonConverter::ConvertRecord(JsonTarget& row) {
  Begin();
  const dom::element record = document_.root();
  if (record.is_object()) return ConvertRow(record, row);
  if (!record.is_array()) return Mismatch(record, "a JSON object");
  for (const dom::element item : dom::array(record)) {
    if (!item.is_object()) return ConvertRow(record, row);
  }
  return Fail("the record is a JSON array of records; give each by itself, as `jq -c '.[]'` does");
}

bool JsonConverter::ConvertOther(Element value, JsonTarget& target) {
  if (value.is_null() || target.TakesNothing()) {
    target.builder->AppendNull();
    return true;
  }
  return target.rule != nullptr ? target.rule->Convert(value, target) : ConvertPlain(value, target);
}

bool JsonConverter::ConvertPlain(Element value, JsonTarget& target) {
  switch (target.type) {
    case TypeId::kRow:
      return ConvertRow(value, target);
    case TypeId::kMap:
      return value.is_object() ? ConvertMap(dom::object(value), target) : Mismatch(value, "an object");
    case TypeId::kArray:
      return value.is_array() ? ConvertArray(dom::array(value), target) : Mismatch(value, "an array");
    case TypeId::kString:
      if (target.builder->type().IsJson() || (exact_ && !value.is_string())) {
        target.builder->Append(AsJsonText(value, Numbers::kAsWritten));
      } else {
        target.builder->Append(value.is_string() ? std::string_view(value) : AsJsonText(value));
      }
      return true;
    default:
      return ConvertScalar(value, *target.builder);
  }
}

/// A scalar is read from its text, whatever its kind. The first two cases only spare the way through text.
inline bool JsonConverter::ConvertScalar(Element value, ColumnBuilder& builder) {
  const Type& type = builder.type();
  const JsonKind kind = value.type();
  if (kind == JsonKind::INT64 && type.IsInteger() && FitsInteger(type.id(), int64_t(value))) {
    builder.Append(int64_t(value));
    return true;
  }
  if (kind == JsonKind::DOUBLE && type.id() == TypeId::kDouble && !document_.has_digits() && !exact_) {
    builder.Append(double(value));
    return true;
  }
  if (kind == JsonKind::STRING) return ConvertText(std::string_view(value), builder);
  if (kind == JsonKind::OBJECT || kind == JsonKind::ARRAY || type.id() == TypeId::kBytes) {
    return Mismatch(value, type.id() == TypeId::kBytes ? "a Base64 string" : type.ToString());
  }
  return ConvertText(kind == JsonKind::DOUBLE ? Digits(value) : AsJsonText(value), builder);
}

bool JsonConverter::ConvertText(std::string_view text, ColumnBuilder& builder) {
  if (!AppendParsed(builder, text)) return Fail(WhyNotParsed(builder.type(), text));
  if (!exact_) return true;
  std::optional<std::string> cause = WhyAltered(builder.type(), text);
  return !cause || Fail(std::move(*cause));
}

bool JsonConverter::ConvertRow(Element value, JsonTarget& row) {
  // Collecting the members first lets the last of two equal keys win.
  std::ranges::fill(row.members, std::nullopt);
  size_t place = 0;
  if (value.is_object()) {
    for (const dom::key_value_pair member : dom::object(value)) {
      const size_t field = row.finder.Find(member.key, place++);
      if (field != FieldFinder::kNoField) row.members[field] = member.value;
    }
  } else if (value.is_array() && !exact_) {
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

inline bool JsonConverter::ConvertArray(dom::array items, JsonTarget& array) {
  size_t index = 0;
  for (const dom::element item : items) {
    if (!Convert(item, array.children[0])) return Within(fmt::format("[{}]", index));
    ++index;
  }
  array.builder->EndList();
  return true;
}

inline bool JsonConverter::ConvertMap(dom::object object, JsonTarget& map) {
  if (!RepeatsKeys(object, map.distinct_keys)) {
    map.entries.clear();
    for (const dom::key_value_pair entry : object) map.entries.push_back({entry.key, entry.value, entry.key});
    return ConvertEntries(map);
  }
  auto key = map.distinct_keys.begin();
  for (auto entry = object.begin(); entry != object.end(); ++entry, ++key) {
    map.children[0].builder->AppendBorrowed(*key);
    if (!Convert(entry.value(), map.children[1])) return WithinKey(*key);
  }
  map.builder->EndList();
  return true;
}

bool JsonConverter::ConvertPairs(dom::array pairs, JsonTarget& map) {
  std::deque<std::string> keys;
  map.entries.clear();
  for (const Element pair : pairs) {
    Element key;
    Element value;
    if (pair.at(0).get(key) != simdjson::SUCCESS || pair.at(1).get(value) != simdjson::SUCCESS || key.is_null() ||
        dom::array(pair).size() != 2) {
      return Mismatch(pair, "a key and its value");
    }
    const std::string& text = keys.emplace_back(key.is_string() ? std::string_view(key) : AsJsonText(key));
    map.entries.push_back({text, value, text});
  }
  return ConvertEntries(map);
}

bool JsonConverter::ConvertEntries(JsonTarget& map) {
  ColumnBuilder& keys = *map.children[0].builder;
  const bool string_keys = keys.type().id() == TypeId::kString;
  if (!string_keys && !IdentifyKeys(keys.type(), map.entries)) return false;
  MergeEqualKeys(map.entries);

  map.distinct_keys.clear();
  for (const JsonEntry& entry : map.entries) {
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

bool JsonConverter::IdentifyKeys(const Type& type, std::span<JsonEntry> entries) {
  ColumnBuilder keys(type, entries.size());
  for (const JsonEntry& entry : entries) {
    if (!ConvertText(entry.key, keys)) return WithinKey(entry.key);
  }
  identities_ = ToTextColumn(keys.Finish());
  for (size_t i = 0; i < entries.size(); ++i) entries[i].identity = identities_->Get<std::string_view>(i);
  return true;
}

void JsonConverter::MergeEqualKeys(std::span<JsonEntry> entries) {
  order_.resize(entries.size());
  std::iota(order_.begin(), order_.end(), 0);
  std::ranges::sort(order_, [entries](size_t left, size_t right) {
    const int order = entries[left].identity.compare(entries[right].identity);
    return order != 0 ? order < 0 : left > right;
  });
  for (size_t i = 1; i < order_.size(); ++i) {
    JsonEntry& later = entries[order_[i - 1]];
    JsonEntry& earlier = entries[order_[i]];
    if (earlier.identity != later.identity) continue;
    earlier.value = later.value;
    later.superseded = true;
  }
}

std::string_view JsonConverter::Digits(Element number) {
  if (document_.has_digits()) return document_.Digits(number);
  wants_digits_ = true;
  return "0";
}

std::string_view JsonConverter::AsJsonText(Element value, Numbers numbers) {
  text_.clear();
  AppendJsonText(value, numbers);
  return text_;
}

void JsonConverter::AppendJsonText(Element value, Numbers numbers) {
  switch (value.type()) {
    case JsonKind::OBJECT:
      return AppendObjectText(dom::object(value), numbers);
    case JsonKind::ARRAY:
      text_ += '[';
      for (const dom::element item : dom::array(value)) {
        if (text_.back() != '[') text_ += ',';
        AppendJsonText(item, numbers);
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
      if (numbers == Numbers::kAsJava) return AppendNumberAsText(text_, Digits(value));
      text_ += Digits(value);
      return;
    case JsonKind::BOOL:
      text_ += bool(value) ? "true" : "false";
      return;
    default:
      text_ += "null";
  }
}

void JsonConverter::AppendObjectText(dom::object object, Numbers numbers) {
  std::vector<JsonEntry> members;
  members.reserve(object.size());
  for (const dom::key_value_pair member : object) members.push_back({member.key, member.value, member.key});
  MergeEqualKeys(members);
  text_ += '{';
  for (const JsonEntry& member : members) {
    if (member.superseded) continue;
    if (text_.back() != '{') text_ += ',';
    AppendJsonString(text_, member.key);
    text_ += ':';
    AppendJsonText(member.value, numbers);
  }
  text_ += '}';
}

bool JsonConverter::Fail(std::string cause) {
  cause_ = std::move(cause);
  path_.clear();
  return false;
}

bool JsonConverter::Mismatch(Element value, std::string_view expected) {
  if (value.is_string()) {
    return Fail(fmt::format("expected {}, found the string {}", expected, Excerpt(std::string_view(value))));
  }
  return Fail(fmt::format("expected {}, found {}", expected, Excerpt(AsJsonText(value))));
}

bool JsonConverter::Within(std::string_view step) {
  path_.insert(0, step);
  return false;
}
bool JsonConverter::WithinKey(std::string_view key) { return Within("[" + Excerpt(key) + "]"); }

}  // namespace etl

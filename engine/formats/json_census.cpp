#include "engine/formats/json_census.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <utility>

#include "engine/data/number_text.h"
#include "engine/data/text.h"
#include "engine/formats/json_document.h"
#include "engine/formats/json_encoder.h"
#include "engine/run_error.h"

namespace etl::census {

/// What lies deeper is kept as its JSON text.
constexpr size_t kMaxTypedDepth = 32;

/// The numbers are in the order in which each holds the one before.
enum class Kind : uint8_t { kNull, kBoolean, kLong, kWhole, kDouble, kString, kArray, kObject };

struct Shape {
  using Members = std::map<std::string, Shape, std::less<>>;

  Kind kind = Kind::kNull;
  Members members;                            // An array has one, without a name.
  std::vector<Members::iterator> last_order;  // Objects mostly repeat it, which spares the search.
};

namespace {

bool IsNumber(Kind kind) { return kind >= Kind::kLong && kind <= Kind::kDouble; }

Kind Join(Kind one, Kind other) {
  if (one == other || other == Kind::kNull) return one;
  if (one == Kind::kNull) return other;
  return IsNumber(one) && IsNumber(other) ? std::max(one, other) : Kind::kString;
}

std::optional<Type> TypeOf(const Shape& shape, JsonCensus::Untyped untyped);

std::vector<Field> FieldsOf(const Shape& shape, JsonCensus::Untyped untyped) {
  std::vector<Field> fields;
  for (const auto& [name, member] : shape.members) {
    if (std::optional<Type> type = TypeOf(member, untyped)) fields.push_back({name, *std::move(type)});
  }
  return fields;
}

std::optional<Type> TypeOf(const Shape& shape, JsonCensus::Untyped untyped) {
  if (shape.kind == Kind::kNull && untyped == JsonCensus::Untyped::kLeftOut) return std::nullopt;
  switch (shape.kind) {
    case Kind::kBoolean:
      return TypeId::kBoolean;
    case Kind::kLong:
      return TypeId::kBigInt;
    case Kind::kWhole:
      return Type::Decimal(kMaxDecimalPrecision, 0);
    case Kind::kDouble:
      return TypeId::kDouble;
    case Kind::kArray:
    case Kind::kObject: {
      std::vector<Field> fields = FieldsOf(shape, untyped);
      if (fields.empty()) return std::nullopt;
      return shape.kind == Kind::kArray ? Type::Array(fields.front().type) : Type::Row(std::move(fields));
    }
    default:
      return TypeId::kString;
  }
}

void AppendSample(std::string& out, const Shape& shape) {
  if (shape.kind < Kind::kArray) {
    constexpr std::array kValues = {"null", "true", "0", "100000000000000000000", "0.5", "\"\""};
    out += kValues.at(static_cast<size_t>(shape.kind));
    return;
  }
  const bool is_object = shape.kind == Kind::kObject;
  out += is_object ? '{' : '[';
  bool first = true;
  for (const auto& [name, member] : shape.members) {
    if (!std::exchange(first, false)) out += ',';
    if (is_object) {
      AppendJsonString(out, name);
      out += ':';
    }
    AppendSample(out, member);
  }
  out += is_object ? '}' : ']';
}

}  // namespace
}  // namespace etl::census

namespace etl {

using census::Kind;
using census::kMaxTypedDepth;
using census::Shape;
namespace dom = simdjson::dom;

class JsonCensus::Implementation {
 public:
  std::optional<std::string> Add(std::string_view record) {
    if (record.starts_with(kByteOrderMark)) record.remove_prefix(kByteOrderMark.size());
    document_.Shrink();
    if (std::optional<std::string> fault = document_.Parse(record, /*keep_digits=*/false))
      return "not valid JSON: " + *fault;
    if (!document_.root().is_object()) return "not a JSON object: " + Excerpt(record);
    Take(document_.root(), root_, 0);
    return std::nullopt;
  }

  const Shape& root() const { return root_; }
  size_t changes() const { return changes_; }

 private:
  Kind KindOfNumber(dom::element number) const {
    if (!document_.has_digits()) return Kind::kDouble;
    const std::string_view digits = document_.Digits(number);
    if (digits.find_first_of(".eE") != std::string_view::npos) return Kind::kDouble;
    if (ParseInteger(digits)) return Kind::kLong;
    return std::ssize(digits) - (digits.front() == '-' ? 1 : 0) <= kMaxDecimalPrecision ? Kind::kWhole : Kind::kDouble;
  }

  Kind KindOf(dom::element value, size_t depth) const {
    switch (value.type()) {
      case dom::element_type::NULL_VALUE:
        return Kind::kNull;
      case dom::element_type::BOOL:
        return Kind::kBoolean;
      case dom::element_type::INT64:
        return Kind::kLong;
      case dom::element_type::UINT64:
        return Kind::kWhole;
      case dom::element_type::DOUBLE:
        return KindOfNumber(value);
      case dom::element_type::ARRAY:
        return depth < kMaxTypedDepth ? Kind::kArray : Kind::kString;
      case dom::element_type::OBJECT:
        return depth < kMaxTypedDepth ? Kind::kObject : Kind::kString;
      default:
        return Kind::kString;
    }
  }

  void Take(dom::element value, Shape& shape, size_t depth) {
    const Kind own = KindOf(value, depth);
    if (const Kind joined = census::Join(shape.kind, own); joined != shape.kind) {
      shape = {joined};
      if (joined == Kind::kArray) shape.members.emplace();
      ++changes_;
    }
    if (own != shape.kind) return;
    if (own == Kind::kArray) {
      for (const dom::element item : dom::array(value)) Take(item, shape.members.begin()->second, depth + 1);
    } else if (own == Kind::kObject) {
      size_t place = 0;
      for (const dom::key_value_pair member : dom::object(value)) {
        Take(member.value, MemberOf(shape, member.key, place++), depth + 1);
      }
    }
  }

  Shape& MemberOf(Shape& object, std::string_view key, size_t place) {
    if (place < object.last_order.size() && object.last_order[place]->first == key)
      return object.last_order[place]->second;
    auto member = object.members.find(key);
    if (member == object.members.end()) {
      if (++fields_ > kMaxLearntFields) {
        throw RunError(
            fmt::format("the records have more than {} different fields, such as {}; where keys are data, give a "
                        "sample of the fields that you need",
                        kMaxLearntFields, Excerpt(key)));
      }
      member = object.members.emplace(key, Shape()).first;
      ++changes_;
    }
    if (place == object.last_order.size()) object.last_order.emplace_back();
    object.last_order[place] = member;
    return member->second;
  }

  JsonDocument document_;
  Shape root_{Kind::kObject};
  size_t fields_ = 0;
  size_t changes_ = 0;
};

JsonCensus::JsonCensus() : implementation_(std::make_unique<Implementation>()) {}

JsonCensus::~JsonCensus() = default;

std::optional<std::string> JsonCensus::Add(std::string_view record) { return implementation_->Add(record); }

size_t JsonCensus::changes() const { return implementation_->changes(); }

std::vector<Field> JsonCensus::Fields(Untyped untyped) const {
  return census::FieldsOf(implementation_->root(), untyped);
}

std::string JsonCensus::Sample() const {
  std::string sample;
  census::AppendSample(sample, implementation_->root());
  return sample;
}

std::optional<std::vector<std::string_view>> ObjectsOfArray(std::string_view text) {
  if (!TrimBlanks(text).starts_with('[')) return std::nullopt;
  JsonDocument document;
  if (document.Parse(text, /*keep_digits=*/false)) return std::nullopt;
  for (const dom::element item : dom::array(document.root())) {
    if (!item.is_object()) return std::nullopt;
  }
  // The text is valid, so only strings and braces need telling apart.
  std::vector<std::string_view> objects;
  size_t depth = 0;
  size_t begin = 0;
  bool in_string = false;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '\\') {
      ++at;
    } else if (text[at] == '"') {
      in_string = !in_string;
    } else if (!in_string && text[at] == '{' && depth++ == 0) {
      begin = at;
    } else if (!in_string && text[at] == '}' && --depth == 0) {
      objects.push_back(text.substr(begin, at + 1 - begin));
    }
  }
  return objects;
}

}  // namespace etl

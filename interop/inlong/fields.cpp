#include "interop/inlong/fields.h"

#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include "engine/data/number_text.h"
#include "engine/data/text.h"

namespace etl::inlong {
namespace {

int DigitsOf(const Node& format, std::string_view property, int usual, int least, int most) {
  const Node* given = Given(format, property);
  const int64_t digits = given == nullptr ? usual : ParseInteger(given->text()).value_or(-1);
  if (digits >= least && digits <= most) return static_cast<int>(digits);
  throw JobError(format.where(), fmt::format("this decimal's {} must be from {} to {}", property, least, most));
}

Type TypeOf(const Node& format) {
  using enum TypeId;
  constexpr std::pair<std::string_view, TypeId> kPlain[] = {
      {"string", kString},  {"varchar", kString}, {"boolean", kBoolean},     {"byte", kTinyInt},
      {"short", kSmallInt}, {"int", kInt},        {"long", kBigInt},         {"float", kFloat},
      {"double", kDouble},  {"null", kNull},      {"binary", kBytes},        {"varbinary", kBytes},
      {"date", kDate},      {"time", kTime},      {"timestamp", kTimestamp}, {"local_zoned_timestamp", kTimestamp}};
  const std::string& tag = TagOf(format);
  for (const auto& [name, id] : kPlain) {
    if (tag == name) return id;
  }
  if (tag == "decimal") {
    const int precision = DigitsOf(format, "precision", 10, 1, kMaxDecimalPrecision);
    return Type::Decimal(precision, DigitsOf(format, "scale", 0, 0, precision));
  }
  if (tag == "array") return Type::Array(TypeOf(Required(format, "elementFormat")));
  if (tag == "map") {
    const Type key = TypeOf(Required(format, "keyFormat"));
    if (key.IsNested()) throw JobError(format.where(), "a map's key cannot be nested");
    return Type::Map(key, TypeOf(Required(format, "valueFormat")));
  }
  if (tag != "row") RefuseTag(format, "type");
  const std::vector<Node>& names = ItemsOf(format, "fieldNames");
  const std::vector<Node>& formats = ItemsOf(format, "fieldFormats");
  if (names.empty() || names.size() != formats.size())
    throw JobError(format.where(), "a row needs fieldNames, and as many fieldFormats");
  std::vector<Field> members;
  members.reserve(names.size());
  for (const Node& name : names) members.push_back({name.text(), TypeOf(formats[members.size()])});
  return Type::Row(std::move(members));
}

Type TypeOfMetaField(std::string_view key) {
  using enum TypeId;
  if (key == "op_ts" || key == "ts" || key == "timestamp" || key == "process_time") return kTimestamp;
  if (key == "offset" || key == "partition" || key == "batch_id") return kBigInt;
  if (key == "is_ddl") return kBoolean;
  if (key == "pk_names") return Type::Array(kString);
  if (key == "headers") return Type::Map(kString, kBytes);
  if (key == "sql_type") return Type::Map(kString, kInt);
  if (key == "mysql_type") return Type::Map(kString, kString);
  if (key == "update_before") return Type::Array(Type::Map(kString, kString));
  return kString;
}

}  // namespace

const Node* Given(const Node& object, std::string_view property) {
  const Node* value = object.Find(property);
  return value != nullptr && !value->is_null() ? value : nullptr;
}

const Node& Required(const Node& object, std::string_view property) {
  if (const Node* value = Given(object, property)) return *value;
  if (!object.is_object()) {
    throw JobError(object.where(),
                   fmt::format(R"(expected an object with "{}", but found {})", property, Describe(object.kind())));
  }
  throw JobError(object.where(), fmt::format(R"(this object needs the property "{}")", property));
}

const std::string& TextOf(const Node& object, std::string_view property) {
  const Node& value = Required(object, property);
  if (value.is_scalar()) return value.text();
  throw JobError(value.where(), fmt::format(R"("{}" must be text, not {})", property, Describe(value.kind())));
}

const std::vector<Node>& ItemsOf(const Node& object, std::string_view property) {
  static const std::vector<Node> none;
  const Node* value = Given(object, property);
  if (value == nullptr || value->is_list()) return value == nullptr ? none : value->items();
  throw JobError(value->where(), fmt::format(R"("{}" must be a list, not {})", property, Describe(value->kind())));
}

void RefuseTag(const Node& object, std::string_view what) {
  throw JobError(Required(object, "type").where(),
                 fmt::format("the {} {} is not supported here", what, Excerpt(TagOf(object))));
}

sql_file::DeclaredColumn ColumnOf(const Node& field) {
  sql_file::DeclaredColumn column{{TextOf(field, "name"), Required(field, "name").where()}};
  const Node* meta = Given(field, "metaField");
  if (meta == nullptr) {
    column.type = TypeOf(Required(field, "formatInfo"));
    column.is_instant = TagOf(Required(field, "formatInfo")) == "local_zoned_timestamp";
    return column;
  }
  const std::string key = absl::AsciiStrToLower(meta->text());
  column.type = TypeOfMetaField(key);
  if (key == "process_time") {
    column.computed = "PROCTIME()";
  } else {
    column.metadata = {key, meta->where()};
  }
  return column;
}

}  // namespace etl::inlong

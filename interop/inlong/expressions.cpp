#include "interop/inlong/expressions.h"

#include <absl/strings/str_replace.h>
#include <fmt/core.h>

#include "engine/data/text.h"
#include "interop/inlong/fields.h"

namespace etl::inlong {
namespace {

using sql_file::SqlName;
using sql_file::SqlText;

std::string_view ComparisonOf(const Node& tag) {
  constexpr std::pair<std::string_view, std::string_view> kOperators[] = {
      {"equal", "="},        {"notEqual", "<>"},          {"lessThan", "<"}, {"lessThanOrEqual", "<="},
      {"moreThan", ">"},     {"moreThanOrEqual", ">="},   {"in", "IN"},      {"notIn", "NOT IN"},
      {"isNull", "IS NULL"}, {"isNotNull", "IS NOT NULL"}};
  for (const auto& [name, sql] : kOperators) {
    if (TagOf(tag) == name) return sql;
  }
  RefuseTag(tag, "operator");
}

}  // namespace

std::string AliasOf(const std::string& node_id) { return SqlName("t" + node_id); }

std::string Expressions::Value(const Node& parameter) const {
  const std::string& tag = TagOf(parameter);
  const auto inner = [&](std::string_view property) { return Value(Required(parameter, property)); };
  if (tag == "field" || tag == "metaField") {
    const Node* owner = is_of_join_ ? Given(parameter, "nodeId") : nullptr;
    return (owner == nullptr ? "" : AliasOf(owner->text()) + ".") + SqlName(TextOf(parameter, "name"));
  }
  if (tag == "constant" || tag == "stringConstant" || tag == "timeUnitConstant") return Constant(parameter);
  if (tag == "customFunction") return fmt::format("({})", TextOf(parameter, "content"));
  if (tag == "addFunction" || tag == "subtractFunction") {
    return fmt::format("({} {} {})", inner("leftField"), tag == "addFunction" ? '+' : '-', inner("rightField"));
  }
  if (tag == "intervalFunction") return Interval(parameter);
  if (tag.starts_with("tumble") || tag.starts_with("hop") || tag.starts_with("session")) return Window(parameter);
  if (tag != "cascadeFunctionWrapper") return Call(parameter, "");
  std::string value;
  for (const Node& function : ItemsOf(parameter, "functions")) value = Call(function, value);
  if (value.empty()) throw JobError(parameter.where(), "this wrapper has no functions");
  return value;
}

std::string Expressions::Constant(const Node& parameter) {
  if (TagOf(parameter) == "timeUnitConstant") return TextOf(parameter, "timeUnit");
  if (Given(parameter, "value") == nullptr) return "NULL";
  const std::string& value = TextOf(parameter, "value");
  return TagOf(parameter) == "constant" || (value.size() > 1 && value.starts_with('\'') && value.ends_with('\''))
             ? value
             : SqlText(value);
}

std::string Expressions::Call(const Node& function, const std::string& subject) const {
  const std::string& tag = TagOf(function);
  const auto inner = [&](std::string_view property) { return Value(Required(function, property)); };
  const auto field = [&] { return subject.empty() ? inner("field") : subject; };
  if (tag == "splitIndex") return fmt::format("SPLIT_INDEX({}, {}, {})", field(), inner("separator"), inner("index"));
  if (tag == "regexpReplace" || tag == "regexpReplaceFirst") {
    return fmt::format("REGEXP_REPLACE{}({}, {}, {})", tag == "regexpReplace" ? "" : "_FIRST", field(), inner("regex"),
                       inner("replacement"));
  }
  if (tag == "substring") {
    const auto number = [&](std::string_view property) {
      return Required(function, property).is_scalar() ? TextOf(function, property) : inner(property);
    };
    return fmt::format("SUBSTRING({}, {}{})", field(), number("start"),
                       Given(function, "length") == nullptr ? "" : ", " + number("length"));
  }
  if (tag == "encrypt")
    return fmt::format("ENCRYPT(CAST({} AS STRING), {}, {})", field(), inner("key"), inner("encrypt"));
  if (tag != "jsonGetterFunction") RefuseTag(function, "function");
  const std::string key =
      absl::StrReplaceAll(TextOf(Required(function, "key"), "value"), {{"\\", "\\\\"}, {"\"", "\\\""}});
  return fmt::format("GET_JSON_OBJECT(JSON_QUERY({}, {}), '$[0]')", field(), SqlText(fmt::format(R"($..["{}"])", key)));
}

std::string Expressions::Window(const Node& function) const {
  const std::string name = AsciiUpper(absl::StrReplaceAll(TagOf(function), {{"Start", "_START"}, {"End", "_END"}}));
  std::string intervals = Interval(function);
  if (name.starts_with("HOP")) {
    const Node* size = Given(function, "size");
    if (size == nullptr) {
      throw JobError(function.where(), R"(a hop slides by its "interval", and needs a "size" too, in the same unit)");
    }
    intervals += fmt::format(", INTERVAL {} {}", Value(*size), Value(Required(function, "timeUnit")));
  }
  return fmt::format("{}({}, {})", name, Value(Required(function, "timeAttr")), intervals);
}

std::string Expressions::Interval(const Node& function) const {
  return fmt::format("INTERVAL {} {}", Value(Required(function, "interval")), Value(Required(function, "timeUnit")));
}

std::string Expressions::Condition(const std::vector<Node>& filters) const {
  std::string condition;
  for (const Node& filter : filters) {
    if (!condition.empty()) {
      const Node& logic = Required(filter, "logicOperator");
      if (TagOf(logic) != "and" && TagOf(logic) != "or")
        throw JobError(logic.where(), R"(a filter after the first needs "and" or "or")");
      condition += fmt::format(" {} ", AsciiUpper(TagOf(logic)));
    }
    condition += Filter(filter);
  }
  return condition;
}

std::string Expressions::Filter(const Node& filter) const {
  const std::string& tag = TagOf(filter);
  const auto inner = [&](std::string_view property) { return Value(Required(filter, property)); };
  if (tag == "betweenFunction")
    return fmt::format("{} BETWEEN {} AND {}", inner("field"), inner("start"), inner("end"));
  if (tag != "singleValueFilter" && tag != "multiValueFilter") RefuseTag(filter, "filter");
  const std::string_view comparison = ComparisonOf(Required(filter, "compareOperator"));
  std::string test = fmt::format("{} {}", inner("source"), comparison);
  if (comparison.ends_with("NULL")) return test;
  std::string targets = tag == "singleValueFilter" ? inner("target") : "";
  for (const Node& target : ItemsOf(filter, "targets")) targets += (targets.empty() ? "" : ", ") + Value(target);
  return comparison.ends_with("IN") ? fmt::format("{} ({})", test, targets) : fmt::format("{} {}", test, targets);
}

}  // namespace etl::inlong

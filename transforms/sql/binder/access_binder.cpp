#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "engine/data/column_builder.h"
#include "engine/data/value_text.h"
#include "transforms/sql/binder/expression_binder.h"
#include "transforms/sql/functions/json_values.h"
#include "transforms/sql/functions/operators.h"
#include "transforms/sql/parser/printer.h"
#include "transforms/sql/query_error.h"

namespace etl::sql {
namespace {

ExpressionPtr NameAsConstant(const Type& type, const Name& name) {
  ColumnBuilder builder(type, 1);
  if (!AppendParsed(builder, name.text)) throw QueryError(name.offset, WhyNotParsed(type, name.text));
  return MakeConstant(*builder.Finish());
}

/// Nothing unless the step is known now and can lead somewhere.
std::optional<JsonPath::Key> ConstantJsonKey(const Expression& step) {
  const ColumnPtr value = step.constant();
  if (!value || value->IsNull(0)) return std::nullopt;
  if (!value->type().IsInteger()) return std::string(value->Get<std::string_view>(0));
  if (value->Get<int64_t>(0) < 0) return std::nullopt;
  return value->Get<int64_t>(0);
}

}  // namespace

ExpressionPtr ExpressionBinder::BindPath(const Expr& expr) {
  const Expr& root = expr.kind == ExprKind::kAccess ? expr.operands[0] : expr;
  std::vector<Step> steps;
  std::optional<FieldPath> field;
  Operand value{.source = &root};
  std::string owner;
  if (root.kind == ExprKind::kColumn && scope_.LevelOf(root) == scope_.level()) {
    const Scope::Reference reference = scope_.Resolve(root.names);
    if (reference.field == nullptr) return NullOf(TypeId::kNull);
    value.expression = scope_.Read(reference.path, reference.field->type, true);
    field = reference.path;
    owner = reference.field->name;
    for (const Name& name : reference.rest) steps.push_back({.member = &name});
  } else {
    value = Bind(root);
    owner = Describe(root);
  }
  if (expr.kind == ExprKind::kAccess) {
    size_t next = 1;
    for (const Name& name : expr.names) {
      steps.push_back(name.text.empty() ? Step{.index = &expr.operands[next++]} : Step{.member = &name});
    }
  }
  for (std::span<const Step> rest = steps; !rest.empty(); rest = rest.subspan(1)) {
    if (value.type().IsJson()) return BindJsonSteps(value, field, rest, expr);
    value.expression = BindStep(value, owner, rest[0], expr);
    field.reset();
    owner = rest[0].member != nullptr ? rest[0].member->text : fmt::format("{}[{}]", owner, Describe(*rest[0].index));
  }
  return value.expression;
}

ExpressionPtr ExpressionBinder::BindStep(const Operand& value, const std::string& owner, Step step, const Expr& site) {
  const Type& type = value.type();
  const auto member = [&](const Name& name) {
    // In Spark, a member of an array of rows is the array of that member.
    const bool of_each = scope_.is_sparks() && type.id() == TypeId::kArray;
    const std::optional<size_t> index = scope_.FindMember(of_each ? type.children()[0].type : type, owner, name);
    if (!index) return NullOf(TypeId::kNull);
    return Call(of_each ? BindMemberOfEach(type, *index) : BindRowMember(type, *index), {&value, 1}, site);
  };
  if (scope_.IsAbsent(type)) return NullOf(type);
  if (step.member != nullptr) {
    if (type.id() != TypeId::kMap) return member(*step.member);
    const Operand key{NameAsConstant(type.children()[0].type, *step.member), &site};
    return Call(BindMapValue(type), std::array{value, key}, site);
  }
  if (type.id() == TypeId::kRow && step.index->kind == ExprKind::kString) {
    return member({.text = step.index->text, .offset = step.index->offset, .any_case = scope_.is_sparks()});
  }
  if (type.id() != TypeId::kArray && type.id() != TypeId::kMap) {
    throw QueryError(
        step.index->offset,
        fmt::format(R"("{}" takes no subscript: it is of type {}, not an array, a map or json{})", owner,
                    type.ToString(), type.id() == TypeId::kString ? "; CAST text that is JSON AS JSON" : ""));
  }
  const std::array operands{value, ConvertKey(Bind(*step.index), type)};
  const Counting counting = site.is_flinks() ? Counting::kFromOneOrEnd : Counting::kFromZero;
  return Call(type.id() == TypeId::kMap ? BindMapValue(type) : BindArrayElement(type, counting), operands, site);
}

/// `field` is the column or member that the value is, if it is one.
ExpressionPtr ExpressionBinder::BindJsonSteps(const Operand& value, const std::optional<FieldPath>& field,
                                              std::span<const Step> steps, const Expr& site) {
  std::vector<Operand> operands{value};
  std::vector<JsonPath::Key> keys;
  for (const Step& step : steps) {
    Operand key =
        step.member != nullptr ? Operand{NameAsConstant(TypeId::kString, *step.member), &site} : Bind(*step.index);
    if (key.type().IsJson() || !(key.type().IsInteger() || key.type().id() == TypeId::kString)) {
      if (key.type().id() != TypeId::kNull) {
        throw QueryError(key.source->offset,
                         fmt::format("a subscript of json is an integer or text, but {} is of type {}; CAST it",
                                     Describe(*key.source), key.type().ToString()));
      }
      key = Convert(key, TypeId::kString);
    }
    std::optional<JsonPath::Key> constant = ConstantJsonKey(*key.expression);
    operands.push_back(std::move(key));
    if (constant) {
      keys.push_back(*std::move(constant));
    } else if (&step != &steps.back()) {  // An index that varies is quick only as a call's last step.
      operands = {Operand{Call(BindJsonAccess(), operands, site), &site}};
    }
  }
  if (field && keys.size() == steps.size()) return scope_.ReadJson(*field, JsonPath(keys));
  return Call(BindJsonAccess(), operands, site);
}

/// An integer stays as wide as it is, since all are stored alike: a key beyond the map's type is merely absent.
ExpressionBinder::Operand ExpressionBinder::ConvertKey(const Operand& key, const Type& collection) {
  const bool is_array = collection.id() == TypeId::kArray;
  const Type wanted = is_array ? TypeId::kBigInt : collection.children()[0].type;
  const Type& type = key.type();
  if (type.IsInteger() && wanted.IsInteger()) return key;
  const bool converts = type == wanted || type.id() == TypeId::kNull || type.id() == TypeId::kString ||
                        (wanted.id() == TypeId::kString && !type.IsNested()) ||
                        (type.IsNumeric() && wanted.IsNumeric() && !wanted.IsInteger());
  if (converts) return Convert(key, wanted.IsInteger() ? TypeId::kBigInt : wanted);
  throw QueryError(key.source->offset,
                   fmt::format("{} of {} cannot be {}, which is of type {}", is_array ? "an index" : "a key",
                               collection.ToString(), Describe(*key.source), type.ToString()));
}

ExpressionBinder::Operand ExpressionBinder::ConvertCollection(const Operand& operand, ParameterKind kind,
                                                              std::string_view function) {
  const Type& type = operand.type();
  const bool takes_array = kind != ParameterKind::kMap;
  const bool takes_map = kind == ParameterKind::kMap || kind == ParameterKind::kArrayOrMap;
  if (takes_map && type.id() == TypeId::kMap) return operand;
  const bool is_open = type.IsJson() || type.id() == TypeId::kNull;
  if (is_open && !takes_array) return Convert(operand, Type::Map(TypeId::kString, type));
  if (!is_open && !(takes_array && type.id() == TypeId::kArray)) {
    throw QueryError(operand.source->offset,
                     fmt::format("{} needs {} here, but {} is of type {}", function,
                                 !takes_map ? "an array" : (takes_array ? "an array or a map" : "a map"),
                                 Describe(*operand.source), type.ToString()));
  }
  if (kind == ParameterKind::kTextArray) return Convert(operand, Type::Array(TypeId::kString));
  return is_open ? Convert(operand, Type::Array(type)) : operand;
}

ExpressionPtr ExpressionBinder::BindCollection(const Expr& expr, ParameterKind kind, std::string_view function) {
  Operand operand = Bind(expr);
  const bool is_collection = operand.type().id() == TypeId::kArray || operand.type().id() == TypeId::kMap;
  return ConvertCollection(operand, is_collection ? ParameterKind::kArrayOrMap : kind, function).expression;
}

/// Gives a common type to the operands from `first` on, at that distance from each other.
void ExpressionBinder::ConvertAlike(std::span<Operand> operands, size_t first, size_t distance, bool are_keys) {
  std::vector<OperandType> types;
  for (size_t i = first; i < operands.size(); i += distance) types.push_back(TypeOf(operands[i]));
  Type common = (scope_.is_sparks() ? SparkCommonType : CommonType)(types).value_or(TypeId::kString);
  if (are_keys && common.IsJson()) common = TypeId::kString;
  for (size_t i = first; i < operands.size(); i += distance) operands[i] = Convert(operands[i], common);
}

void ExpressionBinder::ConvertSearch(Operand& array, Operand& value) {
  const OperandType element{array.type().children()[0].type};
  const std::optional<BinaryTypes> types = scope_.is_sparks() ? SparkComparisonTypes("=", element.type, value.type())
                                                              : ComparisonTypes(element, TypeOf(value));
  if (!types) {
    throw QueryError(value.source->offset,
                     fmt::format("{} ({}) cannot be compared with the elements of {}", Describe(*value.source),
                                 value.type().ToString(), array.type().ToString()));
  }
  array = Convert(array, Type::Array(types->left));
  value = Convert(value, types->right);
}

ExpressionPtr ExpressionBinder::BindCollectionCall(const BuiltinFunction& function, const Expr& expr) {
  std::vector<Operand> operands = BindAll(expr.operands);
  const size_t count = function.parameters.size();
  for (size_t i = 0; i < std::min(count, operands.size()); ++i) {
    ParameterKind kind = function.parameters[i];
    switch (kind) {
      case ParameterKind::kAlike:
        ConvertAlike(operands, i, count, /*are_keys=*/count == 2 && i == 0);
        break;
      case ParameterKind::kElement:
        ConvertSearch(operands[0], operands[i]);
        break;
      case ParameterKind::kKey:
        operands[i] = ConvertKey(operands[i], operands[0].type());
        break;
      case ParameterKind::kArrayOrMap:
        // With a key that is text, json is an object.
        if (operands[i].type().IsJson() && operands.size() > 1 && operands[1].type() == TypeId::kString) {
          kind = ParameterKind::kMap;
        }
        [[fallthrough]];
      case ParameterKind::kArray:
      case ParameterKind::kTextArray:
      case ParameterKind::kMap:
        operands[i] = ConvertCollection(operands[i], kind, function.name());
        break;
      default:
        operands[i] = ConvertArgument(operands[i], kind, function.name());
    }
  }
  return CallBuiltin(function, operands, expr);
}

}  // namespace etl::sql

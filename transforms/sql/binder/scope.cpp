#include "transforms/sql/binder/scope.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "engine/data/text.h"
#include "transforms/columns.h"
#include "transforms/sql/binder/fields.h"
#include "transforms/sql/query_error.h"

namespace etl::sql {

Scope::Scope(const Table& table, std::vector<std::string> table_names, const Select& select)
    : table_(table),
      table_names_(std::move(table_names)),
      views_(select.views),
      is_sparks_(select.dialect == Dialect::kSpark),
      may_lack_members_(is_sparks_ || table.open || select.reads_open) {
  for (const Field& field : table.columns) columns_.push_back({field});
  for (size_t i = 0; i < views_.size(); ++i) {
    for (const Name& name : views_[i].columns) columns_.push_back({{.name = name.text}, i + 1});
  }
}

bool Scope::NamesTable(const Name& name) const {
  return std::ranges::any_of(table_names_, [&](const auto& known) { return EqualsIgnoringCase(known, name.text); });
}

size_t Scope::AddShared(Field field) {
  columns_.push_back({std::move(field)});
  return columns_.size() - 1;
}

size_t Scope::LevelOf(const Expr& expr) const {
  if (views_.empty()) return 0;
  if (expr.kind == ExprKind::kColumn) {
    std::span<const Name> names = expr.names;
    const std::optional<size_t> column = Locate(names);
    return column ? columns_[*column].level : 0;
  }
  size_t level = 0;
  for (const Expr& operand : expr.operands) level = std::max(level, LevelOf(operand));
  return level;
}

std::optional<size_t> Scope::Find(const Name& name) const {
  const std::optional<size_t> input = FindNamed(table_.columns, name);
  if (input && view_ == 0 && !is_sparks_) return input;
  std::optional<size_t> found;
  for (size_t i = table_.columns.size(); i < columns_.size(); ++i) {
    const auto& [field, level] = columns_[i];
    const bool is_visible = view_ == 0 ? level > 0 : level < view_;
    if (is_visible && Means(name, field.name) && (!found || level > columns_[*found].level)) found = i;
  }
  return found ? found : input;
}

std::optional<size_t> Scope::Locate(std::span<const Name>& names) const {
  const std::optional<size_t> column = Find(names[0]);
  if (names.size() == 1) return column;
  for (size_t i = columns_.size(); i-- > table_.columns.size();) {
    const auto& [field, level] = columns_[i];
    if (level == 0 || (view_ > 0 && level >= view_) || !Means(names[1], field.name)) continue;
    if (const auto& alias = views_[level - 1].alias; alias && EqualsIgnoringCase(alias->text, names[0].text)) {
      names = names.subspan(1);
      return i;
    }
  }
  // A column that may have members wins over a table of the same name.
  const auto has_members = [](const Entry& entry) {
    return entry.level > 0 || entry.field.type.IsNested() || entry.field.type.IsJson();
  };
  if (!NamesTable(names[0]) || (column && has_members(columns_[*column]))) return column;
  names = names.subspan(1);
  return FindNamed(table_.columns, names[0]);
}

void Scope::FailUnknown(std::span<const Name> names) const {
  const Name& first = names.front();
  std::vector<Field> known;
  for (size_t i = 0; i < columns_.size(); ++i) {
    if (Find({columns_[i].field.name}) == i) known.push_back(columns_[i].field);
  }
  std::string dotted = first.text;
  for (const Name& name : names.subspan(1)) dotted += "." + name.text;
  std::string hint = SuggestField(first.text, known);
  if (FindField(known, dotted)) {
    hint = fmt::format("; write `{}` for the column with that whole name", dotted);
  } else if (first.quoted && !is_sparks_ && names.size() == 1 && !hint.ends_with('?')) {
    hint += "; text goes in single quotes";
  }
  throw QueryError(first.offset, fmt::format("the input has no column \"{}\"{}", first.text, hint));
}

Scope::Reference Scope::Resolve(std::span<const Name> names) const {
  const std::optional<size_t> column = Locate(names);
  if (!column) {
    if (!table_.open) FailUnknown(names);
    WarnOfMissingField(names[0].text);
    return {};
  }
  Reference reference{.path = {*column}, .field = &field(*column)};
  for (; names.size() > 1; names = names.subspan(1)) {
    const Type& type = reference.field->type;
    if (type.id() == TypeId::kMap || type.IsJson()) break;
    if (is_sparks_ && type.id() == TypeId::kArray) break;
    const std::optional<size_t> member = FindMember(type, names[0].text, names[1]);
    if (!member) return {};
    reference.path.push_back(*member);
    reference.field = &type.children()[reference.path.back()];
  }
  reference.rest = names.subspan(1);
  return reference;
}

ExpressionPtr Scope::Read(const FieldPath& path, const Type& type, bool computed_on) {
  auto input = std::ranges::find(inputs_, path, &InputSlot::path);
  if (input == inputs_.end()) input = inputs_.insert(input, {path, NewSlot()});
  input->computed_on |= computed_on;
  return MakeSlotReader(input->slot, type);
}

ExpressionPtr Scope::ReadJson(const FieldPath& path, JsonPath part) {
  auto known = std::ranges::find(json_fields_, path, [](const auto& pair) { return pair.first; });
  if (known == json_fields_.end()) {
    const auto json = std::make_shared<JsonField>(Read(path, Type::Json(), true), field(path.front()).name);
    known = json_fields_.emplace(known, path, json);
  }
  return JsonField::AddPath(known->second, std::move(part), NewSlot());
}

bool Scope::IsAbsent(const Type& type) const { return may_lack_members_ && type.id() == TypeId::kNull; }

std::optional<size_t> Scope::FindMember(const Type& type, const std::string& owner, const Name& member) const {
  const bool is_row = type.id() == TypeId::kRow;
  if (const auto index = is_row ? FindNamed(type.children(), member) : std::nullopt) return index;
  if (IsAbsent(type)) return std::nullopt;
  // In Spark, a field that has been null in all rows so far is a string.
  if ((is_row && may_lack_members_) || (is_sparks_ && type == TypeId::kString)) {
    WarnOfMissingField(owner + "." + member.text);
    return std::nullopt;
  }
  if (!is_row) {
    const std::string_view hint = type.id() == TypeId::kArray ? "; take an element with [0], or all with LATERAL VIEW"
                                  : type.id() == TypeId::kString ? "; CAST text that is JSON AS JSON"
                                                                 : "";
    throw QueryError(member.offset, fmt::format(R"("{}" has no member "{}": it is of type {}, not a row or a map{})",
                                                owner, member.text, type.ToString(), hint));
  }
  throw QueryError(member.offset, fmt::format(R"("{}" has no member "{}"{})", owner, member.text,
                                              SuggestField(member.text, type.children())));
}

}  // namespace etl::sql

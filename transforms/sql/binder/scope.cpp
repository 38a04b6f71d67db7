#include "transforms/sql/binder/scope.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "engine/data/text.h"
#include "transforms/columns.h"
#include "transforms/sql/functions/builtin.h"
#include "transforms/sql/query_error.h"

namespace etl::sql {
namespace {

[[noreturn]] void FailUnknownColumn(const Table& table, std::span<const Name> names) {
  const Name& first = names.front();
  // These functions alone may be written without parentheses.
  if (!first.quoted && AsciiUpper(first.text).starts_with("CURRENT_"))
    RefuseUnsupportedFunction(first.text, first.offset);
  std::string dotted = first.text;
  for (const Name& name : names.subspan(1)) dotted += "." + name.text;
  std::string hint = SuggestField(first.text, table.columns);
  if (FindField(table.columns, dotted)) {
    hint = fmt::format("; write `{}` for the column with that whole name", dotted);
  } else if (first.quoted && names.size() == 1 && !hint.ends_with('?')) {
    hint += "; text goes in single quotes";
  }
  throw QueryError(first.offset, fmt::format("the input has no column \"{}\"{}", first.text, hint));
}

}  // namespace

Scope::Scope(const Table& table, std::vector<std::string> table_names)
    : table_(table), table_names_(std::move(table_names)) {}

bool Scope::NamesTable(const Name& name) const {
  return std::ranges::any_of(table_names_, [&](const auto& known) { return EqualsIgnoringCase(known, name.text); });
}

Scope::Reference Scope::Resolve(std::span<const Name> names) const {
  std::optional<size_t> column = FindField(table_.columns, names[0].text);
  // A column with members wins over a table of the same name.
  if (names.size() > 1 && NamesTable(names[0]) && !(column && table_.columns[*column].type.IsNested())) {
    names = names.subspan(1);
    column = FindField(table_.columns, names[0].text);
  }
  if (!column) FailUnknownColumn(table_, names);
  Reference reference{.path = {*column}, .field = &table_.columns[*column]};
  for (; names.size() > 1 && reference.field->type.id() != TypeId::kMap; names = names.subspan(1)) {
    reference.path.push_back(RequireMember(reference.field->type, names[0], names[1]));
    reference.field = &reference.field->type.children()[reference.path.back()];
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

size_t RequireMember(const Type& type, const Name& owner, const Name& member) {
  if (type.id() != TypeId::kRow) {
    throw QueryError(member.offset, fmt::format(R"("{}" has no member "{}": it is of type {}, not a row or a map)",
                                                owner.text, member.text, type.ToString()));
  }
  if (const auto index = FindField(type.children(), member.text)) return *index;
  throw QueryError(member.offset, fmt::format(R"("{}" has no member "{}"{})", owner.text, member.text,
                                              SuggestField(member.text, type.children())));
}

}  // namespace etl::sql

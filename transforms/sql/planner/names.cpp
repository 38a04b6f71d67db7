#include "transforms/sql/planner/names.h"

#include <fmt/core.h>

#include <algorithm>

#include "config/suggest.h"
#include "engine/data/text.h"
#include "transforms/columns.h"
#include "transforms/sql/binder/fields.h"
#include "transforms/sql/query_error.h"

namespace etl::sql::planner {
namespace {

/// The columns of a table, or with none those that need no table.
bool IsIn(const VisibleColumn& column, const Name* table) {
  return table != nullptr ? EqualsIgnoringCase(column.table, table->text) : !column.needs_table;
}

bool IsOpen(const Names& names, const Name* table) {
  return std::ranges::any_of(names, [&](const VisibleColumn& column) { return column.is_rest && IsIn(column, table); });
}

[[noreturn]] void FailAmbiguous(const Name& name, const VisibleColumn& one, const VisibleColumn& other) {
  const bool told_apart = !one.table.empty() && !other.table.empty() && !EqualsIgnoringCase(one.table, other.table);
  throw QueryError(name.offset,
                   fmt::format(R"(the column "{}" is ambiguous; {})", name.text,
                               told_apart ? fmt::format("write {0}.{2} or {1}.{2}", one.table, other.table, name.text)
                                          : "give each table an alias, and each of its columns a name of its own"));
}

const VisibleColumn* FindOnly(const Names& names, const Name* table, const Name& name) {
  const bool is_spelt_so = std::ranges::any_of(
      names, [&](const VisibleColumn& column) { return column.name == name.text && IsIn(column, table); });
  const VisibleColumn* found = nullptr;
  for (const VisibleColumn& column : names) {
    if (!(is_spelt_so ? column.name == name.text : Means(name, column.name)) || !IsIn(column, table)) continue;
    if (found != nullptr) FailAmbiguous(name, *found, column);
    found = &column;
  }
  return found;
}

bool MayHaveMember(const Type& type, const Name& member) {
  return type.id() == TypeId::kRow ? FindNamed(type.children(), member).has_value() : type.id() != TypeId::kArray;
}

std::string SuggestTable(const Names& names, const Name& table) {
  std::vector<std::string> tables;
  for (const VisibleColumn& column : names) {
    if (!column.table.empty()) tables.push_back(column.table);
  }
  return DidYouMean(table.text, tables);
}

}  // namespace

const VisibleColumn* FindVisible(const Names& names, std::span<const Name>& path, const Columns& columns) {
  if (path.size() == 1 || !HasTable(names, path[0])) return FindOnly(names, nullptr, path[0]);
  // As in a query without state, a column that may have that member wins over a table of the same name.
  const auto is_namesake = [&](const VisibleColumn& column) {
    return Means(path[0], column.name) && !column.needs_table && columns.HasMembers(column.column);
  };
  const auto namesake = std::ranges::find_if(names, is_namesake);
  if (std::ranges::count_if(names, is_namesake) == 1 && MayHaveMember(columns.type(namesake->column), path[1])) {
    return FindOnly(names, nullptr, path[0]);
  }
  const VisibleColumn* found = FindOnly(names, &path[0], path[1]);
  if (found == nullptr && namesake != names.end()) return FindOnly(names, nullptr, path[0]);
  if (found == nullptr && IsOpen(names, &path[0])) return nullptr;
  if (found == nullptr) FailUnknownColumn(names, path);
  path = path.subspan(1);
  return found;
}

bool HasTable(const Names& names, const Name& table) {
  return std::ranges::any_of(names, [&](const VisibleColumn& column) { return IsIn(column, &table); });
}

std::optional<Expr> AsMissingColumn(const Names& names, std::span<const Name> path) {
  const Name* table = path.size() > 1 && HasTable(names, path[0]) ? &path[0] : nullptr;
  if (!IsOpen(names, table)) return std::nullopt;
  Expr null{.kind = ExprKind::kNull, .offset = path[0].offset};
  if (table != nullptr) path = path.subspan(1);
  WarnOfMissingField(path[0].text);
  for (const Name& name : path) null.text += (null.text.empty() ? "" : ".") + name.text;
  return null;
}

void FailUnknownColumn(const Names& names, std::span<const Name> path) {
  const Name* table = path.size() > 1 && HasTable(names, path[0]) ? &path[0] : nullptr;
  const Name& name = path[table != nullptr ? 1 : 0];
  std::vector<Field> known;
  for (const VisibleColumn& column : names) {
    if (!column.is_rest && IsIn(column, table) && !FindField(known, column.name))
      known.push_back({.name = column.name});
  }
  std::string hint = SuggestField(name.text, known);
  if (table != nullptr) {
    throw QueryError(name.offset, fmt::format(R"("{}" has no column "{}"{})", table->text, name.text, hint));
  }
  if (path.size() > 1) {
    if (!hint.ends_with('?')) hint = SuggestTable(names, name);
    throw QueryError(name.offset, fmt::format(R"(there is no table or column "{}" here{})", name.text, hint));
  }
  if (name.quoted && !name.any_case && !hint.ends_with('?')) hint += "; text goes in single quotes";
  throw QueryError(name.offset, fmt::format(R"(the input has no column "{}"{})", name.text, hint));
}

Names ExpandStar(const Names& names, const Expr& star) {
  const Name* table = star.names.empty() ? nullptr : &star.names[0];
  if (table != nullptr && !HasTable(names, *table)) {
    throw QueryError(star.offset,
                     fmt::format(R"(there is no table "{}" here{})", table->text, SuggestTable(names, *table)));
  }
  Names expanded = names;
  std::erase_if(expanded, [&](const VisibleColumn& column) { return column.hidden || !IsIn(column, table); });
  return expanded;
}

}  // namespace etl::sql::planner

#include "transforms/sql/binder/fields.h"

#include <fmt/core.h>

#include <mutex>
#include <set>

#include "engine/data/text.h"
#include "engine/log.h"
#include "transforms/sql/parser/printer.h"
#include "transforms/sql/query_error.h"

namespace etl::sql {

bool Means(const Name& name, std::string_view called) {
  return name.any_case ? EqualsIgnoringCase(name.text, called) : name.text == called;
}

std::optional<size_t> FindNamed(std::span<const Field> fields, const Name& name) {
  std::optional<size_t> found = FindField(fields, name.text);
  if (found || !name.any_case) return found;
  for (size_t i = 0; i < fields.size(); ++i) {
    if (!Means(name, fields[i].name)) continue;
    if (found) {
      throw QueryError(name.offset, fmt::format(R"("{}" is ambiguous; write {} or {})", name.text, fields[*found].name,
                                                fields[i].name));
    }
    found = i;
  }
  return found;
}

std::span<const Field> MembersOfStar(const Type& row, const Expr& star) {
  if (row.id() == TypeId::kRow) return row.children();
  if (row.id() == TypeId::kNull) return {};
  throw QueryError(star.offset, fmt::format("{} is of type {}; only a table, a view or a row can come before .*",
                                            Describe(star), row.ToString()));
}

void WarnOfMissingField(const std::string& name) {
  static std::mutex mutex;
  static std::set<std::string> warned;
  const std::scoped_lock lock(mutex);
  if (warned.insert(name).second) LogWarning("no row has had the field {} so far; it is null until one does", name);
}

}  // namespace etl::sql

#include "interop/flink/keys.h"

#include <algorithm>

#include "interop/flink/casts.h"

namespace etl::flink {
namespace {

bool HasFloatOrMap(const Type& type) {
  return type.IsFloating() || type.id() == TypeId::kMap ||
         std::ranges::any_of(type.children(), HasFloatOrMap, &Field::type);
}

}  // namespace

std::vector<std::string> SqlOf(const Rows& rows, std::span<const std::string> columns) {
  std::vector<std::string> texts;
  for (const std::string& column : columns) {
    if (std::ranges::count(texts, rows.at(column).sql) == 0) texts.push_back(rows.at(column).sql);
  }
  return texts;
}

std::string PartitionClause(const Rows& rows, std::span<const std::string> columns) {
  Rows keyed = rows;
  MakeKeys(keyed, columns);
  return columns.empty() ? "" : "PARTITION BY " + Joined(SqlOf(keyed, columns)) + ' ';
}

Value AsKey(const Value& value) {
  if (!HasFloatOrMap(value.type)) return value;
  if (value.type.IsNested()) throw Unsupported("a key of type " + value.type.ToString());
  return {Fill("CASE WHEN @0 = 0 THEN @1 ELSE @0 END", {value.Atom(), PlainCast("0", value.type).sql}), value.type};
}

void MakeKeys(Rows& rows, std::span<const std::string> columns) {
  for (const std::string& column : columns) rows.Put(column, AsKey(rows.at(column)));
}

}  // namespace etl::flink

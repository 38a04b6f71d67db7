#include "transforms/columns.h"

#include <fmt/core.h>

#include <algorithm>

#include "config/suggest.h"

namespace etl {

size_t RequireColumn(const Table& table, const Located<std::string>& name) {
  if (const auto index = FindField(table.columns, name.value)) return *index;
  throw JobError(name.where,
                 fmt::format("the input has no column \"{}\"{}", name.value, SuggestField(name.value, table.columns)));
}

std::string SuggestField(std::string_view name, std::span<const Field> fields) {
  constexpr size_t kMostListed = 20;
  std::string suggestion = DidYouMean(name, FieldNames(fields));
  if (!suggestion.empty()) return suggestion;
  for (const Field& field : fields.first(std::min(fields.size(), kMostListed))) {
    suggestion += (suggestion.empty() ? "; it has " : ", ") + field.name;
  }
  return fields.size() > kMostListed ? suggestion + ", ..." : suggestion;
}

size_t PutStringColumn(Table& table, const std::string& name) {
  const size_t index = FindField(table.columns, name).value_or(table.columns.size());
  if (index == table.columns.size()) table.columns.emplace_back();
  Field& field = table.columns[index];
  field = {.name = name, .type = TypeId::kString, .comment = field.comment};
  return index;
}

FieldUse UseOfRewrite(const FieldUse& output_use, size_t input_columns, size_t read, std::span<const size_t> written) {
  FieldUse use;
  for (size_t column = 0; column < input_columns; ++column) {
    if (std::ranges::find(written, column) == written.end()) use.Add(column, output_use.member(column));
  }
  use.Add(read, FieldUse::Whole());  // Even if nothing reads the result, since its value can fail a row.
  return use;
}

Batch DropFailed(Batch batch, const RowErrors& errors) {
  if (errors.empty()) return batch;
  return batch.Select(errors.Survivors(batch.size()));
}

}  // namespace etl

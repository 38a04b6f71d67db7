#include <utility>

#include "transforms/sql/functions/nested_columns.h"
#include "transforms/sql/functions/operators.h"

namespace etl::sql {
namespace {

/// Of two equal keys, the last wins.
RowIndex FindEntry(const Column& maps, const Column& wanted, size_t row) {
  if (wanted.IsNull(row)) return kNullRow;
  const Column& keys = *maps.child(0);
  const std::string_view key = IdentityOf(wanted, row);
  const auto entries = maps.Get<Range>(row);
  for (RowIndex entry = entries.end; entry-- > entries.begin;) {
    if (IdentityOf(keys, entry) == key && !keys.IsNull(entry)) return entry;
  }
  return kNullRow;
}

}  // namespace

FunctionPtr BindMapValue(const Type& map) {
  return ColumnFunction(map.children()[1].type, [](const Type&, Columns arguments, size_t rows, RowErrors&) {
    std::vector<RowIndex> entries(rows);
    for (size_t row = 0; row < rows; ++row) entries[row] = FindEntry(*arguments[0], *arguments[1], row);
    return GatherOrNull(*arguments[0]->child(1), entries);
  });
}

FunctionPtr BindMapContainsKey() {
  return ColumnFunction(TypeId::kBoolean, [](const Type& type, Columns arguments, size_t rows, RowErrors&) {
    ColumnBuilder found(type, rows);
    for (size_t row = 0; row < rows; ++row) {
      if (arguments[0]->IsNull(row) || arguments[1]->IsNull(row)) {
        found.AppendNull();
      } else {
        found.Append(FindEntry(*arguments[0], *arguments[1], row) != kNullRow);
      }
    }
    return found.Finish();
  });
}

FunctionPtr BindArrayElement(const Type& array, Counting counting) {
  return ColumnFunction(array.children()[0].type,
                        [counting](const Type&, Columns arguments, size_t rows, RowErrors& errors) {
                          const auto ranges = arguments[0]->View<Range>();
                          const auto indexes = arguments[1]->View<int64_t>();
                          std::vector<RowIndex> places(rows, kNullRow);
                          for (size_t row = 0; row < rows; ++row) {
                            if (ranges.IsNull(row) || indexes.IsNull(row)) continue;
                            const int64_t size = ranges[row].end - ranges[row].begin;
                            int64_t index = indexes[row];
                            if (counting == Counting::kFromOneOrEnd) {
                              if (index == 0) errors.Add(row, "the first element is 1, and the last is -1");
                              index += index < 0 ? size : -1;
                            }
                            if (index >= 0 && index < size)
                              places[row] = ranges[row].begin + static_cast<RowIndex>(index);
                          }
                          return GatherOrNull(*arguments[0]->child(0), places);
                        });
}

FunctionPtr BindRowMember(const Type& row, size_t index) {
  return ColumnFunction(row.children()[index].type, [index](const Type&, Columns arguments, size_t, RowErrors&) {
    return arguments[0]->child(index);
  });
}

FunctionPtr BindMemberOfEach(const Type& array, size_t index) {
  return ColumnFunction(Type::Array(array.children()[0].type.children()[index].type),
                        [index](const Type& type, Columns arguments, size_t, RowErrors&) {
                          return WithElements(*arguments[0], type, {arguments[0]->child(0)->child(index)});
                        });
}

}  // namespace etl::sql

#include "transforms/sql/stateful/join/condition.h"

#include <numeric>
#include <utility>

#include "engine/plugin/text_budget.h"

namespace etl::sql::joins {

Condition::Condition(const Transform& condition, std::vector<Field> fields)
    : table_(std::make_shared<const Table>(Table{.columns = std::move(fields)})), bound_(condition.Bind(table_)) {}

std::vector<bool> Condition::Test(std::vector<ColumnPtr> columns, size_t pairs, RowErrors& errors) {
  std::vector<bool> holds(pairs);
  if (pairs > 0) TestPart(Batch(table_, std::move(columns), Origins::Numbered(nullptr, 0, pairs)), 0, holds, errors);
  return holds;
}

void Condition::TestPart(const Batch& pairs, size_t first, std::vector<bool>& holds, RowErrors& errors) {
  try {
    RowErrors failed;
    const Batch result = bound_->Apply(pairs, failed);
    for (const RowErrors::Error& error : failed.errors()) errors.Add(first + error.row, error.cause);
    if (result.empty() || result.column(0).type().id() == TypeId::kNull) return;
    const auto values = result.column(0).View<bool>();
    size_t place = 0;
    for (const RowIndex pair : failed.Survivors(pairs.size())) holds[first + pair] = values[place++];
  } catch (const BatchTooLarge&) {
    std::vector<RowIndex> all(pairs.size());
    std::iota(all.begin(), all.end(), RowIndex{0});
    const size_t half = all.size() / 2;
    TestPart(pairs.Select(std::span(all).first(half)), first, holds, errors);
    TestPart(pairs.Select(std::span(all).subspan(half)), first + half, holds, errors);
  }
}

}  // namespace etl::sql::joins

// Flink's datagen: a source of row numbers, from which SQL makes each column.

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "engine/data/number_text.h"
#include "engine/data/text.h"
#include "engine/data/values.h"
#include "interop/sql_file/connectors.h"

namespace etl::sql_file {
namespace {

constexpr int64_t kEndless = int64_t{1} << 40;  // The most that FakeSource gives.

std::string TakeBound(TableOptions& field, std::string_view key, const std::string& usual) {
  const std::optional<Node> bound = field.Take(key);
  if (bound && !ParseDigits(bound->text())) throw JobError(bound->where(), fmt::format("'{}' takes a number", key));
  return fmt::format("CAST({} AS DOUBLE)", SqlText(bound ? bound->text() : usual));
}

std::string RandomNumber(const Type& type, TableOptions& field) {
  constexpr int64_t kExactInDouble = int64_t{1} << 52;
  int64_t most = kExactInDouble;
  while (type.IsInteger() && !FitsInteger(type.id(), most)) most = (most - 1) / 2;
  if (type.id() == TypeId::kDecimal) {
    most = static_cast<int64_t>(std::min<double>(std::pow(10, type.precision() - type.scale()) - 1, kExactInDouble));
  }
  const std::string least = TakeBound(field, "min", std::to_string(-most));
  const std::string span = fmt::format("{} - {}", TakeBound(field, "max", std::to_string(most)), least);
  return type.IsInteger() ? fmt::format("{} + FLOOR(RAND() * ({} + 1))", least, span)
                          : fmt::format("{} + RAND() * ({})", least, span);
}

std::string RandomValue(const DeclaredColumn& column, TableOptions& field) {
  constexpr int64_t kDigestDigits = 32;
  const Type& type = column.type;
  if (type.IsNumeric()) return RandomNumber(type, field);
  if (type.IsNested())
    throw JobError(column.name.where, "datagen makes no nested values here; compute them from others");
  if (type.id() == TypeId::kBoolean) return "RAND() < 0.5";
  if (type.id() == TypeId::kString || type.id() == TypeId::kBytes) {
    const int64_t length = field.TakeNumber("length").value_or(100);
    return fmt::format("LEFT(REPEAT(MD5(UUID()), {}), {})", length / kDigestDigits + 1, length);
  }
  return fmt::format("DATEADD(NOW(), -RAND() * {}, 'MILLISECOND')", field.TakeMillis("max-past").value_or(0));
}

}  // namespace

Reading ReadDatagen(const DeclaredTable& table, TableOptions& options) {
  const Location& where = table.name.where;
  Reading reading{.rows_per_second = options.TakeNumber("rows-per-second").value_or(10'000)};
  int64_t rows = options.TakeNumber("number-of-rows").value_or(kEndless);
  for (const DeclaredColumn& column : table.columns) {
    if (!column.is_physical()) continue;
    TableOptions field(options.TakeAll(fmt::format("fields.{}.", column.name.value)).ToNode());
    std::string value;
    if (field.TakeChoice("kind", {{"random", ""}, {"sequence", "sequence"}}).empty()) {
      value = RandomValue(column, field);
    } else {
      const std::optional<int64_t> first = field.TakeNumber("start");
      const std::optional<int64_t> last = field.TakeNumber("end");
      if (!first || !last || *last < *first)
        throw JobError(column.name.where, "a sequence needs a start, and an end that is no less");
      rows = static_cast<int64_t>(std::min<Int128>(rows, Int128{*last} - *first + 1));
      value = fmt::format("`row$` - 1 + {}", *first);
    }
    field.RefuseRest("the column " + Excerpt(column.name.value));
    reading.values[column.name.value] = SqlCast(value, column.type);
  }
  Block schema(where);
  schema.Set("fields", Block(where).Set("row$", "bigint"));
  schema.Set("primaryKey", Block(where).Set("columnNames", std::vector<std::string>{"row$"}));
  reading.steps.emplace_back("FakeSource", where).Set("schema", schema).SetNumber("row.num", rows);
  reading.steps.back().SetFlag("auto.increment.enabled", true).SetNumber("parallelism", 1);
  reading.is_bounded = rows < kEndless;
  return reading;
}

}  // namespace etl::sql_file

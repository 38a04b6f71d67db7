#include "connectors/jdbc/column_changes.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "connectors/jdbc/source/column_types.h"
#include "engine/data/text.h"
#include "engine/log.h"
#include "engine/run_error.h"

namespace etl::jdbc {
namespace {

/// The same column in the other version of the input: by its name, or else as renamed.
const Field* CounterpartOf(const Field& field, const Table& own, const Table& other) {
  if (const std::optional<size_t> place = FindField(other.columns, field.name)) return &other.columns[*place];
  const auto found = std::ranges::find_if(other.columns, [&](const Field& candidate) {
    return field.lineage && candidate.lineage == field.lineage && !FindField(own.columns, candidate.name);
  });
  return found == other.columns.end() ? nullptr : &*found;
}

bool IsWhole(const Type& type) { return type.IsInteger() || (type.id() == TypeId::kDecimal && type.scale() == 0); }

/// False only if widening the stored type would help.
bool HoldsAllOf(const Field& stored, const Field& field) {
  constexpr int kBigIntDigits = 19;
  const Type& type = field.type;
  if (type.IsFloating() && IsWhole(stored.type)) return false;  // MySQL would round.
  if (stored.type.IsInteger()) return type.IsInteger() ? stored.type.id() >= type.id() : type.id() != TypeId::kDecimal;
  if (stored.type.id() == TypeId::kFloat) return type.id() != TypeId::kDouble;
  if (stored.type.id() == TypeId::kDecimal) {
    const int whole_digits = type.IsInteger() ? kBigIntDigits : type.precision() - type.scale();
    return stored.type.scale() >= type.scale() && stored.type.precision() - stored.type.scale() >= whole_digits;
  }
  return stored.type != type || !stored.length || field.length.value_or(INT64_MAX) <= *stored.length;
}

class ColumnChanger {
 public:
  ColumnChanger(Connection& connection, const Settings& settings, TableInfo table)
      : connection_(connection),
        settings_(settings),
        dialect_(settings.endpoint.dialect),
        quoted_table_(QuoteName(dialect_, settings.table_name)),
        table_(std::move(table)) {}

  void Drop(const Field& before) {
    if (const ColumnInfo* column = Find(before.name)) Alter("DROP COLUMN " + QuoteName(dialect_, column->name));
  }

  /// The rows that are there get the value that the source's got.
  void Add(size_t place) {
    const Field& field = settings_.table.columns[place];
    if (Find(field.name)) return;
    std::string clause = fmt::format("ADD COLUMN {} {}", QuoteName(dialect_, field.name),
                                     ColumnTypesSql(dialect_, settings_.table, "")[place]);
    if (field.default_value) {
      const bool needs_expression = dialect_ == Dialect::kMySql && clause.ends_with("TEXT");
      const std::string value = QuoteText(dialect_, *field.default_value);
      clause += needs_expression ? fmt::format(" DEFAULT ({})", value) : " DEFAULT " + value;
    }
    Alter(clause);
  }

  void Change(const Field& before, size_t place) {
    const Field& field = settings_.table.columns[place];
    if (const ColumnInfo* old = Find(before.name); old && !Find(field.name)) {
      Alter(fmt::format("RENAME COLUMN {} TO {}", QuoteName(dialect_, old->name), QuoteName(dialect_, field.name)));
    }
    const ColumnInfo* column = Find(field.name);
    const bool grows = before.type != field.type || before.length != field.length;
    const bool frees = !before.nullable && field.nullable;
    if (!column || (!grows && !frees) || dialect_ == Dialect::kSqlite) return;
    const std::string name = QuoteName(dialect_, column->name);
    const std::optional<SourceColumn> stored =
        MapColumn(settings_.endpoint,
                  connection_.DescribeResult(fmt::format("SELECT {} FROM {} LIMIT 0", name, quoted_table_)).at(0));
    const bool widens = grows && stored && !HoldsAllOf(stored->field, field);
    // A captured column has been converted at its source too.
    if (widens && field.type.IsFloating() && IsWhole(stored->field.type) && !field.lineage) RequireFitForDouble(name);
    if (dialect_ == Dialect::kMySql) return ModifyOnMySql(*column, place, widens, frees);
    if (widens)
      Alter(fmt::format("ALTER COLUMN {} TYPE {}", name, ColumnTypesSql(dialect_, settings_.table, "")[place]));
    if (frees) Alter(fmt::format("ALTER COLUMN {} DROP NOT NULL", name));
  }

 private:
  void RequireFitForDouble(const std::string& column) {
    constexpr int64_t kExactLimit = int64_t{1} << 53;
    if (connection_
            .Execute(fmt::format("SELECT 1 FROM {0} WHERE {1} > {2} OR {1} < -{2} LIMIT 1", quoted_table_, column,
                                 kExactLimit))
            .empty())
      return;
    throw RunError(
        fmt::format("the column {} of {} now gets fractions, and a double would alter numbers that it holds; make it a "
                    "decimal with enough places, or a text",
                    column, quoted_table_));
  }

  /// MySQL takes the whole column anew.
  void ModifyOnMySql(const ColumnInfo& column, size_t place, bool widens, bool frees) {
    const auto quote = [](std::string_view text) { return QuoteText(Dialect::kMySql, text); };
    const std::vector<std::string> now =
        connection_
            .Execute(
                fmt::format("SELECT COLUMN_TYPE, COLLATION_NAME, IS_NULLABLE FROM information_schema.COLUMNS WHERE "
                            "TABLE_SCHEMA = {} AND TABLE_NAME = {} AND COLUMN_NAME = {}",
                            quote(settings_.table_name.schema), quote(settings_.table_name.name), quote(column.name)))
            .at(0);
    const std::string& collation = now.at(1);
    const bool not_null = now.at(2) == "NO";
    if (!widens && !(frees && not_null)) return;
    std::string type = widens ? ColumnTypesSql(dialect_, settings_.table, collation)[place] : now[0];
    if (!collation.empty() && !type.ends_with(collation)) type += " COLLATE " + collation;
    Alter(fmt::format("MODIFY COLUMN {} {} {}{} COMMENT {}", QuoteName(dialect_, column.name), type,
                      not_null && !frees ? "NOT NULL" : "NULL", column.counts_up ? " AUTO_INCREMENT" : "",
                      quote(column.comment)));
  }

  const ColumnInfo* Find(const std::string& name) const {
    auto found = std::ranges::find(table_.columns, name, &ColumnInfo::name);
    if (found == table_.columns.end()) {
      found = std::ranges::find_if(table_.columns,
                                   [&](const ColumnInfo& column) { return EqualsIgnoringCase(column.name, name); });
    }
    return found == table_.columns.end() ? nullptr : &*found;
  }

  /// Ends the life of all that Find gave.
  void Alter(const std::string& clause) {
    const std::string sql = fmt::format("ALTER TABLE {} {}", quoted_table_, clause);
    LogInfo("{}: {}", settings_.endpoint.Describe(), sql);
    connection_.Execute(sql);
    table_ = connection_.Describe(settings_.table_name).value_or(TableInfo());
  }

  Connection& connection_;
  const Settings& settings_;
  const Dialect dialect_;
  const std::string quoted_table_;
  TableInfo table_;
};

}  // namespace

void FollowColumnChanges(Connection& connection, const Settings& settings, const Table& before, const Table& after) {
  std::optional<TableInfo> table = connection.Describe(settings.table_name);
  if (!table) return;
  ColumnChanger changer(connection, settings, *std::move(table));
  for (size_t place = 0; place < after.columns.size(); ++place) {
    const Field* earlier = CounterpartOf(after.columns[place], after, before);
    earlier ? changer.Change(*earlier, place) : changer.Add(place);
  }
  for (const Field& field : before.columns) {
    const auto is_alike = [&](const Field& kept) { return EqualsIgnoringCase(kept.name, field.name); };
    if (!CounterpartOf(field, before, after) && std::ranges::none_of(after.columns, is_alike)) changer.Drop(field);
  }
}

}  // namespace etl::jdbc

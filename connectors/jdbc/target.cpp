#include "connectors/jdbc/target.h"

#include <absl/strings/str_join.h>
#include <fmt/core.h>

#include <algorithm>

#include "config/suggest.h"
#include "engine/data/text.h"
#include "engine/log.h"
#include "engine/run_error.h"

namespace etl::jdbc {
namespace {

constexpr std::string_view kStageOrder = R"("etl row")";

RunError TableError(const Settings& settings, std::string_view cause) {
  return RunError(
      fmt::format("{}: table {} {}", settings.endpoint.Describe(), Excerpt(settings.table_name.ToString()), cause));
}

bool Contains(const std::vector<std::string>& names, const std::string& name) {
  return std::ranges::find(names, name) != names.end();
}

/// Whether values that HashKeys tells apart stay apart in this column.
bool KeepsApart(Dialect dialect, const Type& type, const ColumnInfo& column) {
  using enum ColumnKind;
  constexpr int kMicroDigits = 6;
  const ColumnKind kind = column.kind;
  if (type.IsInteger() || type.id() == TypeId::kBoolean) {
    return kind == kInteger || kind == kBoolean || (kind == kDecimal && column.scale >= 0) ||
           (kind == kText && !column.blurs_values);
  }
  if (column.blurs_values) return false;
  switch (type.id()) {
    case TypeId::kString:
      return kind == kText || (kind == kBinary && dialect == Dialect::kMySql);
    case TypeId::kBytes:
      return kind == kBinary;
    case TypeId::kDecimal:
      return kind == kText || (kind == kDecimal && column.scale >= type.scale());
    case TypeId::kDate:
      return kind == kText || kind == kDate || kind == kTimestamp;
    case TypeId::kTime:
      return kind == kText || (kind == kTime && column.scale >= kMicroDigits);
    case TypeId::kTimestamp:
      return kind == kText || (kind == kTimestamp && column.scale >= kMicroDigits);
    default:
      return false;
  }
}

class WritePlanner {
 public:
  WritePlanner(const Settings& settings, const TableInfo& table, std::string_view sink_id)
      : settings_(settings),
        table_(table),
        dialect_(settings.endpoint.dialect),
        quoted_table_(QuoteName(dialect_, settings.table_name)),
        stage_(QuoteName(dialect_, TableName{"pg_temp", fmt::format("etl stage {}", sink_id)})),
        upsert_(settings.upsert) {}

  WritePlan Plan() && {
    if (settings_.dead_letters) RequireLetterColumns();
    MatchColumns();
    FindKey();
    ChooseRouting();
    WriteStatement();
    if (settings_.changes) PlanChanges();
    plan_.columns = std::move(names_);
    return std::move(plan_);
  }

 private:
  void WriteStatement() {
    if (dialect_ == Dialect::kMySql) {
      WriteMySqlStatement();
    } else if (dialect_ == Dialect::kPostgres) {
      WritePostgresStatement();
    } else {
      WriteSqliteStatement();
    }
  }

  void PlanChanges() {
    // MySQL's `has_triggers` only says that it may have some.
    const bool reaches_further =
        dialect_ == Dialect::kMySql ? table_.locks_further : table_.has_triggers || !table_.references.empty();
    ChangePlan& changes = plan_.changes.emplace(ChangePlan{.dialect = dialect_,
                                                           .table = quoted_table_,
                                                           .key = {.format = RowFormat::kSqliteParameters},
                                                           .keys_interact = reaches_further || HasRivalIndex()});
    for (const size_t place : settings_.key) {
      changes.key.slots.push_back(plan_.statement.slots[place]);
      changes.key.slots.back().identifies_row = true;
      changes.key_columns.push_back({*columns_[place], LikenessOf(place)});
    }
    if (!HasKeyIndex()) {
      plan_.single_writer_reason = "it has no unique index on the key";
    } else if (!upsert_ && !settings_.options.insert_only) {
      changes.insert = plan_.statement;
      upsert_ = true;
      WriteStatement();
    }
    changes.upserts = upsert_;
    changes.keys_stay = settings_.upserts_only;
  }

  KeyColumn::Likeness LikenessOf(size_t place) const {
    const Type& type = settings_.table.columns[place].type;
    const ColumnInfo& column = *columns_[place];
    if (KeepsApart(dialect_, type, column)) return KeyColumn::Likeness::kEqual;
    const bool is_text =
        type.id() == TypeId::kString && (column.kind == ColumnKind::kText || column.sql_type == "uuid");
    return is_text ? KeyColumn::Likeness::kSimilar : KeyColumn::Likeness::kAny;
  }

  /// A table from an earlier release lacks the columns that letters have gained since.
  void RequireLetterColumns() const {
    std::string statements;
    for (const Field& field : settings_.table.columns) {
      const auto is_it = [&](const ColumnInfo& column) { return EqualsIgnoringCase(column.name, field.name); };
      if (std::ranges::any_of(table_.columns, is_it)) continue;
      const std::string_view text = dialect_ == Dialect::kMySql ? "LONGTEXT" : "TEXT";
      statements += fmt::format(" ALTER TABLE {} ADD COLUMN {} {};", quoted_table_, QuoteName(dialect_, field.name),
                                field.type.IsInteger() ? "BIGINT" : text);
    }
    if (statements.empty()) return;
    throw TableError(
        settings_, "lacks columns of the dead letters; name another table, or keep its letters and run:" + statements);
  }

  void MatchColumns() {
    for (const Field& field : settings_.table.columns) {
      const ColumnInfo& column = FindTargetColumn(settings_, table_, field.name);
      if (Contains(names_, column.name)) {
        throw TableError(settings_, fmt::format("would get two columns of the input in {}", Excerpt(column.name)));
      }
      plan_.statement.slots.push_back(
          {.column = names_.size(), .field = field, .target = column.kind, .into_array = column.is_array});
      columns_.push_back(&column);
      names_.push_back(column.name);
    }
    for (const ColumnInfo& column : table_.columns) {
      if (column.not_null && !column.has_default && !table_.has_triggers && !Contains(names_, column.name)) {
        throw TableError(settings_, UnfilledColumnText(column.name));
      }
    }
  }

  bool HasKeyIndex() const {
    return std::ranges::any_of(table_.unique_indexes, [&](const UniqueIndex& index) {
      return index.can_upsert && std::ranges::is_permutation(index.columns, key_);
    });
  }

  void FindKey() {
    for (const size_t place : settings_.key) key_.push_back(names_[place]);
    if (!upsert_) return;
    if (HasKeyIndex()) {
      for (const size_t place : settings_.key) plan_.statement.slots[place].identifies_row = !settings_.key_may_be_null;
      return;
    }
    const std::string lack =
        fmt::format("has no primary key or unique index on exactly ({})", absl::StrJoin(key_, ", "));
    if (!settings_.key_is_optional) {
      throw TableError(settings_, lack + ", so an upsert could not find its row; add one, or change primary_keys");
    }
    plan_.warning =
        lack + ", the input's key, so rows are inserted and none is replaced; add one, or set enable_upsert = false";
    upsert_ = false;
    key_.clear();
  }

  /// Whether two rows with different keys can collide in some unique index.
  bool HasRivalIndex() const {
    return std::ranges::any_of(table_.unique_indexes, [&](const UniqueIndex& index) {
      const auto indexed = [&](const std::string& name) { return Contains(index.columns, name); };
      const auto always_new = [&](const ColumnInfo& column) {
        return column.counts_up && indexed(column.name) && !Contains(names_, column.name);
      };
      return !std::ranges::all_of(key_, indexed) && std::ranges::none_of(table_.columns, always_new);
    });
  }

  void ChooseRouting() {
    if (key_.empty()) return;
    for (const size_t place : settings_.key) {
      if (KeepsApart(dialect_, settings_.table.columns[place].type, *columns_[place]))
        plan_.routing_columns.push_back(place);
    }
    if (HasRivalIndex()) {
      plan_.single_writer_reason = "it has a second unique index";
    } else if (plan_.routing_columns.empty()) {
      plan_.single_writer_reason = "the types or collations of its key columns may take different values for one key";
    }
  }

  /// A key column is set too if the stored value may be spelt otherwise, or if another index may have found the row.
  std::string OnConflict() const {
    if (!upsert_) return "";
    const bool set_all = dialect_ == Dialect::kMySql && HasRivalIndex();
    std::vector<std::string> updated;
    for (const ColumnInfo* column : columns_) {
      const bool has_spellings = column->blurs_values || column->kind == ColumnKind::kOther ||
                                 (dialect_ == Dialect::kMySql && column->kind == ColumnKind::kText);
      if (set_all || has_spellings || !Contains(key_, column->name)) updated.push_back(column->name);
    }
    return OnConflictSql(dialect_, key_, updated);
  }

  std::string InsertInto() const {
    return fmt::format("INSERT INTO {} ({}) ", quoted_table_, QuoteNames(dialect_, names_));
  }

  void WriteMySqlStatement() {
    Statement& statement = plan_.statement;
    statement.format = RowFormat::kMySqlText;
    statement.sql = InsertInto() + "VALUES ";
    statement.mysql = {.pieces = std::vector<std::string>(names_.size() + 1, ","),
                       .tail = OnConflict(),
                       .many_rows = true,
                       .stores_zero = true};
    statement.mysql.pieces.front() = "(";
    statement.mysql.pieces.back() = ")";
  }

  void WriteSqliteStatement() {
    plan_.statement.format = RowFormat::kSqliteParameters;
    const std::vector<std::string> placeholders(names_.size(), "?");
    plan_.statement.sql = fmt::format("{}VALUES ({}){}", InsertInto(), absl::StrJoin(placeholders, ", "), OnConflict());
  }

  void WritePostgresStatement() {
    Statement& statement = plan_.statement;
    // The server reads the binary format faster, but only text lets it convert a value to its column's type.
    const bool binary = std::ranges::all_of(statement.slots, [](const Slot& slot) {
      return slot.field.type.id() == TypeId::kString && slot.target == ColumnKind::kText;
    });
    statement.format = binary ? RowFormat::kCopyBinary : RowFormat::kCopyText;
    const std::string_view source = binary ? "STDIN (FORMAT binary)" : "STDIN";
    const std::string columns = QuoteNames(dialect_, names_);
    const auto copy_into = [&](std::string_view table) {
      return fmt::format("COPY {} ({}) FROM {}", table, columns, source);
    };
    if (!upsert_) {
      statement.sql = copy_into(quoted_table_);
      return;
    }

    // The stage refuses what the table's columns refuse, so a bad row is found even if a later one has its key.
    std::string definitions;
    std::vector<std::string> members;
    for (const ColumnInfo* column : columns_) {
      const std::string name = QuoteName(dialect_, column->name);
      definitions +=
          fmt::format(", {} {}{}", name, column->sql_type, column->not_null && !table_.has_triggers ? " NOT NULL" : "");
      members.push_back(R"("etl next".)" + name);
    }
    statement.setup = fmt::format(
        "SET temp_buffers = '32MB'; SET work_mem = '32MB'; "
        "CREATE TEMPORARY TABLE {} ({} bigint GENERATED ALWAYS AS IDENTITY (CACHE 100000){}) ON COMMIT DELETE ROWS",
        stage_, kStageOrder, definitions);
    statement.sql = copy_into(stage_);
    statement.merge.clear_stage = fmt::format("TRUNCATE {}", stage_);

    const std::string insert = InsertInto() + "OVERRIDING SYSTEM VALUE";
    const std::string on_conflict = OnConflict();
    if (table_.has_triggers || table_.has_row_checks || HasRivalIndex() || settings_.key_may_be_null) {
      // Every row counts here, also one that a later row replaces. DISTINCT would take all nulls for one key.
      const std::string in_order = fmt::format("SELECT {} FROM {} ORDER BY {}", columns, stage_, kStageOrder);
      statement.merge.from_stage = fmt::format("{} {}{}", insert, in_order, on_conflict);
      statement.merge.with_repeats =
          "DO " +
          QuoteText(dialect_,
                    fmt::format(
                        R"(#variable_conflict use_column)"
                        "\n"
                        R"(DECLARE "etl next" record; BEGIN FOR "etl next" IN {} LOOP {} VALUES ({}){}; END LOOP; END)",
                        in_order, insert, absl::StrJoin(members, ", "), on_conflict));
    } else {
      const std::string key = QuoteNames(dialect_, key_);
      statement.merge.copy_new_keys = copy_into(quoted_table_);
      statement.merge.from_stage = fmt::format("{} SELECT {} FROM {}{}", insert, columns, stage_, on_conflict);
      statement.merge.with_repeats = fmt::format("{} SELECT DISTINCT ON ({}) {} FROM {} ORDER BY {}, {} DESC{}", insert,
                                                 key, columns, stage_, key, kStageOrder, on_conflict);
    }
  }

  const Settings& settings_;
  const TableInfo& table_;
  const Dialect dialect_;
  const std::string quoted_table_;
  const std::string stage_;
  bool upsert_;                             // Of the statement being written.
  std::vector<const ColumnInfo*> columns_;  // For each column of the input.
  std::vector<std::string> names_;          // Of columns_.
  std::vector<std::string> key_;
  WritePlan plan_;
};

bool HasRows(Connection& connection, const Settings& settings) {
  const std::string table = QuoteName(settings.endpoint.dialect, settings.table_name);
  return !connection.Execute(fmt::format("SELECT 1 FROM {} LIMIT 1", table)).empty();
}

void ApplyDataSaveMode(Connection& connection, const Settings& settings) {
  const Dialect dialect = settings.endpoint.dialect;
  const std::string table = QuoteName(dialect, settings.table_name);
  switch (settings.options.data_save_mode) {
    case DataSaveMode::kAppend:
    case DataSaveMode::kSkipUnlessEmpty:
      break;
    case DataSaveMode::kDropData:
      connection.Execute((dialect == Dialect::kSqlite ? "DELETE FROM " : "TRUNCATE TABLE ") + table);
      break;
    case DataSaveMode::kCustomSql:
      connection.Execute(settings.options.custom_sql.value);
      break;
    case DataSaveMode::kMustBeEmpty:
      RequireEmptyTable(connection, settings);
      break;
  }
}

}  // namespace

TableInfo OpenTable(Connection& connection, const Settings& settings, bool resumes,
                    const std::function<void(const TableInfo&)>& accept) {
  const SchemaSaveMode mode = settings.options.schema_save_mode;
  std::optional<TableInfo> table = connection.Describe(settings.table_name);
  if (table && mode == SchemaSaveMode::kRecreate && !resumes) {
    connection.Execute("DROP TABLE " + QuoteName(settings.endpoint.dialect, settings.table_name));
    table.reset();
  }
  if (!table) {
    RequireCreatingMode(settings);
    connection.Create(settings.table_name, settings.table);
    table = connection.Describe(settings.table_name);
    if (!table) throw TableError(settings, "is not visible to this account; grant it access");
  }
  accept(*table);
  if (!resumes) {
    PlanWrites(settings, *table);  // A job that cannot fill the table must not empty it.
    ApplyDataSaveMode(connection, settings);
  }
  return *std::move(table);
}

bool SkipsTable(Connection& connection, const Settings& settings) {
  return settings.options.data_save_mode == DataSaveMode::kSkipUnlessEmpty && HasRows(connection, settings);
}

void RequireCreatingMode(const Settings& settings) {
  const SchemaSaveMode mode = settings.options.schema_save_mode;
  if (mode == SchemaSaveMode::kCreateIfMissing || mode == SchemaSaveMode::kRecreate) return;
  throw TableError(settings, "does not exist, and schema_save_mode does not allow creating it");
}

void RequireEmptyTable(Connection& connection, const Settings& settings) {
  if (HasRows(connection, settings)) throw TableError(settings, "has rows, which the save mode forbids");
}

void CheckTransactions(const Settings& settings, const TableInfo& table, bool exactly_once) {
  if (table.transactional) return;
  if (exactly_once) {
    throw TableError(settings, fmt::format("has no transactions, so it cannot be written exactly once; {}",
                                           settings.endpoint.dialect == Dialect::kMySql
                                               ? "convert it with ALTER TABLE ... ENGINE=InnoDB"
                                               : "write to the database that holds its rows"));
  }
  Log(LogLevel::kWarning,
      TableError(settings, "has no transactions, so a batch that fails or is retried may be stored in part, or twice")
          .what());
}

const ColumnInfo& FindTargetColumn(const Settings& settings, const TableInfo& table, const std::string& name) {
  std::vector<std::string> names;
  std::vector<const ColumnInfo*> alike;
  for (const ColumnInfo& column : table.columns) {
    if (column.name == name) return column;
    if (EqualsIgnoringCase(column.name, name)) alike.push_back(&column);
    names.push_back(column.name);
  }
  if (alike.size() == 1) return *alike.front();
  const std::string hint = DidYouMean(name, names);
  throw TableError(settings, fmt::format("has no column {}{}", Excerpt(name),
                                         hint.empty() ? "; add it, or leave it out with a Sql transform" : hint));
}

std::string UnfilledColumnText(const std::string& column) {
  return fmt::format(
      "needs a value for column {}, which the input lacks; add it with a Sql transform, or give it a default",
      Excerpt(column));
}

WritePlan PlanWrites(const Settings& settings, const TableInfo& table, std::string_view sink_id) {
  return WritePlanner(settings, table, sink_id).Plan();
}

}  // namespace etl::jdbc

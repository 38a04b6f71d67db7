#include "connectors/jdbc/settings.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "config/spelling.h"
#include "config/suggest.h"
#include "connectors/jdbc/query.h"
#include "engine/data/text.h"
#include "engine/plugin/placeholders.h"

namespace etl::jdbc {
namespace {

std::string InCase(NameCase name_case, const std::string& name) {
  if (name_case == NameCase::kOriginal) return name;
  return name_case == NameCase::kUpper ? AsciiUpper(name) : absl::AsciiStrToLower(name);
}

std::vector<std::string> ChooseKey(const SinkOptions& options, const Table& input) {
  if (options.primary_keys.value.empty()) {
    return input.primary_key.empty() && !input.unique_keys.empty() ? input.unique_keys.front() : input.primary_key;
  }
  std::vector<std::string> key;
  for (const std::string& written : options.primary_keys.value) {
    const std::string filled = FillPlaceholders({written, options.primary_keys.where}, input);
    if (filled == written) {
      key.push_back(written);
    } else {
      for (const auto name : absl::StrSplit(filled, ',')) key.emplace_back(name);
    }
  }
  return key;
}

size_t FindKeyColumn(const std::string& name, const Table& input, const Location& where) {
  if (const auto exact = FindField(input.columns, name)) return *exact;
  const auto alike = [&](const Field& field) { return EqualsIgnoringCase(field.name, name); };
  if (std::ranges::count_if(input.columns, alike) == 1) {
    return std::ranges::find_if(input.columns, alike) - input.columns.begin();
  }
  throw JobError(PlaceOfItem(where, name), fmt::format("the key column {} is not in the sink's input{}", Excerpt(name),
                                                       DidYouMean(name, FieldNames(input.columns))));
}

void ResolveTable(const Table& input, InputKinds kinds, Settings& settings) {
  const SinkOptions& options = settings.options;
  Table& table = settings.table;
  table.columns = input.columns;
  for (Field& field : table.columns) field.name = InCase(options.name_case, field.name);
  for (const std::string& name : ChooseKey(options, input)) {
    const size_t column = FindKeyColumn(name, input, options.primary_keys.where);
    if (std::ranges::count(settings.key, column) > 0) continue;
    settings.key.push_back(column);
    table.primary_key.push_back(table.columns[column].name);
    settings.key_may_be_null |= input.primary_key.empty() && table.columns[column].nullable;
  }
  settings.key_is_optional =
      !settings.key.empty() && options.primary_keys.value.empty() && kinds == InputKinds::kInserts;
  settings.key_may_be_null &= settings.key_is_optional;
  if (settings.key_may_be_null) table.primary_key.clear();
  for (std::vector<std::string> key : input.unique_keys) {
    for (std::string& name : key) name = table.columns[FindKeyColumn(name, input, options.primary_keys.where)].name;
    if (!std::ranges::is_permutation(key, table.primary_key)) table.unique_keys.push_back(std::move(key));
  }
  settings.upsert = !settings.key.empty() && options.enable_upsert && !options.insert_only;
}

/// The option `table` is [[DATABASE.]SCHEMA.]TABLE. MySQL has no schemas, and SQLite has neither.
void ResolveTableName(const Table& input, Settings& settings) {
  const SinkOptions& options = settings.options;
  const bool named = !options.table.value.empty();
  std::vector<std::string> path = absl::StrSplit(named ? FillPlaceholders(options.table, input) : input.id, '.');
  if (path.size() > 3 || std::ranges::count(path, "") > 0) {
    throw JobError(options.table.where, "Jdbc needs the option \"table\", as TABLE or SCHEMA.TABLE");
  }
  settings.table_name.name = InCase(options.name_case, options.table_prefix + path.back() + options.table_suffix);
  path.pop_back();
  // The input's database is where the rows came from, not where they go.
  if (!named && !path.empty()) path.erase(path.begin());

  const std::string database = FillPlaceholders(options.database, input);
  Endpoint& endpoint = settings.endpoint;
  if (endpoint.dialect == Dialect::kPostgres) {
    if (!path.empty()) settings.table_name.schema = InCase(options.name_case, path.back());
    if (!options.schema.value.empty()) {
      settings.table_name.schema = InCase(options.name_case, FillPlaceholders(options.schema, input));
    }
    if (!database.empty() || path.size() == 2) endpoint.database = database.empty() ? path.front() : database;
  } else if (endpoint.dialect == Dialect::kMySql) {
    settings.table_name.schema = !database.empty()        ? database
                                 : named && !path.empty() ? path.front()
                                                          : endpoint.database;
    if (settings.table_name.schema.empty()) {
      throw JobError(options.url.where, "Jdbc needs the option \"database\", since the url names none");
    }
  }
}

[[noreturn]] void RefuseChanges(const Settings& settings, const Table& input) {
  const SinkOptions& options = settings.options;
  throw JobError(
      settings.query ? options.query.where : options.primary_keys.where,
      fmt::format(
          "the table {} may hold updates and deletes, {}. To store each change as a row, put a RowKindExtractor "
          "before the sink",
          Excerpt(input.id),
          settings.query ? "which a query cannot apply; use generate_sink_sql = true with table and primary_keys"
                         : "which need a key to find their rows; set primary_keys"));
}

}  // namespace

OptionSpec<SinkOptions> SinkOptionSpec() {
  using O = SinkOptions;
  OptionSpec<O> spec("Jdbc", "Inserts or upserts rows into MySQL, MariaDB, TiDB, PostgreSQL or SQLite.");
  DeclareLoginOptions(spec);
  spec.Add("query", &O::query,
           "A statement to run for each row, with `?` for each column in order, or `:column`. Outranks "
           "generate_sink_sql.")
      .Example("insert into orders (id, total) values (?, ?)");
  spec.Add("generate_sink_sql", &O::generate_sink_sql,
           "Write all columns to `table`: an upsert if there is a key, else an insert.");
  spec.Add("database", &O::database, "The table's database; by default the URL's. SQLite ignores it.");
  spec.Add("table", &O::table, "TABLE or SCHEMA.TABLE; by default the input's name.").Example("${table_name}_copy");
  spec.Add("schema", &O::schema, "For PostgreSQL: the table's schema. Outranks the one in `table`.");
  spec.Add("tablePrefix", &O::table_prefix, "Text to put before the table's name.");
  spec.Add("tableSuffix", &O::table_suffix, "Text to put after the table's name.");
  spec.Add("primary_keys", &O::primary_keys,
           "The columns that identify a row; by default the input's primary key, or its first unique key.");
  spec.Add(
      "use_input_keys", &O::uses_input_keys,
      "If false, the input's keys are ignored: without primary_keys, rows are inserted and a new table has no key.");
  output::DeclareResultLogOptions(spec);
  spec.Add("enable_upsert", &O::enable_upsert,
           "If false, a new row is inserted, and is a bad one if its key exists. Updates and deletes still apply.");
  spec.Add("support_upsert_by_insert_only", &O::insert_only,
           "If true, every row is stored by a plain insert. An update first deletes its key.");
  spec.Add("field_ide", &O::name_case, "The letter case of the table's and the columns' names in the database.")
      .Choices({{"ORIGINAL", NameCase::kOriginal}, {"UPPERCASE", NameCase::kUpper}, {"LOWERCASE", NameCase::kLower}});
  spec.Add("batch_size", &O::batch_size,
           "The most rows in one transaction; 0 for no limit. The job's memory budget may end one sooner.")
      .Range(0, INT32_MAX);
  spec.Add("batch_interval_ms", &O::batch_interval_ms,
           "The longest that a row waits for its batch to fill; 0 for no limit.")
      .Range(0, INT32_MAX);
  spec.Add("retry_timeout_sec", &O::retry_timeout_sec,
           "How long to retry a batch through deadlocks, lock timeouts and lost connections.")
      .Range(0, INT32_MAX);
  spec.Add("max_retries", &O::max_retries,
           "Retry a batch this many times, even if that takes longer than retry_timeout_sec.")
      .Range(0, INT32_MAX);
  spec.Add("schema_save_mode", &O::schema_save_mode,
           "Whether to create the table. A job that resumes from a checkpoint does not recreate it.")
      .Choices({{"CREATE_SCHEMA_WHEN_NOT_EXIST", SchemaSaveMode::kCreateIfMissing},
                {"RECREATE_SCHEMA", SchemaSaveMode::kRecreate},
                {"ERROR_WHEN_SCHEMA_NOT_EXIST", SchemaSaveMode::kMustExist},
                {"IGNORE", SchemaSaveMode::kIgnore}});
  spec.Add("data_save_mode", &O::data_save_mode,
           "What to do with the rows in the table, unless the job resumes from a checkpoint.")
      .Choices({{"APPEND_DATA", DataSaveMode::kAppend},
                {"DROP_DATA", DataSaveMode::kDropData},
                {"CUSTOM_PROCESSING", DataSaveMode::kCustomSql},
                {"ERROR_WHEN_DATA_EXISTS", DataSaveMode::kMustBeEmpty},
                {"SKIP_WHEN_DATA_EXISTS", DataSaveMode::kSkipUnlessEmpty}});
  spec.Add("custom_sql", &O::custom_sql, "A statement to run for each table before the first row.")
      .RequiredWhen(&O::data_save_mode, DataSaveMode::kCustomSql);
  spec.Add(
      "is_exactly_once", &O::exactly_once,
      "Commit the rows with each checkpoint, so that none is lost or repeated. Needs no key and no XA. batch_size and "
      "batch_interval_ms then have no effect.");
  spec.Add("marker_table", &O::marker_table,
           "For is_exactly_once: TABLE or SCHEMA.TABLE, in which each writer records its last commit; by default "
           "etl_engine_markers, beside `table`. With `env.share_partitions` it holds the offsets, and is by default "
           "etl_engine_offsets.");

  spec.Ignore("driver", "The URL picks the client library.");
  spec.Ignore("auto_commit", "Each batch is one transaction.");
  spec.Ignore("connection_check_timeout_sec", "A lost connection is found when it is used, and replaced.");
  spec.Ignore("use_copy_statement", "Generated statements for PostgreSQL always use COPY.");
  spec.Ignore("is_primary_key_updated", "An update that changes the key deletes the old one, and no other does.");
  spec.Ignore("support_upsert_by_query_primary_key_exist", "All these databases have an upsert.");
  spec.Ignore("multi_table_sink_replica", "Each table has `parallelism` writers.");
  for (std::string_view key : {"xa_data_source_class_name", "max_commit_attempts", "transaction_timeout_sec"}) {
    spec.Ignore(key, "is_exactly_once uses no XA.");
  }
  spec.Refuse("create_index", "a table is always created with its keys").UnlessEqual("true");
  return spec;
}

Settings ResolveSettings(SinkOptions options, const Table& input, Warnings& warnings, InputKinds kinds) {
  Settings settings;
  settings.endpoint = ParseEndpoint(options.url, options.properties, warnings);
  if (options.user) settings.endpoint.user = *options.user;
  if (options.password) settings.endpoint.password = *options.password;
  settings.options = std::move(options);
  SinkOptions& given = settings.options;
  if (given.uses_input_keys && !given.appends_results) {
    ResolveTable(input, kinds, settings);
  } else {
    ResolveTable({.id = input.id, .columns = input.columns}, kinds, settings);
  }

  if (!TrimBlanks(given.query.value).empty()) {
    given.query.value = FillPlaceholders(given.query, input);
    settings.query = ParseQuery(settings.endpoint.dialect, given.query, input.columns);
    settings.table_name = TableWrittenBy(settings.endpoint.dialect, given.query).value_or(TableName());
    if (given.schema_save_mode == SchemaSaveMode::kRecreate || given.data_save_mode != DataSaveMode::kAppend) {
      warnings.Add(given.query.where, "schema_save_mode and data_save_mode have no effect beside a query");
    }
  } else if (given.generate_sink_sql) {
    ResolveTableName(input, settings);
    if (given.data_save_mode == DataSaveMode::kCustomSql)
      given.custom_sql.value = FillPlaceholders(given.custom_sql, input);
  } else {
    throw JobError(given.query.where, "Jdbc needs the option \"query\", or generate_sink_sql = true");
  }
  settings.changes = kinds != InputKinds::kInserts && !settings.query && !settings.key.empty();
  settings.upserts_only = kinds == InputKinds::kUpserts;
  if (kinds == InputKinds::kChanges && !settings.changes) RefuseChanges(settings, input);
  return settings;
}

TableName ResolveMarkerTable(const Settings& settings) {
  const Located<std::string>& option = settings.options.marker_table;
  const std::vector<std::string> path = absl::StrSplit(option.value.empty() ? "etl_engine_markers" : option.value, '.');
  const Dialect dialect = settings.endpoint.dialect;
  if (path.size() > (dialect == Dialect::kSqlite ? 1U : 2U) || std::ranges::count(path, "") > 0) {
    throw JobError(option.where, dialect == Dialect::kSqlite ? "marker_table must be a name without a dot"
                                                             : "marker_table must be TABLE or SCHEMA.TABLE");
  }
  TableName table{path.size() == 2 ? path.front() : settings.table_name.schema, path.back()};
  if (dialect == Dialect::kMySql && table.schema.empty() && settings.endpoint.database.empty()) {
    throw JobError(option.where,
                   "is_exactly_once needs marker_table = DATABASE.TABLE, since the url names no database");
  }
  return table;
}

}  // namespace etl::jdbc

#pragma once

#include <chrono>
#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "config/option_spec.h"
#include "connectors/jdbc/endpoint.h"
#include "connectors/jdbc/login_options.h"
#include "connectors/jdbc/sql_text.h"
#include "connectors/jdbc/statement.h"
#include "engine/data/table.h"
#include "engine/output/sink_input.h"

namespace etl::jdbc {

enum class SchemaSaveMode { kCreateIfMissing, kRecreate, kMustExist, kIgnore };
enum class DataSaveMode { kAppend, kDropData, kCustomSql, kMustBeEmpty, kSkipUnlessEmpty };
enum class NameCase { kOriginal, kUpper, kLower };

/// The sink's block as it is written.
struct SinkOptions : LoginOptions, output::ResultLogOptions {
  Located<std::string> query;
  bool generate_sink_sql = false;
  Located<std::string> database;
  Located<std::string> table;
  Located<std::string> schema;
  std::string table_prefix;
  std::string table_suffix;
  Located<std::vector<std::string>> primary_keys;
  bool uses_input_keys = true;
  bool enable_upsert = true;
  bool insert_only = false;
  NameCase name_case = NameCase::kOriginal;
  int batch_size = 1000;
  int batch_interval_ms = 1000;
  int max_retries = 0;
  int retry_timeout_sec = 300;
  SchemaSaveMode schema_save_mode = SchemaSaveMode::kCreateIfMissing;
  DataSaveMode data_save_mode = DataSaveMode::kAppend;
  Located<std::string> custom_sql;
  bool exactly_once = false;
  Located<std::string> marker_table;
};

OptionSpec<SinkOptions> SinkOptionSpec();

/// The options, checked against the sink's input.
struct Settings {
  SinkOptions options;
  Endpoint endpoint;
  std::optional<Statement> query;
  TableName table_name;     // Beside a query, the table that it plainly names; else its name is empty.
  Table table;              // The input, with the names and keys that it has in the database.
  std::vector<size_t> key;  // The places of its columns.
  bool upsert = false;
  /// The job names no key and has no changes, so a table without the input's key just takes inserts.
  bool key_is_optional = false;
  bool key_may_be_null = false;  // It is such a key, and only a unique one. The table then has no primary key.
  bool changes = false;          // Whether it applies updates and deletes.
  bool upserts_only = false;     // Each +U replaces the row of its key, and no -U comes.
  bool dead_letters = false;
};

/// What the input may hold. After a FilterRowKind, changes may or may not include rows to delete. Upserts are
/// changes without a -U, which the planner refuses for a sink that has no key.
enum class InputKinds { kInserts, kChanges, kFilteredChanges, kUpserts };

/// Connects to nothing. Throws JobError.
Settings ResolveSettings(SinkOptions options, const Table& input, Warnings& warnings,
                         InputKinds kinds = InputKinds::kInserts);

/// Where an exactly-once sink keeps its markers. Throws JobError.
TableName ResolveMarkerTable(const Settings& settings);

}  // namespace etl::jdbc

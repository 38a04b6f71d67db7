#include "connectors/jdbc/probe.h"

#include <absl/strings/str_join.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <map>
#include <system_error>

#include "connectors/jdbc/column_fit.h"
#include "connectors/jdbc/source/splits.h"
#include "connectors/jdbc/target.h"
#include "engine/data/text.h"
#include "engine/plugin/probing.h"
#include "engine/run_error.h"

namespace etl::jdbc {
namespace {

/// A server's own words seldom name the option to mend.
std::unique_ptr<Connection> LogIn(const Endpoint& endpoint) {
  try {
    return ConnectToRead(endpoint);
  } catch (const PassingError& error) {
    if (std::string_view(error.what()).ends_with('?')) throw;  // libpq has given that advice.
    throw RunError(fmt::format("{}; check the url's host and port, and that the server runs", error.what()));
  } catch (const RunError& error) {
    throw RunError(fmt::format("{}; check user, password, and the url's database and parameters", error.what()));
  }
}

std::unique_ptr<Connection> ConnectToProbe(Endpoint endpoint, Findings& findings) {
  for (std::chrono::seconds* timeout : {&endpoint.connect_timeout, &endpoint.socket_timeout}) {
    if (timeout->count() == 0 || *timeout > kProbeTimeout) *timeout = kProbeTimeout;
  }
  if (endpoint.dialect == Dialect::kSqlite) {
    endpoint.for_source = true;  // So that the file is not created.
    std::erase_if(endpoint.session_setup,
                  [](const std::string& sql) { return sql.starts_with("PRAGMA journal_mode"); });
    return ConnectToRead(endpoint);
  }
  std::unique_ptr<Connection> connection = LogIn(endpoint);
  findings.push_back(Fine("logged in to " + endpoint.Describe()));
  return connection;
}

/// Returns whether there is a file to look into.
bool ProbeSqliteFile(const Settings& settings, Findings& findings) {
  namespace fs = std::filesystem;
  const fs::path file = settings.endpoint.database;
  const std::string folder = file.has_parent_path() ? file.parent_path().native() : ".";
  const std::string name = settings.endpoint.Describe();
  std::error_code ignored;
  if (!fs::exists(folder, ignored)) throw RunError(fmt::format("{}: its folder does not exist; create it", name));
  // The journal lies beside the file.
  if (const Finding found = ProbeFolder(folder); found.verdict != Finding::Verdict::kFine) {
    throw RunError(fmt::format("{}: {}", name, found.text));
  }
  const bool exists = fs::exists(file, ignored);
  if (exists && ::faccessat(AT_FDCWD, file.c_str(), W_OK, AT_EACCESS) != 0) {
    const std::string cause = std::generic_category().message(errno);
    throw RunError(fmt::format("cannot write to {}: {}", name, cause));
  }
  findings.push_back(Fine(name + (exists ? " is writable" : " would be created")));
  return exists;
}

/// Goes through what opening the sink does, and asks wherever that would write.
class TargetProbe {
 public:
  /// Without a connection, the database is an SQLite file that does not exist yet.
  TargetProbe(const Settings& settings, Connection* connection, Findings& findings)
      : settings_(settings),
        dialect_(settings.endpoint.dialect),
        connection_(connection),
        findings_(findings),
        table_(fmt::format("table {}", Excerpt(settings.table_name.ToString()))),
        quoted_(QuoteName(dialect_, settings.table_name)) {}

  void Run(const MarkerTable* markers, const OffsetTable* offsets, bool resumes) {
    if (dialect_ == Dialect::kPostgres && Holds("current_setting('transaction_read_only')::boolean")) {
      throw RunError(settings_.endpoint.Describe() + " gives read-only sessions, as a standby does; name the primary");
    }
    if (dialect_ == Dialect::kMySql && Holds("@@read_only <> 0")) {
      findings_.push_back(Doubtful("the server is read_only, as a replica is, so only an administrator may write"));
    }
    const bool exactly_once = markers != nullptr || offsets != nullptr;
    Try(settings_.query ? "the query" : table_,
        [&] { settings_.query ? ProbeQuery(exactly_once) : ProbeTable(exactly_once, resumes); });
    if (offsets != nullptr) Try("is_exactly_once", [&] { ProbeOffsets(*offsets); });
    if (markers != nullptr) Try("is_exactly_once", [&] { ProbeMarkers(*markers); });
  }

 private:
  /// The database's refusal becomes a fault of the subject.
  bool Try(const std::string& subject, const std::function<void()>& part) {
    const size_t first = findings_.size();
    const bool passed = Attempt(findings_, [&] {
      try {
        part();
      } catch (const DatabaseError& error) {
        throw RunError(fmt::format("{}: {}", subject, error.what()));
      }
    });
    // The report has named the server already.
    const std::string server = settings_.endpoint.Describe() + ": ";
    for (Finding& finding : std::span(findings_).subspan(first)) {
      if (finding.text.starts_with(server)) finding.text.erase(0, server.size());
    }
    return passed;
  }

  bool Holds(const std::string& condition) {
    const Connection::Rows rows = connection_->Execute("SELECT " + condition);
    return !rows.empty() && (rows[0].at(0) == "t" || rows[0][0] == "1");
  }

  /// Asks PostgreSQL for a right that no statement can be rehearsed for.
  void RequireRight(const std::string& condition, const std::string& lack) {
    if (dialect_ == Dialect::kPostgres && !Holds(condition)) findings_.push_back(Faulty(lack));
  }

  std::string Literal(std::string_view text) const { return QuoteText(dialect_, text); }

  void ProbeQuery(bool exactly_once) {
    if (connection_ == nullptr) throw RunError("the query would find no table in a new file; check the url");
    if (exactly_once && !settings_.table_name.name.empty()) {
      CheckTransactions(settings_, connection_->Describe(settings_.table_name).value_or(TableInfo()), exactly_once);
    }
    connection_->Rehearse(*settings_.query);
    findings_.push_back(Fine("the database accepts the query"));
  }

  void ProbeTable(bool exactly_once, bool resumes) {
    const std::optional<TableInfo> table = connection_ ? connection_->Describe(settings_.table_name) : std::nullopt;
    if (!table) {
      RequireCreatingMode(settings_);
      if (resumes) findings_.push_back(Doubtful(table_ + " is gone, and the rows before the checkpoint with it"));
      return ProbeCreation(table_, settings_.table_name, settings_.table);
    }
    if (!resumes && settings_.options.schema_save_mode == SchemaSaveMode::kRecreate) {
      findings_.push_back(Doubtful("a run would drop " + table_ + ", since schema_save_mode is RECREATE_SCHEMA"));
      RequireRight(
          fmt::format("pg_has_role(relowner, 'USAGE') FROM pg_class WHERE oid = to_regclass({})", Literal(quoted_)),
          "only its owner may drop " + table_ + "; use DROP_DATA, or that account");
      return ProbeCreation(table_, settings_.table_name, settings_.table);
    }
    Try(table_, [&] { CheckTransactions(settings_, *table, exactly_once); });
    Try(table_, [&] { ProbeWrites(*table); });
    if (!resumes) ProbeDataSaveMode();
  }

  void ProbeCreation(const std::string& subject, const TableName& name, const Table& table) {
    const std::string schema = Literal(name.schema);
    if (dialect_ == Dialect::kPostgres) {
      const std::string allowed =
          fmt::format("COALESCE((SELECT has_schema_privilege(oid, 'CREATE') FROM pg_namespace WHERE nspname = {}), {})",
                      name.schema.empty() ? "current_schema()" : schema,
                      name.schema.empty() ? "false" : "has_database_privilege(current_database(), 'CREATE')");
      if (!Holds(allowed)) {
        throw RunError(subject +
                       " must be created, which this account may not; create it, or grant CREATE on its schema");
      }
    } else if (dialect_ == Dialect::kMySql) {
      const bool has_database =
          name.schema.empty() || Holds("1 FROM information_schema.SCHEMATA WHERE SCHEMA_NAME = " + schema);
      try {
        connection_->Rehearse({.sql = has_database ? CreateTableSql(dialect_, name, table, "")
                                                   : "CREATE DATABASE " + QuoteName(dialect_, name.schema)});
      } catch (const DatabaseError& error) {
        throw RunError(fmt::format("{} is missing or hidden, and cannot be created: {}", subject, error.what()));
      }
    }
    findings_.push_back(Fine(fmt::format(
        "{} would be created, with {}{}", subject, Counted(std::ssize(table.columns), "column"),
        table.primary_key.empty() ? "" : fmt::format(" and the key ({})", absl::StrJoin(table.primary_key, ", ")))));
  }

  void ProbeWrites(TableInfo table) {
    const auto is_fault = [](const Finding& finding) { return finding.verdict == Finding::Verdict::kFault; };
    const auto faults = std::ranges::count_if(findings_, is_fault);
    bool has_all_columns = true;
    for (const Field& field : settings_.dead_letters ? std::vector<Field>() : settings_.table.columns) {
      if (Try(table_, [&] { ProbeColumn(field, FindTargetColumn(settings_, table, field.name)); })) continue;
      has_all_columns = false;
    }
    ProbeUnfilledColumns(table);

    // As if the columns had been mended, so that the key is judged too.
    for (ColumnInfo& column : table.columns) column.not_null = false;
    if (!has_all_columns) {
      for (const Field& field : settings_.table.columns) {
        const auto is_it = [&](const ColumnInfo& column) { return EqualsIgnoringCase(column.name, field.name); };
        if (std::ranges::none_of(table.columns, is_it)) table.columns.push_back({.name = field.name});
      }
    }
    const WritePlan plan = PlanWrites(settings_, table);
    if (!plan.warning.empty()) findings_.push_back(Doubtful(table_ + " " + plan.warning));
    if (!has_all_columns) return;

    std::vector<std::string> key;
    if (settings_.changes || (settings_.upsert && plan.warning.empty())) {
      for (const size_t place : settings_.key) key.push_back(plan.columns[place]);
    }
    RehearseWrites(plan, key);
    if (std::ranges::count_if(findings_, is_fault) > faults) return;
    findings_.push_back(Fine(fmt::format(
        "{} takes {}, as {}", table_, Counted(std::ssize(plan.columns), "column"),
        key.empty() ? "inserts"
                    : fmt::format("{} by ({})", plan.changes ? "changes" : "upserts", absl::StrJoin(key, ", ")))));
  }

  void ProbeColumn(const Field& field, const ColumnInfo& column) {
    const ColumnFit fit = JudgeFit(dialect_, field.type, column);
    if (fit.verdict == Finding::Verdict::kFine) return;
    findings_.push_back(
        {fit.verdict, fmt::format("column {} is {} in the input and {} in {}, which {}; convert it in a "
                                  "Sql transform, or alter the column",
                                  Excerpt(column.name), field.type.ToString(), column.sql_type, table_, fit.outcome)});
  }

  /// A run leaves it to the first row if a trigger may fill such a column, as one always may in MySQL.
  void ProbeUnfilledColumns(const TableInfo& table) {
    std::vector<std::string> required;
    bool has_triggers = table.has_triggers;
    if (dialect_ == Dialect::kMySql) {
      const std::string schema = Literal(settings_.table_name.schema);
      const std::string name = Literal(settings_.table_name.name);
      for (const auto& row : connection_->Execute(fmt::format(
               "SELECT COLUMN_NAME FROM information_schema.COLUMNS WHERE TABLE_SCHEMA = {} AND TABLE_NAME = {} AND "
               "IS_NULLABLE = 'NO' AND COLUMN_DEFAULT IS NULL AND EXTRA = '' AND DATA_TYPE <> 'enum' ORDER BY "
               "ORDINAL_POSITION",
               schema, name))) {
        required.push_back(row[0]);
      }
      has_triggers = table.locks_further && (table.references.empty() ||  // A view, or a trigger.
                                             Holds(fmt::format("1 FROM information_schema.TRIGGERS WHERE "
                                                               "EVENT_OBJECT_SCHEMA = {} AND EVENT_OBJECT_TABLE = {}",
                                                               schema, name)));
    }
    for (const ColumnInfo& column : table.columns) {
      if (column.not_null && !column.has_default) required.push_back(column.name);
    }
    for (const std::string& name : required) {
      const auto fills = [&](const Field& field) { return EqualsIgnoringCase(field.name, name); };
      if (std::ranges::any_of(settings_.table.columns, fills)) continue;
      const std::string text = table_ + " " + UnfilledColumnText(name);
      findings_.push_back(has_triggers ? Doubtful(text + ", unless a trigger fills it") : Faulty(text));
    }
  }

  void RehearseWrites(const WritePlan& plan, const std::vector<std::string>& key) {
    if (dialect_ == Dialect::kPostgres) {
      // A COPY cannot be rehearsed. This needs the same rights.
      std::vector<std::string> updated = plan.columns;
      std::erase_if(updated, [&](const std::string& column) { return std::ranges::count(key, column) > 0; });
      const bool merges = !plan.statement.merge.from_stage.empty();
      connection_->Rehearse(
          {.sql = fmt::format("INSERT INTO {} ({}) OVERRIDING SYSTEM VALUE VALUES ({}){}", quoted_,
                              QuoteNames(dialect_, plan.columns),
                              absl::StrJoin(std::vector<std::string>(plan.columns.size(), "DEFAULT"), ", "),
                              merges ? OnConflictSql(dialect_, key, updated) : "")});
      if (merges) {
        RequireRight("has_database_privilege(current_database(), 'TEMPORARY')",
                     "an upsert needs a temporary table; grant this account TEMPORARY on the database");
      } else {
        RequireCopy();
      }
    } else {
      connection_->Rehearse(plan.statement);
    }
    if (plan.changes) {
      connection_->Rehearse(
          {.sql = fmt::format("DELETE FROM {} WHERE {} IS NULL", quoted_, QuoteName(dialect_, key.front()))});
    }
  }

  /// What PostgreSQL allows an INSERT, and not a COPY.
  void RequireCopy() {
    const std::string relation = fmt::format("to_regclass({})", Literal(quoted_));
    const auto refuse = [&](std::string_view cause) {
      findings_.push_back(Faulty(
          fmt::format("{} {}, so it takes no COPY; write to it with a query, as in \"insert into ... values (?, ?)\"",
                      table_, cause)));
    };
    // The bits 64 and 4 of tgtype are INSTEAD OF and INSERT.
    if (Holds(fmt::format("relkind = 'v' AND NOT EXISTS (SELECT 1 FROM pg_trigger WHERE tgrelid = c.oid AND "
                          "tgtype & 68 = 68) FROM pg_class c WHERE c.oid = {}",
                          relation))) {
      refuse("is a view without an INSTEAD OF trigger");
    }
    if (Holds(fmt::format("row_security_active({})", relation))) refuse("has row-level security");
  }

  void ProbeDataSaveMode() {
    switch (settings_.options.data_save_mode) {
      case DataSaveMode::kAppend:
        break;
      case DataSaveMode::kDropData:
        findings_.push_back(
            Doubtful("a run would delete all rows of " + table_ + ", since data_save_mode is DROP_DATA"));
        RequireRight(fmt::format("has_table_privilege({}, 'TRUNCATE')", Literal(quoted_)),
                     "DROP_DATA needs a right that this account lacks; grant it TRUNCATE on " + table_);
        break;
      case DataSaveMode::kCustomSql:
        findings_.push_back(Doubtful("a run would begin with custom_sql, which is not tried, on " + table_));
        break;
      case DataSaveMode::kMustBeEmpty:
        RequireEmptyTable(*connection_, settings_);
        break;
      case DataSaveMode::kSkipUnlessEmpty:
        if (SkipsTable(*connection_, settings_)) {
          findings_.push_back(
              Doubtful("by its save mode, a run would write nothing to " + table_ + ", which has rows"));
        }
        break;
    }
  }

  void ProbeMarkers(const MarkerTable& markers) {
    const std::string subject = "marker table " + Excerpt(markers.name().ToString());
    if (connection_ == nullptr || !markers.Inspect(*connection_)) {
      return ProbeCreation(subject, markers.name(), MarkerColumns());
    }
    markers.Rehearse(*connection_);
    findings_.push_back(Fine(subject + " can be used"));
  }

  void ProbeOffsets(const OffsetTable& offsets) {
    const std::string subject = "table of offsets " + Excerpt(offsets.name().ToString());
    if (connection_ == nullptr || !offsets.Inspect(*connection_)) {
      return ProbeCreation(subject, offsets.name(), OffsetColumns());
    }
    findings_.push_back(Fine(subject + " has its columns and its key"));
  }

  const Settings& settings_;
  const Dialect dialect_;
  Connection* const connection_;
  Findings& findings_;
  const std::string table_;  // For messages.
  const std::string quoted_;
};

}  // namespace

void ProbeSelections(std::span<const Selection> selections, Findings& findings) {
  std::map<std::string, std::unique_ptr<Connection>> connections;  // By database.
  for (const Selection& selection : selections) {
    std::unique_ptr<Connection>& connection = connections[selection.endpoint.database];
    if (!connection) connection = ConnectToProbe(selection.endpoint, findings);
    const std::string subject =
        selection.options.table_path.value.empty() ? "the query" : "table " + Excerpt(selection.table->id);
    try {
      connection->Rehearse({.sql = SelectSql(selection, SplitState(), /*by_key=*/false)});
      findings.push_back(Fine(
          fmt::format("{} gives {}{}", subject, Counted(std::ssize(selection.columns), "column"),
                      selection.estimated_rows > 0 ? ", and about " + Counted(selection.estimated_rows, "row") : "")));
    } catch (const DatabaseError& error) {
      findings.push_back(Faulty(fmt::format("{}: {}", subject, error.what())));
    }
  }
}

void ProbeTarget(const Settings& settings, const MarkerTable* markers, const OffsetTable* offsets, bool resumes,
                 Findings& findings) {
  const bool exists = settings.endpoint.dialect != Dialect::kSqlite || ProbeSqliteFile(settings, findings);
  const std::unique_ptr<Connection> connection = exists ? ConnectToProbe(settings.endpoint, findings) : nullptr;
  TargetProbe(settings, connection.get(), findings).Run(markers, offsets, resumes);
}

}  // namespace etl::jdbc

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <cppconn/connection.h>
#include <cppconn/driver.h>
#include <cppconn/exception.h>
#include <cppconn/resultset.h>
#include <cppconn/resultset_metadata.h>
#include <cppconn/statement.h>
#include <fmt/core.h>

#include <algorithm>
#include <mutex>

#include "connectors/jdbc/connection.h"
#include "connectors/jdbc/mysql_tls.h"
#include "engine/data/number_text.h"
#include "engine/log.h"

namespace etl::jdbc {
namespace {

/// Larger statements are no faster, and cost the server memory.
constexpr size_t kMySqlStatementBytes = size_t{1} << 20;

constexpr int kCannotBePrepared = 1295;
constexpr int kUnknownTimeZone = 1298;
constexpr int kTlsFailed = 2026;
constexpr std::string_view kNoTls = "server does not support";

DatabaseError MySqlError(const ::sql::SQLException& error) {
  std::string_view message = error.what();
  constexpr std::string_view kPlace = " at row 1";  // Of the statement, which means nothing to the reader.
  if (message.ends_with(kPlace)) message.remove_suffix(kPlace.size());
  // The one code stands for a lost connection too.
  const bool distrusted =
      error.getErrorCode() == kTlsFailed &&
      (message.find("certificate") != std::string_view::npos || message.find(kNoTls) != std::string_view::npos);
  return {distrusted ? Fault::kLasting : MySqlFault(error.getErrorCode(), error.getSQLState()),
          fmt::format("{} (error {})", message, error.getErrorCode())};
}

std::unique_ptr<::sql::Connection> OpenMySqlSession(const Endpoint& endpoint) {
  static ::sql::Driver* const driver = get_driver_instance();  // Its first call is not safe on two threads.
  ::sql::ConnectOptionsMap options;
  const auto set = [&](const std::string& name, const std::string& value) {
    if (!value.empty()) options[name] = ::sql::SQLString(value);
  };
  // To the connector, "localhost" alone means the Unix socket.
  set("hostName", fmt::format("tcp://[{}]:{}", endpoint.host, endpoint.port));
  set("userName", endpoint.user);
  set("password", endpoint.password.Reveal());
  set("schema", endpoint.database);
  set("OPT_CHARSET_NAME", "utf8mb4");
  set("characterSetResults", "utf8mb4");
  options["OPT_LOCAL_INFILE"] = 0;
  options["OPT_CONNECT_TIMEOUT"] = static_cast<int>(endpoint.connect_timeout.count());
  if (endpoint.socket_timeout.count() > 0) {
    options["OPT_READ_TIMEOUT"] = static_cast<int>(endpoint.socket_timeout.count());
    options["OPT_WRITE_TIMEOUT"] = static_cast<int>(endpoint.socket_timeout.count());
  }
  for (const auto& [name, value] : endpoint.client_options) set(name, value);
  const Tls& tls = endpoint.tls;
  const PemFile trust_store(tls.trust_store);
  const PemFile key_store(tls.key_store.Reveal());
  if (tls.mode != TlsMode::kDisabled) {
    options["sslEnforce"] = true;
    if (VerifiesHost(tls)) options["sslVerify"] = true;
    set("sslCA", trust_store.PathOr(tls.ca_file));
    set("sslCert", key_store.PathOr(tls.certificate_file));
    set("sslKey", key_store.PathOr(tls.key_file));
  }
  return std::unique_ptr<::sql::Connection>(driver->connect(options));
}

/// Asked for TLS, the client library sends a server that has none the password in clear text, unless it verifies the
/// host. So we first ask that way, with no password and trusting no one, and see how the attempt fails.
bool OffersTls(const Endpoint& endpoint) {
  try {
    OpenMySqlSession({.host = endpoint.host,
                      .port = endpoint.port,
                      .tls = {.mode = TlsMode::kVerifyHost, .ca_file = "/dev/null"},
                      .connect_timeout = endpoint.connect_timeout});
    return true;
  } catch (const ::sql::SQLException& error) {
    if (error.getErrorCode() != kTlsFailed) throw;
    return std::string_view(error.what()).find(kNoTls) == std::string_view::npos;
  }
}

ColumnKind MySqlColumnKind(const std::string& type) {
  if (type.ends_with("int") && !type.ends_with("point")) return ColumnKind::kInteger;
  if (type.ends_with("char") || type.ends_with("text")) return ColumnKind::kText;
  if (type == "varbinary" || type.ends_with("blob")) return ColumnKind::kBinary;
  if (type == "float") return ColumnKind::kFloat;
  if (type == "decimal") return ColumnKind::kDecimal;
  if (type == "date") return ColumnKind::kDate;
  if (type == "time") return ColumnKind::kTime;
  return type == "datetime" || type == "timestamp" ? ColumnKind::kTimestamp : ColumnKind::kOther;
}

ResultColumn MySqlResultColumn(::sql::ResultSetMetaData& result, uint32_t place) {
  ResultColumn column{.name = result.getColumnLabel(place).asStdString(),
                      .type = absl::AsciiStrToLower(result.getColumnTypeName(place).asStdString()),
                      .size = result.getColumnDisplaySize(place),
                      .scale = result.getScale(place),
                      .not_null = result.isNullable(place) == ::sql::ResultSetMetaData::columnNoNulls};
  // The connector is older than these two types.
  if (column.type == "unknown")
    column.type = result.getColumnCharset(place).asStdString() == "binary" ? "vector" : "json";
  // The size counts the point and the sign.
  if (column.type.starts_with("decimal")) column.size -= (column.scale > 0 ? 1 : 0) + (result.isSigned(place) ? 1 : 0);
  return column;
}

class MySqlConnection final : public Connection {
 public:
  explicit MySqlConnection(const Endpoint& endpoint) : endpoint_(endpoint) {
    try {
      Open(endpoint);
      SetTimeZone(endpoint);
    } catch (const ::sql::SQLException& error) {
      throw MySqlError(error);
    }
    for (const std::string& sql : endpoint.session_setup) Execute(sql);
    // These come last, so that nothing in the URL can make the server alter a value in silence.
    Execute("SET NAMES utf8mb4");
    Execute(
        "SET SESSION sql_mode = TRIM(BOTH ',' FROM CONCAT(REPLACE(CONCAT(',', @@SESSION.sql_mode, ','), "
        "',EMPTY_STRING_IS_NULL,', ','), 'STRICT_ALL_TABLES'))");
    Execute("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED");
    const Rows session = Execute("SELECT @@max_allowed_packet, @@SESSION.sql_mode");
    max_packet_ = static_cast<size_t>(ParseInteger(session.at(0).at(0)).value());
    sql_mode_ = session[0].at(1);
    if (endpoint.for_source) identity_ = Identity(Execute("SELECT CONNECTION_ID()").at(0).at(0));
  }

  Rows Execute(const std::string& sql) override { return Run(sql); }

  void Select(const std::string& sql) override {
    Execute("SET SESSION net_write_timeout = 86400");  // The reader may be slow.
    Execute("SELECT 1 FROM (SELECT 1) t");             // Makes MariaDB forget earlier errors.
    try {
      channel_->setResultSetType(::sql::ResultSet::TYPE_FORWARD_ONLY);  // Else the library takes in all rows at once.
      selection_.reset(channel_->executeQuery(sql));
      values_.resize(selection_->getMetaData()->getColumnCount());
    } catch (const ::sql::SQLException& error) {
      throw MySqlError(error);
    }
  }

  bool Fetch(std::vector<Cell>& row) override {
    try {
      if (!selection_->next()) {
        EndSelection();
        return false;
      }
      row.resize(values_.size());
      for (uint32_t column = 0; column < row.size(); ++column) {
        ::sql::SQLString value = selection_->getString(column + 1);
        values_[column].swap(*value.operator->());
        const bool null = values_[column].empty() && selection_->wasNull();
        row[column] = {null ? Cell::Kind::kNull : Cell::Kind::kText, values_[column]};
      }
      return true;
    } catch (const ::sql::SQLException& error) {
      throw MySqlError(error);
    }
  }

  std::vector<ResultColumn> DescribeResult(const std::string& sql) override {
    try {
      const std::unique_ptr<::sql::ResultSet> result(channel_->executeQuery(sql));
      std::vector<ResultColumn> columns;
      for (uint32_t column = 1; column <= result->getMetaData()->getColumnCount(); ++column) {
        columns.push_back(MySqlResultColumn(*result->getMetaData(), column));
      }
      return columns;
    } catch (const ::sql::SQLException& error) {
      throw MySqlError(error);
    }
  }

  /// The connector hides its socket, so another session must end this one.
  void Interrupt() override {
    try {
      MySqlConnection other(endpoint_);
      // After a restart, or behind a balancer, the id alone could be a stranger's.
      if (!identity_.empty() && other.Identity(identity_[0]) == identity_) other.Execute("KILL " + identity_[0]);
    } catch (const DatabaseError& error) {
      LogWarning("cannot end a query on {}: {}", endpoint_.Describe(), error.what());
    }
  }

  std::optional<TableInfo> Describe(const TableName& table) override {
    const std::string schema = table.schema.empty() ? "DATABASE()" : QuoteText(Dialect::kMySql, table.schema);
    const std::string name = QuoteText(Dialect::kMySql, table.name);
    const std::string where = fmt::format("TABLE_SCHEMA = {} AND TABLE_NAME = {}", schema, name);
    TableInfo info;
    for (const auto& row : Execute("SELECT COLUMN_NAME, DATA_TYPE, COALESCE(NUMERIC_SCALE, DATETIME_PRECISION, 0), "
                                   "COLLATION_NAME, EXTRA, COLUMN_COMMENT "
                                   "FROM information_schema.COLUMNS WHERE " +
                                   where + " ORDER BY ORDINAL_POSITION")) {
      info.columns.push_back({.name = row[0],
                              .sql_type = row[1],
                              .kind = MySqlColumnKind(row[1]),
                              .scale = static_cast<int>(ParseInteger(row[2]).value_or(0)),
                              .blurs_values = (!row[3].empty() && !row[3].ends_with("_bin")) || row[1] == "timestamp",
                              .counts_up = row[4].find("auto_increment") != std::string::npos,
                              .comment = row[5]});
    }
    if (info.columns.empty()) return std::nullopt;

    std::string index_name;
    for (const auto& row :
         Execute("SELECT INDEX_NAME, COLUMN_NAME, SUB_PART FROM information_schema.STATISTICS WHERE " + where +
                 " AND NON_UNIQUE = 0 ORDER BY INDEX_NAME, SEQ_IN_INDEX")) {
      if (std::exchange(index_name, row[0]) != row[0]) info.unique_indexes.push_back({.primary = row[0] == "PRIMARY"});
      info.unique_indexes.back().whole_values &= row[2].empty();
      info.unique_indexes.back().columns.push_back(row[1]);
      for (ColumnInfo& column : info.columns) column.blurs_values |= column.name == row[1] && !row[2].empty();
    }
    info.has_triggers = true;  // For all we know: only those who may change triggers can see them.

    for (const auto& row : Execute(
             "SELECT CONCAT(TABLE_SCHEMA, '.', TABLE_NAME), TABLE_TYPE, TRANSACTIONS, TABLE_COMMENT, TABLE_ROWS FROM "
             "information_schema.TABLES LEFT JOIN information_schema.ENGINES USING (ENGINE) WHERE " +
             where)) {
      info.full_name = row[0];
      info.locks_further = row[1] == "VIEW";
      info.transactional = row[2] != "NO";
      if (row[1] != "VIEW") info.comment = row[3];
      info.estimated_rows = ParseInteger(row[4]).value_or(0);
    }
    for (const auto& row : Execute("SELECT CONCAT(REFERENCED_TABLE_SCHEMA, '.', REFERENCED_TABLE_NAME) FROM "
                                   "information_schema.KEY_COLUMN_USAGE WHERE REFERENCED_TABLE_NAME IS NOT NULL AND " +
                                   where)) {
      info.references.push_back(row[0]);
    }
    const Rows triggers = Execute(fmt::format(
        "SELECT 1 FROM information_schema.TRIGGERS WHERE EVENT_OBJECT_SCHEMA = {} AND EVENT_OBJECT_TABLE = {}", schema,
        name));
    info.locks_further |= !info.references.empty() || !triggers.empty();
    return info;
  }

  void Create(const TableName& name, const Table& table) override {
    if (!name.schema.empty() && Execute("SELECT 1 FROM information_schema.SCHEMATA WHERE SCHEMA_NAME = " +
                                        QuoteText(Dialect::kMySql, name.schema))
                                    .empty()) {
      Execute("CREATE DATABASE IF NOT EXISTS " + QuoteName(Dialect::kMySql, name.schema));
    }
    const Rows collations = Execute(
        "SELECT COLLATION_NAME FROM information_schema.COLLATIONS WHERE COLLATION_NAME IN "
        "('utf8mb4_0900_bin', 'utf8mb4_nopad_bin') ORDER BY 1 DESC");
    Execute(CreateTableSql(Dialect::kMySql, name, table, collations.empty() ? "" : collations[0][0]));
  }

  void Prepare(const Statement& statement) override {
    statement_ = &statement;
    if (stores_zero_ == statement.mysql.stores_zero) return;
    stores_zero_ = statement.mysql.stores_zero;
    Execute("SET SESSION sql_mode = " +
            QuoteText(Dialect::kMySql, sql_mode_ + (stores_zero_ ? ",NO_AUTO_VALUE_ON_ZERO" : "")));
  }

  void Rehearse(const Statement& statement) override {
    const std::string sql = statement.sql + absl::StrJoin(statement.mysql.pieces, "?") + statement.mysql.tail;
    Execute("SET @etl_rehearsal = " + QuoteText(Dialect::kMySql, sql));
    try {
      channel_->execute("PREPARE etl_rehearsal FROM @etl_rehearsal");
    } catch (const ::sql::SQLException& error) {
      if (error.getErrorCode() != kCannotBePrepared) throw MySqlError(error);
    }
  }

  size_t MaxRowBytes() const override {
    constexpr size_t kPacketHeader = 16;
    return max_packet_ - std::min(max_packet_, kPacketHeader + statement_->sql.size() + statement_->mysql.tail.size());
  }

  void Begin() override { Execute("START TRANSACTION"); }

  size_t Send(const EncodedRows& rows, size_t begin, size_t end) override {
    const size_t room = statement_->mysql.many_rows ? std::min(kMySqlStatementBytes, MaxRowBytes()) : 0;
    size_t stop = begin + 1;
    while (stop < end && rows.starts[stop + 1] - rows.starts[begin] <= room) ++stop;
    std::string_view values = rows.Text(begin, stop);
    values.remove_suffix(1);  // The last comma.
    text_->assign(statement_->sql).append(values).append(statement_->mysql.tail);
    Run(text_);
    if (text_->capacity() > 4 * kMySqlStatementBytes) std::string().swap(*text_.operator->());
    return stop;
  }

 private:
  void Open(Endpoint endpoint) {
    endpoint.tls = SettleMySqlTls(endpoint);
    session_ = OpenMySqlSession(endpoint);
    channel_.reset(session_->createStatement());
    if (endpoint.tls.mode != TlsMode::kDisabled) RequireTls(endpoint.tls, Status("Ssl_version"));
  }

  /// The id, user and address of a session, or nothing. MySQL's table PROCESSLIST fails on an emoji in any statement.
  std::vector<std::string> Identity(const std::string& id) {
    for (const auto& session : Execute("SHOW PROCESSLIST")) {
      if (session.at(0) == id) return {id, session.at(1), session.at(2)};
    }
    return {};
  }

  /// The connector takes an error among the rows for their end, so the server is asked.
  void EndSelection() {
    selection_.reset();
    channel_->setResultSetType(::sql::ResultSet::TYPE_SCROLL_INSENSITIVE);
    const Rows errors = Execute("SHOW ERRORS");
    if (errors.empty()) return;
    const auto code = static_cast<int>(ParseInteger(errors[0].at(1)).value_or(0));
    throw DatabaseError(MySqlFault(code, ""), fmt::format("{} (error {})", errors[0].at(2), code));
  }

  std::string Status(std::string_view name) {
    const Rows rows = Execute(fmt::format("SHOW SESSION STATUS LIKE '{}'", name));
    return rows.empty() ? "" : rows[0].at(1);
  }

  void SetTimeZone(const Endpoint& endpoint) {
    if (endpoint.time_zones.empty()) return;
    for (const std::string& zone : endpoint.time_zones) {
      try {
        channel_->execute("SET time_zone = " + QuoteText(Dialect::kMySql, zone));
        return;
      } catch (const ::sql::SQLException& error) {
        if (error.getErrorCode() != kUnknownTimeZone) throw;
      }
    }
    static std::once_flag once;
    std::call_once(once, [&] {
      LogWarning("{} does not know the time zone {}, so TIMESTAMP columns use the server's own; load its zone tables",
                 endpoint.Describe(), endpoint.time_zones.front());
    });
  }

  Rows Run(const ::sql::SQLString& sql) {
    try {
      Rows rows;
      // A CALL gives any number of results, and then its status.
      for (bool more = channel_->execute(sql); more; more = channel_->getMoreResults()) {
        const std::unique_ptr<::sql::ResultSet> result(channel_->getResultSet());
        const uint32_t columns = result->getMetaData()->getColumnCount();
        while (result->next()) {
          auto& row = rows.emplace_back();
          for (uint32_t column = 1; column <= columns; ++column) row.push_back(result->getString(column).asStdString());
        }
      }
      return rows;
    } catch (const ::sql::SQLException& error) {
      throw MySqlError(error);
    }
  }

  const Endpoint endpoint_;
  std::vector<std::string> identity_;
  std::unique_ptr<::sql::Connection> session_;
  std::unique_ptr<::sql::Statement> channel_;
  std::unique_ptr<::sql::ResultSet> selection_;
  std::vector<std::string> values_;  // Of the row last fetched.
  size_t max_packet_ = 0;
  std::string sql_mode_;
  bool stores_zero_ = false;
  const Statement* statement_ = nullptr;
  ::sql::SQLString text_;
};

}  // namespace

Tls SettleMySqlTls(const Endpoint& endpoint) {
  Tls tls = endpoint.tls;
  try {
    if (tls.mode == TlsMode::kDisabled || VerifiesHost(tls) || OffersTls(endpoint)) return tls;
  } catch (const ::sql::SQLException& error) {
    throw MySqlError(error);
  }
  if (tls.mode != TlsMode::kPreferred) RequireTls(tls, "");
  tls.mode = TlsMode::kDisabled;
  return tls;
}

void RequireTls(const Tls& tls, std::string_view version) {
  if (tls.mode > TlsMode::kPreferred && version.empty()) {
    throw DatabaseError(Fault::kLasting, "the url requires TLS, but the server does not offer it");
  }
  if (tls.mode != TlsMode::kDisabled && version < tls.oldest_version) {
    throw DatabaseError(Fault::kLasting,
                        fmt::format("the url requires {}, but the server chose an older version", tls.oldest_version));
  }
}

std::unique_ptr<Connection> ConnectToMySql(const Endpoint& endpoint) {
  return std::make_unique<MySqlConnection>(endpoint);
}

}  // namespace etl::jdbc

// bulk_load mysql|postgres PORT USER DATABASE TABLE RECORDS CONNECTIONS, with the password in BENCH_PASSWORD
//
// A server's own bulk rate. Encodes all rows in memory, prints "ready", waits for a line on standard input, upserts
// them, and prints "done". Keys are split among the connections by hash, so that none waits for another's lock.

#include <arpa/inet.h>
#include <libpq-fe.h>
#include <mysql.h>

#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "benchmarks/records.h"
#include "benchmarks/tool.h"

namespace etl::bench {
namespace {

constexpr size_t kRowsPerStatement = 4000;
constexpr size_t kRowsPerCommit = 20'000;

struct Target {
  std::string port;
  std::string user;
  std::string password;
  std::string database;
  std::string table;
};

/// Joins the pattern, filled in for each column, with commas.
std::string ForEachColumn(std::string_view pattern) {
  std::string list;
  for (const std::string_view column : kColumns) {
    list += (list.empty() ? "" : ",") + fmt::format(fmt::runtime(pattern), column);
  }
  return list;
}

/// One connection and its share of the rows.
class Loader {
 public:
  virtual ~Loader() = default;
  virtual void Encode(const Row& row) = 0;
  virtual void Send() = 0;
};

/// Multi-row INSERT ... ON DUPLICATE KEY UPDATE as text.
class MySqlLoader final : public Loader {
 public:
  explicit MySqlLoader(const Target& target)
      : head_(fmt::format("INSERT INTO {} ({}) VALUES ", target.table, ForEachColumn("{}"))) {
    mysql_options(connection_, MYSQL_SET_CHARSET_NAME, "utf8mb4");
    const bool connected = mysql_real_connect(connection_, "127.0.0.1", target.user.c_str(), target.password.c_str(),
                                              target.database.c_str(), std::stoi(target.port), nullptr, 0) != nullptr;
    Require(connected, mysql_error(connection_));
    Execute("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED");
    Execute("SET autocommit = 0");
  }

  void Encode(const Row& row) override {
    if (rows_++ % kRowsPerStatement == 0) statements_.push_back(head_ + tail_);
    std::string values = statements_.back().size() == head_.size() + tail_.size() ? "(" : ",(";
    for (const std::string& value : row) {
      std::string escaped(value.size() * 2 + 1, '\0');
      escaped.resize(mysql_real_escape_string(connection_, escaped.data(), value.data(), value.size()));
      values += "'" + escaped + "',";
    }
    values.back() = ')';
    statements_.back().insert(statements_.back().size() - tail_.size(), values);
  }

  void Send() override {
    for (size_t i = 0; i < statements_.size(); ++i) {
      Execute(statements_[i]);
      if ((i + 1) % (kRowsPerCommit / kRowsPerStatement) == 0) Execute("COMMIT");
    }
    Execute("COMMIT");
  }

 private:
  void Execute(std::string_view sql) {
    const int status = mysql_real_query(connection_, sql.data(), sql.size());
    Require(status == 0, mysql_error(connection_));
  }

  MYSQL* connection_ = mysql_init(nullptr);
  std::string head_;
  std::string tail_ = " ON DUPLICATE KEY UPDATE " + ForEachColumn("{0}=VALUES({0})");
  std::vector<std::string> statements_;
  size_t rows_ = 0;
};

/// Binary COPY into a temporary table, then INSERT ... ON CONFLICT from it.
class PostgresLoader final : public Loader {
 public:
  explicit PostgresLoader(const Target& target)
      : connection_(PQsetdbLogin("127.0.0.1", target.port.c_str(), nullptr, nullptr,
                                 fmt::format("dbname={} sslmode=disable", target.database).c_str(), target.user.c_str(),
                                 target.password.c_str())),
        merge_(fmt::format("INSERT INTO {} SELECT * FROM staging ON CONFLICT (nsrsbh, skssq) DO UPDATE SET {}; COMMIT",
                           target.table, ForEachColumn("{0}=EXCLUDED.{0}"))) {
    Execute(fmt::format("CREATE TEMPORARY TABLE staging (LIKE {}) ON COMMIT DELETE ROWS", target.table));
  }

  void Encode(const Row& row) override {
    constexpr std::string_view kHeader("PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0", 19);
    if (rows_++ % kRowsPerCommit == 0) copies_.emplace_back(kHeader);
    AppendBytes(htons(static_cast<uint16_t>(row.size())));
    for (const std::string& value : row) {
      AppendBytes(htonl(static_cast<uint32_t>(value.size())));
      copies_.back() += value;
    }
  }

  void Send() override {
    constexpr size_t kPiece = size_t{64} << 10;
    for (const std::string_view copy : copies_) {
      Execute("BEGIN; COPY staging FROM STDIN (FORMAT binary)", PGRES_COPY_IN);
      for (size_t at = 0; at < copy.size(); at += kPiece) {
        const std::string_view piece = copy.substr(at, kPiece);
        PQputCopyData(connection_, piece.data(), static_cast<int>(piece.size()));
      }
      PQputCopyEnd(connection_, nullptr);
      while (PGresult* result = PQgetResult(connection_)) Expect(result, PGRES_COMMAND_OK);
      Execute(merge_);
    }
  }

 private:
  template <class T>
  void AppendBytes(T value) {
    copies_.back().append(reinterpret_cast<const char*>(&value), sizeof value);
  }
  void Execute(const std::string& sql, ExecStatusType status = PGRES_COMMAND_OK) {
    Expect(PQexec(connection_, sql.c_str()), status);
  }
  void Expect(PGresult* result, ExecStatusType status) {
    Require(PQresultStatus(result) == status, PQerrorMessage(connection_));
    PQclear(result);
  }

  PGconn* connection_;
  std::string merge_;
  std::vector<std::string> copies_;
  size_t rows_ = 0;
};

void BulkLoad(std::string_view server, const Target& target, uint64_t records, size_t connections) {
  std::vector<std::unique_ptr<Loader>> loaders(connections);
  for (std::unique_ptr<Loader>& loader : loaders) {
    if (server == "mysql") {
      loader = std::make_unique<MySqlLoader>(target);
    } else {
      loader = std::make_unique<PostgresLoader>(target);
    }
  }
  for (uint64_t number = 0; number < records; ++number) loaders[Mix(~number) % connections]->Encode(MakeRow(number));
  std::puts("ready");
  std::fflush(stdout);
  std::getchar();

  std::vector<std::jthread> threads;
  threads.reserve(connections);
  for (const std::unique_ptr<Loader>& loader : loaders) threads.emplace_back([&loader] { loader->Send(); });
  threads.clear();
  std::puts("done");
  std::fflush(stdout);
}

}  // namespace
}  // namespace etl::bench

int main(int argc, char** argv) {
  const char* password = std::getenv("BENCH_PASSWORD");
  etl::bench::Require(
      argc == 8 && password != nullptr,
      "usage: BENCH_PASSWORD=... bulk_load mysql|postgres PORT USER DATABASE TABLE RECORDS CONNECTIONS");
  etl::bench::BulkLoad(argv[1], {argv[2], argv[3], password, argv[4], argv[5]}, std::stoull(argv[6]),
                       std::stoull(argv[7]));
}

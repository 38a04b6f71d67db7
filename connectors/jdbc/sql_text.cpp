#include "connectors/jdbc/sql_text.h"

#include <fmt/core.h>
#include <openssl/sha.h>

#include <algorithm>

namespace etl::jdbc {
namespace {

constexpr int64_t kMySqlIndexBytes = 3072;
constexpr int64_t kMySqlBytesPerCharacter = 4;
constexpr int64_t kMySqlWidestFixedValue = 20;
// A row has 65,535 bytes for its VARCHARs, of which keys may need several times 3,072.
constexpr int64_t kMySqlVarcharCharactersPerRow = 12'000;
constexpr int64_t kPostgresLongestVarchar = 10'485'760;

void AppendQuoted(std::string& out, std::string_view text, char quote) {
  out += quote;
  for (const char c : text) {
    if (c == quote) out += quote;
    out += c;
  }
  out += quote;
}

bool HasVariableSize(const Type& type) {
  return type.id() == TypeId::kString || type.id() == TypeId::kBytes || type.id() == TypeId::kNull || type.IsNested();
}

/// Nothing for a type whose values vary in size.
std::string FixedSqlType(Dialect dialect, const Type& type) {
  const auto pick = [&](const char* mysql, const char* postgres, const char* sqlite) {
    return dialect == Dialect::kMySql ? mysql : dialect == Dialect::kPostgres ? postgres : sqlite;
  };
  switch (type.id()) {
    case TypeId::kBoolean:
      return pick("TINYINT(1)", "boolean", "INTEGER");
    case TypeId::kTinyInt:
      return pick("TINYINT", "smallint", "INTEGER");
    case TypeId::kSmallInt:
      return pick("SMALLINT", "smallint", "INTEGER");
    case TypeId::kInt:
      return pick("INT", "integer", "INTEGER");
    case TypeId::kBigInt:
      return pick("BIGINT", "bigint", "INTEGER");
    case TypeId::kFloat:
      return pick("FLOAT", "real", "REAL");
    case TypeId::kDouble:
      return pick("DOUBLE", "double precision", "REAL");
    case TypeId::kDecimal:
      // SQLite would turn a DECIMAL into a double.
      return dialect == Dialect::kSqlite ? "TEXT" : fmt::format("DECIMAL({}, {})", type.precision(), type.scale());
    case TypeId::kDate:
      return pick("DATE", "date", "TEXT");
    case TypeId::kTime:
      return pick("TIME(6)", "time", "TEXT");
    case TypeId::kTimestamp:
      return pick("DATETIME(6)", "timestamp", "TEXT");
    default:
      return "";
  }
}

/// Chooses MySQL's types for text and bytes, within its limits on an index and on a row.
class MySqlTextTypes {
 public:
  MySqlTextTypes(const Table& table, std::string_view key_collation) : table_(table), key_collation_(key_collation) {}

  std::string Choose(const Field& field) {
    const bool bytes = field.type.id() == TypeId::kBytes;
    int64_t room = RoomIn(table_.primary_key, field);
    for (const auto& key : table_.unique_keys) room = std::min(room, RoomIn(key, field));
    if (room == INT64_MAX) {
      if (field.type.IsJson()) return "JSON";
      if (bytes) return "LONGBLOB";
      if (Declared(field) > varchar_room_) return "LONGTEXT";
      varchar_room_ -= Declared(field);
      return fmt::format("VARCHAR({})", Declared(field));
    }
    const int64_t characters = std::min(room, Declared(field));
    if (bytes || key_collation_.empty()) return fmt::format("VARBINARY({})", characters * kMySqlBytesPerCharacter);
    return fmt::format("VARCHAR({}) COLLATE {}", characters, key_collation_);
  }

 private:
  static int64_t Declared(const Field& field) { return field.length.value_or(0) > 0 ? *field.length : INT64_MAX; }

  /// The characters that a column may have in this key: an equal share of what the shorter columns leave.
  int64_t RoomIn(const std::vector<std::string>& key, const Field& field) const {
    if (std::ranges::find(key, field.name) == key.end()) return INT64_MAX;
    int64_t bytes = kMySqlIndexBytes;
    std::vector<int64_t> wishes;
    for (const std::string& name : key) {
      const Field& part = table_.columns[*FindField(table_.columns, name)];
      if (HasVariableSize(part.type)) {
        wishes.push_back(Declared(part));
      } else {
        bytes -= kMySqlWidestFixedValue;
      }
    }
    std::ranges::sort(wishes);
    int64_t characters = bytes / kMySqlBytesPerCharacter;
    auto sharers = std::ssize(wishes);
    for (const int64_t wish : wishes) {
      if (sharers == 1 || wish > characters / sharers) break;
      characters -= wish;
      --sharers;
    }
    return characters / sharers;
  }

  const Table& table_;
  std::string_view key_collation_;
  int64_t varchar_room_ = kMySqlVarcharCharactersPerRow;
};

std::string PostgresTextType(const Field& field, bool indexed) {
  if (field.type.id() == TypeId::kBytes) return "bytea";
  if (field.type.id() == TypeId::kArray && !field.type.children()[0].type.IsNested()) {
    const Field& element = field.type.children()[0];
    return (HasVariableSize(element.type) ? PostgresTextType(element, indexed)
                                          : FixedSqlType(Dialect::kPostgres, element.type)) +
           "[]";
  }
  // Unlike jsonb, json keeps the text. It has no index.
  if (field.type.IsNested() || field.type.IsJson()) return indexed ? "text" : "json";
  const int64_t length = field.length.value_or(0);
  return length > 0 && length <= kPostgresLongestVarchar ? fmt::format("varchar({})", length) : "text";
}

}  // namespace

std::string QuoteName(Dialect dialect, std::string_view name) {
  std::string quoted;
  AppendQuoted(quoted, name, dialect == Dialect::kMySql ? '`' : '"');
  return quoted;
}

std::string QuoteName(Dialect dialect, const TableName& table) {
  return (table.schema.empty() ? "" : QuoteName(dialect, table.schema) + ".") + QuoteName(dialect, table.name);
}

std::string QuoteNames(Dialect dialect, std::span<const std::string> names) {
  std::string list;
  for (const std::string& name : names) list += (list.empty() ? "" : ", ") + QuoteName(dialect, name);
  return list;
}

std::string QuoteText(Dialect dialect, std::string_view text) {
  std::string literal;
  if (dialect == Dialect::kMySql) {
    AppendMySqlText(literal, text);
  } else if (dialect == Dialect::kPostgres) {
    std::string escaped;
    for (const char c : text) escaped.append(c == '\\' ? 2 : 1, c);
    literal = "E";
    AppendQuoted(literal, escaped, '\'');
  } else {
    AppendQuoted(literal, text, '\'');
  }
  return literal;
}

void AppendMySqlText(std::string& out, std::string_view text) {
  // What a backslash means depends on sql_mode, so none is ever sent. Nor is a NUL, which proxies and logs mishandle.
  if (text.find('\\') == std::string_view::npos && text.find('\0') == std::string_view::npos) {
    return AppendQuoted(out, text, '\'');
  }
  out += "_utf8mb4 X'";
  AppendHex(out, text);
  out += '\'';
}

void AppendHex(std::string& out, std::string_view bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  out.resize(out.size() + 2 * bytes.size());
  char* digit = out.data() + out.size() - 2 * bytes.size();
  for (const char c : bytes) {
    *digit++ = kDigits[static_cast<unsigned char>(c) / 16];
    *digit++ = kDigits[static_cast<unsigned char>(c) % 16];
  }
}

uint64_t Fingerprint(std::string_view text) {
  unsigned char digest[SHA256_DIGEST_LENGTH];
  SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(), digest);
  uint64_t fingerprint = 0;
  for (size_t i = 0; i < sizeof(fingerprint); ++i) fingerprint = fingerprint << 8 | digest[i];
  return fingerprint;
}

std::vector<std::string> ColumnTypesSql(Dialect dialect, const Table& table, std::string_view key_collation) {
  MySqlTextTypes mysql_types(table, key_collation);
  std::vector<std::string> types;
  for (const Field& field : table.columns) {
    const auto holds_field = [&](const auto& key) { return std::ranges::find(key, field.name) != key.end(); };
    if (!HasVariableSize(field.type)) {
      types.push_back(FixedSqlType(dialect, field.type));
    } else if (dialect == Dialect::kMySql) {
      types.push_back(mysql_types.Choose(field));
    } else if (dialect == Dialect::kPostgres) {
      types.push_back(PostgresTextType(
          field, holds_field(table.primary_key) || std::ranges::any_of(table.unique_keys, holds_field)));
    } else {
      types.emplace_back(field.type.id() == TypeId::kBytes ? "BLOB" : "TEXT");
    }
  }
  return types;
}

std::string CreateTableSql(Dialect dialect, const TableName& name, const Table& table, std::string_view key_collation) {
  const std::vector<std::string> types = ColumnTypesSql(dialect, table, key_collation);
  std::string parts;
  for (size_t place = 0; place < types.size(); ++place) {
    const Field& field = table.columns[place];
    const bool in_key = std::ranges::count(table.primary_key, field.name) > 0;
    parts += fmt::format("{}{} {}{}", parts.empty() ? "" : ", ", QuoteName(dialect, field.name), types[place],
                         in_key || !field.nullable ? " NOT NULL" : "");
  }
  if (!table.primary_key.empty()) parts += fmt::format(", PRIMARY KEY ({})", QuoteNames(dialect, table.primary_key));
  for (const auto& key : table.unique_keys) parts += fmt::format(", UNIQUE ({})", QuoteNames(dialect, key));
  return fmt::format("CREATE TABLE IF NOT EXISTS {} ({}){}", QuoteName(dialect, name), parts,
                     dialect == Dialect::kMySql ? " ENGINE=InnoDB ROW_FORMAT=DYNAMIC DEFAULT CHARSET=utf8mb4" : "");
}

std::string OnConflictSql(Dialect dialect, std::span<const std::string> key, std::span<const std::string> updated) {
  std::string assignments;
  for (const std::string& column : updated) {
    const std::string name = QuoteName(dialect, column);
    assignments += fmt::format("{}{} = {}", assignments.empty() ? "" : ", ", name,
                               dialect == Dialect::kMySql ? "VALUES(" + name + ")" : "EXCLUDED." + name);
  }
  if (dialect == Dialect::kMySql) {
    if (updated.empty()) assignments = fmt::format("{0} = {0}", QuoteName(dialect, key.front()));
    return " ON DUPLICATE KEY UPDATE " + assignments;
  }
  return fmt::format(" ON CONFLICT ({}) DO {}", QuoteNames(dialect, key),
                     updated.empty() ? "NOTHING" : "UPDATE SET " + assignments);
}

}  // namespace etl::jdbc

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "connectors/jdbc/sql_text.h"
#include "connectors/mysql_cdc/options.h"
#include "engine/data/name_pattern.h"

namespace etl::cdc {

/// Which tables the options name.
class TableChoice {
 public:
  /// Throws JobError.
  TableChoice(const Options& options, Warnings& warnings);

  /// For a server that takes the names of tables in any letter case.
  void IgnoreCase() { ignores_case_ = true; }
  /// DATABASE.TABLE, spelt alike for all names that mean the table.
  std::string Identity(const jdbc::TableName& table) const;

  bool Has(const jdbc::TableName& table) const;
  /// Each of these must exist.
  const std::vector<jdbc::TableName>& listed() const { return listed_; }
  const Location& where() const { return where_; }

  /// Null unless the job gives the table a key.
  const Located<std::vector<std::string>>* KeyOf(const jdbc::TableName& table) const;

 private:
  struct Config {
    Located<std::string> table;
    Located<std::vector<std::string>> key;
  };

  void ReadConfigs(const Node& list, Warnings& warnings);

  Location where_;
  std::vector<jdbc::TableName> listed_;
  std::vector<std::string> databases_;
  std::optional<NamePattern> database_pattern_;
  std::optional<NamePattern> table_pattern_;
  std::vector<Config> configs_;
  bool ignores_case_ = false;
};

}  // namespace etl::cdc

#include "connectors/jdbc/own_input.h"

#include <absl/strings/str_split.h>
#include <fmt/core.h>

#include <algorithm>
#include <string>
#include <vector>

#include "connectors/jdbc/neighbours.h"
#include "engine/data/text.h"

namespace etl::jdbc {
namespace {

/// Those of a `table_path`, and those after each FROM and JOIN of a query.
std::vector<std::string> TablesReadBy(const Node& source) {
  std::vector<std::string> tables;
  if (const Node* path = source.Find("table_path")) tables.push_back(path->text());
  if (const Node* query = source.Find("query")) {
    const std::vector<std::string> words =
        absl::StrSplit(query->text(), absl::ByAnyChar(" \t\r\n(),;"), absl::SkipEmpty());
    for (size_t word = 1; word < words.size(); ++word) {
      if (EqualsIgnoringCase(words[word - 1], "from") || EqualsIgnoringCase(words[word - 1], "join"))
        tables.push_back(words[word]);
    }
  }
  if (const Node* list = source.Find("table_list")) {
    for (const Node& entry : list->items()) std::ranges::move(TablesReadBy(entry), std::back_inserter(tables));
  }
  return tables;
}

bool IsTarget(std::string table, const Endpoint& source, const Settings& settings) {
  std::erase_if(table, [](char byte) { return byte == '`' || byte == '"'; });
  const std::vector<std::string> path = absl::StrSplit(table, '.');
  const Endpoint& target = settings.endpoint;
  if (!EqualsIgnoringCase(path.back(), settings.table_name.name)) return false;
  if (target.dialect == Dialect::kSqlite) return IsSameSqliteFile(source, target);
  const bool is_mysql = target.dialect == Dialect::kMySql;
  const std::string schema = path.size() > 1 ? path[path.size() - 2] : is_mysql ? source.database : "public";
  const std::string& own = settings.table_name.schema;
  return source.host == target.host && source.port == target.port && (is_mysql || source.database == target.database) &&
         EqualsIgnoringCase(schema, own.empty() ? "public" : own);
}

}  // namespace

void RefuseEmptyingOwnInput(const Settings& settings, const StepSpec& sink, const JobSpec& job) {
  const SinkOptions& options = settings.options;
  if (settings.query ||
      (options.schema_save_mode != SchemaSaveMode::kRecreate && options.data_save_mode != DataSaveMode::kDropData))
    return;
  for (const StepSpec& step : job.steps) {
    const Node* url = step.options.Find("url");
    if (step.kind != StepKind::kSource || !EqualsIgnoringCase(step.plugin, "Jdbc") || url == nullptr) continue;
    Warnings unheard;
    const Endpoint source = ParseEndpoint({Secret(url->text()), url->where()}, {}, unheard);
    for (const std::string& table : TablesReadBy(step.options)) {
      if (!IsTarget(table, source, settings)) continue;
      throw JobError(
          sink.where,
          fmt::format("the save mode would empty the table {} before the job has read it; write to another one",
                      Excerpt(settings.table_name.name)));
    }
  }
}

}  // namespace etl::jdbc

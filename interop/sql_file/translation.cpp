#include "interop/sql_file/translation.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "config/excerpt/known_keys.h"
#include "config/hocon.h"
#include "config/suggest.h"
#include "engine/data/text.h"
#include "interop/sql_file/connectors.h"
#include "interop/sql_file/settings.h"
#include "transforms/sql/parser/lexer.h"
#include "transforms/sql/parser/parser.h"
#include "transforms/sql/planner/planner.h"
#include "transforms/sql/query_text.h"

namespace etl::sql_file {
namespace {

constexpr size_t kMostNestedViews = 100;

struct Connector {
  std::string_view name;
  Reading (*read)(const DeclaredTable&, TableOptions&);
  Block (*write)(const DeclaredTable&, TableOptions&, const Writing&);
};

Block WritePrinted(const DeclaredTable& table, TableOptions& options, const Writing& /*writing*/) {
  options.Ignore({"print-identifier"});
  return {"Console", table.name.where};
}

Block WriteNowhere(const DeclaredTable& table, TableOptions& /*options*/, const Writing& /*writing*/) {
  return {"Blackhole", table.name.where};
}

const Connector& TakeConnector(TableOptions& options) {
  static constexpr Connector kConnectors[] = {
      {"kafka", ReadKafka, WriteKafka},      {"upsert-kafka", ReadUpsertKafka, WriteUpsertKafka},
      {"jdbc", ReadJdbc, WriteJdbc},         {"mysql-cdc", ReadMySqlCdc, nullptr},
      {"filesystem", ReadFiles, WriteFiles}, {"datagen", ReadDatagen, nullptr},
      {"print", nullptr, WritePrinted},      {"blackhole", nullptr, WriteNowhere}};
  const Node given = options.Require("connector");
  options.Ignore({"inlong.*", "metrics.audit.*"});
  std::string known;
  for (const Connector& connector : kConnectors) {
    if (connector.name == WithoutInLong(given.text())) return connector;
    known += fmt::format("{}{}", known.empty() ? "" : ", ", connector.name);
  }
  throw JobError(given.where(),
                 fmt::format("the connector {} is not supported; there are {}", Excerpt(given.text()), known));
}

/// In SeaTunnel's form the options are the plugin's own.
Block PluginBlock(const DeclaredTable& table, std::string_view type, const Location& use) {
  TableOptions options(table.options);
  if (!EqualsIgnoringCase(options.Require("type").text(), type)) {
    throw JobError(use, fmt::format("the table {} is not of the 'type' {}", Excerpt(table.name.value), type));
  }
  Block block(table.name.where);
  block.Set("plugin_name", options.Require("connector"));
  for (const auto& [key, where, value] : options.left()) {
    const std::string_view text = TrimBlanks(value.text());
    const bool is_hocon =
        (text.starts_with('{') && text.ends_with('}')) || (text.starts_with('[') && text.ends_with(']'));
    block.Set(key, is_hocon && !HasSecretMark(key) ? ParseHocon(text, where) : value);
  }
  return block;
}

/// SeaTunnel's `INSERT INTO s SELECT t`, and `INSERT INTO s t`, copy a table.
std::optional<std::string> CopiedTable(const Located<std::string>& query) {
  const std::vector<sql::Token> tokens = sql::QueryText(query).Locating([&] { return sql::Tokenize(query.value); });
  const size_t name = EqualsIgnoringCase(tokens[0].text, "SELECT") ? 1 : 0;
  return tokens.size() == name + 2 ? std::optional(tokens[name].text) : std::nullopt;
}

/// A record's timestamp is written as milliseconds, since the sink would take a timestamp for one in UTC.
std::string StoredValue(const std::string& value, const DeclaredColumn& column) {
  std::string cast = SqlCast(value, column.type);
  if (!column.metadata || column.type != TypeId::kTimestamp) return cast;
  return fmt::format("UNIX_TIMESTAMP({0}) * 1000 + EXTRACT(MILLISECOND FROM {0})", cast);
}

class Translator {
 public:
  Translator(const Script& script, Warnings& warnings)
      : script_(script), settings_(ReadSettings(script.settings, warnings)) {}

  Node Run() && {
    if (script_.inserts.empty()) throw JobError(script_.where, "the job writes nothing; it needs an INSERT INTO");
    for (const View& view : script_.views) NoteUses(view.query);
    for (const Insert& insert : script_.inserts) {
      if (!CopiedTable(insert.query)) NoteUses(insert.query);
    }
    for (const Insert& insert : script_.inserts) AddInsert(insert);
    const Node env = Env();
    const bool is_streaming = EqualsIgnoringCase(env.Find("job.mode")->text(), "STREAMING");
    if (is_streaming && needs_batch_)
      throw JobError(*needs_batch_, "'scan.bounded.mode' is supported only in a BATCH job");
    for (Target& target : targets_) AddSink(target, is_streaming);
    const auto list = [&](std::vector<Node>& steps) { return Node::List(std::move(steps), script_.where); };
    Block job(script_.where);
    return job.Set("env", env)
        .Set("source", list(sources_))
        .Set("transform", list(transforms_))
        .Set("sink", list(sinks_))
        .ToNode();
  }

 private:
  /// The output of a step.
  struct Rows {
    std::string name;
    bool follows_state = false;
  };

  struct Target {
    const DeclaredTable* table;
    Location where;  // Of its first insert.
    std::vector<std::string> inputs;
    Writing writing;
  };

  /// `query` is one of the script's.
  const sql::Statement& Parse(const Located<std::string>& query) {
    if (const auto known = parsed_.find(&query); known != parsed_.end()) return known->second;
    const auto parse = [&] { return sql::ParseStatement(query.value, script_.dialect); };
    return parsed_.emplace(&query, sql::QueryText(query).Locating(parse)).first->second;
  }

  void NoteUses(const Located<std::string>& query) {
    for (const sql::Name& table : Parse(query).looked_up) looked_up_.insert(table.text);
    std::string previous;
    for (const sql::Token& token : sql::Tokenize(query.value)) {
      if (token.text != "*" || previous != "(") words_.insert(token.text);
      previous = token.text;
    }
  }

  Node Env() const {
    Block env(script_.where);
    env.Set("job.mode", is_bounded_ ? "BATCH" : "STREAMING");
    if (rows_per_second_ && sources_.size() == 1) env.SetNumber("read_limit.rows_per_second", *rows_per_second_);
    for (const Node& given : {settings_.env.ToNode(), script_.env}) {
      for (const Node::Member& member : given.members()) env.Set(member.key, member.value);
    }
    if (const Node* mode = script_.env.Find("job.mode")) env.Set("job.mode", *mode);  // Also if it is nested.
    return env.ToNode();
  }

  template <class Declared>
  static const Declared* Find(const std::vector<Declared>& all, const std::string& name) {
    const auto found = std::ranges::find_if(all, [&](const Declared& one) { return one.name.value == name; });
    return found == all.end() ? nullptr : &*found;
  }

  [[noreturn]] void RefuseUnknown(const Located<std::string>& name) const {
    std::vector<std::string> names;
    names.reserve(script_.tables.size() + script_.views.size());
    for (const DeclaredTable& table : script_.tables) names.push_back(table.name.value);
    for (const View& view : script_.views) names.push_back(view.name.value);
    throw JobError(name.where,
                   fmt::format("no table is named {}{}", Excerpt(name.value), DidYouMean(name.value, names)));
  }

  /// Adds the steps of a table or a view, the first time.
  Rows Read(const Located<std::string>& name) {
    if (const auto known = read_.find(name.value); known != read_.end()) return known->second;
    if (const DeclaredTable* table = Find(script_.tables, name.value))
      return read_[name.value] = AddSource(*table, name.where);
    const View* view = Find(script_.views, name.value);
    if (view == nullptr) RefuseUnknown(name);
    if (++depth_ > kMostNestedViews) {
      throw JobError(name.where,
                     fmt::format("views read each other in a circle, or more than {} deep", kMostNestedViews));
    }
    const Rows rows = AddQuery(name.value, view->query, view->columns);
    --depth_;
    return read_[name.value] = rows;
  }

  Block SqlBlock(const Located<std::string>& query) const {
    Block block("Sql", query.where);
    if (script_.dialect != sql::Dialect::kZeta)
      block.Set("engine", script_.dialect == sql::Dialect::kFlink ? "FLINK" : "INLONG");
    return block.Set("query", query.value);
  }

  std::string AddTransform(Block block, const std::vector<std::string>& inputs, std::string output) {
    transforms_.push_back(block.Set("plugin_input", inputs).Set("plugin_output", output).ToNode());
    return output;
  }

  Rows AddQuery(const std::string& output, const Located<std::string>& query, const std::vector<std::string>& columns) {
    const sql::Statement& statement = Parse(query);
    Rows rows{output, !sql::planner::AsStatelessSelect(statement.query, FunctionCatalog())};
    std::vector<std::string> inputs;
    for (const sql::Name& table : statement.tables) {
      if (std::ranges::count(inputs, table.text) > 0) continue;
      rows.follows_state |= Read({table.text, sql::QueryText(query).At(table.offset, "").where}).follows_state;
      inputs.push_back(table.text);
    }
    Block block = SqlBlock(query);
    if (!columns.empty()) block.Set("column_names", columns);
    AddTransform(std::move(block), inputs, output);
    return rows;
  }

  Rows AddSource(const DeclaredTable& table, const Location& use) {
    Reading reading = table.columns.empty() ? Reading{.steps = {PluginBlock(table, "source", use)}, .is_bounded = true}
                                            : ReadingOf(table, use);
    is_bounded_ &= reading.is_bounded;
    if (reading.ends_only_in_batch) needs_batch_ = table.name.where;
    rows_per_second_ = reading.rows_per_second;
    std::string input;
    for (size_t place = 0; place < reading.steps.size(); ++place) {
      Block& step = reading.steps[place];
      const std::string& name = table.name.value;
      const std::string output = place + 1 == reading.steps.size() ? name : fmt::format("{}$read{}", name, place + 1);
      if (place == 0) sources_.push_back(step.Set("plugin_output", output).ToNode());
      if (place > 0) AddTransform(step, {input}, output);
      input = output;
    }
    return {input, reading.has_state};
  }

  Reading ReadingOf(const DeclaredTable& table, const Location& use) {
    TableOptions options(table.options);
    const Connector& connector = TakeConnector(options);
    if (connector.read == nullptr) throw JobError(use, fmt::format("a {} table cannot be read", connector.name));
    const std::optional<Node> lanes = options.Take("scan.parallelism");
    const std::optional<int64_t> idle = options.TakeMillis("scan.watermark.idle-timeout");
    Reading reading = connector.read(table, options);
    options.RefuseRest(fmt::format("reading {}", connector.name));
    for (const DeclaredColumn& column : table.columns) {
      if (column.metadata && !reading.values.contains(column.name.value)) RefuseMetadata(column, "");
    }
    if (connector.name != "datagen") reading.steps.front().SetIfGiven("parallelism", lanes);
    if (looked_up_.contains(table.name.value)) {
      if (connector.name != "jdbc") throw JobError(use, "FOR SYSTEM_TIME AS OF is supported only for a jdbc table");
      reading.steps.erase(reading.steps.begin() + 1, reading.steps.end());
      return reading;
    }
    AddColumns(table, reading);
    if (table.watermark && !reading.has_state) AddWatermark(table, idle ? idle : settings_.idle_timeout_ms, reading);
    return reading;
  }

  /// Computed columns come in a step of their own, since they read the others.
  void AddColumns(const DeclaredTable& table, Reading& reading) const {
    std::string stored;
    std::string all;
    bool computes = false;
    for (const DeclaredColumn& column : table.columns) {
      // PROCTIME() is refused over changes, so one that nothing reads is left out.
      const bool is_unread = !words_.contains(column.name.value) && !words_.contains("*");
      if (is_unread && AsciiUpper(column.computed).starts_with("PROCTIME")) continue;
      computes |= !column.computed.empty();
      const std::string name = SqlName(column.name.value);
      all +=
          fmt::format("{}{}{}", all.empty() ? "" : ", ", column.computed.empty() ? "" : column.computed + " AS ", name);
      if (!column.computed.empty()) continue;
      const auto value = reading.values.find(column.name.value);
      stored += fmt::format("{}{}{}", stored.empty() ? "" : ", ",
                            value == reading.values.end() ? "" : value->second + " AS ", name);
    }
    const auto select = [&](const std::string& items) {
      return SqlBlock({fmt::format("SELECT {} FROM dual", items), table.name.where});
    };
    if (!reading.values.empty()) reading.steps.push_back(select(stored).Set("engine", "FLINK"));
    if (computes) reading.steps.push_back(select(all));
  }

  static void AddWatermark(const DeclaredTable& table, std::optional<int64_t> idle_timeout_ms, Reading& reading) {
    const auto& [time, delay_ms] = *table.watermark;
    Block watermark(time.where);
    watermark.Set("field", time.value).SetNumber("delay", delay_ms);
    if (idle_timeout_ms) watermark.SetNumber("idle_timeout", *idle_timeout_ms);
    const DeclaredColumn* column = table.Find(time.value);
    if (column != nullptr && (column->is_instant || column->metadata) && !reading.is_bounded && HasSummerTime()) {
      throw JobError(time.where,
                     "this time is in the process's zone, so the hour that repeats in autumn would be late; start the "
                     "job with the variable TZ=UTC, or with another zone that has no summer time");
    }
    const bool is_as_read = column != nullptr && column->is_physical() && !reading.values.contains(time.value);
    (is_as_read ? reading.steps.front() : reading.steps.back()).Set("watermark", watermark);
  }

  void AddInsert(const Insert& insert) {
    const DeclaredTable* table = Find(script_.tables, insert.table.value);
    if (table == nullptr && Find(script_.views, insert.table.value) != nullptr)
      throw JobError(insert.table.where, "a view cannot be written");
    if (table == nullptr) RefuseUnknown(insert.table);
    // Flink's inserts all have the table's columns, so they share a sink.
    auto target = table->columns.empty() ? targets_.end() : std::ranges::find(targets_, table, &Target::table);
    if (target == targets_.end()) target = targets_.insert(target, {table, insert.table.where});
    const std::string name = fmt::format("{}$insert{}", table->name.value, ++inserts_[table]);
    const std::optional<std::string> copied = table->columns.empty() ? CopiedTable(insert.query) : std::nullopt;
    const Rows rows = copied                   ? Read({*copied, insert.query.where})
                      : table->columns.empty() ? AddQuery(name, insert.query, {})
                                               : AddFittedQuery(name, insert, *table);
    target->inputs.push_back(rows.name);
    target->writing.follows_state |= rows.follows_state;
    target->writing.overwrites |= insert.overwrites;
  }

  /// The query's columns meet the table's by their places.
  Rows AddFittedQuery(const std::string& output, const Insert& insert, const DeclaredTable& table) {
    const auto is_written = [](const DeclaredColumn& column) { return column.computed.empty() && !column.is_virtual; };
    std::vector<std::string> given;
    for (const auto& [name, where] : insert.columns) {
      if (const DeclaredColumn* column = table.Find(name); column == nullptr || !is_written(*column))
        table.RequirePhysical(name, where);
      given.push_back(name);
    }
    std::string items;
    for (const DeclaredColumn& column : table.columns) {
      if (!is_written(column)) continue;
      const std::string name = SqlName(column.name.value);
      if (insert.columns.empty()) given.push_back(column.name.value);
      const bool is_given = std::ranges::count(given, column.name.value) > 0;
      items +=
          fmt::format("{}{} AS {}", items.empty() ? "" : ", ", StoredValue(is_given ? name : "NULL", column), name);
    }
    Rows rows = AddQuery(output + "$query", insert.query, given);
    if (TableOptions(table.options).TakeFlag(kIgnoresChangelog)) {
      rows.name = AddTransform(Block("RowKindExtractor", insert.table.where).Set("custom_field_name", "kind$"),
                               {rows.name}, output + "$kinds");
    }
    rows.name =
        AddTransform(SqlBlock({fmt::format("SELECT {} FROM dual", items), insert.table.where}), {rows.name}, output);
    return rows;
  }

  void AddSink(Target& target, bool is_streaming) {
    target.writing.follows_state &= is_streaming;
    Block sink = target.table->columns.empty() ? PluginBlock(*target.table, "sink", target.where) : SinkOf(target);
    sinks_.push_back(sink.Set("plugin_input", target.inputs).ToNode());
  }

  static Block SinkOf(const Target& target) {
    TableOptions options(target.table->options);
    const Connector& connector = TakeConnector(options);
    if (connector.write == nullptr)
      throw JobError(target.where, fmt::format("a {} table cannot be written", connector.name));
    if (target.writing.overwrites && connector.name != "filesystem")
      throw JobError(target.where, "only files can be overwritten");
    for (const DeclaredColumn& column : target.table->columns) {
      if (column.metadata && !column.is_virtual && !connector.name.ends_with("kafka")) RefuseMetadata(column, "");
    }
    options.Ignore({kIgnoresChangelog, "scan.parallelism", "scan.watermark.idle-timeout"});
    const std::optional<Node> writers = options.Take("sink.parallelism");
    Block sink = connector.write(*target.table, options, target.writing);
    options.RefuseRest(fmt::format("writing {}", connector.name));
    return sink.SetIfGiven("parallelism", writers);
  }

  static constexpr std::string_view kIgnoresChangelog =
      "sink.ignore.changelog";  // InLong's: each change is written as a row.

  const Script& script_;
  const Settings settings_;
  std::map<const Located<std::string>*, sql::Statement> parsed_;
  std::set<std::string> looked_up_;
  std::set<std::string> words_;  // Of all queries, without the star of COUNT(*).
  std::optional<Location> needs_batch_;
  std::map<std::string, Rows> read_;
  std::map<const DeclaredTable*, int> inserts_;
  std::vector<Target> targets_;
  size_t depth_ = 0;
  bool is_bounded_ = true;
  std::optional<int64_t> rows_per_second_;  // Of the last source.
  std::vector<Node> sources_;
  std::vector<Node> transforms_;
  std::vector<Node> sinks_;
};

}  // namespace

Node Translate(const Script& script, Warnings& warnings) { return Translator(script, warnings).Run(); }

}  // namespace etl::sql_file

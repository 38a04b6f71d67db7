#include "cli/testing/fixture_source.h"

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <filesystem>
#include <utility>

#include "cli/testing/fixture_lookup.h"
#include "cli/testing/offline_job.h"
#include "cli/testing/rows.h"
#include "connectors/fake/written_rows.h"
#include "connectors/file/local_file.h"
#include "connectors/jdbc/source/options.h"
#include "connectors/kafka/kept_message.h"
#include "connectors/mysql_cdc/options.h"
#include "engine/data/schema_reader.h"
#include "engine/data/text.h"

namespace etl::testing {
namespace {

/// Where the records of one table come from.
struct Fixture final : Split {
  enum class Form {
    kRows,      // Each line is a typed row.
    kMessages,  // Each line is the value of a Kafka message.
    kFile,      // The source reads it by itself.
  };

  std::string Name() const override { return Excerpt(path); }
  std::string Describe(int64_t position) const override { return fmt::format("{}, line {}", path, position); }

  TablePtr table;
  bool changes = false;
  bool is_of_database = false;
  Form form = Form::kRows;
  std::string path;  // Empty if the case gives this table no input.
  std::vector<TextLine> lines;
  std::unique_ptr<Source> source;  // Of just this table, unless the form is kRows.
  std::string partition;           // Of the messages.
};

class LineReader final : public SourceReader {
 public:
  LineReader(const Fixture& fixture, RowContext& context)
      : fixture_(fixture),
        context_(context),
        tally_(context),
        decoder_(fixture.source ? fixture.source->CreateDecoder(fixture.partition)
                                : fake::MakeRowDecoder(fixture.table)) {}

  std::optional<Batch> Read(Deadline /*deadline*/) override {
    if (next_ == fixture_.lines.size()) return std::nullopt;
    while (next_ < fixture_.lines.size() && !decoder_->full()) {
      const TextLine& line = fixture_.lines[next_++];
      const Origin origin{&fixture_, line.number, line.text};
      if (const std::optional<std::string> cause = tally_.Decode(*decoder_, RecordOf(line.text), origin)) {
        tally_.Report();
        context_.Reject(origin, *cause);
      }
    }
    tally_.Report();
    return decoder_->Finish();
  }

  std::optional<std::vector<OpenSplit>> OpenSplits() override {
    if (next_ == fixture_.lines.size()) return std::vector<OpenSplit>();
    // A database's rows come in no order of time.
    return std::vector{OpenSplit{fixture_.is_of_database ? "" : fixture_.Name()}};
  }

  Positions Snapshot() override { return {}; }

 private:
  /// A bare value is a message with no key, headers or timestamp.
  std::string RecordOf(const std::string& line) const {
    if (fixture_.form != Fixture::Form::kMessages || kafka::LooksKept(line)) return line;
    std::string record;
    kafka::AppendKeptMessage(record, {.value = line});
    return record;
  }

  const Fixture& fixture_;
  RowContext& context_;
  RecordTally tally_;
  std::unique_ptr<RecordDecoder> decoder_;
  size_t next_ = 0;
};

/// Reads one table after another.
class ChainReader final : public SourceReader {
 public:
  explicit ChainReader(std::vector<std::unique_ptr<SourceReader>> readers) : readers_(std::move(readers)) {}

  std::optional<Batch> Read(Deadline deadline) override {
    if (std::optional<Batch> batch = readers_[current_]->Read(deadline)) return batch;
    if (current_ + 1 == readers_.size()) return std::nullopt;
    ++current_;
    return Batch();  // A split is told of before its first row.
  }

  /// The tables that are still to come hold the watermark back.
  std::optional<std::vector<OpenSplit>> OpenSplits() override {
    const auto splits_of = [&](size_t table) {
      return readers_[table]->OpenSplits().value_or(std::vector<OpenSplit>());
    };
    std::vector<OpenSplit> open = splits_of(current_);
    for (size_t table = current_ + 1; table < readers_.size(); ++table) {
      if (!splits_of(table).empty()) open.emplace_back();
    }
    return open;
  }

  Positions Snapshot() override { return {}; }

 private:
  std::vector<std::unique_ptr<SourceReader>> readers_;
  size_t current_ = 0;
};

/// The text of an option, or nothing.
std::string TextOf(const Node& options, std::string_view key) {
  const Node* const value = options.Find(key);
  return value != nullptr ? value->text() : "";
}

/// A job that reads compressed files or archives may be tested with a plain file.
Node ForPacking(const Node& options, const std::string& path) {
  if (std::filesystem::is_directory(path) || WithoutPackingEnding(path) != path) return options;
  return Without(options, {"archive_compress_codec", "archive_member_pattern", "compress_codec"});
}

/// A block that describes one table by itself, or each in an entry of a list.
class TableBlocks {
 public:
  explicit TableBlocks(Node block) : block_(std::move(block)) {
    for (const char* key : {"tables_configs", "table_list"}) {
      const Node* const list = block_.Find(key);
      if (list == nullptr || list->items().empty()) continue;
      list_key_ = key;
      entries = list->items();
    }
    if (entries.empty()) entries = {block_};
  }

  /// The block with only these tables.
  Node Of(std::vector<Node> tables) const {
    return list_key_.empty() ? tables.front() : With(block_, list_key_, Node::List(std::move(tables), block_.where()));
  }

  std::vector<Node> entries;

 private:
  Node block_;
  std::string list_key_;
};

class FixtureSource final : public Source {
 public:
  FixtureSource(const Plugin<Source>& plugin, const PluginContext& context, std::string name,
                const CaseSettings& settings, CaseFolder& folder, FileSystem& files)
      : name_(std::move(name)) {
    if (const auto given = settings.schemas.find(name_); given != settings.schemas.end()) {
      schemas_ = given->second.is_list() ? given->second.items() : std::vector{given->second};
    }
    const Node options = WithoutConnection(context.step);
    if (plugin.doc.name == "Jdbc") {
      PlanJdbc(context, options, folder);
    } else if (plugin.doc.name == "MySQL-CDC") {
      PlanCapture(context, options, folder);
    } else if (plugin.doc.name == "Kafka") {
      PlanKafka(plugin, context, options, folder);
    } else if (plugin.doc.name == "LocalFile") {
      PlanLocalFile(plugin, context, options, folder);
    } else if (plugin.doc.name == "S3File" || plugin.doc.name == "HdfsFile") {
      Warnings of_store_options;
      PlanLocalFile(LocalFileSourcePlugin(),
                    {context.job, context.step, context.input, context.functions, of_store_options}, options, folder);
    } else {
      AdoptTables(*plugin.create(context), context, folder);
    }
    if (used_schemas_ < schemas_.size()) {
      throw JobError(schemas_[used_schemas_].where(),
                     fmt::format("the source {} has no table that needs this schema; leave it out", name_));
    }
    for (Fixture& fixture : fixtures_) {
      if (fixture.path.empty() || fixture.form == Fixture::Form::kFile) continue;
      fixture.lines = ReadLines(files, fixture.path).value_or(std::vector<TextLine>());
      if (fixture.form == Fixture::Form::kRows) CheckRows(fixture);
    }
  }

  std::vector<TablePtr> tables() const override {
    std::vector<TablePtr> tables;
    tables.reserve(fixtures_.size());
    for (const Fixture& fixture : fixtures_) tables.push_back(fixture.table);
    return tables;
  }
  bool YieldsChanges(size_t table) const override { return fixtures_[table].changes; }
  bool skips_bad_records() const override { return skips_bad_records_; }

  std::unique_ptr<Lookup> CreateLookup(std::span<const size_t> keys, std::span<const size_t> columns) const override {
    const Fixture& fixture = fixtures_.front();
    return fixture.is_of_database ? MakeFixtureLookup(*fixture.table, DecodeRows(fixture), keys, columns) : nullptr;
  }

  Positions Start(const SourceRun& run) override {
    for (Fixture& fixture : fixtures_) {
      if (fixture.form == Fixture::Form::kFile) fixture.source->Start(run);
    }
    return {};
  }

  std::unique_ptr<SourceReader> CreateReader(int lane, RowContext& context) override {
    std::vector<std::unique_ptr<SourceReader>> readers;
    readers.reserve(fixtures_.size());
    for (Fixture& fixture : fixtures_) {
      readers.push_back(fixture.form == Fixture::Form::kFile ? fixture.source->CreateReader(lane, context)
                                                             : std::make_unique<LineReader>(fixture, context));
    }
    return std::make_unique<ChainReader>(std::move(readers));
  }

 private:
  void PlanJdbc(const PluginContext& context, const Node& block, CaseFolder& folder) {
    const jdbc::SourceOptions options = jdbc::SourceOptionSpec().Parse(block, context.warnings);
    std::vector<std::string> ids;
    for (const jdbc::TableOptions& table : jdbc::ListedTables(options, context.warnings)) {
      ids.push_back(table.table_path.value);
    }
    PlanFromSchemas(context, std::move(ids), "default.default.default", folder);
    for (Fixture& fixture : fixtures_) fixture.is_of_database = true;
  }

  void PlanCapture(const PluginContext& context, const Node& block, CaseFolder& folder) {
    std::vector<std::string> ids = cdc::OptionSpecOfSource().Parse(block, context.warnings).table_names.value;
    if (ids.empty()) ids.emplace_back();
    PlanFromSchemas(context, std::move(ids), "default.default", folder);
    for (Fixture& fixture : fixtures_) fixture.changes = true;
  }

  /// For a source whose constructor would ask the database.
  void PlanFromSchemas(const PluginContext& context, std::vector<std::string> ids, const std::string& usual_id,
                       CaseFolder& folder) {
    ids.resize(std::max(ids.size(), schemas_.size()));
    for (const std::string& id : ids) {
      const Node& schema = NextSchema(context, "the database");
      fixtures_.emplace_back().table =
          std::make_shared<const Table>(ReadSchema(schema, id.empty() ? usual_id : id, context.warnings));
    }
    ClaimInputs(context, folder);
  }

  void PlanKafka(const Plugin<Source>& plugin, const PluginContext& context, const Node& options, CaseFolder& folder) {
    TableBlocks blocks(options);
    std::vector<bool> is_text;
    for (Node& entry : blocks.entries) {
      const std::string format = AsciiUpper(TextOf(entry, "format"));
      const bool is_binary = format == "AVRO" || format == "PROTOBUF";
      is_text.push_back(!is_binary);
      const bool asks_registry = is_binary && entry.Find("schema.registry.url") != nullptr &&
                                 entry.Find("avro_schema") == nullptr && entry.Find("protobuf_schema") == nullptr;
      entry = Without(entry, {"schema.registry", "strip_schema_registry_header"});
      if (!asks_registry) continue;
      entry = Without(entry, {"format"});
      if (entry.Find("schema") == nullptr) entry = With(entry, "schema", NextSchema(context, "the schema registry"));
    }
    AdoptTables(*CreateWith(plugin, context, blocks.Of(blocks.entries), context.warnings), context, folder);
    for (size_t i = 0; i < fixtures_.size(); ++i) {
      if (!is_text[i] || !GivesRecords(fixtures_[i])) continue;
      const std::string topics = TextOf(blocks.entries[i], "topic");
      fixtures_[i].partition = fmt::format("{}-0", TrimBlanks(topics.substr(0, topics.find(','))));
      ReadThrough(plugin, context, blocks.Of({blocks.entries[i]}), Fixture::Form::kMessages, fixtures_[i]);
    }
  }

  void PlanLocalFile(const Plugin<Source>& plugin, const PluginContext& context, const Node& options,
                     CaseFolder& folder) {
    // A fixture is read whatever its name and age.
    const auto whole = [](const Node& block) {
      return Without(
          block, {"file_filter_pattern", "filename_extension", "file_filter_modified_start", "file_filter_modified_end",
                  "read_partitions", "sort_files_by_modification_time", "start_mode"});
    };
    const auto reading = [&](const Node& entry, const std::string& path) {
      const Node once = With(whole(entry), "discovery_mode", Node::String("once", entry.where()));
      return entry.Find("path") || options.Find("path") ? With(once, "path", Node::String(path, entry.where())) : once;
    };
    TableBlocks blocks(whole(options));
    for (Node& entry : blocks.entries) entry = reading(entry, folder.PathOf(".nothing"));
    AdoptTables(*CreateWith(plugin, context, blocks.Of(blocks.entries), context.warnings), context, folder);
    for (size_t i = 0; i < fixtures_.size(); ++i) {
      Fixture& fixture = fixtures_[i];
      const Node& entry = blocks.entries[i];
      const std::string format =
          AsciiUpper(TextOf(entry.Find("file_format_type") ? entry : options, "file_format_type"));
      const bool is_never_json = format == "AVRO" || format == "PROTOBUF" || format == "CSV";
      if (!GivesRecords(fixture) || (is_never_json && fixture.path.ends_with(".jsonl"))) continue;
      const Node table = ForPacking(reading(entry, fixture.path), fixture.path);
      ReadThrough(plugin, context, ForPacking(blocks.Of({table}), fixture.path), Fixture::Form::kFile, fixture);
    }
  }

  static bool GivesRecords(const Fixture& fixture) { return !fixture.path.empty() && !HoldsTypedRows(fixture.path); }

  static void ReadThrough(const Plugin<Source>& plugin, const PluginContext& context, Node options, Fixture::Form form,
                          Fixture& fixture) {
    Warnings given_already;
    fixture.source = CreateWith(plugin, context, std::move(options), given_already);
    fixture.table = fixture.source->tables().front();
    fixture.form = form;
  }

  void AdoptTables(const Source& source, const PluginContext& context, CaseFolder& folder) {
    skips_bad_records_ = source.skips_bad_records();
    for (const TablePtr& table : source.tables()) {
      const bool changes = source.YieldsChanges(fixtures_.size());
      fixtures_.emplace_back().table = table;
      fixtures_.back().changes = changes;
    }
    ClaimInputs(context, folder);
  }

  void ClaimInputs(const PluginContext& context, CaseFolder& folder) {
    const bool is_alone = std::ranges::count(context.job.steps, StepKind::kSource, &StepSpec::kind) == 1;
    const std::string stem = is_alone ? "input" : "input." + name_;
    std::vector<std::string> stems;
    stems.reserve(fixtures_.size());
    for (const Fixture& fixture : fixtures_)
      stems.push_back(fixtures_.size() == 1 ? stem : stem + '.' + fixture.table->id);
    stems = DistinctFileNames(std::move(stems));
    for (size_t i = 0; i < stems.size(); ++i) fixtures_[i].path = folder.ClaimInput(stems[i]).value_or("");
  }

  const Node& NextSchema(const PluginContext& context, std::string_view server) {
    if (used_schemas_ < schemas_.size()) return schemas_[used_schemas_++];
    throw JobError(context.step.where,
                   fmt::format("only {} knows the columns of this source, so a test must give them in {}: schemas {{ "
                               "{} {{ fields {{ id = bigint, ... }} }} }}, or a list with one for each table",
                               server, kSettingsFile, name_));
  }

  /// A typed row stands for what was decoded, so a bad one is a mistake of the test's.
  static void CheckRows(Fixture& fixture) {
    const RowSyntax syntax(fixture.table);
    for (TextLine& line : fixture.lines) {
      Row row = syntax.Parse(fixture.path, std::move(line));
      line = std::move(row.line);
      if (row.kind != RowKind::kInsert && !fixture.changes) {
        throw JobError(fmt::format("{}:{}: this source gives only inserts", fixture.path, line.number));
      }
    }
    DecodeRows(fixture);
  }

  static std::vector<Batch> DecodeRows(const Fixture& fixture) {
    std::vector<Batch> batches;
    const std::unique_ptr<RecordDecoder> decoder = fake::MakeRowDecoder(fixture.table);
    for (const TextLine& line : fixture.lines) {
      if (const std::optional<std::string> cause = decoder->Add(line.text, {})) {
        throw JobError(fmt::format("{}:{}: {}", fixture.path, line.number, *cause));
      }
      if (decoder->full() || &line == &fixture.lines.back()) batches.push_back(decoder->Finish());
    }
    return batches;
  }

  std::string name_;
  std::vector<Node> schemas_;
  size_t used_schemas_ = 0;
  std::deque<Fixture> fixtures_;
  bool skips_bad_records_ = false;
};

}  // namespace

std::unique_ptr<Source> MakeFixtureSource(const Plugin<Source>& plugin, const PluginContext& context,
                                          const std::string& name, const CaseSettings& settings, CaseFolder& folder,
                                          FileSystem& files) {
  return std::make_unique<FixtureSource>(plugin, context, name, settings, folder, files);
}

}  // namespace etl::testing

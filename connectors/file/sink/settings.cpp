#include "connectors/file/sink/settings.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "config/spelling.h"
#include "config/suggest.h"
#include "engine/data/text.h"
#include "engine/io/remote/files.h"
#include "engine/output/sink_input.h"
#include "engine/output/skipping.h"
#include "engine/plugin/placeholders.h"

namespace etl::file {
namespace {

Located<std::string> Filled(const Located<std::string>& option, const PluginContext& context) {
  return {FillPlaceholders(option, *context.input), option.where};
}

/// A name in another letter case will do, as in SeaTunnel, if only one column has it.
std::vector<size_t> FindColumns(const Located<std::vector<std::string>>& names, std::string_view key,
                                const Table& input) {
  std::vector<size_t> columns;
  for (const std::string& name : names.value) {
    const auto is_alike = [&](const Field& field) { return EqualsIgnoringCase(field.name, name); };
    std::optional<size_t> column = FindField(input.columns, name);
    if (!column && std::ranges::count_if(input.columns, is_alike) == 1) {
      column = std::ranges::find_if(input.columns, is_alike) - input.columns.begin();
    }
    if (!column) {
      throw JobError(PlaceOfItem(names.where, name),
                     fmt::format("{} names {}, which is not a column of the input{}", key, Excerpt(name),
                                 DidYouMean(name, FieldNames(input.columns))));
    }
    if (std::ranges::count(columns, *column) > 0) {
      throw JobError(PlaceOfItem(names.where, name), fmt::format("{} names {} twice", key, Excerpt(name)));
    }
    columns.push_back(*column);
  }
  return columns;
}

Partitioning ChoosePartitioning(const SinkOptions& options, const PluginContext& context) {
  const bool has_columns = !options.partition_by.value.empty();
  if (options.have_partition && options.have_partition->value != has_columns) {
    context.warnings.Add(options.have_partition->where,
                         "have_partition has no effect: the output has partitions if partition_by names columns");
  }
  if (!has_columns) return {};
  if (options.empty_file.value) {
    throw JobError(options.empty_file.where,
                   "an empty file has no partition; leave create_empty_file_when_no_data out");
  }
  return {*context.input, FindColumns(options.partition_by, "partition_by", *context.input),
          Filled(options.partition_expression, context)};
}

std::vector<size_t> ChooseColumns(const SinkOptions& options, const Partitioning& partitioning, const Table& input) {
  std::vector<size_t> columns = FindColumns(options.columns, "sink_columns", input);
  if (columns.empty()) {
    columns.resize(input.columns.size());
    std::iota(columns.begin(), columns.end(), 0);
  }
  if (!options.partition_fields_in_file) {
    for (const size_t column : partitioning.columns()) std::erase(columns, column);
  }
  if (columns.empty() && !partitioning.columns().empty()) {
    throw JobError(options.partition_by.where,
                   "partition_by leaves no column for the files; set is_partition_field_write_in_file = true");
  }
  return columns;
}

FormatId ChooseFormat(const SinkOptions& options, const PluginContext& context) {
  const bool is_given = context.step.options.Find("file_format_type") != nullptr;
  return context.dead_letters && !is_given ? FormatId::kJson : options.format.value;
}

Packing ChoosePacking(const SinkOptions& options) {
  if (options.compression.value == Compression::kNone) return options.archive.value;
  if (options.archive.value != Packing::kNone) {
    throw JobError(options.archive.where, "give either compress_codec or archive_compress_codec");
  }
  return options.compression.value == Compression::kGzip ? Packing::kGzip : Packing::kZstd;
}

std::string_view FormatExtension(FormatId format) {
  constexpr std::pair<FormatId, std::string_view> kExtensions[] = {
      {FormatId::kText, ".txt"},
      {FormatId::kRaw, ".txt"},
      {FormatId::kCsv, ".csv"},
      {FormatId::kAvro, ".avro"},
      {FormatId::kProtobuf, ".pb"},
      {FormatId::kCanalJson, ".canal_json"},
      {FormatId::kDebeziumJson, ".debezium_json"},
      {FormatId::kMaxwellJson, ".maxwell_json"},
  };
  for (const auto& [id, extension] : kExtensions) {
    if (id == format) return extension;
  }
  return ".json";
}

FileNaming ChooseNaming(const SinkOptions& options, FormatId format, Packing packing, const PluginContext& context) {
  constexpr std::string_view kPackingExtensions[] = {"", ".gz", ".zst", ".zip", ".tar", ".tar.gz"};
  const EnvOptions& env = context.job.env;
  if (options.single_file.value && (env.mode == JobMode::kStreaming || env.checkpoint_interval_ms)) {
    throw JobError(options.single_file.where,
                   "single_file_mode needs a batch job without checkpoint.interval, since each checkpoint ends a file");
  }
  FileNaming::Given given{.expression = Filled(options.name_expression, context),
                          .time_format = options.name_time_format,
                          .extension = std::string(FormatExtension(format)),
                          .packing_extension = std::string(kPackingExtensions[static_cast<size_t>(packing)]),
                          .numbered = !options.single_file.value,
                          .unique = options.transaction || context.dead_letters};
  if (options.extension) {
    const std::string& extension = options.extension->value;
    given.extension = extension.empty() || extension.starts_with('.') ? extension : "." + extension;
    if (given.extension.ends_with(given.packing_extension)) {
      given.extension.resize(given.extension.size() - given.packing_extension.size());
    }
  }
  return FileNaming(std::move(given));
}

/// None unless it reads files.
std::vector<std::string> PathsOfSource(const StepSpec& step) {
  using remote::Service;
  std::vector<std::string> paths;
  const Node* const tables = step.options.Find("tables_configs");
  for (const Service service : {Service::kNone, Service::kS3, Service::kHdfs}) {
    if (!EqualsIgnoringCase(step.plugin, PluginName(service))) continue;
    for (const Node& block : tables != nullptr ? tables->items() : std::vector<Node>{step.options}) {
      const auto option = [&](std::string_view key) -> std::optional<Located<std::string>> {
        const Node* const given = block.Find(key) != nullptr ? block.Find(key) : step.options.Find(key);
        if (given == nullptr) return std::nullopt;
        return Located<std::string>{given->text(), given->where()};
      };
      if (!option("path")) continue;
      FileOptions source;
      source.path = *option("path");
      source.store_root = option(service == Service::kS3 ? "bucket" : "fs.defaultFS");
      paths.push_back(PlainPath(WholePath(source, service)));
    }
  }
  return paths;
}

/// Whether `place` may be in the folder. Nothing in two addresses tells that they are not of one HDFS.
bool MayHold(const std::string& folder, const std::string& place) {
  const auto resolved = [](const std::string& path) {
    if (remote::ServiceOf(path) != remote::Service::kHdfs) return ResolvedFolder(path);
    return fmt::format("hdfs://{}", remote::Url(ResolvedFolder(path)).path);
  };
  return resolved(place).starts_with(resolved(folder));
}

/// Refuses to empty a folder that holds what the job itself needs.
void ProtectInputs(const SinkOptions& options, const std::string& path, const JobSpec& job) {
  std::vector<std::pair<std::string, std::string_view>> needed{{job.file, "the job file"}};
  if (job.env.checkpoint_path) needed.emplace_back(*job.env.checkpoint_path, "the checkpoint folder");
  for (const StepSpec& step : job.steps) {
    if (step.kind != StepKind::kSource) continue;
    for (std::string& input : PathsOfSource(step)) needed.emplace_back(std::move(input), "the job's input");
  }
  for (const auto& [place, what] : needed) {
    if (!MayHold(path, place)) continue;
    const bool is_certain = ResolvedFolder(place).starts_with(ResolvedFolder(path));
    throw JobError(options.path.where,
                   fmt::format("the save mode would empty {}, which holds {}, {}{}; write to a folder of its own",
                               Excerpt(path), what, Excerpt(place), is_certain ? "" : ", if both are in one cluster"));
  }
}

void CheckDeadLetterSettings(const SinkSettings& settings, const SinkOptions& options, const Table& letters) {
  if (!settings.readable) {
    throw JobError(options.format.where,
                   "dead letters are replayed from plain JSON Lines; use file_format_type = json, in UTF-8 and without "
                   "compression, partitions or a row_delimiter");
  }
  if (settings.columns.size() != letters.columns.size()) {
    throw JobError(options.columns.where, "a dead letter needs all its columns to be replayed; leave sink_columns out");
  }
  if (settings.data_mode == DataSaveMode::kSkipUnlessEmpty) {
    throw JobError(options.data_mode.where, "this save mode could drop dead letters; leave it out");
  }
  if (settings.empties_folder()) {
    throw JobError(options.path.where, "this save mode would delete dead letters that wait for a replay; leave it out");
  }
}

void DeclareNameOptions(OptionSpec<SinkOptions>& spec) {
  spec.Add("file_name_expression", &SinkOptions::name_expression,
           "A file's name, which may hold `${transactionId}`, `${uuid}` and `${now}`.");
  spec.Add("filename_time_format", &SinkOptions::name_time_format, "How `${now}` is spelt.");
  spec.Add("filename_extension", &SinkOptions::extension, "In place of the format's own, such as `.csv`.");
  spec.Add("is_enable_transaction", &SinkOptions::transaction,
           "With `false`, a name need not be unique, and replaces an older file. Files are committed either way.");
  spec.Ignore("custom_filename", "file_name_expression is used if it is given");
}

void DeclarePartitionOptions(OptionSpec<SinkOptions>& spec) {
  spec.Add("partition_by", &SinkOptions::partition_by, "The columns whose values name a row's folder.");
  spec.Add("have_partition", &SinkOptions::have_partition, "Warns if it disagrees with `partition_by`, which decides.");
  spec.Add("partition_dir_expression", &SinkOptions::partition_expression,
           "The folder, of the columns' names and values; by default `${k0}=${v0}/${k1}=${v1}` and so on.");
  spec.Add("is_partition_field_write_in_file", &SinkOptions::partition_fields_in_file,
           "Whether those columns are in the files too.");
}

}  // namespace

SinkSettings::SinkSettings(const SinkOptions& options, const PluginContext& context)
    : folders(Filled(options.path, context), options.path_time_format),
      path(folders.base()),
      store(StoreOf(path, options)),
      store_files(store ? remote::FilesOf(store) : nullptr),
      format_id(ChooseFormat(options, context)),
      packing(ChoosePacking(options)),
      partitioning(ChoosePartitioning(options, context)),
      naming(ChooseNaming(options, format_id, packing, context)),
      columns(ChooseColumns(options, partitioning, *context.input)),
      row_delimiter(options.row_delimiter.value),
      rows_per_file(options.single_file.value ? INT64_MAX : options.rows_per_file),
      empty_file(options.empty_file.value),
      schema_mode(options.schema_mode.value),
      data_mode(options.data_mode.value) {
  FormatOptions format_options = static_cast<const FormatOptions&>(options);
  format_options.format.value = format_id;
  format = MakeOutputFormat(format_options, context.input, columns, {Medium::kFiles, "", context.warnings});
  has_lines = format->CreateContainer() == nullptr;
  if (has_lines) {
    if (row_delimiter.empty()) throw JobError(options.row_delimiter.where, "row_delimiter must not be empty");
    charset = Charset(options.encoding);
    const std::optional<std::string> line = options.header ? format->HeaderLine() : std::nullopt;
    if (line) header = *line + row_delimiter;
    std::string converted;
    Transcoder transcoder(charset, Transcoder::Direction::kFromUtf8);
    if (const std::optional<std::string> cause = transcoder.Convert(header + row_delimiter, converted)) {
      throw JobError(options.encoding.where, "cannot write the header or the row_delimiter: " + *cause);
    }
  }
  readable = format_id == FormatId::kJson && packing == Packing::kNone && partitioning.columns().empty() &&
             charset.is_utf8() && row_delimiter == "\n" && !folders.varies();
  if (context.dead_letters) CheckDeadLetterSettings(*this, options, *context.input);
  if (empties_folder())
    ProtectInputs(options, folders.varies() ? path + '/' + folders.NewSubfolder() : path, context.job);
  if (data_mode == DataSaveMode::kSkipUnlessEmpty) output::RequireOneEpoch(context);
  if (context.changes && !format->writes_changes() && !output::RulesGovernChanges(context)) {
    context.warnings.Add(
        options.format.where,
        "the input may hold updates and deletes, which this format writes as if they were inserts; use "
        "debezium_json or canal_json, or the transform RowKindExtractor");
  }
}

OptionSpec<SinkOptions> SinkSpec(remote::Service service) {
  OptionSpec<SinkOptions> spec(PluginName(service), service == remote::Service::kNone
                                                        ? "Writes files, which become visible when they are committed."
                                                    : service == remote::Service::kS3
                                                        ? "Writes files to S3, as LocalFile does."
                                                        : "Writes files to HDFS, as LocalFile does.");
  DeclareFileOptions(spec,
                     "The folder for the files. It may hold placeholders such as `${table_name}`, and `${now}` and "
                     "`${uuid}`, which are filled anew for each checkpoint.",
                     "The format of the files.");
  DeclareStore(spec, service);
  spec.Add("path_time_format", &SinkOptions::path_time_format, "How `${now}` is spelt in `path`.");
  DeclareOutputFormatOptions(spec, Medium::kFiles);
  output::DeclareResultLogOptions(spec);
  spec.Add("archive_compress_codec", &SinkOptions::archive, "Makes each file an archive with that file in it.")
      .Choices({{"none", Packing::kNone},
                {"zip", Packing::kZip},
                {"tar", Packing::kTar},
                {"tar_gz", Packing::kTarGzip},
                {"gz", Packing::kGzip}});
  spec.Add("sink_columns", &SinkOptions::columns, "The columns to write, in this order; by default all.");
  spec.Add("enable_header_write", &SinkOptions::header, "Begins each `text` or `csv` file with the columns' names.");
  spec.Add("batch_size", &SinkOptions::rows_per_file, "The most rows in one file. A checkpoint ends a file too.")
      .Range(1, INT64_MAX);
  spec.Add("single_file_mode", &SinkOptions::single_file,
           "Each writer makes one file in each partition, whatever `batch_size` is. Only without checkpoints.");
  spec.Add("create_empty_file_when_no_data", &SinkOptions::empty_file, "Makes a file when the input ends with no row.");
  DeclareNameOptions(spec);
  DeclarePartitionOptions(spec);
  spec.Add("schema_save_mode", &SinkOptions::schema_mode, "What a job's first run does about the folder.")
      .Choices({{"CREATE_SCHEMA_WHEN_NOT_EXIST", SchemaSaveMode::kCreate},
                {"RECREATE_SCHEMA", SchemaSaveMode::kRecreate},
                {"ERROR_WHEN_SCHEMA_NOT_EXIST", SchemaSaveMode::kMustExist},
                {"IGNORE", SchemaSaveMode::kIgnore}});
  spec.Add("data_save_mode", &SinkOptions::data_mode, "What a job's first run does about the files in it.")
      .Choices({{"APPEND_DATA", DataSaveMode::kAppend},
                {"DROP_DATA", DataSaveMode::kDrop},
                {"ERROR_WHEN_DATA_EXISTS", DataSaveMode::kMustBeEmpty},
                {"SKIP_WHEN_DATA_EXISTS", DataSaveMode::kSkipUnlessEmpty}});
  spec.Ignore("tmp_path", "files are staged in their own folder, under hidden names");
  spec.Ignore("multi_table_sink_replica", "parallelism sets the number of writers");
  spec.Ignore("schema_evolution_enabled", "no source changes its schema while it runs");
  for (const std::string_view key : {"parquet_*", "max_rows_in_memory"}) {
    spec.Ignore(key, "it applies to a format that is refused");
  }
  return spec;
}

}  // namespace etl::file

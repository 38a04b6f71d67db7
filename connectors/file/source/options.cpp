#include "connectors/file/source/options.h"

#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include "config/duration.h"
#include "engine/data/text.h"

namespace etl::file {
namespace {

using O = SourceOptions;

void DeclareChoiceOfFiles(OptionSpec<O>& spec) {
  spec.Add("file_filter_pattern", &O::name_pattern,
           "A regular expression for the whole of a file's name, or of its path. Other files are left out.")
      .Example(R"("orders-.*\\.csv")");
  spec.Add("folder_filter_pattern", &O::folder_pattern,
           "A regular expression for the whole path of a folder below `path`, without that. Other folders are not "
           "entered.")
      .Example(R"("2024(/\\d+)?")");
  spec.Add("filename_extension", &O::extension, "Only files whose names end in this are read.");
  spec.Add("file_filter_modified_start", &O::modified_from, "Only files changed at or after this local time are read.")
      .Example("\"2024-01-31 00:00:00\"");
  spec.Add("file_filter_modified_end", &O::modified_before, "Only files changed before this local time are read.");
  spec.Add("read_partitions", &O::read_partitions, "Only files whose paths contain one of these texts are read.");
  spec.Add("recursive_file_scan", &O::recursive, "Whether the folders inside the folder are read too.");
  spec.Add("sort_files_by_modification_time", &O::newest_first,
           "Whether files are read newest first, and not in the order of their names.");
}

void DeclareUnpacking(OptionSpec<O>& spec) {
  spec.Add("archive_compress_codec", &O::archive, "What kind of archive each file is.")
      .Choices({{"none", Archive::kNone},
                {"zip", Archive::kZip},
                {"tar", Archive::kTar},
                {"tar_gz", Archive::kTarGzip},
                {"gz", Archive::kGzip}});
  spec.Add("archive_member_pattern", &O::member_pattern,
           "A regular expression for the whole name or path of the members to read. By default, those with the "
           "format's extension.");
  spec.Add("archive_hidden_members", &O::reads_hidden_members,
           "Whether members that a folder would hide are read too.");
  spec.Add("max_unpacked_bytes", &O::max_unpacked_bytes,
           "The most that one file may unpack to. By default 256 MiB, or 200 times its size if that is more.")
      .Range(1, INT64_MAX);
}

void DeclareDiscovery(OptionSpec<O>& spec) {
  spec.Add("discovery_mode", &O::discovery,
           "Whether to read what is there and end, or to wait for more. By default a streaming job waits on a folder.")
      .Choices({{"once", Discovery::kOnce}, {"continuous", Discovery::kContinuous}});
  spec.Add("start_mode", &O::first_files, "Whether a waiting job with no checkpoint reads what is there already.")
      .Choices({{"earliest", FirstFiles::kEarliest}, {"latest", FirstFiles::kLatest}});
  spec.Add("scan_interval", &O::scan_interval, "How often a waiting job looks for more, as `500MS`, `10S` or `5M`.");
  spec.Add("file_settle_time", &O::settle_time,
           "How long a file must stay unchanged before a waiting job takes it as complete.");
  spec.Refuse("sync_mode", "the checkpoint of a streaming job knows what was read").UnlessEqual("full");
  spec.Refuse("post_sync_action", "remove the files for which `etl-engine checkpoint show` gives no lag")
      .UnlessEqual("none");
  for (const std::string_view key : {"target_*", "update_*", "compare_mode", "backup_path", "retention_*"}) {
    spec.Ignore(key, "it applies to a sync_mode or post_sync_action that is refused");
  }
}

}  // namespace

OptionSpec<SourceOptions> SourceSpec(remote::Service service) {
  OptionSpec<O> spec(PluginName(service),
                     service == remote::Service::kNone ? "Reads a file, or all the files below a folder."
                     : service == remote::Service::kS3 ? "Reads files from S3, as LocalFile does."
                                                       : "Reads files from HDFS, as LocalFile does.");
  DeclareFileOptions(spec,
                     "A file or a folder. In a folder, names that begin with a dot and `_SUCCESS` are left out. "
                     "Required, here or in `tables_configs`.",
                     "The format of the records. Required, here or in `tables_configs`.", /*reads=*/true);
  DeclareStore(spec, service);
  spec.Add("schema", &O::schema,
           "The columns and their types. Without it, `text` and `csv` give the line as `content`.")
      .Example("{ fields { id = bigint, name = string } }");
  spec.Add("tables_configs", &O::tables, "A list of tables, each with the options in which it differs from the block.");
  spec.Add("read_columns", &O::read_columns, "The columns to keep, in this order; by default all.");
  spec.Add("parse_partition_from_path", &O::partitions_from_path,
           "Whether each `name=value` folder on the way to a file adds a string column.");
  spec.Add("partition_base_path", &O::partition_base, "Only the `name=value` folders below this one count.");
  spec.Add("partition_numbers", &O::partition_numbers,
           "Whether such a column is a bigint if it is a whole number, or null, for every file at the start.");
  spec.Add("keep_blank_lines", &O::keeps_blank_lines, "For `raw`: whether a blank line is a row too.");
  spec.Add(
      "skip_bad_records", &O::skips_bad_records,
      "Whether a record that cannot be decoded is counted as rejected and skipped, in any of the tables. Otherwise "
      "it ends the job.");
  spec.Add("skip_header_row_number", &O::skipped_lines, "How many lines to pass over in each file of `text` or `csv`.")
      .Range(0, INT64_MAX);
  spec.Add("csv_use_header_line", &O::use_header,
           "Whether each file of `csv` or `text` names its fields in a line, by which they then meet the columns.");
  DeclareChoiceOfFiles(spec);
  DeclareUnpacking(spec);
  DeclareDiscovery(spec);
  DeclareInputFormatOptions(spec, Medium::kFiles);
  spec.Ignore("enable_file_split", "large files are always shared among the lanes");
  spec.Ignore("file_split_size", "large files are always shared among the lanes");
  for (const std::string_view key : {"excel_engine", "binary_*", "markdown_*", "pdf_*"}) {
    spec.Ignore(key, "it applies to a format that is refused");
  }
  spec.Ignore("metalake_type", "the schema is in the job");
  return spec;
}

std::vector<SourceOptions> OptionsOfTables(const SourceOptions& options, const PluginContext& context,
                                           remote::Service service) {
  const auto located = [&](SourceOptions table) {
    table.path = WholePath(table, service);
    return table;
  };
  const auto require_keys = [&](const Node& block) {
    Mistakes missing;
    for (const auto& [key, example] : {std::pair("path", "\"data/orders\""), std::pair("file_format_type", "json")}) {
      const Node* const value = block.Find(key);
      if (value == nullptr || value->is_null()) {
        missing.Add(block.where(),
                    fmt::format(R"({} needs the option "{}", such as {})", PluginName(service), key, example));
      }
    }
    missing.ThrowIfAny();
  };
  const Node& block = context.step.options;
  if (options.tables.is_null()) {
    require_keys(block);
    return {located(options)};
  }
  const std::vector<Node>& entries = options.tables.items();
  if (entries.empty()) throw JobError(options.tables.where(), "tables_configs must be a list of at least one object");
  const OptionSpec<O> spec = SourceSpec(service);
  std::vector<SourceOptions> tables;
  for (const Node& entry : entries) {
    if (!entry.is_object()) throw JobError(entry.where(), "each entry of tables_configs must be an object");
    RefuseMissingFormat(entry);
    spec.Parse(entry, context.warnings);
    std::vector<Node::Member> members = entry.members();
    for (const Node::Member& member : block.members()) {
      if (entry.Find(member.key) == nullptr) members.push_back(member);
    }
    const Node merged = Node::Object(std::move(members), entry.where());
    require_keys(merged);
    Warnings given_already;
    tables.push_back(located(spec.Parse(merged, given_already)));
  }
  return tables;
}

std::chrono::milliseconds ReadDuration(const Located<std::string>& option) {
  const std::optional<int64_t> ms = ParseDuration(option.value);
  // A bare number is refused, since these options are mostly written in seconds.
  if (!ms || (*ms != 0 && absl::ascii_isdigit(option.value.back()))) {
    throw JobError(option.where,
                   fmt::format("{} is not a duration with a unit and of up to 100 years, such as 500MS or 10S",
                               Excerpt(option.value)));
  }
  return std::chrono::milliseconds(*ms);
}

}  // namespace etl::file

#include "engine/io/remote/url.h"
#include "interop/sql_file/connectors.h"

namespace etl::sql_file {
namespace {

Block FileBlock(const DeclaredTable& table, TableOptions& options) {
  const Node path = options.Require("path");
  std::string_view local = path.text();
  if (local.starts_with("file:")) local.remove_prefix(local.starts_with("file://") ? 7 : 5);
  if (local.find("://") != std::string_view::npos && !remote::IsRemote(local)) {
    throw JobError(path.where(), "only local files, s3://, hdfs:// and webhdfs:// are supported");
  }
  return Block("LocalFile", table.name.where).Set("path", Node::String(std::string(local), path.where()));
}

}  // namespace

Reading ReadFiles(const DeclaredTable& table, TableOptions& options) {
  Block source = FileBlock(table, options);
  const Format format = TakeInputFormat(table, options, "format", source);
  source.Set("file_format_type", format.name).Set("schema", SchemaOf(table, table.partition_keys));
  source.SetFlag("parse_partition_from_path", !table.partition_keys.empty());
  if (format.skips_bad_records) source.SetFlag("skip_bad_records", true);
  source.SetIfGiven("file_filter_pattern", options.Take("source.path.regex-pattern"));
  const std::optional<int64_t> interval = options.TakeMillis("source.monitor-interval");
  source.Set("discovery_mode", interval ? "continuous" : "once");
  if (interval) source.Set("scan_interval", std::to_string(*interval) + "MS");
  options.Ignore({"sink.*", "source.report-statistics", "auto-compaction", "compaction.*"});

  Reading reading{.steps = {source}, .is_bounded = !interval};
  for (const std::string& key : table.partition_keys)
    reading.values[key] = SqlCast(SqlName(key), table.Find(key)->type);
  return reading;
}

Block WriteFiles(const DeclaredTable& table, TableOptions& options, const Writing& writing) {
  Block sink = FileBlock(table, options);
  sink.Set("file_format_type", TakeOutputFormat(table, options, "format", sink).name);
  if (!table.partition_keys.empty()) sink.Set("partition_by", table.partition_keys);
  if (writing.overwrites) {
    if (!table.partition_keys.empty()) {
      throw JobError(table.name.where, "INSERT OVERWRITE is not supported for a table with partitions");
    }
    sink.Set("data_save_mode", "DROP_DATA");
  }
  // A checkpoint ends each file.
  options.Ignore(
      {"source.*", "sink.rolling-policy.*", "sink.shuffle-by-partition.enable", "auto-compaction", "compaction.*"});
  return sink;
}

}  // namespace etl::sql_file

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/strip.h>
#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "config/duration.h"
#include "engine/data/text.h"
#include "interop/seatunnel1/connector_options.h"
#include "interop/seatunnel1/field_names.h"

namespace etl::seatunnel1 {
namespace {

/// An output, with what its options of structured streaming have said.
struct Writing {
  PluginBlock& output;
  JobSettings& job;
  std::optional<Node> repeating_mode;  // Its streaming_output_mode, if that is update or complete.
};

Location PlaceOfOption(const PluginBlock& block, std::string_view key) {
  return block.Peek(key) != nullptr ? block.Peek(key)->where() : block.where();
}

void TakeCheckpointLocation(PluginBlock& output, JobSettings& job) {
  std::optional<Node> given = output.Take("checkpointLocation");
  if (std::optional<Node> passed_on = output.Take("output.option.checkpointLocation"); !given) given = passed_on;
  if (!given) return;
  const Node path = PathOf(*given, "checkpointLocation");
  if (!job.checkpoint_location) {
    job.checkpoint_location = path;
    job.env.Set("checkpoint.path", path);
  } else if (job.checkpoint_location->text() != path.text()) {
    job.warnings.Add(path.where(), "a job has one checkpoint for all its outputs, in the first checkpointLocation");
  }
}

void TakeTrigger(PluginBlock& output, JobSettings& job) {
  const Location where = PlaceOfOption(output, "trigger_type");
  const std::string trigger = output.TakeChoice(
      "trigger_type", {{"default", ""}, {"ProcessingTime", "timed"}, {"Continuous", "timed"}, {"OneTime", "once"}});
  if (trigger == "once" && job.streams) {
    throw JobError(where,
                   "the trigger OneTime is not supported; leave it out, and stop the job with SIGTERM once its lag "
                   "is 0. It then resumes from its checkpoint");
  }
  const std::optional<Node> interval = trigger == "timed" ? output.Require("interval") : output.Take("interval");
  if (!interval) {
    constexpr int64_t kPromptMillis = 1000;  // Spark begins a batch as soon as the last has ended.
    const bool has_interval = job.env.ToNode().Find("checkpoint.interval") != nullptr;
    if (job.keeps_state && !has_interval) job.env.SetNumber("checkpoint.interval", kPromptMillis);
    return;
  }
  const std::string text = absl::AsciiStrToLower(interval->text());
  const std::optional<int64_t> given = ParseDuration(std::string(absl::StripPrefix(text, "interval ")));
  if (!given) throw JobError(interval->where(), R"("interval" takes a length of time, such as "10 seconds")");
  constexpr int64_t kShortestMillis = 100;  // For an interval of 0, which means as often as can be.
  const int64_t ms = *given == 0 ? kShortestMillis : *given;
  if (job.trigger_ms && *job.trigger_ms != ms) {
    job.warnings.Add(interval->where(), "all outputs of a job are triggered together, at the shortest interval");
  }
  job.trigger_ms = std::min(ms, job.trigger_ms.value_or(ms));
  if (job.streams) job.env.SetNumber("checkpoint.interval", *job.trigger_ms);
}

/// Our data_save_mode for Spark's mode.
Node TakeSaveMode(PluginBlock& output, JobSettings& job, const char* fallback) {
  const Location where = PlaceOfOption(output, "save_mode");
  const bool is_given = output.Peek("save_mode") != nullptr;
  std::string mode = output.TakeChoice("save_mode", {{"append", "APPEND_DATA"},
                                                     {"overwrite", "DROP_DATA"},
                                                     {"ignore", "SKIP_WHEN_DATA_EXISTS"},
                                                     {"error", "ERROR_WHEN_DATA_EXISTS"},
                                                     {"errorifexists", "ERROR_WHEN_DATA_EXISTS"}});
  if (mode == "SKIP_WHEN_DATA_EXISTS" && job.streams) {
    throw JobError(where,
                   "save_mode = ignore is not supported in a streaming job, where it would drop batches; use append");
  }
  return Node::String(is_given ? std::move(mode) : fallback, where);
}

/// `key` is the sink's option for its format.
void SetFormat(const Serializer& serializer, const char* key, Block& sink) {
  using Format = Serializer::Format;
  const Format format = serializer.format;
  sink.Set(key, Node::String(format == Format::kJson  ? "json"
                             : format == Format::kCsv ? "csv"
                                                      : "raw",
                             serializer.where));
  sink.SetIfGiven("encoding", serializer.charset);
  if (format == Format::kJson) sink.SetFlag("json_omit_nulls", true);
  if (format == Format::kRaw) sink.Set("raw_column", kMessageField);
}

void TakeCsvOptions(SparkOptions& options, Block& sink) {
  sink.SetIfGiven("enable_header_write", options.TakeFlag("header"))
      .SetIfGiven("field_delimiter", TakeCsvDelimiter(options));
  sink.SetIfGiven("quote_char", options.Take("quote")).SetIfGiven("null_format", options.Take("nullValue"));
  sink.Set("escape_char", "\\").SetIfGiven("escape_char", options.Take("escape"));
  sink.SetIfGiven("date_format", options.Take("dateFormat"))
      .SetIfGiven("datetime_format", options.Take("timestampFormat"));
  if (const std::optional<Node> all = options.TakeFlag("quoteAll"); all && all->text() == "true") {
    sink.Set("csv_string_quote_mode", "ALL");
  }
  options.Refuse({"escapeQuotes"}, "a value with a quote is always quoted", "true");
  options.Refuse({"ignoreLeadingWhiteSpace", "ignoreTrailingWhiteSpace"}, "use trim in a sql filter", "false");
  options.Refuse({"emptyValue", "charToEscapeQuoteEscaping"}, "replace such values in a sql filter");
}

void TakeFileOptions(const Writing& writing, const Serializer& serializer, Block& sink) {
  SparkOptions options(writing.output, "options.");
  if (serializer.format == Serializer::Format::kCsv) {
    TakeCsvOptions(options, sink);
  } else {
    sink.Set("null_format", "").SetIfGiven("row_delimiter", options.Take("lineSep"));
    options.Refuse({"dateFormat", "timestampFormat"}, "make a string of the time with the filter date");
  }
  sink.SetIfGiven("encoding", options.Take({"encoding", "charset"}));
  if (const std::optional<Node> rows = options.TakeNumber("maxRecordsPerFile", 0); rows && rows->text() != "0") {
    sink.Set("batch_size", *rows);
  }
  if (const std::optional<Node> codec = options.Take({"compression", "codec"})) {
    const std::string name = absl::AsciiStrToLower(codec->text());
    if ((name == "gzip" || name.ends_with(".gzipcodec")) && !serializer.in_archive) {
      sink.Set("compress_codec", "gzip");
    } else if (name != "none" && name != "uncompressed") {
      throw JobError(codec->where(), R"("options.compression" can be none, or outside an archive gzip)");
    }
  }
  options.Refuse({"partitionOverwriteMode"}, "write each partition by a path of its own", "static");
  options.Refuse({"timeZone"}, "times are written as they are; convert them in a sql filter");
  options.WarnOfRest(writing.job.warnings);
}

Block WriteFiles(const Writing& writing) {
  PluginBlock& output = writing.output;
  if (writing.repeating_mode) {
    throw JobError(writing.repeating_mode->where(),
                   "files take only streaming_output_mode = append; for another mode, "
                   "write to stdout, kafka or jdbc");
  }
  const Serializer serializer = TakeSerializer(output, Serializer::Format::kJson, Carrier::kFiles);
  Block sink("LocalFile", output.where());
  SetFormat(serializer, "file_format_type", sink);
  if (serializer.in_archive) sink.Set("archive_compress_codec", "tar_gz");

  const Node time_format = output.Take("path_time_format", "yyyyMMddHHmmss");
  const Node given = TakePath(output);
  const std::string path = absl::StrReplaceAll(given.text(), {{"${" + time_format.text() + "}", "${now}"}});
  sink.Set("path", Node::String(path, given.where())).Set("path_time_format", time_format);
  const Location partitions = PlaceOfOption(output, "partition_by");
  sink.Set("partition_by", Node::List(output.TakeList("partition_by"), partitions));

  const Node mode = TakeSaveMode(output, writing.job, "ERROR_WHEN_DATA_EXISTS");
  const bool varies = absl::StrContains(path, "${now}") || absl::StrContains(path, "${uuid}");
  if (mode.text() == "DROP_DATA" && writing.job.streams && !varies) {
    throw JobError(mode.where(),
                   "save_mode = overwrite is not supported in a streaming job, where each batch would replace "
                   "the last; use append, or put ${now} or ${uuid} into the path");
  }
  TakeFileOptions(writing, serializer, sink);
  return sink.Set("data_save_mode", mode);
}

Block WriteKafka(const Writing& writing) {
  PluginBlock& output = writing.output;
  const Serializer serializer = TakeSerializer(output, Serializer::Format::kJson, Carrier::kMessages);
  if (serializer.charset && serializer.format == Serializer::Format::kJson &&
      !EqualsIgnoringCase(absl::StrReplaceAll(serializer.charset->text(), {{"-", ""}}), "utf8")) {
    throw JobError(serializer.charset->where(),
                   R"(a message of JSON is UTF-8; for another "charset", use the serializer raw)");
  }
  Block sink("Kafka", output.where());
  sink.Set("topic", output.Require("topic")).Set("bootstrap.servers", output.Require("producer.bootstrap.servers"));
  SetFormat(serializer, "format", sink);
  SparkOptions producer(output, "producer.");
  producer.Refuse({"value.serializer"}, "a message is written as text, by \"charset\"",
                  "org.apache.kafka.common.serialization.StringSerializer");
  sink.Set("kafka.config", Node::Object(producer.TakeRest(), output.where()));
  if (writing.repeating_mode) sink.Set("semantics", "EXACTLY_ONCE");
  return sink.SetIfGiven("semantics", output.Take("semantics"));
}

/// Spark puts the name into its SQL as it is.
Node NameInDatabase(const Node& table, bool folds_case) {
  std::string name;
  bool quoted = false;
  for (const char byte : table.text()) {
    if (byte == '"' || byte == '`') {
      quoted = !quoted;
    } else {
      name += folds_case && !quoted ? absl::ascii_tolower(byte) : byte;
    }
  }
  return Node::String(std::move(name), table.where());
}

Block WriteDatabase(const Writing& writing) {
  PluginBlock& output = writing.output;
  const bool is_postgres = output.Peek("url") != nullptr && output.Peek("url")->text().starts_with("jdbc:postgresql:");
  Block sink = DatabaseBlock(output);
  sink.SetFlag("use_input_keys", false).SetFlag("is_exactly_once", writing.repeating_mode.has_value());
  sink.SetIfGiven("is_exactly_once", output.Take("is_exactly_once"));
  output.TakeAll("jdbc.");  // Of the release's pool of connections.
  if (const std::optional<Node> statement = output.Take("output_sql")) {
    for (const std::string_view key : {"table", "jdbc_output_mode"}) output.Take(key);
    return sink.Set("query", *statement);
  }
  sink.SetFlag("generate_sink_sql", true).Set("table", NameInDatabase(output.Require("table"), is_postgres));
  const Node mode = TakeSaveMode(output, writing.job, "APPEND_DATA");
  if (mode.text() == "DROP_DATA") return sink.Set("schema_save_mode", "RECREATE_SCHEMA");
  // A second attempt would take the rows of the first for a reason to skip.
  if (mode.text() == "SKIP_WHEN_DATA_EXISTS") writing.job.env.SetNumber("job.retry.times", 0);
  return sink.Set("data_save_mode", mode);
}

Block WriteStdout(const Writing& writing) {
  constexpr int64_t kUncutWidth = 100'000;
  PluginBlock& output = writing.output;
  Block sink("Console", output.where());
  sink.Set("layout", "table").SetNumber("table_width", kUncutWidth).SetFlag("json_omit_nulls", true);
  for (const std::string_view key : {"format", "serializer"}) {
    const Location where = PlaceOfOption(output, key);
    const bool is_given = output.Peek(key) != nullptr;
    std::string layout =
        output.TakeChoice(key, {{"plain", "table"}, {"json", "json"}, {"schema", "schema"}, {"raw", "raw"}});
    if (is_given) sink.Set("layout", Node::String(std::move(layout), where));
  }
  const Location where = PlaceOfOption(output, "limit");
  const int64_t limit = output.TakeNumber("limit").value_or(100);
  if (limit < -1 || limit > INT32_MAX) throw JobError(where, "\"limit\" takes a number of rows, or -1 for all");
  return sink.Set("raw_column", kMessageField).SetNumber("max_rows", limit);
}

/// Makes a null of each that no event has had yet.
Block WithPartitionFields(PluginBlock output) {
  Block columns(output.where());
  for (const Node& name : output.TakeList("partition_by"))
    columns.Set(name.text(), Node::String(FieldSql(name), name.where()));
  return Block("Compute", output.where()).Set("engine", "SPARK").Set("columns", columns);
}

struct OutputKind {
  std::string_view name;
  Block (*translate)(const Writing&);
};

constexpr OutputKind kOutputKinds[] = {{"file", WriteFiles},    {"kafka", WriteKafka},    {"stdout", WriteStdout},
                                       {"jdbc", WriteDatabase}, {"mysql", WriteDatabase}, {"hdfs", WriteFiles},
                                       {"s3", WriteFiles}};

Block TranslateKnownOutput(const OutputKind& kind, PluginBlock& output, JobSettings& job) {
  TakeCheckpointLocation(output, job);
  TakeTrigger(output, job);
  const Location where = PlaceOfOption(output, "streaming_output_mode");
  const Node mode =
      Node::String(output.TakeChoice("streaming_output_mode",
                                     {{"append", "append"}, {"update", "update"}, {"complete", "complete"}}),
                   where);
  const bool is_structured = job.streams && job.keeps_state;
  Writing writing{output, job};
  if (is_structured && mode.text() != "append") writing.repeating_mode = mode;
  Block sink = kind.translate(writing);
  if (is_structured) sink.Set("output_mode", mode);
  if (writing.repeating_mode) sink.SetFlag("append_results", true);
  return sink;
}

}  // namespace

std::vector<Block> TranslateOutput(PluginBlock& output, JobSettings& job) {
  std::vector<std::string> names;
  for (const OutputKind& kind : kOutputKinds) {
    names.emplace_back(kind.name);
    if (!output.Is(kind.name)) continue;
    std::vector<Block> steps;
    if (job.streams && output.Peek("partition_by") != nullptr) steps.push_back(WithPartitionFields(output));
    steps.push_back(TranslateKnownOutput(kind, output, job));
    return steps;
  }
  RefusePlugin(output, "output", names);
}

}  // namespace etl::seatunnel1

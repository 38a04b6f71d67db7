#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <utility>

#include "interop/seatunnel1/connector_options.h"

namespace etl::seatunnel1 {
namespace {

constexpr std::string_view kGlobMarks = "*?[{";
constexpr std::string_view kPartitionFolders = "(/[^/]*=[^/]*)*";
constexpr std::string_view kVisibleName = "[^_/][^/]*(?<!\\._COPYING_)";

std::string RegexOfText(std::string_view text) {
  std::string regex;
  for (const char byte : text) {
    if (absl::ascii_ispunct(byte)) regex += '\\';
    regex += byte;
  }
  return regex;
}

/// Hadoop's glob for one name in a path.
std::string RegexOfGlob(std::string_view glob, const Location& where) {
  std::string regex = glob.starts_with('_') ? "" : "(?!_)";
  int braces = 0;
  bool in_class = false;
  for (size_t at = 0; at < glob.size(); ++at) {
    const char byte = glob[at];
    if (byte == '\\') {
      regex += RegexOfText(glob.substr(++at, 1));
    } else if (in_class) {
      in_class = byte != ']';
      regex += byte == '!' && glob[at - 1] == '[' ? '^' : byte;
    } else if (byte == '[') {
      in_class = true;
      regex += byte;
    } else if (byte == '*' || byte == '?') {
      regex += byte == '*' ? "[^/]*" : "[^/]";
    } else if (byte == '{' || (braces > 0 && (byte == ',' || byte == '}'))) {
      braces += byte == '{' ? 1 : byte == '}' ? -1 : 0;
      regex += byte == '{' ? "(?:" : byte == ',' ? "|" : ")";
    } else {
      regex += RegexOfText(glob.substr(at, 1));
    }
  }
  if (in_class || braces > 0) throw JobError(where, "\"path\" has a [ or { that is not closed before the next slash");
  return regex;
}

/// As Spark: the files that the path or its glob names, and those in such folders and their `name=value` folders.
/// Returns the part of the path that is no glob.
std::string ChooseFiles(const Node& path, Block& source) {
  const std::string& text = path.text();
  const size_t mark = text.find_first_of(kGlobMarks);
  if (std::error_code ignored; mark == std::string::npos || std::filesystem::exists(text, ignored)) {
    source.Set("path", path).Set("folder_filter_pattern", fmt::format("[^/]*=[^/]*{}", kPartitionFolders));
    source.Set("file_filter_pattern", fmt::format("{}|{}", RegexOfText(text), kVisibleName));
    return text;
  }
  const size_t slash = text.rfind('/', mark);
  const std::string base = slash == std::string::npos ? "." : text.substr(0, std::max<size_t>(slash, 1));
  std::string named;  // The regex of the names so far.
  std::string on_the_way;
  for (const auto glob : absl::StrSplit(text.c_str() + (slash + 1), '/', absl::SkipEmpty())) {
    if (!named.empty()) {
      on_the_way += named + '|';
      named += '/';
    }
    named += RegexOfGlob({glob.data(), glob.size()}, path.where());
  }
  const auto at_path = [&](std::string value) { return Node::String(std::move(value), path.where()); };
  const std::string lead = RegexOfText(base.ends_with('/') ? base : base + '/');
  source.Set("path", at_path(base));
  source.Set("folder_filter_pattern", at_path(fmt::format("{}{}{}", on_the_way, named, kPartitionFolders)));
  source.Set("file_filter_pattern", at_path(fmt::format("{}{}({}/{})?", lead, named, kPartitionFolders, kVisibleName)));
  return base;
}

/// A source of the lines, whatever they hold.
Block LinesOfFiles(PluginBlock& input, const Serializer& serializer) {
  using Format = Serializer::Format;
  Block source("LocalFile", input.where());
  source.Set("file_format_type", "raw").Set("schema", MessageSchema(input.where()));
  source.SetFlag("keep_blank_lines", serializer.format == Format::kText || serializer.format == Format::kRaw);
  source.SetIfGiven("encoding", serializer.charset);
  // Messages of the source recommend these.
  for (const char* key : {"max_unpacked_bytes", "skip_bad_records"}) source.SetIfGiven(key, input.Take(key));
  if (!serializer.in_archive) return source.Set("compress_codec", "auto");
  source.Set("archive_compress_codec", "tar_gz").Set("archive_member_pattern", "(?s).*");
  return source.SetFlag("archive_hidden_members", true);
}

Block CsvEvents(SparkOptions& options, const Location& where) {
  Block csv("Csv", where);
  csv.Set("source_field", kMessageField).SetIfGiven("header", options.TakeFlag("header"));
  csv.SetIfGiven("delimiter", TakeCsvDelimiter(options)).SetIfGiven("quote_char", options.Take("quote"));
  csv.Set("escape_char", "\\").SetIfGiven("escape_char", options.Take("escape"));
  csv.SetIfGiven("null_format", options.Take("nullValue")).SetIfGiven("infer_types", options.TakeFlag("inferSchema"));
  options.Refuse({"comment"}, "read the lines as text, and use the filters drop and split", "");
  options.Refuse({"ignoreLeadingWhiteSpace", "ignoreTrailingWhiteSpace"}, "use trim in a sql filter", "false");
  options.Refuse({"enforceSchema"}, "the first header names the fields of all files", "true");
  options.Refuse({"nanValue", "positiveInf", "negativeInf", "emptyValue", "charToEscapeQuoteEscaping"},
                 "convert the field in a sql filter");
  options.Ignore({"maxColumns", "maxCharsPerColumn", "inputBufferSize"});
  return csv;
}

std::vector<Block> WithEvents(Block source, const Serializer& serializer, SparkOptions& options, JobSettings& job) {
  using Format = Serializer::Format;
  if (serializer.format != Format::kCsv) source.SetIfGiven("row_delimiter", options.Take("lineSep"));
  source.SetIfGiven("encoding", options.Take({"encoding", "charset"}));
  options.Refuse({"wholetext", "multiLine", "wholeFile"}, "each record must be on one line", "false");
  options.Refuse({"mode"}, "drop such events in a filter", "PERMISSIVE");
  options.Refuse({"columnNameOfCorruptRecord"}, "use the filter rename", "_corrupt_record");
  options.Refuse({"dateFormat", "timestampFormat"}, "times are read as strings; convert them with the filter date");
  options.Refuse({"primitivesAsString", "prefersDecimal", "dropFieldIfAllNull"}, "use a sql filter", "false");
  options.Refuse({"allowComments", "allowUnquotedFieldNames", "allowNumericLeadingZeros", "allowUnquotedControlChars",
                  "allowBackslashEscapingAnyCharacter"},
                 "each line must be strict JSON", "false");
  options.Ignore({"samplingRatio", "timeZone", "compression"});
  if (serializer.format == Format::kCsv) source.SetNumber("parallelism", 1);  // So that the header comes first.
  std::vector<Block> steps{std::move(source)};
  if (serializer.format == Format::kJson) steps.push_back(JsonEvents(serializer.where));
  if (serializer.format == Format::kCsv) steps.push_back(CsvEvents(options, serializer.where));
  if (steps.size() > 1) steps.back().SetFlag("keep_other_columns", true);  // Those of the `name=value` folders.
  options.WarnOfRest(job.warnings);
  return steps;
}

}  // namespace

std::vector<Block> ReadFiles(PluginBlock& input, JobSettings& job) {
  const Serializer serializer = TakeSerializer(input, Serializer::Format::kText, Carrier::kFiles);
  SparkOptions options(input, "options.");
  Block source = LinesOfFiles(input, serializer);
  source.Set("partition_base_path", ChooseFiles(TakePath(input), source));
  source.SetIfGiven("partition_base_path", options.Take("basePath"));
  source.SetFlag("partition_numbers", true).Set("discovery_mode", "once");
  return WithEvents(std::move(source), serializer, options, job);
}

std::vector<Block> WatchFiles(PluginBlock& input, JobSettings& job) {
  const Serializer serializer = TakeSerializer(input, Serializer::Format::kText, Carrier::kFiles);
  SparkOptions options(input, "options.");
  Block source = LinesOfFiles(input, serializer);
  ChooseFiles(TakePath(input), source);
  source.SetFlag("parse_partition_from_path", false);
  source.Set("discovery_mode", "continuous").Set("start_mode", "latest").Set("file_settle_time", "1S");
  return WithEvents(std::move(source), serializer, options, job);
}

}  // namespace etl::seatunnel1

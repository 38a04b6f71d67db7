#include "interop/seatunnel1/connector_options.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "config/suggest.h"
#include "engine/data/number_text.h"
#include "engine/data/text.h"
#include "engine/io/remote/url.h"

namespace etl::seatunnel1 {
namespace {

constexpr std::string_view kCopyOrMount = "mount the store or copy its files to this machine, and use file";

void ReadSerializerName(const Node& name, std::string_view key, Carrier carrier, Serializer& serializer) {
  using Format = Serializer::Format;
  constexpr std::pair<std::string_view, Format> kFormats[] = {
      {"text", Format::kText}, {"raw", Format::kRaw}, {"json", Format::kJson}, {"csv", Format::kCsv}};
  constexpr std::pair<std::string_view, std::string_view> kMissing[] = {
      {"parquet", "use json or csv, which DuckDB converts to and from Parquet"},
      {"orc", "use json or csv, which Spark and Hive convert to and from ORC"},
      {"xml", "use json with one record on each line, which yq converts to and from XML"}};
  const std::string given = absl::AsciiStrToLower(name.text());
  const bool in_files = carrier == Carrier::kFiles;
  if (given == "tar.gz" && in_files) {
    serializer.in_archive = true;
    return;
  }
  for (const auto& [spelling, format] : kFormats) {
    if (given != spelling || (format == Format::kCsv && !in_files)) continue;
    serializer.format = format;
    serializer.where = name.where();
    return;
  }
  std::string_view instead = in_files ? "use text, raw, json, csv or tar.gz" : "use text, raw or json";
  for (const auto& [spelling, way] : kMissing) {
    if (given == spelling && in_files) instead = way;
  }
  throw JobError(name.where(), fmt::format("{} = {} is not supported; {}", key, Excerpt(name.text()), instead));
}

}  // namespace

SparkOptions::SparkOptions(PluginBlock& block, std::string prefix)
    : plugin_(block.name()), prefix_(std::move(prefix)), left_(block.TakeAll(prefix_)) {}

std::optional<Node> SparkOptions::Take(std::initializer_list<std::string_view> keys) {
  std::optional<Node> value;
  for (const std::string_view key : keys) {
    asked_.push_back(prefix_ + std::string(key));
    std::erase_if(left_, [&](const Node::Member& member) {
      if (!EqualsIgnoringCase(member.key, key)) return false;
      if (!value) value = member.value;
      return true;
    });
  }
  return value;
}

std::optional<Node> SparkOptions::TakeFlag(std::string_view key) {
  const std::optional<Node> value = Take(key);
  if (!value) return std::nullopt;
  const std::string word = absl::AsciiStrToLower(value->text());
  if (word == "true" || word == "false") return Node::Scalar(Node::Kind::kBoolean, word, value->where());
  throw JobError(value->where(), fmt::format("\"{}{}\" takes true or false", prefix_, key));
}

std::optional<Node> SparkOptions::TakeNumber(std::string_view key, int64_t least) {
  std::optional<Node> value = Take(key);
  if (!value || ParseInteger(value->text()).value_or(least - 1) >= least) return value;
  throw JobError(value->where(), fmt::format("\"{}{}\" takes a whole number of at least {}", prefix_, key, least));
}

void SparkOptions::Ignore(std::initializer_list<std::string_view> keys) { Take(keys); }

void SparkOptions::Refuse(std::initializer_list<std::string_view> keys, std::string_view instead,
                          std::optional<std::string_view> harmless) {
  for (const std::string_view key : keys) {
    const std::optional<Node> value = Take(key);
    if (!value || (harmless && EqualsIgnoringCase(value->text(), *harmless))) continue;
    const std::string unless = harmless ? " unless it is " + Excerpt(*harmless) : "";
    throw JobError(value->where(), fmt::format("\"{}{}\" is not supported{}; {}", prefix_, key, unless, instead));
  }
}

std::vector<Node::Member> SparkOptions::TakeRest() { return std::exchange(left_, {}); }

void SparkOptions::WarnOfRest(Warnings& warnings) const {
  for (const Node::Member& member : left_) {
    const std::string key = prefix_ + member.key;
    warnings.Add(member.where, fmt::format("{} has no option {}, so it is ignored{}", plugin_, Excerpt(key),
                                           DidYouMean(key, asked_)));
  }
}

Serializer TakeSerializer(PluginBlock& block, Serializer::Format fallback, Carrier carrier) {
  Serializer serializer{.format = fallback, .charset = block.Take("charset")};
  // Messages of the connectors recommend this name.
  if (std::optional<Node> encoding = block.Take("encoding"); !serializer.charset)
    serializer.charset = std::move(encoding);
  for (const std::string_view key : {"format", "serializer"}) {
    if (const std::optional<Node> name = block.Take(key)) ReadSerializerName(*name, key, carrier, serializer);
  }
  if (serializer.where.line == 0) {
    serializer.where = block.where();
    if (serializer.in_archive) serializer.format = Serializer::Format::kRaw;
  }
  return serializer;
}

Node TakePath(PluginBlock& block) {
  const Node given = block.Require("path");
  const bool is_s3 = block.Is("s3") || block.Is("s3Stream");
  if ((is_s3 || block.Is("hdfs") || block.Is("hdfsStream")) && remote::Url(given.text()).scheme.empty()) {
    throw JobError(given.where(), fmt::format(R"({} needs "path" to be a whole URL, such as {})", block.name(),
                                              is_s3 ? "s3a://bucket/folder" : "hdfs://namenode/folder"));
  }
  return PathOf(given, "path");
}

Node PathOf(const Node& given, std::string_view key) {
  if (remote::IsRemote(given.text()))
    return Node::String(remote::NormalUrl({given.text(), given.where()}), given.where());
  std::string_view path = given.text();
  if (EqualsIgnoringCase(path.substr(0, 5), "file:")) {
    path.remove_prefix(path.substr(5).starts_with("//") ? 7 : 5);
    if (path.starts_with("localhost/")) path.remove_prefix(path.find('/'));
  } else if (const size_t scheme = path.find("://"); scheme != std::string_view::npos) {
    throw JobError(given.where(), fmt::format("a path in {}:// is not supported; mount the store or copy its files to "
                                              "this machine, and write file:///PATH",
                                              path.substr(0, scheme)));
  }
  while (path.size() > 1 && path.ends_with('/')) path.remove_suffix(1);
  if (TrimBlanks(path).empty()) throw JobError(given.where(), fmt::format("\"{}\" must not be empty", key));
  return Node::String(std::string(path), given.where());
}

std::optional<Node> TakeCsvDelimiter(SparkOptions& options) {
  std::optional<Node> delimiter = options.Take({"sep", "delimiter"});
  if (delimiter && delimiter->text() == "\\t") delimiter = Node::String("\t", delimiter->where());
  return delimiter;
}

Block DatabaseBlock(PluginBlock& block) {
  block.Take("driver");  // The URL picks the client library.
  Block database("Jdbc", block.where());
  database.Set("url", block.Require("url"));
  return database.SetIfGiven("user", block.Take("user")).SetIfGiven("password", block.Take("password"));
}

void RefusePlugin(const PluginBlock& block, std::string_view kind, const std::vector<std::string>& known) {
  constexpr std::string_view kByKafka = "pass the records through Kafka, as with a connector of Kafka Connect";
  constexpr std::pair<std::string_view, std::string_view> kMissing[] = {
      {"alluxio", kCopyOrMount},
      {"hive", "exchange the table's rows as json or csv, and use file"},
      {"tidb", "use mysql, whose protocol TiDB speaks"},
      {"socketStream", "write the lines to files in a folder, and use fileStream"},
      {"clickhouse", "write json to kafka or to a file, which ClickHouse reads as JSONEachRow"},
      {"mongodb", "use file with json, which mongoexport writes and mongoimport reads"},
      {"elasticsearch", kByKafka},
      {"kudu", kByKafka},
      {"opentsdb", kByKafka},
      {"redis", kByKafka},
      {"redisStream", kByKafka},
  };
  for (const auto& [name, instead] : kMissing) {
    if (!block.Is(name)) continue;
    throw JobError(block.where(), fmt::format("the {} {} is not supported; {}", kind, block.name(), instead));
  }
  std::string hint = DidYouMean(block.name(), known);
  if (hint.empty()) hint = fmt::format("; the {}s are {}", kind, absl::StrJoin(known, ", "));
  throw JobError(block.where(), fmt::format("there is no {} {}{}", kind, Excerpt(block.name()), hint));
}

Block MessageSchema(const Location& where) {
  return Block(where).Set("fields", Block(where).Set(kMessageField, "string"));
}

Block JsonEvents(const Location& where) {
  return Block("Json", where).Set("source_field", kMessageField).SetFlag("replace_row", true).Set("bad_json", "keep");
}

}  // namespace etl::seatunnel1

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_replace.h>
#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "interop/seatunnel1/connector_options.h"

namespace etl::seatunnel1 {
namespace {

std::vector<Block> ReadDatabase(PluginBlock& input, JobSettings& /*job*/) {
  Block source = DatabaseBlock(input);
  // As in Spark, it is anything that may follow FROM.
  const Node table = input.Require("table");
  source.Set("query", Node::String("SELECT * FROM " + table.text(), table.where()));
  SparkOptions options(input, "jdbc.");
  source.SetIfGiven("partition_column", options.Take("partitionColumn"));
  options.Ignore(
      {"lowerBound", "upperBound", "numPartitions", "fetchsize", "queryTimeout", "pushDownPredicate", "driver"});
  options.Refuse({"customSchema", "sessionInitStatement", "dbtable", "query"},
                 R"(write a query in "table", as in "(select ...) t")");
  return {source.Set("properties", Node::Object(options.TakeRest(), input.where()))};
}

Block FakeLines(const Location& where) {
  return Block("FakeSource", where).SetNumber("parallelism", 1).Set("schema", MessageSchema(where));
}

std::vector<Block> ReadFake(PluginBlock& input, JobSettings& /*job*/) {
  std::vector<Node> rows;
  for (const std::string name : {"garyelephant", "rickyhuo", "kid-xiong"}) {
    rows.push_back(Block(input.where()).Set("kind", "INSERT").Set("fields", std::vector{"Hello " + name}).ToNode());
  }
  return {FakeLines(input.where()).Set("rows", Node::List(std::move(rows), input.where()))};
}

int64_t TakeCount(PluginBlock& input, std::string_view key, int64_t fallback, int64_t most) {
  const Location where = input.Peek(key) != nullptr ? input.Peek(key)->where() : input.where();
  const int64_t count = input.TakeNumber(key).value_or(fallback);
  if (count >= 1 && count <= most) return count;
  throw JobError(where, fmt::format("\"{}\" takes a number from 1 to {}", key, most));
}

std::vector<Block> ReadFakeStream(PluginBlock& input, JobSettings& /*job*/) {
  constexpr int64_t kMostRows = int64_t{1} << 40;  // FakeSource's limit.
  const Location& where = input.where();
  const int64_t rate = TakeCount(input, "rate", 1, 1'000'000'000);
  const int64_t split_rows = (rate + 99) / 100;
  const int64_t splits = std::min<int64_t>(INT32_MAX, kMostRows / split_rows);
  Block source = FakeLines(where);
  source.SetNumber("row.num", splits * split_rows).SetNumber("split.num", splits);
  source.SetNumber("split.read-interval", 1000 * split_rows / rate);
  for (const std::string_view key : {"data_format", "json_keys"}) input.TakeAny(key);  // The release ignores them.

  const int64_t count = TakeCount(input, "num_of_fields", 10, 200);
  const std::string delimiter = absl::StrReplaceAll(input.Take("text_delimeter", ",").text(), {{"'", "''"}});
  if (std::vector<Node> content = input.TakeList("content"); !content.empty()) {
    return {source.Set("string.template", Node::List(std::move(content), where))};
  }
  Block fields(where);
  std::string parts;
  for (int64_t number = 1; number <= count; ++number) {
    fields.Set(fmt::format("f{}", number), "int");
    parts += fmt::format("{0}'{1}Random{2}', f{2}", number > 1 ? ", " : "", number > 1 ? delimiter : "", number);
  }
  return {source.Set("schema", Block(where).Set("fields", fields)),
          Block("Sql", where).Set("query", fmt::format("select concat({}) as {} from dual", parts, kMessageField))};
}

struct InputKind {
  std::string_view name;
  std::vector<Block> (*translate)(PluginBlock&, JobSettings&);
};

constexpr InputKind kInputKinds[] = {
    {"file", ReadFiles},    {"fileStream", WatchFiles}, {"kafkaStream", ReadKafka}, {"kafka", ReadKafka},
    {"jdbc", ReadDatabase}, {"mysql", ReadDatabase},    {"fake", ReadFake},         {"fakeStream", ReadFakeStream},
    {"hdfs", ReadFiles},    {"hdfsStream", WatchFiles}, {"s3", ReadFiles},          {"s3Stream", WatchFiles}};

}  // namespace

bool Streams(const PluginBlock& input) { return input.Is("kafka") || absl::EndsWithIgnoreCase(input.name(), "Stream"); }

bool AsksForState(const PluginBlock& block) {
  const auto has = [&](std::string_view key) { return block.Peek(key) != nullptr; };
  return has("streaming_output_mode") || has("checkpointLocation") || has("trigger_type") || has("interval") ||
         (has("topics") && (has("schema") || has("offset.location")));
}

void NoteWords(const Node& filters, JobSettings& job) {
  for (const Node& item : filters.items()) NoteWords(item, job);
  for (const Node::Member& member : filters.members()) NoteWords(member.value, job);
  std::string word;
  for (const char byte : filters.text() + ' ') {
    if (absl::ascii_isalnum(byte) || byte == '_') {
      word += absl::ascii_tolower(byte);
    } else if (!word.empty()) {
      job.filter_words.insert(std::exchange(word, {}));
    }
  }
}

std::vector<Block> TranslateInput(PluginBlock& input, JobSettings& job) {
  std::vector<std::string> names;
  for (const InputKind& kind : kInputKinds) {
    if (input.Is(kind.name)) return kind.translate(input, job);
    names.emplace_back(kind.name);
  }
  RefusePlugin(input, "input", names);
}

}  // namespace etl::seatunnel1

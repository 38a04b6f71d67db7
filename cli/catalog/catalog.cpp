#include "cli/catalog/catalog.h"

#include <algorithm>
#include <utility>

#include "cli/builtin_plugins.h"
#include "cli/report.h"
#include "transforms/sql/functions/builtin.h"

namespace etl::catalog {

std::vector<PluginDoc> PluginDocs() {
  Registry registry = BuiltinPlugins();
  std::vector<PluginDoc> docs;
  docs.reserve(registry.sources.size() + registry.transforms.size() + registry.sinks.size());
  for (auto& plugin : registry.sources) docs.push_back({StepKind::kSource, std::move(plugin.doc)});
  for (auto& plugin : registry.transforms) docs.push_back({StepKind::kTransform, std::move(plugin.doc)});
  for (auto& plugin : registry.sinks) docs.push_back({StepKind::kSink, std::move(plugin.doc)});
  return docs;
}

std::span<const FormatDoc> FormatDocs() {
  static constexpr FormatDoc kFormats[] = {
      {"json", "A JSON object; in a file, one on each line."},
      {"avro", "An Avro record, perhaps framed for a schema registry; in files, an Avro container."},
      {"protobuf", "A Protocol Buffers message, perhaps framed for a schema registry."},
      {"text", "Delimited fields, without quotes."},
      {"csv", "Delimited fields, which may be quoted, by position or by a header."},
      {"raw", "The whole value as one string or bytes column."},
      {"canal_json", "Inserts, updates and deletes, as Canal writes them."},
      {"debezium_json", "Inserts, updates and deletes, as Debezium writes them."},
      {"maxwell_json", "Inserts, updates and deletes, as Maxwell writes them."},
      {"ogg_json", "Inserts, updates and deletes, as Oracle GoldenGate writes them."},
      {"compatible_kafka_connect_json", "A schema and a payload, as Kafka Connect's JSON converter writes them."},
      {"compatible_debezium_json", "A change of Debezium's that is passed on as text."},
      {"native", "A whole Kafka record, with its key, headers and time, as columns."},
  };
  return kFormats;
}

std::vector<DialectDoc> DialectDocs() {
  return {{"Flink's", sql::FlinkFunctions()}, {"Spark's", sql::SparkFunctions()}};
}

std::string WithoutLinks(std::string_view markdown) {
  std::string text;
  bool in_code = false;
  size_t link = std::string::npos;  // Where the last bracket opened.
  for (size_t i = 0; i < markdown.size(); ++i) {
    in_code = in_code != (markdown[i] == '`');
    if (!in_code && markdown[i] == '[') link = text.size();
    if (!in_code && link != std::string::npos && markdown.substr(i).starts_with("](")) {
      text.erase(std::exchange(link, std::string::npos), 1);
      i = std::min(markdown.find(')', i), markdown.size());
    } else {
      text += markdown[i];
    }
  }
  return text;
}

namespace {

template <class Function>
std::string AnswerToNoArguments(const Function& function) {
  try {
    return fmt::format("it takes (), and gives {}", function.Bind({})->result_type().ToString());
  } catch (const ArgumentError& refusal) {
    const std::string answer = refusal.what();
    return answer.starts_with("it takes") ? answer : "to a call without arguments it answers: " + answer;
  }
}

}  // namespace

std::string SignatureOf(const UserFunction& function) { return AnswerToNoArguments(function); }
std::string SignatureOf(const UserAggregate& aggregate) { return AnswerToNoArguments(aggregate); }

void PrintWrapped(const Screen& screen, std::string_view lead, std::string_view markdown) {
  const size_t indent = DisplayWidth(lead);
  constexpr size_t kLongestLine = 120;  // Longer ones are hard to read.
  const size_t width = std::min(screen.width, kLongestLine);
  std::string margin(lead);
  for (const std::string& line : WrapToWidth(Visible(WithoutLinks(markdown)), width - std::min(width, indent))) {
    PrintLine(std::exchange(margin, std::string(indent, ' ')) + line);
  }
}

}  // namespace etl::catalog

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "config/hocon.h"
#include "engine/data/number_text.h"
#include "engine/data/text.h"
#include "engine/formats/json_encoder.h"
#include "interop/seatunnel1/connector_options.h"

namespace etl::seatunnel1 {
namespace {

constexpr int64_t kDiscoveryMillis = 10'000;

/// An option whose text is a JSON object.
Node ObjectIn(const Node& option, std::string_view expectation) {
  try {
    if (TrimBlanks(option.text()).starts_with('{')) return ParseHocon(option.text());
  } catch (const JobError&) {  // Its place is not one in the job's file.
    throw JobError(option.where(), expectation);
  }
  throw JobError(option.where(), expectation);
}

Block OffsetsOfPartitions(const Node& option) {
  constexpr std::string_view kExpectation =
      R"("consumer.startingOffsets" takes earliest, latest, or JSON such as {"topic": {"0": 23, "1": -2}})";
  Block offsets(option.where());
  const Node topics = ObjectIn(option, kExpectation);
  for (const Node::Member& topic : topics.members()) {
    if (!topic.value.is_object()) throw JobError(option.where(), kExpectation);
    for (const Node::Member& partition : topic.value.members()) {
      const std::optional<int64_t> offset = ParseInteger(partition.value.text());
      if (!offset || *offset < -2 || ParseInteger(partition.key).value_or(-1) < 0)
        throw JobError(option.where(), kExpectation);
      offsets.Set(topic.key + '-' + partition.key, *offset == -2   ? "earliest"
                                                   : *offset == -1 ? "latest"
                                                                   : std::to_string(*offset));
    }
  }
  if (offsets.empty()) throw JobError(option.where(), kExpectation);
  return offsets;
}

/// Takes Spark's options for where to start, and how fast to go on.
void ChooseStart(SparkOptions& consumer, bool from_group, Block& source) {
  const std::optional<Node> offsets = consumer.Take("startingOffsets");
  if (const std::optional<Node> time = consumer.TakeNumber("startingTimestamp", 0)) {
    source.Set("start_mode", "timestamp").Set("start_mode.timestamp", *time);
  } else if (!offsets) {
    source.Set("start_mode", from_group ? "group_offsets" : "latest");
  } else if (const std::string word = absl::AsciiStrToLower(offsets->text()); word == "earliest" || word == "latest") {
    source.Set("start_mode", *offsets);
  } else {
    source.Set("start_mode", "specific_offsets").Set("start_mode.offsets", OffsetsOfPartitions(*offsets));
  }
  source.SetIfGiven("fail_on_data_loss", consumer.TakeFlag("failOnDataLoss"));
  source.SetIfGiven("max_records_per_checkpoint", consumer.TakeNumber("maxOffsetsPerTrigger", 1));
  consumer.Refuse({"startingOffsetsByTimestamp"}, "give one time for all partitions, in consumer.startingTimestamp");
  consumer.Refuse({"endingOffsets", "endingTimestamp", "endingOffsetsByTimestamp"}, "a stream has no end");
  consumer.Refuse({"subscribe", "subscribePattern", "assign"}, "list the topics in \"topics\"");
  consumer.Ignore(
      {"minPartitions", "kafkaConsumer.pollTimeoutMs", "fetchOffset.numRetries", "fetchOffset.retryIntervalMs"});
}

/// A structured job spells them `consumer.kafka.NAME`, and any other `consumer.NAME`.
Node ClientProperties(SparkOptions& consumer, const Location& where) {
  for (const std::string_view key : {"key.deserializer", "value.deserializer"}) {
    consumer.Refuse({key}, "a message is read as text, by \"charset\"",
                    "org.apache.kafka.common.serialization.StringDeserializer");
  }
  consumer.Ignore({"kafka.bootstrap.servers", "zookeeper.connect"});
  std::vector<Node::Member> properties;
  for (Node::Member& member : consumer.TakeRest()) {
    if (member.key.starts_with("kafka.")) member.key.erase(0, member.key.find('.') + 1);
    std::erase_if(properties, [&](const Node::Member& earlier) { return earlier.key == member.key; });
    properties.push_back(std::move(member));
  }
  return Node::Object(std::move(properties), where);
}

/// The fields that `schema` declares by the names of their types.
class DeclaredFields {
 public:
  explicit DeclaredFields(const Node& option) : where_(option.where()), casts_(where_) {
    const Node fields = ObjectIn(option, R"("schema" takes JSON such as {"name": "string", "age": "integer"})");
    AddSample(fields);
    for (const Node::Member& field : fields.members()) {
      if (!field.value.is_scalar() || TypeNamed(field.value).cast.empty()) continue;
      casts_.Set(field.key, fmt::format("cast(`{}` as {})", absl::StrReplaceAll(field.key, {{"`", "``"}}),
                                        TypeNamed(field.value).cast));
    }
  }

  void AddSteps(std::vector<Block>& steps) const {
    steps.push_back(
        Block("Json", where_).Set("source_field", kMessageField).Set("sample", sample_).Set("bad_json", "keep"));
    if (!casts_.empty()) steps.push_back(Block("Compute", where_).Set("engine", "SPARK").Set("columns", casts_));
  }

 private:
  struct NamedType {
    std::string_view name;
    std::string_view sample;  // A JSON value of the nearest type that JSON has.
    std::string_view cast;
  };

  const NamedType& TypeNamed(const Node& name) const {
    static constexpr NamedType kTypes[] = {{"string", R"("")", ""},   {"long", "0", ""},
                                           {"double", "0.5", ""},     {"boolean", "true", ""},
                                           {"integer", "0", "int"},   {"short", "0", "smallint"},
                                           {"byte", "0", "tinyint"},  {"float", "0.5", "float"},
                                           {"date", R"("")", "date"}, {"timestamp", R"("")", "timestamp"}};
    std::string known;
    for (const NamedType& type : kTypes) {
      if (EqualsIgnoringCase(type.name, name.text())) return type;
      known += fmt::format("{}{}", known.empty() ? "" : ", ", type.name);
    }
    throw JobError(where_, fmt::format("\"schema\" has the type {}; the types are {}", Excerpt(name.text()), known));
  }

  void AddSample(const Node& type) {
    if (type.is_list() && !type.items().empty()) {
      sample_ += '[';
      AddSample(type.items().front());
      sample_ += ']';
    } else if (type.is_object()) {
      sample_ += '{';
      for (const Node::Member& field : type.members()) {
        if (&field != type.members().data()) sample_ += ',';
        AppendJsonString(sample_, field.key);
        sample_ += ':';
        AddSample(field.value);
      }
      sample_ += '}';
    } else {
      sample_ += TypeNamed(type).sample;
    }
  }

  Location where_;
  std::string sample_;
  Block casts_;
};

/// Gives `topic` and the message, and in a structured job those of Spark's other columns that a filter names.
std::vector<Block> WithMessageFields(Block source, const JobSettings& job) {
  constexpr std::pair<const char*, const char*> kOptional[] = {{"key", "key"},
                                                               {"partition", "partition"},
                                                               {"offset", "offset"},
                                                               {"timestamp", "time"},
                                                               {"timestampType", "timestamp_type"}};
  const auto is_wanted = [&](const char* field) {
    return job.keeps_state && job.filter_words.contains(absl::AsciiStrToLower(field));
  };
  const Location where = source.where();
  Block parts(where);
  parts.Set("topic", "topic");
  std::vector<std::string> order{"topic", kMessageField};
  for (const auto& [field, part] : kOptional) {
    if (!is_wanted(field)) continue;
    parts.Set(field, part);
    order.emplace_back(field);
  }
  source.Set("message_columns", parts);
  std::vector<Block> steps{std::move(source), Block("Filter", where).Set("include_fields", order)};
  if (is_wanted("value")) steps.push_back(Block("Copy", where).Set("fields", Block(where).Set("value", kMessageField)));
  return steps;
}

}  // namespace

std::vector<Block> ReadKafka(PluginBlock& input, JobSettings& job) {
  const Serializer serializer = TakeSerializer(input, Serializer::Format::kRaw, Carrier::kMessages);
  Block source("Kafka", input.where());
  source.Set("topic", input.Require("topics")).Set("bootstrap.servers", input.Require("consumer.bootstrap.servers"));
  const Node group = input.Require("consumer.group.id");
  if (TrimBlanks(group.text()).empty()) throw JobError(group.where(), "\"consumer.group.id\" must not be empty");
  source.Set("consumer.group", group).SetNumber("partition-discovery.interval-millis", kDiscoveryMillis);
  source.Set("format", "raw").Set("schema", MessageSchema(input.where())).SetIfGiven("encoding", serializer.charset);
  // Messages of the source recommend these.
  for (const char* key : {"fail_on_data_loss", "format_error_handle_way"}) source.SetIfGiven(key, input.Take(key));

  for (const char* key : {"startingOffsets", "startingTimestamp", "failOnDataLoss", "maxOffsetsPerTrigger"}) {
    if (const Node* stray = input.Peek(key)) {
      throw JobError(stray->where(), fmt::format(R"("{0}" is an option of the consumer; write consumer.{0})", key));
    }
  }
  const bool at_broker = input.Take("offset.location", "").text() == "broker";
  const bool from_group = !job.keeps_state || at_broker || input.Peek("consumer.auto.offset.reset") != nullptr;
  SparkOptions consumer(input, "consumer.");
  if (at_broker) consumer.Ignore({"startingOffsets"});
  ChooseStart(consumer, from_group, source);
  source.Set("kafka.config", ClientProperties(consumer, input.where()));

  std::vector<Block> steps = WithMessageFields(std::move(source), job);
  if (const std::optional<Node> schema = input.Take("schema")) {
    DeclaredFields(*schema).AddSteps(steps);
  } else if (serializer.format == Serializer::Format::kJson) {
    steps.push_back(JsonEvents(serializer.where));
  }
  return steps;
}

}  // namespace etl::seatunnel1

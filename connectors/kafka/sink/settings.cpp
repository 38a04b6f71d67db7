#include "connectors/kafka/sink/settings.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <map>
#include <utility>

#include "connectors/kafka/client.h"
#include "engine/data/text.h"
#include "engine/plugin/placeholders.h"

namespace etl::kafka {
namespace {

using Milliseconds = std::chrono::milliseconds;

/// Keys of Java's that SeaTunnel overwrites, or that cannot change what is written.
constexpr std::string_view kIdleProducerKeys[] = {"key.serializer",
                                                  "value.serializer",
                                                  "max.block.ms",
                                                  "metadata.max.idle.ms",
                                                  "partitioner.adaptive.partitioning.enable",
                                                  "partitioner.availability.timeout.ms"};

/// Keys whose values follow from the memory budget, or from the way in which deliveries are awaited.
constexpr std::string_view kManagedProducerKeys[] = {"queue.buffering.max.messages",
                                                     "queue.buffering.max.kbytes",
                                                     "delivery.report.only.error",
                                                     "enabled_events",
                                                     "log.queue",
                                                     "queuing.strategy"};

/// Keys that librdkafka takes as they are, and only from a producer.
constexpr std::string_view kPlainProducerKeys[] = {"linger.ms",
                                                   "queue.buffering.max.ms",
                                                   "compression.type",
                                                   "compression.codec",
                                                   "compression.level",
                                                   "batch.num.messages",
                                                   "partitioner",
                                                   "sticky.partitioning.linger.ms",
                                                   "retry.backoff.ms",
                                                   "request.timeout.ms",
                                                   "enable.gapless.guarantee"};

void CheckTopicName(const std::string& name, const Location& where) {
  if (IsTopicName(name)) return;
  throw JobError(where, fmt::format("{} is not the name of one topic: {}", Excerpt(name), kTopicNameRule));
}

/// The formats that take a whole record from columns take its topic too, unless the job names one.
Located<std::string> TopicOption(const SinkOptions& options, const Table& input) {
  if (!options.topic.value.empty()) return options.topic;
  const FormatId format = options.format.value;
  const bool takes_column = format == FormatId::kNative || format == FormatId::kCompatibleDebeziumJson;
  if (takes_column && FindField(input.columns, "topic")) return {"${topic}", options.topic.where};
  throw JobError(options.topic.where, fmt::format(R"(Kafka needs the option "topic"{})",
                                                  takes_column ? ", or an input column of that name" : ""));
}

void ResolveTopic(const Located<std::string>& option, SinkSettings& settings, Warnings& warnings) {
  const std::string topic = FillPlaceholders(option, *settings.input);
  const size_t open = topic.find("${");
  const size_t close = topic.find('}', open);
  if (close == std::string::npos) {
    CheckTopicName(topic, option.where);
    settings.topic = topic;
    return;
  }
  const std::string column = topic.substr(open + 2, close - open - 2);
  settings.topic_column = ColumnNamed(column, *settings.input, option.where, "topic");
  if (open > 0 || close + 1 < topic.size()) {
    warnings.Add(option.where, fmt::format("topic: as in SeaTunnel, the topic is the whole value of the column {}, and "
                                           "the text around it has no effect",
                                           Excerpt(column)));
  }
}

void ResolvePartitioning(const SinkOptions& options, SinkSettings& settings, Warnings& warnings) {
  const auto& [key_fields, where] = options.key_fields;
  if (options.partition && !key_fields.empty()) {
    throw JobError(where, "partition and partition_key_fields exclude each other; remove one");
  }
  settings.partition = options.partition;
  if (!options.partition) {
    settings.assign_partitions = options.assign_partitions.value;
  } else if (!options.assign_partitions.value.empty()) {
    warnings.Add(options.assign_partitions.where, "assign_partitions has no effect, since partition is set");
  }
}

Milliseconds ResolveTransactionTimeout(const std::optional<Property>& given, const PluginContext& context) {
  const EnvOptions& env = context.job.env;
  const Milliseconds interval(std::min<int64_t>(env.checkpoint_interval_ms.value_or(0), INT32_MAX));
  const bool one_epoch = env.mode == JobMode::kBatch && !env.checkpoint_interval_ms;
  const Milliseconds fitting =
      one_epoch ? kLongestTransaction
                : std::min(kLongestTransaction, 2 * interval + Milliseconds(std::chrono::minutes(1)));
  const Milliseconds timeout(given ? std::min<int64_t>(WholeNumber(*given, 1000), INT32_MAX) : fitting.count());
  if (timeout > interval) return timeout;
  if (fitting <= interval) {
    throw JobError(given ? given->where : context.step.where,
                   "a Kafka transaction must outlast checkpoint.interval; shorten that, or raise both "
                   "the property transaction.timeout.ms and the brokers' transaction.max.timeout.ms");
  }
  context.warnings.Add(given->where, fmt::format("the property transaction.timeout.ms is raised to {}, since a "
                                                 "transaction must outlast checkpoint.interval",
                                                 fitting.count()));
  return fitting;
}

/// Takes from `config` what bears on losing, repeating or reordering records.
void TakeDeliveryKeys(Properties& config, bool exactly_once, std::map<std::string, std::string>& properties,
                      Warnings& warnings) {
  const auto take = [&](std::string_view key) { return TakeProperty(config, key); };
  const auto overrule = [&](const Property& given, std::string_view reason) {
    warnings.Add(given.where, fmt::format("the property {} has no effect: {}", given.key, reason));
  };
  for (const std::string_view key : {"acks", "request.required.acks"}) {
    if (const auto given = take(key); given && given->value != "-1" && !EqualsIgnoringCase(given->value, "all")) {
      overrule(*given, "a row counts as written only once all in-sync replicas have it");
    }
  }
  for (const std::string_view key : {"retries", "message.send.max.retries"}) {
    if (const auto given = take(key)) overrule(*given, "a record is retried until delivery.timeout.ms");
  }
  if (const auto given = take("transactional.id")) overrule(*given, "set semantics and transaction_prefix");

  bool idempotent = true;
  if (const auto given = take("enable.idempotence"); given && EqualsIgnoringCase(given->value, "false")) {
    idempotent = exactly_once;
    if (exactly_once) overrule(*given, "transactions need idempotence");
  }
  int64_t in_flight = idempotent ? 5 : 1;  // The most that keep their order through a retry.
  for (const std::string_view key : {"max.in.flight.requests.per.connection", "max.in.flight"}) {
    if (const auto given = take(key)) in_flight = std::min(in_flight, WholeNumber(*given, 1));
  }
  properties["acks"] = "all";
  properties["enable.idempotence"] = idempotent ? "true" : "false";
  properties["max.in.flight"] = std::to_string(in_flight);
}

/// Takes from `config` all that only a producer knows, and returns what librdkafka is to hear of it.
std::map<std::string, std::string> TakeProducerKeys(Properties& config, SinkSettings& settings, Warnings& warnings) {
  const auto take = [&](std::string_view key) { return TakeProperty(config, key); };
  for (const std::string_view key : kIdleProducerKeys) take(key);
  for (const std::string_view key : kManagedProducerKeys) {
    if (const auto given = take(key)) {
      warnings.Add(given->where, fmt::format("the property {} has no effect, since the engine sets it", key));
    }
  }
  const auto refuse = [](const Property& given) {
    throw JobError(given.where, fmt::format("the property {} is not supported; choose partitions with "
                                            "partition_key_fields, partition or assign_partitions",
                                            given.key));
  };
  if (const auto given = take("partitioner.class"); given && !given->value.ends_with(".DefaultPartitioner")) {
    refuse(*given);
  }
  if (const auto given = take("partitioner.ignore.keys"); given && !EqualsIgnoringCase(given->value, "false")) {
    refuse(*given);
  }

  constexpr int64_t kLargest = 1'000'000'000;  // Of librdkafka's sizes.
  for (const std::string_view key : {"message.max.bytes", "max.request.size"}) {
    if (const auto given = take(key)) settings.max_request_bytes = std::min(WholeNumber(*given, 1000), kLargest);
  }
  if (const auto given = take("batch.size")) {
    settings.max_batch_bytes = std::clamp<int64_t>(WholeNumber(*given, 0), 1, kLargest);
  }
  if (const auto given = take("buffer.memory")) settings.max_buffer_bytes = WholeNumber(*given, 0);
  for (const std::string_view key : {"message.timeout.ms", "delivery.timeout.ms"}) {
    if (const auto given = take(key)) {
      settings.delivery_timeout = Milliseconds(std::min<int64_t>(WholeNumber(*given, 1), INT32_MAX));
    }
  }

  // librdkafka's own partitioner is CRC32, and its pause of 100 ms would be paid between transactions.
  std::map<std::string, std::string> properties{{"partitioner", "murmur2_random"}, {"retry.backoff.ms", "20"}};
  TakeDeliveryKeys(config, settings.exactly_once, properties, warnings);
  const auto set = [&](const std::string& key, const Property& given) {
    const std::string problem = CheckProperty(key, given.value).problem;
    if (!problem.empty()) throw JobError(given.where, fmt::format("the property {}: {}", given.key, problem));
    properties[key] = given.value;
  };
  for (const std::string_view key : kPlainProducerKeys) {
    if (const auto given = take(key)) set(given->key, *given);
  }
  for (const std::string codec : {"gzip", "lz4", "zstd"}) {
    const auto given = take("compression." + codec + ".level");
    const auto chosen = properties.find("compression.type");
    if (given && chosen != properties.end() && chosen->second == codec) set("compression.level", *given);
  }
  return properties;
}

}  // namespace

OptionSpec<SinkOptions> SinkOptionSpec() {
  using O = SinkOptions;
  OptionSpec<O> spec("Kafka", "Writes each row as a record to a Kafka topic.");
  spec.Add("bootstrap.servers", &O::servers, "Brokers to contact first, separated by commas.")
      .Required()
      .Example("localhost:9092");
  spec.Add("topic", &O::topic,
           "The topic; or `${column}`, for the topic that each row names in that column. Required, except that "
           "`native` and `compatible_debezium_json` default to the column `topic`.")
      .Example("orders");
  DeclareFormatName(spec, "format", "How a record's value is written. `native` takes the whole record from columns.")
      .Choices({{"native", FormatId::kNative}});
  spec.Add("semantics", &O::semantics, "`NON` and `AT_LEAST_ONCE` both deliver at least once.")
      .Choices({{"NON", Semantics::kNone},
                {"AT_LEAST_ONCE", Semantics::kAtLeastOnce},
                {"EXACTLY_ONCE", Semantics::kExactlyOnce}});
  spec.Add("transaction_prefix", &O::transaction_prefix,
           "How the transactional ids of `EXACTLY_ONCE` begin. Jobs may share it.");
  spec.Add("marker_topic", &O::marker_topic,
           "The compacted topic in which `EXACTLY_ONCE` records its commits. It is created if it is missing, and jobs "
           "may share it.");
  spec.Add("partition_key_fields", &O::key_fields,
           "The columns of the record's key, which picks its partition. Rows with one key keep their order.");
  spec.Add("kafka_message_value_fields", &O::value_fields,
           "The columns of the value. By default, all but the headers.");
  spec.Add("kafka_headers_fields", &O::header_fields, "Columns to send as headers of their names.");
  spec.Add("message_columns", &O::message_columns,
           "Columns that give the record's `key`, `partition`, `timestamp` or `headers` (a map), as they are.")
      .Example("{ order_id = key, placed_at = timestamp }");
  spec.Add("json_key", &O::json_key, "Whether `partition_key_fields` are JSON even if the value is text, CSV or Avro.");
  spec.Add("upsert", &O::upserts,
           "With a key and a plain format: write a source's deletes, and the old rows of its updates, as tombstones.");
  spec.Add("partition", &O::partition, "The one partition to write to.").Range(0, std::numeric_limits<int>::max());
  spec.Add("assign_partitions", &O::assign_partitions,
           "Texts: a value that contains the first goes to partition 0, the second to partition 1, and so on. Other "
           "values are spread over the remaining partitions.");
  spec.Add("unavailable.timeout-millis", &O::unavailable_millis,
           "How long a running job waits for the brokers before it fails.")
      .Range(1, std::numeric_limits<int>::max());
  spec.Add("kafka.config", &O::config, "Producer properties, under Java's names or librdkafka's.")
      .Example(R"({ compression.type = "lz4" })");

  output::DeclareResultLogOptions(spec);
  DeclareOutputFormatOptions(spec, Medium::kMessages);
  RefuseStraySecurityOptions(spec);
  return spec;
}

SourceSettings SinkSettings::Reading(const std::string& topic_name) const {
  SourceSettings settings = reading;
  settings.subscription = Subscription({topic_name}, /*is_pattern=*/false);
  return settings;
}

SinkSettings ResolveSinkSettings(const SinkOptions& options, const PluginContext& context) {
  CheckTopicName(options.marker_topic.value, options.marker_topic.where);
  SinkSettings settings{.input = context.input,
                        .writes_plain_json = options.format.value == FormatId::kJson && !options.registry_url &&
                                             options.value_fields.value.empty() && options.header_fields.value.empty(),
                        .exactly_once = options.semantics == Semantics::kExactlyOnce || context.dead_letters,
                        .transaction_prefix = options.transaction_prefix,
                        .marker_topic = options.marker_topic.value,
                        .reading = {.subscription = Subscription(options.marker_topic, /*is_pattern=*/false)},
                        .delivery_timeout = Milliseconds(options.unavailable_millis),
                        .unavailable_timeout = Milliseconds(options.unavailable_millis)};
  ResolveTopic(TopicOption(options, *context.input), settings, context.warnings);
  if (settings.topic == settings.marker_topic) {
    throw JobError(options.topic.where, "topic and marker_topic are the same; the markers need a topic of their own");
  }
  if (context.dead_letters && settings.topic_column) {
    throw JobError(options.topic.where, "dead letters need one topic, from which a replay can read them");
  }
  if (context.dead_letters && !settings.writes_plain_json) {
    throw JobError(options.format.where,
                   "dead letters need the format json, with all their columns in the value and no schema registry");
  }
  ResolvePartitioning(options, settings, context.warnings);
  settings.layout = ResolveLayout(options, settings.topic, context);

  Properties config = options.config;
  const auto transaction_timeout = TakeProperty(config, "transaction.timeout.ms");
  if (settings.exactly_once) settings.transaction_timeout = ResolveTransactionTimeout(transaction_timeout, context);
  std::map<std::string, std::string> properties = TakeProducerKeys(config, settings, context.warnings);
  for (const std::string_view key : {"isolation.level", "group.id"}) TakeProperty(config, key);  // A consumer's.
  settings.producer = TranslateClientSettings(options.servers, config, context.warnings);
  settings.producer.properties.merge(properties);

  SourceOptions reading;
  reading.servers = options.servers;
  reading.topic = options.marker_topic;
  reading.commit_on_checkpoint = false;
  reading.start_mode = StartMode::kEarliest;
  reading.unavailable_millis = options.unavailable_millis;
  reading.config = std::move(config);
  Warnings given_above;
  settings.reading = ResolveSourceSettings(reading, /*bounded=*/true, given_above);
  settings.reading.client.properties["allow.auto.create.topics"] = "false";
  return settings;
}

}  // namespace etl::kafka

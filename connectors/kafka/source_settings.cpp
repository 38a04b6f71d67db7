#include "connectors/kafka/source_settings.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>

#include "engine/data/text.h"
#include "engine/log.h"

namespace etl::kafka {
namespace {

/// Keys of a group's members, and of Java's decoding. SeaTunnel's source has no use for them either.
constexpr std::string_view kIdleConsumerKeys[] = {
    "session.timeout.ms", "heartbeat.interval.ms",   "max.poll.interval.ms", "partition.assignment.strategy",
    "group.instance.id",  "auto.commit.interval.ms", "key.deserializer",     "value.deserializer",
    "group.protocol"};

/// Keys whose values follow from the memory budget, or from the way in which partitions are read.
constexpr std::string_view kManagedConsumerKeys[] = {"queued.min.messages", "queued.max.messages.kbytes",
                                                     "message.max.bytes",   "enable.partition.eof",
                                                     "enabled_events",      "log.queue"};

OffsetReset ReadOffsetReset(const Property& property) {
  const std::string value = AsciiUpper(TrimBlanks(property.value));
  if (value == "EARLIEST" || value == "SMALLEST" || value == "BEGINNING") return OffsetReset::kEarliest;
  if (value == "LATEST" || value == "LARGEST" || value == "END") return OffsetReset::kLatest;
  if (value == "NONE" || value == "ERROR") return OffsetReset::kNone;
  throw JobError(property.where,
                 fmt::format("auto.offset.reset takes earliest, latest or none, not {}", Excerpt(property.value)));
}

std::map<PartitionId, int64_t> ReadStartOffsets(const Located<Properties>& offsets, const Subscription& subscription) {
  if (offsets.value.empty()) throw JobError(offsets.where, "start_mode.offsets names no partition");
  std::map<PartitionId, int64_t> result;
  for (const Property& entry : offsets.value) {
    const auto partition = PartitionId::Parse(entry.key);
    if (!partition || !subscription.Includes(partition->topic)) {
      throw JobError(entry.where, fmt::format("start_mode.offsets: {} is not TOPIC-PARTITION, such as \"orders-0\", "
                                              "for a topic that this source reads",
                                              Excerpt(entry.key)));
    }
    result[*partition] = EqualsIgnoringCase(entry.value, "earliest") ? StartRule::kFirstOffset
                         : EqualsIgnoringCase(entry.value, "latest") ? StartRule::kEndOffset
                                                                     : WholeNumber(entry, 0);
  }
  return result;
}

/// Takes from `config` what only a consumer knows, or what we do in librdkafka's place.
void TakeConsumerKeys(Properties& config, SourceSettings& settings, Warnings& warnings) {
  const auto take = [&](std::string_view key) { return TakeProperty(config, key); };
  for (const std::string_view key : kIdleConsumerKeys) take(key);
  for (const std::string_view key : kManagedConsumerKeys) {
    if (const auto given = take(key)) {
      warnings.Add(given->where, fmt::format("the property {} has no effect, since the engine sets it", key));
    }
  }
  for (const std::string_view key : {"enable.auto.commit", "auto.commit.enable", "enable.auto.offset.store"}) {
    if (const auto given = take(key); given && !EqualsIgnoringCase(given->value, "false")) {
      warnings.Add(given->where, fmt::format("the property {} stays off, since it would commit rows that no sink has "
                                             "stored; the group's offsets follow the checkpoints",
                                             key));
    }
  }
  if (const auto given = take("group.id"); given && given->value != settings.group) {
    warnings.Add(given->where, "the property group.id has no effect, as in SeaTunnel; set the option consumer.group");
  }
  if (const auto given = take("auto.offset.reset")) {
    for (StartRule& start : settings.starts) start.reset = ReadOffsetReset(*given);
  }
  if (const auto given = take("max.poll.records")) {
    settings.max_batch_rows = std::min(kBatchRows, static_cast<size_t>(WholeNumber(*given, 1)));
  }
  if (const auto given = take("fetch.min.bytes")) settings.min_fetch_bytes = WholeNumber(*given, 0);
  for (const std::string_view key : {"fetch.message.max.bytes", "max.partition.fetch.bytes"}) {
    if (const auto given = take(key)) settings.max_fetch_bytes = WholeNumber(*given, 0);
  }
  if (const auto given = take("fetch.max.bytes")) {
    settings.max_fetch_bytes = std::min(settings.max_fetch_bytes, WholeNumber(*given, 0));
  }
  if (auto given = take("request.timeout.ms")) {  // In librdkafka, only a producer reads this key.
    constexpr int64_t kLongest = 300'000;
    config.insert(config.begin(),
                  {"socket.timeout.ms", std::to_string(std::min(WholeNumber(*given, 10), kLongest)), given->where});
  }
}

void AdaptToEmbeddedCluster(Properties& config, SourceSettings& settings) {
  std::string unused = "bootstrap.servers";
  if (settings.starts.front().mode != StartMode::kEarliest) unused += ", start_mode";
  for (const Property& property : config) {
    if (IsSecurityKey(property.key)) unused += ", " + property.key;
  }
  LogInfo("reading {} from the start of the embedded cluster, and setting aside {}", settings.subscription.text(),
          unused);
  std::erase_if(config, [](const Property& property) { return IsSecurityKey(property.key); });
  std::ranges::fill(settings.starts, StartRule{.mode = StartMode::kEarliest});
  settings.commit_on_checkpoint = false;
}

StartRule ReadStartRule(const TableOptions& table, const Subscription& subscription, bool bounded, Warnings& warnings) {
  StartRule rule{.mode = table.start_mode, .timestamp = table.start_timestamp.value_or(0)};
  if (rule.mode == StartMode::kSpecificOffsets) rule.offsets = ReadStartOffsets(table.start_offsets, subscription);
  if (table.end_timestamp && bounded) rule.end_timestamp = table.end_timestamp->value;
  if (table.end_timestamp && !bounded) {
    warnings.Add(table.end_timestamp->where,
                 "start_mode.end_timestamp has no effect, since a streaming job has no end");
  }
  return rule;
}

template <class O>
void DeclareTableOptions(OptionSpec<O>& spec) {
  spec.Add("topic", &O::topic, "Topics to read, separated by commas; or a regular expression, with `pattern`.");
  spec.Add("pattern", &O::pattern, "Whether `topic` is a regular expression, which must match a topic's whole name.");
  spec.Add("schema", &O::schema,
           "The columns. Without it, `json` and `text` give one column `content`: a row whose string `content` is the "
           "whole value.");
  DeclareFormatName(spec, "format", "How a value is written. `native` gives the whole record as columns.")
      .Choices({{"native", FormatId::kNative}});
  spec.Add("is_native", &O::is_native, "The same as `format = native`.");
  spec.Add(
          "message_columns", &O::message_columns,
          "Further columns, each of which holds the record's `topic`, `partition`, `offset`, `timestamp`, `time`, "
          "`timestamp_type`, `key`, `key_bytes`, `headers`, `value` or `value.MEMBER`, or whether it is a `tombstone`.")
      .Example("{ order_id = key, sent_at = time }");
  spec.Add("kafka_headers_fields", &O::header_fields, "Headers to add as string columns of their names.");
  spec.Add("start_mode", &O::start_mode, "Where to begin when the job has no checkpoint.")
      .Choices({{"group_offsets", StartMode::kGroupOffsets},
                {"earliest", StartMode::kEarliest},
                {"latest", StartMode::kLatest},
                {"timestamp", StartMode::kTimestamp},
                {"specific_offsets", StartMode::kSpecificOffsets}});
  spec.Add("start_mode.timestamp", &O::start_timestamp, "The earliest record time to read, in epoch milliseconds.")
      .RequiredWhen(&O::start_mode, StartMode::kTimestamp)
      .Range(0, std::numeric_limits<int64_t>::max());
  spec.Add("start_mode.offsets", &O::start_offsets,
           "The first offset to read in each partition, or `earliest` or `latest`. A partition left out starts as with "
           "`group_offsets`.")
      .RequiredWhen(&O::start_mode, StartMode::kSpecificOffsets)
      .Example(R"({ "orders-0" = 5 })");
  spec.Add("start_mode.end_timestamp", &O::end_timestamp,
           "A batch job ends each partition before its first record of this time or later, in epoch milliseconds.")
      .Range(0, std::numeric_limits<int64_t>::max());
  DeclareInputFormatOptions(spec, Medium::kMessages);
}

}  // namespace

std::vector<TableOptions> TablesOf(const SourceOptions& options, Warnings& warnings) {
  if (!options.tables) {
    if (options.topic.value.empty())
      throw JobError(options.topic.where, R"(Kafka needs the option "topic", or "tables_configs")");
    return {static_cast<const TableOptions&>(options)};
  }
  if (!options.topic.value.empty()) throw JobError(options.topic.where, "topic and tables_configs exclude each other");
  if (options.tables->items().empty()) {
    throw JobError(options.tables->where(),
                   "tables_configs is a list of at least one table, as in [{ topic = a, ... }]");
  }
  if (options.schema || options.format.value != FormatId::kJson || options.start_mode != StartMode::kGroupOffsets) {
    warnings.Add(options.tables->where(),
                 "as in SeaTunnel, schema, format and start_mode count only inside each entry of tables_configs");
  }
  OptionSpec<TableOptions> spec("a table of Kafka", "");
  DeclareTableOptions(spec);
  std::vector<TableOptions> tables;
  for (const Node& entry : options.tables->items()) {
    const TableOptions& table = tables.emplace_back(spec.Parse(entry, warnings));
    if (table.topic.value.empty()) throw JobError(entry.where(), "each table of Kafka needs the option \"topic\"");
  }
  return tables;
}

bool IsKafkaSource(const StepSpec& step) {
  return step.kind == StepKind::kSource && EqualsIgnoringCase(step.plugin, "Kafka");
}

OptionSpec<SourceOptions> SourceOptionSpec() {
  using O = SourceOptions;
  OptionSpec<O> spec("Kafka", "Reads the records of Kafka topics.");
  spec.Add("bootstrap.servers", &O::servers, "Brokers to contact first, separated by commas.")
      .Required()
      .Example("localhost:9092");
  DeclareTableOptions(spec);
  spec.Add("tables_configs", &O::tables,
           "In place of `topic`: a list of tables, each with its own `topic`, `pattern`, `schema`, format, message "
           "columns and `start_mode`.")
      .Alias("table_list")
      .Example("[{ topic = orders, schema { ... } }, { topic = users, format = avro, schema { ... } }]");
  spec.Add("format_error_handle_way", &O::format_error_way,
           "Whether a value that cannot be decoded ends the job, or is counted as rejected and skipped.")
      .Choices({{"fail", FormatErrorWay::kFail}, {"skip", FormatErrorWay::kSkip}});
  spec.Add("consumer.group", &O::group,
           "The group whose offsets are read and committed. The job joins it only with `env.share_partitions`.");
  spec.Add("commit_on_checkpoint", &O::commit_on_checkpoint,
           "Whether to commit each checkpoint's offsets to the group, for lag monitors and `group_offsets`.");
  spec.Add("partition-discovery.interval-millis", &O::discovery_millis,
           "How often a streaming job looks for new partitions and topics. If this is not positive, it warns of them "
           "and reads them after a restart.");
  spec.Add("fail_on_data_loss", &O::fail_on_data_loss,
           "Whether the job stops when Kafka has deleted records that it has yet to read.");
  spec.Add("max_records_per_checkpoint", &O::records_per_checkpoint,
           "The most records that a streaming job reads between two checkpoints. Each lane has an equal share.")
      .Range(1, std::numeric_limits<int64_t>::max());
  spec.Add("unavailable.timeout-millis", &O::unavailable_millis,
           "How long a running job waits for a broker, a leader or a topic before it fails.")
      .Range(1, std::numeric_limits<int>::max());
  spec.Add("kafka.config", &O::config, "Client properties, under Java's names or librdkafka's.")
      .Example(R"({ auto.offset.reset = "earliest" })");
  spec.Add(kEmbeddedClusterKey, &O::embedded_servers,
           "Set by `--embedded-kafka`: an address to read instead, in plain text and from the start in each run.");

  spec.Ignore("poll.timeout", "Records are passed on as they arrive.");
  spec.Ignore("reader_cache_queue_size", "The engine sizes its own queues.");
  spec.Refuse("ignore_no_leader_partition", "A partition without a leader is waited for.").UnlessEqual("false");
  RefuseStraySecurityOptions(spec);
  return spec;
}

SourceSettings ResolveSourceSettings(const SourceOptions& options, bool bounded, Warnings& warnings) {
  if (options.group.value.empty()) throw JobError(options.group.where, "the option \"consumer.group\" is empty");

  const std::vector<TableOptions> tables = TablesOf(options, warnings);
  SourceSettings settings{.subscription = Subscription(tables.front().topic, tables.front().pattern),
                          .settle = {.bounded = bounded, .fail_on_data_loss = options.fail_on_data_loss},
                          .group = options.group.value,
                          .commit_on_checkpoint = options.commit_on_checkpoint,
                          .embedded = options.embedded_servers.has_value(),
                          .unavailable_timeout = std::chrono::milliseconds(options.unavailable_millis)};
  for (const TableOptions& table : tables) {
    const Subscription own(table.topic, table.pattern);
    if (!settings.starts.empty()) settings.subscription.AddTable(own, table.topic.where);
    settings.starts.push_back(ReadStartRule(table, own, bounded, warnings));
  }
  if (options.discovery_millis > 0 && !bounded) {
    settings.discovery_interval = std::chrono::milliseconds(std::min<int64_t>(options.discovery_millis, INT32_MAX));
  }

  if (!bounded) settings.records_per_checkpoint = options.records_per_checkpoint;

  Properties config = options.config;
  TakeConsumerKeys(config, settings, warnings);
  if (settings.embedded) AdaptToEmbeddedCluster(config, settings);
  settings.client =
      TranslateClientSettings(options.embedded_servers.value_or(options.servers), std::move(config), warnings);

  auto& properties = settings.client.properties;
  settings.read_committed = !EqualsIgnoringCase(settings.client.Get("isolation.level"), "read_uncommitted");
  properties["isolation.level"] = settings.read_committed ? "read_committed" : "read_uncommitted";
  properties["enable.auto.commit"] = "false";
  properties["enable.auto.offset.store"] = "false";
  properties.try_emplace("check.crcs", "true");
  // The embedded cluster cannot be told not to, which librdkafka would report at each connection.
  properties.try_emplace("allow.auto.create.topics", settings.embedded ? "true" : "false");
  properties.try_emplace("fetch.error.backoff.ms", "100");
  // A batch job learns that only markers are left from a fetch that has waited in vain.
  if (bounded) properties.try_emplace("fetch.wait.max.ms", "50");
  return settings;
}

}  // namespace etl::kafka

#include "connectors/kafka/probe.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <thread>

#include "connectors/kafka/cluster.h"
#include "connectors/kafka/partition_tracker.h"
#include "connectors/kafka/seek.h"
#include "connectors/kafka/sink/failure.h"
#include "connectors/kafka/sink/markers.h"
#include "connectors/kafka/sink/producer.h"
#include "connectors/kafka/sink/topic_admin.h"
#include "engine/formats/binary/registry.h"
#include "engine/plugin/probing.h"
#include "engine/run_error.h"

namespace etl::kafka {
namespace {

/// Asks for a schema, as a reader does. That there is none of that id is an answer too.
Finding AskRegistry(BinaryFormatOptions options) {
  options.registry_timeout_ms = std::min(options.registry_timeout_ms, static_cast<int>(Timeout(kProbeTimeout).count()));
  Finding answers = Fine(fmt::format("the schema registry at {} answers", options.registry_url->value));
  try {
    binary::SchemaRegistry(options).ById(INT32_MAX);
  } catch (const binary::UnknownSchemaId&) {
    return answers;
  }
  return answers;
}

/// Runs both at once, so that two dead addresses take no longer than one. Only `brokers` may throw.
void ProbeSideBySide(Findings& findings, const std::function<void()>& brokers,
                     const std::function<void(Findings&)>& registries) {
  Findings of_registries;
  std::jthread thread([&] { Attempt(of_registries, [&] { registries(of_registries); }); });
  std::exception_ptr failure;
  try {
    brokers();
  } catch (const PassingError& error) {
    failure = std::make_exception_ptr(RunError(
        fmt::format("{}; check bootstrap.servers, that the brokers run, and that security.protocol fits their port",
                    error.what())));
  } catch (const std::exception&) {
    failure = std::current_exception();
  }
  thread.join();
  findings.insert(findings.end(), of_registries.begin(), of_registries.end());
  if (failure) std::rethrow_exception(failure);
}

Finding Reached(const ClientSettings& client, int brokers) {
  const std::string protocol = client.Get("security.protocol");
  const std::string mechanism = client.Get("sasl.mechanism");
  return Fine(
      fmt::format("Kafka at {} answers: {}, {}{}", client.servers, Counted(brokers, "broker"),
                  protocol.ends_with("SSL") ? "over TLS" : "without TLS",
                  protocol.starts_with("SASL") ? ", logged in by " + (mechanism.empty() ? "GSSAPI" : mechanism) : ""));
}

/// A cluster may answer at its first address and yet name others that are of no use, as often in containers. Later
/// requests would each wait long for those.
void RequireSomeLeader(Cluster& cluster, const Leaders& leaders) {
  std::map<std::string, PartitionId> led;
  for (const auto& [partition, leader] : leaders) {
    if (!leader.empty()) led.emplace(leader, partition);
  }
  if (led.empty()) return;
  const Timeout each = std::max(Timeout(kProbeTimeout) / std::ssize(led), Timeout(2000));
  for (const auto& [leader, partition] : led) {
    if (cluster.EndOffsets({partition}, each)) return;
  }
  throw RunError(fmt::format("the cluster names its broker as {}, where none answers; check advertised.listeners",
                             led.begin()->first));
}

/// The number of partitions of each subscribed topic that exists.
std::map<std::string, int> ListTopics(Cluster& cluster, const SourceSettings& settings) {
  const std::optional<Leaders> leaders = cluster.ListPartitions(kProbeTimeout);
  if (!leaders) {
    throw RunError(
        fmt::format("Kafka at {} does not answer: {}", settings.client.servers, cluster.TakeTrouble().cause));
  }
  RequireSomeLeader(cluster, *leaders);
  std::map<std::string, int> topics;
  for (const auto& [partition, leader] : *leaders) ++topics[partition.topic];
  return topics;
}

void ReportBacklog(const std::map<std::string, int>& topics, const Progress& progress, bool resumes,
                   Findings& findings) {
  if (!progress.failure.empty()) throw RunError(progress.failure);
  std::map<std::string, int64_t> waiting;
  for (const auto& [name, split] : progress.splits) {
    const PartitionId partition = PartitionId::Parse(name).value_or(PartitionId());
    waiting[partition.topic] += split.lag.value_or(0);
    if (!split.lag) findings.push_back(Doubtful(fmt::format("{}: {}", partition.Describe(), split.problem)));
  }
  for (const auto& [topic, partitions] : topics) {
    findings.push_back(Fine(fmt::format("topic {}: {}, {} to read{}", topic, Counted(partitions, "partition"),
                                        Counted(waiting[topic], "record"), resumes ? " after the checkpoint" : "")));
  }
}

void ProbeSubscription(const SourceSettings& settings, const std::optional<Positions>& saved, Findings& findings) {
  Cluster cluster(settings);
  findings.push_back(Reached(settings.client, cluster.broker_count()));
  const std::map<std::string, int> topics = ListTopics(cluster, settings);

  // A start names only the first that is missing, and a stream would wait some time for it before it fails.
  bool may_start = true;
  for (const std::string& topic : settings.subscription.topics()) {
    if (topics.contains(topic) || (settings.discovery_interval && !settings.settle.bounded)) continue;
    findings.push_back(Faulty(fmt::format("the topic {} does not exist; check its name, or create it", topic)));
    may_start = false;
  }
  if (!may_start) {
    for (const auto& [topic, partitions] : topics) {
      findings.push_back(Fine(fmt::format("topic {}: {}", topic, Counted(partitions, "partition"))));
    }
    return;
  }
  ProbeContext context;
  const Positions start = PartitionTracker(settings, /*lanes=*/1, context).Start(saved);
  ReportBacklog(topics, MeasurePartitions(settings, start), saved.has_value(), findings);
}

Finding JudgeMissingTopic(const SinkSettings& settings, const Client& client, int32_t broker) {
  const std::string missing = fmt::format("the topic {} does not exist", settings.topic);
  const std::string creates = settings.producer.Get("allow.auto.create.topics") == "false"
                                  ? "false"
                                  : DescribeBroker(client, broker).config["auto.create.topics.enable"];
  if (creates == "false") return Faulty(missing + ", and would not be created; check its name, or create it");
  return Doubtful(missing + (creates == "true" ? "; the brokers would create it, with their default partitions"
                                               : "; a run fails unless the brokers create topics on demand"));
}

void ProbeTopic(const SinkSettings& settings, const Client& client, int32_t broker, Findings& findings) {
  if (settings.topic.empty()) {
    findings.push_back(Fine("each row names its topic, so none can be tried"));
    return;
  }
  ProbeContext context;
  const TopicAnswer listed = CountPartitions(client, client.Topic(settings.topic).get(), context);
  if (listed.error == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART) {
    findings.push_back(JudgeMissingTopic(settings, client, broker));
    return;
  }
  if (listed.error) ThrowKafkaError(listed.error, "cannot write to the topic " + settings.topic, listed.detail);
  // Only now, since a producer's question about a missing topic would create it.
  Producer(settings, settings.max_request_bytes, context).CheckTopic();
  findings.push_back(Fine(fmt::format("topic {}: {}", settings.topic, Counted(listed.partitions, "partition"))));
}

void ProbeTargetTopics(const SinkSettings& settings, bool has_markers, Findings& findings) {
  Client client(RD_KAFKA_CONSUMER, settings.reading.client);
  const auto cluster = client.Connect(settings.topic.empty() ? nullptr : client.Topic(settings.topic).get());
  findings.push_back(Reached(settings.producer, cluster->broker_cnt));
  if (!settings.topic.empty()) {
    const SourceSettings reading = settings.Reading(settings.topic);
    Cluster leaders(reading);
    ListTopics(leaders, reading);
  }
  const int32_t broker = cluster->broker_cnt > 0 ? cluster->brokers[0].id : 0;
  Attempt(findings, [&] { ProbeTopic(settings, client, broker, findings); });
  if (!has_markers) return;
  Attempt(findings, [&] {
    ProbeContext context;
    const bool exists = InspectMarkerTopic(client, settings.marker_topic, /*expected=*/false, context);
    findings.push_back(
        Fine(fmt::format("marker topic {} {}", settings.marker_topic, exists ? "is compacted" : "would be created")));
  });
}

}  // namespace

void ProbeSource(const SourceOptions& options, SourceSettings settings, const std::optional<Positions>& saved,
                 Findings& findings) {
  settings.client.properties["allow.auto.create.topics"] = "false";
  const auto brokers = [&] {
    if (!settings.embedded) return ProbeSubscription(settings, saved, findings);
    findings.push_back(Fine("the embedded cluster starts only with a run"));
  };
  ProbeSideBySide(findings, brokers, [&](Findings& found) {
    Warnings repeated;
    std::set<std::pair<std::string, std::string>> asked;
    for (const TableOptions& table : TablesOf(options, repeated)) {
      const std::string login = table.registry_user_info.Reveal() + table.registry_token.Reveal();
      if (!table.registry_url || !asked.emplace(table.registry_url->value, login).second) continue;
      Attempt(found, [&] { found.push_back(AskRegistry(table)); });
    }
  });
}

void ProbeSink(const BinaryFormatOptions& format, const SinkSettings& settings, bool has_markers, Findings& findings) {
  const auto brokers = [&] { ProbeTargetTopics(settings, has_markers, findings); };
  ProbeSideBySide(findings, brokers, [&](Findings& found) {
    if (!format.registry_url) return;
    found.push_back(AskRegistry(format));
    if (format.registry_mode == RegistryMode::kRegister || !settings.layout.value_format) return;
    settings.layout.value_format->Connect();  // In the other modes it only asks.
    found.push_back(Fine("it has a schema that fits the rows"));
  });
}

}  // namespace etl::kafka

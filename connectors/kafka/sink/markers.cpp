#include "connectors/kafka/sink/markers.h"

#include <fmt/core.h>

#include <algorithm>
#include <memory>
#include <utility>

#include "connectors/kafka/cluster.h"
#include "connectors/kafka/fetcher.h"
#include "connectors/kafka/sink/failure.h"
#include "connectors/kafka/sink/topic_admin.h"
#include "engine/data/text.h"
#include "engine/formats/json_decoder.h"
#include "engine/formats/json_encoder.h"
#include "engine/log.h"
#include "engine/run_error.h"

namespace etl::kafka {
namespace {

constexpr int64_t kMarkerFormat = 1;
/// Jobs are spread over this many partitions, however many more the topic has; with fewer, all use the first.
constexpr int kMarkerPartitions = 16;
/// The offsets before the end in which a marker is sought first.
constexpr int64_t kFirstWindow = 512;

struct StoredRecord {
  int64_t offset = 0;
  std::string key;
  std::optional<std::string> value;
};

/// Reads one partition of the marker topic, with or without the records of transactions that have not committed.
class MarkerLog {
 public:
  MarkerLog(const SinkSettings& settings, const PartitionId& partition, StepContext& context)
      : partition_(partition),
        context_(context),
        committed_(settings.Reading(partition.topic)),
        everything_(committed_),
        cluster_(committed_) {
    everything_.client.properties["isolation.level"] = "read_uncommitted";
  }

  Bounds AskBounds() {
    for (const Patience patience(context_); true;) {
      const auto bounds = cluster_.BoundsOf({{partition_, {.from = Cursor::From::kEnd}}}, Timeout(3000));
      if (bounds) return bounds->at(partition_);
      if (!patience.Retry()) Fail("it has no leader that answers, or has been deleted");
    }
  }

  /// The last record with this key in [begin, end), sought backwards in growing windows.
  std::optional<StoredRecord> Last(const std::string& key, int64_t begin, int64_t end, bool committed) {
    std::optional<StoredRecord> last;
    for (int64_t window = kFirstWindow; !last && end > begin; window *= 32) {
      const int64_t from = std::max(begin, end - window);
      Read(from, end, committed, [&](StoredRecord record) {
        if (record.key == key) last = std::move(record);
      });
      end = from;
    }
    return last;
  }

  /// The record at that offset, whatever becomes of its transaction.
  StoredRecord At(int64_t offset) {
    StoredRecord found;
    Read(offset, offset + 1, /*committed=*/false, [&](StoredRecord record) { found = std::move(record); });
    return found;
  }

  [[noreturn]] void Fail(std::string_view cause) const {
    throw PassingError(fmt::format("cannot read the markers in {}: {}", partition_.Describe(), cause));
  }

 private:
  /// Returns only once the broker has shown that nothing more lies before `end`.
  void Read(int64_t begin, int64_t end, bool committed, const std::function<void(StoredRecord)>& visit) {
    FetchSize size(kPrefetchBytes, committed_.max_fetch_bytes);
    size.Adapt(/*expansion=*/4, /*brokers=*/1);
    const Fetcher::Assignment assignment{partition_, begin, 0};
    Fetcher fetcher(committed ? committed_ : everything_, size, {&assignment, 1});
    std::optional<Patience> patience(std::in_place, context_);
    for (int64_t next = begin; next < end;) {
      const rd_kafka_message_t* const message = fetcher.Next();
      if (!message) {
        if (!patience->Lasts()) Fail("no answer");
        fetcher.Wait(100);
      } else if (message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF) {
        next = std::max(next, message->offset);
      } else if (message->err) {
        ThrowKafkaError(message->err, "cannot read the markers in " + partition_.Describe(),
                        rd_kafka_message_errstr(message));
      } else {
        next = message->offset + 1;
        patience.emplace(context_);
        StoredRecord record{.offset = message->offset};
        if (message->key) record.key.assign(static_cast<const char*>(message->key), message->key_len);
        if (message->payload) record.value.emplace(static_cast<const char*>(message->payload), message->len);
        if (record.offset < end) visit(std::move(record));
      }
    }
  }

  const PartitionId& partition_;
  StepContext& context_;
  const SourceSettings committed_;
  SourceSettings everything_;
  Cluster cluster_;
};

void CheckMarkerAnswer(const TopicAnswer& answer, std::string_view verb, const std::string& topic) {
  if (!answer.error) return;
  ThrowKafkaError(answer.error,
                  fmt::format("cannot {} the marker topic {}, which exactly once needs with cleanup.policy=compact "
                              "and the rights DescribeConfigs, Read and Write (marker_topic names another)",
                              verb, topic),
                  answer.detail);
}

/// What will become of the transaction of an open record. That of the reader's own key has been fenced.
std::string_view Outlook(const StoredRecord& open, std::string_view own_key) {
  if (open.key != own_key) return "it ends when its job runs again or its timeout passes";
  return "its coordinator counts it as ended, so the brokers have left it hanging; see \"Hanging transactions\" in "
         "kafka-sink.md";
}

}  // namespace

std::string MarkerValue::ToJson() const {
  std::string json = fmt::format(R"({{"format":{},"epoch":{},"transaction":)", kMarkerFormat, epoch);
  AppendJsonString(json, transaction);
  json += R"(,"run":)";
  AppendJsonString(json, run);
  return json + '}';
}

MarkerValue MarkerValue::Parse(std::string_view json) {
  const auto table = std::make_shared<const Table>(Table{.columns = {{"format", TypeId::kBigInt},
                                                                     {"epoch", TypeId::kBigInt},
                                                                     {"transaction", TypeId::kString},
                                                                     {"run", TypeId::kString}}});
  JsonDecoder decoder(table, FieldUse::Whole());
  const bool decoded = !decoder.Add(json, {});
  const Batch row = decoder.Finish();
  const int64_t format = decoded ? row.column(0).Get<int64_t>(0) : 0;
  if (format > kMarkerFormat) {
    throw RunError(fmt::format("the marker has the format {} of a later release; run that one", format));
  }
  if (format != kMarkerFormat || row.column(1).IsNull(0)) {
    throw RunError(fmt::format("the marker cannot be read: {} was not written by etl-engine", Excerpt(json)));
  }
  return {.epoch = row.column(1).Get<int64_t>(0),
          .transaction = std::string(row.column(2).Get<std::string_view>(0)),
          .run = std::string(row.column(3).Get<std::string_view>(0))};
}

std::string MarkerName(const MarkerKey& marker) {
  return fmt::format("{}/{}/{}", marker.job_id, marker.sink_id, marker.writer);
}

bool InspectMarkerTopic(const Client& client, const std::string& topic, bool expected, StepContext& context) {
  TopicAnswer described = DescribeTopic(client, topic, expected, context);
  if (!expected && described.error == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART) return false;
  CheckMarkerAnswer(described, "inspect", topic);
  if (const std::string& policy = described.config["cleanup.policy"]; policy != "compact") {
    throw RunError(
        fmt::format("the marker topic {} has cleanup.policy={}, under which markers expire; set it to compact, "
                    "or name another topic in marker_topic",
                    topic, policy));
  }
  return true;
}

PartitionId OpenMarkerTopic(const Client& client, const std::string& topic, const std::string& job_id,
                            StepContext& context) {
  if (!InspectMarkerTopic(client, topic, /*expected=*/false, context)) {
    // The newest segment is never compacted, so small ones keep the topic short.
    const TopicConfig config{{"cleanup.policy", "compact"}, {"segment.bytes", std::to_string(1 << 20)}};
    CheckMarkerAnswer(CreateTopic(client, topic, kMarkerPartitions, config), "create", topic);
    LogInfo("created the marker topic {}", topic);
    InspectMarkerTopic(client, topic, /*expected=*/true, context);
  }

  const Handle<rd_kafka_topic_t> handle = client.Topic(topic);
  const TopicAnswer listed = CountPartitions(client, handle.get(), context);
  CheckMarkerAnswer(listed, "inspect", topic);
  const int spread = listed.partitions < kMarkerPartitions ? 1 : kMarkerPartitions;
  return {topic,
          rd_kafka_msg_partitioner_murmur2(handle.get(), job_id.data(), job_id.size(), spread, nullptr, nullptr)};
}

std::optional<Epoch> ReadMarker(const SinkSettings& settings, const PartitionId& partition, const MarkerKey& marker,
                                const OnHeldUp& on_held_up, StepContext& context) {
  const std::string key = MarkerName(marker);
  MarkerLog log(settings, partition, context);
  Bounds bounds = log.AskBounds();
  const std::optional<StoredRecord> attempt = log.Last(key, bounds.first, bounds.end, /*committed=*/false);
  if (!attempt) return std::nullopt;

  // Kafka reveals whether that record was committed only once every transaction before it has ended. Later ones do not
  // matter.
  const Patience patience(context);
  Deadline report_at = Clock::now() + std::chrono::milliseconds(500);  // One that is being committed ends sooner.
  for (StoredRecord open{.offset = -1}; bounds.stable <= attempt->offset; bounds = log.AskBounds()) {
    if (open.offset != bounds.stable) {
      open = log.At(bounds.stable);
      if (open.value && open.key.starts_with(marker.job_id + '/')) on_held_up(MarkerValue::Parse(*open.value));
    } else if (Clock::now() >= report_at) {
      LogInfo("{}: waiting for the transaction that wrote {}; {}", partition.Describe(), Excerpt(open.key),
              Outlook(open, key));
      report_at = kNever;
    }
    if (!patience.Retry()) {
      log.Fail(fmt::format("the transaction that wrote {} at offset {} is still open; {}", Excerpt(open.key),
                           open.offset, Outlook(open, key)));
    }
  }

  const std::optional<StoredRecord> last = log.Last(key, bounds.first, attempt->offset + 1, /*committed=*/true);
  if (!last || !last->value) return std::nullopt;
  return MarkerValue::Parse(*last->value).epoch;
}

}  // namespace etl::kafka

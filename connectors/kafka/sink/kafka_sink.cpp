#include "connectors/kafka/sink/kafka_sink.h"

#include <fmt/core.h>

#include <chrono>
#include <memory>
#include <optional>

#include "connectors/kafka/probe.h"
#include "connectors/kafka/sink/producer.h"
#include "connectors/kafka/sink/record_encoder.h"
#include "connectors/kafka/sink/settings.h"
#include "connectors/kafka/sink/shared_topic.h"
#include "connectors/kafka/sink/topic_scan.h"
#include "connectors/kafka/sink/transactional_topic.h"
#include "engine/exactly_once/transactions.h"

namespace etl::kafka {
namespace {

/// Sends rows as they come. An epoch ends only when the brokers have acknowledged them all.
class AtLeastOnceWriter final : public SinkWriter {
 public:
  AtLeastOnceWriter(const SinkSettings& settings, size_t buffer_bytes, RowContext& context)
      : context_(context), encoder_(settings), producer_(settings, buffer_bytes, context) {
    producer_.CheckTopic();
  }

  void Write(const Batch& batch) override {
    RowErrors unencoded;
    encoder_.Encode(batch, rows_, unencoded);
    for (const auto& [row, cause, skip] : unencoded.errors()) context_.Reject(batch.origin(row), cause);
    RowErrors refused;
    producer_.Send(rows_, refused);
    for (const auto& [row, cause, skip] : refused.errors()) context_.Reject(rows_.origins[row], cause);
    rows_.Clear();
  }

  Deadline Tick() override { return producer_.Poll() ? Clock::now() + std::chrono::milliseconds(100) : kNever; }

  Prepared Prepare(Epoch /*epoch*/) override {
    producer_.Flush();
    return {.rows = producer_.TakeDelivered()};
  }

 private:
  RowContext& context_;
  RecordEncoder encoder_;
  Producer producer_;
  EncodedRows rows_;
};

class KafkaSink final : public Sink, public SharedSink {
 public:
  KafkaSink(const SinkOptions& options, const PluginContext& context)
      : format_(options),
        settings_(ResolveSinkSettings(options, context)),
        keeps_offsets_(settings_.exactly_once && context.job.env.joins_group) {}

  Guarantee guarantee() const override {
    if (!settings_.exactly_once) return {.promise = "at least once", .strengthen = "semantics = EXACTLY_ONCE"};
    return {.promise = "exactly once for consumers with isolation.level = read_committed", .transactional = true};
  }

  std::string target() const override {
    if (!settings_.topic_column) return "topic " + settings_.topic;
    return "the topics in the column " + settings_.input->columns[*settings_.topic_column].name;
  }

  bool takes_new_columns() const override {
    return !settings_.layout.value_format || settings_.layout.value_format->names_fields();
  }

  ChangeHandling change_handling() const override {
    const MessageLayout& layout = settings_.layout;
    if (layout.writes_changes()) return {.kind = ChangeHandling::Kind::kChangelog};
    if (!layout.tombstones) return {};
    std::vector<size_t> key = layout.key_fields;
    // A record replaces only one in its own topic and partition.
    for (const auto& column : {layout.key_column, layout.partition_column, settings_.topic_column}) {
      if (column) key.push_back(*column);
    }
    ChangeHandling handling{.kind = ChangeHandling::Kind::kByKey};
    for (const size_t column : key) handling.key.push_back(settings_.input->columns[column].name);
    return handling;
  }

  std::string ObstacleToSharing() const override { return ""; }
  OffsetStore& offset_store() override { return *shared_; }

  Routing Open(const SinkRun& run, const Decided& decided) override {
    Routing routing{.single_writer = settings_.partition.has_value() || keeps_offsets_};
    const MessageLayout& layout = settings_.layout;
    for (OutputFormat* format : {layout.key_format.get(), layout.value_format.get()}) {
      if (format != nullptr) format->Connect();
    }
    if (layout.has_key() || layout.partition_column) {
      routing.hash_keys = [&layout](const Batch& batch, std::span<uint64_t> hashes) {
        HashRecordKeys(layout, batch, hashes);
      };
    }
    const int writers = routing.single_writer ? 1 : run.parallelism;
    writer_bytes_ = run.buffer_bytes / writers;

    Producer probe(settings_, writer_bytes_, run.context);
    probe.CheckTopic();
    if (!settings_.exactly_once) return routing;

    const std::string name = fmt::format("Kafka at {}, {}", settings_.producer.servers, target());
    if (keeps_offsets_) {
      shared_ =
          std::make_unique<SharedTransactions>(name, ShareTopic(settings_, probe.client().cluster_id(), run), run);
      return routing;
    }
    topic_.emplace(settings_, probe.client(), run, writers);
    transactions_.emplace(*topic_,
                          TransactionalTarget::Settings{
                              .name = name,
                              .input = settings_.input,
                              .writers = writers,
                              .retry_timeout = std::chrono::ceil<std::chrono::seconds>(settings_.unavailable_timeout),
                              .retries = kReplaysOfATimedOutTransaction},
                          run, decided);
    return routing;
  }

  std::unique_ptr<SinkWriter> CreateWriter(int index, RowContext& context) override {
    if (shared_) return shared_->CreateWriter(std::make_unique<RecordEncoder>(settings_), context);
    if (transactions_) return transactions_->CreateWriter(index, context);
    return std::make_unique<AtLeastOnceWriter>(settings_, writer_bytes_, context);
  }

  void Commit(Epoch epoch, const Staged& /*staged*/) override {
    if (transactions_) transactions_->Commit(epoch);
  }

  void Retire() override {
    if (transactions_) transactions_->Retire();
  }

  std::unique_ptr<RowScan> Scan(StepContext& context) const override {
    if (settings_.topic_column || !settings_.writes_plain_json) return nullptr;
    return ScanTopic(settings_, context);
  }

  void Probe(bool /*resumes*/, Findings& findings) const override {
    ProbeSink(format_, settings_, settings_.exactly_once && !keeps_offsets_, findings);
  }

 private:
  /// Each has twice the time of the last, so these are allowed however long they take.
  static constexpr int kReplaysOfATimedOutTransaction = 3;

  const BinaryFormatOptions format_;
  const SinkSettings settings_;
  const bool keeps_offsets_;  // In place of markers.

  // Set by Open.
  size_t writer_bytes_ = 0;
  std::optional<TransactionalTopic> topic_;
  std::optional<Transactions> transactions_;
  std::unique_ptr<SharedTransactions> shared_;
};

}  // namespace
}  // namespace etl::kafka

namespace etl {

Plugin<Sink> KafkaSinkPlugin() { return MakePlugin<Sink, kafka::KafkaSink>(kafka::SinkOptionSpec()); }

}  // namespace etl

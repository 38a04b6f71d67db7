#include "connectors/kafka/sink/topic_scan.h"

#include <fmt/core.h>

#include <optional>
#include <utility>

#include "connectors/kafka/cluster.h"
#include "connectors/kafka/lane_reader.h"
#include "connectors/kafka/partition_tracker.h"
#include "connectors/kafka/sink/failure.h"
#include "engine/formats/json_format.h"
#include "engine/log.h"
#include "engine/run_error.h"

namespace etl::kafka {
namespace {

/// A bounded source with one lane, to which a record that is no row is an error.
class TopicScan final : public RowScan, private RowContext {
 public:
  TopicScan(const SinkSettings& settings, StepContext& context)
      : settings_(settings.Reading(settings.topic)),
        table_{settings.input, MakeJsonInput(settings.input)},
        context_(context) {
    if (!TopicExists()) return;
    tracker_.emplace(settings_, /*lanes=*/1, context).Start(std::nullopt);
    reader_.emplace(settings_, *tracker_, /*lane=*/0, FetchSize(kPrefetchBytes, settings_.max_fetch_bytes),
                    std::span(&table_, 1), /*keep_records=*/false, /*records_per_epoch=*/SIZE_MAX,
                    static_cast<RowContext&>(*this));
  }

  std::optional<Batch> Next() override { return reader_ ? reader_->Read(kNever) : std::nullopt; }

 private:
  /// Also warns if an open transaction hides what was committed after it.
  bool TopicExists() const {
    Cluster cluster(settings_);
    const std::optional<Leaders> leaders = cluster.ListPartitions(kStepTimeout);
    if (!leaders) throw PassingError(fmt::format("Kafka at {} does not answer", settings_.client.servers));
    std::map<std::string, std::map<PartitionId, Cursor>> by_leader;
    for (const auto& [partition, leader] : *leaders) by_leader[leader][partition].from = Cursor::From::kEnd;
    for (const auto& [leader, cursors] : by_leader) {
      const auto all_bounds = cluster.BoundsOf(cursors, Timeout(3000));
      if (!all_bounds) continue;  // The tracker reports that.
      for (const auto& [partition, bounds] : *all_bounds) {
        if (bounds.stable == bounds.end) continue;
        LogWarning("{} is read only up to offset {} of {}, where a transaction is still open", partition.Describe(),
                   bounds.stable, bounds.end);
      }
    }
    return !leaders->empty();
  }

  void Fail(std::exception_ptr failure) override { context_.Fail(std::move(failure)); }
  bool Pause(Clock::duration duration) override { return context_.Pause(duration); }
  void Reject(const Origin& origin, std::string_view cause) override {
    throw RunError(fmt::format("{} is no row of this sink: {}", origin.Describe(), cause));
  }
  void CountRead(int64_t /*records*/) override {}
  void CountFiltered(int64_t /*records*/) override {}

  const SourceSettings settings_;
  const SourceTable table_;
  StepContext& context_;
  std::optional<PartitionTracker> tracker_;
  std::optional<LaneReader> reader_;
};

}  // namespace

std::unique_ptr<RowScan> ScanTopic(const SinkSettings& settings, StepContext& context) {
  return std::make_unique<TopicScan>(settings, context);
}

}  // namespace etl::kafka

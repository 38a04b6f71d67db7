#include "connectors/kafka/kafka_source.h"

#include <fmt/core.h>

#include <algorithm>
#include <memory>
#include <optional>

#include "connectors/kafka/group/member.h"
#include "connectors/kafka/kept_message.h"
#include "connectors/kafka/lane_reader.h"
#include "connectors/kafka/partition_tracker.h"
#include "connectors/kafka/probe.h"
#include "connectors/kafka/seek.h"
#include "connectors/kafka/source_settings.h"
#include "connectors/kafka/source_table.h"
#include "engine/plugin/probing.h"

namespace etl::kafka {
namespace {

SourceSettings SettingsOfSource(const SourceOptions& options, const PluginContext& context) {
  const bool bounded = context.job.env.mode == JobMode::kBatch;
  SourceSettings settings = ResolveSourceSettings(options, bounded, context.warnings);
  settings.settle.shared = context.job.env.joins_group && !bounded;
  return settings;
}

class KafkaSource final : public Source, public ResumptionProbe, public SharedSource {
 public:
  KafkaSource(const SourceOptions& options, const PluginContext& context)
      : options_(options),
        settings_(SettingsOfSource(options, context)),
        skips_bad_records_(options.format_error_way == FormatErrorWay::kSkip),
        prefetch_bytes_(kPrefetchBytes /
                        std::max<int64_t>(1, std::ranges::count_if(context.job.steps, IsKafkaSource))) {
    if (settings_.settle.shared) member_properties_ = MemberProperties(options.config);
    for (const TableOptions& table : TablesOf(options, context.warnings)) {
      tables_.push_back(MakeSourceTable(table, context.warnings));
    }
  }

  std::vector<TablePtr> tables() const override {
    std::vector<TablePtr> tables;
    tables.reserve(tables_.size());
    for (const SourceTable& source : tables_) tables.push_back(source.table);
    return tables;
  }
  bool YieldsChanges(size_t table) const override {
    return tables_[table].format && tables_[table].format->yields_changes();
  }
  bool skips_bad_records() const override { return skips_bad_records_; }
  void Project(size_t table, const FieldUse& use) override { tables_[table].use = use; }

  bool Reads(std::string_view target) const override {
    constexpr std::string_view kTopicTarget = "topic ";
    return target.starts_with(kTopicTarget) && settings_.subscription.Includes(target.substr(kTopicTarget.size()));
  }

  std::unique_ptr<RecordDecoder> CreateDecoder(std::string_view split) const override {
    const PartitionId partition = PartitionId::Parse(split).value_or(PartitionId());
    const std::optional<size_t> table = tables_.size() == 1 ? 0 : settings_.subscription.TableOf(partition.topic);
    if (!table)
      throw JobError(fmt::format("a dead letter comes from {}, which no table of its source reads now", split));
    return MakeKeptMessageDecoder(tables_[*table], partition);
  }

  std::string ObstacleToSharing() const override {
    if (settings_.embedded) return "cannot read an embedded cluster, which is one process's own";
    if (settings_.group == SourceOptions().group.value) return "needs a consumer.group that is this job's alone";
    if (!settings_.commit_on_checkpoint) return "commits to its group; remove commit_on_checkpoint = false";
    return "";
  }

  std::unique_ptr<Membership> Join() const override {
    return std::make_unique<GroupMember>(settings_, member_properties_);
  }

  Positions Start(const SourceRun& run) override {
    keep_records_ = run.keep_records;
    reading_lanes_ = settings_.embedded ? 1 : std::min(run.lanes, kMaxReadingLanes);  // One keeps the order of a file.
    return tracker_.emplace(settings_, reading_lanes_, run.context).Start(run.saved);
  }

  std::unique_ptr<SourceReader> CreateReader(int lane, RowContext& context) override {
    const FetchSize fetch_size(prefetch_bytes_ / reading_lanes_, settings_.max_fetch_bytes);
    const auto share = static_cast<size_t>(
        std::max<int64_t>(settings_.records_per_checkpoint.value_or(INT64_MAX) / reading_lanes_, 1));
    return std::make_unique<LaneReader>(settings_, *tracker_, lane, fetch_size, tables_, keep_records_, share, context);
  }

  void OnCheckpoint(const Positions& positions, bool last) override { tracker_->CommitToGroup(positions, last); }

  Backlog backlog() const override { return tracker_ ? tracker_->backlog() : Backlog(); }

  void Probe(Findings& findings) const override { ProbeSource(options_, settings_, std::nullopt, findings); }
  void ProbeResumption(const Positions& saved, Findings& findings) const override {
    ProbeSource(options_, settings_, saved, findings);
  }

  Progress Measure(const Positions& saved) const override { return MeasurePartitions(settings_, saved); }

  std::optional<Positions> Seek(const Positions& saved, const SeekTarget& target) const override {
    return SeekPartitions(settings_, saved, target);
  }

 private:
  const SourceOptions options_;
  const SourceSettings settings_;
  const bool skips_bad_records_;
  const int64_t prefetch_bytes_;
  std::vector<SourceTable> tables_;
  std::map<std::string, std::string> member_properties_;

  bool keep_records_ = false;
  int reading_lanes_ = 1;
  std::optional<PartitionTracker> tracker_;
};

}  // namespace
}  // namespace etl::kafka

namespace etl {

Plugin<Source> KafkaSourcePlugin() { return MakePlugin<Source, kafka::KafkaSource>(kafka::SourceOptionSpec()); }

}  // namespace etl

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <utility>

#include "connectors/file/local_file.h"
#include "connectors/file/probe.h"
#include "connectors/file/source/file_decoder.h"
#include "connectors/file/source/lane_reader.h"
#include "connectors/file/source/operating.h"
#include "engine/data/text.h"

namespace etl::file {
namespace {

class FileSource final : public Source {
 public:
  FileSource(const SourceOptions& options, const PluginContext& context, remote::Service service)
      : skips_bad_records_(options.skips_bad_records) {
    for (const SourceOptions& table : OptionsOfTables(options, context, service)) {
      const std::string& id = inputs_.emplace_back(table, context, !options.tables.is_null()).table()->id;
      if (std::ranges::count_if(inputs_, [&](const TableInput& input) { return input.table()->id == id; }) > 1) {
        throw JobError(
            table.path.where,
            fmt::format("two entries of tables_configs are the table {}; give each its own schema.table", Excerpt(id)));
      }
    }
  }

  std::vector<TablePtr> tables() const override {
    std::vector<TablePtr> all;
    all.reserve(inputs_.size());
    for (const TableInput& input : inputs_) all.push_back(input.table());
    return all;
  }

  bool YieldsChanges(size_t table) const override { return inputs_[table].yields_changes(); }
  bool skips_bad_records() const override { return skips_bad_records_; }

  void Project(size_t table, const FieldUse& use) override { inputs_[table].Project(use); }

  bool Reads(std::string_view target) const override {
    if (!target.starts_with(kFolderTarget)) return false;
    const std::string written = ResolvedFolder(std::string(target.substr(kFolderTarget.size())));
    return std::ranges::any_of(inputs_, [&](const TableInput& input) {
      const std::string read = ResolvedFolder(input.path());
      return written.starts_with(read) &&
             written.find("/.", read.size() - 1) == std::string::npos;  // Nor is it hidden.
    });
  }

  std::unique_ptr<RecordDecoder> CreateDecoder(std::string_view split) const override {
    for (const TableInput& input : inputs_) {
      if (input.HasSplit(split)) return CreateKeptRecordDecoder(input, split);
    }
    throw JobError(
        fmt::format("a dead letter comes from {}, which belongs to no table of tables_configs", Excerpt(split)));
  }

  Positions Start(const SourceRun& run) override {
    shared_.keep_checksums = run.checkpointed;
    shared_.keep_records = run.keep_records;
    if (run.saved) CheckTablesOfSplits(*run.saved);
    Positions positions;
    for (const TableInput& input : inputs_) {
      const bool from_latest = !run.saved && input.watch() && input.watch()->from_latest;
      const Positions first = from_latest ? LatestPositions(input) : Positions();
      Inventory::Changes changes =
          shared_.inventories.emplace_back(input, run.saved ? *run.saved : first).Start(run.lanes);
      positions.merge(changes.moved);
      positions.insert(first.begin(), first.end());
      shared_.tasks.Add(std::move(changes.tasks));
    }
    return positions;
  }

  std::unique_ptr<SourceReader> CreateReader(int lane, RowContext& context) override {
    return CreateLaneReader(shared_, lane, context);
  }

  Backlog backlog() const override { return shared_.tasks.backlog(); }

  void Probe(Findings& findings) const override {
    for (const TableInput& input : inputs_) ProbeInput(input, findings);
  }

  void CheckPositions(const Positions& saved) const override {
    CheckTablesOfSplits(saved);
    for (const TableInput& input : inputs_) Inventory(input, saved).Check();
  }

  Progress Measure(const Positions& saved) const override { return MeasureFiles(inputs_, saved); }

  std::optional<Positions> Seek(const Positions& saved, const SeekTarget& target) const override {
    return SeekFiles(inputs_, saved, target);
  }

 private:
  /// Files that were read under another table's name would be read again.
  void CheckTablesOfSplits(const Positions& saved) const {
    const auto is_known = [&](const auto& entry) {
      return std::ranges::any_of(inputs_, [&](const TableInput& input) { return input.HasSplit(entry.first); });
    };
    if (saved.empty() || std::ranges::any_of(saved, is_known)) return;
    throw RunError(fmt::format(
        "cannot resume: the checkpoint has read {}, and nothing of the tables in tables_configs. Give the tables their "
        "old names, or move the job with `etl-engine checkpoint rewind`",
        Excerpt(FileOfSplit(saved.begin()->first))));
  }

  const bool skips_bad_records_;
  std::deque<TableInput> inputs_;
  SharedInput shared_;
};

Plugin<Source> SourcePluginFor(remote::Service service) {
  return MakeFilePlugin<Source, FileSource>(SourceSpec(service), service);
}

}  // namespace
}  // namespace etl::file

namespace etl {

Plugin<Source> LocalFileSourcePlugin() { return file::SourcePluginFor(remote::Service::kNone); }
Plugin<Source> HdfsFileSourcePlugin() { return file::SourcePluginFor(remote::Service::kHdfs); }
Plugin<Source> S3FileSourcePlugin() { return file::SourcePluginFor(remote::Service::kS3); }

bool ReadsFromStore(const StepSpec& step) {
  if (step.kind != StepKind::kSource) return false;
  if (EqualsIgnoringCase(step.plugin, "S3File") || EqualsIgnoringCase(step.plugin, "HdfsFile")) return true;
  const auto has_url = [](const Node& block) {
    const Node* const path = block.Find("path");
    return path != nullptr && remote::IsRemote(path->text());
  };
  const Node* const tables = step.options.Find("tables_configs");
  return has_url(step.options) || (tables != nullptr && std::ranges::any_of(tables->items(), has_url));
}

}  // namespace etl

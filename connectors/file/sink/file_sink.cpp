#include <fmt/core.h>

#include <optional>

#include "connectors/file/file_scan.h"
#include "connectors/file/local_file.h"
#include "connectors/file/probe.h"
#include "connectors/file/sink/file_writer.h"
#include "connectors/file/sink/output_file.h"
#include "connectors/file/sink/output_folder.h"
#include "connectors/file/sink/settings.h"
#include "engine/output/skipping.h"
#include "engine/run_error.h"

namespace etl::file {
namespace {

SinkOptions WithWholePath(SinkOptions options, remote::Service service) {
  options.path = WholePath(options, service);
  return options;
}

class FileSink final : public Sink {
 public:
  FileSink(SinkOptions options, const PluginContext& context, remote::Service service)
      : settings_(WithWholePath(std::move(options), service), context), input_(context.input) {}

  Guarantee guarantee() const override { return {.promise = "exactly once"}; }
  std::string target() const override { return FolderTarget(settings_.path); }

  bool takes_new_columns() const override { return settings_.format->names_fields(); }

  ChangeHandling change_handling() const override {
    return {.kind =
                settings_.format->writes_changes() ? ChangeHandling::Kind::kChangelog : ChangeHandling::Kind::kNone};
  }

  FieldUse InputUse() const override {
    FieldUse use;
    for (const size_t column : settings_.columns) use.Add(column, FieldUse::Whole());
    for (const size_t column : settings_.partitioning.columns()) use.Add(column, FieldUse::Whole());
    return use;
  }

  Routing Open(const SinkRun& run, const Decided& decided) override {
    first_epoch_ = run.first_epoch;
    resumes_ = run.resumes;
    writer_bytes_ = run.buffer_bytes / static_cast<size_t>(run.parallelism);
    if (settings_.naming.is_fixed()) ClaimName(run.shared);
    settings_.format->Connect();
    folder_.emplace(settings_, run);
    folder_->Commit(decided.staged);
    folder_->DropStaged();
    return {.single_writer = settings_.naming.is_fixed()};
  }

  std::unique_ptr<SinkWriter> CreateWriter(int index, RowContext& context) override {
    if (folder_->is_skipped()) return std::make_unique<output::SkippingWriter>(context);
    folder_->files().CreateFolders(settings_.path);  // The save mode of a sink that opened later may have removed it.
    return MakeFileWriter(settings_, *folder_, {index, first_epoch_, writer_bytes_}, context);
  }

  void Commit(Epoch /*epoch*/, const Staged& staged) override { folder_->Commit(staged); }

  void OnEndOfInput(int64_t rows) override {
    if (rows > 0 || !settings_.empty_file || folder_->is_skipped() || (resumes_ && folder_->HasFiles())) return;
    folder_->Commit({OutputFile(settings_, *folder_, folder_->KeyFor(first_epoch_, 0, 0, 0), "").Close()});
  }

  void Retire() override { folder_->DropStaged(); }

  std::unique_ptr<RowScan> Scan(StepContext& /*context*/) const override {
    return settings_.readable ? ScanFolder(settings_.path, settings_.store, input_) : nullptr;
  }

  void Probe(bool resumes, Findings& findings) const override { ProbeOutput(settings_, resumes, findings); }

 private:
  /// One sink of a job must not replace the files of another.
  void ClaimName(SharedBySinks& shared) const {
    const FileNaming::Given& name = settings_.naming.given();
    const std::string place =
        ResolvedFolder(settings_.path) + name.expression.value + name.extension + name.packing_extension;
    if (shared.emplace("LocalFile " + place, nullptr).second) return;
    throw JobError(name.expression.where,
                   fmt::format("two sinks or tables would write {}; put ${{table_name}} or ${{transactionId}} into "
                               "file_name_expression",
                               place));
  }

  SinkSettings settings_;
  TablePtr input_;
  std::optional<OutputFolder> folder_;
  Epoch first_epoch_ = 0;
  bool resumes_ = false;
  size_t writer_bytes_ = 0;
};

Plugin<Sink> SinkPluginFor(remote::Service service) {
  return MakeFilePlugin<Sink, FileSink>(SinkSpec(service), service);
}

}  // namespace
}  // namespace etl::file

namespace etl {

Plugin<Sink> LocalFileSinkPlugin() { return file::SinkPluginFor(remote::Service::kNone); }
Plugin<Sink> HdfsFileSinkPlugin() { return file::SinkPluginFor(remote::Service::kHdfs); }
Plugin<Sink> S3FileSinkPlugin() { return file::SinkPluginFor(remote::Service::kS3); }

}  // namespace etl

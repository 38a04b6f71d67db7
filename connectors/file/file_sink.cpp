#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <random>
#include <utility>

#include "config/suggest.h"
#include "connectors/file/file_options.h"
#include "connectors/file/file_scan.h"
#include "connectors/file/local_file.h"
#include "engine/crash_point.h"
#include "engine/data/text.h"
#include "engine/formats/json_encoder.h"
#include "engine/plugin/placeholders.h"
#include "engine/run_error.h"

namespace etl::file {
namespace {

constexpr size_t kWriteBytes = size_t{256} << 10;
constexpr std::string_view kStagedSuffix = ".staged";

struct SinkOptions : FileOptions {
  Located<std::vector<std::string>> columns;
  int64_t rows_per_file = 1'000'000;
};

/// The folder of one sink in one run. A file is staged under a hidden name, and committed by a rename.
class OutputFolder {
 public:
  OutputFolder(std::string path, const SinkRun& run)
      : files_(run.files),
        path_(std::move(path)),
        lead_(fmt::format("part-{}-{}-", run.job_id, run.sink_id)),
        run_(std::random_device()()) {
    files_.CreateFolders(path_);
  }

  /// The names of one writer sort in the order of its rows. The run's own mark keeps a job that was put back to an
  /// older checkpoint from replacing files.
  std::string NameFor(Epoch epoch, int writer, size_t number) const {
    return fmt::format("{}{:08}-{:03}-{:05}-{:08x}.json", lead_, epoch, writer, number, run_);
  }

  std::unique_ptr<WritableFile> Stage(const std::string& name) const { return files_.Create(StagedPath(name)); }

  void Sync() const { files_.SyncFolder(path_); }

  /// May be repeated.
  void Commit(const Staged& names) const {
    for (const std::string& name : names) {
      if (files_.Exists(StagedPath(name))) {
        files_.Rename(StagedPath(name), PathOf(name));
        Pass(CrashPoint::kFileRenamed);
      } else if (!files_.Exists(PathOf(name))) {
        throw RunError(fmt::format(
            "cannot commit {}: it is gone, and its rows will not be read again. Restore it; or, if it was committed "
            "and then moved away, leave an empty file named {}",
            StagedPath(name), PathOf(name)));
      }
    }
    if (!names.empty()) Sync();
  }

  /// Leaves alone the files of other sinks and jobs.
  void DropStaged() const {
    for (const std::string& entry : files_.List(path_)) {
      if (entry.starts_with("." + lead_) && entry.ends_with(kStagedSuffix)) files_.Remove(PathOf(entry));
    }
  }

 private:
  std::string PathOf(std::string_view name) const { return fmt::format("{}/{}", path_, name); }
  std::string StagedPath(std::string_view name) const { return fmt::format("{}/.{}{}", path_, name, kStagedSuffix); }

  FileSystem& files_;
  std::string path_;
  std::string lead_;
  uint32_t run_;
};

class FileWriter final : public SinkWriter {
 public:
  FileWriter(const OutputFolder& folder, const JsonEncoder& encoder, int64_t rows_per_file, int index, Epoch epoch)
      : folder_(folder), encoder_(encoder), rows_per_file_(rows_per_file), index_(index), epoch_(epoch) {}

  void Write(const Batch& batch) override {
    for (size_t row = 0; row < batch.size(); ++row) {
      if (!file_) file_ = folder_.Stage(staged_.emplace_back(folder_.NameFor(epoch_, index_, staged_.size())));
      encoder_.AppendRow(lines_, batch, row);
      lines_ += '\n';
      if (++rows_in_file_ == rows_per_file_) {
        CloseFile();
      } else if (lines_.size() >= kWriteBytes) {
        Flush();
      }
    }
  }

  Prepared Prepare(Epoch epoch) override {
    if (file_) CloseFile();
    if (!staged_.empty()) folder_.Sync();
    epoch_ = epoch + 1;
    return {.rows = std::exchange(closed_rows_, 0), .staged = std::exchange(staged_, {})};
  }

 private:
  void Flush() {
    file_->Append(lines_);
    lines_.clear();
  }

  void CloseFile() {
    Flush();
    file_->Sync();
    file_.reset();
    closed_rows_ += std::exchange(rows_in_file_, 0);
  }

  const OutputFolder& folder_;
  const JsonEncoder& encoder_;
  int64_t rows_per_file_;
  int index_;
  Epoch epoch_;
  Staged staged_;
  std::unique_ptr<WritableFile> file_;
  int64_t rows_in_file_ = 0;
  int64_t closed_rows_ = 0;
  std::string lines_;
};

std::vector<size_t> ChooseColumns(const Located<std::vector<std::string>>& names, const Table& input) {
  std::vector<size_t> columns(names.value.empty() ? input.columns.size() : 0);
  std::iota(columns.begin(), columns.end(), 0);
  for (const std::string& name : names.value) {
    const std::optional<size_t> column = FindField(input.columns, name);
    if (!column) {
      throw JobError(names.where, fmt::format("sink_columns names {}, which is not a column of the input{}",
                                              Excerpt(name), DidYouMean(name, FieldNames(input.columns))));
    }
    if (std::ranges::count(columns, *column) > 0) {
      throw JobError(names.where, fmt::format("sink_columns names {} twice", Excerpt(name)));
    }
    columns.push_back(*column);
  }
  return columns;
}

class FileSink final : public Sink {
 public:
  FileSink(const SinkOptions& options, const PluginContext& context)
      : path_(LocalPath({FillPlaceholders(options.path, *context.input), options.path.where})),
        input_(context.input),
        rows_per_file_(options.rows_per_file),
        columns_(ChooseColumns(options.columns, *context.input)),
        encoder_(*context.input, columns_) {
    if (context.dead_letters && columns_.size() != context.input->columns.size()) {
      throw JobError(options.columns.where,
                     "a dead letter needs all its columns to be replayed; leave sink_columns out");
    }
  }

  Guarantee guarantee() const override { return {.promise = "exactly once"}; }
  std::string target() const override { return FolderTarget(path_); }

  FieldUse InputUse() const override {
    FieldUse use;
    for (const size_t column : columns_) use.Add(column, FieldUse::Whole());
    return use;
  }

  Routing Open(const SinkRun& run, const Decided& decided) override {
    first_epoch_ = run.first_epoch;
    folder_.emplace(path_, run);
    folder_->Commit(decided.staged);
    folder_->DropStaged();
    return {};
  }

  std::unique_ptr<SinkWriter> CreateWriter(int index, RowContext& /*context*/) override {
    return std::make_unique<FileWriter>(*folder_, encoder_, rows_per_file_, index, first_epoch_);
  }

  void Commit(Epoch /*epoch*/, const Staged& staged) override { folder_->Commit(staged); }

  void Retire() override { folder_->DropStaged(); }

  std::unique_ptr<RowScan> Scan(StepContext& /*context*/) const override { return ScanFolder(path_, input_); }

 private:
  std::string path_;
  TablePtr input_;
  int64_t rows_per_file_;
  std::vector<size_t> columns_;
  JsonEncoder encoder_;
  std::optional<OutputFolder> folder_;
  Epoch first_epoch_ = 0;
};

OptionSpec<SinkOptions> SinkSpec() {
  OptionSpec<SinkOptions> spec("LocalFile", "Writes JSON Lines files, which become visible when they are committed.");
  DeclareFileOptions(spec, "The folder for the files. It is created if it is missing.",
                     "`json` is one JSON object on each line. It must be given, since SeaTunnel's default is `csv`.");
  spec.Add("sink_columns", &SinkOptions::columns, "The columns to write, in this order; by default all.");
  spec.Add("batch_size", &SinkOptions::rows_per_file, "The most rows in one file. A checkpoint ends a file too.")
      .Range(1, INT64_MAX);
  spec.Ignore("is_enable_transaction", "files always become visible at a commit");
  spec.Ignore("tmp_path", "files are staged in their own folder, under hidden names");
  spec.Ignore("enable_header_write", "it does not apply to JSON");
  spec.Ignore("multi_table_sink_replica", "parallelism sets the number of writers");
  spec.Refuse("row_delimiter", "each line ends in LF").UnlessEqual("\n");

  constexpr std::string_view kOwnNames = "the sink names its files, so that no two runs share a name";
  spec.Refuse("custom_filename", kOwnNames).UnlessEqual("false");
  spec.Refuse("file_name_expression", kOwnNames).UnlessEqual("${transactionId}");
  spec.Refuse("filename_extension", kOwnNames).UnlessEqual("json");
  spec.Refuse("single_file_mode", kOwnNames).UnlessEqual("false");
  spec.Ignore("filename_time_format", kOwnNames);
  spec.Refuse("create_empty_file_when_no_data", "no rows give no file").UnlessEqual("false");

  constexpr std::string_view kOneFolder = "all files go into one folder";
  spec.Refuse("have_partition", kOneFolder).UnlessEqual("false");
  spec.Refuse("partition_by", kOneFolder).UnlessEqual("");
  spec.Ignore("partition_dir_expression", kOneFolder);
  spec.Ignore("is_partition_field_write_in_file", kOneFolder);

  spec.Refuse("schema_save_mode", "the folder is created if it is missing, and never emptied")
      .UnlessEqual("CREATE_SCHEMA_WHEN_NOT_EXIST")
      .UnlessEqual("IGNORE");
  spec.Refuse("data_save_mode", "new files are added to those in the folder").UnlessEqual("APPEND_DATA");
  return spec;
}

}  // namespace
}  // namespace etl::file

namespace etl {

Plugin<Sink> LocalFileSinkPlugin() { return MakePlugin<Sink, file::FileSink>(file::SinkSpec()); }

}  // namespace etl

#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "connectors/file/file_options.h"
#include "connectors/file/sink/names.h"
#include "engine/output/sink_input.h"

namespace etl::file {

enum class Packing { kNone, kGzip, kZstd, kZip, kTar, kTarGzip };
enum class SchemaSaveMode { kCreate, kRecreate, kMustExist, kIgnore };
enum class DataSaveMode { kAppend, kDrop, kMustBeEmpty, kSkipUnlessEmpty };

struct SinkOptions : FileOptions, output::ResultLogOptions {
  SinkOptions() { format.value = FormatId::kCsv; }

  Located<std::vector<std::string>> columns;
  bool header = false;
  Located<Packing> archive{Packing::kNone};
  int64_t rows_per_file = 1'000'000;
  Located<bool> single_file{false};
  Located<bool> empty_file{false};
  std::optional<Located<bool>> have_partition;
  Located<std::vector<std::string>> partition_by;
  Located<std::string> partition_expression;
  bool partition_fields_in_file = false;
  Located<std::string> name_expression{"${transactionId}"};
  Located<std::string> name_time_format{"yyyy.MM.dd"};
  Located<std::string> path_time_format{"yyyyMMddHHmmss"};
  std::optional<Located<std::string>> extension;
  bool transaction = true;
  Located<SchemaSaveMode> schema_mode{SchemaSaveMode::kCreate};
  Located<DataSaveMode> data_mode{DataSaveMode::kAppend};
};

OptionSpec<SinkOptions> SinkSpec(remote::Service service);

/// The options of the sink of one table, checked.
struct SinkSettings {
  /// Throws JobError.
  SinkSettings(const SinkOptions& options, const PluginContext& context);

  bool empties_folder() const { return schema_mode == SchemaSaveMode::kRecreate || data_mode == DataSaveMode::kDrop; }

  FolderNaming folders;
  std::string path;                      // As far as it is fixed.
  std::shared_ptr<remote::Store> store;  // Null for this machine, as is the next.
  std::unique_ptr<FileSystem> store_files;
  FormatId format_id;
  Packing packing;
  Partitioning partitioning;
  FileNaming naming;
  std::vector<size_t> columns;  // That go into the files.
  std::unique_ptr<OutputFormat> format;
  bool has_lines = true;  // Otherwise its files are containers, to which the next three do not apply.
  std::string row_delimiter;
  std::string header;  // With its row delimiter.
  Charset charset;
  int64_t rows_per_file;
  bool empty_file;
  SchemaSaveMode schema_mode;
  DataSaveMode data_mode;
  bool readable = false;  // Whether its files are plain JSON Lines in one folder, which it can read back.
};

}  // namespace etl::file

#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "connectors/file/file_options.h"

namespace etl::file {

enum class Archive { kNone, kZip, kTar, kTarGzip, kGzip };
enum class Discovery { kOnce, kContinuous };
enum class FirstFiles { kEarliest, kLatest };

/// The options of the source, or of one entry of its `tables_configs`.
struct SourceOptions : FileOptions {
  Node schema;
  Node tables;
  Located<std::vector<std::string>> read_columns;
  bool partitions_from_path = true;
  std::optional<Located<std::string>> partition_base;
  bool partition_numbers = false;
  int64_t skipped_lines = 0;
  bool use_header = false;
  bool skips_bad_records = false;
  Located<bool> keeps_blank_lines{false};

  Archive archive = Archive::kNone;
  std::optional<Located<std::string>> member_pattern;
  bool reads_hidden_members = false;
  std::optional<int64_t> max_unpacked_bytes;

  std::optional<Located<std::string>> name_pattern;
  std::optional<Located<std::string>> folder_pattern;
  std::string extension;
  std::optional<Located<std::string>> modified_from;
  std::optional<Located<std::string>> modified_before;
  std::vector<std::string> read_partitions;
  bool recursive = true;
  bool newest_first = false;

  std::optional<Located<Discovery>> discovery;
  FirstFiles first_files = FirstFiles::kEarliest;
  Located<std::string> scan_interval{"1S"};
  Located<std::string> settle_time{"5S"};
};

OptionSpec<SourceOptions> SourceSpec(remote::Service service);

/// One for each table. An entry of `tables_configs` takes what it leaves out from the block. Each has its WholePath.
/// Throws JobError.
std::vector<SourceOptions> OptionsOfTables(const SourceOptions& options, const PluginContext& context,
                                           remote::Service service);

/// As ParseDuration, but it needs a unit. Throws JobError.
std::chrono::milliseconds ReadDuration(const Located<std::string>& option);

}  // namespace etl::file

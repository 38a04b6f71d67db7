#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "connectors/file/source/file_filter.h"
#include "connectors/file/source/options.h"
#include "connectors/file/source/range_reader.h"

namespace etl::file {

/// What stands above the records in each file of text or csv.
struct HeaderRules {
  bool applies = false;
  int64_t skipped_lines = 0;
  bool by_name = false;
  bool may_be_bad = false;               // One that is not announced is skipped like any bad record.
  std::optional<std::string> delimiter;  // Present if records have fields.
};

/// How a table waits for more input.
struct WatchRules {
  std::chrono::milliseconds interval;
  std::chrono::milliseconds settle_time;
  bool from_latest = false;
};

/// One table of the source: its files, their format and its columns. Safe on any thread after Project.
class TableInput {
 public:
  /// With `one_of_many`, the names of its splits begin with the table's id. Throws JobError.
  TableInput(const SourceOptions& options, const PluginContext& context, bool one_of_many);

  const TablePtr& table() const { return table_; }
  const std::string& path() const { return filter_.path(); }
  const FileLayout& layout() const { return layout_; }
  const HeaderRules& header() const { return header_; }
  /// Absent if it reads what is there, and ends.
  const std::optional<WatchRules>& watch() const { return watch_; }
  bool is_json() const { return is_json_; }
  bool keeps_blank_lines() const { return keeps_blank_lines_; }
  /// Changes must keep their order, so one lane reads them all.
  bool yields_changes() const { return format_->yields_changes(); }
  /// A watermark follows each file from its start to its end, so none is cut into ranges.
  bool has_watermark() const { return has_watermark_; }

  void Project(const FieldUse& use);

  /// Throws RunError.
  std::vector<InputFile> ListFiles() const;
  bool HasSplit(std::string_view split) const { return split.starts_with(split_lead_); }
  /// The path of the file that a split of this table is, or is in.
  std::string PathOfSplit(std::string_view split) const;

  /// Decodes the columns that the records hold.
  std::unique_ptr<RecordDecoder> CreateDecoder() const { return format_->CreateDecoder(record_use_); }
  /// Why a file at that path cannot have the table's partition columns.
  std::optional<std::string> CheckPartitions(const std::string& path) const;
  /// Makes rows of the table from those of a decoder.
  Batch Complete(const Batch& records, const std::string& path) const;

 private:
  void ChooseLayout(const SourceOptions& options);
  void ChooseWatch(const SourceOptions& options, const PluginContext& context);
  void ChooseColumns(const Located<std::vector<std::string>>& names);
  void AddPartitionColumns(const SourceOptions& options);

  FileFilter filter_;
  std::unique_ptr<InputFormat> format_;
  bool is_json_ = false;
  bool keeps_blank_lines_ = false;
  bool has_watermark_ = false;
  FileLayout layout_;
  HeaderRules header_;
  std::optional<WatchRules> watch_;
  std::string split_lead_;
  TablePtr table_;
  std::vector<size_t> kept_columns_;                         // Of the format's. The partitions follow them.
  std::optional<std::vector<std::string>> partition_names_;  // Absent if folders give no columns.
  std::string partition_base_ = "/";
  FieldUse record_use_ = FieldUse::Whole();
};

}  // namespace etl::file

#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "config/option_spec.h"

namespace etl::file {

enum class Format { kJson };

/// What the source and the sink have in common.
struct FileOptions {
  Located<std::string> path;
  Format format = Format::kJson;
};

template <class Options>
void DeclareFileOptions(OptionSpec<Options>& spec, std::string_view path_doc, std::string_view format_doc) {
  spec.Add("path", &Options::path, path_doc).Required();
  spec.Add("file_format_type", &Options::format, format_doc)
      .Required()
      .Choices({{"json", Format::kJson}})
      .Unsupported({"text", "csv", "parquet", "orc", "excel", "xml", "binary"});
  spec.Refuse("encoding", "JSON is UTF-8").UnlessEqual("UTF-8").UnlessEqual("UTF8");
  spec.Refuse("compress_codec", "only uncompressed files are supported").UnlessEqual("none");
  for (const std::string_view key :
       {"field_delimiter", "date_format", "time_format", "datetime_format", "sheet_name", "xml_*"}) {
    spec.Ignore(key, "it does not apply to JSON");
  }
}

/// The path as the operating system takes it. Throws JobError if it is empty or not local.
inline std::string LocalPath(const Located<std::string>& option) {
  std::string_view path = option.value;
  if (path.starts_with("file:///")) path.remove_prefix(std::string_view("file://").size());
  if (path.empty() || path.find("://") != std::string_view::npos) {
    throw JobError(option.where, "LocalFile needs \"path\" to be a path on this machine");
  }
  return std::string(path);
}

inline constexpr std::string_view kFolderTarget = "folder ";

/// A sink's target, in one spelling for "out", "./out" and "out/".
inline std::string FolderTarget(const std::string& path) {
  std::string folder = std::filesystem::path(path).lexically_normal();
  if (folder.size() > 1 && folder.ends_with('/')) folder.pop_back();
  return std::string(kFolderTarget) + folder;
}

}  // namespace etl::file

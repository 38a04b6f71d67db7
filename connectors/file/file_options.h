#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "config/option_spec.h"
#include "engine/formats/catalog.h"
#include "engine/plugin/registry.h"

namespace etl::file {

enum class Compression { kNone, kGzip, kZstd, kByName };  // The last only in reading.

/// What the source and the sink have in common. Each declares the options of the formats for its own direction.
struct FileOptions : FormatOptions {
  Located<std::string> path;
  Located<Compression> compression{Compression::kNone};
};

/// The caller may go on to refine `file_format_type`.
template <class Options>
auto DeclareFileOptions(OptionSpec<Options>& spec, std::string_view path_doc, std::string_view format_doc,
                        bool reads = false) {
  if (auto path = spec.Add("path", &FileOptions::path, path_doc); !reads) path.Required();
  auto codec = spec.Add("compress_codec", &FileOptions::compression,
                        reads ? "How each file is compressed. `auto` goes by its extension, `.gz` or `.zst`."
                              : "How each file is compressed.");
  codec.Choices({{"none", Compression::kNone}, {"gzip", Compression::kGzip}, {"zstd", Compression::kZstd}})
      .Unsupported({"lzo", "snappy", "lz4", "zlib", "brotli"});
  if (reads) codec.Choices({{"auto", Compression::kByName}});
  spec.Add("row_delimiter", &FileOptions::row_delimiter, "What ends each record in the formats that are text.");
  for (const std::string_view key : {"sheet_*", "xml_*"}) spec.Ignore(key, "it applies to a format that is refused");
  return DeclareFormatName(spec, "file_format_type", format_doc);
}

/// Throws JobError, with the nearest way to do it, if the block names a file format or codec that only SeaTunnel has.
void RefuseMissingFormat(const Node& block);

/// As MakePlugin, with those refusals.
template <class Contract, class Implementation, class Options>
Plugin<Contract> MakeFilePlugin(OptionSpec<Options> spec) {
  Plugin<Contract> plugin = MakePlugin<Contract, Implementation>(std::move(spec));
  plugin.create = [create = std::move(plugin.create)](const PluginContext& context) {
    RefuseMissingFormat(context.step.options);
    return create(context);
  };
  return plugin;
}

/// The path as the operating system takes it. Throws JobError if it is empty or not local.
std::string LocalPath(const Located<std::string>& option);

/// The value in a `name=value` folder that stands for null, as in Hive and Spark.
inline constexpr std::string_view kNullFolder = "__HIVE_DEFAULT_PARTITION__";

inline constexpr std::string_view kFolderTarget = "folder ";

/// A sink's target, in one spelling for "out", "./out" and "out/".
std::string FolderTarget(const std::string& path);

}  // namespace etl::file

#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "config/option_spec.h"
#include "engine/formats/catalog.h"
#include "engine/io/remote/options.h"
#include "engine/plugin/registry.h"

namespace etl::file {

enum class Compression { kNone, kGzip, kZstd, kByName };  // The last only in reading.

/// What the source and the sink have in common. Each declares the options of the formats for its own direction.
struct FileOptions : FormatOptions, remote::StoreOptions {
  Located<std::string> path;
  std::optional<Located<std::string>> store_root;  // The bucket, or the file system, that `path` is in.
  Located<Compression> compression{Compression::kNone};
};

/// The plugin of the source and the sink for a store: LocalFile, S3File or HdfsFile.
std::string_view PluginName(remote::Service service);

template <class Options>
void DeclareStore(OptionSpec<Options>& spec, remote::Service service) {
  if (service == remote::Service::kNone) return;
  if (service == remote::Service::kS3) {
    spec.Add("bucket", &FileOptions::store_root, "The bucket. Required, unless `path` names it.")
        .Example("\"s3a://orders\"");
  } else {
    spec.Add("fs.defaultFS", &FileOptions::store_root, "The file system. Required, unless `path` names it.")
        .Example("\"hdfs://namenode:8020\"");
  }
  remote::DeclareStoreOptions(spec, service);
}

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

/// As MakePlugin, with those refusals. It constructs Implementation(options, context, service).
template <class Contract, class Implementation, class Options>
Plugin<Contract> MakeFilePlugin(OptionSpec<Options> spec, remote::Service service) {
  auto shared = std::make_shared<const OptionSpec<Options>>(std::move(spec));
  return {shared->Doc(), [shared, service](const PluginContext& context) -> std::unique_ptr<Contract> {
            RefuseMissingFormat(context.step.options);
            Options options = shared->Parse(context.step.options, context.warnings);
            return std::make_unique<Implementation>(std::move(options), context, service);
          }};
}

/// The path as the operating system takes it, or as a remote::Store does. Throws JobError.
std::string PlainPath(const Located<std::string>& option);

/// The path with the bucket or the file system in front, if the plugin has one. Throws JobError.
Located<std::string> WholePath(const FileOptions& options, remote::Service service);

/// The store that a PlainPath is in; null for this machine. Throws JobError.
std::shared_ptr<remote::Store> StoreOf(const std::string& path, const FileOptions& options);

/// One spelling for a PlainPath, with links followed and a final slash, so that what is below it begins with it.
std::string ResolvedFolder(const std::string& path);

/// The value in a `name=value` folder that stands for null, as in Hive and Spark.
inline constexpr std::string_view kNullFolder = "__HIVE_DEFAULT_PARTITION__";

inline constexpr std::string_view kFolderTarget = "folder ";

/// A sink's target, in one spelling for "out", "./out" and "out/".
std::string FolderTarget(const std::string& path);

}  // namespace etl::file

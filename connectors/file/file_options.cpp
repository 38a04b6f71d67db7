#include "connectors/file/file_options.h"

#include <fmt/core.h>

#include <filesystem>

#include "engine/data/text.h"

namespace etl::file {

void RefuseMissingFormat(const Node& block) {
  constexpr std::string_view kFormat = "file_format_type";
  constexpr std::string_view kDocument =
      "convert the document to plain text, and use text, which has a row for each line";
  constexpr struct {
    std::string_view key, value, instead;
  } kMissing[] = {
      {kFormat, "parquet", "use avro, which keeps the types too, or json, which DuckDB converts to and from Parquet"},
      {kFormat, "orc", "use avro, which keeps the types too, or json; Spark and Hive convert both to and from ORC"},
      {kFormat, "excel", "use csv, which a spreadsheet program opens and saves"},
      {kFormat, "xml", "use json with one record on each line, which yq converts to and from XML"},
      {kFormat, "binary", "copy whole files with cp or rsync"},
      {kFormat, "markdown", "use text, which has a row for each line"},
      {kFormat, "pdf", kDocument},
      {kFormat, "word", kDocument},
      {"compress_codec", "lzo", "use gzip or zstd; `lzop -dc FILE | gzip` converts a file"},
  };
  for (const auto& [key, value, instead] : kMissing) {
    const Node* const given = block.Find(key);
    if (given != nullptr && EqualsIgnoringCase(given->text(), value)) {
      throw JobError(given->where(), fmt::format(R"({} = "{}" is not supported; {})", key, value, instead));
    }
  }
}

std::string_view PluginName(remote::Service service) {
  if (service == remote::Service::kNone) return "LocalFile";
  return service == remote::Service::kS3 ? "S3File" : "HdfsFile";
}

std::string PlainPath(const Located<std::string>& option) {
  if (remote::IsRemote(option.value)) return remote::NormalUrl(option);
  std::string_view path = option.value;
  if (path.starts_with("file:///")) path.remove_prefix(std::string_view("file://").size());
  if (path.empty() || path.find("://") != std::string_view::npos) {
    throw JobError(option.where,
                   "LocalFile needs \"path\" to be a path on this machine, or in s3://, hdfs:// or webhdfs://");
  }
  return std::string(path);
}

Located<std::string> WholePath(const FileOptions& options, remote::Service service) {
  const Located<std::string>& path = options.path;
  if (service == remote::Service::kNone || remote::ServiceOf(path.value) == service) return path;
  const bool is_s3 = service == remote::Service::kS3;
  const std::string_view key = is_s3 ? "bucket" : "fs.defaultFS";
  const std::string_view example = is_s3 ? "s3a://orders" : "hdfs://namenode:8020";
  if (!remote::Url(path.value).scheme.empty() || path.value.empty()) {
    throw JobError(path.where, fmt::format(R"({} needs "path" to be a path within "{}")", PluginName(service), key));
  }
  if (!options.store_root) {
    throw JobError(path.where,
                   fmt::format(R"({} needs the option "{}", such as "{}")", PluginName(service), key, example));
  }
  Located<std::string> root = *options.store_root;
  if (!is_s3 && (root.value == "file:///" || root.value == "file:/")) return path;
  if (is_s3 && remote::Url(root.value).scheme.empty()) root.value.insert(0, "s3://");
  if (remote::ServiceOf(root.value) != service) {
    throw JobError(root.where, fmt::format(R"({} needs "{}" to be like "{}")", PluginName(service), key, example));
  }
  if (!is_s3 && !path.value.starts_with('/')) {
    throw JobError(path.where, "a path in HDFS must begin with a slash, as in /user/etl/orders");
  }
  return {fmt::format("{}/{}", remote::NormalUrl(root), path.value), path.where};
}

std::shared_ptr<remote::Store> StoreOf(const std::string& path, const FileOptions& options) {
  return remote::IsRemote(path) ? remote::OpenStore(path, options) : nullptr;
}

std::string ResolvedFolder(const std::string& path) {
  if (remote::IsRemote(path)) {
    const std::string normal = remote::NormalUrl({path}) + '/';
    const remote::Url url(normal);
    // One name node has several schemes and ports.
    const bool is_hdfs = remote::ServiceOf(path) == remote::Service::kHdfs;
    return is_hdfs ? fmt::format("hdfs://{}{}", url.authority.substr(0, url.authority.rfind(':')), url.path)
                   : std::string(normal);
  }
  std::error_code ignored;
  return std::filesystem::weakly_canonical(std::filesystem::absolute(path, ignored), ignored) / "";
}

std::string FolderTarget(const std::string& path) {
  if (remote::IsRemote(path)) return std::string(kFolderTarget) + path;
  std::string folder = std::filesystem::path(path).lexically_normal();
  if (folder.size() > 1 && folder.ends_with('/')) folder.pop_back();
  return std::string(kFolderTarget) + folder;
}

}  // namespace etl::file

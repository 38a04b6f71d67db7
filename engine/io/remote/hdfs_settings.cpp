#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>
#include <pwd.h>
#include <unistd.h>

#include <map>

#include "engine/io/remote/web_hdfs.h"
#include "engine/io/remote/xml.h"
#include "engine/run_error.h"

namespace etl::remote {
namespace {

using HadoopSite = std::map<std::string, std::string>;

HadoopSite ReadHdfsSite(const Located<std::string>& option) {
  const std::string folder = FromEnvironment({"HADOOP_CONF_DIR"});
  if (option.value.empty() && folder.empty()) return {};
  const std::string path = option.value.empty() ? folder + "/hdfs-site.xml" : option.value;
  std::optional<std::string> text;
  try {
    text = LocalFileSystem().Read(path);
  } catch (const RunError& error) {
    throw JobError(option.where, error.what());
  }
  if (!text && option.value.empty()) return {};
  const std::optional<XmlElement> root = ParseXml(text.value_or(""));
  if (!root) throw JobError(option.where, fmt::format("{} {}", path, text ? "is not XML" : "does not exist"));
  HadoopSite site;
  for (const XmlElement& property : root->children) {
    site[std::string(absl::StripAsciiWhitespace(property.TextOf("name")))] =
        std::string(absl::StripAsciiWhitespace(property.TextOf("value")));
  }
  return site;
}

/// Where the port begins, at its colon; or else the size.
size_t PortOffset(const std::string& address) {
  const size_t colon = address.rfind(':');
  return colon == std::string::npos || address.ends_with(']') ? address.size() : colon;
}

/// An `hdfs://` path names a name service, or the port for RPC.
std::vector<std::string> AddressesInSite(const Url& url, HadoopSite site) {
  const bool uses_tls = url.scheme == "swebhdfs" || (url.scheme == "hdfs" && site["dfs.http.policy"] == "HTTPS_ONLY");
  const std::string scheme = uses_tls ? "https" : "http";
  const std::string key = fmt::format("dfs.namenode.{}-address", scheme);
  const std::string authority(url.authority);
  const std::string host = authority.substr(0, PortOffset(authority));
  if (url.scheme != "hdfs" && host != authority) return {fmt::format("{}://{}", scheme, authority)};

  const std::vector<std::string> ids = absl::StrSplit(site["dfs.ha.namenodes." + host], ',', absl::SkipWhitespace());
  std::vector<std::string> addresses;
  for (const std::string& id : ids) {
    const std::string& address = site[fmt::format("{}.{}.{}", key, host, std::string(absl::StripAsciiWhitespace(id)))];
    if (!address.empty()) addresses.push_back(fmt::format("{}://{}", scheme, address));
  }
  if (!addresses.empty()) return addresses;
  if (const std::string& address = site[fmt::format("{}.{}", key, host)]; !address.empty()) {
    return {fmt::format("{}://{}", scheme, address)};
  }
  // That setting's host is often 0.0.0.0, so only its port counts.
  const std::string port = site[key].substr(PortOffset(site[key]));
  return {fmt::format("{}://{}{}", scheme, host, !port.empty() ? port : uses_tls ? ":9871" : ":9870")};
}

std::string NameOfThisUser() {
  passwd entry{};
  passwd* found = nullptr;
  std::string room(4096, '\0');
  ::getpwuid_r(::geteuid(), &entry, room.data(), room.size(), &found);
  return found != nullptr ? found->pw_name : "";
}

}  // namespace

HdfsSettings ReadHdfsSettings(const Url& url, const StoreOptions& options) {
  HdfsSettings settings{.name_nodes = options.name_nodes.value,
                        .user = options.hdfs_user,
                        .ca_file = options.ca_file,
                        .patience = options.patience()};
  if (settings.user.empty()) settings.user = FromEnvironment({"HADOOP_USER_NAME"});
  if (settings.user.empty()) settings.user = NameOfThisUser();
  if (settings.name_nodes.empty()) settings.name_nodes = AddressesInSite(url, ReadHdfsSite(options.hdfs_site_path));
  for (std::string& address : settings.name_nodes) {
    if (!absl::StrContains(address, "://")) address.insert(0, url.scheme == "swebhdfs" ? "https://" : "http://");
    while (address.ends_with('/')) address.pop_back();
    const Url server(address);
    if ((server.scheme != "http" && server.scheme != "https") || server.authority.empty() ||
        address.find_first_of("@?# ") != std::string::npos) {
      throw JobError(options.name_nodes.where,
                     "the address of WebHDFS must be host:port or a URL such as https://host:9871, without a user");
    }
  }
  return settings;
}

}  // namespace etl::remote

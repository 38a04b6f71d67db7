#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>

#include <algorithm>
#include <vector>

#include "config/known_secrets.h"
#include "engine/io/remote/s3.h"

namespace etl::remote {
namespace {

/// A number of bytes as Hadoop writes it: 5242880, 5120K, 5M or 1G.
int64_t ReadPartBytes(const Property& property) {
  std::string digits = absl::AsciiStrToUpper(property.value);
  const size_t unit = digits.empty() ? std::string::npos : std::string_view("KMG").find(digits.back());
  const size_t shift = unit == std::string::npos ? 0 : 10 * (unit + 1);
  if (shift > 0) digits.pop_back();
  int64_t count = 0;
  if (absl::SimpleAtoi(digits, &count) && count > 0 && count <= (int64_t{5} << 30) >> shift &&
      count << shift >= int64_t{5} << 20) {
    return count << shift;
  }
  throw JobError(property.where, fmt::format("{} must be from 5M to 5G", property.key));
}

/// Takes over Hadoop's settings that have a counterpart. The others tune its client, and are passed over.
void ApplyHadoopProperties(StoreOptions& options, S3Settings& settings, bool& uses_tls) {
  const std::string own_lead = fmt::format("fs.s3a.bucket.{}.", settings.bucket);
  Properties properties = options.s3_properties;
  std::ranges::stable_partition(properties, [&](const Property& one) { return !one.key.starts_with(own_lead); });
  for (const Property& property : properties) {
    const std::string key =
        property.key.starts_with(own_lead) ? "fs.s3a." + property.key.substr(own_lead.size()) : property.key;
    const Located<std::string> text{property.value, property.where};
    if (key == "fs.s3a.access.key" || key == "fs.s3n.awsAccessKeyId") {
      options.access_key = Secret(text.value);
    } else if (key == "fs.s3a.secret.key" || key == "fs.s3n.awsSecretAccessKey") {
      options.secret_key = Secret(text.value);
    } else if (key == "fs.s3a.session.token") {
      options.session_token = Secret(text.value);
    } else if (key == "fs.s3a.endpoint") {
      options.s3_endpoint = text;
    } else if (key == "fs.s3a.endpoint.region") {
      options.s3_region = text;
    } else if (key == "fs.s3a.aws.credentials.provider") {
      options.s3_provider = text;
    } else if (key == "fs.s3a.path.style.access") {
      options.s3_path_style = absl::EqualsIgnoreCase(text.value, "true");
    } else if (key == "fs.s3a.connection.ssl.enabled") {
      uses_tls = !absl::EqualsIgnoreCase(text.value, "false");
    } else if (key == "fs.s3a.multipart.size") {
      settings.part_bytes = ReadPartBytes(property);
    } else if (key == "fs.s3a.paging.maximum") {
      if (!absl::SimpleAtoi(text.value, &settings.page_entries) || settings.page_entries < 1) {
        throw JobError(property.where, fmt::format("{} must be a positive number", key));
      }
    } else if (!key.starts_with("fs.s3a.bucket.")) {
      for (const char* const mark : {"encryption", "assumed.role", ".acl.", ".proxy.", "credential.provider.path"}) {
        if (!absl::StrContains(key, mark)) continue;
        throw JobError(property.where, fmt::format("{} is not supported; set encryption and access on the bucket, a "
                                                   "proxy in $https_proxy, and keys by access_key and secret_key",
                                                   key));
      }
    }
  }
}

void ChooseKeys(const StoreOptions& options, S3Settings& settings) {
  const auto names = [&](const char* provider) { return absl::StrContains(options.s3_provider.value, provider); };
  const bool takes_keys = options.s3_provider.value.empty() || names("SimpleAWS") || names("TemporaryAWS") ||
                          names("EnvironmentVariable") || names("DefaultAWS") || names("DefaultCredentials");
  settings.anonymous = names("Anonymous");
  if (!takes_keys && !settings.anonymous) {
    throw JobError(options.s3_provider.where,
                   "this credentials provider is not supported, since keys come only from the job or the environment; "
                   "leave it out, and set access_key and secret_key, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY");
  }
  if (!takes_keys) return;
  const bool in_job = !options.access_key.empty() || !options.secret_key.empty();
  settings.access_key = in_job ? options.access_key : Secret(FromEnvironment({"AWS_ACCESS_KEY_ID"}));
  settings.secret_key = in_job ? options.secret_key : Secret(FromEnvironment({"AWS_SECRET_ACCESS_KEY"}));
  settings.session_token = in_job ? options.session_token : Secret(FromEnvironment({"AWS_SESSION_TOKEN"}));
  RememberSecret(settings.secret_key.Reveal());
  RememberSecret(settings.session_token.Reveal());
  for (const Secret* key : {&settings.access_key, &settings.secret_key, &settings.session_token}) {
    if (std::ranges::none_of(key->Reveal(), absl::ascii_iscntrl)) continue;
    throw JobError("a key or the token for S3 holds a line break or another control character; remove that");
  }
}

/// The region in a name such as s3.eu-west-1.amazonaws.com or s3-eu-west-1.amazonaws.com, or else "".
std::string RegionOfHost(const std::string& host) {
  const std::vector<std::string> labels = absl::StrSplit(host, '.');
  const auto amazon = std::ranges::find(labels, "amazonaws");
  if (amazon == labels.end() || amazon == labels.begin()) return "";
  const auto label = amazon[-1] == "vpce" && amazon - labels.begin() > 1 ? amazon[-2] : amazon[-1];
  const std::string region = label.starts_with("s3-") ? label.substr(3) : label;
  return std::ranges::count(region, '-') >= 2 ? region : "";
}

}  // namespace

S3Settings ReadS3Settings(const std::string& bucket, const StoreOptions& options) {
  S3Settings settings{.bucket = bucket, .patience = options.patience()};
  StoreOptions given = options;
  bool uses_tls = true;
  ApplyHadoopProperties(given, settings, uses_tls);
  ChooseKeys(given, settings);
  settings.ca_file = given.ca_file.empty() ? FromEnvironment({"AWS_CA_BUNDLE"}) : given.ca_file;

  std::string endpoint = given.s3_endpoint.value;
  if (endpoint.empty()) endpoint = FromEnvironment({"AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"});
  if (!endpoint.empty() && !absl::StrContains(endpoint, "://")) endpoint.insert(0, uses_tls ? "https://" : "http://");
  while (endpoint.ends_with('/')) endpoint.pop_back();

  std::string& region = settings.region;
  region = given.s3_region.value;
  if (region.empty()) region = RegionOfHost(std::string(Url(endpoint).authority));
  if (region.empty()) region = FromEnvironment({"AWS_REGION", "AWS_DEFAULT_REGION"});
  if (region.empty()) region = "us-east-1";
  if (PercentEncoded(region) != region) throw JobError(given.s3_region.where, "a region is a name such as eu-west-1");
  if (endpoint.empty()) {
    endpoint = fmt::format("https://s3.{}.amazonaws.com{}", region, region.starts_with("cn-") ? ".cn" : "");
  }

  const Url server(endpoint);
  if ((server.scheme != "http" && server.scheme != "https") || server.authority.empty() ||
      endpoint.find_first_of("@?# ") != std::string::npos) {
    throw JobError(given.s3_endpoint.where,
                   "the endpoint of S3 must be a host or a URL such as https://host:9000, without a user or a query");
  }
  const bool is_domain = absl::StrContains(endpoint, '.') && server.authority.find(':') == std::string_view::npos &&
                         !absl::ascii_isdigit(server.authority.back());
  // No certificate covers a bucket with a dot as a part of the host's name.
  settings.bucket_url = given.s3_path_style.value_or(!is_domain || absl::StrContains(bucket, '.'))
                            ? fmt::format("{}/{}", endpoint, bucket)
                            : fmt::format("{}://{}.{}{}", server.scheme, bucket, server.authority, server.path);
  return settings;
}

}  // namespace etl::remote
